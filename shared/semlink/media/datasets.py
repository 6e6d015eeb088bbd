"""Data sets: the images under a folder, labelled by the sub-folders that they lie in."""

import hashlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from semlink.errors import ConflictError, InvalidInputError
from semlink.media import images

MAX_IMAGES = 200_000
SUFFIXES = {suffix for suffix, kind in Image.registered_extensions().items() if kind in images.FORMATS}


@dataclass(frozen=True, slots=True)
class Entry:
    name: str
    """Its path within the data set, with forward slashes."""
    path: str
    size: int
    modified: int = 0

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0]

    def read(self) -> Image.Image | None:
        """The centre square, or None if the file is damaged or too large."""
        try:
            if Path(self.path).stat().st_size != self.size:
                raise ConflictError(f"the data set has changed: {self.name} has another size")
            return images.read_file(Path(self.path))
        except InvalidInputError:
            return None
        except OSError as error:
            raise ConflictError(f"the data set's {self.name} cannot be opened: {error.strerror}") from error


@dataclass(frozen=True)
class Dataset:
    entries: list[Entry]
    skipped: list[str]
    """The names of the files that are no images."""

    def fingerprint(self) -> str:
        lines = (f"{entry.name}\0{entry.size}\0{entry.modified}\0" for entry in self.entries)
        return hashlib.sha256("".join(lines).encode()).hexdigest()

    def shuffled(self, seed: int) -> list[Entry]:
        """In a random order, of which every beginning holds each folder in proportion to its size."""
        rng = np.random.default_rng(seed)
        entries = sorted(self.entries, key=lambda entry: (entry.folder, entry.name))
        sizes = [len(list(group)) for _, group in groupby(entries, key=lambda entry: entry.folder)]
        places = np.concatenate([(rng.permutation(size) + rng.random(size)) / size for size in sizes])
        return [entries[index] for index in np.argsort(places, kind="stable")]

    def match_classes(self, classes: list[str]) -> dict[str, str | None]:
        """For each folder, the class that it or its nearest ancestor is named after."""
        known = {_plain(name): name for name in classes} | {name: name for name in classes}

        def match(folder: str) -> str | None:
            found = (known.get(part) or known.get(_plain(part)) for part in reversed(folder.split("/")))
            return next(filter(None, found), None)

        return {folder: match(folder) for folder in sorted({entry.folder for entry in self.entries})}


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def is_hidden(part: str) -> bool:
    """What file managers leave behind."""
    return part.startswith(".") or part in ("__MACOSX", "Thumbs.db", "desktop.ini")


def is_image(name: str, file: Path | IO[bytes]) -> bool:
    """By its suffix, or else by its first bytes. Whether it is whole shows when it is read."""
    if Path(name).suffix.lower() in SUFFIXES:
        return True
    try:
        with Image.open(file, formats=images.FORMATS):
            return True
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError):
        return False


def printable(name: str) -> str:
    """A file's name as text, whatever bytes it holds."""
    return name.encode(errors="replace").decode()


def read_folder(folder: Path, within: Path | None = None) -> Dataset:
    """List the images under `folder`. With `within`, links that lead out of that folder are skipped."""
    if not folder.is_dir():
        raise InvalidInputError(f"the data set {folder} is not a folder")
    root, entries, skipped = folder.resolve(), [], []
    for path in _walk(root, within):
        name = printable(path.relative_to(root).as_posix())
        if _inside(path, within) and path.is_file() and is_image(name, path):
            status = path.stat()
            entries.append(Entry(name, str(path), status.st_size, int(status.st_mtime)))
        else:
            skipped.append(name)
        if len(entries) + len(skipped) > MAX_IMAGES:
            raise InvalidInputError(f"the data set {folder.name} has more than {MAX_IMAGES:,} files")
    if not entries:
        raise InvalidInputError(f"the data set {folder.name} has no images")
    return Dataset(entries, skipped)


def _inside(path: Path, within: Path | None) -> bool:
    return within is None or not path.is_symlink() or Path(os.path.realpath(path)).is_relative_to(within)


def _walk(root: Path, within: Path | None) -> Iterator[Path]:
    seen = set()
    for parent, folders, files in os.walk(root, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # a link leads here again
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(n for n in folders if not is_hidden(n) and _inside(Path(parent, n), within))
        yield from (Path(parent, name) for name in sorted(files) if not is_hidden(name))


def read_named(data_dir: Path | None, name: str) -> Dataset:
    """The folder of this name under `data_dir`, and never one outside it."""
    if data_dir is None:
        raise InvalidInputError("there is no such data set: upload one, or set SEMLINK_DATA_DIR")
    root, parts = data_dir.resolve(), name.rstrip("/").split("/")
    if name.isprintable() and all(
        part and not is_hidden(part) and len(part.encode()) < 256 for part in parts
    ):
        folder = Path(os.path.realpath(root.joinpath(*parts)))
        if folder.is_relative_to(root) and folder.is_dir():
            return read_folder(folder, root)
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
