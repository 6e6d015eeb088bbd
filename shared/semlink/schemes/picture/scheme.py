"""The scheme's fields, the choice of its mode, and each mode's place on the link."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from semlink.arrays import Array, Bits
from semlink.config import Config, choice
from semlink.errors import InvalidInputError
from semlink.link.config import LinkConfig
from semlink.link.packets import Packet
from semlink.link.segments import MAX_BURST_USES, Analog
from semlink.link.slots import Observation
from semlink.media.source import Source
from semlink.phy.scrambling import interleaver
from semlink.plugins.registry import register
from semlink.schemes.base import files
from semlink.schemes.base.context import Context
from semlink.schemes.base.symbols import Encoded, SymbolScheme
from semlink.schemes.base.two_modes import TwoModeScheme
from semlink.schemes.picture import analog, classes, digital, filters
from semlink.schemes.picture.layout import MAX_DIGITAL_SHARE, AnalogLayout
from semlink.schemes.picture.plain import PlainCodec
from semlink.wire.frames import Decoded

PACKET_FIELDS = {"budget_bits": None, "code": "auto", "modulation": "auto", "max_retransmissions": 0}
"""The fields that only the digital mode can honour, and the values that ask nothing of it."""
LEAST_DIGITAL_BITS = 500
"""With fewer, AV1's header takes so much that analog is better, as measured on photos of 16 to 96 pixels."""
LEAST_DIGITAL_SNR_DB = -12.0
"""Below this, not even the link's lowest rate is sure to arrive."""
LEAST_HEARD_SNR_DB = -21.0
"""Below this, rx has locked onto noise, and the picture would be worse than plain grey."""
FADE_MARGIN_DB, POWER_HEDGE_DB = 12.0, 4.0
"""Without fresh CSI: how far below the planned SNR the digital part still arrives, and power is shared out."""
REPORT_DEVIATIONS = 2
"""With fresh CSI: the digital part allows for this many standard deviations of the report's error."""
MAX_FRESH_MS = 2.0
"""A later report counts as stale, since motion too slow for the sounding to show may have outdated it."""
LEAST_STALE_SNR_DB = 3.0
"""A deep fade in a stale report will have passed, so tx plans for at least this."""


class PictureConfig(Config):
    effort: Annotated[str, *choice(digital.ENCODERS)] = Field(
        "normal", description="high encodes about six times as slowly, for a better digital picture."
    )
    mode: Annotated[str, *choice(["auto", "digital", "analog"])] = Field(
        "auto", description="auto is digital with fresh CSI and enough bits, and otherwise analog."
    )
    stale_csi: bool | None = Field(
        None,
        description="Plan for a channel that moves on from its report; by default, if that shows motion or is late.",
    )


@register
class Picture(TwoModeScheme):
    """semlink's best for a whole picture: digital with fresh CSI, and otherwise analog, without a cliff."""

    name = "picture"
    Config = PictureConfig
    all_or_nothing = True

    @classmethod
    def configure(cls, given: dict[str, Any]) -> dict[str, Any]:
        fields = super().configure(given)
        if given["feedback_delay_ms"] > MAX_FRESH_MS:
            fields = {"stale_csi": True} | fields
        if named := [name for name, neutral in PACKET_FIELDS.items() if fields.get(name) != neutral]:
            if fields.get("mode") == "analog":
                raise InvalidInputError(f"{' and '.join(named)} cannot be used with mode=analog")
            fields["mode"] = "digital"
        return fields

    def check(self, link: LinkConfig) -> None:
        if self.config.mode == "analog" and link.medium == "bits":
            raise InvalidInputError("mode=analog needs a waveform, and channel=bsc has none")

    @property
    def analog(self) -> SymbolScheme:
        return AnalogMode.create(self.config)

    def goes_analog(self, context: Context, fits: Callable[[int], bool]) -> bool:
        if self.config.mode != "auto" or context.link.medium == "bits":
            return self.config.mode == "analog"
        planned = _has_fresh_csi(self.config, context) and context.snr_db >= LEAST_DIGITAL_SNR_DB
        return not (planned and fits(LEAST_DIGITAL_BITS))

    def encode(self, source: Source, context: Context) -> list[Packet]:
        file = digital.compress(source.picture, files.capacity(context.budget_bits or 0), self.config.effort)
        return files.split(file) if file else []

    def decode(self, packets: dict[int, tuple[Bits, bool]], context: Context) -> Decoded:
        file = files.join(packets)
        return Decoded(image=digital.decompress(file, context.height, context.width) if file else None)


class AnalogPlan(Config):
    snr_db: float = Field(ge=-200, le=200, description="For which power is shared out.")
    digital_snr_db: float = Field(ge=-200, le=200, description="Down to which the digital part arrives.")
    spread: bool = Field(
        description="Interleave the symbols, since no slot is known to be better than another."
    )
    plain: bool = Field(False, description="The picture's spectrum goes alone, with no digital part.")


class AnalogMode(SymbolScheme):
    """`picture`'s analog codec on the link."""

    Plan: ClassVar[type[Config]] = AnalogPlan

    def plan(self, context: Context) -> Config:
        if _has_fresh_csi(self.config, context):
            slots = context.slot_snr_db(_num_uses(context))
            first = slots[: 1 + int(MAX_DIGITAL_SHARE * len(slots))]
            digital_snr_db = _equivalent_snr_db(first) - REPORT_DEVIATIONS * context.state.error_db
            plan = AnalogPlan(snr_db=_equivalent_snr_db(slots), digital_snr_db=digital_snr_db, spread=False)
            return plan.model_copy(update={"plain": not _layout(context, plan).pays})
        planned = context.snr_db if context.state.assumed else max(context.snr_db, LEAST_STALE_SNR_DB)
        plan = AnalogPlan(
            snr_db=planned - POWER_HEDGE_DB, digital_snr_db=planned - FADE_MARGIN_DB, spread=True
        )
        if _layout(context, plan).base_bytes:  # a map alone gains too little to risk its loss in a fade
            return plan
        return plan.model_copy(update={"snr_db": planned, "plain": True})

    def encode(self, source: Source, context: Context) -> Encoded:
        symbols = _codec(context).encode(source.picture)
        if context.plan.spread:
            symbols[interleaver(len(symbols))] = symbols.copy()
        digital_bits = 0 if context.plan.plain else _layout(context, context.plan).digital_bits
        return Encoded([Analog(symbols)], source_bits=digital_bits, code="analog")

    def decode(self, observation: Observation, context: Context) -> Decoded:
        slots = observation.first(_num_uses(context))
        if slots.snr.mean() < 10 ** (LEAST_HEARD_SNR_DB / 10):
            return Decoded(reason="rx could not tell the signal from the noise")
        if context.plan.spread:
            order = interleaver(len(slots.symbols))
            slots = Observation(slots.symbols[order], slots.snr[order], slots.state)
        return Decoded(image=filters.restore(*_codec(context).decode(slots), analog.FILTER))


def _has_fresh_csi(config: PictureConfig, context: Context) -> bool:
    stale = context.state.moving if config.stale_csi is None else config.stale_csi
    return not context.state.assumed and not stale


def _equivalent_snr_db(snr_db: Array) -> float:
    """That of a flat channel of the same capacity, to a tenth of a dB."""
    return round(float(10 * np.log10(np.expm1(np.log1p(10 ** (snr_db.astype(float) / 10)).mean()))), 1)


def _num_uses(context: Context) -> int:
    return min(context.channel_uses or MAX_BURST_USES, MAX_BURST_USES)


def _layout(context: Context, plan: AnalogPlan) -> AnalogLayout:
    return AnalogLayout.of(
        context.height, context.width, _num_uses(context), plan.snr_db, plan.digital_snr_db
    )


def _codec(context: Context) -> analog.AnalogCodec | PlainCodec:
    if context.plan.plain:
        return PlainCodec(context.height, context.width, _num_uses(context), 10 ** (context.plan.snr_db / 10))
    return analog.AnalogCodec(classes.fitted(), _layout(context, context.plan))
