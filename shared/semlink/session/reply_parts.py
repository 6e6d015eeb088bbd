"""What a scheme's `reply_parts` returned, as the values that JSON carries.

tx converts each part before it answers, so a reply is the same in this process as over HTTP.
"""

import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json

from semlink.core.reply import CarrierReport, Features, Reply
from semlink.errors import explain
from semlink.link.segments import SegmentError, describe
from semlink.sources.kind import KINDS

SCHEME_PARTS: dict[str, type[BaseModel]] = {"features": Features, "carrier": CarrierReport}
"""The reply's own parts that a scheme fills. The link fills the others."""


def checked_parts(parts: object) -> dict[str, Any]:
    """Raises a SegmentError that names a part which the reply cannot hold."""
    if not isinstance(parts, Mapping):
        raise SegmentError(f"returned {describe(parts)} from reply_parts, which must return a dict")
    return {name: _part(name, value) for name, value in parts.items()}


def _part(name: object, value: Any) -> Any:
    fault = f"returned the part {name!r} from reply_parts"
    if not isinstance(name, str) or not name.isidentifier() or name.startswith("_"):
        raise SegmentError(f"{fault}; name it with letters, digits and _, starting with a letter")
    if name not in SCHEME_PARTS and (
        name in Reply.model_fields or hasattr(Reply, name) or name in KINDS.all()
    ):
        raise SegmentError(f"{fault}, and the reply uses that name itself; choose another")
    try:
        text = to_json(value, inf_nan_mode="null", fallback=_as_list)
        if name in SCHEME_PARTS and value is not None:
            return SCHEME_PARTS[name].model_validate_json(text)
        return json.loads(text)
    except ValidationError as error:
        raise SegmentError(f"{fault}, which is not the reply's {name}: {explain(error.errors())}") from error
    except ValueError as error:
        raise SegmentError(f"{fault}, which cannot be written as JSON: {error}") from error


def _as_list(value: Any) -> Any:
    """The arrays and scalars of numpy and torch."""
    if not hasattr(value, "tolist"):
        raise ValueError(f"it holds a {type(value).__name__}")
    return value.tolist()
