"""Signal detection: whether a burst's known symbols show a signal at all, at a constant false-alarm rate.

The statistic is the energy that the channel estimate explains, over the noise. Noise alone explains some, since rx
picks the best of many delays and CFOs, so the false-alarm rate is divided among those hypotheses.
"""

from functools import lru_cache

import numpy as np
from scipy.special import betainccinv, comb

from semlink.core.arrays import Array
from semlink.link.csi.sounding import on_used
from semlink.phy import sync
from semlink.phy.batches import TINY, item_sum, power
from semlink.phy.ofdm import Ofdm
from semlink.phy.tracking import PreambleEstimate
from semlink.radio.config import RadioConfig

FALSE_ALARM_RATE = 1e-3
"""The share of bursts of noise alone that may pass for a signal."""
NEAR_SPACINGS = 0.5
"""Most links have a smaller CFO than this, so these few hypotheses get half of the false alarms."""
MAX_FALSE_PATHS = 3
"""Noise alone is hardly ever taken for more paths than this, so further ones add no hypotheses."""


def detect(start: PreambleEstimate, pilots: Array, cfo_spacings: Array, link: RadioConfig) -> Array:
    """bool [batch], from the channel estimate at the preamble and the data's pilots [batch, rx, tx, blocks, pilots]."""
    ofdm, noise = link.ofdm, start.statistics.noise.astype(float) + TINY
    energy = start.count * item_sum(power(on_used(start.response, ofdm)).astype(float))
    if not link.single_carrier:
        expected = start.response[..., None, ofdm.pilots].astype(complex)
        energy += power(item_sum(pilots * expected.conj())) / (
            pilots.shape[3] * item_sum(power(expected)) + TINY
        )
    thresholds = _thresholds(ofdm, link.num_rx * link.num_tx, pilots.shape[3], link.synchronises)
    paths = np.minimum((start.statistics.tap_powers != 0).sum(axis=1), MAX_FALSE_PATHS)
    return energy > noise * thresholds[np.where(np.abs(cfo_spacings) < NEAR_SPACINGS, 0, 1), paths]


def detect_known(truth: Array, noise: Array, num_known: int, link: RadioConfig) -> Array:
    """Under csi=perfect: whether a matched filter over `num_known` pilots would, on average, detect the signal.

    `truth` is the channel's response [batch, rx, tx, blocks, size].
    """
    gain = item_sum(power(on_used(truth, link.ofdm))) / (truth.shape[3] * len(link.ofdm.used))
    return gain * num_known > noise * -np.log(FALSE_ALARM_RATE)


@lru_cache(maxsize=256)
def _thresholds(ofdm: Ofdm, pairs: int, blocks: int, searches_cfo: bool) -> Array:
    """The CFAR threshold on the energy over the noise: [near or far CFO, number of paths].

    In noise, the share of the energy that lies in the paths and the pilots' correlation is beta distributed.
    """
    paths, reach = (
        np.arange(MAX_FALSE_PATHS + 1).clip(1),
        np.array([[NEAR_SPACINGS], [sync.max_offset(ofdm)]]),
    )
    # Near and far CFOs each get half of the false alarms, and the pilots' blocks refine the search's grid.
    cfos = 2 * (2 * reach / sync.SEARCH_STEP) * np.sqrt(blocks) if searches_cfo else np.ones((2, 1))
    noise_values = pairs * (len(ofdm.used) - paths).clip(1)
    share = betainccinv(pairs * paths + 1, noise_values, FALSE_ALARM_RATE / (cfos * comb(ofdm.size, paths)))
    return noise_values * share / (1 - share)
