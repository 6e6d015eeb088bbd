"""Three ways for the paper profile to describe a mask of 196 patches.

Each reads any bits whatever, and returns the mask with the paper's `ids_restore`: for each patch, its rank
when the visible patches come first. A visible patch's rank is the number of its latent.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from semlink.core.arrays import Array, Bits, from_bits, to_bits
from semlink.schemes.carrier.grid import PATCHES

INDEX_BITS = 8


class MaskCoding(NamedTuple):
    write: Callable[[Array], Bits]
    read: Callable[[Bits, int], tuple[Array, Array]]
    """Takes the bits and the number of visible patches (`len_keep`)."""


def ranks_of(mask: Array) -> Array:
    """Algorithm 2, lines 6 and 7. The sorts are stable, or equal entries would fall differently on each CPU."""
    return np.argsort(np.argsort(mask, kind="stable"), kind="stable")


def write_sparse(mask: Array) -> Bits:
    """Algorithm 1: list the rarer kind of patch. The flag in front, which the paper lacks, says which kind."""
    listed = int(2 * mask.sum() < PATCHES)
    return np.concatenate([to_bits(listed, 1), to_bits(np.flatnonzero(mask == listed), INDEX_BITS)])


def read_sparse(bits: Bits, num_visible: int) -> tuple[Array, Array]:
    """Algorithm 2."""
    mask = np.isin(np.arange(PATCHES), _indices(bits[1:])) == bits[:1].any()
    return mask, ranks_of(mask)


def write_bitmap(mask: Array) -> Bits:
    return mask.astype(np.uint8)


def read_bitmap(bits: Bits, num_visible: int) -> tuple[Array, Array]:
    mask = _fit(bits, PATCHES) == 1
    return mask, ranks_of(mask)


def write_tokens(mask: Array) -> Bits:
    """MAE's whole index sequence, which is what the paper sends without its sparse module."""
    return to_bits(ranks_of(mask), INDEX_BITS)


def read_tokens(bits: Bits, num_visible: int) -> tuple[Array, Array]:
    ranks = _indices(_fit(bits, PATCHES * INDEX_BITS))
    return ranks >= num_visible, ranks


def _indices(bits: Bits) -> Array:
    return from_bits(bits[: len(bits) - len(bits) % INDEX_BITS], INDEX_BITS)


def _fit(bits: Bits, length: int) -> Bits:
    return np.pad(bits[:length], (0, max(length - len(bits), 0)))


MASK_CODINGS = {
    "sparse": MaskCoding(write_sparse, read_sparse),
    "bitmap": MaskCoding(write_bitmap, read_bitmap),
    "tokens": MaskCoding(write_tokens, read_tokens),
}
