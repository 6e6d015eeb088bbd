"""LPIPS (Zhang et al., 2018), version 0.1 on VGG-16: a learned distance between two pictures' deep features.

Each of VGG's five stages is a graph, and a picture flows through them in strips of rows. So the result is that
of one pass over the whole picture, and the memory does not grow with its height.
"""

from collections.abc import Iterable, Iterator
from functools import cache
from threading import Lock

import numpy as np
from onnxruntime import InferenceSession

from semlink.core.arrays import Array
from semlink.core.cancellation import stop_if_abandoned
from semlink.core.reply import Reply
from semlink.metrics.base import Metric
from semlink.models.checkpoints import VGG
from semlink.models.graphs import ARTEFACTS, open_graph
from semlink.plugins.registry import register

FOLDER = ARTEFACTS / "lpips"
STAGES = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
"""The checkpoint's numbers for each stage's 3×3 convolutions. A 2×2 max-pool lies between two stages."""
LEAST_SIDE = 1 << (len(STAGES) - 1)
"""A smaller picture leaves the last stage nothing."""
STRIP_PIXELS, LEAST_STRIP_ROWS = 50_000, 16
_LOADING = Lock()


@register
class Lpips(Metric):
    """0 for the same picture, and about 0.7 for an unrelated one."""

    name = "lpips"
    label = "LPIPS (VGG)"
    opt_in = True
    least = 0
    rank = 23

    @classmethod
    def own_fingerprint(cls) -> dict[str, str]:
        return {VGG.repo: VGG.sha256}

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        return lpips(sent, received)


def lpips(a: Array, b: Array) -> float | None:
    """The distance between two pictures of uint8 [H, W, 3], or None if a side is below 16 pixels."""
    height, width = a.shape[:2]
    if min(height, width) < LEAST_SIDE:
        return None
    rows = max(STRIP_PIXELS // width, LEAST_STRIP_ROWS)
    strips: Iterable[Array] = (
        np.stack([a[top : top + rows], b[top : top + rows]]).transpose(0, 3, 1, 2).astype(np.float32)
        for top in range(0, height, rows)
    )
    stages = [_Stage(number, height >> number, rows) for number in range(len(STAGES))]
    for stage in stages:
        strips = stage.run(strips)
    for _ in strips:  # drawing the last stage's strips drives every stage
        pass
    return sum(stage.distance for stage in stages)


def graph_file(number: int) -> str:
    return f"stage{number + 1}.onnx"


class _Stage:
    """Adds up one stage's mean distance, while its features pass through."""

    def __init__(self, number: int, height: int, strip_rows: int) -> None:
        with _LOADING:  # threads that arrive together must not each download the weights
            self.session = _open(number)
        self.height, self.strip_rows, self.reach = height, strip_rows, len(STAGES[number])
        self.distance = 0.0

    def run(self, strips: Iterable[Array]) -> Iterator[Array]:
        """Both pictures' strips, float32 [2, channels, rows, columns], to those for the next stage.

        A row is final once the `reach` rows on each side of it have been seen with it.
        """
        held: list[Array] = []
        top = done = end = 0
        for strip in strips:
            held.append(strip)
            end += strip.shape[2]
            final = end if end == self.height else (end - self.reach) // 2 * 2
            if end < self.height and final - done < self.strip_rows - 2 * self.reach:
                continue
            stop_if_abandoned()
            inputs = np.concatenate(held, axis=2)
            features, distances = self.session.run(None, {"inputs": inputs})
            new = slice(done - top, final - top)
            self.distance += float(distances[new].mean(axis=1, dtype=np.float64).sum()) / self.height
            held = [inputs[:, :, final - self.reach - top :].copy()]
            top, done = final - self.reach, final
            yield _max_pool(features[:, :, new])


def _max_pool(features: Array) -> Array:
    """2×2. An odd last row or column is dropped."""
    rows = np.maximum(features[:, :, :-1:2], features[:, :, 1::2])
    return np.maximum(rows[..., :-1:2], rows[..., 1::2])


@cache
def _open(number: int) -> InferenceSession:
    return open_graph(FOLDER / graph_file(number), VGG, tuple(f"features.{n}." for n in STAGES[number]))
