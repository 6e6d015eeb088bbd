"""The easy way to write an analog scheme: a source to complex symbols and back.

header:   the symbols' scale (11 or 14 bits) | their number − 1 (as many bits as the cap on channel uses needs)
"""

import copy
from abc import abstractmethod
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from semlink.core.arrays import Array, from_bits, to_bits
from semlink.core.cancellation import stop_if_abandoned
from semlink.core.config import Config
from semlink.core.decoded import Decoded
from semlink.link.framing.slots import Observation
from semlink.link.framing.spread import Spread
from semlink.link.segments import MAX_BURST_USES, Analog, Header, SegmentError, checked_symbols, mean_energy
from semlink.schemes.base import scale
from semlink.schemes.base.context import Context
from semlink.schemes.base.scheme import Scheme
from semlink.schemes.base.symbol_counts import count_for, steady_count
from semlink.schemes.base.symbols import Encoded, SymbolScheme, check_one_burst
from semlink.sources.source import Source


class Codec(Scheme):
    """A source of the kind `source_kind` as complex symbols, one a channel use. The first go on the best subcarriers.

    The link sends them at mean energy 1, with their scale and number in a protected header that it counts. With
    no budget, `context.channel_uses` is one for every two of the source's real values.
    """

    radio_only = True
    unit_energy: ClassVar[bool] = False
    """Its symbols have a mean energy of at most 1, so the link sends no header.

    The link checks that, and that their number depends only on the source's size, `context.channel_uses` and
    `context.snr_db`.
    """
    own_equaliser: ClassVar[bool] = False
    """Its `decode` weighs the symbols by their SNRs itself, so it gets them unbiased under any `equaliser`."""
    scale_formats: ClassVar[tuple[scale.ScaleFormat, scale.ScaleFormat]] = (scale.WIDE, scale.WIDE)
    """The header's format in a long burst, and in a short one."""

    @property
    def burst_scheme(self) -> SymbolScheme:
        return UnitSymbols(self) if self.unit_energy else ScaledSymbols(self)

    @abstractmethod
    def encode(self, source: Any, context: Context, /) -> Array:
        """A copy of the source, as its kind read it, to complex [at most context.channel_uses]."""

    @abstractmethod
    def decode(self, symbols: Array, snr: Array, context: Context, /) -> Any:
        """Equalised, unbiased symbols at the encoder's own scale, to a source of `context.shape`.

        `snr` is each symbol's linear SNR, against the mean energy of them all. With waveform=none, `equaliser`
        may ask for other symbols than the unbiased ones.
        """


class ImageCodec(Codec):
    """A `Codec` from uint8 [H, W, 3], and back to uint8 [context.height, context.width, 3].

    >>> import numpy as np, semlink
    >>> @semlink.register
    ... class MeanColour(semlink.ImageCodec):
    ...     name = "mean-colour"
    ...     def encode(self, image, context):
    ...         return image.mean(axis=(0, 1)).astype(complex)
    ...     def decode(self, symbols, snr, context):
    ...         colour = symbols.real.round().clip(0, 255).astype(np.uint8)
    ...         return np.tile(colour, (context.height, context.width, 1))
    >>> teal = np.tile(np.uint8([0, 128, 128]), (32, 48, 1))
    >>> semlink.transmit(teal, scheme="mean-colour", channel="ideal").image.pixels[0, 0].tolist()
    [0, 128, 128]
    """

    scale_formats = (scale.LONG, scale.SHORT)


class ArrayCodec(Codec):
    """A `Codec` from an array of real or complex floats, and back to one of `context.shape`.

    `context.size` also has its `dtype`, and `is_complex`.

    >>> import numpy as np, semlink
    >>> @semlink.register
    ... class AsItIs(semlink.ArrayCodec):
    ...     name = "as-it-is"
    ...     def encode(self, source, context):
    ...         return source.ravel()
    ...     def decode(self, symbols, snr, context):
    ...         return symbols.reshape(context.shape)
    >>> reply = semlink.transmit(array=[[1j, 2], [3, 4j]], scheme="as-it-is", channel="ideal")
    >>> abs(reply.array.values).round(2).tolist()
    [[1.0, 2.0], [3.0, 4.0]]
    """

    source_kind = "array"


class ScaledSymbols(SymbolScheme):
    """Carries a Codec at any scale."""

    class Plan(Config):
        short_header: bool = False
        room: int | None = Field(None, ge=1, description="The symbols that it may send, if fewer than fit.")

    def __init__(self, codec: Codec) -> None:
        self.codec = codec

    def plan(self, context: Context) -> Config:
        """Streams share the power, so a codec is offered no more of their slots than it takes for a flat source.

        Under num_streams=auto it keeps one in each channel use, as its number of symbols may depend on the source.
        """
        plan = self.Plan(short_header=_cap(context) < scale.SHORT_BURST_USES)
        if context.state.num_streams == 1 or context.link.is_plain:
            return plan
        inner = self._after_header(replace(context, plan=plan))
        most = inner.channel_uses or 0
        one_a_use = (
            Spread.of(inner.first_slot + most, context.state, context.link).num_uses - inner.first_slot
        )
        if max(one_a_use, 1) >= most:
            return plan
        room = steady_count(self.codec, inner) or 0
        if not context.link.fixed_streams:
            room = max(room, one_a_use)
        return plan.model_copy(update={"room": room}) if 0 < room < most else plan

    def encode(self, source: Source, context: Context) -> Encoded:
        cap, inner, scale_format = _cap(context), self._after_header(context), self._format(context)
        if (room := inner.channel_uses or 0) < 1:
            needed, allowed = map(context.state.uses_of, (inner.first_slot, cap))
            return Encoded(reason=f"the header alone takes {needed:,} channel uses, of {allowed:,}")
        symbols = _encode(self.codec, source, inner)
        bits = np.append(
            scale_format.write(mean_energy(symbols)), to_bits(len(symbols) - 1, cap.bit_length())
        )
        segments = Header(bits, scale_format.protection), Analog(symbols / scale_format.read(bits))
        return Encoded(segments, ordered_uses=inner.first_slot + room)

    def decode(self, observation: Observation, context: Context) -> Decoded:
        count_bits, inner = _cap(context).bit_length(), self._after_header(context)
        scale_format = self._format(context)
        header = context.read_header(observation, scale_format.bits + count_bits, scale_format.protection)
        if header is not None:
            count, slots = from_bits(header[-count_bits:], count_bits)[0] + 1, observation[inner.first_slot :]
            if count <= min(inner.channel_uses or 0, len(slots.symbols)):
                return _decode(self.codec, slots[:count], scale_format.read(header), inner)
        return Decoded(reason="the header with the symbols' scale did not pass its CRC")

    def _format(self, context: Context) -> scale.ScaleFormat:
        return scale.FREE if context.link.is_plain else self.codec.scale_formats[context.plan.short_header]

    def _after_header(self, context: Context) -> Context:
        """The header counts against a budget. With none, it comes on top."""
        cap, scale_format = _cap(context), self._format(context)
        header_uses = context.header_uses(scale_format.bits + cap.bit_length(), scale_format.protection)
        room = cap - header_uses if context.channel_uses else cap
        return replace(context, channel_uses=min(room, context.plan.room or room), first_slot=header_uses)


class UnitSymbols(SymbolScheme):
    """Carries a Codec that keeps to unit energy, with no header."""

    class Plan(Config):
        count: int | None = Field(None, ge=1, description="The symbols of any source, if fewer than the cap.")

    def __init__(self, codec: Codec) -> None:
        self.codec = codec

    def plan(self, context: Context) -> Config:
        """The number of symbols is that of the kind's placeholder, so it tells rx nothing of the real source."""
        cap, count = _cap(context), count_for(self.codec, _capped(context))
        return self.Plan(count=count if 0 < count < cap else None)

    def encode(self, source: Source, context: Context) -> Encoded:
        context = _capped(context)
        symbols, count = _encode(self.codec, source, context), context.plan.count or _cap(context)
        if len(symbols) != count:
            raise SegmentError(
                f"gave {len(symbols):,} symbols for this source and {count:,} for a flat one; with unit_energy "
                "there is no header to tell rx the number",
                rule=1,
            )
        return Encoded(
            [Analog(symbols)], ordered_uses=count if context.state.num_streams > 1 else _cap(context)
        )

    def decode(self, observation: Observation, context: Context) -> Decoded:
        return _decode(
            self.codec, observation.first(context.plan.count or _cap(context)), 1, _capped(context)
        )


def _cap(context: Context) -> int:
    cap = context.channel_uses or -(-context.size.num_values // 2)
    check_one_burst(context.state.uses_of(cap) if context.channel_uses else cap, context)
    return min(cap, MAX_BURST_USES)


def _capped(context: Context) -> Context:
    return context if context.channel_uses == (cap := _cap(context)) else replace(context, channel_uses=cap)


def _encode(codec: Codec, source: Source, context: Context) -> Array:
    stop_if_abandoned()
    symbols = checked_symbols(codec.encode(copy.copy(source.content(codec.source_kind)), context))
    if not 0 < len(symbols) <= (context.channel_uses or 0):
        raise SegmentError(
            f"gave {len(symbols):,} symbols, and context.channel_uses is {context.channel_uses:,}", rule=3
        )
    return symbols


def _decode(codec: Codec, slots: Observation, gain: float, context: Context) -> Decoded:
    symbols = slots.symbols if codec.own_equaliser else slots.equalised
    if (source := codec.decode(symbols * np.float32(gain), slots.snr.copy(), context)) is None:
        raise SegmentError("returned NoneType from decode, which must return what it made of the symbols")
    return Decoded(**{codec.source_kind: source})
