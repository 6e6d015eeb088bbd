"""MAE's latents in words of one fixed length, so that a bit error spoils one component of one latent.

A latent less its place's mean goes through a fitted transform. Its components are ordered by how much they
matter to the picture, and each gets a Lloyd-Max quantiser of 0 to 8 bits.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from semlink.core.arrays import Array, Bits
from semlink.schemes.carrier.fitted import FOLDER, load_arrays
from semlink.schemes.carrier.mae import WIDTH

LATENTS_FILE = "latents.safetensors"
MAX_DEPTH = 8
MIN_BITS = 8
MAX_BITS = 2048
"""A longer word gives no better picture: the read-out, not the quantiser, is then the limit."""


class Model(NamedTuple):
    means: Array
    """[197, 768]: of the class token, and of each place."""
    analysis: Array
    """[768, 768]: to components of unit variance."""
    synthesis: Array
    grants: Array
    """uint16 [MAX_BITS]: the component that gets each further bit. Stored, so that no CPU allocates otherwise."""
    levels: Array
    """[512]: the quantiser of b bits has its levels, ascending, from 2^b up to 2^(b + 1)."""


@cache
def shipped() -> Model:
    return Model(**load_arrays(FOLDER / LATENTS_FILE))


def write(model: Model, latents: Array, places: Array, width: int) -> Bits:
    """Latents [1 + n, 768] to words [1 + n, width]."""
    components = analyse(model, latents, places)
    depths, owners, shifts = _layout(model, width)
    codes = np.zeros(components.shape, np.int64)
    for depth in range(1, MAX_DEPTH + 1):
        levels, chosen = model.levels[1 << depth : 2 << depth], depths == depth
        codes[:, chosen] = np.searchsorted((levels[1:] + levels[:-1]) / 2, components[:, chosen])
    return ((codes[:, owners] >> shifts) & 1).astype(np.uint8)


def read(model: Model, words: Bits, places: Array) -> Array:
    """Words [1 + n, width] to latents, float32 [1 + n, 768]."""
    depths, owners, shifts = _layout(model, words.shape[1])
    sent, starts = np.unique(owners, return_index=True)
    codes = np.add.reduceat(words.astype(np.int64) << shifts, starts, axis=1)
    return model.levels[(1 << depths[sent]) + codes] @ model.synthesis[sent] + _means(model, places)


def analyse(model: Model, latents: Array, places: Array) -> Array:
    """Latents [1 + n, 768] to their components [1 + n, 768]."""
    return (latents - _means(model, places)) @ model.analysis


def _means(model: Model, places: Array) -> Array:
    return model.means[np.concatenate([[0], 1 + places])]


def _layout(model: Model, width: int) -> tuple[Array, Array, Array]:
    """Each component's bits [768]; and for each bit of a word, its component and its shift [width]."""
    depths = np.bincount(model.grants[:width], minlength=WIDTH)
    owners = np.repeat(np.arange(WIDTH), depths)
    return depths, owners, depths.cumsum()[owners] - 1 - np.arange(width)
