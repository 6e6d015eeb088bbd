"""The fields that both ends of the link agree on beforehand, by owner. None depends on what the source holds."""

import math
from fractions import Fraction
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, JsonValue, WithJsonSchema

from semlink.config import Config, Neutral, choice
from semlink.link.numerology import Numerology
from semlink.phy.codes import CODES
from semlink.phy.qam import MODULATIONS

MAX_PICTURE_SIDE = 8192
NR_LDPC, CAPACITY = PACKET_CODES = ("nr-ldpc", "capacity")
"""The values of `code` that have no fixed rate, and so serve only schemes that send packets."""


def _read_ratio(value: Any) -> Any:
    if not isinstance(value, str) or "/" not in value:
        return value
    try:
        top, bottom = map(float, value.split("/"))
        return top / bottom
    except (ValueError, ZeroDivisionError) as error:
        raise ValueError("must be a number or a fraction, such as 0.0625 or 1/16") from error


ModulationName = Annotated[str, *choice(MODULATIONS)]
CodeName = Annotated[str, *choice(CODES)]
AutoModulation = Annotated[str, *choice(["auto", *MODULATIONS])]
AutoCode = Annotated[str, *choice(["auto", *PACKET_CODES, *CODES])]
Csi = Annotated[str, *choice(["estimated", "perfect", "none"])]
Sync = Annotated[str, *choice(["estimated", "ideal"])]
Switch = Annotated[str, *choice(["on", "off"])]
Estimator = Annotated[str, *choice(["preamble", "lmmse", "ls"])]
BundleName = Annotated[
    str,
    Field(pattern=r"^[a-z0-9][a-z0-9_.-]{0,63}$"),
    BeforeValidator(lambda name: name.strip().lower() if isinstance(name, str) else name),
]
"""The name of a task or a model, which is also its folder's."""
Ratio = Annotated[
    float,
    Field(gt=0, le=16),
    BeforeValidator(_read_ratio),
    WithJsonSchema({"type": "string", "format": "ratio"}),
]


class Radio(Config):
    """How the waveform is sounded, laid out and received. Every scheme honours these fields; the bsc none."""

    csi: Csi = Field("estimated", description="perfect is an idealisation; none has no sounding or feedback.")
    matching: Switch = Field("on", description="Fill the best subcarriers first.")
    assumed_snr_db: float = Field(
        3, ge=-50, le=100, description="The SNR that tx plans for with csi=none, or after a damaged report."
    )
    sync: Sync = Field(
        "estimated", description="ideal, an idealisation, removes the true frequency and clock offsets."
    )
    estimator: Estimator | None = Field(
        None, description="preamble when tuned; lmmse, from pilots, for paper."
    )
    num_tx: int = Field(1, ge=1, le=2, description="Transmit antennas; two use Alamouti's code.")
    num_rx: int = Field(1, ge=1, le=2, description="Receive antennas; two are combined.")

    def idealisations(self) -> list[str]:
        chosen = ["csi=perfect"] * (self.csi == "perfect") + ["sync=ideal"] * (self.sync == "ideal")
        return super().idealisations() + chosen

    @property
    def synchronises(self) -> bool:
        """Whether rx looks for frequency and clock offsets. Perfect CSI leaves it nothing to look for."""
        return self.sync == "estimated" and self.csi != "perfect"


class Coding(Config):
    """How bits are protected. Each scheme says which of these it honours."""

    modulation: AutoModulation | None = Field(None, description="auto follows the CSI.")
    code: AutoCode | None = Field(
        None, description="The channel code. For packets, auto is nr-ldpc; capacity is an idealisation."
    )
    max_retransmissions: Annotated[int | None, Neutral(0)] = Field(
        None, ge=0, le=8, description="How often a failed packet may be sent again."
    )

    def idealisations(self) -> list[str]:
        return super().idealisations() + ["code=capacity"] * (self.code == CAPACITY)


class Budget(Config):
    """What a transmission may cost. A scheme's default for one of these applies only when none is given."""

    budget_bits: int | None = Field(None, ge=1, le=1 << 24, description="Source bits, headers included.")
    max_channel_uses: int | None = Field(None, ge=1, le=10**9, description="A cap on cost.channel_uses.")
    bandwidth_ratio: Ratio | None = Field(
        None, description="A cap on cost.channel_uses ÷ (3·height·width), such as 1/16."
    )


class Content(Config):
    """What is taken from a picture. Each scheme says which of these it honours."""

    task: BundleName | None = Field(None, description="The classifier that rx runs; GET /tasks lists them.")
    max_side: int | None = Field(
        None, ge=1, le=MAX_PICTURE_SIDE, description="A larger picture is scaled down, keeping its shape."
    )


LINK_OWNERS = (Numerology, Radio, Coding, Budget, Content)


class LinkConfig(Numerology, Radio, Coding, Budget, Content):
    """The link configuration, which travels with each frame as JSON."""

    scheme: str = Field(max_length=64)
    profile: str = Field(max_length=64)
    scheme_fields: dict[str, JsonValue] = Field({}, description="The scheme's own Config.")
    fingerprints: dict[str, str] = Field({}, description="The hash of each task, model and plug-in in use.")
    medium: Literal["waveform", "bits"] = "waveform"
    single_carrier: bool = False
    height: int | None = Field(None, ge=1, le=MAX_PICTURE_SIDE, description="Of a picture that goes whole.")
    width: int | None = Field(None, ge=1, le=MAX_PICTURE_SIDE)

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    @property
    def block_samples(self) -> int:
        """The length of a block, which is one OFDM symbol for each transmit antenna."""
        return self.num_tx * self.ofdm.symbol_samples

    def for_picture(self, height: int, width: int) -> Self:
        """The link for a picture of this size, with `bandwidth_ratio` turned into `max_channel_uses`."""
        caps = [self.max_channel_uses]
        if self.bandwidth_ratio is not None:
            exact = Fraction(self.bandwidth_ratio).limit_denominator(10**9)  # 1/12 of 3,072 is 256, not 255
            caps.append(max(math.floor(exact * 3 * height * width), 1))
        update: dict[str, Any] = {"max_channel_uses": min(filter(None, caps), default=None)}
        return self.model_copy(update=update | ({"height": height, "width": width} if self.max_side else {}))
