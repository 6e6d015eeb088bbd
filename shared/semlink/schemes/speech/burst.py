"""Mimi over a channel that tx does not know: one burst, in which each stream's start is the strongest layer.

The clip's frames are shared among blocks of equal length, whose slots are interleaved over the whole burst.
"""

import math
from functools import lru_cache
from typing import ClassVar

import numpy as np
from pydantic import Field

from semlink.core.cancellation import stop_if_abandoned
from semlink.core.config import Config
from semlink.core.decoded import Decoded
from semlink.errors import InvalidInputError
from semlink.link.framing.slots import Observation
from semlink.link.segments import MAX_BURST_USES, Analog, mean_energy
from semlink.phy.scrambling import deinterleave, interleave
from semlink.radio.config import NR_LDPC
from semlink.schemes.base.context import Context
from semlink.schemes.base.symbols import Encoded, SymbolScheme
from semlink.schemes.speech.layers import STEPS, Layer, design, peel, superpose
from semlink.schemes.speech.mimi.codec import Mimi
from semlink.schemes.speech.mimi.quantiser import NUM_CODEBOOKS
from semlink.schemes.speech.mimi.stream import Stream
from semlink.schemes.speech.mimi.tokens import analyse
from semlink.sources.source import Source

BLOCK_FRAMES = 125
"""Ten seconds at most, for codewords that are long enough to be efficient."""
USEFUL_CODEBOOKS = 1.8
"""With fewer, speech can hardly be understood."""

_design = lru_cache(maxsize=256)(design)


class LayeredPlan(Config):
    layers: tuple[Layer, ...] = Field(min_length=1, max_length=len(STEPS))


class LayeredBurst(SymbolScheme):
    Plan: ClassVar[type[Config]] = LayeredPlan

    def plan_for(self, context: Context) -> LayeredPlan | None:
        """None if the budget cannot carry one codebook."""
        _, streams, num_slots = self._blocks(context)
        longest = max(streams, key=lambda stream: len(stream.own))
        sizes = map(longest.num_bits, (1, USEFUL_CODEBOOKS, NUM_CODEBOOKS))
        chosen = _design(num_slots, context.snr_db, *sizes) if num_slots else []
        return LayeredPlan(layers=tuple(chosen)) if chosen else None

    def encode(self, source: Source, context: Context) -> Encoded:
        (_, streams, num_slots), chosen = self._blocks(context), context.plan.layers
        tokens, length = (
            analyse(source.audio, context.size.sample_rate_hz),
            sum(each.num_bits for each in chosen),
        )
        symbols = np.concatenate(
            [superpose(stream.write(tokens, length), chosen, num_slots) for stream in streams]
        )
        # The energy is 1 only on average. The excess is a small part of a dB, which rx need not know.
        symbols /= math.sqrt(max(mean_energy(symbols), 1))
        source_bits = sum(stream.source_bits(tokens, length) for stream in streams)
        check_bits = sum(each.code(num_slots).overhead_bits for each in chosen)
        return Encoded(
            [Analog(interleave(symbols))],
            source_bits=source_bits,
            code=NR_LDPC,
            side_bits=len(streams) * (length + check_bits) - source_bits,
            coded_bits=len(streams) * sum(each.coded_bits(num_slots) for each in chosen),
            modulation=max(chosen, key=lambda each: each.num_bits).modulation,
        )

    def decode(self, observation: Observation, context: Context) -> Decoded:
        (codec, streams, num_slots), chosen = self._blocks(context), context.plan.layers
        if any(each.num_bits > each.coded_bits(num_slots) for each in chosen):
            raise InvalidInputError("a plan's layer has more bits than its burst")
        slots, arrived = observation.first(len(streams) * num_slots), []
        symbols, snr = (
            deinterleave(values, len(values)).reshape(-1, num_slots) for values in (slots.symbols, slots.snr)
        )
        for block, stream in enumerate(streams):
            stop_if_abandoned()
            arrived.append((stream, peel(symbols[block], snr[block], chosen)))
        if not any(len(bits) for _, bits in arrived):
            return Decoded(reason="not even the first layer arrived intact")
        return codec.play(arrived)

    def _blocks(self, context: Context) -> tuple[Mimi, list[Stream], int]:
        """The codec, each block's stream, and a block's slots."""
        codec = Mimi(self.config, context.size)
        count = math.ceil(codec.num_frames / BLOCK_FRAMES)
        return codec, codec.streams(count), min(context.channel_uses or 0, MAX_BURST_USES) // count
