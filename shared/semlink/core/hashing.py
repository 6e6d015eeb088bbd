"""The hash by which services and trials tell files apart."""

import hashlib
from pathlib import Path

import numpy as np


def file_hash(path: Path) -> str:
    """A map of the file spares the copy that reading makes. An empty file cannot be mapped."""
    return hashlib.sha256(np.memmap(path, mode="r").data if path.stat().st_size else b"").hexdigest()
