"""Random streams that depend on the seed and on what they are for, and never on the batch or the route."""

import numpy as np


def generator(seed: int, purpose: int, item: int, frame: int = 0, attempt: int = 0) -> np.random.Generator:
    """An independent stream for each key. Purposes from 3 up are free for tx."""
    words = np.array(
        [seed & 0xFFFFFFFF, seed >> 32, item & 0xFFFFFFFF, item >> 32, purpose, frame, attempt], "u4"
    )
    return np.random.Generator(np.random.SFC64(words))
