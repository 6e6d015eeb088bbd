import json
from functools import reduce

import numpy as np
import pytest

from semlink.phy.codes import CODES, polar_layout
from semlink.phy.codes.crc import crc
from semlink.phy.codes.polar import PolarCode, decode_codewords, encode_codewords
from semlink_lab.benchmarks.codes import bpsk_llr

POLAR = {name: code for name, code in CODES.items() if isinstance(code, PolarCode)}
SHAPES = {
    "exact": (40, 128),
    "repeated": (20, 70),
    "punctured": (24, 100),
    "shortened": (60, 90),
    "tiny": (3, 27),
}


def transform(words):
    kernel = reduce(np.kron, [np.array([[1, 0], [1, 1]])] * int(np.log2(words.shape[-1])))
    return words @ kernel % 2


def reference_decode(llr, size):
    """List decoding as in the textbook: one bit at a time, every path copied, in floating point."""
    information, _, sent, known = polar_layout.polar_layout(size, len(llr))
    channel = np.where(known, 1e4, np.bincount(sent, llr, len(known)))

    def next_llr(llr, decided):
        if len(llr) == 1:
            return llr[0]
        a, b = np.split(llr, 2)
        if len(decided) < len(a):
            return next_llr(np.sign(a * b) * np.minimum(abs(a), abs(b)), decided)
        left = transform(np.array(decided[: len(a)])) if len(a) > 1 else decided[0]
        return next_llr(b + (1 - 2 * left) * a, decided[len(a) :])

    paths = [(0.0, ())]
    for position in range(len(known)):
        beliefs = [next_llr(channel, path) for _, path in paths]
        paths = sorted(
            (metric + max(0, belief if bit else -belief), (*path, bit))
            for (metric, path), belief in zip(paths, beliefs, strict=True)
            for bit in ((0, 1) if position in information else (0,))
        )[:8]
    words = [np.array(path, np.uint8)[information] for _, path in paths]
    sound = [word for word in words if not crc(word, polar_layout.crc_name(size)).any()]
    return (sound or words)[0][:size]


def test_the_tables_are_the_standards(standards_dir):
    tables = json.loads((standards_dir / "nr_polar.json").read_text())
    assert polar_layout._reliability_order().tolist() == tables["reliability_sequence"]
    assert polar_layout._SUB_BLOCKS.tolist() == tables["subblock_interleaver_pattern"]


@pytest.mark.parametrize(("size", "length"), [*SHAPES.values(), (500, 1024)])
def test_the_encoder_is_the_kronecker_product(size, length):
    bits = np.random.default_rng(0).integers(0, 2, (4, size), np.uint8)
    information, _, sent, known = polar_layout.polar_layout(size, length)
    words = np.zeros((4, len(known)), int)
    words[:, information] = np.hstack([bits, crc(bits, polar_layout.crc_name(size))])
    np.testing.assert_array_equal(encode_codewords(bits, length), transform(words)[:, sent])
    assert not transform(words)[:, known].any()


@pytest.mark.parametrize(("size", "length"), SHAPES.values(), ids=SHAPES)
def test_the_decoder_chooses_as_the_textbook_does(size, length):
    rng = np.random.default_rng(1)
    bits = rng.integers(0, 2, (4, size), np.uint8)
    llr = bpsk_llr(encode_codewords(bits, length), size, 1.0, rng)
    np.testing.assert_array_equal(decode_codewords(llr, size), [reference_decode(row, size) for row in llr])


@pytest.mark.parametrize("code", POLAR.values(), ids=POLAR)
def test_every_codeword_size_has_a_sound_layout(code):
    rng = np.random.default_rng(0)
    for size in range(1, code.capacity + 1):
        bits = rng.integers(0, 2, (1, size), np.uint8)
        assert np.array_equal(code.decode(4.0 - 8 * code.encode(bits), size), bits), size


def test_polar_needs_less_than_ldpc_for_a_header():
    polar, ldpc = CODES["polar-1/6"], CODES["ldpc-648-1/2"]
    assert polar.coded_length(48) < ldpc.coded_length(48)
    assert polar.required_information(48) < ldpc.required_information(48)
