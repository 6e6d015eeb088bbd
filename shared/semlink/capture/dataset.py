"""A SigMF dataset, read a piece at a time. Each core field that affects the samples is honoured, or refused by name."""

import hashlib
import io
import json
import re
from bisect import bisect_right
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat

from semlink.core.arrays import Array
from semlink.core.cancellation import stop_if_abandoned
from semlink.errors import InvalidInputError, TooLargeError, validated
from semlink.radio.config import MAX_ANTENNAS

MAX_DATA_BYTES = 2 << 30
MAX_META_BYTES = 16 << 20
MAX_SAMPLES = 1 << 30
MAX_SHOWN_NAME = 40
"""An error quotes so many characters of a name from the file."""
MAX_GAP = 1 << 20
"""A longer gap between two segments is shortened to this many samples."""
COMPLEX_TYPE = re.compile(r"c(?P<kind>f(?=32|64)|[iu](?=8|16|32))(?P<bits>8|16|32|64)(?:_(?P<order>[lb])e)?")
"""A type that gives no byte order, such as cf32, is little-endian, as in SigMF's first drafts."""


class _Extension(BaseModel):
    name: str
    optional: bool = True


class _Global(BaseModel):
    datatype: str = Field(alias="core:datatype")
    sample_rate: FiniteFloat | None = Field(None, gt=0, alias="core:sample_rate")
    num_channels: int = Field(1, ge=1, le=MAX_ANTENNAS, alias="core:num_channels")
    offset: int = Field(0, ge=0, alias="core:offset")
    trailing_bytes: int = Field(0, ge=0, alias="core:trailing_bytes")
    sha512: str | None = Field(None, alias="core:sha512")
    version: str = Field("1", pattern=r"^v?[01](\.|$)", alias="core:version")
    extensions: list[_Extension] = Field([], alias="core:extensions")


class _Capture(BaseModel):
    sample_start: int = Field(0, ge=0, alias="core:sample_start")
    global_index: int | None = Field(None, ge=0, alias="core:global_index")
    header_bytes: int = Field(0, ge=0, alias="core:header_bytes")
    frequency: FiniteFloat | None = Field(None, alias="core:frequency")


class Metadata(BaseModel):
    """The core fields that affect the samples."""

    info: _Global = Field(alias="global")
    captures: list[_Capture] = []

    @property
    def frequencies_hz(self) -> list[float]:
        """Each centre frequency that is declared, in order."""
        return list(dict.fromkeys(c.frequency for c in self.captures if c.frequency is not None))


def read_json(file: IO[bytes], name: str) -> dict[str, Any]:
    """A .sigmf-meta file, which has at least its `global` object."""
    if len(content := file.read(MAX_META_BYTES + 1)) > MAX_META_BYTES:
        raise TooLargeError(f"{name} is larger than {MAX_META_BYTES >> 20} MB, and so is no .sigmf-meta file")
    try:
        meta = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InvalidInputError(f"{name} is not readable SigMF metadata: it is not JSON") from error
    if not isinstance(meta, dict) or not isinstance(meta.get("global"), dict):
        raise InvalidInputError(f"{name} is not readable SigMF metadata: it lacks `global`")
    return meta


def read_metadata(meta: dict[str, Any]) -> Metadata:
    try:
        return validated(Metadata, meta)
    except InvalidInputError as error:
        raise InvalidInputError(f"the recording is not readable: {error}") from error


@dataclass(frozen=True)
class CaptureSegment:
    """Samples that follow one another with no gap, at one centre frequency."""

    time: int
    """Of its first sample, counting those that were lost before it."""
    index: int
    """Of its first sample, among those in the file."""
    count: int
    first_byte: int
    frequency_hz: float | None = None


class SigmfDataset:
    """The samples of a seekable file, on a time axis that has zeros where the radio lost some."""

    def __init__(self, file: IO[bytes], metadata: Metadata, first_byte: int = 0) -> None:
        """`first_byte` is the length of a header that the metadata does not count, as a WAV file has."""
        info, size = metadata.info, file.seek(0, io.SEEK_END)
        if not (kind := COMPLEX_TYPE.fullmatch(info.datatype)):
            raise InvalidInputError(
                "core:datatype must be one of SigMF's complex types, such as cf32_le or ci16_le"
            )
        if needed := [
            each.name[:MAX_SHOWN_NAME]
            for each in info.extensions
            if not each.optional and each.name != "semlink"
        ]:
            raise InvalidInputError(f"core:extensions requires {needed[0]}, which semlink cannot read")
        if size > MAX_DATA_BYTES:
            raise TooLargeError(f"the recording is larger than {MAX_DATA_BYTES >> 30} GiB")
        file.seek(0)
        if info.sha512 and hashlib.file_digest(file, "sha512").hexdigest() != info.sha512.lower():  # type: ignore[call-overload]
            raise InvalidInputError("core:sha512 is not that of the samples; if you changed them, remove it")
        self._file, self.num_channels = file, info.num_channels
        self._part = np.dtype(f"{'>' if kind['order'] == 'b' else '<'}{kind['kind']}{int(kind['bits']) // 8}")
        self._sample_bytes = 2 * self._part.itemsize * info.num_channels
        self.segments = _segments(metadata, first_byte, size - info.trailing_bytes, self._sample_bytes)
        self.length = self.segments[-1].time + self.segments[-1].count
        if self.length > MAX_SAMPLES:
            raise TooLargeError(
                f"with the gaps of core:global_index, the recording has over {MAX_SAMPLES:,} samples"
            )

    @classmethod
    def of_bytes(cls, samples: bytes) -> "SigmfDataset":
        """One channel of cf32_le."""
        return cls(io.BytesIO(samples), read_metadata({"global": {"core:datatype": "cf32_le"}}))

    def overlaps(self, start: int, count: int) -> list[tuple[CaptureSegment, int, int]]:
        """Each segment that has samples in this span, with the times at which those begin and end."""
        first, last = (
            bisect_right(self.segments, time, key=lambda s: s.time) for time in (start, start + count)
        )
        spans = (
            (each, max(start, each.time), min(start + count, each.time + each.count))
            for each in self.segments[max(first - 1, 0) : last]
        )
        return [span for span in spans if span[1] < span[2]]

    def read(self, segment: CaptureSegment, begin: int, end: int) -> Array:
        """complex128 [channels, end − begin], at the file's own scale."""
        stop_if_abandoned()
        self._file.seek(segment.first_byte + (begin - segment.time) * self._sample_bytes)
        parts = np.frombuffer(self._file.read((end - begin) * self._sample_bytes), self._part)
        if not np.isfinite(parts).all():
            raise InvalidInputError("the recording's samples must be finite; is core:datatype right?")
        middle = np.iinfo(self._part).max / 2 if self._part.kind == "u" else 0
        return np.subtract(parts, middle, dtype=float).view(complex).reshape(-1, self.num_channels).T

    def segment_at(self, time: float) -> CaptureSegment:
        """The last segment that has begun by this time, or else the first."""
        return self.segments[max(bisect_right(self.segments, time, key=lambda s: s.time) - 1, 0)]

    def index_at(self, time: float) -> int:
        """Which of the file's samples lies at this time. It is negative before the first."""
        segment = self.segment_at(time)
        return segment.index + round(time - segment.time)


def _segments(metadata: Metadata, first_byte: int, end_byte: int, sample_bytes: int) -> list[CaptureSegment]:
    """Any samples before the first capture go with it. A last sample that was cut short is left out."""
    captures = metadata.captures or [_Capture.model_validate({})]
    starts = [capture.sample_start for capture in captures]
    if starts != sorted(starts):
        raise InvalidInputError("the captures must be in the order of their core:sample_start")
    # The specification counts sample_start from core:offset in one place, and from the file's start in another.
    origin = metadata.info.offset if starts[0] >= metadata.info.offset else 0
    total = (end_byte - first_byte - sum(capture.header_bytes for capture in captures)) // sample_bytes
    if total <= 0:
        raise InvalidInputError(
            "the recording holds no samples, besides core:header_bytes and core:trailing_bytes"
        )
    if starts[-1] - origin > total:
        raise InvalidInputError(f"a core:sample_start lies past the recording's {total:,} samples")
    edges = [0, *(start - origin for start in starts[1:]), total]
    segments, headers, lost, frequency = [], first_byte, 0, None
    lead: int | None = None  # how far the radio's count is ahead of the file's
    for capture, begin, end in zip(captures, edges, edges[1:], strict=False):
        if capture.global_index is not None:
            earlier, lead = lead, capture.global_index - capture.sample_start
            lost += 0 if earlier is None else min(max(lead - earlier, 0), MAX_GAP)
        lead = lead or 0
        headers += capture.header_bytes
        frequency = frequency if capture.frequency is None else capture.frequency
        segments.append(
            CaptureSegment(begin + lost, begin, end - begin, headers + begin * sample_bytes, frequency)
        )
    return segments
