"""Array types, and the conversions between bits, integers and bytes. The most significant bit comes first."""

import zipfile
import zlib
from collections import defaultdict
from collections.abc import Hashable, Iterable
from tokenize import TokenError
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Bits = NDArray[np.uint8]
"""One 0 or 1 an element."""

NUMBER_KINDS = "buifc"
"""As numpy's `dtype.kind` gives them."""
K = TypeVar("K", bound=Hashable)
NPZ_ERRORS = (
    TokenError,  # numpy parses an array's header before the archive checks its CRC
    SyntaxError,
    ValueError,
    KeyError,
    TypeError,
    EOFError,
    OSError,
    RuntimeError,
    zipfile.BadZipFile,
    zlib.error,
)
"""What reading a damaged .npz file raises."""


def to_bits(values: ArrayLike, width: int) -> Bits:
    """Write each unsigned integer in `width` bits, as one flat string."""
    shifts = np.arange(width - 1, -1, -1)
    return ((np.asarray(values, np.int64)[..., None] >> shifts) & 1).astype(np.uint8).ravel()


def from_bits(bits: Bits, width: int) -> Array:
    """Read a flat string of `width`-bit unsigned integers."""
    return bits.reshape(-1, width).astype(np.int64) @ (1 << np.arange(width - 1, -1, -1))


def pack(bits: Bits) -> bytes:
    """Pack bits into bytes, padding the last with zeros."""
    return np.packbits(bits).tobytes()


def unpack(data: bytes, count: int | None = None) -> Bits:
    """The first `count` bits of `data`, or all of them."""
    return np.unpackbits(np.frombuffer(data, np.uint8), count=count)


def read_only(value: Any) -> Any:
    """A read-only view of an array, and any other value as it is."""
    if isinstance(value, np.ndarray) and value.flags.writeable:
        value = value.view()
        value.flags.writeable = False
    return value


def groups(keys: Iterable[K]) -> dict[K, list[int]]:
    """The positions at which each key occurs, so that like items can be worked on as one batch."""
    found: dict[K, list[int]] = defaultdict(list)
    for position, key in enumerate(keys):
        found[key].append(position)
    return found
