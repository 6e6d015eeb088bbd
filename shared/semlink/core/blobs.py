"""Bytes, bits and arrays in JSON. An array travels as base64 of its little-endian bytes."""

import math
from functools import cache
from typing import Annotated, Any, Literal

import numpy as np
import pybase64
from numpy.typing import DTypeLike
from pydantic import Field, PlainSerializer, PlainValidator, WithJsonSchema

from semlink.core.arrays import Array, Bits, pack, unpack
from semlink.core.config import Strict
from semlink.errors import InvalidInputError

MAX_MAGNITUDE = 1e6
MAX_AXES = 64
"""The most that numpy allows."""


def _decode(value: object) -> bytes:
    if isinstance(value, bytes):
        return value
    if not isinstance(value, str):
        raise ValueError("must be base64 text")
    return pybase64.b64decode(value, validate=True)


Blob = Annotated[
    bytes,
    PlainValidator(_decode),
    PlainSerializer(pybase64.b64encode_as_string, return_type=str, when_used="json"),
    WithJsonSchema({"type": "string", "contentEncoding": "base64"}),
]


def read_array(blob: bytes | None, dtype: DTypeLike, name: str, count: int | None = None) -> Array:
    """A blob as a read-only flat array, checked to be whole, of `count` values if given, and finite."""
    size = np.dtype(dtype).itemsize
    if not blob or len(blob) % size or count not in (None, len(blob) // size):
        raise InvalidInputError(f"{name} is missing or has the wrong length")
    values = np.frombuffer(blob, dtype)
    if values.dtype.kind in "fc":
        parts = values.view(values.real.dtype)
        if not -MAX_MAGNITUDE <= parts.min() <= parts.max() <= MAX_MAGNITUDE:
            raise InvalidInputError(f"{name} must be finite, and at most {MAX_MAGNITUDE:g} in size")
    return values


class BitString(Strict):
    packed: Blob
    num_bits: int = Field(ge=0)

    @classmethod
    def of(cls, bits: Bits) -> "BitString":
        return cls(packed=pack(bits), num_bits=len(bits))

    def unpack(self) -> Bits:
        if len(self.packed) != -(-self.num_bits // 8):
            raise InvalidInputError("a bit string's num_bits does not match its bytes")
        return unpack(self.packed, self.num_bits)


def _read_bits(value: object) -> Bits:
    return BitString.model_validate(value).unpack()


def _write_bits(bits: Bits) -> dict[str, Any]:
    return {"packed": pybase64.b64encode_as_string(pack(bits)), "num_bits": len(bits)}


PackedBits = Annotated[
    Bits,
    PlainValidator(_read_bits),
    PlainSerializer(_write_bits),
    WithJsonSchema(BitString.model_json_schema()),
]
"""An array of bits, which is packed only when it is written as JSON."""


def flat_array(dtype: DTypeLike) -> tuple[Any, ...]:
    """Annotations for an array of one axis, which is base64 alone in JSON."""
    return (
        PlainValidator(lambda value: read_array(_decode(value), dtype, "an array")),
        PlainSerializer(lambda array: array.tobytes(), return_type=Blob),
        WithJsonSchema({"type": "string", "contentEncoding": "base64"}),
    )


class _Shaped(Strict):
    dtype: Literal["uint8", "float32", "complex64"]
    shape: list[Annotated[int, Field(ge=0)]] = Field(max_length=MAX_AXES)
    data: Blob

    def array(self) -> Array:
        return read_array(self.data, self.dtype, "an array", math.prod(self.shape)).reshape(self.shape)


@cache
def _type_name(dtype: np.dtype[Any]) -> str:
    return dtype.name  # numpy builds it anew each time, which takes longer than the base64 of a short array


def write_array(array: Array) -> dict[str, Any]:
    """Its type, shape and bytes, for JSON."""
    data = pybase64.b64encode_as_string(array.tobytes())
    return {"dtype": _type_name(array.dtype), "shape": array.shape, "data": data}


_AS_SHAPED = PlainSerializer(write_array), WithJsonSchema(_Shaped.model_json_schema())


def shaped_array(axes: str, *dtypes: str) -> tuple[Any, ...]:
    """Annotations for an array with these axes, such as "burst, antenna, sample", in one of these types."""

    def read(value: object) -> Array:
        stored = _Shaped.model_validate(value)
        if stored.dtype not in dtypes or len(stored.shape) != axes.count(",") + 1:
            raise ValueError(f"must be {' or '.join(dtypes)} [{axes}]")
        return stored.array()

    return PlainValidator(read), *_AS_SHAPED, Field(description=f"{' or '.join(dtypes)} [{axes}]")
