"""The parts of `text` that need no language model: the arithmetic coder, the choice of words and the baselines."""

import itertools
import math

import brotli
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import semlink
from semlink.core.arrays import pack
from semlink.errors import ConflictError
from semlink.schemes.text import arithmetic, fitted, lm, selection
from semlink.schemes.text.arithmetic import Interval
from semlink.schemes.text.baselines import Brotli, Huffman, huffman_code
from semlink.schemes.text.coder import pieces_of
from semlink.schemes.text.rebuilding import rebuild
from semlink.sources.source import Source
from semlink.sources.text.spans import DecodedText

TEXTS = st.text(st.characters(codec="utf-8"), min_size=1, max_size=80)
SENTENCE = "the committee will not vote on the new budget before next week"
CLEAN = {"scheme": "text", "waveform": "none", "snr_db": 20, "seed": 1}


def decode_all(bits, frequencies):
    decoder, symbols = arithmetic.Decoder(bits), []
    while not decoder.has_ended:
        symbols.append(decoder.read(frequencies))
    return symbols


@given(st.lists(st.integers(1, 1 << 40), min_size=2, max_size=9), st.data())
def test_the_arithmetic_code_decodes_and_is_as_long_as_the_information(counts, data):
    frequencies = np.array(counts) + max(counts) // 3
    symbols = data.draw(st.lists(st.integers(0, len(counts) - 1), max_size=60))
    bits = arithmetic.encode([Interval.of(symbol, frequencies) for symbol in symbols])
    assert decode_all(bits, frequencies) == symbols
    assert len(bits) < -np.log2(frequencies[symbols] / frequencies.sum()).sum() + 4


def test_no_string_of_bits_is_wasted():
    strings = (np.array(bits, np.uint8) for bits in itertools.product([0, 1], repeat=9))
    assert len({tuple(decode_all(bits, np.array([5, 0, 2, 1]))) for bits in strings}) == 2**9


def test_symbols_that_are_nearly_certain_still_end_in_the_right_place():
    frequencies = np.array([1 << 30, 1])
    bits = arithmetic.encode([Interval.of(0, frequencies)] * 1000)
    assert len(bits) <= 11 and decode_all(bits, frequencies) == [0] * 1000


@pytest.mark.parametrize("max_bits", [3, 12, 25])
def test_a_text_that_repeats_itself_is_cut_in_few_tries(monkeypatch, max_bits):
    intervals, encode, tries = [Interval(0, 99, 100)] * 2000, arithmetic.encode, []
    monkeypatch.setattr(arithmetic, "encode", lambda given: tries.append(given) or encode(given))
    count, bits = lm._Coded(0, 2000, range(2000), intervals, np.arange(1, 2001)).longest_start(max_bits)
    assert len(tries) < 35 and len(bits) <= max_bits and len(tries[-1]) == 2 + count
    assert len(encode(tries[-1] + intervals[:140])) > max_bits  # two more bits of information


def estimate(kept, in_context, alone, gap_bits):
    """The selection's model of cost, written out."""
    bits, since_gap = 0, None
    for last, word in zip((-1, *kept), kept, strict=False):
        if word > last + 1:
            bits, since_gap = bits + gap_bits, 0
        lost = 0 if since_gap is None else selection.CONTEXT_LOST[min(since_gap, 3)]
        bits += in_context[word] + lost * max(alone[word] - in_context[word], 0)
        since_gap = None if since_gap is None else since_gap + 1
    return bits


@given(st.integers(0, 1000), st.integers(1, 7), st.floats(0, 70))
def test_the_choice_of_words_is_the_best_of_all_subsets(seed, length, budget):
    in_context, alone, importance = np.random.default_rng(seed).uniform(1, 12, (3, length))
    choices = selection.frontier(in_context, alone, importance, 3.0)
    kept = choices.kept(np.searchsorted(choices.bits, budget, "right") - 1)
    subsets = (each for size in range(length + 1) for each in itertools.combinations(range(length), size))
    best = max(
        importance[list(each)].sum() for each in subsets if estimate(each, in_context, alone, 3) <= budget
    )
    assert estimate(kept, in_context, alone, 3) <= budget + 1e-9
    assert importance[list(kept)].sum() == pytest.approx(best)


def test_a_long_text_has_a_choice_near_every_budget():
    rng = np.random.default_rng(0)
    in_context = rng.exponential(7, 400)
    choices = selection.frontier(
        in_context, in_context + rng.exponential(4, 400), rng.uniform(1, 2, 400), 3.5
    )
    assert len(choices.kept(-1)) == 400
    assert np.diff(choices.bits).max() < 0.05 * in_context.sum()


def test_huffmans_code_is_the_textbooks():
    """Cormen et al., figure 16.3."""
    assert [len(word) for word in huffman_code([45, 13, 12, 16, 9, 5])] == [1, 3, 3, 3, 4, 4]


def test_huffmans_code_is_within_a_tenth_of_a_bit_of_the_entropy(data_dir):
    text = (data_dir / "europarl" / "test.txt").read_bytes().replace(b"\n", b"")[:20_000]
    shares = np.unique(list(text), return_counts=True)[1] / len(text)
    assert len(Huffman().compress(text)) / len(text) < 0.1 - shares @ np.log2(shares)


def test_brotlis_bits_are_a_standard_stream():
    bits = Brotli().compress(SENTENCE.encode())
    assert brotli.decompress(pack(bits)) == SENTENCE.encode()
    assert len(bits) <= 8 * len(brotli.compress(SENTENCE.encode()))


@pytest.mark.parametrize("coder", [Huffman(), Brotli()])
@given(TEXTS, st.integers(1, 1500))
def test_a_baseline_sends_whole_words_and_claims_only_what_is_so(coder, text, max_bits):
    assert "".join(pieces_of(text)) == text
    if (bits := coder.encode(Source(text=text), max_bits)) is None:
        assert len(coder.compress(pieces_of(text)[0].encode())) > max_bits
        return
    decoded = DecodedText.of(rebuild(coder.decode(bits), len(pieces_of(text)), guess=False))
    assert len(bits) <= max_bits and text.startswith(decoded.text)
    assert decoded.exact == (decoded.text == text) == (decoded.spans[-1].origin != "gap")


@pytest.mark.parametrize("runs", [[b"\xff"], [b"one two three four"], [b"one", b" two", b" three"], [b""]])
def test_what_tx_cannot_have_sent_is_no_text(runs):
    assert rebuild(runs, 3, guess=False) is None


@pytest.mark.parametrize("codec", ["huffman", "brotli"])
def test_a_baseline_cuts_a_text_that_does_not_fit(codec):
    assert semlink.transmit(text=SENTENCE, codec=codec, **CLEAN).text.exact
    reply = semlink.transmit(text=SENTENCE, codec=codec, uses_per_word=3, **CLEAN)
    assert reply.text.marked.startswith("the committee") and reply.text.marked.endswith(" […]")
    assert reply.cost.channel_uses <= 36 and not reply.text.exact and not reply.failed


def test_a_recording_under_other_huffman_tables_is_refused(monkeypatch):
    """It would decode to other letters, with perhaps as many words, and so be marked exact."""
    recording = semlink.transmit(text=SENTENCE, scheme="text", codec="huffman", record=True, seed=1)
    assert semlink.receive(recording.recordings.received).text.exact
    counts = {"bytes": fitted.counts()["bytes"][::-1]}
    monkeypatch.setattr(fitted, "counts", lambda: counts)
    with pytest.raises(ConflictError, match="text-huffman"):
        semlink.receive(recording.recordings.received)


def test_the_longest_text_goes_in_several_packets_and_needs_them_all():
    text = "".join(map(chr, np.random.default_rng(0).integers(0x4E00, 0x9FFF, (16 << 10) // 3)))
    reply = semlink.transmit(text=text, codec="huffman", **CLEAN)
    assert reply.text.exact and reply.cost.source_bits > 3 * 32_768
    lost = semlink.transmit(
        text=text,
        codec="huffman",
        max_retransmissions=0,
        code="ldpc-1944-5/6",
        modulation="64qam",
        **CLEAN | {"snr_db": 5},
    )
    assert lost.failed and lost.text.received == "" and math.isclose(lost.metrics["wer"], 1)
