import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semlink.channel.fading import Fade, complex_normal
from semlink.channel.profiles import Profile
from semlink.phy import antennas, estimation, ofdm, sync

N = ofdm.NUM_SUBCARRIERS


def two_paths(delay):
    return Profile.build(np.array([0.0, delay]), np.zeros(2), np.full(2, np.inf))


def test_a_symbol_is_the_unitary_inverse_dft_with_its_tail_in_front():
    values = complex_normal(np.random.default_rng(0), (1, N))
    expected = np.exp(2j * np.pi * np.outer(np.arange(-72, N), np.arange(N)) / N) @ values[0] / np.sqrt(N)
    np.testing.assert_allclose(ofdm.to_samples(values), expected, atol=1e-5)


@pytest.mark.parametrize(("delay", "interferes"), [(10, False), (72, False), (100, True)])
def test_only_a_delay_past_the_prefix_interferes(delay, interferes):
    rng = np.random.default_rng(0)
    grid, fade = complex_normal(rng, (1, 6, N)), Fade.draw(two_paths(delay), (1, 1), 0, rng)
    arrived = ofdm.to_grid(fade.apply(ofdm.to_samples(grid), 0))
    assert arrived.shape == grid.shape
    error = np.mean(np.abs(arrived - grid * fade.response(np.zeros(1))[0]) ** 2)
    # Half the power is on the late path, and (delay − 72) / 272 of its window holds a wrong symbol.
    assert error == pytest.approx((delay - 72) / N if interferes else 0, rel=0.25, abs=1e-10)


@given(st.integers(1, 700), st.integers(1, 256), st.integers(1, 4))
def test_slots_come_back_in_order_and_fill_the_first_column_first(count, width, depth):
    slots = np.arange(1, count + 1)[None]
    rows = ofdm.slots_to_rows(slots, width, depth)
    assert np.array_equal(ofdm.rows_to_slots(rows, depth)[:, :count], slots)
    assert rows[0, : min(depth, count), 0].tolist() == list(range(1, min(depth, count) + 1))


def test_a_subcarrier_of_zero_gain_gives_zero_and_no_infinity():
    response = np.ones((1, 1, 1, 1, 4), np.complex64) * np.float32([1, 0, 2, 1])
    symbols, gain = antennas.zero_force(np.ones((1, 1, 1, 4), np.complex64), response)
    assert symbols.ravel().tolist() == [1, 0, 0.5, 1]
    assert gain.ravel().tolist() == [1, 0, 4, 1]


@pytest.fixture
def measured():
    """300 draws of three equal paths, each measured twice with noise of variance 0.01."""
    rng, taps = np.random.default_rng(1), np.zeros((300, 1, 1, 1, N), np.complex64)
    taps[..., [0, 4, 10]] = complex_normal(rng, (300, 1, 1, 1, 3), 1 / 3)
    truth = np.fft.fft(taps)
    return truth, truth + complex_normal(rng, (300, 1, 1, 2, N), 0.01)


def test_statistics_find_the_noise_and_the_delays(measured):
    statistics = estimation.measure_statistics(measured[1])
    assert statistics.noise.mean() == pytest.approx(0.01, rel=0.02)
    assert np.flatnonzero((statistics.tap_powers > 0).mean(axis=0) > 0.5).tolist() == [0, 4, 10]


def test_lmmse_error_is_paths_over_pilots_times_the_noise_and_beats_least_squares(measured):
    truth, noisy = measured
    pilots, powers = ofdm.Comb(16).pilots, np.zeros((300, N), np.float32)
    powers[:, [0, 4, 10]] = 1 / 3
    statistics = estimation.Statistics(np.full(300, 0.01, np.float32), powers)

    def error(estimate):
        return np.mean(np.abs(estimate.response - truth) ** 2)

    lmmse = estimation.pilot_lmmse(noisy[..., pilots], pilots, statistics)
    assert error(lmmse) == pytest.approx(0.01 * 3 / 16, rel=0.1)
    assert lmmse.error.mean() == pytest.approx(0.01 * 3 / 16, rel=0.01)
    assert error(estimation.full_band_lmmse(noisy, statistics)) == pytest.approx(0.01 * 3 / (2 * N), rel=0.15)
    assert error(estimation.pilot_least_squares(noisy[..., pilots], pilots, statistics)) > 5 * error(lmmse)


@given(st.integers(0, 3000), st.floats(-0.45, 0.45))
def test_the_preamble_and_the_offset_are_found(lead, offset):
    rng = np.random.default_rng(lead)
    burst = ofdm.to_samples(np.vstack([ofdm.PREAMBLE, complex_normal(rng, (3, N))]))
    samples = sync.shift_frequency(np.pad(burst, (lead, 200)), offset)[None]
    samples += complex_normal(rng, samples.shape, 0.1)
    assert sync.find_preamble(samples, 3100) == lead - sync.EARLY
    assert sync.estimate_offset(samples[:, lead : lead + len(burst)]) == pytest.approx(offset, abs=0.02)
