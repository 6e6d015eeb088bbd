"""The detectors of interference and the pulse blanker, on noise whose truth is known."""

import numpy as np
import pytest
from scipy import stats

from semlink.core.randomness import complex_normal
from semlink.phy import blanking, interference
from semlink.phy.blanking import Pulses
from semlink.phy.ofdm import Ofdm

OFDM = Ofdm(272, 72, 16)
GUARDED = Ofdm(256, 32, 16, guards=(20, 19), dc_null=True)
FALSE_ALARM_RATE = 1e-4


def white_powers(shape, count, seed=0):
    """Of white noise of power 1, each a mean of `count` exponential values."""
    return np.random.default_rng(seed).standard_gamma(count, shape, np.float32) / count


def most_alarms(trials):
    """What a detector that keeps its rate passes once in a thousand seeds."""
    return stats.poisson.isf(1e-3, FALSE_ALARM_RATE * trials)


def markov_gate(rng, count, share, length):
    """Pulses and gaps of geometric lengths."""
    pairs = int(2 * count * share / length) + 50
    runs = np.stack([rng.geometric(share / (1 - share) / length, pairs), rng.geometric(1 / length, pairs)], 1)
    return np.tile([False, True], pairs).repeat(runs.ravel())[:count]


def pulsed(count, pulses, num_rx=1, seed=0):
    """Noise of power 1, the pulses to add to it, and the samples that they hit."""
    rng = np.random.default_rng(seed)
    gate = markov_gate(rng, count, pulses.share, pulses.length)
    noise, added = (complex_normal(rng, (num_rx, count), variance) for variance in (1, pulses.power))
    return noise, added * gate, gate


@pytest.mark.parametrize("count", [1, 2, 40])
def test_white_noise_has_an_outlier_once_in_ten_thousand(count):
    alarms = interference.has_outlier(white_powers((300_000, 12), count), count).sum()
    assert stats.poisson.ppf(1e-3, 30) <= alarms <= most_alarms(300_000)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_a_tone_stands_out_of_two_symbols_at_any_scale(scale):
    powers = white_powers((500, 272), 2)
    powers[250:, 100] += 15
    assert interference.has_outlier(scale * powers, 2).tolist() == [False] * 250 + [True] * 250


def test_no_detector_fires_on_a_noiseless_silence():
    assert not interference.has_outlier(np.zeros((1, 272)), 2).any()
    assert not interference.excess_by_subcarrier(np.zeros(272), 2, OFDM).any()
    assert not interference.spoiled_blocks(np.zeros((1, 20)), 16).any()
    assert not blanking.is_impulsive(np.zeros((1, 1, 1000), np.complex64)).any()


@pytest.mark.parametrize("jammed", [0, 27, 136])
@pytest.mark.parametrize("count", [4, 100])
def test_the_noise_floor_is_found_beneath_up_to_half_a_band_of_interference(jammed, count):
    powers = 3 * white_powers((100, 272), count)
    powers[:, :jammed] *= 100
    assert np.mean([interference.noise_floor(row, count) for row in powers]) == pytest.approx(3, rel=0.05)


@pytest.mark.parametrize("ofdm", [OFDM, GUARDED])
@pytest.mark.parametrize("count", [2, 50])
def test_white_noise_shows_no_excess_on_any_subcarrier(ofdm, count):
    rows = white_powers((400, ofdm.size), count) * ofdm.occupied
    alarms = sum(interference.excess_by_subcarrier(row, count, ofdm).any() for row in rows)
    assert alarms <= most_alarms(4 * len(rows))  # it looks through four windows


def test_a_tones_excess_stays_on_its_own_subcarrier():
    truth = 50.0 * (np.arange(272) == 100)
    excess = interference.excess_by_subcarrier((1 + truth) * white_powers(272, 100), 100, OFDM)
    assert excess[100] == pytest.approx(50, rel=0.3)
    assert np.delete(excess, 100).sum() < 1


def test_a_band_too_weak_for_any_one_subcarrier_is_found_over_its_neighbours():
    inside = np.abs(OFDM.frequencies) < 30  # across DC, where the FFT's bins wrap
    rows = (1 + 0.8 * inside) * white_powers((50, 272), 20)
    excess = np.mean([interference.excess_by_subcarrier(row, 20, OFDM) for row in rows], axis=0)
    assert excess[inside].mean() == pytest.approx(0.8, rel=0.25)
    assert excess[np.abs(OFDM.frequencies) > 45].max() < 0.02


def test_estimation_leaves_out_only_what_is_well_above_the_floor():
    excess = np.zeros(272)
    excess[[OFDM.data[5], OFDM.pilots[3], OFDM.data[90]]] = 30, 30, 0.5
    assert set(interference.spoiled_subcarriers(excess, 1, OFDM)) == {OFDM.data[5], OFDM.pilots[3]}


def test_estimation_keeps_some_of_the_band_and_of_the_pilots_whatever_is_jammed():
    excess = 100 + np.arange(272.0)
    excess[OFDM.pilots] *= 100
    spoiled = interference.spoiled_subcarriers(excess, 1, OFDM)
    assert 100 < len(spoiled) <= 0.6 * 272 + 1
    assert set(OFDM.pilots) - set(spoiled) == set(np.sort(OFDM.pilots)[:4])


@pytest.mark.parametrize(("count", "blocks"), [(3, 8), (3, 100), (16, 5), (16, 12), (16, 100)])
def test_steady_noise_seldom_spoils_a_block(count, blocks):
    errors = white_powers((20_000, blocks), count)
    assert interference.spoiled_blocks(errors, count).any(axis=1).mean() <= 10 * FALSE_ALARM_RATE


@pytest.mark.parametrize("share", [0.1, 0.5])
def test_the_blocks_that_pulses_hit_are_found_and_measured(share):
    hit = np.arange(200) % 10 < 10 * share
    errors = (1 + 20 * hit) * white_powers(200, 16)
    (spoiled,) = interference.spoiled_blocks(errors[None], 16)
    assert np.array_equal(spoiled, hit)
    excess = interference.excess_by_block(errors, spoiled, 16)
    assert excess[hit].mean() == pytest.approx(20, rel=0.2) and excess[~hit].mean() < 0.05


def test_spoiled_pilots_are_bridged_by_lines_and_held_at_the_ends():
    line = np.outer(np.arange(10), [1 + 2j, -3j]).astype(np.complex64)
    spoiled = np.isin(np.arange(10), [0, 3, 4, 5, 8, 9])
    bridged = interference.bridged(np.where(spoiled[:, None], 1e6, line), spoiled)
    np.testing.assert_allclose(bridged, line[[1, 1, 2, 3, 4, 5, 6, 7, 7, 7]], atol=1e-5)


@pytest.mark.parametrize(("trials", "count"), [(3000, 344), (1500, 1376), (20, 50_000)])
def test_gaussian_noise_is_not_impulsive(trials, count):
    silence = complex_normal(np.random.default_rng(0), (trials, 1, count), 1)
    assert blanking.is_impulsive(silence).sum() <= most_alarms(trials)


def test_a_tone_is_not_impulsive():
    noise = complex_normal(np.random.default_rng(0), (1, 1, 10_000), 0.1)
    assert not blanking.is_impulsive(noise + np.exp(0.3j * np.arange(10_000))).any()


@pytest.mark.parametrize("num_rx", [1, 2])
@pytest.mark.parametrize("truth", [Pulses(0.1, 100, 50), Pulses(0.01, 300, 5), Pulses(0.3, 20, 1000)])
def test_the_blanker_learns_the_share_power_and_length_of_pulses(truth, num_rx):
    noise, added, gate = pulsed(100_000, truth, num_rx)
    assert blanking.is_impulsive((noise + added)[None]).all()
    length = gate.sum() / np.count_nonzero(np.diff(gate, prepend=False) & gate)
    assert blanking.find_pulses(noise + added) == pytest.approx((gate.mean(), truth.power, length), rel=0.1)


@pytest.mark.parametrize("truth", [Pulses(0.05, 100, 20), Pulses(0.02, 300, 3)])
def test_blanking_does_nearly_as_well_as_knowing_which_samples_were_hit(truth):
    signal, added, gate = pulsed(200 * OFDM.symbol_samples, truth)
    sent, got = OFDM.to_grid(signal), OFDM.to_grid(blanking.blanked(signal + added, truth, OFDM))
    ideal = gate.mean() / (
        1 - gate.mean()
    )  # the distortion of erasing those samples, and scaling the rest up
    assert np.mean(np.abs(got - sent) ** 2) < 1.5 * ideal < 0.05 * np.mean(np.abs(added) ** 2)
    assert np.vdot(sent, got) / np.vdot(sent, sent) == pytest.approx(1, abs=0.01)


def test_blanking_barely_touches_a_burst_that_no_pulse_hit():
    signal = complex_normal(np.random.default_rng(0), (1, 100 * OFDM.symbol_samples + 7), 1)
    assert np.mean(np.abs(blanking.blanked(signal, Pulses(0.05, 100, 20), OFDM) - signal) ** 2) < 1e-3
    assert np.array_equal(blanking.blanked(signal, Pulses(0.05, 0.5, 20), OFDM), signal)
