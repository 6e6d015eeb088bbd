"""Our joint source-channel coder, between a sketch and symbols. Its decoder is also the latent's denoiser.

Its code has 64 planes, each with a value for every place of 2×2 cells. The first planes are sent, one after another,
two values to a symbol. A plane's places are scattered, so that a fade, or a last plane cut short, spoils no one region.
"""

from functools import cache

import numpy as np
from onnxruntime import InferenceSession

from semlink.core.arrays import Array
from semlink.core.hashing import file_hash
from semlink.link.framing.slots import Observation
from semlink.link.segments import mean_energy
from semlink.models.graphs import open_graph
from semlink.phy.scrambling import interleaver
from semlink.schemes.generative.autoencoder import FOLDER, keeping_no_memory
from semlink.schemes.generative.plan import LEAST_VALUES, MAX_VALUES, Layout

ENCODER, DECODER = "encoder.onnx", "decoder.onnx"


@cache
def fingerprints() -> dict[str, str]:
    return {f"model:generative/{file}": file_hash(FOLDER / file) for file in (ENCODER, DECODER)}


@cache
def _open(file: str) -> InferenceSession:
    return open_graph(FOLDER / file, options=keeping_no_memory())


def encode(sketch: Array, layout: Layout) -> Array:
    """complex64 [layout.symbols], of mean energy 1. Training scales them alike, so rx needs no scale."""
    code = _run(ENCODER, sketch, layout)
    symbols = code.ravel()[_order(layout)].view(np.complex64)
    return symbols / np.float32(mean_energy(symbols) ** 0.5)


def decode(observation: Observation, layout: Layout) -> Array:
    """The sketch. A value that was not sent has an SNR of 0."""
    slots, heard = observation.first(layout.symbols), np.zeros((2, MAX_VALUES * layout.places), np.float32)
    heard[:, _order(layout)] = (
        (2**0.5 * slots.symbols).astype(np.complex64).view(np.float32),
        slots.snr.repeat(2),
    )
    return _run(DECODER, heard.reshape(-1, layout.rows, layout.columns), layout)


def _run(file: str, planes: Array, layout: Layout) -> Array:
    link = {"values": max(2 * layout.symbols / layout.places, LEAST_VALUES), "snr_db": layout.snr_db}
    inputs = {"planes": planes} | link
    return _open(file).run(None, {name: np.array([each], np.float32) for name, each in inputs.items()})[0][0]


def _order(layout: Layout) -> Array:
    """Where in the code each value that is sent lies. Each plane starts at another place."""
    plane, position = np.divmod(np.arange(2 * layout.symbols), layout.places)
    return plane * layout.places + interleaver(layout.places)[(position + plane**2) % layout.places]
