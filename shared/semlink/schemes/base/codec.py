"""The easy way to write an analog scheme: a picture to complex symbols and back.

header:   the symbols' scale (11 or 14 bits) | their number − 1 (as many bits as the cap on channel uses needs)
"""

from abc import abstractmethod
from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import Field

from semlink.core.arrays import Array, from_bits, to_bits
from semlink.core.cancellation import stop_if_abandoned
from semlink.core.config import Config
from semlink.core.decoded import Decoded
from semlink.core.memo import Remembered
from semlink.errors import InvalidInputError
from semlink.link.framing.slots import Observation
from semlink.link.segments import MAX_BURST_USES, Analog, Header, SegmentError, checked_symbols, mean_energy
from semlink.schemes.base import scale
from semlink.schemes.base.context import Context
from semlink.schemes.base.scheme import Scheme
from semlink.schemes.base.symbols import Encoded, SymbolScheme
from semlink.sources.image.images import MID_GREY
from semlink.sources.source import Source


class ImageCodec(Scheme):
    """A picture as complex symbols, one a channel use. The first go on the best subcarriers.

    The link sends them at mean energy 1, with their scale and number in a protected header that it counts.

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

    radio_only = True
    unit_energy: ClassVar[bool] = False
    """Its symbols have a mean energy of at most 1, so the link sends no header.

    The link checks that, and that their number depends only on the picture's size, `context.channel_uses` and
    `context.snr_db`.
    """

    @property
    def burst_scheme(self) -> SymbolScheme:
        return UnitSymbols(self) if self.unit_energy else ScaledSymbols(self)

    @abstractmethod
    def encode(self, image: Array, context: Context) -> Array:
        """uint8 [H, W, 3] to complex [at most context.channel_uses]."""

    @abstractmethod
    def decode(self, symbols: Array, snr: Array, context: Context) -> Array:
        """Equalised, unbiased symbols at the encoder's own scale, to uint8 [context.height, context.width, 3].

        `snr` is each symbol's linear SNR, against the mean energy of them all.
        """


class ScaledSymbols(SymbolScheme):
    """Carries an ImageCodec at any scale."""

    class Plan(Config):
        short_header: bool = False

        @property
        def scale_format(self) -> scale.ScaleFormat:
            return scale.SHORT if self.short_header else scale.LONG

    def __init__(self, codec: ImageCodec) -> None:
        self.codec = codec

    def plan(self, context: Context) -> Config:
        return self.Plan(short_header=_cap(context) < scale.SHORT_BURST_USES)

    def encode(self, source: Source, context: Context) -> Encoded:
        cap, inner, scale_format = _cap(context), self._after_header(context), context.plan.scale_format
        if inner.first_slot >= cap:
            return Encoded(reason=f"the header alone takes {inner.first_slot:,} channel uses, of {cap:,}")
        symbols = _encode(self.codec, source.pixels, inner)
        bits = np.append(
            scale_format.write(mean_energy(symbols)), to_bits(len(symbols) - 1, cap.bit_length())
        )
        segments = Header(bits, scale_format.protection), Analog(symbols / scale_format.read(bits))
        return Encoded(segments, ordered_uses=cap)

    def decode(self, observation: Observation, context: Context) -> Decoded:
        count_bits, inner = _cap(context).bit_length(), self._after_header(context)
        scale_format = context.plan.scale_format
        header = context.read_header(observation, scale_format.bits + count_bits, scale_format.protection)
        if header is not None:
            count, slots = from_bits(header[-count_bits:], count_bits)[0] + 1, observation[inner.first_slot :]
            if count <= min(inner.channel_uses or 0, len(slots.symbols)):
                return _decode(self.codec, slots[:count], scale_format.read(header), inner)
        return Decoded(reason="the header with the symbols' scale did not pass its CRC")

    def _after_header(self, context: Context) -> Context:
        cap, scale_format = _cap(context), context.plan.scale_format
        header_uses = context.header_uses(scale_format.bits + cap.bit_length(), scale_format.protection)
        return replace(context, channel_uses=cap - header_uses, first_slot=header_uses)


class UnitSymbols(SymbolScheme):
    """Carries an ImageCodec that keeps to unit energy, with no header."""

    class Plan(Config):
        count: int | None = Field(
            None, ge=1, description="The symbols of any picture, if fewer than the cap."
        )

    def __init__(self, codec: ImageCodec) -> None:
        self.codec = codec

    def plan(self, context: Context) -> Config:
        """The number of symbols is that of a grey picture, so it tells rx nothing of the real one."""
        cap, known = _cap(context), _counts(self.codec)
        if (key := (context.height, context.width, cap, context.snr_db)) not in known:
            grey = np.full((context.height, context.width, 3), MID_GREY, np.uint8)
            with np.errstate(all="ignore"):  # a flat picture may have no energy to divide by
                known[key] = np.size(self.codec.encode(grey, replace(context)))
        return self.Plan(count=known[key] if 0 < known[key] < cap else None)

    def encode(self, source: Source, context: Context) -> Encoded:
        symbols, count = _encode(self.codec, source.pixels, context), context.plan.count or _cap(context)
        if len(symbols) != count:
            raise SegmentError(
                f"gave {len(symbols):,} symbols for this picture and {count:,} for a grey one; with unit_energy "
                "there is no header to tell rx the number",
                rule=1,
            )
        return Encoded([Analog(symbols)], ordered_uses=_cap(context))

    def decode(self, observation: Observation, context: Context) -> Decoded:
        return _decode(self.codec, observation.first(context.plan.count or _cap(context)), 1, context)


@Remembered
def _counts(_codec: ImageCodec) -> dict[tuple[int, int, int, float], int]:
    """The codec's number of symbols, by the picture's height and width, the cap and the reported SNR."""
    return {}


def _cap(context: Context) -> int:
    if not context.channel_uses or context.channel_uses > MAX_BURST_USES:
        raise InvalidInputError(
            f"scheme={context.link.scheme} sends one burst, of at most {MAX_BURST_USES:,} channel uses; "
            "lower bandwidth_ratio, max_channel_uses or max_side"
        )
    return context.channel_uses


def _encode(codec: ImageCodec, pixels: Array, context: Context) -> Array:
    stop_if_abandoned()
    symbols = checked_symbols(codec.encode(pixels.copy(), context))
    if not 0 < len(symbols) <= (context.channel_uses or 0):
        raise SegmentError(
            f"gave {len(symbols):,} symbols, and context.channel_uses is {context.channel_uses:,}", rule=3
        )
    return symbols


def _decode(codec: ImageCodec, slots: Observation, gain: float, context: Context) -> Decoded:
    image = codec.decode(slots.symbols * np.float32(gain), slots.snr.copy(), context)
    if not isinstance(image, np.ndarray):
        raise SegmentError(f"returned {type(image).__name__} from decode, which must return a numpy array")
    return Decoded(image=image)
