"""`decoder=gan`: a small network of our own, trained with MSE and adversarial losses, that retouches a tile."""

from functools import cache

import numpy as np
from onnxruntime import InferenceSession

from semlink.core.arrays import Array
from semlink.models.graphs import open_graph
from semlink.schemes.carrier.fitted import FOLDER
from semlink.schemes.carrier.grid import join, split

REFINER_FILE = "refiner.onnx"


@cache
def session() -> InferenceSession:
    return open_graph(FOLDER / REFINER_FILE)


def refine(patches: Array, places: Array) -> Array:
    """Patches [196, 16, 16, 3], of which those at `places` were visible, to the same retouched."""
    picture = session().run(None, {"planes": planes_of(patches, places)[None]})[0][0]
    return split(255 * (picture.transpose(1, 2, 0) + 0.5))


def planes_of(patches: Array, places: Array) -> Array:
    """The network's input, float32 [4, 224, 224]: R, G and B from −0.5 to 0.5, and 1 where MAE inpainted."""
    holes = np.ones((*patches.shape[:3], 1), np.float32)
    holes[places] = 0
    planes = join(np.concatenate([patches.clip(0, 255) / 255 - 0.5, holes], axis=3))
    return np.ascontiguousarray(planes.transpose(2, 0, 1), np.float32)
