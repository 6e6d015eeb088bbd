"""The files of a capture: which of them a path names, and what an archive holds."""

import io
import json
import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import IO

from semlink.capture import wav
from semlink.capture.dataset import MAX_DATA_BYTES, MAX_META_BYTES, read_json
from semlink.core.reply import Recording
from semlink.errors import InvalidInputError, TooLargeError

META, DATA = ".sigmf-meta", ".sigmf-data"
ARCHIVES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")
RAW_TYPES = {
    **dict.fromkeys((".cf32", ".fc32", ".cfile"), "cf32_le"),
    **dict.fromkeys((".ci16", ".cs16", ".sc16"), "ci16_le"),
    **dict.fromkeys((".ci8", ".cs8"), "ci8"),
    ".cu8": "cu8",
}
"""By the names that GNU Radio, UHD, hackrf_transfer and rtl_sdr users give them."""
SAMPLE_SUFFIXES = (*RAW_TYPES, wav.SUFFIX)
MAX_MEMBERS = 64
CaptureInput = Path | str | Recording


@dataclass(frozen=True)
class CaptureFiles:
    """What /receive takes, by the names of its form."""

    data: IO[bytes] | None = None
    meta: IO[bytes] | None = None
    archive: IO[bytes] | None = None
    sent: IO[bytes] | None = None
    """The metadata that semlink wrote, or its archive, if `meta` is a radio's own, or there is none."""
    data_name: str = ""
    """Its ending gives the type of raw samples, or says that they are a WAV file."""


def file_pair(path: Path) -> tuple[Path, Path]:
    """The metadata and data files of the recording that `path` names, with or without either extension."""
    base = path.with_suffix("") if path.suffix.lower() in (META, DATA) else path
    return Path(f"{base}{META}"), Path(f"{base}{DATA}")


@contextmanager
def opened(capture: CaptureInput, sent: CaptureInput | None) -> Iterator[CaptureFiles]:
    with ExitStack() as stack:
        paths = {}
        if isinstance(capture, Recording):
            files = {"meta": _as_file(capture), "data": io.BytesIO(capture.data_base64)}
        else:
            paths = _paths(Path(capture), sent is None)
            files = {name: stack.enter_context(path.open("rb")) for name, path in paths.items()}
        if isinstance(sent, Recording):
            files["sent"] = _as_file(sent)
        elif sent is not None:
            path = Path(sent) if str(sent).lower().endswith(ARCHIVES) else file_pair(Path(sent))[0]
            files["sent"] = stack.enter_context(path.open("rb"))
        yield CaptureFiles(**files, data_name=paths["data"].name if "data" in paths else "")


def _as_file(recording: Recording) -> IO[bytes]:
    return io.BytesIO(json.dumps(recording.meta).encode())


def _paths(path: Path, needs_sent: bool) -> dict[str, Path]:
    meta, data = file_pair(path)
    if not meta.exists() and path.suffix.lower() not in (META, DATA):
        path = path if path.exists() or not Path(f"{path}.sigmf").exists() else Path(f"{path}.sigmf")
        if path.name.lower().endswith(ARCHIVES):
            return {"archive": path}
        if path.is_file() or path.suffix.lower() in SAMPLE_SUFFIXES:
            return _raw_paths(path, needs_sent)
    with meta.open("rb") as file:
        info = read_json(file, meta.name)["global"]
    if name := info.get("core:dataset"):
        if not isinstance(name, str) or Path(name).name != name:
            raise InvalidInputError("core:dataset must be the name of a file beside the metadata")
        return {"meta": meta, "data": meta.with_name(name)}
    if not data.exists():
        if raw := next(filter(Path.is_file, map(meta.with_suffix, SAMPLE_SUFFIXES)), None):
            return {"meta": meta, "data": raw}
        if info.get("core:metadata_only"):
            raise InvalidInputError(f"{meta.name} has core:metadata_only, and so no samples")
    return {"meta": meta, "data": data}


def _raw_paths(path: Path, needs_sent: bool) -> dict[str, Path]:
    """Raw samples go with the metadata of their own name, or else with the only sent metadata beside them."""
    path.stat()
    if (own := path.with_suffix(META)).exists():
        return {"data": path, "meta": own}
    if not needs_sent:
        return {"data": path}
    if len(beside := list(path.parent.glob(f"*-sent{META}"))) != 1:
        raise InvalidInputError(f"{path.name} has no {own.name} beside it; give the sent metadata as `sent`")
    return {"data": path, "sent": beside[0]}


@contextmanager
def unpacked(files: CaptureFiles) -> Iterator[CaptureFiles]:
    """With the archive's one recording as `meta` and `data`. No name in the archive is used as a path."""
    if files.sent and _is_archive(files.sent):
        with tempfile.TemporaryFile() as unused:
            files = replace(files, sent=_unpack(files.sent, unused))
    if files.archive is None:
        yield files
        return
    if files.meta or files.data:
        raise InvalidInputError("give either an archive, or meta and data")
    with tempfile.TemporaryFile() as data:
        yield replace(files, meta=_unpack(files.archive, data), data=data, archive=None, data_name="")


def _is_archive(file: IO[bytes]) -> bool:
    """A tar file, plain or compressed, or a zip file. Each has a zero byte in its first header, and JSON has none."""
    start = file.read(tarfile.BLOCKSIZE)
    file.seek(0)
    return b"\0" in start and json.detect_encoding(start) == "utf-8"


def _unpack(file: IO[bytes], data: IO[bytes]) -> IO[bytes]:
    try:
        return _copy_recording(file, data)
    except (
        tarfile.TarError,
        zipfile.BadZipFile,
        lzma.LZMAError,
        zlib.error,
        EOFError,
        RuntimeError,
    ) as error:
        raise InvalidInputError("the archive is not a readable .sigmf file, or it was cut short") from error


def _copy_recording(file: IO[bytes], data: IO[bytes]) -> IO[bytes]:
    """Copy the samples to `data`, and return the metadata."""
    is_zip = file.read(4) == b"PK\x03\x04"
    file.seek(0)
    with zipfile.ZipFile(file) if is_zip else tarfile.open(fileobj=file) as archive:
        members = {}
        for number, (name, size, content) in enumerate(_members(archive), 1):
            members[PurePosixPath(name)] = size, content
            if (
                number > MAX_MEMBERS
                or sum(size for size, _ in members.values()) > MAX_DATA_BYTES + MAX_META_BYTES
            ):
                raise TooLargeError(
                    f"an archive holds at most {MAX_MEMBERS} files, and {MAX_DATA_BYTES >> 30} GiB"
                )
        # macOS's tar puts a file named ._NAME beside each.
        metas = [name for name in members if name.suffix == META and not name.name.startswith("._")]
        if len(metas) != 1:
            raise InvalidInputError(f"the archive must hold one recording, and has {len(metas)}")
        meta = read_json(members[metas[0]][1], "the archive's metadata")
        path = metas[0].parent / str(meta["global"].get("core:dataset") or metas[0].with_suffix(DATA).name)
        if path not in members:
            raise InvalidInputError(
                "the archive lacks its .sigmf-data file, or the one that core:dataset names"
            )
        shutil.copyfileobj(members[path][1], data)
        return io.BytesIO(json.dumps(meta).encode())


def _members(archive: zipfile.ZipFile | tarfile.TarFile) -> Iterator[tuple[str, int, IO[bytes]]]:
    if isinstance(archive, zipfile.ZipFile):
        yield from ((each.filename, each.file_size, archive.open(each)) for each in archive.infolist())
        return
    for each in archive:
        yield each.name, each.size, (each.isfile() and archive.extractfile(each)) or io.BytesIO()
