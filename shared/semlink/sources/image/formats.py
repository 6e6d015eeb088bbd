"""Opening an image file of any format that semlink takes, with no change to Pillow's settings."""

import io
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import numpy as np
import pi_heif
from PIL import Image, ImageFile, UnidentifiedImageError

from semlink.errors import TooLargeError
from semlink.sources.image import colour, jpeg

SUFFIXES = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "PNG": (".png", ".apng"),
    "WEBP": (".webp",),
    "AVIF": (".avif", ".avifs"),
    "HEIF": (".heic", ".heics", ".heif", ".heifs", ".hif"),
    "TIFF": (".tif", ".tiff"),
    "BMP": (".bmp",),
    "GIF": (".gif",),
    "PPM": (".ppm", ".pgm", ".pbm", ".pnm"),
    "JPEG2000": (".jp2", ".j2k", ".j2c", ".jpc", ".jpf", ".jpx"),
}
"""By Pillow's name for each format."""
MAX_PIXELS = 100_000_000
TOO_MANY_PIXELS = f"the image has more than {MAX_PIXELS // 10**6} megapixels"
MAX_SIDE_PIXELS = 1_000_000
"""libpng's own default limit. A decoder takes memory for each row, and for a few whole rows at a time."""


def identify(file: IO[bytes]) -> ImageFile.ImageFile:
    """The image with only its header read. `Image.open` would apply Pillow's process-wide limit on pixels."""
    Image.init()
    prefix = file.read(16)
    openers = Image.OPEN | {"HEIF": (pi_heif.HeifImageFile, pi_heif.is_supported)}
    for opener, accepts in (openers[name] for name in SUFFIXES):
        if accepts and accepts(prefix) is True:
            file.seek(0)
            with suppress(SyntaxError, IndexError, TypeError, struct.error):  # how a plug-in declines a file
                return opener(file, "")
    raise UnidentifiedImageError


def limit_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise TooLargeError(TOO_MANY_PIXELS)
    if max(width, height) > MAX_SIDE_PIXELS:
        raise TooLargeError(
            f"the image is {width:,}×{height:,}, and a side may have {MAX_SIDE_PIXELS:,} pixels"
        )


def open_image(data: bytes) -> Image.Image:
    """The image, ready to be decoded. Its colour space, however the file states it, is `info["icc_profile"]`."""
    image = identify(io.BytesIO(data))
    limit_size(*image.size)
    if image.format == "PPM":
        return _read_netpbm(image, data)
    if image.format in ("JPEG", "MPO") and (mended := jpeg.with_ending(data)) is not data:
        image = identify(io.BytesIO(mended))
    image.info["icc_profile"] = profile = _colour_profile(image, data)
    if isinstance(profile, bytes):
        colour.refuse_hdr(profile)
    return image


def _read_netpbm(image: ImageFile.ImageFile, data: bytes) -> Image.Image:
    """Pillow scales the samples of other depths than 8 one by one, and gives deep grey as 32-bit integers."""
    decoder, _, offset, arguments = image.tile[0]
    if decoder == "ppm" and image.mode in ("L", "I", "RGB") and isinstance(arguments, tuple):
        white, shape = arguments[-1], (image.height, image.width, len(image.mode))
        sample = np.dtype(">u2" if white > 255 else "u1")
        if len(data) - offset < sample.itemsize * np.prod(shape):
            raise OSError("the file is truncated")
        samples = np.frombuffer(data, sample, np.prod(shape), offset).reshape(shape)
        levels = np.rint(np.minimum(np.arange(256**sample.itemsize) / white, 1) * 255).astype(np.uint8)[
            samples
        ]
        return Image.fromarray(levels if image.mode == "RGB" else levels[..., 0])
    return image.convert("I;16") if image.mode == "I" else image


def _colour_profile(image: Image.Image, data: bytes) -> bytes | None:
    """Where a file states its colour space twice, its format says which statement holds."""
    info, grey = image.info, Image.getmodebase(image.mode) == "L" and image.mode != "P"
    if image.format == "PNG" and len(code_points := dict(_png_header_chunks(data)).get(b"cICP", b"")) == 4:
        return colour.from_code_points(code_points[0], code_points[1], grey, full_range=bool(code_points[3]))
    if info.get("icc_profile"):
        return info["icc_profile"]
    if image.format == "PNG" and "chromaticity" in info and "srgb" not in info:
        return colour.from_chromaticities(
            info["chromaticity"], 1 / info["gamma"] if info.get("gamma") else None
        )
    if image.format == "JPEG2000":
        return _jp2_profile(data)
    if image.format == "AVIF":
        with suppress(ValueError, SyntaxError, EOFError, RuntimeError):  # a bare sequence has no still image
            info = pi_heif.open_heif(data).info  # Pillow keeps AVIF's code points to itself
    if stated := info.get("nclx_profile"):
        return colour.from_code_points(stated["color_primaries"], stated["transfer_characteristics"], grey)
    return None


def _png_header_chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The type and content of each chunk before the pixels. Pillow passes over cICP."""
    position = 8
    while (kind := data[position + 4 : position + 8]) not in (b"IDAT", b""):
        end = position + 8 + int.from_bytes(data[position : position + 4])
        yield kind, data[position + 8 : end]
        position = end + 4


def _jp2_profile(data: bytes) -> bytes | None:
    """The ICC profile in the header's `colr` box, which holds one if its method is 2 or 3."""
    header = data.find(b"jp2h") if data[4:8] == b"jP  " else len(data)
    box = data.find(b"colr", header, header + int.from_bytes(data[header - 4 : header]))
    if box < 0 or data[box + 4 : box + 5] not in (b"\2", b"\3"):
        return None
    return data[box + 7 : box - 4 + int.from_bytes(data[box - 4 : box])]
