"""Running a network on a large picture in bounded memory: overlapping tiles, faded into each other.

The autoencoder normalises over all that it sees, so no margin would make its tiles agree, as it does for a filter.
"""

import itertools
from collections.abc import Callable

import numpy as np

from semlink.core.arrays import Array
from semlink.core.cancellation import stop_if_abandoned

SIDE, OVERLAP = 80, 12
"""In cells. A tile has up to SIDE² of them, so a picture of 768×512 pixels, in cells of 8, goes whole."""


def in_tiles(run: Callable[[Array], Array], planes: Array, cell: int, new_cell: int) -> Array:
    """`run` on [channels, H, W], which turns each cell of `cell` values a side into one of `new_cell`."""
    rows, columns = (side // cell for side in planes.shape[1:])
    downs = _spans(rows, max(SIDE, SIDE**2 // columns))
    acrosses = _spans(columns, SIDE**2 // len(downs[0]))
    total, weights = np.zeros(()), np.zeros((rows * new_cell, columns * new_cell), np.float32)
    for down, across in itertools.product(downs, acrosses):
        stop_if_abandoned()
        tile = run(planes[:, _scaled(down, cell), _scaled(across, cell)])
        if not total.ndim:
            total = np.zeros((len(tile), *weights.shape), np.float32)
        fade = np.outer(*(_fade(side, OVERLAP * new_cell) for side in tile.shape[1:]))
        total[:, _scaled(down, new_cell), _scaled(across, new_cell)] += fade * tile
        weights[_scaled(down, new_cell), _scaled(across, new_cell)] += fade
    total /= weights
    return total


def _spans(side: int, most: int) -> list[range]:
    """The fewest of one length, of at most `most`, that cover a side."""
    count = max(-(-(side - OVERLAP) // (most - OVERLAP)), 1)
    length = -(-(side - OVERLAP) // count) + OVERLAP
    return [
        range(start, start + length) for start in np.linspace(0, side - length, count).round().astype(int)
    ]


def _scaled(span: range, cell: int) -> slice:
    return slice(span.start * cell, span.stop * cell)


def _fade(length: int, ramp: int) -> Array:
    """It rises slowly at first, since a tile is least right at its edge."""
    from_edge = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    return (np.sin(np.pi / 2 * np.minimum(from_edge / ramp, 1)) ** 2).astype(np.float32)
