"""CIFAR-10's Python version, which torchvision downloads: each batch is a dictionary that Python 2 pickled.

Unpickling can run any code. So the file is only split into its opcodes, and no object that it describes is built.
"""

import pickletools
from collections import defaultdict
from functools import lru_cache
from itertools import islice, pairwise
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np

from semlink.core.arrays import Array
from semlink.errors import InvalidInputError

IMAGE_BYTES = 3 * 32 * 32
MAX_BYTES, MAX_OPCODES = 32 << 20, 200_000
"""A batch of 10,000 images has 31 million bytes, and about 3 opcodes an image."""
KEYS = ("data", "labels", "filenames", "batch_label")
INTEGERS = ("INT", "BININT", "BININT1", "BININT2", "LONG", "LONG1")
BOOLEANS = {"NEWFALSE": False, "NEWTRUE": True}
KEPT_BATCHES = 5
"""The training split's, whose images a trial takes in a random order."""


class Batch(NamedTuple):
    planes: Array
    """uint8 [images, 3072], read-only: red, green and blue, each row by row."""
    labels: Array


def read_batch(path: Path) -> Batch:
    status = path.stat()
    return _read_batch(path, status.st_size, status.st_mtime_ns)


@lru_cache(KEPT_BATCHES)
def _read_batch(path: Path, size: int, _modified_ns: int) -> Batch:
    try:
        if size > MAX_BYTES:
            raise ValueError("it is too large")
        literals = _literals_by_key(path.read_bytes())
        labels = np.array([value for value in literals["labels"] if isinstance(value, int)], np.int64)
        return Batch(_planes(literals["data"], len(labels)), labels)
    except (ValueError, OverflowError) as error:
        raise InvalidInputError(
            f"{path.name} is cut short, or is not a batch of CIFAR-10's Python version, with uint8 `data` of "
            f"[images, {IMAGE_BYTES}] and a list of `labels`"
        ) from error


def _literals_by_key(content: bytes) -> dict[str, list[Any]]:
    """The numbers, booleans and strings that follow each key. Bytes become Latin-1 text, as Python 2's strings do."""
    literals, key = defaultdict[str, list[Any]](list), ""
    for opcode, argument, _ in islice(pickletools.genops(content), MAX_OPCODES):
        if opcode.name == "STOP":
            return literals
        value = argument.decode("latin-1") if isinstance(argument, bytes | bytearray) else argument
        if value in KEYS:
            key = value
        elif opcode.name in BOOLEANS:
            literals[key].append(BOOLEANS[opcode.name])
        elif isinstance(value, str) or opcode.name in INTEGERS:
            literals[key].append(value)
    raise ValueError("it has too many opcodes")


def _planes(literals: list[Any], count: int) -> Array:
    """From a pickled numpy array, whose bytes follow the flag for Fortran's order, or in protocol 5 precede an F."""
    content = max((value for value in literals if isinstance(value, str)), key=len)
    if not count or "u1" not in literals or (count, IMAGE_BYTES) not in pairwise(literals):
        raise ValueError("it has another type or shape")
    flags = [value for value in literals[: literals.index(content)] if isinstance(value, bool)]
    order: Literal["C", "F"] = "F" if flags[-1:] == [True] or "F" in literals else "C"
    return np.frombuffer(content.encode("latin-1"), np.uint8).reshape((count, IMAGE_BYTES), order=order)
