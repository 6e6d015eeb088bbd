"""Where the scheme's graphs and fitted weights lie."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from semlink.core.arrays import Array
from semlink.models.graphs import ARTEFACTS

FOLDER = ARTEFACTS / "carrier"


def load_arrays(path: Path) -> dict[str, Array]:
    """A safetensors file, with its float16 arrays widened for arithmetic."""
    stored = load_file(path)
    return {name: a.astype(np.float32) if a.dtype == np.float16 else a for name, a in stored.items()}
