"""What `semlink train text` made. Recordings depend on all of it."""

import hashlib
from functools import cache

from safetensors.numpy import load_file

from semlink.core.arrays import Array
from semlink.models.graphs import ARTEFACTS

FOLDER = ARTEFACTS / "text"
GRAPH_FILE, PREFIX_FILE, COUNTS_FILE = "smollm2.onnx", "prefix.safetensors", "counts.safetensors"


@cache
def counts() -> dict[str, Array]:
    """Of the training text: its `bytes` by value, its `words`, and the `occurrences` of the guessable `tokens`."""
    return load_file(FOLDER / COUNTS_FILE)


def byte_counts_hash() -> str:
    """Huffman's tables follow from these counts."""
    return hashlib.sha256(counts()["bytes"].astype("<i8").tobytes()).hexdigest()
