import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq

from semlink.phy.water_filling import water_filling


@given(st.lists(st.integers(-40, 40), min_size=1, max_size=30), st.sampled_from([1.01, 2, 5, np.inf]))
def test_the_powers_fill_to_one_level_and_have_mean_1(snr_db, peak):
    snr = 10 ** (np.array(snr_db) / 10)
    level = brentq(lambda level: np.clip(level - 1 / snr, 0, peak).mean() - 1, 0, 2e4)
    assert water_filling(snr, peak) == pytest.approx(np.clip(level - 1 / snr, 0, peak), abs=1e-8)


def test_a_peak_of_1_leaves_the_powers_flat():
    assert water_filling(np.array([0.01, 1, 100]), 1) == pytest.approx(1)
