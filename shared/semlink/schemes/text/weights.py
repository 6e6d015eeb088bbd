"""The checkpoint's weights as integers. Each comes from one division that IEEE 754 rounds the same way everywhere."""

from pathlib import Path

import numpy as np
import safetensors

from semlink.core.arrays import Array
from semlink.schemes.text.shape import LAYERS, MATRICES, NORMS, ONE, SCALE_ONE


def integer_weights(path: Path) -> dict[str, Array]:
    """By their names in the graph. A matrix is int8 [inputs, outputs], with an int64 `.scale` for each output."""
    stored = dict(safetensors.deserialize(path.read_bytes()))

    def read(name: str) -> Array:
        tensor = stored.pop(f"model.{name}.weight")
        bfloat16 = np.frombuffer(tensor["data"], "<u2").reshape(tensor["shape"])
        return (bfloat16.astype(np.uint32) << 16).view(np.float32)

    weights = {"norm": fixed_point(read("norm"))} | _quantised("embedding", read("embed_tokens"))
    for layer in range(LAYERS):
        for name, parts in MATRICES.items():
            weights |= _quantised(f"{layer}.{name}", np.vstack([read(f"layers.{layer}.{p}") for p in parts]))
        weights |= {f"{layer}.{name}": fixed_point(read(f"layers.{layer}.{n}")) for name, n in NORMS.items()}
    return weights


def fixed_point(values: Array) -> Array:
    return np.rint(values.astype(float) * ONE).astype(np.int64)


def _quantised(name: str, matrix: Array) -> dict[str, Array]:
    scales = (np.abs(matrix).max(axis=1) * SCALE_ONE).astype(np.int64) // 127 + 1
    matrix /= (scales / SCALE_ONE).astype(np.float32)[:, None]
    levels = np.rint(matrix, out=matrix).astype(np.int8)
    return {name: np.ascontiguousarray(levels.T), f"{name}.scale": scales}
