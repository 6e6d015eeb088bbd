"""`decoder=gan`: our own small network, trained with a perceptual and an adversarial loss, gives a tile texture."""

from functools import cache

import numpy as np
from onnxruntime import InferenceSession

from semlink.core.arrays import Array
from semlink.models.graphs import open_graph
from semlink.schemes.carrier.fitted import FOLDER
from semlink.schemes.carrier.grid import join, split

FILES = {"gan": "refiner.onnx", "gan-0.2": "refiner-0.2.onnx"}
"""By `decoder`. Recordings of version 4 and earlier were made with the second, which changes little."""


@cache
def session(decoder: str) -> InferenceSession:
    return open_graph(FOLDER / FILES[decoder])


def refine(patches: Array, places: Array, decoder: str) -> Array:
    """Patches [196, 16, 16, 3], of which those at `places` were visible, to the same retouched."""
    picture = session(decoder).run(None, {"planes": planes_of(patches, places)[None]})[0][0]
    return split(255 * (picture.transpose(1, 2, 0) + 0.5))


def planes_of(patches: Array, places: Array) -> Array:
    """The network's input, float32 [4, 224, 224]: R, G and B from −0.5 to 0.5, and 1 where MAE inpainted."""
    holes = np.ones((*patches.shape[:3], 1), np.float32)
    holes[places] = 0
    planes = join(np.concatenate([patches.clip(0, 255) / 255 - 0.5, holes], axis=3))
    return np.ascontiguousarray(planes.transpose(2, 0, 1), np.float32)
