"""A user's own semantic encoder: an ONNX graph from one picture to features of any width."""

from pathlib import Path
from typing import Literal

import numpy as np
from PIL import Image

from semlink.core.arrays import Array
from semlink.errors import InvalidInputError, PluginError, blaming
from semlink.models.graphs import open_graph
from semlink.plugins.calls import calling
from semlink.sources.image import images

MAX_FEATURES = 8192
"""The tuned transform is a square matrix of this side, and a plan numbers its bits in 16."""
Scaling = Literal["imagenet", "unit", "bytes"]
SCALINGS: dict[Scaling, tuple[Array, Array]] = {
    "imagenet": (255 * np.array([0.485, 0.456, 0.406]), 255 * np.array([0.229, 0.224, 0.225])),
    "unit": (np.zeros(3), np.full(3, 255)),
    "bytes": (np.zeros(3), np.ones(3)),
}
"""What is subtracted from R, G and B, and what they are then divided by, for a graph that takes floats."""
INPUT_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(uint8)": np.uint8}


class OwnEncoder:
    """Takes [1, 3, side, side] or [1, side, side, 3]. Its first output holds the features.

    That is [1, features], maps [1, features, height, width], or tokens [1, tokens, features].
    """

    def __init__(self, graph: Path, scaling: Scaling) -> None:
        self.graph, self.scaling = graph, scaling
        with blaming(f"the backbone {graph.name}", "loading"):
            self._session = open_graph(graph)
        inputs = self._session.get_inputs()
        shape = inputs[0].shape if len(inputs) == 1 and inputs[0].type in INPUT_TYPES else []
        self._colours_last = shape[3:] == [3]
        sizes = shape[1:3] if self._colours_last else shape[2:]
        sides = {side for side in sizes if isinstance(side, int)}
        if len(shape) != 4 or len(sides) > 1:
            found = ", ".join(f"{one.type} {one.shape}" for one in inputs)
            raise InvalidInputError(
                f"the backbone {graph.name} must take one square picture, [1, 3, side, side] or "
                f"[1, side, side, 3], of float or uint8; it takes {found}"
            )
        self._input, self.side = inputs[0], max(sides, default=images.TILE)

    def maps(self, image: Image.Image) -> Array:
        """float32 [features, places], of the picture's centre square."""
        pixels, dtype = images.render(image, self.side)[None], INPUT_TYPES[self._input.type]
        if dtype != np.uint8:
            mean, deviation = SCALINGS[self.scaling]
            pixels = ((pixels - mean) / deviation).astype(dtype)
        pixels = np.ascontiguousarray(pixels if self._colours_last else pixels.transpose(0, 3, 1, 2))
        with calling(f"the backbone {self.graph.name}", "its run"):
            output = np.asarray(self._session.run(None, {self._input.name: pixels})[0][0], np.float32)
        maps = output.T if output.ndim == 2 else np.atleast_1d(output).reshape(len(np.atleast_1d(output)), -1)
        if not 2 <= len(maps) <= MAX_FEATURES or not np.isfinite(maps).all():
            raise PluginError(
                f"the backbone {self.graph.name} must give 2 to {MAX_FEATURES:,} finite features; "
                f"its first output is {[1, *output.shape]}"
            )
        return maps
