"""What the three services say to each other."""

from typing import Annotated, Any, Literal

from pydantic import Field, JsonValue

from semlink.channel.spec import ChannelSpec
from semlink.core.blobs import MAX_MAGNITUDE, BitString, Blob
from semlink.core.config import Strict
from semlink.core.decoded import Decoded
from semlink.radio.config import CodeName, ModulationName
from semlink.schemes.base.link_config import LinkConfig

MAX_BURSTS = 4096
MAX_FRAME_BYTES = 32 << 20
"""Of samples, before base64."""
MAX_DEPTH = 1024
INFORMATION_STEPS = 1024


class Unlisted(Strict):
    """The format of a lone packet that fills `max_channel_uses`, and so needs no header."""

    length: int = Field(ge=2, le=1 << 15, description="Its bits, then a 1, then zeros, make so many.")
    step: int = Field(ge=0, lt=1 << 12)
    shaped: bool


class Loading(Strict):
    """For a burst that packets share: uint8 for each data subcarrier, in the order of the CSI report."""

    gains: Blob = Field(description="Amplitudes, to be scaled to mean energy 1.")
    shaped: Blob = Field(description="Constellations, for the packets that the header marks as shaped.")
    plain: Blob = Field(description="Constellations for all else.")
    header_bits: int = Field(ge=48, le=1 << 13, description="The coded bits of the header's first codeword.")
    unlisted: Unlisted | None = Field(None, description="What rx tries if it finds no header.")


class Plan(Strict):
    """What tx chose for one burst, from the CSI report and the knowledge base alone."""

    modulation: ModulationName | None = Field(None, description="None for analog symbols.")
    header_modulation: ModulationName = "bpsk"
    header_code: CodeName = "polar-1/4"
    depth: int = Field(
        1, ge=1, le=MAX_DEPTH, description="OFDM symbols that fill together, best subcarrier first."
    )
    loading: Loading | None = None
    scheme: dict[str, JsonValue] = Field({}, description="The scheme's own Plan.")


class Genie(Strict):
    """The truth that the channel adds under csi=perfect."""

    response: Blob = Field(description="cf32_le [rx, tx, blocks or 1, subcarriers], from the preamble on.")
    noise_variance: float = Field(ge=0, le=MAX_MAGNITUDE)


class SoftBits(Strict):
    """What rx has of a packet that failed. tx reads only `index` and `information`, and hands it back."""

    index: int = Field(ge=0, lt=4096)
    length: int = Field(ge=1, le=1 << 15)
    constellations: Blob = Field(description="uint8: those of the packet's first transmission.")
    llr: Blob = Field(description="int8 [codewords, n].")
    information: int = Field(ge=0, lt=INFORMATION_STEPS, description="In a coded bit of this try, in 1/1024.")


class Burst(Strict):
    """One preamble and the OFDM symbols after it; or, on the bsc, coded bits."""

    samples: Blob | None = Field(None, description="cf32_le [antennas, n].")
    bits: BitString | None = None
    plan: Plan = Plan()
    context: Blob | None = Field(None, description="What rx returned for the sounding, handed back unread.")
    held: list[SoftBits] = Field([], max_length=128, description="Of the packets that get further parity.")
    genie: Genie | None = None
    interpolated: bool = Field(False, description="It was cut from a stream at times between its samples.")


class Frame(Strict):
    version: Literal[2] = 2
    id: str = Field(max_length=64)
    kind: Literal["sounding", "data"]
    link: LinkConfig
    bursts: list[Burst] = Field(min_length=1, max_length=MAX_BURSTS)
    probe: bool = False


class BurstKey(Strict):
    """What the channel draws a burst's fade, noise and erasure from."""

    item: int = Field(ge=0, lt=1 << 40)
    number: int = Field(0, ge=0, lt=1 << 20)
    attempt: int = Field(0, ge=0, lt=1 << 8)
    samples_before: int = Field(0, ge=0, lt=1 << 40)
    rounds_before: int = Field(0, ge=0, lt=1 << 20)
    erasable: bool = False
    erasable_packets: list[Annotated[int, Field(ge=0, lt=4096)]] = Field(
        [], max_length=128, description="In a burst that packets share, those that may be erased singly."
    )
    plan_id: int = Field(0, ge=0, lt=1 << 24, description="For the burst's marker, if it is being recorded.")


class Propagation(Strict):
    """A frame for the channel to impair and pass on to rx."""

    channel: ChannelSpec
    seed: int = Field(ge=0, lt=1 << 63)
    keys: list[BurstKey] = Field(max_length=MAX_BURSTS)
    frame: Frame
    record: bool = Field(False, description="Return the samples as they reached rx.")


class HeardPacket(Strict):
    """A packet whose header rx could read. `intact` says whether its CRC held."""

    index: int = Field(ge=0, lt=4096)
    content: BitString
    intact: bool


class Arrival(Strict):
    """rx's answer for one burst. The channel adds the last four fields on the way back."""

    report: Blob | None = None
    context: Blob | None = None
    decoded: Decoded | None = None
    packets: list[HeardPacket] = Field([])
    soft: list[SoftBits] = Field([], description="Of the packets that failed, if tx may retry.")
    hard_bits: BitString | None = Field(None, description="Decisions before decoding, for the raw BER.")
    estimate: Blob | None = Field(
        None, description="cf32_le [rx, tx, subcarriers], for the first data symbol."
    )
    constellation: Blob | None = None
    equalised: Blob | None = Field(None, description="cf32_le: every equalised_step-th slot, for the EVM.")
    equalised_step: int = Field(1, ge=1)
    capacity: float | None = Field(None, description="Under code=capacity: the true fade's, in bits a use.")
    estimation_mse: float | None = None
    response: Blob | None = None
    spectrum_db: list[float] | None = None
    samples: Blob | None = None

    def adding(self, **fields: Any) -> "Arrival":
        return self.model_copy(update=fields)


class Reception(Strict):
    arrivals: list[Arrival]


class Assembly(Strict):
    """The packets that rx heard of each transmission, handed back for it to put together."""

    version: Literal[2] = 2
    link: LinkConfig
    messages: list[Annotated[list[HeardPacket], Field(max_length=4096)]] = Field(max_length=256)


class Capture(Strict):
    """One burst that was cut out of a capture."""

    version: Literal[2] = 2
    link: LinkConfig
    num_rx: int = Field(
        ge=1, le=2, description="The capture's channels, which need not be the link's antennas."
    )
    burst: Burst


class Quality(Strict):
    """What rx measured on a burst."""

    snr_db: float
    evm_db: float
    offset_spacings: float
    clock_offset_ppm: float


class Captured(Strict):
    arrival: Arrival
    quality: Quality


class Assembled(Strict):
    results: list[Decoded]
