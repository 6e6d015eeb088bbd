"""The fields of /transmit, split by who may know them: the channel, or both ends of the link."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from semlink.channel.profiles import STANDARD
from semlink.config import Strict, choice
from semlink.phy.codes import CODES
from semlink.phy.qam import MODULATIONS

ChannelName = Annotated[str, *choice(["ideal", "awgn", "rayleigh", "multipath", "bsc", *STANDARD, "custom"])]
SchemeName = Annotated[str, *choice(["semantic", "carrier", "bits", "analog", "separate", "label"])]
ProfileName = Annotated[str, *choice(["tuned", "paper"])]
AllocatorName = Annotated[str, *choice(["dppo", "dppo-str", "eam", "rbam", "ram", "greedy"])]
ModulationName = Annotated[str, *choice(MODULATIONS)]
CodeName = Annotated[str, *choice(CODES)]
AutoModulation = Annotated[str, *choice(["auto", *MODULATIONS])]
AutoCode = Annotated[str, *choice(["auto", *CODES])]
Csi = Annotated[str, *choice(["estimated", "perfect", "none"])]
Switch = Annotated[str, *choice(["on", "off"])]
Estimator = Annotated[str, *choice(["preamble", "lmmse", "ls"])]
Packing = Annotated[str, *choice(["sequential", "layered"])]
Importance = Annotated[str, *choice(["static", "per-image"])]
Relevance = Annotated[str, *choice(["absolute", "signed"])]
SideInfo = Annotated[str, *choice(["sent", "genie"])]
MaskCoding = Annotated[str, *choice(["sparse", "bitmap", "tokens"])]
Decoder = Annotated[str, *choice(["readout", "stock", "gan"])]
TaskName = Annotated[
    str,
    Field(pattern=r"^[a-z0-9][a-z0-9_.-]{0,63}$"),
    BeforeValidator(lambda name: name.strip().lower() if isinstance(name, str) else name),
]


class ChannelSpec(Strict):
    """What the emulator does. None of it reaches rx."""

    channel: ChannelName = "sui5"
    snr_db: float = Field(10, ge=-50, le=100, description="Es/N0 on a used subcarrier.")
    num_paths: int = Field(3, ge=1, le=128, description="multipath: equal paths, one sample apart.")
    crossover: float = Field(0.01, ge=0, le=0.5, description="bsc: the chance that a bit flips.")
    taps: str = Field("0:0", max_length=2000, description="custom: delay_us:power_db[:K] for each path.")
    delay_spread_ns: float = Field(1000, gt=0, le=1e5, description="TDL profiles: the RMS delay spread.")
    sample_rate_hz: float = Field(1e6, ge=1e3, le=1e9)
    doppler_hz: float = Field(0, ge=0, description="The largest Doppler shift.")
    feedback_delay_ms: float = Field(1, ge=0, le=1e4, description="The time from a frame to the next.")
    cfo_hz: float = Field(0, description="The carrier frequency offset.")
    packet_loss: float = Field(0, ge=0, le=1, description="The share of picture packets that are erased.")


class LinkFields(Strict):
    """What both ends agree on beforehand. A None takes the scheme's default."""

    scheme: SchemeName | None = None
    profile: ProfileName | None = None
    csi: Csi = "estimated"
    matching: Switch = Field("on", description="Fill the best subcarriers first.")
    num_pilots: int = Field(16, ge=1, le=136)
    estimator: Estimator | None = Field(
        None, description="preamble when tuned; lmmse, from pilots, for paper."
    )
    num_tx: int = Field(1, ge=1, le=2, description="Transmit antennas; two use Alamouti's code.")
    num_rx: int = Field(1, ge=1, le=2, description="Receive antennas; two are combined.")
    task: TaskName | None = None
    budget_bits: int | None = Field(
        None, ge=1, le=1_200_000, description="Source bits; for a picture, a tile."
    )
    max_channel_uses: int | None = Field(None, ge=1, le=10**9)
    modulation: AutoModulation | None = None
    code: AutoCode | None = None
    max_retransmissions: int | None = Field(None, ge=0, le=8)
    allocator: AllocatorName | None = None
    packing: Packing | None = None
    importance: Importance | None = None
    relevance: Relevance | None = Field(None, description="signed is paper A's Eq. 16 to the letter.")
    side_info: SideInfo | None = None
    mask_coding: MaskCoding | None = None
    decoder: Decoder | None = None
    tiles: int | None = Field(None, ge=1, le=16, description="224×224 tiles: 1, 4, 9 or 16.")
    parity: float | None = Field(
        None, ge=0, le=0.9, description="separate: the share spent on erasure parity."
    )


class LinkConfig(LinkFields):
    """The link configuration that travels with each frame. It depends on neither image nor payload."""

    medium: Literal["waveform", "bits"] = "waveform"
    sync: bool = Field(
        False, description="rx must remove a frequency offset, and measure the channel afresh."
    )
    task_hash: str | None = Field(None, max_length=64)


class Options(LinkFields, ChannelSpec):
    """Every field of /transmit but the image and the payload. One that is empty counts as not given."""

    seed: int | None = Field(None, ge=0, lt=1 << 63, description="Fixes the result; fresh when not given.")
    probe: bool = Field(False, description="Add the constellation and the channel's response to the reply.")
    record: bool = Field(False, description="Add the sent and received waveforms to the reply, as SigMF.")
    show_mask: bool = Field(False, description="carrier: add the mask to the reply as a picture.")

    @model_validator(mode="before")
    @classmethod
    def _drop_empty(cls, fields: Any) -> Any:
        if not isinstance(fields, dict):
            return fields
        empty = [name for name, value in fields.items() if value is None or str(value).strip() == ""]
        return {
            name: value for name, value in fields.items() if name not in empty or name not in cls.model_fields
        }
