"""Arrays of numbers from Python's values and from .npy files, which are never unpickled."""

import io
import math
import warnings
from dataclasses import dataclass
from typing import IO, Any, Literal

import numpy as np
from numpy.lib import format as npy_format

from semlink.core.arrays import NUMBER_KINDS, Array
from semlink.core.decoded import MAX_AXES
from semlink.errors import InvalidInputError, TooLargeError

MAX_VALUES = 1 << 21
"""Real values, of which a complex number has two. They fill half of the longest burst."""
LEAST_PEAK, MAX_PEAK = 1e-30, 1e30
"""The largest magnitude in an array that is not all zeros. Within these, float32 holds its symbols with noise."""


@dataclass(frozen=True)
class Layout:
    """What a file's header says."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    order: Literal["C", "F"]
    offset: int


def read_layout(file: IO[bytes], subject: str = "the array") -> Layout:
    """The header of a file that is long enough to hold what it declares."""
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    try:
        version = npy_format.read_magic(file)
        read_header = (
            npy_format.read_array_header_1_0 if version == (1, 0) else npy_format.read_array_header_2_0
        )
        with warnings.catch_warnings(action="ignore"):  # of a header that Python 2 wrote
            shape, fortran_order, dtype = read_header(file)
    except Exception as error:  # the header is a Python literal, whose parser has no one class of error
        raise InvalidInputError(f"{subject} is not a .npy file, as numpy.save writes it") from error
    _require_numbers(dtype, subject)
    if len(shape) > MAX_AXES or min(shape, default=1) < 1:
        raise InvalidInputError(f"{subject} must have up to {MAX_AXES} axes, none of them empty")
    if file.tell() + math.prod(shape) * dtype.itemsize > size:
        raise InvalidInputError(
            f"{subject} is cut short: its header declares more than its {size:,} bytes hold"
        )
    return Layout(tuple(map(int, shape)), dtype, "F" if fortran_order else "C", file.tell())


def read(data: bytes) -> Array:
    layout = read_layout(io.BytesIO(data))
    values = np.frombuffer(data, layout.dtype, math.prod(layout.shape), layout.offset)
    return convert(values.reshape(layout.shape, order=layout.order))


def read_row(file: IO[bytes], index: int) -> Array:
    """One item along the first axis, without reading the others."""
    layout = read_layout(file)
    return np.array(np.memmap(file, layout.dtype, "r", layout.offset, layout.shape, layout.order)[index])


def write(values: Array) -> bytes:
    file = io.BytesIO()
    np.save(file, np.asarray(values, order="C"), allow_pickle=False)
    return file.getvalue()


def convert(given: Any) -> Array:
    """A copy in single precision where that loses nothing, and else in double."""
    if np.ma.is_masked(given):
        raise InvalidInputError("the array has masked values; fill them first")
    try:
        values = np.asarray(given)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InvalidInputError(f"the array cannot be read as numbers: {error}") from error
    _require_numbers(values.dtype, "the array")
    if values.ndim > MAX_AXES or not values.size:
        raise InvalidInputError(f"the array must have up to {MAX_AXES} axes, none of them empty")
    is_complex = values.dtype.kind == "c"
    if values.size * (1 + is_complex) > MAX_VALUES:
        raise TooLargeError(
            f"an array may have up to {MAX_VALUES:,} real values, or half as many complex ones"
        )
    single, double = (np.complex64, np.complex128) if is_complex else (np.float32, np.float64)
    if not np.isfinite(values).all():
        raise InvalidInputError("the array holds NaN or infinity")
    with np.errstate(over="ignore"):
        converted = values.astype(single if np.can_cast(values.dtype, single) else double, order="C")
        peak = np.abs(converted).max()
    if not LEAST_PEAK <= peak <= MAX_PEAK and values.any():
        raise InvalidInputError(
            f"the array's largest magnitude is {peak:.3g}; scale it to between {LEAST_PEAK:g} and {MAX_PEAK:g}"
        )
    return converted


def _require_numbers(dtype: np.dtype[Any], subject: str) -> None:
    if dtype.kind not in NUMBER_KINDS:
        held = "Python objects" if dtype.hasobject else "records" if dtype.names else dtype.name
        raise InvalidInputError(f"{subject} must hold real or complex numbers, not {held}")
