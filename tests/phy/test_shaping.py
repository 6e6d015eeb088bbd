"""Shaped constellations, the distribution matcher, and the block that joins them to the code."""

import hashlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import entr, logsumexp

from semlink.core.arrays import to_bits
from semlink.core.randomness import complex_normal
from semlink.phy import constellations, shaping
from semlink.phy.coded_modulation import CodedBlock
from semlink.phy.constellations import PROBABILITIES, UNIT, VALID, WIDTH, constellation
from semlink.phy.qam import MAX_LLR, MODULATIONS

SOME = [("bpsk", 0), ("qpsk", 0), ("16qam", 9), ("64qam", 0), ("256qam", 20), ("1024qam", 0), ("1024qam", 5)]
mixtures = st.lists(st.sampled_from(np.flatnonzero(VALID).tolist()), min_size=1, max_size=12)


def slots(name, shaped, count):
    return np.full(count, constellation(MODULATIONS[name], shaped), np.uint8)


def every_point(name, shaped):
    """Each point's bits, place and probability."""
    width = MODULATIONS[name].bits
    labels = to_bits(np.arange(1 << width), width).reshape(-1, width)
    (number,) = one = slots(name, shaped, 1)
    points = constellations.modulate(labels, one)[:, 0]
    amplitudes = (np.abs([points.real, points.imag]) / UNIT[number] / 2).astype(int)
    prior = PROBABILITIES[number][amplitudes].prod(axis=0)
    return labels, points, prior / prior.sum()


@pytest.mark.parametrize(("name", "shaped"), SOME)
def test_the_points_are_qams_at_unit_energy_and_the_stated_entropy(name, shaped):
    _, points, prior = every_point(name, shaped)
    uniform = MODULATIONS[name].points
    np.testing.assert_allclose(points / abs(points[0]), uniform / abs(uniform[0]), atol=1e-6)
    assert prior @ np.abs(points) ** 2 == pytest.approx(1, rel=1e-5)
    assert entr(prior).sum() / np.log(2) == pytest.approx(MODULATIONS[name].bits - shaped / 16)


@pytest.mark.parametrize(("name", "shaped"), SOME)
def test_llrs_match_a_sum_over_the_constellation(name, shaped):
    rng = np.random.default_rng(0)
    labels, points, prior = every_point(name, shaped)
    symbols, snr = complex_normal(rng, (300,), 1.5), np.append(10 ** rng.uniform(-2, 3.5, 298), [0, 1e7])
    metric = np.log(prior) - snr[:, None] * np.abs(symbols[:, None].astype(complex) - points) ** 2
    slow = [
        logsumexp(metric[:, bit == 0], axis=1) - logsumexp(metric[:, bit == 1], axis=1) for bit in labels.T
    ]
    fast = constellations.demap(symbols[None], snr, slots(name, shaped, 300))[0]
    np.testing.assert_allclose(fast, np.clip(np.transpose(slow).ravel(), -MAX_LLR, MAX_LLR), atol=0.01)


def test_shaping_closes_most_of_the_gap_that_uniform_qam_leaves():
    def gap_db(shaped):
        rate = 8 - shaped / 16 - constellations.uncertainty(slots("256qam", shaped, 1), np.array(18.0))[0]
        return 18 - 10 * np.log10(2**rate - 1)

    assert 1 < gap_db(0) < 1.53 and 0 < gap_db(16) < 0.2


@given(mixtures, st.integers(1, 40), st.sampled_from([0, 0.5, 1]), st.floats(0, 1))
def test_any_data_fits_the_matcher_and_comes_back(mixture, repeats, ones, fill):
    numbers = np.array(mixture * repeats, np.uint8)
    for count in (shaping.matched_bits(numbers), int(fill * shaping.matched_bits(numbers))):
        data = (np.random.default_rng(repeats).random((3, count)) < ones).astype(np.uint8)
        np.testing.assert_array_equal(shaping.unmatch(shaping.match(data, numbers), count, numbers), data)


def test_the_matchers_amplitudes_follow_the_law():
    numbers = slots("64qam", 14, 20_000)
    data = np.random.default_rng(0).integers(0, 2, (1, shaping.matched_bits(numbers)), np.uint8)
    counts = np.bincount(shaping.match(data, numbers).reshape(-1, 2) @ [2, 1])
    np.testing.assert_allclose(counts[[2, 3, 1, 0]] / counts.sum(), PROBABILITIES[numbers[0], :4], atol=0.006)


@settings(max_examples=60)
@given(mixtures, st.integers(30, 600), st.floats(0.01, 0.6))
def test_a_clean_block_comes_back_on_any_mixture_of_slots(mixture, repeats, rate):
    numbers = np.array([*mixture, constellation(MODULATIONS["qpsk"])] * repeats, np.uint8)
    block = CodedBlock(25 + int(rate * WIDTH[numbers].sum()), numbers)
    bits = np.random.default_rng(repeats).integers(0, 2, (2, block.num_bits), np.uint8)
    llr = constellations.demap(constellations.modulate(block.encode(bits), numbers), np.array(1e6), numbers)
    np.testing.assert_array_equal(block.decode(block.soft_bits(llr)), bits)


def test_a_shaped_block_works_1_db_from_shannon_and_new_parity_saves_it_below():
    rng = np.random.default_rng(0)
    first, later = slots("256qam", 12, 5000), slots("64qam", 0, 900)
    block, bits = CodedBlock(30_000, first), rng.integers(0, 2, (4, 30_000), np.uint8)

    def through(coded, numbers, gap_db):
        snr, symbols = 63 * 10 ** (gap_db / 10), constellations.modulate(coded, numbers)
        assert np.mean(np.abs(symbols) ** 2) == pytest.approx(1, abs=0.03)
        return constellations.demap(
            symbols + complex_normal(rng, symbols.shape, 1 / snr), np.array(snr), numbers
        )

    np.testing.assert_array_equal(
        block.decode(block.soft_bits(through(block.encode(bits), first, 1.1))), bits
    )
    soft = block.soft_bits(through(block.encode(bits), first, -1))
    assert (block.decode(soft) != bits).any(axis=1).all()
    more = through(block.encode_more(bits, block.first_length, later), later, -1)
    np.testing.assert_array_equal(block.decode(block.combine(soft, more, block.first_length)), bits)


def test_the_coded_bits_that_recordings_hold_never_change():
    numbers = np.tile(np.flatnonzero(VALID), 40).astype(np.uint8)
    coded = CodedBlock(24_000, numbers).encode(np.zeros((1, 24_000), np.uint8))
    assert hashlib.sha256(coded).hexdigest()[:16] == "b642cad30ea6f35a"
