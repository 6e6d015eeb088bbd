"""The entropy coder, against the `constriction` package where that installs, and everywhere against theory."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semlink.schemes.carrier import ans, context

COUNTS = context.shipped().counts
EDGES = ans.interval_edges(COUNTS)
ONE_ROW = np.zeros(1, np.int64)


@pytest.fixture(scope="module")
def oracle():
    return pytest.importorskip("constriction", reason="constriction has no wheel for this platform").stream


def write(tables, symbols):
    return ans.write(EDGES[tables, symbols], np.diff(EDGES)[tables, symbols])


def their_words(bits):
    number = int("".join(map(str, bits)) or "0", 2)
    return np.frombuffer(number.to_bytes(-(-number.bit_length() // 32) * 4, "little"), "<u4").copy()


def test_every_symbol_of_every_table_is_written_as_an_independent_coder_does(oracle):
    tables, symbols = np.indices(COUNTS.shape, np.int32).reshape(2, -1)
    coder = oracle.stack.AnsCoder()
    coder.encode_reverse(symbols, oracle.model.Categorical(lazy=True), COUNTS.astype(np.float32)[tables])
    assert np.array_equal(their_words(write(tables, symbols)), coder.get_compressed())


@given(st.integers(0, 70), st.integers(0, 70) | st.integers(0, 900), st.integers(0, 999))
def test_any_bits_are_read_as_an_independent_coder_does(oracle, zeros, length, seed):
    rng = np.random.default_rng(seed)
    bits = np.concatenate([np.zeros(zeros, np.uint8), rng.integers(0, 2, length, np.uint8)])
    tables, choices = rng.integers(len(COUNTS), size=60), 1 << rng.integers(1, 13, 60)
    ours, theirs = ans.Reader([bits], ONE_ROW), oracle.stack.AnsCoder(their_words(bits))
    symbols = theirs.decode(oracle.model.Categorical(lazy=True), COUNTS.astype(np.float32)[tables])
    assert np.array_equal(ours.read(EDGES, tables[None])[0], symbols)
    values = theirs.decode(oracle.model.Uniform(), choices.astype(np.int32))
    assert np.array_equal(ours.read_uniform(choices[None])[0], values)


@given(st.integers(1, 400), st.integers(0, 999))
def test_streams_are_as_long_as_their_information_and_read_side_by_side(length, seed):
    rng = np.random.default_rng(seed)
    tables, symbols = (
        rng.integers(len(COUNTS), size=(3, length)),
        rng.integers(context.TOKENS, size=(3, length)),
    )
    streams = list(map(write, tables, symbols))
    information = -np.log2(np.diff(EDGES)[tables, symbols] / ans.TOTAL).sum(axis=1)
    assert all(
        len(stream) < bits + ans.PRECISION + 2 for stream, bits in zip(streams, information, strict=True)
    )
    assert np.array_equal(ans.Reader(streams, np.arange(3)).read(EDGES, tables), symbols)
