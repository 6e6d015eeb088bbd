"""Random streams that depend on the seed and on what they are for, and never on the batch or the route."""

import zlib

import numpy as np

FADING, NOISE, ERASURE, SCHEME = range(4)
"""What a stream is for. A scheme has the purposes from `SCHEME` to 15."""
FEEDBACK = 16


def named_purpose(name: str) -> int:
    """The purpose of an impairment's stream, which does not move when another impairment is added."""
    return zlib.crc32(name.encode()) | 1 << 31


def generator(seed: int, purpose: int, item: int, burst: int = 0, attempt: int = 0) -> np.random.Generator:
    """An independent stream for each key."""
    words = np.array(
        [seed & 0xFFFFFFFF, seed >> 32, item & 0xFFFFFFFF, item >> 32, purpose, burst, attempt], "u4"
    )
    return np.random.Generator(np.random.SFC64(words))
