"""LPIPS (Zhang et al., 2018), version 0.1 on VGG-16: a learned distance between two pictures' deep features."""

import numpy as np

from semlink.core.arrays import Array
from semlink.core.reply import Reply
from semlink.metrics.base import Metric
from semlink.models.checkpoints import VGG
from semlink.models.graphs import ARTEFACTS
from semlink.plugins.registry import register
from semlink.sources.image import vgg

FOLDER = ARTEFACTS / "lpips"


@register
class Lpips(Metric):
    """0 for the same picture, and about 0.7 for an unrelated one."""

    name = "lpips"
    label = "LPIPS (VGG)"
    better = "lower"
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
    if min(a.shape[:2]) < vgg.LEAST_SIDE:
        return None
    stages = [_Stage(FOLDER, n, len(a) >> n, len(layers)) for n, layers in enumerate(vgg.STAGES)]
    vgg.compare(a, b, stages)
    return sum(stage.distance for stage in stages)


class _Stage(vgg.Stage):
    distance = 0.0
    """The mean over its places."""

    def gather(self, outputs: list[Array], new: slice) -> Array:
        features, distances = outputs
        self.distance += float(distances[new].mean(axis=1, dtype=np.float64).sum()) / self.height
        return _max_pool(features[:, :, new])


def _max_pool(features: Array) -> Array:
    """2×2. An odd last row or column is dropped."""
    rows = np.maximum(features[:, :, :-1:2], features[:, :, 1::2])
    return np.maximum(rows[..., :-1:2], rows[..., 1::2])
