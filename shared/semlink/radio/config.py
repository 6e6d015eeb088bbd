"""The fields of the radio, on which both ends agree beforehand."""

from dataclasses import replace
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from semlink.core.config import Config, Neutral, Ratio, choice
from semlink.phy.codes import CODES
from semlink.phy.ofdm import Ofdm
from semlink.phy.qam import MODULATIONS
from semlink.radio.numerology import Numerology

NR_LDPC, CAPACITY = PACKET_CODES = ("nr-ldpc", "capacity")
"""The values of `code` that have no fixed rate, and so serve only schemes that send packets."""
MAX_ANTENNAS = 8
ALAMOUTI = "alamouti"

ModulationName = Annotated[str, *choice(MODULATIONS)]
CodeName = Annotated[str, *choice(CODES)]
AutoModulation = Annotated[str, *choice(["auto", *MODULATIONS])]
AutoCode = Annotated[str, *choice(["auto", *PACKET_CODES, *CODES])]
Csi = Annotated[str, *choice(["estimated", "perfect", "none"])]
Sync = Annotated[str, *choice(["estimated", "ideal"])]
Switch = Annotated[str, *choice(["on", "off"])]
Estimator = Annotated[str, *choice(["preamble", "lmmse", "ls"])]
Equaliser = Annotated[str, *choice(["zf", "mmse", "none"])]
NumStreams = Annotated[
    str,
    *choice(["auto", *map(str, range(1, MAX_ANTENNAS + 1))]),
    BeforeValidator(lambda count: str(count).removesuffix(".0")),
]
Precoding = Annotated[str, *choice(["auto", ALAMOUTI])]
MediumName = Literal["waveform", "symbols", "bits"]
"""What the channel carries: samples of OFDM, the plain channel's symbols, or the bsc's bits."""
MIN_CODE_RATE, MAX_CODE_RATE = 0.025, 0.93
"""Just beyond those of 5G's tables of modulation and coding."""


class Radio(Config):
    """How the waveform is sounded, laid out and received. Every scheme honours these fields, but not on the bsc."""

    csi: Csi = Field(
        "estimated",
        description="perfect is an idealisation; none has no sounding or feedback. With waveform=none, "
        "estimated tells tx snr_db alone.",
    )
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
    equaliser: Annotated[Equaliser | None, Neutral("zf")] = Field(
        None,
        description="With waveform=none or several streams: rx's filter, and so what a codec's decoder gets. "
        "Unless given, the symbols are unbiased, and streams are separated by LMMSE and cancellation.",
    )
    count_pilots: bool = Field(
        False,
        description="Budgets and ratios count pilots and soundings too, and the link sends fewer of them.",
    )
    num_tx: Annotated[int, Neutral(1)] = Field(
        1, ge=1, le=MAX_ANTENNAS, description="Transmit antennas, which share the power."
    )
    num_rx: Annotated[int, Neutral(1)] = Field(1, ge=1, le=MAX_ANTENNAS, description="Receive antennas.")
    num_streams: Annotated[NumStreams, Neutral("auto"), Neutral("1")] = Field(
        "auto",
        description="Symbols in one channel use, up to the smaller of num_tx and num_rx. auto follows the CSI.",
    )
    precoding: Annotated[Precoding, Neutral("auto"), Neutral(ALAMOUTI)] = Field(
        "auto",
        description="auto sends on the eigenmodes, or open loop without CSI. alamouti sends one stream.",
    )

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
        None,
        description="For packets, auto is nr-ldpc, or polar for a short one; capacity is an idealisation.",
    )
    code_rate: Ratio | None = Field(
        None, ge=MIN_CODE_RATE, le=MAX_CODE_RATE, description="Fixes NR LDPC's rate, such as 2/3."
    )
    max_retransmissions: Annotated[int | None, Neutral(0)] = Field(
        None, ge=0, le=8, description="How often a failed packet may be sent again."
    )

    def idealisations(self) -> list[str]:
        return super().idealisations() + ["code=capacity"] * (self.code == CAPACITY)


class RadioConfig(Numerology, Radio, Coding):
    """All that the link and the channel need to know."""

    medium: MediumName = "waveform"
    single_carrier: bool = False
    precodes_analog: bool = False
    """tx precodes a scheme's own symbols, and no packets. It then chooses fewer streams where they interfere."""
    max_channel_uses: int | None = None
    """Once `Sender.settle` has chosen the streams, this counts slots: one for each stream of each channel use."""

    @model_validator(mode="after")
    def _antennas_fit(self) -> Self:
        if self.precoding == ALAMOUTI and (self.num_tx > 2 or (self.fixed_streams or 1) > 1):
            raise ValueError("precoding=alamouti sends one stream from two antennas; leave it out for more")
        if (self.fixed_streams or 1) > self.max_streams:
            raise ValueError(f"num_streams can be at most {self.max_streams}, the fewer of num_tx and num_rx")
        if self.equaliser == "none" and self.has_several_antennas:
            raise ValueError("equaliser=none needs one antenna at each end")
        return self

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    def idealisations(self) -> list[str]:
        return ["waveform=none"] * self.is_plain + super().idealisations()

    @property
    def is_plain(self) -> bool:
        """Whether this is the plain channel, waveform=none."""
        return self.medium == "symbols"

    @property
    def has_several_antennas(self) -> bool:
        return self.num_tx * self.num_rx > 1

    @property
    def multiplexes(self) -> bool:
        """Whether tx precodes streams onto its antennas, even if that is only one."""
        return self.num_tx > 1 and self.precoding != ALAMOUTI

    @property
    def max_streams(self) -> int:
        return min(self.num_tx, self.num_rx) if self.multiplexes else 1

    @property
    def fixed_streams(self) -> int | None:
        return None if self.num_streams == "auto" else int(self.num_streams)

    @property
    def zero_forces(self) -> bool:
        return self.equaliser == "zf"

    @property
    def loads_power(self) -> bool:
        """Whether it sends packets, and water-fills for them."""
        is_adaptive = self.code not in CODES and self.modulation == "auto" and not self.code_rate
        return is_adaptive and self.max_retransmissions is not None

    @property
    def sorts_by_gain(self) -> bool:
        """On the plain channel: whether tx puts its first symbols on the best of the fast fades."""
        return self.csi == "perfect" and self.matching == "on"

    @property
    def radio(self) -> "RadioConfig":
        """Only the fields on which the waveform and its reception depend. Links that agree on them share a sounding."""
        names = (*Numerology.model_fields, *Radio.model_fields, "medium", "single_carrier", "precodes_analog")
        return _radio(
            *((name, getattr(self, name)) for name in names),
            ("code", CAPACITY if self.code == CAPACITY else None),
        )

    def avoiding(self, subcarriers: tuple[int, ...]) -> "RadioConfig":
        """The radio as rx sees it when it measures all but these subcarriers."""
        if not subcarriers:
            return self
        return _PartialView.model_construct(**vars(self.radio), view=_avoiding(self.ofdm, subcarriers))

    def with_pilots(self, num_pilots: int | None) -> Self:
        """With so many pilots in a data symbol, if that is given."""
        same = num_pilots in (None, self.ofdm.num_pilots)
        return self if same else self.model_copy(update={"num_pilots": num_pilots})

    @property
    def block_symbols(self) -> int:
        """The OFDM symbols of one block, over which the known symbols tell the transmit antennas apart."""
        return 1 if self.is_plain else self.num_tx

    @property
    def block_samples(self) -> int:
        return self.block_symbols * self.ofdm.symbol_samples

    def block_middle(self, block: Any) -> Any:
        """The middle of each block's FFT windows, in samples from the burst's start. The preamble is block 0."""
        return self.ofdm.prefix / 2 + self.block_samples * (0.5 + block)


class _PartialView(RadioConfig):
    view: Ofdm

    @property
    def ofdm(self) -> Ofdm:
        return self.view


@lru_cache(maxsize=64)
def _avoiding(ofdm: Ofdm, subcarriers: tuple[int, ...]) -> Ofdm:
    return replace(ofdm, avoided=subcarriers)


@lru_cache(maxsize=64)
def _radio(*fields: tuple[str, Any]) -> RadioConfig:
    return RadioConfig(**dict(fields))
