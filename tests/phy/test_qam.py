import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr

from semlink.channel.fading import ebn0_to_snr_db
from semlink.core.arrays import to_bits
from semlink.core.randomness import complex_normal
from semlink.phy.qam import MAX_LLR, MODULATIONS
from semlink.phy.scrambling import deinterleave, descramble, interleave, interleaver, scramble

every_modulation = pytest.mark.parametrize("modulation", MODULATIONS.values(), ids=MODULATIONS)


def labels(modulation):
    return to_bits(np.arange(1 << modulation.bits), modulation.bits).reshape(-1, modulation.bits)


@pytest.mark.parametrize("modulation", list(MODULATIONS.values())[:5], ids=list(MODULATIONS)[:5])
def test_the_mapping_is_the_standards(modulation, standards_dir):
    table = json.loads((standards_dir / "qam_80211.json").read_text())["modulations"][modulation.name.upper()]
    for bits in labels(modulation):
        word = "".join(map(str, bits))
        in_phase, quadrature = word[: table["bits_i"]], word[table["bits_i"] :]
        point = table["axis_levels"][in_phase] + 1j * table["axis_levels"].get(quadrature, 0)
        assert modulation.modulate(bits)[0] == pytest.approx(point * table["k_mod"], rel=1e-6)


@every_modulation
def test_unit_energy_and_neighbours_differ_in_one_bit(modulation):
    points, bits = modulation.points, labels(modulation)
    assert np.mean(np.abs(points) ** 2) == pytest.approx(1, rel=1e-6)
    first, second = np.nonzero(np.isclose(np.abs(points[:, None] - points), 2 * modulation.unit))
    assert len(first) >= len(points)
    assert ((bits[first] != bits[second]).sum(axis=1) == 1).all()


@every_modulation
def test_llrs_match_a_search_of_the_constellation(modulation):
    rng = np.random.default_rng(0)
    symbols, snr = complex_normal(rng, (500,), 1.5), rng.uniform(0, 20, 500)
    distance = snr[:, None] * np.abs(symbols[:, None] - modulation.points) ** 2
    slow = [
        distance[:, bit == 1].min(axis=1) - distance[:, bit == 0].min(axis=1) for bit in labels(modulation).T
    ]
    expected = np.clip(np.transpose(slow).ravel(), -MAX_LLR, MAX_LLR)
    np.testing.assert_allclose(modulation.demap(symbols, snr), expected, atol=1e-3)


@given(st.sampled_from(list(MODULATIONS.values())), st.lists(st.integers(0, 1), min_size=1, max_size=60))
def test_no_noise_gives_finite_llrs_and_the_exact_bits(modulation, bits):
    symbols = modulation.modulate(np.array(bits, np.uint8))
    llr = modulation.demap(symbols, np.full(len(symbols), 1e30))
    assert np.isfinite(llr).all()
    assert (llr[: len(bits)] < 0).tolist() == bits
    assert not modulation.demap(symbols, np.zeros(len(symbols))).any()


def test_error_rates_match_the_textbook():
    assert MODULATIONS["bpsk"].error_rates(4.0)[0] == pytest.approx(ndtr(-np.sqrt(2 * 10**0.4)))
    assert MODULATIONS["64qam"].error_rates(ebn0_to_snr_db(10, 6)).mean() == pytest.approx(2.65e-2, rel=0.02)


def test_information_meets_the_binary_input_limit():
    """A rate-1/2 code on BPSK needs an Eb/N0 of 0.187 dB."""
    assert MODULATIONS["bpsk"].information(ebn0_to_snr_db(0.187, 0.5))[0] == pytest.approx(0.5, abs=0.006)


@given(st.integers(1, 5000))
def test_the_interleaver_is_a_permutation_and_scrambling_undoes(count):
    assert np.array_equal(np.sort(interleaver(count)), np.arange(count))
    bits = np.random.default_rng(count).integers(0, 2, count, np.uint8)
    assert np.array_equal(interleave(bits)[interleaver(count)], bits)
    assert np.array_equal(deinterleave(np.arange(count + 3.0), count), interleaver(count))
    assert (descramble(1 - 2.0 * scramble(np.zeros(count, np.uint8))) == 1).all()


def test_each_symbol_needs_its_snr():
    with pytest.raises(ValueError, match="10 symbols and 1000 SNRs"):
        MODULATIONS["qpsk"].demap(np.ones(10, np.complex64), np.ones(1000, np.float32))
