"""The tuned link's plan for repeated bits: bit allocation, modulation, protection and subcarriers, chosen together.

Every coded bit repeats one source bit, and rx adds the LLRs of the copies, so their SNRs add. A source bit of
worth w that has gathered an SNR s leaves an error of about w·exp(−1.3 s). Coded bits, best first, each go to
the source bit with the most error left. A source bit that gets none is not sent.
"""

import heapq
from dataclasses import dataclass

import numba
import numpy as np

from semlink.core.arrays import Array
from semlink.link.segments import amplitudes
from semlink.phy.qam import Modulation
from semlink.schemes.semantic.nested import PLANE_WORTH
from semlink.schemes.semantic.quantiser import MAX_BITS

DECAY = 1.3
"""Fits BPSK's minimum mean squared error for SNRs up to about 6 dB."""


@dataclass(frozen=True)
class Loading:
    modulation: Modulation
    tilt: bool
    depths: Array
    """The bits of each component that is sent."""
    assignment: Array
    """For each coded bit, the source bit that it repeats, in the order of `write_indices`."""
    error: float
    """The weighted squared error that is expected to be left."""


class Loader:
    def __init__(self, component_weights: Array, budget_bits: int | None) -> None:
        worth = np.outer(component_weights, PLANE_WORTH).ravel()
        self.candidates = np.argsort(-worth, kind="stable")[:budget_bits]
        self.worth = worth[self.candidates]

    def plan(self, snr_db: Array, modulations: list[Modulation], may_tilt: bool) -> Loading:
        """The loading of slots with these SNRs that is expected to remove the most error."""
        formats = [(modulation, False) for modulation in modulations]
        formats += [(modulation, True) for modulation in modulations if may_tilt and modulation.bits <= 2]
        snrs = []
        for modulation, tilt in formats:
            levels = snr_db + 20 * np.log10(amplitudes(10 ** (snr_db / 10))) if tilt else snr_db
            snrs.append(modulation.equivalent_snr(levels).ravel())
        trials = [_assign(self.worth, -np.sort(-snr)) for snr in snrs]
        best = int(np.argmax([removed for removed, _ in trials]))
        ranks = np.empty_like(trials[best][1])
        ranks[np.argsort(-snrs[best], kind="stable")] = trials[best][1]
        sent = self.candidates[: ranks.max() + 1]
        return Loading(
            *formats[best],
            np.bincount(sent // MAX_BITS),
            np.argsort(np.argsort(sent))[ranks],
            1 - trials[best][0],
        )


@numba.njit(cache=True, nogil=True)
def _assign(worth: Array, snr: Array) -> tuple[float, Array]:
    """The error removed, and for each coded bit the rank of its source bit. `worth` and `snr` both descend."""
    ranks = np.empty(len(snr), np.int64)
    errors = [(-worth[0], 0)]
    opened, removed = 1, 0.0
    for coded in range(len(snr)):
        if opened < len(worth) and worth[opened] > -errors[0][0] and removed > 0:
            heapq.heappush(errors, (-worth[opened], opened))
            opened += 1
        error, rank = errors[0]
        left = error * np.exp(-DECAY * max(snr[coded], 1e-9))
        heapq.heapreplace(errors, (left, rank))
        ranks[coded] = rank
        removed += left - error
    return removed, ranks
