"""The synchronisation kernels against their formulas."""

import numpy as np
import pytest

from semlink.core.randomness import complex_normal
from semlink.phy import sync
from semlink.phy.ofdm import Ofdm

OFDM = Ofdm(272, 72, 16)


def test_the_offset_is_removed_from_sample_0_on_and_from_each_burst_alone():
    samples, spacings = complex_normal(np.random.default_rng(0), (3, 2, 40_000)), np.array([0.0, -7.9, 0.31])
    turned = samples * np.exp(-2j * np.pi * spacings[:, None, None] * np.arange(40_000) / OFDM.size)
    grid = sync.to_grid(samples, spacings, OFDM)
    np.testing.assert_allclose(grid, OFDM.to_grid(turned), atol=1e-5)
    np.testing.assert_array_equal(sync.to_grid(samples[2:], spacings[2:], OFDM), grid[2:])
    with pytest.raises(ValueError, match="3 bursts need as many offsets"):
        sync.to_grid(samples, spacings[:1], OFDM)


@pytest.mark.parametrize("blocks", [2, 9, 100])
def test_a_steady_turn_is_found_between_the_periodograms_bins(blocks):
    turns, weights = np.array([-2.5, -0.013, 0.0, 0.4]), np.full((4, blocks), 1e4)
    gains = weights * np.exp(1j * (1 + turns[:, None] * np.arange(blocks)))
    np.testing.assert_allclose(sync.turn_per_block(gains, weights, np.ones(4)), turns, atol=1e-3)


def test_silence_has_no_turn():
    assert sync.turn_per_block(np.zeros((1, 5)), np.zeros((1, 5)), np.ones(1)) == 0
