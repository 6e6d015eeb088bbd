"""Matrix channels and the separation of streams, against slow and obvious formulas."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semlink.core.randomness import complex_normal
from semlink.phy import antennas, mimo
from semlink.phy.qam import MODULATIONS
from semlink.phy.stream_detection import cancel, detect, lmmse, mix, mix_in_turn

SIZES, SEEDS = st.integers(1, 8), st.integers(0, 99)


@given(SIZES, SIZES, st.integers(1, 70), st.floats(-20, 50), SEEDS)
def test_the_filter_is_the_unbiased_wiener_filter(num_rx, num_streams, count, snr_db, seed):
    rng = np.random.default_rng(seed)
    gains, powers = (
        complex_normal(rng, (num_rx, num_streams, count)),
        rng.uniform(0.1, 4, (num_streams, count)),
    )
    filters, snr = lmmse(gains, np.array(noise := 10 ** (-snr_db / 10)), powers)
    for use, stream in itertools.product((0, count - 1), range(num_streams)):
        matrix, others = gains[:, :, use].astype(complex), np.arange(num_streams) != stream
        covariance = (matrix * powers[:, use] * others) @ matrix.conj().T + noise * np.eye(num_rx)
        whitened = np.linalg.solve(covariance, matrix[:, stream]).conj()
        expected = (whitened @ matrix[:, stream]).real
        assert snr[stream, use] == pytest.approx(expected, rel=1e-3)
        np.testing.assert_allclose(filters[stream, :, use], whitened / expected, rtol=2e-3, atol=1e-4)


@given(SIZES, SIZES, st.integers(1, 140), SEEDS)
def test_detecting_at_once_gives_what_the_filter_does(num_rx, num_streams, count, seed):
    rng = np.random.default_rng(seed)
    gains, received = complex_normal(rng, (num_rx, num_streams, count)), complex_normal(rng, (num_rx, count))
    noise, powers = rng.uniform(0.01, 1, count), rng.uniform(0.1, 4, (num_streams, 1))
    filters, expected_snr = lmmse(gains, noise, powers)
    symbols, snr = detect(received, gains, noise, powers)
    np.testing.assert_allclose(symbols, (filters * received).sum(axis=1), rtol=1e-3, atol=1e-4)
    np.testing.assert_array_equal(snr, expected_snr)


def test_zero_forcing_is_the_pseudo_inverse():
    gains = complex_normal(np.random.default_rng(0), (4, 3, 5))
    filters, snr = lmmse(gains, np.array(0.1), np.array(mimo.ZERO_FORCING_POWER))
    inverses = np.linalg.pinv(np.moveaxis(gains, 2, 0))
    np.testing.assert_allclose(np.moveaxis(filters, 2, 0), inverses, atol=1e-4)
    np.testing.assert_allclose(snr.T, 10 / (np.abs(inverses) ** 2).sum(axis=2), rtol=1e-4)
    np.testing.assert_allclose(mimo.stream_snr(np.moveaxis(gains, 2, 0) * 10**0.5, True), snr.T, rtol=1e-4)


@pytest.mark.parametrize("power", [1, mimo.ZERO_FORCING_POWER])
def test_a_dead_channel_gives_zeros_and_one_of_rank_one_stays_finite(power):
    filters, snr = lmmse(np.zeros((4, 4, 3)), np.array(0.0), np.array(power))
    assert not filters.any() and not snr.any()
    filters, snr = lmmse(np.ones((4, 4, 3)), np.array(1e-7), np.array(power))
    assert np.isfinite(filters).all() and (snr < 0.34).all()


@given(SIZES, SIZES, st.integers(1, 80), st.integers(1, 200), SEEDS)
def test_mixing_in_turn_gives_each_value_its_matrix(outputs, inputs, period, count, seed):
    rng = np.random.default_rng(seed)
    matrices, values = complex_normal(rng, (outputs, inputs, period)), complex_normal(rng, (inputs, count))
    expected = np.einsum("oin,in->on", matrices[..., np.arange(count) % period], values)
    np.testing.assert_allclose(mix_in_turn(matrices, values), expected, atol=1e-5)


def test_matrices_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="do not fit"):
        mix(np.ones((2, 2, 2, 5)), np.ones((2, 3, 5)))


def test_cancellation_comes_near_an_exhaustive_search():
    rng, qpsk, count, noise = np.random.default_rng(0), MODULATIONS["qpsk"], 5000, 0.25
    gains, sent = complex_normal(rng, (4, 4, count)), rng.choice(qpsk.points, (4, count))
    received = mix_in_turn(gains, sent) + complex_normal(rng, (4, count), noise)
    vectors = np.array(list(itertools.product(qpsk.points, repeat=4)))
    distances = (np.abs(np.einsum("rsn,vs->vrn", gains, vectors) - received) ** 2).sum(axis=1)
    linear = mix_in_turn(lmmse(gains, np.array(noise), np.array(1.0))[0], received)
    cancelled = cancel(received, gains, np.full(count, noise), np.arange(count), qpsk)[0]
    best, ours, plain = (
        np.mean(np.sign(each.real) != np.sign(sent.real))
        for each in (vectors[distances.argmin(axis=0)].T, cancelled, linear)
    )
    assert 0.9 * best < ours < 2.5 * best and ours < 0.4 * plain


def test_cancellation_is_not_misled_by_an_empty_stream():
    rng, qam = np.random.default_rng(0), MODULATIONS["16qam"]
    gains, sent = complex_normal(rng, (2, 2, 500)), rng.choice(qam.points, (2, 500)) * [[1], [0]]
    symbols, _ = cancel(mix_in_turn(gains, sent), gains, np.full(500, 1e-6), np.arange(500), qam)
    np.testing.assert_allclose(symbols, sent, atol=0.05)


@given(SIZES, SIZES, SEEDS)
def test_eigenmodes_are_the_singular_vectors_whatever_the_rounding(num_rx, num_tx, seed):
    rng = np.random.default_rng(seed)
    for matrix in (complex_normal(rng, (num_rx, num_tx)), np.ones((num_rx, num_tx)), np.eye(num_rx, num_tx)):
        matrix = matrix.astype(complex)
        gains, vectors = mimo.eigenmodes(matrix)
        np.testing.assert_allclose(gains[: min(num_rx, num_tx)], mimo.mode_gains(matrix), atol=1e-4)
        np.testing.assert_allclose(vectors.conj().T @ vectors, np.eye(num_tx), atol=1e-12)
        perturbed = mimo.eigenmodes(matrix * (1 + 1e-14 * rng.standard_normal(matrix.shape)))[1]
        np.testing.assert_allclose(perturbed, vectors, atol=1e-4)


@given(st.floats(0, 1), SIZES)
def test_the_correlation_falls_exponentially_along_the_array(correlation, count):
    root, lags = mimo.correlation_root(correlation, count), np.subtract.outer(range(count), range(count))
    np.testing.assert_allclose(root @ root.T, correlation ** np.abs(lags), atol=1e-12)


@given(SIZES, SIZES)
def test_open_loop_streams_are_orthogonal_and_load_every_antenna_alike(num_tx, num_streams):
    precoders = mimo.open_loop_precoders(5, num_tx, count := min(num_streams, num_tx))
    np.testing.assert_allclose(
        precoders.conj().swapaxes(1, 2) @ precoders, [np.eye(count) / count] * 5, atol=1e-12
    )
    np.testing.assert_allclose((np.abs(precoders) ** 2).sum(axis=2), 1 / num_tx)


@given(SIZES, SEEDS)
def test_known_symbols_tell_any_antennas_apart_and_share_the_power(num_tx, seed):
    rng = np.random.default_rng(seed)
    values, response = rng.choice(MODULATIONS["qpsk"].points, 12), complex_normal(rng, (3, num_tx, 12))
    sent = antennas.spread_known(values, num_tx)
    np.testing.assert_allclose((np.abs(sent) ** 2).sum(axis=0), 1, rtol=1e-5)
    measured = antennas.despread_known(np.einsum("rtn,tsn->rsn", response, sent)[None], values, num_tx)
    np.testing.assert_allclose(measured[0, :, :, 0] * num_tx**0.5, response, atol=1e-5)


@pytest.mark.parametrize("num_tx", [2, 4, 8])
def test_a_fade_that_turns_within_a_block_is_interpolated(num_tx):
    rng, blocks = np.random.default_rng(0), 40
    values, cycles = rng.choice(MODULATIONS["qpsk"].points, 8), rng.uniform(-0.2, 0.2, (num_tx, 1, 8))
    truth = np.exp(2j * np.pi * cycles * np.arange(blocks * num_tx)[:, None] / num_tx)
    received = (truth * np.tile(antennas.spread_known(values, num_tx), (1, blocks, 1))).sum(axis=0)
    plain = antennas.despread_known(received[None, None].astype(np.complex64), values, num_tx)
    estimates = (
        antennas.at_symbols(antennas.at_block_middles(plain, values, num_tx), num_tx),
        plain.repeat(num_tx, 3),
    )
    ours, held = (np.mean(np.abs(each[0, 0] * num_tx**0.5 - truth) ** 2) for each in estimates)
    assert ours < held / 30
