"""Every error that semlink raises on purpose. A frame that the channel destroys is a result, not an error."""

import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from semlink.escapes import escape_controls

Model = TypeVar("Model", bound=BaseModel)


class SemlinkError(Exception):
    """A failure whose message is fit to show to the user. `status` is its HTTP status."""

    status = 500

    def __str__(self) -> str:
        """A message may quote a file's name, and a traceback prints it on the terminal."""
        return escape_controls(super().__str__())


class InvalidInputError(SemlinkError, ValueError):
    """A field, file or frame breaks a rule."""

    status = 422


class TooLargeError(InvalidInputError):
    """An input is past a stated limit."""

    status = 413


class PluginError(InvalidInputError):
    """A user's scheme, impairment or metric raised, or gave something that cannot be used."""


class NotFoundError(SemlinkError):
    """No such trial or data set."""

    status = 404


class ConflictError(SemlinkError):
    """Two parties disagree, such as tx and rx holding different bundles of one task."""

    status = 409


class PeerError(SemlinkError):
    """Another service is down, slow, or answered nonsense."""

    status = 502


class UnavailableError(SemlinkError):
    """The work cannot be done now, and a retry may succeed: overload, a missing model, a full disk."""

    status = 503


class DownloadingError(UnavailableError):
    """A service is downloading a model that the work needs. The message says how far it is."""

    problem_type = "urn:semlink:downloading"


def explain(faults: Sequence[Mapping[str, Any]]) -> str:
    """Pydantic's validation errors as one line that names the fields, and never repeats their values."""
    lines = []
    for fault in faults[:5]:
        place = ".".join(str(part)[:40] for part in fault["loc"])
        rule = "is not a known field" if fault["type"] == "extra_forbidden" else fault["msg"]
        lines.append(f"{place}: {rule.removeprefix('Value error, ')}" if place else rule)
    return "; ".join(lines)


def validated(model: type[Model], values: Any) -> Model:
    """`model.model_validate`, with semlink's own error."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InvalidInputError(explain(error.errors())) from error


@contextmanager
def blaming(culprit: str, action: str) -> Iterator[None]:
    """Turn whatever a user's code raises, `sys.exit` included, into a PluginError that names it and its line."""
    try:
        yield
    except (SemlinkError, MemoryError, CancelledError):
        raise
    except (Exception, SystemExit) as error:
        ours = (str(Path(__file__).parent), "<frozen")
        frames = traceback.extract_tb(error.__traceback__)
        theirs = next((frame for frame in frames if not frame.filename.startswith(ours)), None)
        place = f" ({Path(theirs.filename).name}, line {theirs.lineno})" if theirs else ""
        cause = f"{type(error).__name__}: {str(error)[:400]}"
        raise PluginError(f"{culprit} failed in {action}{place}: {cause}") from error


def listed(names: Iterable[str], last: str = "and") -> str:
    *others, final = names
    return f"{', '.join(others)} {last} {final}" if others else final
