"""Where the slots of a shared burst lie on the subcarriers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from semlink.core.arrays import Array
from semlink.link.framing.plan import BitLoading
from semlink.phy.constellations import WIDTH
from semlink.phy.scrambling import interleaver


@dataclass(frozen=True, eq=False)
class SlotOrder:
    """The order in which a burst of packets takes its slots: any run of them is a fair sample of the band.

    So a packet's rate does not depend on where it lies, and a part-filled last symbol still has mean energy 1.
    An empty subcarrier keeps its turn, and counts as a channel use: its power went to the others.
    """

    subcarriers: BitLoading
    depth: int

    @cached_property
    def _turns(self) -> Array:
        """The subcarrier of each slot of one block of `depth` symbols."""
        ranked = np.lexsort((self.subcarriers.shaped, self.subcarriers.gains))[::-1]
        return ranked[interleaver(len(ranked))].repeat(self.depth)

    @cached_property
    def _totals(self) -> list[Array]:
        """The coded bits before each slot of a block and after its last: plain, then shaped."""
        return [
            np.append(0, WIDTH[self.subcarriers.constellations(s)[self._turns]].cumsum())
            for s in (False, True)
        ]

    @property
    def block(self) -> int:
        return len(self._turns)

    def end(self, start: int, coded_bits: int, shaped: bool) -> int:
        """The slot after the fewest from `start` on that hold this many coded bits."""
        totals = self._totals[shaped]
        blocks, rest = divmod(int(totals[start % self.block]) + coded_bits - 1, int(totals[-1]))
        return (start // self.block + blocks) * self.block + int(totals.searchsorted(rest + 1))

    def constellations(self, start: int, end: int, shaped: bool) -> Array:
        blocks = np.tile(
            self.subcarriers.constellations(shaped)[self._turns], 2 + (end - start) // self.block
        )
        return blocks[start % self.block :][: end - start]

    def place(self, symbols: Array) -> Array:
        """Unit-energy symbols in this order → whole blocks in the medium's order, each slot at its power."""
        blocks = np.append(symbols, np.zeros(-len(symbols) % self.block, np.complex64)).reshape(
            -1, self.block
        )
        return (blocks * self._amplitudes).take(np.argsort(self._places), axis=1).ravel()

    def collect(self, symbols: Array, snr: Array) -> tuple[Array, Array]:
        """The inverse of `place`, with each slot's SNR."""
        symbols, snr = (
            values.reshape(-1, self.block).take(self._places, axis=1) for values in (symbols, snr)
        )
        inverse = 1 / np.where(self._amplitudes > 0, self._amplitudes, np.float32(1))
        return (symbols * inverse).ravel(), (snr * self._amplitudes**2).ravel()

    @property
    def _places(self) -> Array:
        return self._turns * self.depth + np.arange(self.block) % self.depth

    @cached_property
    def _amplitudes(self) -> Array:
        return self.subcarriers.amplitudes[self._turns].astype(np.float32)
