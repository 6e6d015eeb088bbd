"""The data sets that tx offers: uploads, and the folders in SEMLINK_DATA_DIR."""

import hashlib
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import IO, Literal

from pydantic import BaseModel, Field, ValidationError

from semlink.errors import InvalidInputError, NotFoundError, TooLargeError, listed
from semlink.sources.datasets import (
    Dataset,
    Entry,
    candidates,
    folder_names,
    items_of_upload,
    printable,
    read_named,
)
from semlink.sources.kind import KINDS, USUAL_MAX_BYTES, SourceKind
from semlink.trials.results import some_of
from semlink.trials.spec import MAX_NAME_LENGTH, one_line
from semlink_tx.trials.store import require_state_folder
from semlink_tx.trials.unpacking import is_zip, unpack

UPLOAD_NAME = re.compile(r"upload-[0-9a-f]{16}")
MAX_UPLOADS = 1000
MAX_STORED_BYTES = 8 << 30
MAX_LISTED = 100
ABANDONED_S = 3600


class Offered(BaseModel):
    name: str = Field(description="What a trial's `dataset` takes.")
    uploaded: bool
    title: str | None = Field(None, description="For people. Only an upload has this and the rest.")
    kind: str | None = Field(None, description="The kind of its sources.")
    images: int | None = Field(
        None, description="The number of its sources. Missing if the upload is damaged."
    )
    classes: list[str] | None = Field(None, description="The sub-folders that hold them.")
    created: datetime | None = None


class Uploaded(Offered):
    skipped: list[str] = Field(description=f"The first {MAX_LISTED} files that are no usable sources.")


class Index(BaseModel):
    """An upload's sources by name and SHA-256, with their sizes. Each is stored under its hash."""

    format_version: Literal[1] = 1
    images: list[tuple[str, str, int]]
    skipped: list[str]
    title: str = ""
    kind: str = "image"

    def upload_name(self) -> str:
        """It comes from the content alone, so the same upload twice is one data set, in any release."""
        content = self.model_dump_json(exclude={"title", "kind"} if self.kind == "image" else {"title"})
        return f"upload-{hashlib.sha256(content.encode()).hexdigest()[:16]}"


class DatasetStore:
    def __init__(self, uploads: Path, data_dir: Path | None) -> None:
        self._uploads, self._data_dir = uploads, data_dir
        self._adding = threading.Lock()

    def offered(self) -> list[Offered]:
        """The folders, then the uploads from the oldest."""
        folders = [Offered(name=name, uploaded=False) for name in folder_names(self._data_dir)]
        uploads = filter(None, map(self._describe, self._names()))
        return folders + sorted(uploads, key=lambda upload: (upload.created, upload.name))

    def title(self, name: str | None) -> str | None:
        """Only an upload has one, and only until it is deleted."""
        upload = self._describe(name) if name and UPLOAD_NAME.fullmatch(name) else None
        return upload.title if upload else None

    def open(self, name: str | None, kind: str | None = None) -> Dataset | None:
        """A folder is read for sources of this kind. An upload has its own."""
        if name is None:
            return None
        if not UPLOAD_NAME.fullmatch(name):
            return read_named(self._data_dir, name, kind)
        try:
            index = self._index(name)
        except FileNotFoundError as error:
            raise InvalidInputError(f"there is no data set {name}; upload it again") from error
        except ValidationError as error:
            raise InvalidInputError(f"the data set {name} is damaged; upload it again") from error
        if index.kind not in KINDS.all():
            raise InvalidInputError(f"the data set {name} is of the kind {index.kind}, whose plug-in is gone")
        folder = self._uploads / name
        return Dataset(
            [
                Entry(n, str(folder / digest), size, digest=digest, kind=index.kind)
                for n, digest, size in index.images
            ],
            index.skipped,
        )

    def add(
        self, files: Sequence[tuple[str, IO[bytes]]], title: str = "", kind: str | None = None
    ) -> Uploaded:
        """Without a title, it is called after its files, or the folders that they are in."""
        require_state_folder(self._uploads.parent)
        self._uploads.mkdir(exist_ok=True)
        for left in self._uploads.glob(".partial-*"):  # by a crash
            if left.stat().st_mtime < time.time() - ABANDONED_S:
                shutil.rmtree(left, ignore_errors=True)
        title = one_line(printable(title or _default_title([name for name, _ in files])))[:MAX_NAME_LENGTH]
        with self._adding, tempfile.TemporaryDirectory(prefix=".partial-", dir=self._uploads) as partial:
            index = _store(files, title, kind, folder := Path(partial, "upload"))
            if (target := self._uploads / index.upload_name()).exists():  # the new copy mends a damaged one
                for path in folder.iterdir():
                    path.replace(target / path.name)
            else:
                self._require_room(index)
                folder.rename(target)
            described = _describe(target / "index.json", index)
        return Uploaded(**vars(described), skipped=index.skipped[:MAX_LISTED])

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

    def _describe(self, name: str) -> Offered | None:
        """None if it has just been removed."""
        path = self._uploads / name / "index.json"
        try:
            return _read_description(path, path.stat().st_mtime_ns)
        except FileNotFoundError:
            return None

    def _require_room(self, new: Index) -> None:
        names, size = self._names(), sum(size for *_, size in new.images)
        for name in names:
            with suppress(ValidationError):
                size += sum(size for *_, size in self._index(name).images)
        if len(names) >= MAX_UPLOADS or size > MAX_STORED_BYTES:
            raise TooLargeError(
                f"tx keeps at most {MAX_UPLOADS:,} uploads and {MAX_STORED_BYTES >> 30} GB; delete an upload first"
            )


@lru_cache(2 * MAX_UPLOADS)
def _read_description(index_file: Path, _modified_ns: int) -> Offered:
    try:
        return _describe(index_file, Index.model_validate_json(index_file.read_bytes()))
    except ValidationError:
        name = index_file.parent.name
        return Offered(name=name, uploaded=True, title=f"{name} (damaged)", created=_date(index_file))


def _describe(index_file: Path, index: Index) -> Offered:
    return Offered(
        name=index_file.parent.name,
        uploaded=True,
        title=index.title or _default_title([name for name, *_ in index.images]),
        kind=index.kind,
        images=len(index.images),
        classes=sorted({name.split("/")[-2] for name, *_ in index.images if "/" in name}),
        created=_date(index_file),
    )


def _date(path: Path) -> datetime:
    return datetime.fromtimestamp(int(path.stat().st_mtime), UTC)


def _default_title(names: list[str]) -> str:
    return some_of(list(dict.fromkeys(name.partition("/")[0] for name in names)))


def _store(files: Sequence[tuple[str, IO[bytes]]], title: str, kind: str | None, folder: Path) -> Index:
    """The sources of this kind, or else of the first kind that the files have."""
    folder.mkdir()
    alone = len(files) == 1 and not is_zip(files[0][1])
    for candidate in candidates(kind):
        items, skipped = [], []
        for name, content in items_of_upload(unpack(files, _max_file_bytes(candidate)), candidate, alone):
            if content:
                digest = hashlib.sha256(content).hexdigest()
                (folder / digest).write_bytes(content)
                items.append((name, digest, len(content)))
            else:
                skipped.append(name)
        if items:
            index = Index(images=sorted(items), skipped=sorted(skipped), title=title, kind=candidate.name)
            (folder / "index.json").write_text(index.model_dump_json(), "utf-8")
            return index
    wanted = listed((candidate.plural for candidate in candidates(kind)), "or")
    limits = [f"{USUAL_MAX_BYTES >> 20} MB"]
    limits += [
        f"{one.max_bytes >> 20} MB for {one.plural}"
        for one in candidates(kind)
        if one.max_bytes > USUAL_MAX_BYTES
    ]
    raise InvalidInputError(f"the upload has no {wanted} in files of up to {', or '.join(limits)}")


def _max_file_bytes(kind: type[SourceKind]) -> int:
    """A file of many items may be larger than its kind allows one to be."""
    return max(kind.max_bytes, USUAL_MAX_BYTES)
