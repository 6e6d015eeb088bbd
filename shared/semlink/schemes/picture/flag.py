"""One symbol, repeated at the start of a burst, by which rx learns what tx chose for this picture.

As PSK it names one of several codecs. At any phase, its mere presence tells an analog burst from packets.
"""

import math
from statistics import NormalDist

import numpy as np

from semlink.core.arrays import Array
from semlink.link.framing.slots import Observation

ERROR_RATE = 1e-3
"""How often noise may turn the flag into another, at the lowest SNR that it is meant for."""
MISS_RATE, FALSE_ALARM_RATE = 1e-4, 0.2
"""How often noise may hide the flag, and packets may look flagged. rx asks only once their CRC has failed."""
ERROR_DEVIATIONS, MISS_DEVIATIONS = (NormalDist().inv_cdf(1 - rate) for rate in (ERROR_RATE, MISS_RATE))
HIGHEST_THRESHOLD = 2 / 3
"""Of the flag's amplitude. At a high SNR it keeps an error in the channel estimate from hiding the flag."""


def modulate(choice: int, num_choices: int, num_uses: int) -> Array:
    return np.full(num_uses, _points(num_choices)[choice], np.complex64)


def read(slots: Observation, num_choices: int) -> int:
    """The maximum-likelihood choice."""
    return int((np.sum(slots.symbols * slots.snr) * _points(num_choices).conj()).real.argmax())


def uses_to_tell_apart(num_choices: int, snr_db: float) -> int:
    """The length at which the choices are confused at about `ERROR_RATE`."""
    if num_choices == 1:
        return 0
    half_distance = math.sin(math.pi / num_choices)
    return math.ceil((ERROR_DEVIATIONS / half_distance) ** 2 / (2 * 10 ** (snr_db / 10)))


def is_present(slots: Observation) -> bool:
    """False if the slots' mean is too small for them to repeat one symbol of unit energy."""
    weight = float(slots.snr.sum())
    least = min(weight - MISS_DEVIATIONS * math.sqrt(weight / 2), HIGHEST_THRESHOLD * weight)
    return bool(abs(np.sum(slots.symbols * slots.snr)) > least)


def uses_to_tell_from_packets(snr_db: float) -> int:
    """The length that `is_present` needs. The mean of a packet's symbols and their noise is Rayleigh distributed."""
    noise = 10 ** (-snr_db / 10)
    packets = math.sqrt(-math.log(FALSE_ALARM_RATE) * (1 + noise))
    return math.ceil(max(MISS_DEVIATIONS * math.sqrt(noise / 2) + packets, packets / HIGHEST_THRESHOLD) ** 2)


def _points(num_choices: int) -> Array:
    return np.exp(2j * np.pi * np.arange(num_choices) / num_choices)
