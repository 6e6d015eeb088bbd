"""How fast a fade moves, and how good it will be while the data passes, from soundings spaced in time.

The model is Clarke's: paths of total mean gain G, with the autocorrelation ρ(τ) = J0(2π f_d τ), worth D equal ones.
Two things are measured, and neither depends on the common phase, which the CFO hides:

- the distance between two soundings at their best common phase, whose mean is 2G·(1 − √(ρ² + c(1 − ρ²))), with c
  about 1/2D, and which is nearly gamma distributed;
- the cube root of each one's SNR, which is nearly a Gaussian process (Wilson and Hilferty, 1931), of mean
  ∛G·(1 − 1/9D), deviation ∛G/3√D and autocorrelation ρ².

They give a posterior on a grid of f_d, G and that variance. Futures drawn from it give the capacity's distribution.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import j0

from semlink.core.arrays import Array
from semlink.phy.batches import TINY

OUTAGE = 0.012
"""The chance that the fade carries less than the forecast's sure SNR."""
DOPPLER_STEPS = 40
SLOWEST_TURN, FASTEST_TURN = 0.003, 0.5
"""The grid of f_d, in cycles: over the time that the soundings span, and over one block."""
GAINS = 2.0 ** np.arange(-2, 3.6, 0.5)
"""The grid of G, over the soundings' mean. A slow fade that looks weak may be a strong channel in a dip."""
SPREADS, SPREAD_PRIOR = np.array([0.6, 0.9, 1.3]), np.array([0.2, 0.7, 0.1])
"""The grid of that deviation, over the model's: D is rough, and a path may be in line of sight."""
ALIGNMENT = 0.55
"""c · D, where c is the squared correlation that the best common phase finds between unrelated responses."""
NUM_FUTURES, NUM_TIMES, MAX_FORECAST_BURSTS = 2000, 48, 4
ROUGHNESS = 1e-5
"""The share of the process's variance that is taken for white, since the model is not exact."""


@dataclass(frozen=True)
class History:
    """How the response changed over the soundings. Times are in samples."""

    times: Array
    lags: Array
    distances: Array
    """Between responses that lie `lags` apart, as a share of the mean gain, with the noise's part."""
    noise: Array
    """The part of each distance that noise alone gives, on average."""
    diversity: float


@dataclass(frozen=True)
class Forecast:
    doppler: float
    """In cycles a sample."""
    likely_snr: float
    """The median, over futures, of the flat channel that carries as much as the worst burst does."""
    sure_snr: float
    """The same at `OUTAGE`."""
    decorrelation: float
    """The share of the response that is new, on average over the data."""
    last_decorrelation: float
    """The same over its last burst."""


def doppler_of(history: History, block: int) -> float:
    """From the distances alone, in cycles a sample: the posterior's geometric mean."""
    dopplers = _dopplers(history, block)
    return _geometric_mean(dopplers, _normalised(_distance_score(history, dopplers, np.ones(1))[:, 0]))


def forecast(
    history: History, snr: Array, num_values: int, start: int, duration: int, burst: int, block: int
) -> Forecast:
    """For data that lasts `duration` from `start`, in bursts of up to `burst` samples that each must arrive.

    `snr` is each sounding's, as that of a flat channel of the same capacity, measured on `num_values`.
    """
    dopplers, future, count = _dopplers(history, block), _future_times(start, duration, burst), len(snr)
    times, scales = np.append(history.times, future), np.cbrt(GAINS * snr.mean()) + TINY
    means = scales * (1 - 1 / (9 * history.diversity))
    variances = np.outer(scales, SPREADS) ** 2 / (9 * history.diversity)
    surprises = np.cbrt(snr) - means[:, None]

    error = 2 / (9 * num_values * np.cbrt(snr.mean() + TINY))

    def covariance(doppler: Array, variance: Array, num_times: int) -> Array:
        lags = np.subtract.outer(times[:num_times], times[:num_times])
        white = np.diag(np.arange(num_times) < count) * error
        shape = j0(2 * np.pi * doppler[..., None, None] * lags) ** 2 + ROUGHNESS * np.eye(num_times)
        return variance[..., None, None] * shape + white

    known = covariance(dopplers[:, None, None], variances, count)
    weights = np.linalg.solve(known, np.broadcast_to(surprises[:, None, :, None], (*known.shape[:-1], 1)))
    misfit = (weights[..., 0] * surprises[:, None]).sum(axis=-1) + np.linalg.slogdet(known)[1]
    posterior = _normalised(
        _distance_score(history, dopplers, GAINS)[..., None] - misfit / 2 + np.log(SPREAD_PRIOR)
    )

    # The Cholesky factor's first columns carry what the soundings fix, and its others what they leave open.
    drawn = np.searchsorted(posterior.cumsum(), (np.arange(NUM_FUTURES) + 0.5) / NUM_FUTURES)
    cells, firsts = np.unique(drawn, return_index=True)
    speed, gain, spread = np.unravel_index(cells, posterior.shape)
    factors = np.linalg.cholesky(covariance(dopplers[speed], variances[gain, spread], len(times)))
    fixed = factors[:, count:, :count] @ np.linalg.solve(factors[:, :count, :count], surprises[gain, :, None])
    parts = zip(
        means[gain, None] + fixed[..., 0], factors, np.split(_normal_draws(), firsts[1:]), strict=True
    )
    roots = np.concatenate(
        [centre + draws[:, : future.size] @ factor[count:, count:].T for centre, factor, draws in parts]
    )
    capacities = np.log1p(roots.clip(0) ** 3).reshape(NUM_FUTURES, *future.shape).mean(axis=2).min(axis=1)
    sure, likely = np.expm1(np.quantile(capacities, [OUTAGE, 0.5])).tolist()
    by_speed = posterior.sum(axis=(1, 2))
    kept = j0(2 * np.pi * np.outer(dopplers, future.ravel() - history.times[-1])) ** 2
    over_all, over_last = (
        1 - float(by_speed @ part.mean(axis=1)) for part in (kept, kept[:, -future.shape[1] :])
    )
    return Forecast(_geometric_mean(dopplers, by_speed), likely, sure, over_all, over_last)


def _span(history: History, block: int) -> float:
    return max(float(history.times[-1] - history.times[0]), block)


def _dopplers(history: History, block: int) -> Array:
    return np.geomspace(SLOWEST_TURN / _span(history, block), FASTEST_TURN / block, DOPPLER_STEPS)


def _distance_score(history: History, dopplers: Array, gains: Array) -> Array:
    """The distances' log-likelihood: [doppler, gain]. On a slow fade they all measure one velocity, and count once."""
    kept = j0(2 * np.pi * np.outer(dopplers, history.lags))[:, None] ** 2
    moved = 2 * gains[:, None] * (1 - np.sqrt(kept + ALIGNMENT / history.diversity * (1 - kept)))
    ratio = (history.distances + TINY) / (moved + history.noise + TINY)
    independent = np.minimum(1 + 4 * dopplers * _span(history, 1), len(history.lags)) / len(history.lags)
    return -(history.diversity - 0.5) * independent[:, None] * (ratio - 1 - np.log(ratio)).sum(axis=2)


def _normalised(score: Array) -> Array:
    chances = np.exp(score - score.max())
    return chances / chances.sum()


def _geometric_mean(values: Array, chances: Array) -> float:
    return float(np.exp(chances @ np.log(values)))


def _future_times(start: int, duration: int, burst: int) -> Array:
    """[bursts, times]: a few of the bursts, from the first to the last."""
    burst = min(burst, duration)
    count = min(-(-duration // burst), MAX_FORECAST_BURSTS)
    steps = NUM_TIMES // count
    return start + np.linspace(0, duration - burst, count)[:, None] + burst * (np.arange(steps) + 0.5) / steps


@cache
def _normal_draws() -> Array:
    """Fixed, so that a forecast is a function of its soundings."""
    return np.random.default_rng(0).standard_normal((NUM_FUTURES, NUM_TIMES))
