"""Finding paths and estimating the channel, against the errors that theory gives."""

import numpy as np
import pytest

from semlink.core.randomness import complex_normal
from semlink.phy import estimation, paths
from semlink.radio.numerology import PRESETS

DRAWS, DELAYS, NOISE = 200, [0, 4, 10], 0.01
TWICE = np.full(DRAWS, 2, np.float32)
EVERY_PRESET = pytest.mark.parametrize(
    "ofdm", [preset.ofdm for preset in PRESETS.values()], ids=list(PRESETS)
)


def draws(ofdm, noise):
    """The responses of three equal paths, their measurements with this noise, and their true statistics."""
    rng, taps = np.random.default_rng(1), np.zeros((DRAWS, 1, 1, ofdm.size), np.complex64)
    taps[..., DELAYS] = complex_normal(rng, (DRAWS, 1, 1, 3), 1 / 3)
    truth, powers = np.fft.fft(taps), np.zeros((DRAWS, ofdm.size), np.float32)
    powers[:, DELAYS] = 1 / 3
    measured = (truth + complex_normal(rng, truth.shape, noise)) * ofdm.occupied
    return truth, measured, paths.Statistics(np.full(DRAWS, NOISE, np.float32), powers)


def error(response, truth, ofdm):
    return np.mean(np.abs(response.reshape(truth.shape) - truth)[..., ofdm.used] ** 2)


@EVERY_PRESET
def test_the_noise_and_the_delays_are_found(ofdm):
    statistics = paths.find_paths(draws(ofdm, NOISE / 2)[1], TWICE, ofdm)
    assert statistics.noise.mean() == pytest.approx(NOISE, rel=0.04)
    assert np.flatnonzero((statistics.tap_powers > 0).mean(axis=0) > 0.5).tolist() == DELAYS


@EVERY_PRESET
def test_the_fits_error_is_paths_over_measurements_times_the_noise(ofdm):
    truth, measured, statistics = draws(ofdm, NOISE / 2)
    taps, claimed = paths.fit_taps(measured, TWICE, statistics, ofdm)
    assert claimed.mean() == pytest.approx(NOISE * 3 / (2 * len(ofdm.used)), rel=0.01)
    assert error(np.fft.fft(taps), truth, ofdm) == pytest.approx(claimed.mean(), rel=0.15)


@EVERY_PRESET
@pytest.mark.parametrize("estimator", [estimation.pilot_lmmse, estimation.pilot_least_squares])
def test_an_estimate_from_pilots_knows_its_own_error(ofdm, estimator):
    truth, measured, statistics = draws(ofdm, NOISE)
    estimate = estimator(measured[..., None, ofdm.pilots], statistics, ofdm)
    claimed = np.broadcast_to(estimate.disturbance, (DRAWS, 1, ofdm.size))[..., ofdm.used].mean() - NOISE
    assert error(estimate.response, truth, ofdm) == pytest.approx(claimed, rel=0.2)


def test_lmmse_error_is_paths_over_pilots_times_the_noise():
    ofdm = PRESETS["paper-a"].ofdm
    _, measured, statistics = draws(ofdm, NOISE)
    estimate = estimation.pilot_lmmse(measured[..., None, ofdm.pilots], statistics, ofdm)
    assert estimate.disturbance.mean() == pytest.approx(NOISE * (1 + 3 / 16), rel=0.01)


def test_lmmse_on_comb_pilots_is_the_matrix_formula_where_delays_alias():
    ofdm, rng = PRESETS["paper-a"].ofdm, np.random.default_rng(2)
    powers = np.zeros((1, ofdm.size), np.float32)
    powers[0, [0, 3, 19, 35, 271]] = [0.4, 0.3, 0.15, 0.1, 0.05]
    measured = complex_normal(rng, (1, 2, 2, 3, len(ofdm.pilots)), 1e-4)
    cross = np.fft.fft(powers[0].astype(float))[np.arange(ofdm.size)[:, None] - ofdm.pilots]
    weights = cross @ np.linalg.inv(cross[ofdm.pilots] + NOISE * np.eye(len(ofdm.pilots)))
    estimate = estimation.pilot_lmmse(measured, paths.Statistics(np.float32([NOISE]), powers), ofdm)
    assert ofdm.has_comb_pilots
    np.testing.assert_allclose(estimate.response, measured @ weights.T, atol=1e-7)
    missed = 1 - (weights * cross.conj()).sum(axis=1).real.mean()
    assert estimate.disturbance.item() == pytest.approx(NOISE + missed, rel=1e-5)
