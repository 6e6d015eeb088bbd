"""RaptorQ, against the `raptorq` package where that installs, and everywhere against symbols that it made."""

import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semlink.phy import raptorq


@pytest.fixture(scope="module")
def oracle():
    return pytest.importorskip("raptorq", reason="the raptorq package has no wheel for this platform")


def block(num_source, symbol_bytes=16):
    content = hashlib.shake_128(b"source").digest(num_source * symbol_bytes)
    return np.frombuffer(content, np.uint8).reshape(num_source, symbol_bytes)


def their_packets(oracle, source, num_repair):
    return oracle.Encoder.with_defaults(source.tobytes(), source.shape[1]).get_encoded_packets(num_repair)


def test_repair_symbols_are_those_that_an_independent_encoder_made():
    repair = b"".join(raptorq.encode(block(size), 20).tobytes() for size in (1, 10, 11, 37, 500, 2048))
    assert hashlib.sha256(repair).hexdigest()[:16] == "8d5a712fb17e93fb"


def test_blocks_of_many_sizes_have_the_standards_repair_symbols(oracle):
    for size in [*range(1, 130), *range(130, 2048, 211)]:
        source = block(size, 8)
        theirs = b"".join(packet[4:] for packet in their_packets(oracle, source, 12)[size:])
        assert raptorq.encode(source, 12).tobytes() == theirs, size


def test_it_decodes_exactly_when_an_independent_decoder_does(oracle):
    source, rng, failures = block(12), np.random.default_rng(0), 0
    packets = their_packets(oracle, source, 40)
    symbols = np.array([list(packet[4:]) for packet in packets], np.uint8)
    for _ in range(600):
        numbers = rng.permutation(len(packets))[: len(source)]
        decoder = oracle.Decoder.with_defaults(source.size, source.shape[1])
        theirs = [decoder.decode(packets[number]) for number in numbers][-1]
        ours = raptorq.decode(len(source), numbers, symbols[numbers])
        assert theirs == (None if ours is None else ours.tobytes())
        failures += ours is None
    assert 0 < failures < 12  # the standard promises about 1 in 100 with no symbol to spare


@given(st.integers(1, 150), st.integers(1, 40), st.integers(0, 999))
def test_any_symbols_with_three_to_spare_give_the_source_and_too_few_give_none(size, symbol_bytes, seed):
    source = block(size, symbol_bytes)
    symbols = np.concatenate([source, raptorq.encode(source, size + 3)])
    numbers = np.random.default_rng(seed).permutation(len(symbols))[: size + 3]
    assert np.array_equal(raptorq.decode(size, numbers, symbols[numbers]), source)
    repeated = np.tile(numbers[: size - 1], 2)
    assert raptorq.decode(size, repeated, symbols[repeated]) is None
