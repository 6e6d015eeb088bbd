"""Random streams that depend on the seed and on what they are for, and never on the batch or the route."""

import zlib
from itertools import count, islice
from typing import NewType

import numpy as np

from semlink.core.arrays import Array
from semlink.core.ziggurat import standard_normal

Purpose = NewType("Purpose", int)
"""What a stream is for. Only this module makes one."""

# One counter numbers them all, so no two are equal. Add a new one at the end, or seeded results change.
_unused = map(Purpose, count())
FADING, NOISE, ERASURE = islice(_unused, 3)
_SCHEME = tuple(islice(_unused, 13))
PAYLOAD, FEEDBACK = islice(_unused, 2)


MAX_ITEMS, MAX_MESSAGES = 1 << 40, 1 << 24


def message_key(item: int, message: int) -> int:
    """The `item` of the streams of a session's message. The first message's is that of a lone transmission."""
    return item + message * MAX_ITEMS


def named_purpose(name: str) -> Purpose:
    """The purpose of an impairment's stream, which does not move when another impairment is added.

    Its top bit sets it apart from the numbered ones. An impairment is refused if another has the same.
    """
    return Purpose(zlib.crc32(name.encode()) | 1 << 31)


def generator(
    seed: int, purpose: Purpose, item: int, burst: int = 0, attempt: int = 0
) -> np.random.Generator:
    """An independent stream for each key."""
    words = np.array(
        [seed & 0xFFFFFFFF, seed >> 32, item & 0xFFFFFFFF, item >> 32, purpose, burst, attempt], "u4"
    )
    return np.random.Generator(np.random.SFC64(words))


def scheme_generator(seed: int, item: int, number: int) -> np.random.Generator:
    """A scheme's stream of any number from 0. A scheme draws for no one burst, so that key extends its purposes."""
    if number < 0:
        raise ValueError(f"the number of a stream must be 0 or more, not {number}")
    burst, index = divmod(number, len(_SCHEME))
    return generator(seed, _SCHEME[index], item, burst)


def complex_normal(rng: np.random.Generator, shape: tuple[int, ...], variance: float = 1.0) -> Array:
    """Circular Gaussian complex64 values: half of `variance` on each axis."""
    pairs = standard_normal(rng, (*shape, 2))
    pairs *= np.float32((variance / 2) ** 0.5)
    return pairs.view(np.complex64)[..., 0]
