"""From uploaded files and zip archives to named contents, within the limits of an upload."""

import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from typing import IO

from semlink.errors import InvalidInputError, TooLargeError
from semlink.sources.datasets import is_hidden, printable

MAX_UPLOAD_BYTES = 512 << 20
MAX_UNPACKED_BYTES = 1 << 30
MAX_FILES = 50_000
MAX_NAME = 500
BOUNDED_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
"""Python unpacks the other methods with no bound on one read."""
DIRECTORY_RECORD = b"PK\x01\x02"


def unpack(files: Iterable[tuple[str, IO[bytes]]], most_bytes: int) -> Iterator[tuple[str, bytes | None]]:
    """Each file's name and content, which is None if it is larger than `most_bytes` or its name is unusable.

    A name is only ever a label: nothing is written under it. Hidden files are passed over.
    """
    count = size = 0
    for name, file in files:
        for path, declared, source in _members(name, file, MAX_FILES - count, MAX_UNPACKED_BYTES - size):
            count, size = count + 1, size + declared
            parts = [part for part in re.split(r"[/\\]", printable(path)) if part != "."]
            if ".." in parts or "" in parts or len(path) > MAX_NAME or declared > most_bytes:
                yield printable(path[:MAX_NAME]), None
            elif not any(map(is_hidden, parts)):
                yield "/".join(parts), _read(source, declared, name)


def is_zip(file: IO[bytes]) -> bool:
    """It leaves the file at its start."""
    file.seek(0)
    magic = file.read(4)
    file.seek(0)
    return magic in (b"PK\x03\x04", b"PK\x05\x06")


def _members(name: str, file: IO[bytes], most: int, most_bytes: int) -> Iterator[tuple[str, int, IO[bytes]]]:
    size = file.seek(0, 2)
    if not is_zip(file):
        yield name, size, file
        return
    # Opening an archive loads its whole directory, so the records are counted first. A Mac adds one a file.
    too_many = TooLargeError(f"a data set may have at most {MAX_FILES:,} files")
    if sum(chunk.count(DIRECTORY_RECORD) for chunk in iter(lambda: file.read(1 << 20), b"")) > 3 * MAX_FILES:
        raise too_many
    try:
        with zipfile.ZipFile(file) as archive:
            members = [
                m for m in archive.infolist() if not m.is_dir() and not m.filename.startswith("__MACOSX/")
            ]
            if len(members) > most:
                raise too_many
            if sum(member.file_size for member in members) > most_bytes:
                raise TooLargeError(f"a data set may unpack to at most {MAX_UNPACKED_BYTES >> 20:,} MB")
            if any(member.flag_bits & 1 or member.compress_type not in BOUNDED_METHODS for member in members):
                raise InvalidInputError(
                    f"{name[:100]} is encrypted or unusually compressed; zip it with deflate"
                )
            for member in members:
                with archive.open(member) as source:
                    yield member.filename, member.file_size, source
    except InvalidInputError:
        raise
    except (zipfile.BadZipFile, NotImplementedError, ValueError, OverflowError, OSError, IndexError) as error:
        raise _damaged(name) from error


def _read(source: IO[bytes], size: int, upload: str) -> bytes:
    try:
        return source.read(size)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise _damaged(upload) from error


def _damaged(name: str) -> InvalidInputError:
    return InvalidInputError(f"{name[:100]} is a damaged zip archive")
