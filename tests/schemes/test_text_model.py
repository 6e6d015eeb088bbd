"""The integer language model is SmolLM2, and gives the same frequencies however its arithmetic is done."""

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import TensorProto

from semlink.errors import UnavailableError
from semlink.models.checkpoints import SMOLLM
from semlink.schemes.text import fitted, model
from semlink.schemes.text.model import PRIMER, PROSE, SELF_TEST, STYLES, TRANSCRIPT, Reader, language_model
from semlink.schemes.text.vocabulary import vocabulary

PROSE_TEXT = "\n The ferry to Oslo will not leave before 7:45, because the harbour is closed."
GRAPH = fitted.FOLDER / fitted.GRAPH_FILE


@given(
    st.text(st.characters(codec="utf-8"), max_size=40) | st.sampled_from(["<|endoftext|>", "\x04\U00050000"])
)
def test_every_text_has_symbols(text):
    assert vocabulary().join(vocabulary().symbols(text)) == text.encode()


def test_every_tensor_of_the_graph_is_an_integer():
    graph = onnx.shape_inference.infer_shapes(
        onnx.load(GRAPH, load_external_data=False), strict_mode=True
    ).graph
    types = {
        each.name: each.type.tensor_type.elem_type
        for each in [*graph.value_info, *graph.output, *graph.input]
    }
    types |= {each.name: each.data_type for each in graph.initializer}
    assert {types[name] for node in graph.node for name in [*node.input, *node.output]} <= {
        TensorProto.UINT8, TensorProto.INT8, TensorProto.INT16, TensorProto.INT32, TensorProto.INT64,
    }  # fmt: skip
    assert GRAPH.stat().st_size < 1 << 20


@pytest.mark.slow
def test_its_probabilities_are_those_of_transformers():
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    from semlink_lab.training.language.network import Network

    primer, tokens = vocabulary().symbols(PRIMER), vocabulary().symbols(PROSE_TEXT)
    tokenizer = AutoTokenizer.from_pretrained(SMOLLM.repo, revision=SMOLLM.revision)
    assert tokenizer(PRIMER + PROSE_TEXT).input_ids == primer + tokens
    reference = AutoModelForCausalLM.from_pretrained(
        SMOLLM.repo, revision=SMOLLM.revision, dtype=torch.float32
    )
    with torch.no_grad():
        logits = reference(torch.tensor([primer + tokens])).logits[0, len(primer) :]
        trainable = Network(torch.float32)
        torch.testing.assert_close(
            trainable(torch.tensor([tokens]), trainable.prefix_of(primer))[0][0], logits, atol=2e-3, rtol=0
        )
    theirs, ours = logits.double().softmax(-1).numpy(), 1 + np.array(list(Reader(PROSE).read(tokens)))
    divergence_bits = (theirs * np.log2(theirs * ours.sum(axis=1, keepdims=True) / ours)).sum(axis=1)
    assert divergence_bits.mean() < 0.01 and divergence_bits.max() < 0.03


@pytest.mark.slow
def test_the_frequencies_do_not_depend_on_how_many_tokens_come_at_once():
    """It is long enough that the model starts again from its prefix."""
    tokens = np.random.default_rng(0).integers(0, 49_152, 240).tolist()
    at_once = [row.sum() for row in Reader(TRANSCRIPT).read(tokens)]
    reader, cuts = Reader(TRANSCRIPT), [1, 2, 9, 100, 222, 223, 224, 225, 226, 227]
    parts = (part.tolist() for part in np.split(np.array(tokens), cuts))
    assert [row.sum() for part in parts for row in reader.read(part)] == at_once


@pytest.mark.slow
def test_the_frequencies_do_not_depend_on_threads_or_optimisations(monkeypatch):
    loaded, options = language_model(), ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.add_session_config_entry("session.x64quantprecision", "1")
    monkeypatch.setenv("SEMLINK_THREADS", "3")
    monkeypatch.setattr(loaded, "_graph", loaded._graph.reopen(options))
    assert loaded.answer() == model.KNOWN_ANSWER


class PerturbedRuntime:
    """The graph in numpy, with the liberties that a runtime may take with its arithmetic.

    Sums go in a random order, and those over an axis in doubles. Products are added in pairs that saturate at 16
    bits, as on x86 without VNNI. Nothing may overflow.
    """

    def __init__(self, weights):
        from onnx.reference import ReferenceEvaluator
        from onnx.reference.op_run import OpRun

        rng = np.random.default_rng(0)

        class MatMulInteger(OpRun):
            def _run(self, digits, matrix, zero):
                order = rng.permutation(len(matrix))
                assert 2 * int(digits.max()) * max(int(matrix.max()), -int(matrix.min())) < 1 << 15
                # Sums of this size are exact in single precision, in which BLAS adds them in an order of its own.
                centred = digits[..., order].astype(np.float32) - zero
                assert np.abs(centred).sum(axis=-1).max() * 127 < 1 << 24
                return ((centred @ matrix[order].astype(np.float32)).astype(np.int32),)

        class ReduceSum(OpRun):
            def _run(self, values, axes, **_):
                return (
                    rng.permutation(values, axis=-1).sum(tuple(axes), float, keepdims=True).astype(np.int64),
                )

        class ReduceMax(OpRun):
            def _run(self, values, axes=(-1,), keepdims=1, **_):
                return (np.asarray(values.astype(float).max(tuple(axes), keepdims=bool(keepdims)), np.int64),)

        class Mul(OpRun):
            def _run(self, first, second):
                assert np.abs(first * second.astype(float)).max() < np.iinfo(first.dtype).max
                return (first * second,)

        class Div(OpRun):
            def _run(self, first, second):
                return (np.sign(first) * np.sign(second) * (abs(first) // abs(second)),)

        class GatherElements(OpRun):
            def _run(self, table, index, **_):
                return (table[index],)

        proto = onnx.load(GRAPH, load_external_data=False)
        own = [each for each in proto.graph.initializer if each.name not in weights]
        del proto.graph.initializer[:]
        proto.graph.initializer.extend(own)
        self._weights = weights
        operators = [MatMulInteger, ReduceSum, ReduceMax, Mul, Div, GatherElements]
        self._evaluator = ReferenceEvaluator(proto, new_ops=operators)

    def run(self, names, inputs):
        return self._evaluator.run(names, self._weights | inputs)


@pytest.mark.slow
def test_the_frequencies_survive_perturbed_arithmetic_in_another_runtime(monkeypatch):
    from semlink.models.checkpoints import fetch
    from semlink.schemes.text.weights import integer_weights

    loaded = language_model()
    nothing = [each[:, :0] for each in loaded.prefixes[PROSE]]
    runs = [(SELF_TEST, loaded.prefixes[TRANSCRIPT]), (vocabulary().symbols(PRIMER)[:4], nothing)]
    expected = [loaded.run(*run)[0] for run in runs]
    monkeypatch.setattr(loaded, "_graph", PerturbedRuntime(integer_weights(fetch(SMOLLM))))
    for run, frequencies in zip(runs, expected, strict=True):
        np.testing.assert_array_equal(loaded.run(*run)[0], frequencies)


@pytest.mark.slow
def test_a_machine_that_errs_by_one_in_one_number_is_refused(monkeypatch):
    loaded = language_model()
    assert len(STYLES) == len(loaded.prefixes)
    values = loaded.prefixes[TRANSCRIPT][1].copy()
    values[:, 0] += 1
    monkeypatch.setitem(
        loaded.prefixes,
        TRANSCRIPT,
        [loaded.prefixes[TRANSCRIPT][0], values, *loaded.prefixes[TRANSCRIPT][2:]],
    )
    monkeypatch.setattr(model, "LanguageModel", lambda: loaded)
    with pytest.raises(UnavailableError, match="self-test"):
        model._checked_model.__wrapped__()
