import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semlink.channel.fading import Fade
from semlink.channel.profiles import Profile
from semlink.core.randomness import complex_normal
from semlink.phy import antennas, ofdm
from semlink.radio.numerology import PRESETS

PAPER = PRESETS["paper-a"].ofdm
N = PAPER.size


def two_paths(delay):
    return Profile.build(np.array([0.0, delay]), np.zeros(2), np.full(2, np.inf))


def test_a_symbol_is_the_unitary_inverse_dft_with_its_tail_in_front():
    values = complex_normal(np.random.default_rng(0), (1, N))
    expected = np.exp(2j * np.pi * np.outer(np.arange(-72, N), np.arange(N)) / N) @ values[0] / np.sqrt(N)
    np.testing.assert_allclose(PAPER.to_samples(values), expected, atol=1e-5)


@pytest.mark.parametrize(("delay", "interferes"), [(10, False), (72, False), (100, True)])
def test_only_a_delay_past_the_prefix_interferes(delay, interferes):
    rng = np.random.default_rng(0)
    grid, fade = complex_normal(rng, (1, 6, N)), Fade.draw(two_paths(delay), (1, 1), 0, rng)
    arrived = PAPER.to_grid(fade.apply(PAPER.to_samples(grid), 0))
    assert arrived.shape == grid.shape
    error = np.mean(np.abs(arrived - grid * fade.response(np.zeros(1), N)[0]) ** 2)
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


@pytest.mark.parametrize("blocks", [1, 3])
@pytest.mark.parametrize("num_rx", [1, 2])
@pytest.mark.parametrize("num_tx", [1, 2])
def test_zero_forcing_undoes_the_channel_for_any_antennas(num_tx, num_rx, blocks):
    rng = np.random.default_rng(0)
    rows, response = (
        complex_normal(rng, (2, 3 * num_tx, 21)),
        complex_normal(rng, (2, num_rx, num_tx, blocks, 21)),
    )
    each_symbol = response.repeat(3 * num_tx // blocks, axis=3)
    received = (each_symbol * antennas.spread_data(rows, num_tx)[:, None]).sum(axis=2) * num_tx**0.5
    symbols, gain = antennas.zero_force(received, response)
    np.testing.assert_allclose(symbols, rows, atol=1e-5)
    np.testing.assert_allclose(gain, (np.abs(each_symbol) ** 2).sum(axis=(1, 2)), rtol=1e-5)
    with pytest.raises(ValueError, match="does not fit"):
        antennas.zero_force(received[..., 1:], response)


def test_the_preset_of_802_11a_has_the_standards_subcarriers():
    wifi = PRESETS["802.11a"]
    frequencies = wifi.ofdm.frequencies
    assert sorted(frequencies[wifi.ofdm.used]) == [*range(-26, 0), *range(1, 27)]
    assert sorted(frequencies[wifi.ofdm.pilots]) == [-21, -7, 7, 21]
    assert wifi.ofdm.symbol_samples / wifi.sample_rate_hz == pytest.approx(4e-6)


def test_the_preset_of_5g_is_51_resource_blocks_at_30_khz():
    nr = PRESETS["5g-30khz"]
    assert (len(nr.ofdm.used), nr.sample_rate_hz / nr.ofdm.size) == (51 * 12, 30e3)
