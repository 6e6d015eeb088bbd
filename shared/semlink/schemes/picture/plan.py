"""The analog mode's plan: which codecs tx may choose from, and how they divide the burst. It never sees the picture."""

from typing import Self

from pydantic import Field

from semlink.core.arrays import Array
from semlink.core.config import Config
from semlink.link.csi.state import flat_snr_db
from semlink.link.segments import MAX_BURST_USES
from semlink.schemes.base.context import Context
from semlink.schemes.picture import classes, flag
from semlink.schemes.picture.analog import AnalogCodec
from semlink.schemes.picture.coded import CodedCodec, Mcs, fallback_uses
from semlink.schemes.picture.config import PictureConfig
from semlink.schemes.picture.layout import MAX_DIGITAL_SHARE, AnalogLayout
from semlink.schemes.picture.plain import PlainCodec
from semlink.schemes.picture.spectrum import STRIP_ASPECT

FADE_MARGIN_DB, POWER_HEDGE_DB = 12.0, 4.0
"""Without fresh CSI: how far below the planned SNR the digital part still arrives, and power is shared out."""
FORECAST_MARGIN_DB = 2.0
"""With a forecast, the digital part arrives this far below nearly the worst future."""
REPORT_DEVIATIONS = 2
"""With fresh CSI: the digital part allows for this many standard deviations of the report's error."""
LEAST_STALE_SNR_DB = 3.0
"""A deep fade in a stale report will have passed, so tx plans for at least this."""
LEAST_FLAG_SNR_DB = -13.0
"""Without fresh CSI, the flag should last for as long as rx can detect a signal."""
FLAG_SHARE, MAX_FLAG_SHARE = 1 / 32, 1 / 16
"""Of the channel uses: the most that the flag takes to reach that SNR, and the most for offering a coded file."""

Codec = PlainCodec | AnalogCodec | CodedCodec


class AnalogPlan(Config):
    snr_db: float = Field(ge=-200, le=200, description="For which power is shared out.")
    digital_snr_db: float = Field(ge=-200, le=200, description="Down to which the digital part arrives.")
    spread: bool = Field(
        description="Interleave the symbols, since no slot is known to be better than another."
    )
    plain: bool = Field(False, description="There is no room for a base or a map of classes.")
    strip: bool = Field(False, description="The spectrum's gains are those of a long, thin picture.")
    flag_uses: int = Field(
        0, ge=0, le=MAX_BURST_USES, description="Slots that name the codec; 0 if there is only one."
    )
    mcs: Mcs | None = Field(None, description="Given if tx may send the digital mode's file.")
    phase_uses: int = Field(
        0,
        ge=0,
        description="If tx may send packets instead: the slots of one repeated symbol that mark the burst as analog.",
    )

    @classmethod
    def for_fresh_csi(cls, context: Context, or_packets: bool) -> Self:
        num_uses = burst_uses(context)
        slots = context.slot_snr_db(num_uses)
        first = slots[: 1 + int(MAX_DIGITAL_SHARE * len(slots))]
        sure_db = _equivalent_snr_db(first) - REPORT_DEVIATIONS * context.state.error_db
        plan = cls(
            snr_db=_equivalent_snr_db(slots), digital_snr_db=sure_db, spread=False, strip=_is_strip(context)
        )
        if or_packets:  # so short a burst gains less from a map of classes than a codec's flag would cost
            phase_uses = min(flag.uses_to_tell_from_packets(sure_db), num_uses - 1)
            return plan.model_copy(update={"plain": True, "phase_uses": phase_uses})
        both = plan.model_copy(update={"flag_uses": min(flag.uses_to_tell_apart(2, sure_db), num_uses - 1)})
        if both.layout(context.height, context.width, num_uses).pays:
            return both
        return plan.model_copy(update={"plain": True})

    @classmethod
    def for_unknown_channel(cls, context: Context, may_code: bool) -> Self:
        num_uses, assumed = burst_uses(context), context.state.assumed
        planned = context.snr_db if assumed else max(context.snr_db, LEAST_STALE_SNR_DB)
        sure_db = planned - FADE_MARGIN_DB
        if motion := context.state.motion:
            planned, sure_db = (
                context.snr_db,
                motion.likely_snr_db - motion.fade_margin_db - FORECAST_MARGIN_DB,
            )
        plan = cls(
            snr_db=planned - POWER_HEDGE_DB, digital_snr_db=sure_db, spread=True, strip=_is_strip(context)
        )

        def flag_uses(num_codecs: int) -> int:
            wanted = min(flag.uses_to_tell_apart(num_codecs, LEAST_FLAG_SNR_DB), int(FLAG_SHARE * num_uses))
            return max(flag.uses_to_tell_apart(num_codecs, sure_db), wanted)

        # A map alone gains too little to risk its loss in a fade.
        left = num_uses - flag_uses(3)
        if left < 1 or not plan.layout(context.height, context.width, left).base_bytes:
            plan = plan.model_copy(update={"snr_db": planned, "plain": True})
        num_codecs, mcs = 2 - plan.plain, None
        if may_code and assumed and flag_uses(num_codecs + 1) <= MAX_FLAG_SHARE * num_uses:
            mcs = Mcs.for_snr(num_uses - flag_uses(num_codecs + 1), planned)
        return plan.model_copy(update={"mcs": mcs, "flag_uses": flag_uses(num_codecs + bool(mcs))})

    @property
    def planned_snr_db(self) -> float:
        return self.digital_snr_db + FADE_MARGIN_DB if self.spread else self.snr_db

    def layout(self, height: int, width: int, num_uses: int) -> AnalogLayout:
        return AnalogLayout.of(height, width, num_uses - self.flag_uses, self.snr_db, self.digital_snr_db)

    def codecs(self, height: int, width: int, num_uses: int, config: PictureConfig) -> list[Codec]:
        """In the order of the flag's values. `num_uses` includes the flag's."""
        left, snr = num_uses - self.flag_uses, 10 ** (self.snr_db / 10)
        codecs: list[Codec] = []
        if self.plain or self.flag_uses:
            codecs.append(PlainCodec(height, width, left, snr, self.strip, self.phase_uses))
        if not self.plain:
            codecs.append(AnalogCodec(classes.fitted(), self.layout(height, width, num_uses), self.strip))
        if self.mcs:
            fallback = PlainCodec(height, width, fallback_uses(left), snr, self.strip)
            codecs.append(CodedCodec(fallback, left, self.mcs, config))
        return codecs


def burst_uses(context: Context) -> int:
    return min(context.channel_uses or MAX_BURST_USES, MAX_BURST_USES)


def _is_strip(context: Context) -> bool:
    return max(context.height, context.width) > STRIP_ASPECT * min(context.height, context.width)


def _equivalent_snr_db(snr_db: Array) -> float:
    return round(flat_snr_db(snr_db), 1)
