"""Data sets: the sources of one kind under a folder, labelled by their sub-folders, or in one file of many."""

import hashlib
import io
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby, islice
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from semlink.errors import ConflictError, InvalidInputError, TooLargeError, listed
from semlink.sources.inputs import ranked
from semlink.sources.kind import KINDS, LeftOutError, SourceKind

MAX_ITEMS = 200_000
MAX_FILE_NAME_BYTES = 255
SMALL_FILE_BYTES = 1 << 16
"""A larger file is hashed in pieces."""
CONTENT_HASH = "sha256:"
"""How a hash of a data set's content begins. Trials of format 1 hold another kind, without it."""


@dataclass(frozen=True, slots=True)
class Entry:
    name: str
    """Its path within the data set, with forward slashes."""
    path: str
    size: int
    """Of the file at `path`."""
    digest: str | None = None
    """The SHA-256 of its content, where that is known already."""
    record: int | None = None
    """Its place in the file, if that holds many."""
    kind: str = "image"

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0]

    def content(self) -> bytes:
        """The source as a file. One that is too large to be read is cut off just past the limit."""
        kind = KINDS.all()[self.kind]
        with self._open() as file:
            if self.record is None:
                return file.read(min(self.size, kind.max_bytes + 1))
            with kind.blamed("item_file"):
                return kind.item_file(Path(self.path), file, self.record)

    def sha256(self) -> str:
        if self.digest or self.record is not None or self.size <= SMALL_FILE_BYTES:
            return self.digest or hashlib.sha256(self.content()).hexdigest()
        with self._open() as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def read(self, **fields: Any) -> Any:
        """The source, under these fields of its kind; or None if the file is damaged or too large."""
        return self.load(KINDS.all()[self.kind].create(fields), {})

    def load(self, kind: SourceKind, memo: dict[Any, Any]) -> Any:
        """The same, as a trial reads it."""
        try:
            return kind.load_item(self.content(), memo)
        except InvalidInputError:
            return None

    @contextmanager
    def _open(self) -> Iterator[io.BufferedReader]:
        try:
            with open(self.path, "rb") as file:  # noqa: PTH123 (making a Path takes longer than reading a small file)
                if os.fstat(file.fileno()).st_size != self.size:
                    raise ConflictError(f"the data set has changed: {self.name} has another size")
                yield file
        except OSError as error:
            raise ConflictError(f"the data set's {self.name} cannot be opened: {error.strerror}") from error


@dataclass(frozen=True)
class Dataset:
    entries: list[Entry]
    skipped: list[str]
    """The names of the files that are not of its kind."""

    @property
    def kind(self) -> type[SourceKind]:
        return KINDS.all()[self.entries[0].kind]

    @property
    def folders(self) -> list[str]:
        return sorted({entry.folder for entry in self.entries})

    def fingerprint(self) -> str:
        """A hash of the items' names and contents, so a copy or an upload has the same."""
        return self._content_hash

    @cached_property
    def _content_hash(self) -> str:
        """The SHA-256 of what `sha256sum` prints for the items, in the order of their names."""
        entries = sorted(self.entries, key=lambda entry: entry.name)
        listing = "".join(f"{entry.sha256()}  {entry.name}\n" for entry in entries)
        return CONTENT_HASH + hashlib.sha256(listing.encode()).hexdigest()

    def shuffled(self, seed: int) -> list[Entry]:
        """In a random order, of which every beginning holds each folder in proportion to its size."""
        rng = np.random.default_rng(seed)
        entries = sorted(self.entries, key=lambda entry: (entry.folder, entry.name))
        sizes = [len(list(group)) for _, group in groupby(entries, key=lambda entry: entry.folder)]
        places = np.concatenate([(rng.permutation(size) + rng.random(size)) / size for size in sizes])
        return [entries[index] for index in np.argsort(places, kind="stable")]


def is_hidden(part: str) -> bool:
    """What file managers leave behind."""
    return part.startswith(".") or part in ("__MACOSX", "Thumbs.db", "desktop.ini")


def printable(name: str) -> str:
    """A file's name as text, whatever bytes it holds."""
    return name.encode(errors="replace").decode()


def candidates(kind: str | None) -> list[type[SourceKind]]:
    """The kind of this name, or else every kind that has data sets."""
    kinds = [each for each in ranked() if each.suffixes]
    if not (named := [each for each in kinds if kind in (None, each.name)]):
        raise InvalidInputError(f"a data set's kind must be {listed((each.name for each in kinds), 'or')}")
    return named


def is_dataset(path: Path, kind: str | None = None) -> bool:
    """Whether `read_folder` takes this path."""
    return path.is_dir() or (
        path.is_file() and any(one.holds_many(path.name, True) for one in candidates(kind))
    )


def read_folder(folder: Path, within: Path | None = None, kind: str | None = "image") -> Dataset:
    """List the sources under `folder`, or in one file of many. With no `kind`, it is the first that is found.

    With `within`, links that lead out of that folder are skipped.
    """
    if not is_dataset(folder, kind):
        raise InvalidInputError(
            f"the data set {folder} is not a folder, or a file of many {_plurals(candidates(kind))}"
        )
    for candidate in candidates(kind):
        if (dataset := _list(folder, within, candidate)).entries:
            return dataset
    raise InvalidInputError(f"the data set {folder.name} has no {_plurals(candidates(kind))}")


def _plurals(kinds: list[type[SourceKind]]) -> str:
    return listed((kind.plural for kind in kinds), "or")


def _list(folder: Path, within: Path | None, kind: type[SourceKind]) -> Dataset:
    alone = not folder.is_dir()
    root = (folder.parent if alone else folder).resolve()
    entries: list[Entry] = []
    skipped: list[str] = []
    for relative, path in [(folder.name, root / folder.name)] if alone else _walk(root, within):
        name = printable(relative)
        if not (_inside(path, within) and path.is_file()):
            skipped.append(name)
        elif kind.holds_many(path.name, alone):
            try:
                entries += _records(kind, path, PurePosixPath(name), alone, within)
            except LeftOutError as reason:
                skipped.append(f"{name} ({reason})")
        elif not alone and kind.is_item(name, path):
            entries.append(Entry(name, str(path), path.stat().st_size, kind=kind.name))
        else:
            skipped.append(name)
        if len(entries) + len(skipped) > MAX_ITEMS:
            raise InvalidInputError(f"the data set {folder.name} has more than {MAX_ITEMS:,} files or items")
    return Dataset(entries, skipped)


def _records(
    kind: type[SourceKind], path: Path, name: PurePosixPath, alone: bool, within: Path | None
) -> list[Entry]:
    """The items of a file of many, each named as if it were a file beside it. It stops just past the limit."""
    size, parent = path.stat().st_size, "".join(f"{part}/" for part in name.parent.parts)
    with kind.blamed("item_names"):
        places = list(islice(kind.item_places(path, alone, partial(_inside, within=within)), MAX_ITEMS + 1))
    return [
        Entry(parent + printable(item), str(path), size, record=record, kind=kind.name)
        for record, item in places
    ]


def items_of_upload(
    files: Iterable[tuple[str, bytes | None]], kind: type[SourceKind], alone: bool
) -> Iterator[tuple[str, bytes | None]]:
    """An upload's items by name, as `read_folder` would list them. A file that is none has no content."""
    with tempfile.TemporaryDirectory() as scratch:
        held: dict[PurePosixPath, Path] = {}
        for name, content in files:
            stated = PurePosixPath(name)
            if content and kind.holds_many(stated.name, alone):
                if len(stated.name.encode()) > MAX_FILE_NAME_BYTES or "\0" in stated.name:
                    raise InvalidInputError(
                        f"the name of {stated.name[:40]!r}… is too long or not valid; rename it"
                    )
                label = hashlib.sha256(str(stated.parent).encode()).hexdigest()  # a name is never a path
                (folder := Path(scratch, label)).mkdir(exist_ok=True)
                held[stated] = folder / stated.name
                held[stated].write_bytes(content)
            else:
                yield name, content if content and kind.is_item(name, io.BytesIO(content)) else None
        entries: list[Entry] = []
        for stated, path in held.items():
            try:
                entries += _records(kind, path, stated, alone, None)
            except LeftOutError as reason:
                yield f"{stated} ({reason})", None
        if len(entries) > MAX_ITEMS:
            raise TooLargeError(f"a data set may have at most {MAX_ITEMS:,} {kind.plural}")
        yield from ((entry.name, entry.content()) for entry in entries)


def _inside(path: Path, within: Path | None) -> bool:
    return within is None or not path.is_symlink() or Path(os.path.realpath(path)).is_relative_to(within)


def _walk(root: Path, within: Path | None) -> Iterator[tuple[str, Path]]:
    """Each file's name within `root`, with forward slashes, and its path."""
    seen = set()
    for parent, folders, files in os.walk(root, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # a link leads here again
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(n for n in folders if not is_hidden(n) and _inside(Path(parent, n), within))
        here = Path(parent)
        prefix = "".join(f"{part}/" for part in here.relative_to(root).parts)
        yield from ((prefix + name, here / name) for name in sorted(files) if not is_hidden(name))


def read_named(data_dir: Path | None, name: str, kind: str | None = "image") -> Dataset:
    """The folder or file of this name under `data_dir`, and never one outside it."""
    if data_dir is None:
        raise InvalidInputError("there is no such data set: upload one, or set SEMLINK_DATA_DIR")
    root, parts = data_dir.resolve(), name.rstrip("/").split("/")
    if name.isprintable() and all(
        part and not is_hidden(part) and len(part.encode()) <= MAX_FILE_NAME_BYTES for part in parts
    ):
        folder = Path(os.path.realpath(root.joinpath(*parts)))
        if folder.is_relative_to(root) and is_dataset(folder):
            return read_folder(folder, root, kind)
    raise InvalidInputError("there is no such data set: a name is an upload, or a folder in SEMLINK_DATA_DIR")


def folder_names(data_dir: Path | None) -> list[str]:
    """The folders of `data_dir`, and those of their sub-folders that are not just one class."""
    if data_dir is None:
        return []
    root = data_dir.resolve()

    def inside(folder: Path) -> list[Path]:
        _, names, _ = next(os.walk(folder), (None, [], None))
        return [folder / n for n in sorted(names) if not is_hidden(n) and _inside(folder / n, root)]

    found = [path for top in inside(root) for path in [top, *filter(inside, inside(top))]]
    return [printable(path.relative_to(root).as_posix()) for path in found]
