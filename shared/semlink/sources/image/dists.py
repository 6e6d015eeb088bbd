"""DISTS (Ding, Ma, Wang and Simoncelli, 2020): how two pictures differ in texture and in structure.

For each of 1,475 maps x and y, which are the pictures' colours and the features of VGG-16's five stages,

    DISTS = 1 − Σ α (2 μx μy + c) / (μx² + μy² + c) − Σ β (2 σxy + c) / (σx² + σy² + c)
          = Σ α (μx − μy)² / (μx² + μy² + c) + Σ β var(x − y) / (σx² + σy² + c),

since the learned α and β sum to 1 together. The second form loses no digits, and is 0 for the same picture.
"""

from functools import cache
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from semlink.core.arrays import Array
from semlink.core.reply import Reply
from semlink.metrics.base import Metric
from semlink.models.checkpoints import VGG
from semlink.models.graphs import ARTEFACTS
from semlink.plugins.registry import register
from semlink.sources.image import vgg

FOLDER = ARTEFACTS / "dists"
WEIGHTS_FILE = "weights.safetensors"
STABILISER = 1e-6
"""The paper's c₁ and c₂."""
REACH = 4
"""Rows, for up to three convolutions and the pooling. It is even, so that each strip pools on the picture's grid."""


@register
class Dists(Metric):
    """0 for the same picture, and about 0.4 for an unrelated one."""

    name = "dists"
    label = "DISTS"
    opt_in = True
    least = 0
    better = "lower"
    rank = 24

    @classmethod
    def own_fingerprint(cls) -> dict[str, str]:
        return {VGG.repo: VGG.sha256}

    def measure(self, sent: Array, received: Array, reply: Reply) -> float | None:
        return dists(sent, received)


def dists(a: Array, b: Array) -> float | None:
    """The distance between two pictures of uint8 [H, W, 3], not resized, or None if a side is below 16 pixels."""
    if min(a.shape[:2]) < vgg.LEAST_SIDE:
        return None
    stages = [_Stage(FOLDER, n, -(-len(a) >> n), REACH) for n in range(len(vgg.STAGES))]
    vgg.compare(a, b, stages)
    means, squares = np.concatenate([stage.moments for stage in stages], axis=2)
    (mean_x, mean_y, mean_error), (variance_x, variance_y, variance_error) = means, squares - means**2
    texture = mean_error**2 / (mean_x**2 + mean_y**2 + STABILISER)
    structure = variance_error / (variance_x + variance_y + STABILISER)
    weights = _weights(FOLDER)
    return float(weights["alpha"] @ texture + weights["beta"] @ structure)


class _Stage(vgg.Stage):
    moments: Array = np.zeros(())
    """The mean and the mean square of x, y and x − y: float64 [2, 3, maps]."""

    def gather(self, outputs: list[Array], new: slice) -> Array:
        by_row, pooled = outputs
        means, variances = by_row[..., new].astype(np.float64)
        self.moments = self.moments + np.stack([means, variances + means**2]).sum(axis=3) / self.height
        return pooled[:, :, new.start // 2 : (new.stop + 1) // 2]


@cache
def _weights(folder: Path) -> dict[str, Array]:
    return load_file(folder / WEIGHTS_FILE)
