"""Data sets: the images under a folder, labelled by their sub-folders, or those in a data set's binary files."""

import hashlib
import io
import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
from PIL import Image

from semlink.errors import ConflictError, InvalidInputError, TooLargeError
from semlink.sources.image import binaries, formats, images

MAX_IMAGES = 200_000
SUFFIXES = {suffix for suffixes in formats.SUFFIXES.values() for suffix in suffixes}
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
    """Its place in the file, if that is a binary file of many images."""

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0]

    def content(self) -> bytes:
        """The image as a file. One that is too large to be read is cut off just past the limit."""
        with self._open() as file:
            if self.record is None:
                return file.read(images.MAX_BYTES + 1)
            return binaries.as_ppm(binaries.read_image(Path(self.path), file, self.record))

    def sha256(self) -> str:
        if self.digest or self.record is not None:
            return self.digest or hashlib.sha256(self.content()).hexdigest()
        with self._open() as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def read(self, max_side: int | None = None) -> Image.Image | None:
        """As `images.read` gives it, or None if the file is damaged or too large."""
        try:
            return images.read(self.content(), max_side)
        except InvalidInputError:
            return None

    @contextmanager
    def _open(self) -> Iterator[io.BufferedReader]:
        try:
            with Path(self.path).open("rb") as file:
                if os.fstat(file.fileno()).st_size != self.size:
                    raise ConflictError(f"the data set has changed: {self.name} has another size")
                yield file
        except OSError as error:
            raise ConflictError(f"the data set's {self.name} cannot be opened: {error.strerror}") from error


@dataclass(frozen=True)
class Dataset:
    entries: list[Entry]
    skipped: list[str]
    """The names of the files that are no images."""

    def fingerprint(self) -> str:
        """A hash of the images' names and contents, so a copy or an upload has the same."""
        return self._content_hash

    @cached_property
    def _content_hash(self) -> str:
        """The SHA-256 of what `sha256sum` prints for the images, in the order of their names."""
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

    def match_classes(self, classes: list[str]) -> dict[str, str | None]:
        """For each folder, the class that it or its nearest ancestor is named after, in words or by WordNet id."""
        known = {_plain(name): name for name in classes} | {name: name for name in classes}

        def match(folder: str) -> str | None:
            parts = reversed(folder.split("/"))
            spellings = (name for part in parts for name in (part, _plain(part), _imagenet_class(part)))
            return next((known[name] for name in spellings if name in known), None)

        return {folder: match(folder) for folder in sorted({entry.folder for entry in self.entries})}


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def _imagenet_class(folder: str) -> str | None:
    """The class of a folder named like n01440764, or like n01440764_tench."""
    wordnet_id = re.match(r"n\d{8}(?!\d)", folder)
    return _imagenet_classes().get(wordnet_id[0]) if wordnet_id else None


@cache
def _imagenet_classes() -> dict[str, str]:
    _, *lines = Path(__file__).with_name("imagenet_folders.txt").read_text("utf-8").splitlines()
    return dict(line.split(" ", 1) for line in lines)


def is_hidden(part: str) -> bool:
    """What file managers leave behind."""
    return part.startswith(".") or part in ("__MACOSX", "Thumbs.db", "desktop.ini")


def is_image(name: str, file: Path | IO[bytes]) -> bool:
    """By its suffix, or else by its first bytes. Whether it is whole shows when it is read."""
    if Path(name).suffix.lower() in SUFFIXES:
        return True
    try:
        with file.open("rb") if isinstance(file, Path) else nullcontext(file) as opened:
            formats.identify(opened)
    except (OSError, ValueError, EOFError, RuntimeError, Image.DecompressionBombError):
        return False
    return True


def printable(name: str) -> str:
    """A file's name as text, whatever bytes it holds."""
    return name.encode(errors="replace").decode()


def is_dataset(path: Path) -> bool:
    """Whether `read_folder` takes this path."""
    return path.is_dir() or (path.is_file() and binaries.holds_images(path.name))


def read_folder(folder: Path, within: Path | None = None) -> Dataset:
    """List the images under `folder`, or in one binary file of CIFAR-10 or STL-10.

    Where a folder has such a data set's test split, its other splits are skipped, since models are fitted on
    them. With `within`, links that lead out of that folder are skipped.
    """
    if not is_dataset(folder):
        raise InvalidInputError(
            f"the data set {folder} is not a folder, or a binary file of CIFAR-10 or STL-10"
        )
    root = (folder if folder.is_dir() else folder.parent).resolve()
    entries: list[Entry] = []
    skipped: list[str] = []
    for path in _walk(root, within) if folder.is_dir() else [root / folder.name]:
        name = printable(path.relative_to(root).as_posix())
        if not (_inside(path, within) and path.is_file()):
            skipped.append(name)
        elif binaries.holds_images(path.name):
            if folder.is_dir() and binaries.lies_beside_test_split(path):
                skipped.append(f"{name} (not the test split)")
            else:
                entries += _records(path, PurePosixPath(name), within)
        elif is_image(name, path):
            entries.append(Entry(name, str(path), path.stat().st_size))
        elif not binaries.holds_labels(path.name):
            skipped.append(name)
        if len(entries) + len(skipped) > MAX_IMAGES:
            raise InvalidInputError(f"the data set {folder.name} has more than {MAX_IMAGES:,} files")
    if not entries:
        raise InvalidInputError(f"the data set {folder.name} has no images")
    return Dataset(entries, skipped)


def _records(path: Path, name: PurePosixPath, within: Path | None) -> Iterator[Entry]:
    """The images of a binary file, each named as if it were a file in its class's folder."""
    if not _inside(binaries.labels_file(path), within):
        raise InvalidInputError(f"the labels of {name} lie outside SEMLINK_DATA_DIR")
    size, parent = path.stat().st_size, "".join(f"{part}/" for part in name.parent.parts)
    for record, label in enumerate(binaries.read_labels(path)):
        folder = f"{parent}{label}/" if label else parent
        yield Entry(f"{folder}{name.stem}-{record:05}.ppm", str(path), size, record=record)


def with_binaries_unpacked(files: Iterable[tuple[str, bytes | None]]) -> Iterator[tuple[str, bytes | None]]:
    """An upload's files by name, with the images that `read_folder` takes from binary files in place of those."""
    with tempfile.TemporaryDirectory() as scratch:
        held: dict[PurePosixPath, Path] = {}
        for name, content in files:
            stated = PurePosixPath(name)
            if content and (binaries.holds_images(stated.name) or binaries.holds_labels(stated.name)):
                folder = Path(
                    scratch, hashlib.sha256(str(stated.parent).encode()).hexdigest()
                )  # a name is only a label
                folder.mkdir(exist_ok=True)
                held[stated] = folder / stated.name
                held[stated].write_bytes(content)
            else:
                yield name, content
        entries: list[Entry] = []
        for stated, path in held.items():
            if binaries.holds_labels(path.name):
                continue
            if binaries.lies_beside_test_split(path):
                yield f"{stated} (not the test split)", None
            else:
                entries += _records(path, stated, None)
        if len(entries) > MAX_IMAGES:
            raise TooLargeError(f"a data set may have at most {MAX_IMAGES:,} images")
        yield from ((entry.name, entry.content()) for entry in entries)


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
    """The folder or binary file of this name under `data_dir`, and never one outside it."""
    if data_dir is None:
        raise InvalidInputError("there is no such data set: upload one, or set SEMLINK_DATA_DIR")
    root, parts = data_dir.resolve(), name.rstrip("/").split("/")
    if name.isprintable() and all(
        part and not is_hidden(part) and len(part.encode()) < 256 for part in parts
    ):
        folder = Path(os.path.realpath(root.joinpath(*parts)))
        if folder.is_relative_to(root) and is_dataset(folder):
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
