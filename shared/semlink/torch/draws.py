"""Keys for the link's random streams that follow torch's generator, so that restoring its state repeats them."""

import numpy as np
import torch

SEED_BITS = 48
REMEMBERED_DRAWS = 1 << 16
"""A seeded sequence can go back this many calls."""


class Draws:
    """Each draw takes one number from torch's CPU generator.

    Without a seed, that number is the seed. With one, the items count up from 0, and the number only shows
    when torch has gone back to an earlier state, as `checkpoint` does: the same items then come again.
    """

    def __init__(self, seed: int | None) -> None:
        self._seed, self._next_item = seed, 0
        self._earlier: dict[tuple[int, int], range] = {}

    def draw(self, count: int) -> tuple[int, range]:
        """A seed and `count` items, for `semlink.core.randomness.generator`."""
        number = int(torch.randint(1 << SEED_BITS, (), device="cpu"))
        if self._seed is None:
            return number, range(count)
        if (number, count) not in self._earlier:
            self._earlier[number, count] = range(self._next_item, self._next_item + count)
            self._next_item += count
            if len(self._earlier) > REMEMBERED_DRAWS:
                del self._earlier[next(iter(self._earlier))]
        return self._seed, self._earlier[number, count]

    @torch.compiler.disable
    def generator(self, device: torch.device) -> torch.Generator:
        """One draw, as a generator on this device."""
        seed, (call,) = self.draw(1)
        own_seed = np.random.Generator(np.random.PCG64(seed).advance(call)).integers(1 << 62)
        return torch.Generator(device).manual_seed(int(own_seed))
