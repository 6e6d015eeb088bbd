"""Stable Diffusion's autoencoder (Rombach et al., 2022), between a picture and its sketch.

A sketch has 7 values for each cell of 8×8 pixels: the autoencoder's latent, and the cell's mean colour. The colours
hold the drawn picture to the source's, from which noise in the latent would let it drift in blotches.
"""

import hashlib
import threading
from dataclasses import dataclass
from functools import cache

import numpy as np
import onnxruntime as ort
from PIL import Image
from scipy import ndimage

from semlink.core.arrays import Array
from semlink.core.cancellation import stop_if_abandoned
from semlink.core.memo import RecentArrays
from semlink.models.checkpoints import SD_VAE
from semlink.models.graphs import ARTEFACTS, open_graph
from semlink.plugins import calls
from semlink.schemes.generative.tiles import in_tiles

FOLDER = ARTEFACTS / "generative"
CELL, LATENT_PLANES, PLANES = 8, 4, 7
COLOUR_GAIN = 4
"""It gives the colours about the latent's variance."""
SMOOTHING = np.array([1, 2, 3, 2, 1], np.float32) / 9
"""Along each axis of the cells. Finer changes of colour are left to the decoder."""
POLL_S = 0.25

_sketches = RecentArrays(32 << 20)
"""By the picture's content, so that a sweep, or a request that is tried again, encodes it once."""
_RUNNING = threading.Lock()
"""A tile takes 2 GB and every core, so a process loads a half, or runs a tile, one at a time."""


@dataclass(frozen=True)
class Half:
    file: str
    prefixes: tuple[str, ...]
    """Of its tensors in the checkpoint."""

    def run(self, tile: Array) -> Array:
        while not _RUNNING.acquire(timeout=POLL_S):
            stop_if_abandoned()
        try:
            return _open(self).run(None, {"input": np.ascontiguousarray(tile[None], np.float32)})[0][0]
        finally:
            _RUNNING.release()


ENCODER = Half("autoencoder_encoder.onnx", ("encoder.", "quant_conv."))
DECODER = Half("autoencoder_decoder.onnx", ("decoder.", "post_quant_conv."))


@cache
def _open(half: Half) -> ort.InferenceSession:
    return open_graph(FOLDER / half.file, SD_VAE, half.prefixes, options=keeping_no_memory())


def keeping_no_memory() -> ort.SessionOptions:
    """A graph would otherwise hold on to the working memory of its largest run."""
    options = ort.SessionOptions()
    options.enable_cpu_mem_arena = options.enable_mem_pattern = False
    return options


def sketch_of(pixels: Array) -> Array:
    """uint8 [H, W, 3], in whole cells, to float32 [7, H/8, W/8]."""

    def encode(tile: Array) -> Array:
        planes = tile / np.float32(255)
        return np.concatenate([ENCODER.run(planes), _colours(planes)])

    _wait_apart()
    key = pixels.shape, hashlib.sha256(pixels.tobytes()).digest()
    return _sketches.made_once(key, lambda: in_tiles(encode, pixels.transpose(2, 0, 1), CELL, 1))


def draw(sketch: Array) -> Array:
    """A sketch to uint8 [H, W, 3]."""

    def decode(tile: Array) -> Array:
        planes = DECODER.run(tile[:LATENT_PLANES])
        drift = (_colours(planes) - tile[LATENT_PLANES:]) / COLOUR_GAIN
        for axis in (1, 2):
            drift = ndimage.convolve1d(drift, SMOOTHING, axis, mode="nearest")
        size = planes.shape[:0:-1]
        return planes - [Image.fromarray(each).resize(size, Image.Resampling.BILINEAR) for each in drift]

    _wait_apart()
    planes = in_tiles(decode, sketch, 1, CELL)
    return np.rint(255 * planes.clip(0, 1)).astype(np.uint8).transpose(1, 2, 0)


def _wait_apart() -> None:
    """In a service, give the shared worker back, as a plug-in does, so that no other scheme waits behind this one."""
    calls.admit.get()("the scheme generative")


def _colours(planes: Array) -> Array:
    """[3, H, W] in 0..1 to a sketch's last planes."""
    return COLOUR_GAIN * (planes.reshape(3, -1, CELL, planes.shape[2] // CELL, CELL).mean((2, 4)) - 0.5)
