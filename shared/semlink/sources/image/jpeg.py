"""A JPEG without its end marker is whole, and one that lost any of its picture is not. Pillow treats both alike."""

import hashlib
import io
import re
from collections.abc import Iterator

from PIL import Image

END = b"\xff\xd9"
SCAN = 0xDA
PROGRESSIVE_FRAMES = (0xC2, 0xCA)
FRAMES = (0xC0, 0xC1, 0xC3, 0xC9, *PROGRESSIVE_FRAMES)
MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")
"""One that ends the coded data of a scan."""
FILLERS = (b"\x24" * 16, b"\xdb" * 16)
"""They differ in every bit, and are longer than the decoder reads ahead."""
CHECKED_SIDE = 2048


def with_ending(data: bytes) -> bytes:
    """The file in a form that decodes. Without its end marker, it is whole if no pixel depends on what follows."""
    if data.endswith(END):
        return data
    segments = list(_segments(data))
    if segments and segments[-1][0] == END[1]:
        return data
    scans = [content for kind, content in segments if kind == SCAN]
    if _cover_the_frame(scans, segments):
        # A file of several scans shows nothing until its end. In one scan, an end marker would hide missing rows.
        first, second = (data.rstrip(b"\xff") + filler + END * (len(scans) > 1) for filler in FILLERS)
        if _pixel_hash(first) == _pixel_hash(second):
            return first
    raise OSError("the JPEG file is truncated")


def _segments(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each marker's kind and content, up to the end marker."""
    position = 0
    while marker := MARKER.search(data, position):
        position = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        yield marker[0][1], data[marker.end() + 2 : position]
        if marker[0] == END:
            return


def _cover_the_frame(scans: list[bytes], segments: list[tuple[int, bytes]]) -> bool:
    """Whether the scans bring the last bit of every coefficient of every component."""
    kind, frame = next(((kind, content) for kind, content in segments if kind in FRAMES), (0, b""))
    missing = {(component, coefficient) for component in frame[6::3] for coefficient in range(64)}
    for scan in scans:
        if len(scan) < 6 or len(scan) != 4 + 2 * scan[0]:
            return False
        first, last, precision = scan[-3:] if kind in PROGRESSIVE_FRAMES else (0, 63, 0)
        if precision & 15 == 0:
            missing -= {(component, k) for component in scan[1:-3:2] for k in range(first, last + 1)}
    return not missing


def _pixel_hash(data: bytes) -> bytes:
    from PIL.JpegImagePlugin import JpegImageFile  # importing it registers it with Pillow

    image: Image.Image = JpegImageFile(io.BytesIO(data))
    image.draft(None, (CHECKED_SIDE, CHECKED_SIDE))
    return hashlib.sha256(image.tobytes()).digest()
