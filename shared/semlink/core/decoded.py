"""The one result that passes from a scheme's decoder to the score. It is written as JSON only to cross HTTP."""

import math
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from pydantic import Field, JsonValue, NonNegativeInt, PlainSerializer, PlainValidator, WithJsonSchema

from semlink.core.arrays import Array
from semlink.core.blobs import Blob, PackedBits, write_array
from semlink.core.config import Strict

Text = Annotated[str, Field(max_length=10_000)]
"""With a limit, pydantic also refuses text that UTF-8 cannot encode, and so no frame could carry."""
MAX_AXES = 32


class _Part(Strict):
    """An array by its type, shape and little-endian bytes; or else a value that JSON holds."""

    dtype: str | None = Field(None, pattern=r"^(bool|u?int(8|16|32|64)|float(16|32|64)|complex(64|128))$")
    shape: list[NonNegativeInt] = Field([], max_length=MAX_AXES)
    data: Blob = b""
    value: JsonValue = None


def _read_part(stored: Any) -> Any:
    if isinstance(stored, np.ndarray):
        return stored
    part = _Part.model_validate(stored)
    if part.dtype is None:
        return part.value
    values = np.frombuffer(part.data, part.dtype)
    if len(values) != math.prod(part.shape) or not np.isfinite(values).all():
        raise ValueError("an array must be finite, and fill its shape")
    return values.reshape(part.shape)


def _write_part(part: Any) -> dict[str, Any]:
    return write_array(part) if isinstance(part, np.ndarray) else {"value": part}


_IN_JSON = (
    PlainValidator(_read_part),
    PlainSerializer(_write_part),
    WithJsonSchema({"type": "object", "description": _Part.__doc__}),
)
Part = Annotated[Any, *_IN_JSON]
ArrayPart = Annotated[Array, *_IN_JSON]


@dataclass(slots=True)
class ClassScore:
    label: Text
    probability: Annotated[float, Field(allow_inf_nan=False)]


@dataclass(init=False, eq=False)
class Decoded:
    """What rx made of one transmission. A part that was lost, or does not apply, is None.

    A kind of source other than `image` and `payload` goes under its name, as in `Decoded(array=values)`. A scheme
    may give an array as a list or a tensor: rx converts each part once `decode` has returned.
    """

    top: list[ClassScore] | None = None
    """Each label with its probability, the likeliest first."""
    features: ArrayPart | None = None
    """float32, standardised."""
    image: ArrayPart | None = None
    """uint8 [height, width, 3]."""
    mask: ArrayPart | None = None
    """uint8 [height, width]; 1 marks a masked pixel."""
    payload: PackedBits | None = None
    """The best guess, even if its CRC fails."""
    payload_ok: bool = False
    reason: Text | None = None
    """Why a part was lost, in words."""
    others: dict[str, Part] | None = None
    """The parts of other kinds, by name."""

    def __init__(
        self,
        *,
        top: Any = None,
        features: Any = None,
        image: Any = None,
        mask: Any = None,
        payload: Any = None,
        payload_ok: bool = False,
        reason: str | None = None,
        others: dict[str, Any] | None = None,
        **named: Any,
    ) -> None:
        self.top, self.features, self.image, self.mask = top, features, image, mask
        self.payload, self.payload_ok, self.reason = payload, payload_ok, reason
        self.others = (others or {}) | named if named else others

    def part(self, name: str) -> Any:
        """The part of this name, or None."""
        return self.others[name] if self.others and name in self.others else vars(self).get(name)
