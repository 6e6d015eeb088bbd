"""The analog mode on the link: one burst, in whichever of the plan's codecs suits the picture.

slots:  the flag, if there is a choice | the chosen codec's symbols
"""

from typing import ClassVar

import numpy as np
from PIL import Image

from semlink.core.config import Config
from semlink.core.decoded import Decoded
from semlink.errors import InvalidInputError
from semlink.link.framing.slots import Observation
from semlink.link.segments import Analog
from semlink.phy.scrambling import interleaver
from semlink.radio.config import NR_LDPC
from semlink.schemes.base.context import Context
from semlink.schemes.base.symbols import Encoded, SymbolScheme
from semlink.schemes.picture import analog, choice, flag
from semlink.schemes.picture.coded import CodedCodec
from semlink.schemes.picture.config import has_fresh_csi
from semlink.schemes.picture.plan import AnalogPlan, Codec, burst_uses
from semlink.sources.source import Source


class AnalogMode(SymbolScheme):
    Plan: ClassVar[type[Config]] = AnalogPlan

    def plan(self, context: Context, or_packets: bool = False) -> Config:
        """If tx may send packets under the same plan, the burst opens with a repeated symbol by which rx knows it."""
        if has_fresh_csi(self.config, context):
            return AnalogPlan.for_fresh_csi(context, or_packets)
        return AnalogPlan.for_unknown_channel(context, may_code=self.config.mode == "auto")

    def encode(self, source: Source, context: Context) -> Encoded:
        plan, codecs, chosen = context.plan, self._codecs(context), self._chosen(source.picture, context)
        codec = codecs[chosen]
        symbols = np.concatenate(
            [flag.modulate(chosen, len(codecs), plan.flag_uses), codec.encode(source.picture)]
        )
        if plan.spread:
            symbols[interleaver(len(symbols))] = symbols.copy()
        bits, flag_bits = (
            codec.bit_counts(source.picture),
            (len(codecs) + bool(plan.phase_uses) - 1).bit_length(),
        )
        mcs = codec.mcs if isinstance(codec, CodedCodec) else None
        return Encoded(
            [Analog(symbols)],
            source_bits=bits.source,
            code=NR_LDPC if mcs else "analog",
            side_bits=bits.side + flag_bits,
            coded_bits=bits.coded,
            modulation=mcs.modulation if mcs else None,
        )

    def decode(self, observation: Observation, context: Context) -> Decoded:
        plan, slots, codecs = context.plan, observation.first(burst_uses(context)), self._codecs(context)
        if plan.spread:
            order = interleaver(len(slots.symbols))
            slots = Observation(slots.symbols[order], slots.snr[order], slots.state)
        flagged, rest = slots[: plan.flag_uses], slots[plan.flag_uses :]
        if plan.phase_uses and not flag.is_present(rest[: plan.phase_uses]):
            return Decoded(reason="the burst held neither an intact packet nor the analog mode's flag")
        return Decoded(
            image=analog.restore(codecs[flag.read(flagged, len(codecs))].decode(rest), self.config.filter)
        )

    def assured_db(self, picture: Image.Image, context: Context) -> float:
        """The PSNR that this picture will seldom fall below, on the reported channel."""
        codec = self._codecs(context)[self._chosen(picture, context)]
        snr_db = context.slot_snr_db(burst_uses(context))[context.plan.flag_uses :]
        return choice.assured_db(picture, codec, snr_db, context.state.error_db, self.config.filter)

    def _codecs(self, context: Context) -> list[Codec]:
        if context.plan.flag_uses + context.plan.phase_uses >= burst_uses(context):
            raise InvalidInputError("a burst's flag is longer than the burst")
        return context.plan.codecs(context.height, context.width, burst_uses(context), self.config)

    def _chosen(self, picture: Image.Image, context: Context) -> int:
        return choice.best_codec(picture, context.plan, burst_uses(context), self.config)
