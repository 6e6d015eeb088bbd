"""The learned filters at rx: small convolutional networks that take out part of a decoded picture's error."""

from functools import cache

import numpy as np
import onnxruntime as ort

from semlink.core.arrays import Array
from semlink.core.cancellation import stop_if_abandoned
from semlink.models.graphs import ARTEFACTS, open_graph
from semlink.models.sweep_graphs import sweeps_own

SIZES = ("large", "small")
"""The values of the field `filter`."""
STRIDE = 2
"""The networks work on cells of 2×2 pixels."""
REACH = 56
"""No pixel further away than this changes a filter's result, so tiles that overlap by it leave no seam.

It and `TILE` are multiples of 4, as the large filters also have cells of 4×4."""
TILE = 768


def graph_of(mode: str, size: str) -> str:
    """The path among the artefacts of the digital or the analog mode's filter."""
    return f"picture/{mode}_filter_{size}.onnx"


@cache
def session(graph: str) -> ort.InferenceSession:
    return open_graph(ARTEFACTS / graph)


def restore(pixels: Array, error: Array | float, graph: str) -> Array:
    """[H, W, 3] from 0 to 255, and the RMS error that each pixel is expected to have, to uint8 [H, W, 3].

    `graph` is the filter's path among the artefacts.
    """
    height, width = pixels.shape[:2]
    error = np.broadcast_to(np.float32(error), (height, width))
    restored = np.empty(pixels.shape, np.uint8)
    for top in range(0, height, TILE):
        for left in range(0, width, TILE):
            stop_if_abandoned()
            above, before = min(top, REACH), min(left, REACH)
            window = np.s_[top - above : top + TILE + REACH, left - before : left + TILE + REACH]
            tile = restored[top : top + TILE, left : left + TILE]
            tile[:] = _run(pixels[window], error[window], graph)[above:, before:][
                : len(tile), : tile.shape[1]
            ]
    return restored


def _run(pixels: Array, error: Array, graph: str) -> Array:
    padding = [(0, -side % STRIDE) for side in error.shape]
    planes = np.pad(pixels.transpose(2, 0, 1).astype(np.float32), [(0, 0), *padding], "edge")
    inputs = {"pixels": planes[None], "error": np.ascontiguousarray(error[None, None, ::STRIDE, ::STRIDE])}
    own = sweeps_own(graph, lambda threads: open_graph(ARTEFACTS / graph, threads=threads))
    return (own or session(graph)).run(None, inputs)[0][0].round().clip(0, 255).transpose(1, 2, 0)
