"""The little that counting needs of an ONNX file. Serving has no `onnx` package, so this reads its protobuf."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

# The numbers of fields and types in onnx.proto.
MODEL_GRAPH = 7
GRAPH_NODE, GRAPH_INITIALIZER = 1, 5
NODE_INPUT, NODE_NAME, NODE_ATTRIBUTE = 1, 3, 5
ATTRIBUTE_NAME, ATTRIBUTE_STRING, ATTRIBUTE_GRAPH = 1, 4, 6
TENSOR_DIMS, TENSOR_TYPE, TENSOR_NAME = 1, 2, 8
WEIGHT_TYPES = {1, 2, 3, 10, 11, 16}
"""The floats, and 8-bit integers. Wider integers are shapes and indices."""
STATISTICS = (b"running_mean", b"running_var")
"""Batch normalisation's, which torch does not count as parameters."""
VARINT, DELIMITED, FIXED_BYTES = 0, 2, {1: 8, 5: 4}
"""Protobuf's wire types."""

Message = dict[int, list[Any]]


class OnnxFile:
    """Of a model that ONNX Runtime has loaded, and so is sound."""

    def __init__(self, content: bytes) -> None:
        self._graphs = list(_with_subgraphs(_message(memoryview(content))[MODEL_GRAPH][0]))
        self._nodes = [node for graph in self._graphs for node in map(_message, graph[GRAPH_NODE])]

    def num_parameters(self) -> int:
        """The values of the weights that some node reads, whether the file holds them or only names them."""
        read = {bytes(name) for node in self._nodes for name in node[NODE_INPUT]}
        return sum(
            math.prod(_integers(tensor[TENSOR_DIMS]))
            for graph in self._graphs
            for tensor in map(_message, graph[GRAPH_INITIALIZER])
            if (name := bytes(tensor[TENSOR_NAME][0])) in read
            and not name.endswith(STATISTICS)
            and tensor[TENSOR_TYPE][0] in WEIGHT_TYPES
        )

    def equations(self) -> dict[str, str]:
        """Each Einsum node's, by the node's name."""
        return {
            str(name, "utf-8"): str(attribute[ATTRIBUTE_STRING][0], "utf-8")
            for node in self._nodes
            for attribute in map(_message, node[NODE_ATTRIBUTE])
            if attribute[ATTRIBUTE_NAME] == [b"equation"]
            for name in node[NODE_NAME]
        }


def _with_subgraphs(content: memoryview) -> Iterator[Message]:
    yield (graph := _message(content))
    for node in map(_message, graph[GRAPH_NODE]):
        for attribute in map(_message, node[NODE_ATTRIBUTE]):
            for subgraph in attribute[ATTRIBUTE_GRAPH]:
                yield from _with_subgraphs(subgraph)


def _message(content: memoryview) -> Message:
    """Each field's values, by its number: integers, or else their bytes."""
    fields: Message = defaultdict(list)
    while content:
        tag, content = _varint(content)
        number, wire_type = divmod(tag, 8)
        value, content = (
            _varint(content) if wire_type in (VARINT, DELIMITED) else (FIXED_BYTES[wire_type], content)
        )
        if wire_type == VARINT:
            fields[number].append(value)
        else:
            fields[number].append(content[:value])
            content = content[value:]
    return fields


def _integers(values: list[Any]) -> Iterator[int]:
    """A repeated field's, which a writer may have packed."""
    for value in values:
        if isinstance(value, int):
            yield value
        while isinstance(value, memoryview) and value:
            integer, value = _varint(value)
            yield integer


def _varint(content: memoryview) -> tuple[int, memoryview]:
    """The integer at the start, and the rest."""
    length = next(place for place, byte in enumerate(content, 1) if byte < 0x80)
    return sum((byte & 0x7F) << 7 * place for place, byte in enumerate(content[:length])), content[length:]
