"""The grid of patches on which a whole picture's mask lies, and how many payload bits it holds."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from semlink.core.arrays import Array
from semlink.schemes.carrier.grid import PATCH, PATCHES

BITS_PER_TILE = 128
"""The payload that 196 patches hold. It masks about a fifth of them."""
LEAST_CAPACITY_BITS = 2048
"""A picture that holds fewer bits gets empty patches beside it, for a payload of up to this many."""
MAX_PATCHES = 32_000
"""The mask, at up to one bit a patch, must fit one packet beside the header."""
FULL_SCALE = 32
"""Scales are counted in 32nds."""
LEAST_CODED_BITS = 80
"""Below this many bits a patch, a smaller picture, enlarged at rx, comes closer. Measured on BSDS500."""
LEAST_PATCHES_PER_BIT = 3
"""A picture is not made so small that the mask would take more than about a tenth of it."""


def patches_along(pixels: int) -> int:
    return math.ceil(pixels / PATCH)


def num_patches(height: int, width: int) -> int:
    return patches_along(height) * patches_along(width)


def capacity_bits(patches: int) -> int:
    return patches * BITS_PER_TILE // PATCHES


@dataclass(frozen=True)
class Canvas:
    """The patches of the coded picture, and any empty ones that the payload needs below it and to its right."""

    height: int
    width: int
    payload_bits: int
    scale: int = FULL_SCALE

    @classmethod
    def within(cls, height: int, width: int, payload_bits: int, budget_bits: int) -> "Canvas":
        """At the picture's own size, unless the budget would leave each patch too few bits."""
        most = max(budget_bits // LEAST_CODED_BITS, LEAST_PATCHES_PER_BIT * payload_bits)
        scale = FULL_SCALE
        while scale > 1 and num_patches(*cls(height, width, payload_bits, scale - 1).coded_size) >= most:
            scale -= 1
        return cls(height, width, payload_bits, scale)

    @property
    def coded_size(self) -> tuple[int, int]:
        """The height and width of the picture that is coded."""
        return math.ceil(self.height * self.scale / FULL_SCALE), math.ceil(
            self.width * self.scale / FULL_SCALE
        )

    @property
    def coded_shape(self) -> tuple[int, int]:
        """Its rows and columns of patches."""
        return patches_along(self.coded_size[0]), patches_along(self.coded_size[1])

    @cached_property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of the mask. The shorter side grows until the payload fits."""
        rows, columns = self.coded_shape
        while capacity_bits(rows * columns) < self.payload_bits:
            rows, columns = (rows + 1, columns) if rows < columns else (rows, columns + 1)
        return rows, columns

    @property
    def padded_to(self) -> tuple[int, int] | None:
        """The mask's width and height in pixels, if it needs empty patches."""
        return None if self.shape == self.coded_shape else (PATCH * self.shape[1], PATCH * self.shape[0])

    @property
    def places(self) -> Array:
        """The number in the mask of each patch of the picture: int [coded rows × coded columns]."""
        rows, columns = self.coded_shape
        return (np.arange(rows)[:, None] * self.shape[1] + np.arange(columns)).ravel()

    def left_out(self, mask: Array) -> Array:
        """Which patches of the picture are not sent. One of a patch or two may be all masked, and is then sent."""
        masked = mask[self.places]
        return masked & ~masked.all()

    def over_pixels(self, mask: Array) -> Array:
        """The mask as it lies on the whole picture: bool [height, width]."""
        down = np.arange(self.height) * self.coded_size[0] // self.height // PATCH
        across = np.arange(self.width) * self.coded_size[1] // self.width // PATCH
        return mask.reshape(self.shape)[np.ix_(down, across)]
