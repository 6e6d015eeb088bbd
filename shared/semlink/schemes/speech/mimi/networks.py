"""Mimi's encoder and decoder (Défossez et al., 2024), between samples at 24 kHz and a latent every 80 ms.

Each graph runs on a chunk and hands its state to the next, so memory is flat and the chunks leave no seam.
"""

from dataclasses import dataclass
from functools import cache
from threading import Lock

import numpy as np
from onnxruntime import InferenceSession

from semlink.core.arrays import Array
from semlink.core.cancellation import stop_if_abandoned
from semlink.models.checkpoints import MIMI
from semlink.models.graphs import ARTEFACTS, open_graph

RATE_HZ, FRAME_SAMPLES = 24_000, 1920
WIDTH = 512
"""The numbers in one latent."""
CHUNK_FRAMES = 25

_LOADING = Lock()
"""Requests that arrive together must not each load a copy of the weights."""


@dataclass(frozen=True)
class Network:
    file: str
    prefixes: tuple[str, ...]
    """Of its tensors in the checkpoint."""

    def run(self, values: Array, chunk_length: int) -> Array:
        with _LOADING:
            graph = _open(self)
        # A state of open length starts empty.
        states = {
            state.name: np.zeros([side if isinstance(side, int) else 0 for side in state.shape], np.float32)
            for state in graph.get_inputs()[1:]
        }
        outputs = []
        for start in range(0, len(values), chunk_length):
            stop_if_abandoned()
            chunk = values[start : start + chunk_length].astype(np.float32)
            output, *kept = graph.run(None, {"chunk": chunk} | states)
            states = dict(zip(states, kept, strict=True))
            outputs.append(output.copy())
        return np.concatenate(outputs)


ENCODER = Network("mimi_encoder.onnx", ("encoder", "downsample"))
DECODER = Network("mimi_decoder.onnx", ("decoder", "upsample"))


@cache
def _open(network: Network) -> InferenceSession:
    return open_graph(ARTEFACTS / "speech" / network.file, MIMI, network.prefixes)


def encode(samples: Array) -> Array:
    """Samples [1,920 · frames] to latents, float32 [frames, 512]."""
    return ENCODER.run(samples, CHUNK_FRAMES * FRAME_SAMPLES)


def decode(latents: Array) -> Array:
    """Latents [frames, 512] to samples, float32 [1,920 · frames]."""
    return DECODER.run(latents, CHUNK_FRAMES)
