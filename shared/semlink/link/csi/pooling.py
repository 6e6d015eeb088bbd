"""Two soundings of one channel: whether it has moved between them, and their mean if it has not."""

from dataclasses import replace

import numpy as np
import scipy.fft
from scipy.special import gammainccinv

from semlink.core.arrays import Array
from semlink.link.csi.assessment import Assessment
from semlink.link.csi.sounding import Sounding
from semlink.phy import paths, sync
from semlink.phy.batches import TINY, chance_level, item_sum, per_item, power
from semlink.phy.ofdm import Ofdm
from semlink.phy.paths import Statistics

NOISE_TAPS = 4.0
"""A tap's weight in the test is its power less this many times its noise."""


def has_moved(before: Sounding, after: Sounding, ofdm: Ofdm, false_alarm_rate: float) -> Array:
    """bool [batch]. A path moves in proportion to its strength, so each tap's change is weighed by its power."""
    used = len(ofdm.used)
    old, new = (scipy.fft.ifft(mean) * (ofdm.size / used) for mean in (_aligned(before, after), after.mean))
    share = per_item(before.count / (before.count + after.count), old)
    noise = np.maximum(before.statistics.noise, after.statistics.noise) / used
    powers = power(share * old + (1 - share) * new).astype(float)
    weights = np.maximum(powers - NOISE_TAPS * per_item(noise / (before.count + after.count), powers), 0)
    weights /= per_item(item_sum(weights) + TINY, weights)
    freedom = np.maximum(used / ofdm.size / (item_sum(weights**2) + ~weights.any(axis=(1, 2, 3))), 1)
    change = item_sum(weights * power(new - old)) / (noise * (1 / before.count + 1 / after.count))
    return change * freedom > gammainccinv(
        freedom - 0.5, false_alarm_rate
    )  # the alignment takes one real value


def noise_differs(before: Sounding, after: Sounding, num_values: Array) -> Array:
    """bool [batch], where each noise was measured on so many values."""
    ratio = before.statistics.noise / after.statistics.noise
    return np.maximum(ratio, 1 / ratio) > chance_level(num_values / 2)


def pooled(before: Sounding, after: Sounding) -> Sounding:
    """As one block, at the common phase of `after`."""
    count = before.count + after.count
    share = before.count / count

    def mean(old: Array, new: Array) -> Array:
        return new + per_item(share, new) * (old - new)

    old, new = before.statistics, after.statistics
    return Sounding(
        mean(_aligned(before, after), after.mean)[:, :, :, None],
        Statistics(mean(old.noise, new.noise), mean(old.tap_powers, new.tap_powers)),
        sync.Offset(mean(before.offset.spacings, after.offset.spacings), (1 - share) * after.offset.variance),
        count,
    )


def refitted(heard: Assessment, sounding: Sounding, ofdm: Ofdm) -> Assessment:
    """The assessment with the paths of a better sounding, whose noise rests on as many more values."""
    taps, error = paths.fit_taps(sounding.mean, sounding.count, sounding.statistics, ofdm)
    return replace(
        heard,
        sounding=sounding,
        taps=taps,
        response=scipy.fft.fft(taps),
        fit_error=error,
        num_noise_values=heard.num_noise_values * sounding.count / heard.sounding.count,
    )


def _aligned(before: Sounding, after: Sounding) -> Array:
    return paths.align(before.mean, after.mean, before.statistics.tap_powers + after.statistics.tap_powers)
