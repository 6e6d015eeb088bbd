"""`scheme=text` with the real language model."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import semlink
from semlink.core.memo import without_recent_arrays
from semlink.schemes.text import fitted, guessing, lm, model
from semlink.schemes.text.importance import FACT, NEGATION, importance
from semlink.schemes.text.rebuilding import rebuild
from semlink.schemes.text.vocabulary import vocabulary
from semlink.sources.text.spans import DecodedText
from semlink.sources.text.words import words

pytestmark = pytest.mark.slow
CLEAN = {"scheme": "text", "waveform": "none", "snr_db": 20, "seed": 1}
PROSE = (
    "Unfortunately, Mr Okafor did not actually pay the 250 euros that he had so solemnly promised to Lisbon."
)
TRANSCRIPT = (
    "i would like to say very clearly that slovenia has not yet received any of those three detailed reports"
)


def kept_words(reply):
    return [word for span in reply.text.spans if span.origin == "received" for word in words(span.text)]


@settings(max_examples=4)
@given(st.text(st.characters(codec="utf-8"), min_size=1, max_size=5))
def test_any_text_arrives_exactly(text):
    reply = semlink.transmit(text=text, **CLEAN)
    assert reply.text.exact and reply.text.received == text


@pytest.mark.parametrize("text", [" \n", "  a\x00\x04 ... 明日 \u202eש<|endoftext|>\r\n"])
def test_odd_text_arrives_exactly(text):
    reply = semlink.transmit(text=text, **CLEAN)
    assert reply.text.exact and reply.text.received == text


def test_over_the_services_it_takes_a_third_of_huffmans_bits(client):
    ours, theirs = (
        client.transmit(text=TRANSCRIPT, scheme="text", codec=each, seed=1) for each in ("lm", "huffman")
    )
    assert ours.text.exact and theirs.text.exact and ours.link.code == "polar"
    assert 3 * ours.cost.source_bits < theirs.cost.source_bits


@pytest.mark.parametrize(
    ("text", "budget", "needed"),
    [(PROSE, 110, ["Okafor", "not", "250", "Lisbon."]), (TRANSCRIPT, 75, ["slovenia", "not", "three"])],
)
def test_a_short_budget_keeps_names_numbers_and_not(text, budget, needed):
    reply = semlink.transmit(text=text, budget_bits=budget + semlink.PACKET_OVERHEAD_BITS, **CLEAN)
    assert reply.cost.source_bits <= budget and not reply.text.exact and not reply.failed
    assert [word for word in kept_words(reply) if word in needed] == needed
    assert len(words(reply.text.received)) == len(words(text))
    assert "[" in reply.text.marked


@pytest.mark.parametrize("budget", [30, 60, 90])
def test_every_gap_is_marked_where_it_is(budget):
    reply = semlink.transmit(
        text=PROSE, budget_bits=budget + semlink.PACKET_OVERHEAD_BITS, guess=False, **CLEAN
    )
    kept = set(kept_words(reply))
    marks = [word if word in kept else "[…]" for word in PROSE.split()]
    expected = [mark for before, mark in zip(["", *marks], marks, strict=False) if mark != before]
    assert reply.text.marked.split() == expected


def test_rx_guesses_no_name_number_or_negation_and_only_in_english():
    guessable = vocabulary().join(fitted.counts()["tokens"].tolist()).decode().split()
    assert len(guessable) > 500 and not {"not", "no", "never", "two", "one", "europe"} & set(guessable)
    reply = semlink.transmit(
        text="Der Zug nach München fährt heute leider später ab.", budget_bits=150, **CLEAN
    )
    assert {span.origin for span in reply.text.spans} == {"received", "gap"}


@pytest.mark.parametrize(
    "text", ["Le train ne partira malheureusement pas avant 9 heures.", "4711 58203 90417 9"]
)
def test_a_number_that_is_left_of_another_language_gets_no_guesses(text):
    """What arrives looks like a transcript, and the code says that the whole was none."""
    reply = semlink.transmit(text=text, budget_bits=22 + semlink.PACKET_OVERHEAD_BITS, **CLEAN)
    assert reply.text.received.strip() == "9" and "[…]" in reply.text.marked


def test_guesses_stop_at_the_length_of_the_longest_text(monkeypatch):
    monkeypatch.setattr(guessing, "MAX_BYTES", 20)
    text = DecodedText.of(rebuild([b"the", b" vote", b""], 30, guess=True))
    assert [span.origin for span in text.spans] == ["received", "guessed", "gap", "received", "gap"]
    assert 20 <= len(text.text) < 40


@pytest.mark.parametrize(
    ("text", "facts", "negations"),
    [
        ("Yesterday Anna didn't pay $40 to NATO. Nobody minded.", "Anna $40 NATO.", "didn't Nobody"),
        ("mr president mr lomas will never visit portugal in twenty years", "lomas portugal twenty", "never"),
        ("Yesterday I said I'm sure I’ll see Anna.", "Anna.", ""),
        ("DO NOT SEND 12 TRUCKS", "12", "NOT"),
    ],
)
def test_what_counts_as_a_fact(text, facts, negations):
    given, weights = np.array(text.split()), importance(text.split())
    assert set(facts.split()) <= set(given[weights == FACT]) <= {*facts.split(), "Yesterday"}
    assert given[weights == NEGATION].tolist() == negations.split()


def test_any_bits_decode_to_something_bounded():
    with without_recent_arrays():
        for length in (1, 2, 3, 40):
            runs = lm.LanguageModelCoder().decode(
                np.random.default_rng(length).integers(0, 2, length, np.uint8)
            )
            assert sum(map(len, runs)) < 200


def test_a_sweep_reads_each_sentence_once_at_each_end(tmp_path, monkeypatch):
    (tmp_path / "lines.txt").write_text("we agree with the report\nthe debate is closed\n")
    model.language_model()
    readers = []
    monkeypatch.setattr(lm, "Reader", lambda style: readers.append(style) or model.Reader(style))
    monkeypatch.setattr(lm, "_decoded", lm.RecentArrays(1 << 20))
    fields = {"scheme": "text", "waveform": "none", "uses_per_word": 16}
    result = semlink.sweep(
        dataset=tmp_path / "lines.txt", fields=fields, grid={"snr_db": [9, 12, 15]}, seed=1
    )
    assert result.to_pandas()["exact"].tolist() == [1, 1, 1]
    assert len(readers) == 4


def test_the_literatures_sentences_take_under_seven_bits_a_word(data_dir):
    sentences = (data_dir / "europarl" / "test.txt").read_text().splitlines()[::100]
    bits = sum(len(lm.LanguageModelCoder().encode(semlink.Source(text=each), 10_000)) for each in sentences)
    assert bits / sum(len(words(each)) for each in sentences) < 7
