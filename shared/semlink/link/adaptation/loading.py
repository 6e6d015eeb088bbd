"""Bit and power loading: each subcarrier's power and constellations."""

from dataclasses import dataclass

import numpy as np

from semlink.core.arrays import Array
from semlink.link.csi.state import ChannelState
from semlink.link.framing.plan import BitLoading, unit_amplitudes
from semlink.phy import constellations
from semlink.phy.constellations import EMPTY, SHAPING, SHAPING_STEPS, VALID, WIDTH, constellation
from semlink.phy.qam import BPSK, MODULATIONS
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
class Subcarriers(BitLoading):
    """A loading as tx chooses and judges it."""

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


def _power_db(gains: Array) -> Array:
    return 20 * np.log10(np.maximum(unit_amplitudes(gains), 1e-9))


def _best(candidates: Array, snr_db: Array, slope: float, base: float) -> Array:
    """For each SNR, the constellation whose entropy is greatest once the parity that it needs is paid."""
    widths = WIDTH[candidates]
    parity = slope * constellations.uncertainty(candidates, snr_db[:, None]) + base * widths
    entropy = widths - 2 * SHAPING[candidates] / SHAPING_STEPS
    entropy = entropy - widths * ((SHAPING[candidates] > 0) & (parity > MAX_SHAPED_PARITY))
    return candidates[(entropy - np.maximum(parity, (1 - MAX_RATE) * widths)).argmax(axis=1)]
