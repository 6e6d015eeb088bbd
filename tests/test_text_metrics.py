"""Words, BLEU, the word error rate and the similarity, against sacrebleu, jiwer and transformers."""

import tracemalloc
from collections import Counter

import jiwer
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sacrebleu.metrics import BLEU

from semlink.models.checkpoints import MINILM, MINILM_TOKENIZER, fetch
from semlink.models.graphs import open_graph
from semlink.session.measuring import instances
from semlink.sources.text import similarity
from semlink.sources.text.alignment import align, edit_distance
from semlink.sources.text.words import word_spans, words

WORDS = st.sampled_from(["the", "The", "vote", "vote,", "is", "not"])
SENTENCES = st.lists(WORDS, min_size=1, max_size=80).map(" ".join)
ARRIVALS = st.lists(WORDS, max_size=80).map(" ".join)
BLEUS = instances(f"bleu_{order}" for order in (1, 2, 3, 4))
(WER,) = instances(["wer"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a\tb\r\nc\xa0d\u3000e", ["a", "b", "c", "d", "e"]),
        ("我爱NLP。", ["我", "爱", "NLP。"]),
        ("か\u3099きカー", ["か\u3099", "き", "カ", "ー"]),
        ("한국어 e\u0301\0 👩\u200d👧", ["한국어", "e\u0301\0", "👩\u200d👧"]),
        (" \n", []),
    ],
)
def test_what_a_word_is(text, expected):
    assert words(text) == expected


@given(st.text())
def test_the_words_are_all_but_the_white_space(text):
    assert "".join(text[start:end] for start, end in word_spans(text)) == "".join(text.split())


@settings(max_examples=150)
@given(SENTENCES, ARRIVALS)
def test_bleu_is_sacrebleus(sent, received):
    for metric in BLEUS:
        reference = BLEU(
            tokenize="none", smooth_method="none", max_ngram_order=metric.order, effective_order=True
        )
        expected = reference.sentence_score(received, [sent]).score / 100
        assert metric.measure(sent, received, None) == pytest.approx(expected, abs=1e-12)


@settings(max_examples=150)
@given(SENTENCES, ARRIVALS)
def test_the_word_error_rate_is_jiwers_and_the_alignment_has_as_many_edits(sent, received):
    assert WER.measure(sent, received, None) == pytest.approx(jiwer.wer(sent, received))
    steps = align(sent.split(), received.split())
    assert [word for _, word, _ in steps if word] == sent.split()
    assert [word for _, _, word in steps if word] == received.split()
    assert all((operation == "equal") == (before == after) for operation, before, after in steps)
    edits = sum(operation != "equal" for operation, *_ in steps)
    assert edits == round(jiwer.wer(sent, received) * len(sent.split()))


@given(st.text(min_size=1))
def test_an_exact_text_scores_the_best_and_a_lost_one_the_worst(text):
    assert [metric.measure(text, text, None) for metric in (*BLEUS, WER)] == [1, 1, 1, 1, 0]
    assert [metric.measure(text, "", None) for metric in (*BLEUS, WER)] == [0, 0, 0, 0, 1]


def test_the_longest_texts_are_aligned_in_little_memory():
    rng = np.random.default_rng(0)
    sent, received = (rng.choice(list("abcdefgh"), count).tolist() for count in (8192, 16384))
    tracemalloc.start()
    operations = Counter(operation for operation, *_ in align(sent, received))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    expected = round(jiwer.wer(" ".join(sent), " ".join(received)) * len(sent))
    assert operations.total() - operations["equal"] == edit_distance(sent, received) == expected
    assert peak < 48 << 20


@pytest.mark.slow
def test_the_embeddings_are_those_of_transformers_and_the_graph_can_be_rebuilt(tmp_path):
    import torch
    from safetensors.torch import load_file
    from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

    from semlink_lab.training.minilm import export_minilm

    config = BertConfig(hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536)
    model = BertModel(config).eval()
    assert not model.load_state_dict(load_file(fetch(MINILM)), strict=False).missing_keys
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(fetch(MINILM_TOKENIZER)))
    export_minilm(tmp_path / "minilm.onnx")
    rebuilt = open_graph(tmp_path / "minilm.onnx", MINILM, similarity.WEIGHTS)
    for text in ("The vote is tomorrow.", "café 明日 🙂", "\0", "one two " * 127):
        tokens = tokenizer(text, truncation=False, padding=False, return_tensors="pt").input_ids
        with torch.no_grad():
            states = model(tokens).last_hidden_state[0].numpy()
        mean = states.mean(axis=0)
        assert similarity.embed(text) == pytest.approx(mean / np.linalg.norm(mean), abs=1e-5)
        assert rebuilt.run(None, {"tokens": tokens[0].numpy()})[0] == pytest.approx(states, abs=1e-4)


@pytest.mark.slow
def test_the_similarity_follows_the_meaning_to_the_end_of_a_long_text():
    sent = "the vote will take place tomorrow"
    assert similarity.similarity(sent, "we shall be voting tomorrow") > 0.7
    assert abs(similarity.similarity(sent, "my cat likes boiled fish")) < 0.15
    assert (similarity.similarity(sent, sent), similarity.similarity(sent, "")) == (1, 0)
    start = f"{sent} " * 90
    assert similarity.similarity(start + f"{sent} " * 90, start + "my cat likes boiled fish " * 90) < 0.85
