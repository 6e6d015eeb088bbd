"""The data sets that tx offers: uploads, and the folders in SEMLINK_DATA_DIR."""

import hashlib
import io
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Literal

from pydantic import BaseModel, Field

from semlink.errors import InvalidInputError, NotFoundError, TooLargeError
from semlink.media.datasets import Dataset, Entry, folder_names, is_image, read_named
from semlink_tx.trials.unpacking import unpack

UPLOAD_NAME = re.compile(r"upload-[0-9a-f]{16}")
MAX_UPLOADS = 100
MAX_SHELF_BYTES = 8 << 30
MAX_LISTED = 100
ABANDONED_S = 3600


class Offered(BaseModel):
    name: str
    uploaded: bool


class Uploaded(Offered):
    images: int
    classes: list[str] = Field(description="The sub-folders that hold images.")
    skipped: list[str] = Field(description=f"The first {MAX_LISTED} files that are no usable images.")


class Index(BaseModel):
    """An upload's images by name and SHA-256, with their sizes. Each is stored under its hash."""

    format_version: Literal[1] = 1
    images: list[tuple[str, str, int]]
    skipped: list[str]


class Shelf:
    def __init__(self, uploads: Path, data_dir: Path | None) -> None:
        self._uploads, self._data_dir = uploads, data_dir
        self._adding = threading.Lock()

    def offered(self) -> list[Offered]:
        named = [Offered(name=name, uploaded=False) for name in folder_names(self._data_dir)]
        return named + [Offered(name=name, uploaded=True) for name in self._names()]

    def open(self, name: str | None) -> Dataset | None:
        if name is None:
            return None
        if not UPLOAD_NAME.fullmatch(name):
            return read_named(self._data_dir, name)
        try:
            index = self._index(name)
        except FileNotFoundError as error:
            raise InvalidInputError(f"there is no data set {name}; upload it again") from error
        folder = self._uploads / name
        return Dataset(
            [Entry(n, str(folder / digest), size) for n, digest, size in index.images], index.skipped
        )

    def add(self, files: Iterable[tuple[str, IO[bytes]]]) -> Uploaded:
        """The name comes from the content, so the same upload twice is one data set."""
        self._uploads.mkdir(exist_ok=True)
        for left in self._uploads.glob(".partial-*"):  # by a crash
            if left.stat().st_mtime < time.time() - ABANDONED_S:
                shutil.rmtree(left, ignore_errors=True)
        with self._adding, tempfile.TemporaryDirectory(prefix=".partial-", dir=self._uploads) as partial:
            index = _store(files, folder := Path(partial, "upload"))
            name = f"upload-{hashlib.sha256(index.model_dump_json().encode()).hexdigest()[:16]}"
            if name not in self._names():
                self._require_room(index)
                folder.rename(self._uploads / name)
        classes = sorted({image[0].split("/")[-2] for image in index.images if "/" in image[0]})
        return Uploaded(
            name=name,
            uploaded=True,
            images=len(index.images),
            classes=classes,
            skipped=index.skipped[:MAX_LISTED],
        )

    def remove(self, name: str) -> None:
        with self._adding:
            if name not in self._names():
                raise NotFoundError("there is no such upload")
            with tempfile.TemporaryDirectory(prefix=".partial-", dir=self._uploads) as leaving:
                (self._uploads / name).rename(Path(leaving, name))

    def _names(self) -> list[str]:
        return sorted(index.parent.name for index in self._uploads.glob("upload-*/index.json"))

    def _index(self, name: str) -> Index:
        return Index.model_validate_json((self._uploads / name / "index.json").read_bytes())

    def _require_room(self, new: Index) -> None:
        names = self._names()
        size = sum(size for index in (new, *map(self._index, names)) for *_, size in index.images)
        if len(names) >= MAX_UPLOADS or size > MAX_SHELF_BYTES:
            raise TooLargeError(
                f"tx keeps at most {MAX_UPLOADS} uploads and {MAX_SHELF_BYTES >> 30} GB; delete one from /datasets"
            )


def _store(files: Iterable[tuple[str, IO[bytes]]], folder: Path) -> Index:
    folder.mkdir()
    images, skipped = [], []
    for name, content in unpack(files):
        if content and is_image(name, io.BytesIO(content)):
            digest = hashlib.sha256(content).hexdigest()
            (folder / digest).write_bytes(content)
            images.append((name, digest, len(content)))
        else:
            skipped.append(name)
    if not images:
        raise InvalidInputError("the upload has no images")
    index = Index(images=sorted(images), skipped=sorted(skipped))
    (folder / "index.json").write_text(index.model_dump_json(), "utf-8")
    return index
