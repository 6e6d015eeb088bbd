"""The kind `text`, through a TextCodec of a user's own: transmissions, recordings, data sets and sweeps."""

import html
import io
import shutil
import subprocess
import sys
from pathlib import Path

import jiwer
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU

import semlink
from semlink.errors import InvalidInputError, PluginError, TooLargeError
from semlink.plugins.loading import load_file
from semlink.schemes.base.scheme import SCHEMES
from semlink.session.rules import check_rules
from semlink.sources.datasets import items_of_upload, read_folder
from semlink.sources.text.kind import TextKind
from semlink.trials.files import save_items

EXAMPLE = Path(__file__).parents[2] / "examples" / "deepsc" / "deepsc.py"
CLEAN = {"waveform": "none", "channel": "awgn", "snr_db": 60, "seed": 1}
VOCABULARY = ["we", "vote", "not", "today"]
SENTENCES = ["the vote is today", "où est le café", "明日 🙂"]


def made_up(count, vocabulary=VOCABULARY, seed=0):
    rng = np.random.default_rng(seed)
    return [" ".join(rng.choice(vocabulary, rng.integers(2, 9))) for _ in range(count)]


def written(path, sentences):
    path.parent.mkdir(exist_ok=True)
    path.write_text("\n".join(sentences), "utf-8")
    return path


@pytest.fixture
def qpsk():
    @semlink.register
    class Qpsk(semlink.TextCodec):
        """Each of four words is a point, repeated as often as the budget allows."""

        name = "qpsk-words"

        def encode(self, text, context):
            points = [1j ** VOCABULARY.index(word) if word in VOCABULARY else 1 for word in text.split()]
            return np.repeat(points, context.channel_uses // context.size.num_words)

        def decode(self, symbols, snr, context):
            angles = np.angle(symbols.reshape(context.size.num_words, -1).sum(axis=1))
            return " ".join(VOCABULARY[round(angle / (np.pi / 2)) % 4] for angle in angles)

    return Qpsk


def returning(value):
    @semlink.register
    class Fixed(semlink.TextCodec):
        name = "fixed"

        def encode(self, text, context):
            return np.ones(1)

        def decode(self, symbols, snr, context):
            return value

    return Fixed.name


def spans(*pairs, **claims):
    return {"spans": [{"text": text, "origin": origin} for text, origin in pairs], **claims}


def test_any_text_reaches_the_codec_and_the_reply_unchanged():
    @semlink.register
    class Bytes(semlink.TextCodec):
        name = "bytes"

        def encode(self, text, context):
            return np.frombuffer(text.encode(), np.uint8) + 1j

        def decode(self, symbols, snr, context):
            return symbols.real.round().astype(np.uint8).tobytes().decode()

    @given(st.text(min_size=1))
    @example(" \r\n")
    @example("\ufeffe\u0301\0 👩\u200d👧 明日\0")
    @example("a " * 8192)
    def arrives(text):
        reply = semlink.transmit(text=text, scheme="bytes", max_channel_uses=20_000, **CLEAN | {"snr_db": 80})
        assert (reply.text.received, reply.text.exact, reply.payload) == (text, True, None)
        assert (reply.metrics["bleu_4"], reply.metrics["wer"], reply.metrics["exact"]) == (1, 0, 1)

    arrives()


def test_with_no_scheme_a_text_is_still_a_payload():
    reply = semlink.transmit(text="x" * 20_000, channel="bsc", crossover=0, seed=1)
    assert (reply.scheme, reply.payload.base64, reply.text) == ("bits", b"x" * 20_000, None)


def test_what_cannot_be_sent_is_refused(qpsk):
    with pytest.raises(TooLargeError, match="longer than 16 KiB"):
        semlink.transmit(text="é" * 8193, scheme=qpsk.name)
    with pytest.raises(InvalidInputError, match="needs a text"):
        semlink.transmit(text="", scheme=qpsk.name)
    with pytest.raises(InvalidInputError, match="uses_per_word cannot be used with scheme=bits"):
        semlink.transmit(text="we vote", uses_per_word=8)
    with pytest.raises(InvalidInputError, match=r"use one of bits, .*qpsk-words"):
        semlink.transmit(text="we vote", scheme="array")


@pytest.mark.parametrize(
    ("budget", "cap"),
    [
        ({}, 120),
        ({"uses_per_word": 8.2}, 123),
        ({"bandwidth_ratio": 3}, 45),
        ({"max_channel_uses": 500}, 500),
    ],
)
def test_the_budget_and_the_bandwidth_ratio_count_words(budget, cap):
    @semlink.register
    class Filling(semlink.TextCodec):
        name = "filling"

        def encode(self, text, context):
            return np.ones(context.channel_uses)

        def decode(self, symbols, snr, context):
            return "a"

    cost = semlink.transmit(text="a " * 15, scheme="filling", **budget, **CLEAN).cost
    assert (cost.channel_uses, cost.bandwidth_ratio) == (cap, cap / 15)


def test_guesses_and_gaps_are_marked_and_aligned():
    scheme = returning(
        spans(("the vote ", "received"), ("is ", "guessed"), ("", "gap"), ("today", "received"))
    )
    text = semlink.transmit(text="the vote was not today", scheme=scheme, **CLEAN).text
    assert (text.received, text.marked) == ("the vote is today", "the vote [is] […] today")
    assert [(one.op, one.sent, one.received) for one in text.differences] == [
        ("equal", "the vote", "the vote"),
        ("replace", "was", "is"),
        ("delete", "not", ""),
        ("equal", "today", "today"),
    ]
    lucky = semlink.transmit(text="the vote is today", scheme=scheme, **CLEAN)
    assert (lucky.text.exact, lucky.metrics["bleu_4"]) == (False, 1)


def test_a_decoders_claim_counts_only_without_the_source():
    scheme = returning(spans(("we vote", "received"), exact=True))
    reply = semlink.transmit(text="we wait", scheme=scheme, channel="awgn", snr_db=20, record=True, seed=1)
    assert not reply.text.exact and semlink.receive(reply.recordings.received).text.exact


@pytest.mark.parametrize(
    ("value", "fault"),
    [
        (b"we vote", "must be a string"),
        ("\ud800", "cannot be used"),
        ("a" * 40_000, "32768 characters"),
        (spans(("we", "gap")), "a gap has no text"),
        (spans(("we", "guessed"), exact=True), "no gap and no guess"),
    ],
    ids=range(5),
)
def test_a_result_that_is_no_text_names_the_scheme(value, fault):
    with pytest.raises(PluginError, match=f"fixed returned .*{fault}"):
        semlink.transmit(text="we vote", scheme=returning(value), **CLEAN)


def test_a_text_stays_text_in_a_notebook_and_a_terminal():
    reply = semlink.transmit(text="we", scheme=returning("<b>$x$</b>\x1b[2J\nend"), **CLEAN)
    assert "<b>" not in reply._repr_html_() and html.escape("<b>$x$</b>") in reply._repr_html_()
    assert "\x1b" not in reply._repr_html_() + str(reply) + repr(reply)


def test_a_lost_text_is_empty(qpsk):
    reply = semlink.transmit(text="we vote", scheme=qpsk.name, uses_per_word=200, snr_db=-50, seed=1)
    assert (reply.failed, reply.text.lost, reply.text.received, reply.text.marked) == (True, True, "", "")
    assert (reply.metrics["bleu_1"], reply.metrics["wer"], reply.metrics["exact"]) == (0, 1, 0)


def test_a_recording_decodes_with_and_without_its_source(qpsk):
    fields = {"scheme": qpsk.name, "uses_per_word": 50, "snr_db": 25, "seed": 1}
    capture = semlink.transmit(text="we vote today", record=True, **fields).recordings.received
    alone = semlink.receive(capture)
    assert (alone.text.received, alone.text.exact, alone.text.differences) == ("we vote today", False, None)
    assert "bleu_1" not in alone.metrics
    assert semlink.receive(capture, text="we vote today").text.exact
    assert semlink.receive(capture, text="we not today").metrics["wer"] == 1 / 3
    with pytest.raises(InvalidInputError, match=r"3 words.* the text is 2 words"):
        semlink.receive(capture, text="we vote")


def test_a_session_sends_texts(qpsk):
    with semlink.Session(scheme=qpsk.name, uses_per_word=50, snr_db=25, doppler_hz=5, seed=1) as link:
        assert all(link.transmit(text=text).text.exact for text in made_up(3))


@pytest.mark.slow
def test_the_rules_hold(qpsk):
    assert [verdict.detail for verdict in check_rules(qpsk) if not verdict.holds] == []


@pytest.mark.parametrize(
    "layout",
    ["{}\n{}\n{}\n", "\ufeff{}\r\n{}\r\n{}", "{}\r{}\r{}\r", "\ufeff\n\n {}\t\n \r\n\ufeff{} \n{}\n\n"],
    ids=["clean", "windows", "cr", "untidy"],
)
def test_a_file_as_users_save_it_gives_the_same_data_set(tmp_path, layout):
    (tmp_path / "talk.TXT").write_bytes(content := layout.format(*SENTENCES).encode())
    clean = read_folder(written(tmp_path / ".clean" / "talk.TXT", SENTENCES), kind=None)
    for path in (tmp_path, tmp_path / "talk.TXT"):
        dataset = read_folder(path, kind=None)
        assert [entry.read() for entry in dataset.entries] == SENTENCES
        assert dataset.fingerprint() == clean.fingerprint()
    uploaded = items_of_upload([("talk.TXT", content)], TextKind, alone=True)
    assert list(uploaded) == [(entry.name, entry.content()) for entry in clean.entries]


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        ("one\ncafé".encode("latin-1"), "line 2 of talk.txt is not UTF-8"),
        ("one".encode("utf-16"), "line 1 of talk.txt is not UTF-8"),
        ("one".encode("utf-16-le"), "line 1 of talk.txt holds a NUL"),
        (b"one\n\n" + "é".encode() * 50_000, "line 3 of talk.txt is longer than 16 KiB"),
        (b"\n \n", "has no sentences"),
    ],
    ids=range(5),
)
def test_a_file_that_cannot_be_used_is_refused_with_its_cause(tmp_path, content, fault):
    (tmp_path / "talk.txt").write_bytes(content)
    with pytest.raises(InvalidInputError, match=fault):
        read_folder(tmp_path / "talk.txt", kind="text")


def test_a_sentence_is_read_without_the_rest_of_its_file(tmp_path):
    class Counting(io.FileIO):
        num_bytes = 0

        def readinto(self, buffer):
            self.num_bytes += (count := super().readinto(buffer))
            return count

    path = written(tmp_path / "long.txt", [f"this is sentence {number}" for number in range(20_000)])
    entry, raw = read_folder(path, kind="text").entries[12_345], Counting(path)
    assert TextKind.item_file(path, io.BufferedReader(raw), entry.record) == b"this is sentence 12345"
    assert 0 < raw.num_bytes < path.stat().st_size / 3


def test_a_licence_does_not_make_a_folder_one_of_text(tmp_path, cat_png):
    (tmp_path / "LICENSE.TXT").write_bytes("© us".encode("latin-1"))
    np.save(tmp_path / "one.npy", np.ones(3))
    assert read_folder(tmp_path, kind=None).kind.name == "array"
    (tmp_path / "cat.png").write_bytes(cat_png)
    assert read_folder(tmp_path, kind=None).kind.name == "image"


@pytest.mark.slow
def test_a_sweep_averages_bleu_over_sentences_and_pools_the_words_of_wer(qpsk, tmp_path):
    result = semlink.sweep(
        dataset=written(tmp_path / "talk.txt", made_up(40)),
        fields={"scheme": qpsk.name, "waveform": "none", "channel": "awgn", "snr_db": 0},
        grid={"uses_per_word": [1, 4, 64]},
        keep="received",
        seed=1,
    )
    (out := tmp_path / "out").mkdir()
    save_items(result.trial, result._items, out)
    assert result.plot().axes[0].get_xlabel() == "Channel uses a word"
    folders = sorted(path for path in (out / "kept").iterdir() if path.is_dir())
    *received, sent = ([path.read_text() for path in sorted(folder.iterdir())] for folder in folders)
    assert sorted(sent) == sorted(made_up(40))
    bleu = BLEU(tokenize="none", smooth_method="none", max_ngram_order=2, effective_order=True)
    for point, texts in zip(result.points, received, strict=True):
        scores = [bleu.sentence_score(text, [source]).score for source, text in zip(sent, texts, strict=True)]
        assert next(iter(point.metrics)) == "bleu_1"
        assert point.metrics["bleu_2"].mean == pytest.approx(np.mean(scores) / 100)
        assert point.metrics["wer"].mean == pytest.approx(jiwer.wer(sent, texts))
        assert point.metrics["bandwidth_ratio"].mean == point.x
    rough, _, clean = (point.metrics for point in result.points)
    assert rough["wer"].low < 0.2921 < rough["wer"].high  # QPSK's symbol error rate at 0 dB
    assert clean["bleu_1"].mean == 1 and clean["bleu_1"].low < 0.95 and clean["wer"].high > 0.05
    with pytest.raises(InvalidInputError, match="examples are pictures"):
        result.examples()
    assert result.complexity(repeats=1).methods[0].size == f"{len(made_up(1)[0].split())} words"


@pytest.mark.slow
def test_the_example_trains_through_the_channel_and_then_runs_on_the_link(tmp_path):
    vocabulary = [f"word{number}" for number in range(30)]
    plugin = Path(shutil.copy(EXAMPLE, tmp_path))
    sentences = written(tmp_path / "train.txt", made_up(300, vocabulary))
    subprocess.run([sys.executable, plugin, sentences, "--steps", "60"], check=True, capture_output=True)
    load_file(plugin)
    result = semlink.sweep(
        dataset=written(tmp_path / "test.txt", made_up(16, vocabulary, seed=1)),
        fields={"scheme": "deepsc", "channel": "awgn"},
        grid={"snr_db": [-8, 12]},
        seed=1,
    )
    noisy, clear = (point.metrics["bleu_1"].mean for point in result.points)
    assert noisy < 0.6 and clear > 0.97
    assert semlink.transmit(text=" ".join(vocabulary * 3), scheme="deepsc", **CLEAN).metrics["wer"] < 0.05
    assert [
        verdict.detail for verdict in check_rules(SCHEMES.all()["deepsc/tuned"]) if not verdict.holds
    ] == []
