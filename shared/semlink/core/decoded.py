"""The one result that passes from a scheme's decoder to the score."""

from typing import Annotated, Any

from pydantic import Field, model_validator

from semlink.core.blobs import BitString, Tensor
from semlink.core.config import Strict

Text = Annotated[str, Field(max_length=10_000)]
"""With a limit, pydantic also refuses text that UTF-8 cannot encode, and so no frame could carry."""


class ClassScore(Strict):
    label: Text
    probability: float

    @model_validator(mode="before")
    @classmethod
    def _from_pair(cls, value: Any) -> Any:
        is_pair = isinstance(value, tuple | list) and len(value) == 2
        return {"label": value[0], "probability": value[1]} if is_pair else value


class Decoded(Strict):
    """What rx made of one transmission. A part that was lost, or does not apply, is None.

    A scheme may give an array as a list or a tensor, and in any type that converts to the one named here.
    """

    top: list[ClassScore] | None = Field(
        None, description="Each label with its probability, the likeliest first."
    )
    features: Tensor | None = Field(None, description="float32 [features], standardised.")
    image: Tensor | None = Field(None, description="uint8 [height, width, 3].")
    mask: Tensor | None = Field(None, description="uint8 [height, width]; 1 marks a masked pixel.")
    payload: BitString | None = Field(None, description="The best guess, even if its CRC fails.")
    payload_ok: bool = False
    reason: Text | None = Field(None, description="Why a part was lost, in words.")
