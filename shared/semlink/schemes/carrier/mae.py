"""The pretrained masked autoencoder (He et al., 2022), for any number of visible patches.

It draws no mask of its own, and the encoder is never handed a masked pixel. Each graph loads on its own,
so tx holds the encoder alone.
"""

from functools import cache
from threading import Lock

import numpy as np
from onnxruntime import InferenceSession

from semlink.core.arrays import Array
from semlink.core.cancellation import stop_if_abandoned
from semlink.models.checkpoints import MAE
from semlink.models.graphs import open_graph
from semlink.schemes.carrier.fitted import FOLDER
from semlink.schemes.carrier.grid import PATCHES, tile_members

WIDTH = 768
"""The numbers in one latent."""
ENCODER_FILE = "mae_encoder.onnx"
DECODER_FILE = "mae_decoder.onnx"

_LOADING = Lock()
"""Requests that arrive together must not each load a copy of the weights."""


@cache
def _open(file: str, prefix: str) -> InferenceSession:
    return open_graph(FOLDER / file, MAE, (prefix,))


def encoder() -> InferenceSession:
    with _LOADING:
        return _open(ENCODER_FILE, "vit.")


def decoder() -> InferenceSession:
    with _LOADING:
        return _open(DECODER_FILE, "decoder.")


def encode(patches: Array, places: Array) -> Array:
    """Visible patches [n, 16, 16, 3] at `places` [n] of a tile, to latents float32 [1 + n, 768].

    Pixels run from 0 to 255, and n is at least 1. The first latent is the class token's.
    """
    stop_if_abandoned()
    inputs = {"patches": patches.astype(np.float32), "places": places.astype(np.int64)}
    return encoder().run(None, inputs)[0]


def decode(latents: Array, places: Array) -> Array:
    """Latents [1 + n, 768] and their `places` [n], to all of a tile's patches: float32 [196, 16, 16, 3]."""
    stop_if_abandoned()
    inputs = {"latents": latents.astype(np.float32), "tokens": restore_order(places)}
    return decoder().run(None, inputs)[0]


def restore_order(places: Array) -> Array:
    """For the class token and each patch, the row of its latent, or 1 + n for the mask token: int64 [197]."""
    tokens = np.full(1 + PATCHES, 1 + len(places), np.int64)
    tokens[0] = 0
    tokens[1 + places] = 1 + np.arange(len(places))
    return tokens


def inpaint(patches: Array, holes: Array) -> Array:
    """Patches [count, 16, 16, 3] with those marked in `holes` [count] replaced by MAE's, tile by tile.

    A tile of which nothing is known stays as it is.
    """
    filled = patches.astype(np.float32)
    for members in tile_members(len(patches)):
        missing = holes[members]
        if missing.any() and not missing.all():
            places = np.flatnonzero(~missing)
            filled[members[missing]] = decode(encode(patches[members[places]], places), places)[missing]
    return filled
