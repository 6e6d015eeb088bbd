"""SmolLM2 as an ONNX graph in which every tensor is an integer.

Integer sums do not depend on their order, so the graph gives the same output on any CPU, with any number of
threads and under any of a runtime's optimisations. Two more rules keep that true of real kernels:

- A matrix product takes each activation as two digits of 7 bits. Without VNNI, x86 adds pairs of products in
  16 bits with saturation, and 2 · 127 · 127 fits.
- A sum or a maximum over an axis stays below 2⁵³, since a runtime may take it in doubles.

The exponential, the sigmoid and the rotary angles are tables in the graph, and the square root is Newton's.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from scipy.special import expit

from semlink.core.arrays import Array
from semlink.schemes.text.shape import (
    HEAD_WIDTH,
    HEADS,
    HIDDEN_WIDTH,
    KEY_HEADS,
    LAYERS,
    MAX_POSITIONS,
    NORM_EPSILON,
    ONE,
    ROPE_BASE,
    SCALE_ONE,
    WIDTH,
)

DIGIT = 128
PEAK = 8000
"""The largest activation of a row becomes at most this, which two digits hold."""
TABLE_STEPS = 256
"""Entries for each unit of a table's argument."""
EXP_ONE, EXP_RANGE = 1 << 30, 22
SIGMOID_ONE, SIGMOID_RANGE = 1 << 12, 10
ROTATION_ONE = 1 << 14
ROOT_ONE, FIRST_ROOT, NEWTON_STEPS = 64, PEAK // 6, 6
HIDDEN = 1 << 50
"""Taken from the attention score of a later position."""


class _Builder:
    """ONNX's operators as methods. An operand is a tensor's name, or integers."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: dict[tuple[Any, ...], TensorProto] = {}

    def __getattr__(self, operator: str) -> Any:
        def add(*operands: Any, name: str = "", **attributes: Any) -> str:
            inputs = [each if isinstance(each, str) else self._constant(each) for each in operands]
            output = name or f"t{len(self.nodes):x}"
            self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
            return output

        return add

    def _constant(self, values: Any) -> str:
        array = np.asarray(values)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self.constants:
            self.constants[key] = numpy_helper.from_array(array, f"c{len(self.constants)}")
        return self.constants[key].name

    def part(self, x: str, start: int, end: int, axis: int = -1) -> str:
        return self.Slice(x, [start], [end], [axis])

    def look_up(self, table: Array, index: str) -> str:
        """An index past either end takes that end. GatherElements is several times faster than Gather."""
        flat = self.Reshape(self.Clip(index, 0, len(table) - 1), [-1])
        return self.Reshape(self.GatherElements(table.astype(np.int64), flat), self.Shape(index))


def _row_step(g: _Builder, x: str) -> str:
    """The divisor that brings each row within ±PEAK."""
    return g.Add(g.Div(g.ReduceMax(g.Abs(x), [-1]), PEAK), 1)


def _linear(g: _Builder, x: str, matrix: str) -> str:
    step = _row_step(g, x)
    levels = g.Div(g.Add(x, g.Div(g.Mul(step, DIGIT * (DIGIT + 1) + 1), 2)), step)  # rounded, and offset
    high = g.Div(levels, DIGIT)
    digits = g.Concat(high, g.Sub(levels, g.Mul(high, DIGIT)), axis=0)
    products = g.MatMulInteger(g.Cast(digits, to=TensorProto.UINT8), matrix, np.uint8(DIGIT // 2))
    sums = g.Add(g.Mul(g.part(products, 0, 1, 0), np.int32(DIGIT)), g.part(products, 1, 2, 0))
    return g.Div(g.Mul(g.Mul(g.Cast(sums, to=TensorProto.INT64), step), f"{matrix}.scale"), SCALE_ONE)


def _rms_norm(g: _Builder, x: str, gains: str) -> str:
    step = _row_step(g, x)
    levels = g.Div(x, step)
    energy = g.Div(g.Mul(g.ReduceSum(g.Mul(levels, levels), [-1]), ROOT_ONE**2), WIDTH)
    square = g.Add(energy, g.Div(round(NORM_EPSILON * (ONE * ROOT_ONE) ** 2), g.Mul(step, step)))
    root: Any = FIRST_ROOT * ROOT_ONE
    for _ in range(NEWTON_STEPS):
        root = g.Div(g.Add(root, g.Div(square, root)), 2)
    return g.Div(g.Mul(x, gains), g.Div(g.Mul(root, step), ROOT_ONE))


def _exponentials(g: _Builder, scores: str, one: int) -> str:
    """EXP_ONE · exp(score − the row's greatest), for scores in which `one` stands for 1."""
    table = np.rint(EXP_ONE * np.exp(-np.arange(EXP_RANGE * TABLE_STEPS) / TABLE_STEPS))
    return g.look_up(table, g.Div(g.Sub(g.ReduceMax(scores, [-1]), scores), one // TABLE_STEPS))


def _attention(g: _Builder, x: str, layer: int) -> str:
    """Keys and values are [key head, position, width]. A key head's queries are stacked along the positions."""
    heads = g.Transpose(
        g.Reshape(_linear(g, x, f"{layer}.qkv"), [-1, HEADS + 2 * KEY_HEADS, HEAD_WIDTH]), perm=[1, 0, 2]
    )
    plain = g.part(heads, 0, HEADS + KEY_HEADS, 0)
    swapped = g.Concat(g.part(plain, HEAD_WIDTH // 2, HEAD_WIDTH), g.part(plain, 0, HEAD_WIDTH // 2), axis=-1)
    rotated = g.Div(g.Add(g.Mul(plain, "cosines"), g.Mul(swapped, "sines")), ROTATION_ONE)
    own = {
        "keys": g.part(rotated, HEADS, HEADS + KEY_HEADS, 0),
        "values": g.part(heads, -KEY_HEADS, HEADS + 2 * KEY_HEADS, 0),
    }
    keys, values = (
        g.Concat(f"{part}.{layer}", own[part], axis=1, name=f"all_{part}.{layer}") for part in own
    )
    queries = g.Reshape(g.part(rotated, 0, HEADS, 0), [KEY_HEADS, -1, HEAD_WIDTH])
    scores = g.Transpose(g.MatMul(keys, g.Transpose(queries, perm=[0, 2, 1])), perm=[0, 2, 1])
    weights = _exponentials(g, g.Sub(scores, "mask"), ONE * ONE * round(HEAD_WIDTH**0.5))
    heard = g.Reshape(g.Div(g.MatMul(weights, values), g.ReduceSum(weights, [-1])), [HEADS, -1, HEAD_WIDTH])
    return _linear(g, g.Reshape(g.Transpose(heard, perm=[1, 0, 2]), [1, -1, WIDTH]), f"{layer}.out")


def _mlp(g: _Builder, x: str, layer: int) -> str:
    both, middle = _linear(g, x, f"{layer}.gate_up"), SIGMOID_RANGE * TABLE_STEPS
    gate, up = g.part(both, 0, HIDDEN_WIDTH), g.part(both, HIDDEN_WIDTH, 2 * HIDDEN_WIDTH)
    table = np.rint(SIGMOID_ONE * expit(np.arange(-middle, middle + 1) / TABLE_STEPS))
    sigmoid = g.look_up(table, g.Add(g.Div(gate, ONE // TABLE_STEPS), middle))
    return _linear(g, g.Div(g.Mul(g.Mul(gate, sigmoid), up), ONE * SIGMOID_ONE), f"{layer}.down")


def _positions(g: _Builder) -> None:
    """What every layer needs to know of the tokens' positions."""
    frequencies = float(ROPE_BASE) ** -(np.arange(0, HEAD_WIDTH, 2) / HEAD_WIDTH)
    angles = np.outer(np.arange(MAX_POSITIONS), frequencies)
    cosines, sines = (np.rint(ROTATION_ONE * each(angles)).astype(np.int16) for each in (np.cos, np.sin))
    for name, halves in (("cosines", [cosines, cosines]), ("sines", [-sines, sines])):
        g.Cast(g.Gather(np.hstack(halves), "positions"), to=TensorProto.INT64, name=name)
    every = g.Range(0, g.Add(g.ReduceMax("positions", keepdims=0), 1), 1)
    later = g.Clip(g.Sub(every, g.Unsqueeze(g.Tile("positions", [HEADS // KEY_HEADS]), [1])), 0, 1)
    g.Mul(later, HIDDEN, name="mask")


def write_graph(weights: dict[str, Array], path: Path) -> None:
    """From embedded tokens, and the keys and values before them, to each next token's frequency.

    The graph names the weights, and does not hold them.
    """
    g, stream = _Builder(), "embedded"
    _positions(g)
    for layer in range(LAYERS):
        stream = g.Add(stream, _attention(g, _rms_norm(g, stream, f"{layer}.attention_norm"), layer))
        stream = g.Add(stream, _mlp(g, _rms_norm(g, stream, f"{layer}.mlp_norm"), layer))
    logits = _linear(g, _rms_norm(g, stream, "norm"), "embedding")
    g.Identity(_exponentials(g, logits, ONE), name="frequencies")
    cached = [f"{part}.{layer}" for layer in range(LAYERS) for part in ("keys", "values")]
    inputs: dict[str, list[Any]] = {"embedded": [1, "tokens", WIDTH], "positions": ["tokens"]}
    inputs |= {name: [KEY_HEADS, "past", HEAD_WIDTH] for name in cached}
    outputs: dict[str, list[Any]] = {"frequencies": [1, "tokens", weights["embedding"].shape[1]]}
    outputs |= {f"all_{name}": [KEY_HEADS, "present", HEAD_WIDTH] for name in cached}
    typed_inputs, typed_outputs = (
        [helper.make_tensor_value_info(n, TensorProto.INT64, s) for n, s in end.items()]
        for end in (inputs, outputs)
    )
    initialisers = [*g.constants.values(), *(_external(name, each) for name, each in weights.items())]
    graph = helper.make_graph(g.nodes, "smollm2", typed_inputs, typed_outputs, initialisers)
    path.write_bytes(
        helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9
        ).SerializeToString()
    )


def _external(name: str, array: Array) -> TensorProto:
    kind = helper.np_dtype_to_tensor_dtype(array.dtype)
    tensor = TensorProto(name=name, dims=array.shape, data_type=kind, data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="checkpoint")
    return tensor
