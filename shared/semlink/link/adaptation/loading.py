"""Bit and power loading: each subcarrier's power and constellations, and the order in which they are used."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from semlink.core.arrays import Array
from semlink.core.blobs import read_array
from semlink.errors import InvalidInputError
from semlink.link.csi.state import ChannelState
from semlink.link.frames import Loading, Unlisted
from semlink.phy import constellations
from semlink.phy.constellations import EMPTY, SHAPING, SHAPING_STEPS, VALID, WIDTH, constellation
from semlink.phy.qam import BPSK, MODULATIONS
from semlink.phy.scrambling import interleaver
from semlink.phy.water_filling import water_filling

GAP_DB = 1.2
"""About how far the link works from capacity. Water-filling takes each SNR to be lower by this."""
PEAK_POWER = 4.0
"""No subcarrier gets more, so that a wrong report cannot put everything on a few."""
MAX_RATE = 0.92
"""Above this, NR LDPC's graph 1 leaves out parity of its core."""
LONG_PARITY, SHORT_PARITY = (1.07, 0.035), (1.15, 0.10)
"""Parity ≈ a·uncertainty + b·coded bits: lines through the thresholds of 4,000-bit and 300-bit codewords."""
MAX_SHAPED_PARITY = 1.35
"""A shaped slot's two sign bits must hold its parity, that of the margins, and most of the punctured bits' too."""
_PLAIN = np.array([constellation(modulation) for modulation in MODULATIONS.values() if modulation != BPSK])
_SHAPED = np.flatnonzero(VALID & (WIDTH >= 2) & (SHAPING % 4 == 0) & (SHAPING <= 24))
"""The matcher needs room to shape more or less than planned."""


@dataclass(frozen=True, eq=False)
class Subcarriers:
    """A loading as both ends use it. Each array has one entry a data subcarrier, in the order of the CSI."""

    gains: Array
    shaped: Array
    plain: Array

    @classmethod
    def choose(
        cls, state: ChannelState, modulation: str | None, margin_db: float, flat: bool
    ) -> "Subcarriers":
        """The loading for a channel `margin_db` worse than reported. A given modulation goes on every subcarrier."""
        even = np.ones(len(state.snr_db), np.uint8)
        fixed = BPSK if state.modulations == [BPSK] else MODULATIONS.get(str(modulation))
        if fixed:
            return cls(even, even * np.uint8(constellation(fixed)), even * np.uint8(constellation(fixed)))
        snr_db = state.snr_db - margin_db
        power = even if flat else water_filling(10 ** ((snr_db - GAP_DB) / 10), PEAK_POWER)
        gains = np.rint(255 * np.sqrt(power / power.max())).astype(np.uint8)
        snr_db = snr_db + _power_db(gains)
        shaped, plain = _best(_SHAPED, snr_db, *LONG_PARITY), _best(_PLAIN, snr_db, *SHORT_PARITY)
        return cls(gains, *(np.where(gains, best, EMPTY).astype(np.uint8) for best in (shaped, plain)))

    @classmethod
    def read(cls, loading: Loading, count: int) -> "Subcarriers":
        blobs = (loading.gains, loading.shaped, loading.plain)
        gains, shaped, plain = (read_array(blob, np.uint8, "the plan's loading", count) for blob in blobs)
        for numbers in (check_constellations(shaped), check_constellations(plain)):
            if not gains.any() or ((WIDTH[numbers] > 0) != (gains > 0)).any() or SHAPING[plain].any():
                raise InvalidInputError("the plan's loading has constellations that do not go with its gains")
        return cls(gains, shaped, plain)

    def to_wire(self, header_bits: int, unlisted: Unlisted | None) -> Loading:
        gains, shaped, plain = (values.tobytes() for values in (self.gains, self.shaped, self.plain))
        return Loading(gains=gains, shaped=shaped, plain=plain, header_bits=header_bits, unlisted=unlisted)

    def constellations(self, shaped: bool) -> Array:
        return self.shaped if shaped else self.plain

    def information(self, state: ChannelState, shaped: bool, margin_db: float) -> float:
        """1 − H(bit | received symbol), over the band's coded bits, were the SNR `margin_db` lower."""
        if state.modulations == [BPSK]:
            return state.information(BPSK, margin_db)
        numbers = self.constellations(shaped)
        unknown = constellations.uncertainty(numbers, state.snr_db + _power_db(self.gains) - margin_db)
        return 1 - float(unknown.sum() / WIDTH[numbers].sum())

    def main_modulation(self, shaped: bool) -> str:
        """The modulation that carries the most coded bits."""
        widths = WIDTH[self.constellations(shaped)]
        most = np.bincount(widths, widths).argmax()
        return next(name for name, modulation in MODULATIONS.items() if modulation.bits == most)


@dataclass(frozen=True, eq=False)
class SlotOrder:
    """The order in which a burst of packets takes its slots: any run of them is a fair sample of the band.

    So a packet's rate does not depend on where it lies, and a part-filled last symbol still has mean energy 1.
    An empty subcarrier keeps its turn, and counts as a channel use: its power went to the others.
    """

    subcarriers: Subcarriers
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
        return _amplitudes(self.subcarriers.gains)[self._turns].astype(np.float32)


def check_constellations(numbers: Array) -> Array:
    if numbers.max() >= len(VALID) or not VALID[numbers].all():
        raise InvalidInputError("a burst names a constellation that does not exist")
    return numbers


def _amplitudes(gains: Array) -> Array:
    return gains / np.sqrt(np.square(gains, dtype=float).mean())


def _power_db(gains: Array) -> Array:
    return 20 * np.log10(np.maximum(_amplitudes(gains), 1e-9))


def _best(candidates: Array, snr_db: Array, slope: float, base: float) -> Array:
    """For each SNR, the constellation whose entropy is greatest once the parity that it needs is paid."""
    widths = WIDTH[candidates]
    parity = slope * constellations.uncertainty(candidates, snr_db[:, None]) + base * widths
    entropy = widths - 2 * SHAPING[candidates] / SHAPING_STEPS
    entropy = entropy - widths * ((SHAPING[candidates] > 0) & (parity > MAX_SHAPED_PARITY))
    return candidates[(entropy - np.maximum(parity, (1 - MAX_RATE) * widths)).argmax(axis=1)]
