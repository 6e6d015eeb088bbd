"""VGG-16's five stages, on which LPIPS and DISTS compare two pictures.

Each stage is a graph, and the pictures flow through them in strips of rows. So the result is that of one pass over
the whole pictures, and the memory does not grow with their height.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from threading import Lock

import numpy as np
from onnxruntime import InferenceSession

from semlink.core.arrays import Array
from semlink.core.cancellation import stop_if_abandoned
from semlink.models.checkpoints import VGG
from semlink.models.graphs import open_graph

STAGES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
"""The checkpoint's numbers for each stage's 3×3 convolutions. Pooling halves the sides between two stages."""
LEAST_SIDE = 1 << (len(STAGES) - 1)
"""A smaller picture does not fill one place of the last stage."""
STRIP_PIXELS, LEAST_STRIP_ROWS = 50_000, 16
_LOADING = Lock()


class Stage(ABC):
    """Gathers a metric's sums over one stage's features, while they pass through."""

    def __init__(self, folder: Path, number: int, height: int, reach: int) -> None:
        """A row of its `height` is final once the `reach` rows on each side of it have been seen with it."""
        with _LOADING:  # threads that arrive together must not each download the weights
            self.session = _open(folder, number)
        self.height, self.reach = height, reach

    @abstractmethod
    def gather(self, outputs: list[Array], new: slice) -> Array:
        """Add up the `new` rows of the graph's outputs, and return those rows' pooled features."""

    def run(self, strips: Iterable[Array], strip_rows: int) -> Iterator[Array]:
        """Both pictures' strips, float32 [2, channels, rows, columns], to those for the next stage."""
        held: list[Array] = []
        top = done = end = 0
        for strip in strips:
            held.append(strip)
            end += strip.shape[2]
            final = end if end == self.height else (end - self.reach) // 2 * 2
            if end < self.height and final - done < strip_rows - 2 * self.reach:
                continue
            stop_if_abandoned()
            inputs = np.concatenate(held, axis=2)
            pooled = self.gather(self.session.run(None, {"inputs": inputs}), slice(done - top, final - top))
            held = [inputs[:, :, final - self.reach - top :].copy()]
            top, done = final - self.reach, final
            yield pooled


def compare(a: Array, b: Array, stages: Iterable[Stage]) -> None:
    """Pass two pictures of uint8 [H, W, 3] through the stages."""
    height, width = a.shape[:2]
    rows = max(STRIP_PIXELS // width, LEAST_STRIP_ROWS)
    strips: Iterable[Array] = (
        np.stack([a[top : top + rows], b[top : top + rows]]).transpose(0, 3, 1, 2).astype(np.float32)
        for top in range(0, height, rows)
    )
    for stage in stages:
        strips = stage.run(strips, rows)
    for _ in strips:  # drawing the last stage's strips drives every stage
        pass


def graph_file(number: int) -> str:
    return f"stage{number + 1}.onnx"


@cache
def _open(folder: Path, number: int) -> InferenceSession:
    return open_graph(folder / graph_file(number), VGG, tuple(f"features.{n}." for n in STAGES[number]))
