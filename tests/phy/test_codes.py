"""What every code promises, whatever its family."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom

from semlink.errors import InvalidInputError
from semlink.phy.codes import CODES, warm_up
from semlink.phy.codes.thresholds import bpsk_information, required_snr_db

every_code = pytest.mark.parametrize("code", CODES.values(), ids=CODES)
protecting_code = pytest.mark.parametrize("code", list(CODES.values())[1:], ids=list(CODES)[1:])


def transmit(code, num_bits, blocks, snr_db, seed=0):
    """Random blocks, and their LLRs after BPSK over AWGN at 1/σ² = `snr_db`."""
    rng = np.random.default_rng(seed)
    bits = rng.integers(0, 2, (blocks, num_bits), np.uint8)
    symbols, snr = 1 - 2 * code.encode(bits).astype(np.float32), 10 ** (snr_db / 10)
    return bits, 2 * snr * symbols + 2 * snr**0.5 * rng.standard_normal(symbols.shape, np.float32)


def test_the_order_that_headers_rely_on():
    rates = ["1/2", "2/3", "3/4", "5/6"]
    ldpc = [f"ldpc-{n}-{rate}" for n in (648, 1296, 1944) for rate in rates]
    polar = [f"polar-{rate}" for rate in ["1/32", "1/16", "1/8", "1/6", "1/4", "1/3", *rates]]
    assert list(CODES)[:24] == ["none", *ldpc, *polar, "neural"]
    assert len(CODES) <= 32


@every_code
@settings(max_examples=15)
@given(num_bits=st.integers(1, 60) | st.integers(1, 5000), scale=st.sampled_from([1e-6, 1, 30, 1e30, np.inf]))
def test_a_clean_block_of_any_length_and_scale_comes_back(code, num_bits, scale):
    bits = np.random.default_rng(num_bits).integers(0, 2, (3, num_bits), np.uint8)
    bits[0], bits[1] = 0, 1
    coded = code.encode(bits)
    assert coded.dtype == np.uint8 and coded.shape == (3, code.coded_length(num_bits))
    decoded = code.decode(np.where(coded, -scale, scale), num_bits)
    assert decoded.dtype == np.uint8
    np.testing.assert_array_equal(decoded, bits)


@every_code
def test_long_blocks_come_near_the_nominal_rate(code):
    assert 0.88 * code.rate < 40_000 / code.coded_length(40_000) <= code.rate


@every_code
def test_any_llrs_give_bits(code):
    values = np.array([0, -0.0, 1e-40, 3e38, -3e38, np.inf, -np.inf, np.nan, 1, -1], np.float32)
    llr = np.random.default_rng(0).choice(values, (4, code.coded_length(700)))
    llr[0], llr[1] = 0, np.nan
    bits = code.decode(llr, 700)
    assert bits.shape == (4, 700) and bits.max() <= 1
    np.testing.assert_array_equal(bits[0], bits[1])
    assert code.decode(llr[:0], 700).shape == (0, 700)
    assert code.encode(bits[:0]).shape == llr[:0].shape


@every_code
def test_a_row_depends_on_no_other_row_or_thread(code):
    bits, llr = transmit(code, 1100, 6, 10 * np.log10(code.rate) + 1)
    together = code.decode(llr, 1100)
    assert (together != bits).any(), "only a failing decoder shows what it remembers"
    with ThreadPoolExecutor(3) as pool:
        apart = list(pool.map(lambda row: code.decode(row[None], 1100)[0], llr))
    np.testing.assert_array_equal(apart, together)
    np.testing.assert_array_equal(code.decode(llr[::-1], 1100)[::-1], together)


@every_code
def test_wrong_arguments_are_named(code):
    with pytest.raises(InvalidInputError, match="num_bits must be at least 1"):
        code.coded_length(0)
    with pytest.raises(InvalidInputError, match="llr must be"):
        code.decode(np.zeros((1, code.coded_length(50) - 1), np.float32), 50)
    with pytest.raises(InvalidInputError, match="bits must have the shape"):
        code.encode(np.zeros(50, np.uint8))
    with pytest.raises(InvalidInputError, match="0 or 1"):
        code.encode(np.full((1, 50), 2, np.uint8))


def test_no_layout_of_an_argument_compiles_a_kernel_after_warm_up():
    from semlink.phy.codes import crc, ldpc_kernels, polar_kernels

    warm_up()
    for code in CODES.values():
        bits = np.zeros((2, 200), np.uint8)[:, ::2]
        llr = np.zeros((2, code.coded_length(100)), np.float32)
        llr.flags.writeable = bits.flags.writeable = False
        code.encode(bits), code.decode(llr, np.int32(100)), crc.crc(bits, "crc16")
    kernels = (
        ldpc_kernels.encode,
        ldpc_kernels.decode,
        polar_kernels.encode,
        polar_kernels.decode,
        crc._divide,
    )
    assert [len(kernel.signatures) for kernel in kernels] == [1] * 5


@pytest.mark.parametrize(("rate", "ebn0_db"), [(1 / 4, -0.794), (1 / 2, 0.187), (3 / 4, 1.626)])
def test_bpsk_information_meets_the_textbook_limits(rate, ebn0_db):
    assert bpsk_information(ebn0_db + 10 * np.log10(2 * rate)) == pytest.approx(rate, abs=1e-3)


@pytest.mark.slow
@protecting_code
@pytest.mark.parametrize(("num_bits", "blocks"), [(48, 600), (2500, 150)])
def test_the_required_information_is_enough_and_not_far_more(code, num_bits, blocks):
    count = code.num_codewords(num_bits)
    snr_db = required_snr_db(code.name, -(-num_bits // count), count)
    assert code.required_information(num_bits) == bpsk_information(snr_db)

    def failures(snr_db, blocks):
        bits, llr = transmit(code, num_bits, blocks, snr_db)
        return (code.decode(llr, num_bits) != bits).any(axis=1).sum()

    assert failures(snr_db, blocks) <= binom.ppf(0.999, blocks, 0.01)
    assert failures(snr_db - 2, 100) >= 2


@protecting_code
def test_no_code_claims_to_beat_shannon(code):
    for num_bits in (1, 7, 19, 20, 100, 1100, 40_000):
        assert num_bits / code.coded_length(num_bits) < code.required_information(num_bits) <= 1
