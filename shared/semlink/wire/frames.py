"""What the three services say to each other. Arrays travel as base64 of their little-endian bytes."""

from typing import Annotated, Any, Literal

import numpy as np
import pybase64
from numpy.typing import DTypeLike
from pydantic import Field, PlainSerializer, PlainValidator, WithJsonSchema

from semlink.arrays import Array, Bits, pack, unpack
from semlink.config import Strict
from semlink.errors import InvalidInputError
from semlink.options import ChannelSpec, CodeName, LinkConfig, ModulationName

MAX_BURSTS = 4096
MAX_FRAME_BYTES = 32 << 20
"""Of samples, before base64."""
MAX_MAGNITUDE = 1e6


def _decode(value: object) -> bytes:
    if isinstance(value, bytes):
        return value
    if not isinstance(value, str):
        raise ValueError("must be base64 text")
    return pybase64.b64decode(value, validate=True)


Blob = Annotated[
    bytes,
    PlainValidator(_decode),
    PlainSerializer(pybase64.b64encode_as_string, return_type=str, when_used="json"),
    WithJsonSchema({"type": "string", "contentEncoding": "base64"}),
]


def read_array(blob: bytes | None, dtype: DTypeLike, name: str, count: int | None = None) -> Array:
    """A blob as a read-only flat array, checked to be whole, of `count` values if given, and finite."""
    size = np.dtype(dtype).itemsize
    if not blob or len(blob) % size or count not in (None, len(blob) // size):
        raise InvalidInputError(f"{name} is missing or has the wrong length")
    values = np.frombuffer(blob, dtype)
    if values.dtype.kind in "fc":
        parts = values.view(values.real.dtype)
        if not -MAX_MAGNITUDE <= parts.min() <= parts.max() <= MAX_MAGNITUDE:
            raise InvalidInputError(f"{name} must be finite, and at most {MAX_MAGNITUDE:g} in size")
    return values


class BitString(Strict):
    packed: Blob
    num_bits: int = Field(ge=0)

    @classmethod
    def of(cls, bits: Bits) -> "BitString":
        return cls(packed=pack(bits), num_bits=len(bits))

    def unpack(self) -> Bits:
        if len(self.packed) != -(-self.num_bits // 8):
            raise InvalidInputError("a bit string's num_bits does not match its bytes")
        return unpack(self.packed, self.num_bits)


class Plan(Strict):
    """What tx chose for one burst, from the CSI report and the knowledge base alone."""

    modulation: ModulationName | None = Field(None, description="None for analog symbols.")
    code: CodeName | None = None
    header_modulation: ModulationName = "bpsk"
    header_code: CodeName = "polar-1/4"
    depth: int = Field(
        1, ge=1, le=1024, description="OFDM symbols that fill together, best subcarrier first."
    )
    allocation: Blob | None = Field(None, description="uint8: the bits of each feature or component.")
    assignment: Blob | None = Field(None, description="int16: the source bit that each coded bit repeats.")
    tilt: bool = Field(False, description="Each slot's power is in proportion to its reported SNR.")


class Genie(Strict):
    """The truth that the channel adds under csi=perfect."""

    response: Blob = Field(description="cf32_le [rx, tx, blocks or 1, 272].")
    noise_variance: float = Field(ge=0, le=MAX_MAGNITUDE)


class Burst(Strict):
    """One preamble and the OFDM symbols after it; or, on the bsc, coded bits."""

    samples: Blob | None = Field(None, description="cf32_le [antennas, n].")
    bits: BitString | None = None
    plan: Plan = Plan()
    context: Blob | None = Field(None, description="What rx returned for the sounding, handed back unread.")
    genie: Genie | None = None


class Frame(Strict):
    version: Literal[1] = 1
    id: str = Field(max_length=64)
    kind: Literal["sounding", "data"]
    link: LinkConfig
    bursts: list[Burst] = Field(min_length=1, max_length=MAX_BURSTS)
    probe: bool = False


class BurstKey(Strict):
    """What the channel draws a burst's fade, noise and erasure from."""

    item: int = Field(ge=0, lt=1 << 40)
    frame: int = Field(0, ge=0, lt=1 << 20)
    attempt: int = Field(0, ge=0, lt=1 << 8)
    samples_before: int = Field(0, ge=0, lt=1 << 40)
    rounds_before: int = Field(0, ge=0, lt=1 << 20)
    erasable: bool = False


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


class ClassScore(Strict):
    label: str
    probability: float


class Decoded(Strict):
    """What rx made of one transmission. A part that was lost, or does not apply, is None."""

    top: list[ClassScore] | None = None
    features: Blob | None = Field(None, description="float32 [512], standardised.")
    pixels: Blob | None = Field(None, description="uint8 [side, side, 3].")
    mask: Blob | None = Field(None, description="uint8 [side / 16, side / 16]; 1 marks a masked patch.")
    payload: BitString | None = Field(None, description="The best guess, even if its CRC fails.")
    payload_ok: bool = False


class Arrival(Strict):
    """rx's answer for one burst. The channel adds the last three fields on the way back."""

    report: Blob | None = None
    context: Blob | None = None
    decoded: Decoded | None = None
    packet: HeardPacket | None = None
    hard_bits: BitString | None = Field(None, description="Decisions before decoding, for the raw BER.")
    estimate: Blob | None = Field(None, description="cf32_le [rx, tx, 272], for the first data symbol.")
    constellation: Blob | None = None
    estimation_mse: float | None = None
    response: Blob | None = None
    samples: Blob | None = None

    def adding(self, **fields: Any) -> "Arrival":
        return self.model_copy(update=fields)


class Reception(Strict):
    arrivals: list[Arrival]


class Assembly(Strict):
    """The packets that rx heard of each transmission, handed back for it to put together."""

    version: Literal[1] = 1
    link: LinkConfig
    messages: list[Annotated[list[HeardPacket], Field(max_length=4096)]] = Field(max_length=256)


class RecordedBurst(Strict):
    num_samples: int = Field(ge=1, le=MAX_FRAME_BYTES // 8)
    plan: Plan
    context: Blob | None = None


class Capture(Strict):
    """Bursts that follow one another, somewhere in a recording."""

    version: Literal[1] = 1
    link: LinkConfig
    bursts: list[RecordedBurst] = Field(min_length=1, max_length=MAX_BURSTS)
    samples: Blob = Field(description="cf32_le [rx, n].")


class Assembled(Strict):
    results: list[Decoded]
