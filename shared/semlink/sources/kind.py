"""What a kind of source is. The session, the trials, the API and the commands know a source only through this."""

import copy
import json
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, ClassVar, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator
from pydantic_core import to_json

from semlink.core import config
from semlink.core.arrays import NUMBER_KINDS, read_only
from semlink.core.decoded import MAX_AXES, Decoded
from semlink.core.reply import Reply, ReplyPart
from semlink.errors import InvalidInputError, PluginError, TooLargeError, validated
from semlink.link.segments import SegmentError, describe
from semlink.plugins.registry import Extension, Registry
from semlink.sources.source import Source

KINDS: Registry["SourceKind"] = Registry("kind", "semlink.sources")
MAX_VALUES = 1 << 28
"""Bounds what a size from a frame or a recording can make rx allocate."""
USUAL_MAX_BYTES = 32 << 20


@dataclass(frozen=True)
class Input:
    """A name under which a request may bring a source."""

    description: str
    is_text: bool = False
    """It is a string. Any other input is a file: in Python, its path or its bytes."""


class Size(config.Strict):
    """What both ends know of a source beforehand, as link configuration."""

    shape: tuple[PositiveInt, ...] = Field(max_length=MAX_AXES)

    @property
    def num_values(self) -> int:
        """The real values, against which `bandwidth_ratio` counts channel uses."""
        return math.prod(self.shape)

    @model_validator(mode="after")
    def _is_bounded(self) -> "Size":
        if self.num_values > MAX_VALUES:
            raise ValueError(f"a source may have up to {MAX_VALUES:,} values")
        return self


class LeftOutError(Exception):
    """A file of many items does not belong in its folder's data set. The message says why."""


class SourceKind(Extension, ABC):
    """A kind of source: how it is read, sized, checked, guessed when lost, and reported.

    Its `name` is its input to /transmit, its part of a `Source`, of a `Decoded` and of the reply, what a scheme
    gives as `source_kind`, and what a metric `needs`. examples/point_clouds.py has a whole one.

    Each end builds an object for each link configuration, so `__init__` must be cheap.
    """

    registry = KINDS
    noun: ClassVar[str] = ""
    """For messages. By default, the name."""
    plural: ClassVar[str] = ""
    one_in_words: ClassVar[str] = ""
    """What a message asks for. By default, the name after "a" or "an"."""
    inputs: ClassVar[dict[str, Input]] = {}
    """By default one file, under the kind's name. Kinds may share an input; the scheme then decides which reads it."""
    suffixes: ClassVar[tuple[str, ...]] = ()
    """Of its files in a data set, in small letters."""
    max_bytes: ClassVar[int] = USUAL_MAX_BYTES
    rank: ClassVar[int] = 50
    """Where no scheme is named, a data set is of the first kind, by rank, of which it has a file."""
    baseline: ClassVar[str | None] = None
    """The scheme with which `semlink check` compares another."""
    budgets: ClassVar[frozenset[str]] = frozenset()
    """Those of its fields that cap the channel uses, through `max_channel_uses`."""
    Config: ClassVar[type[config.Config]] = config.Config
    """Its own fields, which every scheme of this kind honours. Their values are `self.config`."""
    Size: ClassVar[type[config.Strict]] = Size
    Part: ClassVar[type[ReplyPart]] = ReplyPart
    """Its part of the reply."""

    has_size = True
    """Whether both ends are told the source's size."""
    task: Any = None
    """The model by which rx classifies what arrives, if any."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if name := vars(cls).get("name"):
            description = (cls.__doc__ or "").partition("\n")[0]
            defaults = {"noun": name, "plural": f"{name}s", "inputs": {name: Input(description)}}
            for attribute in defaults.keys() - vars(cls).keys():
                setattr(cls, attribute, defaults[attribute])

    def __init__(self, values: Any, size: Any = None, returned: bool = True) -> None:
        self.config = values
        self.size = size
        """None until tx has read the source."""
        self.returned = returned
        """Whether rx rebuilds the source, and not only something that a task makes of it."""

    @classmethod
    def create(
        cls, fields: dict[str, Any], size: dict[str, Any] | None = None, returned: bool = True
    ) -> Self:
        """From its fields and its size as the link configuration holds them."""
        values, checked = validated(cls.Config, fields), size and validated(cls.Size, size)
        with cls.blamed("__init__"):
            return cls(values, checked, returned)

    @classmethod
    def check_definition(cls) -> None:
        if not cls.name.isidentifier() or cls.name not in cls.inputs:
            raise PluginError(f"{cls.title()} needs a name without hyphens, which is among its inputs")
        if cls.name in {*Reply.model_fields, *dir(Reply), *dir(Decoded), *dir(Source())}:
            raise PluginError(f"{cls.title()} needs another name: a reply or a source uses that one")
        if not (issubclass(cls.Part, ReplyPart) and issubclass(cls.Size, Size)):
            raise PluginError(
                f"{cls.title()} must derive its Part from semlink.ReplyPart, and its Size from SourceKind.Size"
            )
        for other in KINDS.all().values():
            for name in cls.inputs.keys() & other.inputs.keys() if other.name != cls.name else ():
                if cls.inputs[name].is_text != other.inputs[name].is_text:
                    raise PluginError(f"{cls.title()} and {other.title()} disagree on whether {name} is text")

    # Reading

    @abstractmethod
    def read(self, data: bytes) -> Any:
        """The source in a file, or in a text input as UTF-8. Raises InvalidInputError if there is none."""

    @classmethod
    def as_file(cls, given: Any) -> bytes:
        """The file for a value that Python's callers give. Override it to take more than a path or bytes."""
        if isinstance(given, bytes):
            return given
        if not isinstance(given, str | os.PathLike):
            raise InvalidInputError(
                f"{cls.name} must be a file's path or its bytes, not {type(given).__name__}"
            )
        return read_start(given, cls.name, cls.max_bytes + 1)

    def load(self, name: str, given: Any) -> Any:
        """The source that a request brings as its input `name`."""
        return self.load_file(as_utf8(given, name) if self.inputs[name].is_text else self.as_file(given))

    def load_file(self, data: bytes) -> Any:
        if len(data) > self.max_bytes:
            raise TooLargeError(f"the {self.name} is larger than {self.max_bytes >> 20} MB")
        with self.blamed("read"):
            return read_only(self.read(data))

    @classmethod
    def examples(cls) -> tuple[Any, Any]:
        """Two sources of one size, as `read` gives them, for `semlink check`."""
        raise InvalidInputError(f"{cls.title()} has no examples; give a data set")

    # Data sets

    @classmethod
    def is_item(cls, name: str, file: Path | IO[bytes]) -> bool:
        """Whether this file of a data set is one source."""
        return Path(name).suffix.lower() in cls.suffixes

    @classmethod
    def holds_many(cls, name: str, alone: bool) -> bool:
        """Whether this file holds many sources. `alone` says that it is the whole data set."""
        return False

    @classmethod
    def item_names(cls, path: Path, alone: bool, allowed: Callable[[Path], bool]) -> Iterable[str]:
        """A file's name for each source in a file of many. Any other file that it reads must be `allowed`."""
        raise NotImplementedError

    @classmethod
    def item_places(
        cls, path: Path, alone: bool, allowed: Callable[[Path], bool]
    ) -> Iterable[tuple[int, str]]:
        """Each of those names after the `index` that `item_file` gets. Sources of unequal length give an offset."""
        return enumerate(cls.item_names(path, alone, allowed))

    @classmethod
    def item_file(cls, path: Path, file: IO[bytes], index: int) -> bytes:
        """One source of a file of many, which is open, as a file for `read`."""
        raise NotImplementedError

    def reading(self) -> Hashable:
        """The points of a trial that agree on this share the sources that they read."""
        return self.config.model_dump_json(exclude=set(self.budgets))

    def load_item(self, data: bytes, memo: dict[Any, Any]) -> Any:
        """As `load_file`, in a trial. `memo` is this item's, and lasts until the item is sent again."""
        return self.load_file(data)

    def true_classes(self, folders: list[str]) -> dict[str, str | None]:
        """With a task: its class for each of a data set's folders, or None where it has none."""
        return {}

    def describe(self, source: Source, part: Any) -> dict[str, str | None]:
        """What a trial notes of each transmission besides its metrics."""
        return {}

    # The link configuration

    def size_of(self, value: Any) -> Any:
        """The `Size` of a source."""
        return self.Size.model_validate({"shape": np.shape(value)})

    def placeholder(self, size: Any) -> Any:
        """Any source of this size, on which a codec shows how many symbols it sends. By default, the `guess`."""
        return self.guess(size)

    def max_channel_uses(self, size: Any) -> int | None:
        """The cap that its `budgets` set for a source of this size."""
        return None

    @property
    def is_capped(self) -> bool:
        """Whether one of its `budgets` is set."""
        return any(getattr(self.config, name) for name in self.budgets)

    def fingerprints(self) -> dict[str, str]:
        """The hash of its code, if it is a plug-in, and of each model that its fields choose."""
        return self.own_fingerprint()

    def is_current(self) -> bool:
        """Whether those models are still the ones on disk."""
        return True

    def prepare(self, source: Source) -> None:
        """At tx, while the channel is sounded: compute what will be needed of the source."""

    # At rx

    def check(self, value: Any) -> Any:
        """What a decoder returned, as an array or a value that JSON holds. Raises ValueError if it is no source."""
        if (array := np.asarray(value)).shape != self.size.shape:
            raise ValueError(f"must have the shape {list(self.size.shape)}")
        return array

    def checked_parts(self, decoded: Decoded) -> dict[str, Any]:
        """Its parts of a `Decoded`, converted so that they are the same in this process as over HTTP."""
        if (value := decoded.part(self.name)) is None:
            return {}
        try:
            with self.blamed("check"):
                return {self.name: self._portable(value)}
        except (PluginError, ValueError) as error:
            cause = error.__cause__ or error
            if not isinstance(cause, ValueError):
                raise
            raise SegmentError(f"returned {describe(value)} as its {self.noun}, which {cause}") from error

    def _portable(self, value: Any) -> Any:
        if not isinstance(value := self.check(value), np.ndarray):
            return json.loads(to_json(value, inf_nan_mode="null"))
        if value.dtype.kind not in NUMBER_KINDS or not np.isfinite(value).all():
            raise ValueError("must be finite numbers")
        return read_only(value.astype(value.dtype.newbyteorder("<"), order="C"))

    # Scoring

    @abstractmethod
    def guess(self, size: Any) -> Any:
        """What a lost source is scored as: a plain guess from its size alone."""

    @abstractmethod
    def report(self, sent: Any, received: Any, brief: bool) -> Any:
        """Its `Part`. `sent` is None for a capture without its source. A trial is `brief`, and needs no file."""

    def reply_parts(self, source: Source, sent: Any, decoded: Decoded, brief: bool) -> dict[str, Any]:
        """Its parts of the reply. `sent` is what rx should have returned, if that is known."""
        received = decoded.part(self.name)
        if not self.returned or (sent is None and received is None):
            return {}
        return {self.name: self.compare(sent, received, brief)}

    def compare(self, sent: Any, received: Any, brief: bool) -> Any:
        """Its `Part`, with the pair for the metrics. `received` is None if it was lost."""
        with self.blamed("report"):
            shown = self.guess(self.size or self.size_of(sent)) if received is None else received
            part = self.report(sent, shown, brief)
        if not isinstance(part, self.Part):
            raise PluginError(f"{self.title()} gave {describe(part)} from report, which must give its Part")
        part.lost, part.compared = received is None, (read_only(sent), read_only(shown))
        return part

    def as_if_lost(self, sent: Any) -> Any:
        """The `Part` that a trial would have had, had this source been lost."""
        return self._sized_for(sent).compare(sent, None, brief=True)

    def _sized_for(self, sent: Any) -> Self:
        sized = copy.copy(self)
        sized.size = self.size_of(sent)
        return sized

    def kept_file(self, sent: Any, value: Any) -> bytes:
        """The source `sent`, or the `value` that stands for it at rx, as the file of its `Part`."""
        with self.blamed("file"):
            file = self._sized_for(sent).report(None, value, brief=False).file()
        if not isinstance(file, bytes):
            raise PluginError(
                f"{self.title()} gave {describe(file)} from its Part's file, which must give bytes"
            )
        return file

    @classmethod
    def preview(cls, file: bytes) -> bytes | None:
        """Such a file as a PNG, for a trial's examples; or None if this kind cannot be shown so."""
        return None

    def lost(self, decoded: Decoded, was_sent: bool) -> list[str]:
        """What is missing, in words. `was_sent` says whether the source is known to have had this kind."""
        return [self.noun] if self.returned and decoded.part(self.name) is None else []


def read_start(path: str | os.PathLike[str], name: str, limit: int = -1) -> bytes:
    """The first `limit` bytes of the file that is given as the input `name`."""
    try:
        with Path(path).open("rb") as file:
            return file.read(limit)
    except OSError as error:
        raise InvalidInputError(f"the {name} {path} cannot be opened: {error.strerror}") from error


def as_utf8(text: Any, name: str) -> bytes:
    if not isinstance(text, str):
        raise InvalidInputError(f"{name} must be a string, not {type(text).__name__}")
    try:
        return text.encode()
    except UnicodeEncodeError as error:
        raise InvalidInputError(f"the {name} is not valid Unicode; send its bytes as payload") from error


def in_words(kind: type[SourceKind]) -> str:
    return kind.one_in_words or f"{'an' if kind.name[0] in 'aeiou' else 'a'} {kind.name}"
