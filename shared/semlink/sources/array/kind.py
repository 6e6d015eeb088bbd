"""An array, whose shape and type both ends know."""

import io
import math
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any, Literal

import numpy as np
import scipy.ndimage
from pydantic import Field, model_validator

from semlink.core.arrays import NUMBER_KINDS, Array
from semlink.core.blobs import Blob
from semlink.core.reply import ReplyPart
from semlink.errors import InvalidInputError
from semlink.plugins.registry import register
from semlink.sources.array import npy
from semlink.sources.array.preview import preview
from semlink.sources.kind import Size, SourceKind

PERFECT_NMSE = 1e-20
"""What an exact array counts as, −200 dB, so that a mean of decibels stays finite."""
EXAMPLE_SHAPE = (32, 32)


class ArraySize(Size):
    dtype: Literal["float32", "float64", "complex64", "complex128"]

    @property
    def is_complex(self) -> bool:
        return self.dtype.startswith("complex")

    @property
    def num_values(self) -> int:
        return math.prod(self.shape) * (1 + self.is_complex)

    @model_validator(mode="after")
    def _is_within_the_limit(self) -> "ArraySize":
        if self.num_values > npy.MAX_VALUES:
            raise ValueError(f"an array may have up to {npy.MAX_VALUES:,} real values")
        return self

    def __str__(self) -> str:
        return f"{self.dtype} {list(self.shape)}"


class ReceivedArray(ReplyPart):
    suffix = ".npy"

    npy_base64: Blob | None = Field(description="A .npy file. A lost array is all zeros.")
    shape: tuple[int, ...]
    dtype: str
    nmse_db: float | None = Field(
        description="The error's energy over the source's. Null if the source is all zeros, or not given."
    )

    @property
    def values(self) -> Array:
        """The received array, in the shape that was sent."""
        if self.npy_base64 is None:
            return self.compared[1]
        return np.load(io.BytesIO(self.npy_base64), allow_pickle=False)

    def file(self) -> bytes | None:
        return self.npy_base64

    def summary(self) -> str:
        error = "" if self.nmse_db is None else f", NMSE {self.nmse_db:.1f} dB"
        return f"{self.dtype} {list(self.shape)}{error}"

    def _repr_html_(self) -> str | None:
        return preview(self.values, "Lost, and scored as zeros" if self.lost else "Received")


@register
class ArrayKind(SourceKind):
    """A .npy file of real or complex numbers."""

    name = "array"
    suffixes = (".npy",)
    rank = 20
    baseline = "array"
    Size = ArraySize
    Part = ReceivedArray

    def read(self, data: bytes) -> Array:
        return npy.read(data)

    @classmethod
    def as_file(cls, given: Any) -> bytes:
        if isinstance(given, str | bytes | os.PathLike):
            return super().as_file(given)
        return npy.write(npy.convert(given))

    @classmethod
    def examples(cls) -> tuple[Array, Array]:
        """Smooth random fields of unit power."""
        noise = np.random.default_rng(0).standard_normal((2, *EXAMPLE_SHAPE), np.float32)
        fields = scipy.ndimage.gaussian_filter(noise, (0, 2, 2))
        first, second = fields / fields.std()
        return first, second

    @classmethod
    def holds_many(cls, name: str, alone: bool) -> bool:
        """A file that is the whole data set has its items along its first axis."""
        return alone and name.lower().endswith(cls.suffixes)

    @classmethod
    def item_names(cls, path: Path, alone: bool, allowed: Callable[[Path], bool]) -> Iterable[str]:
        with path.open("rb") as file:
            shape = npy.read_layout(file, path.name).shape
        if len(shape) < 2:
            raise InvalidInputError(
                f"{path.name} has the shape {list(shape)}, and a data set in one file needs [items, ...]"
            )
        if math.prod(shape[1:]) > npy.MAX_VALUES:
            raise InvalidInputError(f"the items of {path.name} have more than {npy.MAX_VALUES:,} values")
        return (f"{path.stem}-{index:05}.npy" for index in range(shape[0]))

    @classmethod
    def item_file(cls, path: Path, file: IO[bytes], index: int) -> bytes:
        return npy.write(npy.read_row(file, index))

    def size_of(self, value: Array) -> ArraySize:
        return ArraySize.model_validate({"shape": value.shape, "dtype": value.dtype.name})

    def check(self, value: Any) -> Array:
        values = super().check(value)
        if values.dtype.kind not in NUMBER_KINDS or (values.dtype.kind == "c" and not self.size.is_complex):
            raise ValueError(f"must be {'complex' if self.size.is_complex else 'real'} numbers")
        with np.errstate(over="ignore"):
            return values.astype(self.size.dtype)

    def guess(self, size: ArraySize) -> Array:
        return np.zeros(size.shape, size.dtype)

    def report(self, sent: Array | None, received: Array, brief: bool) -> ReceivedArray:
        return ReceivedArray(
            npy_base64=None if brief else npy.write(received),
            shape=received.shape,
            dtype=self.size.dtype,
            nmse_db=None if sent is None else nmse_db(sent, received),
        )


def nmse_db(sent: Array, received: Array) -> float | None:
    """10 log₁₀(‖received − sent‖² / ‖sent‖²), or None if nothing was there to send."""
    exact = sent.astype(complex if sent.dtype.kind == "c" else float).ravel()
    error = received.ravel() - exact
    if not (energy := float(np.vdot(exact, exact).real)):
        return None
    return 10 * math.log10(
        min(max(float(np.vdot(error, error).real) / energy, PERFECT_NMSE), 1 / PERFECT_NMSE)
    )
