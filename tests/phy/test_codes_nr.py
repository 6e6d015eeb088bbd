"""5G NR's LDPC against py3gpp, Sionna, the standard's tables, and a plain floating-point decoder."""

import hashlib
import json
from fractions import Fraction

import numpy as np
import py3gpp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from semlink.errors import InvalidInputError
from semlink.phy.codes.nr_ldpc import GRAPHS, LIFTING_SETS, NrCodeword, NrLdpcCode, _edges, standard_graph
from semlink.phy.codes.nr_transport import TransportBlock
from semlink.phy.codes.thresholds import bpsk_snr_db, nr_required_information
from semlink.phy.scrambling import pseudo_random_bits


def random_bits(*shape):
    return np.random.default_rng(shape).integers(0, 2, shape, np.uint8)


def noisy(coded, snr_db):
    snr = 10 ** (snr_db / 10)
    noise = np.random.default_rng(1).standard_normal(coded.shape, np.float32)
    return 2 * snr * (1 - 2 * coded.astype(np.float32)) + 2 * snr**0.5 * noise


def checks(codeword):
    """For each layer, the positions [edges, Z] that its checks join, in a word with its filler bits."""
    z = codeword.lifting
    starts, columns, shifts = _edges(codeword.graph, z)
    return np.split(columns[:, None] * z + (np.arange(z) + shifts[:, None]) % z, starts[1:-1])


def with_fillers(codeword, words, value):
    count = GRAPHS[codeword.graph].information_columns * codeword.lifting - codeword.size
    return np.insert(words, [codeword.size] * count, value, axis=1)


def test_the_graphs_are_the_standards(standards_dir):
    tables = json.loads((standards_dir / "nr_ldpc.json").read_text())
    assert {z: index for index, sizes in enumerate(tables["lifting_sets"]) for z in sizes} == LIFTING_SETS
    for graph in GRAPHS:
        table = tables[f"base_graph_{graph}"]
        entries = np.array(table["entries"])
        assert list(GRAPHS[graph].version_columns) == table["rv_start_columns"]
        for z, index in LIFTING_SETS.items():
            starts, columns, shifts = _edges(graph, z)
            rows = np.repeat(np.arange(table["rows"]), np.diff(starts))
            np.testing.assert_array_equal(
                [rows, columns, shifts], [*entries.T[:2], entries[:, 2 + index] % z]
            )


@pytest.mark.parametrize("graph", GRAPHS)
def test_at_every_lifting_size_words_satisfy_every_check_and_decode(graph):
    sizes = {NrCodeword(graph, size).lifting: size for size in range(1, GRAPHS[graph].capacity + 1)}
    assert len(sizes) == 51
    for size in sizes.values():
        codeword, bits = NrCodeword(graph, size - 1), random_bits(2, size - 1)
        words = with_fillers(codeword, codeword.encode(bits), 0)
        assert not any((words[:, layer].sum(axis=1) % 2).any() for layer in checks(codeword))
        llr = noisy(codeword.rate_match(bits, 2 * size + 20), 7)
        np.testing.assert_array_equal(codeword.decode(codeword.recover(llr)), bits)


@pytest.mark.parametrize(
    ("num_bits", "rate", "length", "modulation", "width"),
    [
        (700, 0.1, 7400, "BPSK", 1),
        (800, 0.5, 1600, "16QAM", 4),
        (1000, 0.8, 1260, "64QAM", 6),
        (5000, 0.2, 25_002, "QPSK", 2),
        (8424, 0.5, 16_896, "256QAM", 8),
        (20_016, 0.6, 33_364, "16QAM", 4),
    ],
)
def test_transport_blocks_equal_py3gpps(num_bits, rate, length, modulation, width):
    """py3gpp takes shifts from the wrong lifting set for codewords of up to 640 bits, so Sionna checks those."""
    bits, block = random_bits(num_bits), TransportBlock(num_bits, rate, width)
    info = py3gpp.nrDLSCHInfo(num_bits, rate)
    checked = py3gpp.nrCRCEncode(bits.astype(int), info["CRC"])
    words = py3gpp.nrLDPCEncode(py3gpp.nrCodeBlockSegmentLDPC(checked, info["BGN"]), info["BGN"], "thangaraj")
    for version in range(4):
        expected = py3gpp.nrRateMatchLDPC(words, length, version, modulation, 1)
        np.testing.assert_array_equal(block.encode(bits, length, version), expected)


def test_codewords_equal_sionnas(standards_dir):
    for vector in json.loads((standards_dir / "nr_ldpc_sionna.json").read_text()):
        k, n = vector["k"], vector["n"]
        codeword, bits = NrCodeword(standard_graph(k, k / n), k), pseudo_random_bits(k, "vectors")[None]
        versions = np.hstack([codeword.rate_match(bits, n, codeword.version_start(rv)) for rv in range(4)])
        assert hashlib.sha256(versions).hexdigest().startswith(vector["sha256"]), vector


def test_redundancy_versions_add_up_to_what_neither_gives_alone():
    bits, block = random_bits(10_000), TransportBlock(10_000, 0.8, 4)
    received = [(version, noisy(block.encode(bits, 12_500, version), 0.5)) for version in (0, 2)]
    assert not any(block.decode([one])[1] for one in received)
    decoded, ok = block.decode(received)
    assert ok and np.array_equal(decoded, bits)
    assert not block.decode([(0, np.zeros(12_500, np.float32))])[1]


def test_the_decoder_is_as_good_as_sum_product_in_floating_point():
    """At a low rate, where min-sum and its relatives lose most."""
    codeword, bits = NrCodeword(2, 200), random_bits(400, 200)
    soft = codeword.recover(noisy(codeword.rate_match(bits, 1000), -3.8))
    beliefs = with_fillers(
        codeword, np.pad(soft, [(0, 0), (0, codeword.length - soft.shape[1])]), 100
    ).T.copy()
    layers = checks(codeword)
    messages = [0] * len(layers)
    for _ in range(20):
        for index, layer in enumerate(layers):
            inputs = beliefs[layer] - messages[index]
            tanh = np.tanh(inputs / 2) + np.float32(1e-9)
            messages[index] = 2 * np.arctanh((tanh.prod(axis=0) / tanh).clip(-0.999999, 0.999999))
            beliefs[layer] = inputs + messages[index]
    exact = ((beliefs[:200].T < 0) != bits).any(axis=1).sum()
    assert 30 < exact < 200
    assert (codeword.decode(soft, 20) != bits).any(axis=1).sum() <= 1.15 * exact


def test_saturation_leaves_no_error_floor_at_a_low_rate():
    """Messages that are held to 6 nats lose about 2 blocks in 1,000 here."""
    codeword, bits = NrCodeword(2, 3800), random_bits(200, 3800)
    signs, snr = 1 - 2 * codeword.rate_match(bits, 19_000).astype(np.float32), 10**-0.378
    noise = 2 * snr**0.5 * np.random.default_rng(0).standard_normal(signs.shape, np.float32)
    for shift in range(15):
        llr = 2 * snr * signs + np.roll(noise, 1237 * shift)
        np.testing.assert_array_equal(codeword.decode(codeword.recover(llr)), bits)


@pytest.mark.parametrize(("graph", "rate"), [(1, "7/8"), (1, "1/3"), (2, "2/3"), (2, "1/5")])
def test_among_saturated_llrs_erasures_are_filled_and_a_confident_error_is_overruled(graph, rate):
    code, bits, rng = (
        NrLdpcCode(Fraction(rate), graph=graph),
        random_bits(200, 2000),
        np.random.default_rng(0),
    )
    llr = np.where(code.encode(bits), -1e9, 1e9)
    erased = np.where(rng.random(llr.shape) < 0.4 * (1 - code.rate), 0, llr)
    np.testing.assert_array_equal(code.decode(erased, 2000), bits)
    llr[np.arange(200), rng.integers(0, llr.shape[1], 200)] *= -1
    np.testing.assert_array_equal(code.decode(llr, 2000), bits)


@settings(max_examples=40)
@given(
    st.integers(1, 60) | st.integers(1, 20_000),
    st.fractions(Fraction(1, 20), Fraction(3, 4), max_denominator=20),
)
def test_a_clean_block_of_any_length_and_rate_comes_back(num_bits, rate):
    code, bits = NrLdpcCode(rate), random_bits(2, num_bits + 12)
    llr = np.where(code.encode(bits), -1e9, 1e9)
    np.testing.assert_array_equal(code.decode(llr, bits.shape[1]), bits)


def test_a_row_depends_on_no_other_and_nan_is_no_information():
    code, bits = NrLdpcCode(Fraction(1, 2)), random_bits(5, 700)
    llr = noisy(code.encode(bits), -1)
    llr[1], llr[2] = np.nan, 0
    together = code.decode(llr, 700)
    assert (together != bits).any(axis=1).all()
    np.testing.assert_array_equal(together[1], together[2])
    np.testing.assert_array_equal([code.decode(row[None], 700)[0] for row in llr], together)


@pytest.mark.parametrize(("graph", "size", "rate"), [(2, 80, "1/4"), (2, 1300, "11/20"), (1, 5000, "17/20")])
def test_the_table_predicts_the_error_rate_between_its_points(graph, size, rate):
    code, bits = NrLdpcCode(Fraction(rate), graph=graph), random_bits(800, size)
    snr_db = bpsk_snr_db(nr_required_information(graph, size, code.rate, 0.05))
    assert 0.015 < (code.decode(noisy(code.encode(bits), snr_db), size) != bits).any(axis=1).mean() < 0.11


def test_wrong_arguments_are_named():
    with pytest.raises(InvalidInputError, match="size must be 1 to 3840"):
        NrCodeword(2, 3841)
    with pytest.raises(InvalidInputError, match="llr must be"):
        NrCodeword(2, 100).decode(np.zeros((1, 99)))
    with pytest.raises(InvalidInputError, match="version must be"):
        TransportBlock(100, 0.5).encode(random_bits(100), 200, 4)


@pytest.mark.parametrize(
    ("num_bits", "rate", "ebn0_db", "factor"),
    [
        (4000, "1/2", 1.5, 2),
        (4000, "1/2", 2.5, 3),
        (4000, "1/2", 2.5, 10),
        (8000, "1/3", 2, 3),
        (1000, "1/5", 2, 3),
    ],
)
def test_overconfident_llrs_still_decode(num_bits, rate, ebn0_db, factor):
    """As when interference that rx has not measured raises the noise by `factor`."""
    code, rng = NrLdpcCode(Fraction(rate)), np.random.default_rng(0)
    bits = rng.integers(0, 2, (20, num_bits), np.uint8)
    sent, variance = 1 - 2.0 * code.encode(bits), 1 / (2 * code.rate * 10 ** (ebn0_db / 10))
    llr = factor * 2 / variance * (sent + rng.normal(0, variance**0.5, sent.shape))
    assert np.array_equal(code.decode(llr, num_bits), bits)
