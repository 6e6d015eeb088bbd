"""The parameters of ONNX graphs, and the multiply-adds of their runs.

As in papers, multiply-adds are those of convolutions and matrix products, and so of linear layers and attention.
Biases, activations and normalisations are left out. Each node's shapes come from ONNX Runtime's profile of a run.
"""

import json
import math
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnxruntime as ort

from semlink.core.arrays import Array, groups
from semlink.core.cancellation import stop_if_abandoned
from semlink.models.graphs import GraphRun, GraphSession
from semlink.models.onnx_file import OnnxFile

Shapes = list[list[int]]
_PRODUCTS = ("MatMul", "MatMulInteger")
_RECURRENT = ("LSTM", "GRU", "RNN")
MULTIPLY_ADDS: dict[str, Callable[[Shapes, Shapes], int]] = {
    "Conv": lambda inputs, outputs: math.prod(outputs[0] + inputs[1][1:]),
    "ConvTranspose": lambda inputs, _: math.prod(inputs[0] + inputs[1][1:]),
    **dict.fromkeys(_PRODUCTS, lambda inputs, outputs: math.prod(outputs[0]) * inputs[0][-1]),
    "Gemm": lambda inputs, outputs: math.prod(inputs[0]) * outputs[0][1],
} | dict.fromkeys(_RECURRENT, lambda inputs, _: math.prod(inputs[0][:2]) * sum(map(math.prod, inputs[1:3])))
"""For each operator, from the shapes of its inputs and outputs."""
OTHER_PRODUCTS = ("Conv", "MatMul", "Gemm", "Attention", "Einsum", "DFT", "STFT")
"""Any other operator with one of these in its name has products too, and is reported as not counted."""


@dataclass(frozen=True)
class Count:
    parameters: int
    multiply_adds: int
    uncounted: list[str]
    """The operators whose multiply-adds are missing."""


def count(runs: list[GraphRun]) -> Count:
    """A graph's parameters count once, however often it ran."""
    parameters, multiply_adds, uncounted = 0, 0, set[str]()
    for positions in groups(run.graph.path for run in runs).values():
        graph, inputs = runs[positions[0]].graph, [runs[position].inputs for position in positions]
        file = OnnxFile(graph.path.read_bytes())
        parameters += file.num_parameters()
        equations = file.equations()
        for (name, operator, shapes), repeats in _nodes_run(graph, inputs):
            if operator in MULTIPLY_ADDS:
                multiply_adds += repeats * MULTIPLY_ADDS[operator](*shapes)
            elif name in equations and len(shapes[0]) <= 2:
                multiply_adds += repeats * _einsum(equations[name], shapes[0])
            elif any(word in operator for word in OTHER_PRODUCTS):
                uncounted.add(operator)
    return Count(parameters, multiply_adds, sorted(uncounted))


def _nodes_run(
    graph: GraphSession, inputs: Iterable[dict[str, Array]]
) -> Iterator[tuple[tuple[str, str, tuple[Shapes, Shapes]], int]]:
    """Each node's name, operator and shapes, with how often it ran so. Inputs of one shape are run once."""
    by_shape = [(tuple(array.shape for array in given.values()), given) for given in inputs]
    repeats = Counter(shape for shape, _ in by_shape)
    options = ort.SessionOptions()
    # Fused nodes and packed weights would hide their shapes.
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.disable_prepacking", "1")
    with tempfile.TemporaryDirectory() as folder:
        options.enable_profiling, options.profile_file_prefix = True, str(Path(folder) / "profile")
        session = graph.reopen(options)
        for given in dict(by_shape).values():
            stop_if_abandoned()
            session.run(None, given)
        events = json.loads(Path(session.end_profiling()).read_bytes())
    times = list(repeats.values())
    for event in events:
        if event["name"] == "model_run":  # it follows its run's nodes
            times.pop(0)
        elif "output_type_shape" in (node := event["args"]) and times:
            shapes = _shapes(node["input_type_shape"]), _shapes(node["output_type_shape"])
            yield (event["name"].removesuffix("_kernel_time"), node["op_name"], shapes), times[0]


def _shapes(tensors: list[dict[str, Any]]) -> Shapes:
    return [shape for by_type in tensors for shape in by_type.values()]


def _einsum(equation: str, inputs: Shapes) -> int:
    """The product of the sizes of all its indices. With one operand, nothing is multiplied."""
    sizes: Counter[str | int] = Counter()
    for term, shape in zip(equation.replace(" ", "").partition("->")[0].split(","), inputs, strict=True):
        before, _, after = term.partition("...")
        indices = [*before, *range(len(before + after) - len(shape), 0), *after]
        sizes |= Counter(dict(zip(indices, shape, strict=True)))
    return math.prod(sizes.values()) if len(inputs) > 1 else 0
