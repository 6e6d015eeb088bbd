"""Parameters and multiply-adds, against torch's own counts of the same modules."""

import numpy as np
import onnx
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper
from torch import nn

from semlink.models.counting import count
from semlink.models.graphs import open_graph, recording_runs
from semlink.models.onnx_file import OnnxFile
from semlink.torch.converting import by_export, by_tracing
from torch_counts import by_torch


class Attention(nn.Module):
    def __init__(self, product):
        super().__init__()
        self.qkv, self.product = nn.Linear(12, 36), product

    def forward(self, x):
        return self.product(*self.qkv(x).unflatten(-1, (3, 2, 6)).permute(2, 0, 3, 1, 4))


class FirstOutput(nn.Module):
    def __init__(self, layer, copies=1):
        super().__init__()
        self.layer, self.copies = layer, copies

    def forward(self, x):
        return self.layer(*[x] * self.copies)[0]


def by_einsum(q, k, v):
    return torch.einsum("...ij,...jd->...id", torch.einsum("bhid,bhjd->bhij", q, k).softmax(-1), v)


def twice():
    return nn.Sequential(layer := nn.Conv2d(4, 4, 3), nn.ReLU(), layer)


LAYERS = {
    "convolution": (lambda: nn.Conv2d(4, 6, (3, 5), stride=2, padding=1, dilation=2), (1, 4, 19, 23)),
    "grouped": (lambda: nn.Conv1d(4, 6, 3, groups=2), (2, 4, 19)),
    "transposed": (lambda: nn.ConvTranspose2d(4, 6, 5, 2, 2, 1, groups=2), (1, 4, 7, 9)),
    "linear": (lambda: nn.Linear(5, 7), (3, 5)),
    "linear on tokens": (lambda: nn.Linear(5, 7), (2, 3, 5)),
    "shared": (twice, (1, 4, 9, 9)),
    "batch norm": (lambda: nn.Sequential(nn.BatchNorm2d(4), nn.Conv2d(4, 2, 1)), (1, 4, 5, 5)),
    "attention": (lambda: Attention(nn.functional.scaled_dot_product_attention), (2, 5, 12)),
    "einsum": (lambda: Attention(by_einsum), (2, 5, 12)),
    "multi-head": (lambda: FirstOutput(nn.MultiheadAttention(12, 3), 3), (5, 2, 12)),
}


def counted(path, *inputs):
    graph = open_graph(path, threads=1)
    with recording_runs(runs := []):
        for x in inputs:
            graph.run(None, {"x": np.asarray(x)})
    return count(runs)


def as_if_trained(module):
    """An exporter keeps one copy of equal tensors, such as untrained biases."""
    torch.manual_seed(0)
    for parameter in module.parameters():
        nn.init.normal_(parameter, std=0.1)
    return module.eval()


@pytest.mark.parametrize("exporter", [by_tracing, pytest.param(by_export, marks=pytest.mark.slow)])
@pytest.mark.parametrize("layer", LAYERS)
def test_each_kind_of_layer_counts_as_in_torch(tmp_path, layer, exporter):
    make, shape = LAYERS[layer]
    module, x = as_if_trained(make()), torch.ones(shape)
    (path := tmp_path / "layer.onnx").write_bytes(exporter(module, {"x": x}, ["y"], []))
    found = counted(path, x)
    assert (found.parameters, found.multiply_adds) == by_torch(module, x) and not found.uncounted


def test_a_recurrent_layer_uses_each_weight_once_a_step(tmp_path):
    module, x = as_if_trained(FirstOutput(nn.GRU(5, 7, bidirectional=True))), torch.ones(11, 1, 5)
    (path := tmp_path / "layer.onnx").write_bytes(by_tracing(module, {"x": x}, ["y"], []))
    found = counted(path, x)
    assert (found.parameters, found.multiply_adds) == by_torch(module, x)


def test_every_run_counts_at_its_own_size_and_the_parameters_once(tmp_path):
    module, inputs = as_if_trained(nn.Conv2d(2, 3, 3)), [torch.ones(1, 2, n, 5) for n in (4, 9, 4, 4, 6, 9)]
    (path := tmp_path / "layer.onnx").write_bytes(by_tracing(module, {"x": inputs[0]}, ["y"], ["x", "y"]))
    found = counted(path, *inputs)
    assert found.parameters == 57 and found.multiply_adds == sum(by_torch(module, x)[1] for x in inputs)


def model_of(nodes, initializers, input_type=TensorProto.FLOAT, output_type=TensorProto.FLOAT):
    x, y = (
        helper.make_tensor_value_info("x", input_type, None),
        helper.make_tensor_value_info("y", output_type, None),
    )
    graph = helper.make_graph(nodes, "graph", [x], [y], initializers)
    return helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)])


def test_a_product_of_integers_counts_as_any_other(tmp_path):
    weights = numpy_helper.from_array(np.ones((3, 4), np.uint8), "w")
    node = helper.make_node("MatMulInteger", ["x", "w"], ["y"])
    onnx.save(model_of([node], [weights], TensorProto.UINT8, TensorProto.INT32), tmp_path / "integer.onnx")
    found = counted(tmp_path / "integer.onnx", np.ones((2, 3), np.uint8))
    assert (found.parameters, found.multiply_adds, found.uncounted) == (12, 24, [])


def test_an_operator_that_cannot_be_counted_is_named(tmp_path):
    values = {"w": np.ones((3, 4), np.uint8), "scale": np.float32(1), "zero": np.uint8(0)}
    constants = [numpy_helper.from_array(np.asarray(value), name) for name, value in values.items()]
    node = helper.make_node("QLinearMatMul", ["x", "scale", "zero", "w", *["scale", "zero"] * 2], ["y"])
    onnx.save(model_of([node], constants, TensorProto.UINT8, TensorProto.UINT8), tmp_path / "integer.onnx")
    found = counted(tmp_path / "integer.onnx", np.ones((2, 3), np.uint8))
    assert (found.multiply_adds, found.uncounted) == (0, ["QLinearMatMul"])


TENSORS = st.tuples(
    st.lists(st.sampled_from([0, 1, 3, 130]), max_size=2),
    st.sampled_from(["float32", "float16", "int8", "int64"]),
    st.booleans(),
)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(TENSORS, max_size=5), st.booleans())
def test_parameters_are_the_weights_that_are_read_even_in_a_branch(tensors, in_a_branch):
    arrays = {f"é{n}": (np.zeros(shape, dtype), read) for n, (shape, dtype, read) in enumerate(tensors)}
    node = helper.make_node(
        "LeakyRelu", [name for name, (_, read) in arrays.items() if read], ["y"], alpha=0.5
    )
    model = model_of([node], [numpy_helper.from_array(array, name) for name, (array, _) in arrays.items()])
    if in_a_branch:
        model = model_of([helper.make_node("If", ["x"], ["y"], then_branch=model.graph)], [])
    expected = sum(array.size for array, read in arrays.values() if read and array.dtype != np.int64)
    assert OnnxFile(model.SerializeToString()).num_parameters() == expected
