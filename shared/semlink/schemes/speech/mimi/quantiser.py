"""Mimi's split residual vector quantiser: one semantic codebook, and beside it 31 acoustic ones in a chain."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from safetensors import safe_open

from semlink.core.arrays import Array
from semlink.core.cancellation import stop_if_abandoned
from semlink.models.checkpoints import MIMI, fetch
from semlink.schemes.speech.mimi.networks import WIDTH

NUM_CODEBOOKS, CODE_BITS = 32, 11
MISSING = -1
"""In place of a code that was not sent, or did not arrive."""
BRANCHES = {"semantic": slice(0, 1), "acoustic": slice(1, NUM_CODEBOOKS)}
LEAST_USAGE = 1e-5
CHUNK_FRAMES = 1024


@dataclass(frozen=True)
class _Branch:
    columns: slice
    into: Array
    """[512, 256], from a latent to the codebooks' space."""
    out_of: Array
    codebooks: list[Array]
    """Each [2,048, 256]."""
    half_energies: list[Array]


@cache
def _branches() -> list[_Branch]:
    branches = []
    with safe_open(fetch(MIMI), "np") as file:
        for name, columns in BRANCHES.items():
            prefix = f"quantizer.{name}_residual_vector_quantizer"
            into, out_of = (file.get_tensor(f"{prefix}.{end}_proj.weight") for end in ("input", "output"))
            codebooks = [
                file.get_tensor(f"{prefix}.layers.{depth}.codebook.embed_sum")
                / file.get_tensor(f"{prefix}.layers.{depth}.codebook.cluster_usage").clip(LEAST_USAGE)[
                    :, None
                ]
                for depth in range(columns.stop - columns.start)
            ]
            half_energies = [np.square(codebook).sum(axis=1) / 2 for codebook in codebooks]
            branches.append(_Branch(columns, into[..., 0].T, out_of[..., 0].T, codebooks, half_energies))
    return branches


def quantise(latents: Array) -> Array:
    """Latents [frames, 512] to codes, int16 [frames, 32]: in each codebook, the nearest to what is left."""
    codes = np.empty((len(latents), NUM_CODEBOOKS), np.int16)
    for start in range(0, len(latents), CHUNK_FRAMES):
        stop_if_abandoned()
        rows = slice(start, start + CHUNK_FRAMES)
        for branch in _branches():
            residual = latents[rows] @ branch.into
            for depth, codebook in enumerate(branch.codebooks):
                nearest = (residual @ codebook.T - branch.half_energies[depth]).argmax(axis=1)
                codes[rows, branch.columns.start + depth] = nearest
                residual -= codebook[nearest]
    return codes


def dequantise(codes: Array) -> Array:
    """Codes [frames, 32] to latents, float32 [frames, 512]. One that is `MISSING` adds nothing."""
    latents = np.zeros((len(codes), WIDTH), np.float32)
    for branch in _branches():
        columns = zip(branch.codebooks, codes[:, branch.columns].T, strict=True)
        latents += (
            sum(codebook[column] * (column != MISSING)[:, None] for codebook, column in columns)
            @ branch.out_of
        )
    return latents
