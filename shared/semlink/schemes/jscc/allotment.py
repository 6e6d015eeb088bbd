"""How a transmission's channel uses are shared between the header and the latent. No step sees the source.

1. The whole latent goes if it fits.
2. A model that was not trained to be cut may give its header less margin, and is otherwise refused.
3. Any other sends as much of its latent as fits.
4. Below the ratios that it was trained for, it codes a smaller picture at the least of them.
"""

import decimal
import math
from typing import Literal

from pydantic import Field

from semlink.core.config import Config
from semlink.errors import InvalidInputError
from semlink.link.adaptation.mcs import MARGIN_DB, ROBUST_MARGIN_DB
from semlink.link.segments import Protection
from semlink.models.bundles import Bundle
from semlink.models.manifest import Manifest
from semlink.schemes.base import scale
from semlink.schemes.base.context import Context
from semlink.schemes.base.symbols import check_one_burst
from semlink.schemes.jscc import mask
from semlink.sources.image.fields import MAX_PICTURE_SIDE

HeaderName = Literal["none", "free", "short", "long"]
SCALE_FORMATS = {"free": scale.FREE, "short": scale.SHORT}
HEADER_MARGINS_DB = (ROBUST_MARGIN_DB, 2.5, 1.5, MARGIN_DB)
DEEPEST_FADE_DB = 200.0
"""With this margin, a header takes the strongest code at any SNR."""
MAX_OVERHEAD = 0.2
"""The header and the padding may take a model this share below its least ratio, before the picture is scaled."""


class Allotment(Config):
    """What is sent of one picture."""

    height: int = Field(ge=1, le=MAX_PICTURE_SIDE, description="Of the picture that the networks code.")
    width: int = Field(ge=1, le=MAX_PICTURE_SIDE)
    symbols: int = Field(ge=1)
    header: HeaderName = Field(description="The format of the scale.")
    masked: bool = Field(False, description="The header holds a mask too.")
    margin_db: float = Field(ROBUST_MARGIN_DB, description="That of the header.")

    @property
    def scale_format(self) -> scale.ScaleFormat:
        return SCALE_FORMATS.get(self.header, scale.LONG)

    @property
    def protection(self) -> Protection:
        return Protection(self.scale_format.protection.check_bits, self.margin_db)

    def channels(self, manifest: Manifest) -> int:
        """How many of the latent's channels are sent. The last of them may be cut short."""
        total, *plane = manifest.latent_shape(self.height, self.width)
        return min(total, -(-2 * self.symbols // math.prod(plane)))

    def header_bits(self, manifest: Manifest) -> int:
        mask_bits = mask.num_bits(manifest.channels, self.channels(manifest)) if self.masked else 0
        return self.scale_format.bits + mask_bits

    def header_uses(self, manifest: Manifest, context: Context) -> int:
        return (
            0 if self.header == "none" else context.header_uses(self.header_bits(manifest), self.protection)
        )

    def bandwidth_ratio(self, manifest: Manifest) -> float:
        """What the networks are told: the symbols for each value of the padded picture."""
        return self.symbols / (3 * manifest.padded(self.height) * manifest.padded(self.width))


class Allotter:
    """Finds the `Allotment` for one bundle, picture size, budget and reported channel."""

    def __init__(self, bundle: Bundle, context: Context) -> None:
        self.bundle, self.manifest, self.context = bundle, bundle.manifest, context
        self.size = context.height, context.width
        self.whole = self._with_header(self.size, -(-math.prod(self.manifest.latent_shape(*self.size)) // 2))
        if self.manifest.symbol_energy:
            self.whole = self.whole.model_copy(update={"header": "none"})
        needed = self._uses(self.whole)
        self.cap = min(context.channel_uses or needed, needed)

    def allot(self) -> Allotment | None:
        """None if too little is left after the header. Raises if a latent that is never cut exceeds the budget."""
        check_one_burst(self.cap, self.context)
        if self._uses(self.whole) <= self.cap:
            return self.whole
        if (least := self.manifest.min_bandwidth_ratio) is None:
            return self._uncut()
        cut = self._cut(self.size)
        in_range = self.cap + 1 > least * 3 * math.prod(self.size)  # the cap was rounded down
        covering = min(least, self.manifest.channel_ratio)  # under one channel, the picture's end is blank
        floor = max((1 - MAX_OVERHEAD) * least, covering)
        if cut and in_range and cut.bandwidth_ratio(self.manifest) >= floor:
            return cut
        smaller = self._smaller_size(least)
        return smaller and self._cut(smaller)

    def shortfall(self) -> str:
        """Why there is no allotment, and what budget would have one."""
        if (least := self.manifest.min_bandwidth_ratio) is None:
            return self._uncut_shortfall()
        smallest = self._at_ratio((1, 1), least)
        slots = smallest.header_uses(self.manifest, self.context), smallest.symbols, self.cap
        header, picture, cap = map(self.context.state.uses_of, slots)
        return (
            f"the header alone takes {header:,} channel uses, and the "
            f"model's smallest picture {picture:,} more, but the budget is {cap:,}"
        )

    def _uncut_shortfall(self) -> str:
        uses_of, (height, width) = self.context.state.uses_of, self.size
        needed, cap = uses_of(self._uses(self.whole)), uses_of(self.cap)
        padded = self.manifest.padded(height), self.manifest.padded(width)
        padding = "" if padded == self.size else f", padded to {padded[1]}×{padded[0]}"
        sentences = [
            f"the model {self.bundle.name} was not trained to be cut, and needs bandwidth_ratio={self._ratio(needed)} "
            f"for {width}×{height} pixels{padding}: {needed:,} channel uses, where the budget is {cap:,}"
        ]
        if header_uses := needed - uses_of(self.whole.symbols):
            worst = uses_of(self._uses(self.whole.model_copy(update={"margin_db": DEEPEST_FADE_DB})))
            sentences.append(
                f"The header takes {header_uses:,} of them at this SNR, and a ratio of {self._ratio(worst)} is "
                "enough at any SNR. An encoder that normalises its power needs no header"
            )
        return ". ".join([*sentences, "With no budget, the whole latent goes"])

    def _uncut(self) -> Allotment | None:
        """The whole latent, under the strongest header that fits beside it."""
        if self.cap <= self.whole.symbols:
            raise InvalidInputError(self.shortfall())
        weaker = (self.whole.model_copy(update={"margin_db": margin}) for margin in HEADER_MARGINS_DB)
        return next((allotment for allotment in weaker if self._uses(allotment) <= self.cap), None)

    def _cut(self, size: tuple[int, int]) -> Allotment | None:
        """The most symbols that fit. A mask's length depends on how many channels they fill."""
        total, *plane = self.manifest.latent_shape(*size)
        for count in range(min(total, math.ceil(2 * self.cap / math.prod(plane))), 0, -1):
            filled = self._with_header(size, max(count * math.prod(plane) // 2, 1), self.bundle.needs_mask)
            room = self.cap - filled.header_uses(self.manifest, self.context)
            fitting = filled.model_copy(update={"symbols": min(filled.symbols, room)})
            if room > 0 and (not filled.masked or fitting.channels(self.manifest) == count):
                return fitting
            if not filled.masked:
                break
        return None

    def _smaller_size(self, ratio: float) -> tuple[int, int] | None:
        """The largest size that fits at this ratio with no padding, in about the picture's shape.

        It is counted in squares of `multiple` pixels a side: `squares` fit in all, and a side needs `fewest`.
        """
        manifest, side = self.manifest, self.manifest.multiple
        room = self.cap - self._at_ratio(self.size, ratio).header_uses(manifest, self.context)
        squares, fewest = math.floor(room / (ratio * 3 * side**2)), manifest.min_side // side
        if squares < fewest**2:
            return None
        height, width = self.size
        rows = max(round(math.sqrt(squares * height / width)), fewest)
        rows = min(rows, manifest.padded(height) // side, squares // fewest)
        return min(rows * side, height), min(squares // rows * side, width)

    def _at_ratio(self, size: tuple[int, int], ratio: float) -> Allotment:
        """A picture of this size at this ratio, whether or not it fits."""
        symbols = math.ceil(ratio * 3 * math.prod(map(self.manifest.padded, size)))
        return self._with_header(size, symbols, self.bundle.needs_mask)

    def _with_header(self, size: tuple[int, int], symbols: int, masked: bool = False) -> Allotment:
        latent_uses = math.prod(self.manifest.latent_shape(*self.size)) / 2
        short = min(self.context.channel_uses or latent_uses, latent_uses) < scale.SHORT_BURST_USES
        header: HeaderName = "free" if self.context.link.is_plain else "short" if short else "long"
        return Allotment(height=size[0], width=size[1], symbols=symbols, header=header, masked=masked)

    def _uses(self, allotment: Allotment) -> int:
        return allotment.header_uses(self.manifest, self.context) + allotment.symbols

    def _ratio(self, uses: int) -> decimal.Decimal:
        """The bandwidth ratio that buys so many channel uses, rounded up to four digits."""
        return decimal.Context(4, decimal.ROUND_CEILING).divide(uses, 3 * math.prod(self.size))
