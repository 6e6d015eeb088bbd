"""A text file as a data set: UTF-8, with a sentence on each line that is not blank."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from semlink.errors import InvalidInputError

MAX_BYTES = 1 << 14
"""Of one text, as UTF-8."""
BYTE_ORDER_MARK = "\ufeff"


def offsets(path: Path) -> Iterator[int]:
    """Where each sentence's line starts in the file, in bytes."""
    with path.open("rb") as file:
        offset = 0
        for number, line in enumerate(_lines(file), 1):
            try:
                sentence = _sentence(line)
            except ValueError as error:
                raise InvalidInputError(f"line {number:,} of {path.name} {error}") from error
            if sentence:
                yield offset
            offset += len(line)


def read_sentence(file: IO[bytes], offset: int) -> bytes:
    file.seek(offset)
    try:
        return _sentence(next(_lines(file), b""))
    except ValueError as error:
        raise InvalidInputError(f"the data set has changed: a line {error}") from error


def _lines(file: IO[bytes]) -> Iterator[bytes]:
    """Each with its LF, CRLF or CR. One that is far too long comes in pieces. It closes the file."""
    # Latin-1 has one character for each byte, so the lengths add up to offsets.
    with io.TextIOWrapper(file, "latin-1", newline="") as reader:
        while line := reader.readline(2 * MAX_BYTES):
            yield line.encode("latin-1")


def _sentence(line: bytes) -> bytes:
    if len(line.removeprefix(BYTE_ORDER_MARK.encode()).rstrip(b"\r\n")) > MAX_BYTES:
        raise ValueError(f"is longer than {MAX_BYTES >> 10} KiB; put one sentence on each line")
    try:
        text = line.decode()
    except UnicodeDecodeError as error:
        raise ValueError("is not UTF-8; save the file as UTF-8") from error
    if "\0" in text:
        raise ValueError("holds a NUL, as UTF-16 does; save the file as UTF-8")
    return text.removeprefix(BYTE_ORDER_MARK).strip().encode()
