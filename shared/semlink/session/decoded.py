"""What a scheme's `decode` returned, checked once, at rx, so that it is the same in this process as over HTTP."""

from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from semlink.core.arrays import Array, read_only
from semlink.core.decoded import ClassScore, Decoded, Text
from semlink.errors import explain
from semlink.link.segments import SegmentError, describe
from semlink.session.ends import End

MAX_FEATURE = 1e6
CLASSES, REASON = TypeAdapter(list[ClassScore]), TypeAdapter(Text)


def checked_decoded(decoded: object, end: End) -> Decoded:
    """Its arrays are read-only copies. Raises a SegmentError that names a part which cannot be converted."""
    if not isinstance(decoded, Decoded):
        raise SegmentError(f"returned {describe(decoded)} from decode, which must return a Decoded")
    parts: dict[str, Any] = {}
    if decoded.top is not None:
        parts["top"] = _top(decoded.top)
    if decoded.features is not None:
        parts["features"] = _features(np.asarray(decoded.features))
    if decoded.reason is not None:
        parts["reason"] = _converted(REASON, decoded.reason, "reason")
    for kind in end.kinds:
        parts |= kind.checked_parts(decoded)
    for name in ("image", "payload", *(decoded.others or ())):
        if name not in parts and decoded.part(name) is not None:
            raise SegmentError(f"returned the part {name} from decode, and sends no source of that kind")
    return Decoded(**parts)


def _converted(adapter: TypeAdapter[Any], value: Any, name: str) -> Any:
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        raise SegmentError(f"returned a {name} that cannot be used: {explain(error.errors())}") from error


def _top(top: Any) -> list[ClassScore] | None:
    """From a task's own scores, or from pairs of a label and its probability."""
    if isinstance(top, list) and all(type(score) is ClassScore for score in top):
        return top or None
    scores = [
        {"label": score[0], "probability": score[1]}
        if isinstance(score, tuple | list) and len(score) == 2
        else score
        for score in top
    ]
    return _converted(CLASSES, scores, "top") or None


def _features(features: Array) -> Array:
    if features.dtype.kind not in "buif" or not features.size:
        raise SegmentError(
            f"returned features of {describe(features)}, which must be one or more real numbers"
        )
    if not -MAX_FEATURE <= float(features.min()) <= float(features.max()) <= MAX_FEATURE:
        raise SegmentError(f"returned features that are NaN, or larger than {MAX_FEATURE:g}")
    return read_only(features.astype("<f4", order="C"))
