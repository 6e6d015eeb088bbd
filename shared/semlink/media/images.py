"""From a user's file to the square of pixels that a viewer would show, and back to PNG."""

import io
import math
from contextlib import suppress
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, ImageOps, UnidentifiedImageError

from semlink.arrays import Array
from semlink.errors import InvalidInputError, TooLargeError

pillow_heif.register_heif_opener()
# glibc returns blocks above 32 MB to the system. With smaller ones, each thread would keep its largest picture.
Image.core.set_block_size(64 << 20)

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF")
COLOUR_SPACES = {"RGB ": "RGB", "GRAY": "L", "CMYK": "CMYK", "Lab ": "LAB"}
MAX_BYTES = 32 << 20
MAX_PIXELS = Image.MAX_IMAGE_PIXELS = 100_000_000
STRIP_ROWS = 512
TILE = 224
"""The side of the square that the models take."""
MAX_SIDE = 4 * TILE
"""The largest rendering that any scheme sends."""


def read_square(data: bytes) -> Image.Image:
    """The centre square of an image file: upright, sRGB, on white, and without metadata.

    A picture at least twice as large as `MAX_SIDE` may come at a reduced scale.
    """
    if len(data) > MAX_BYTES:
        raise TooLargeError(f"the image is larger than {MAX_BYTES >> 20} MB")
    try:
        image: Image.Image = Image.open(io.BytesIO(data), formats=FORMATS)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError  # Pillow itself only warns, up to twice the limit
        image = _decode(image)
        image.load()
        with suppress(SyntaxError):  # viewers pass over damaged EXIF
            ImageOps.exif_transpose(image, in_place=True)
        if (
            image.mode.startswith("I;16")
            and image.getexif().get(ExifTags.Base.PhotometricInterpretation) == 0
        ):
            image = Image.fromarray(~np.asarray(image))  # zero is white, which Pillow heeds only up to 8 bits
        return _centre_square(image)
    except Image.DecompressionBombError as error:
        raise TooLargeError(f"the image has more than {MAX_PIXELS // 10**6} megapixels") from error
    except UnidentifiedImageError as error:
        raise InvalidInputError(f"the image is not a readable {', '.join(FORMATS)} file") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, ImageCms.PyCMSError) as error:
        raise InvalidInputError(f"the image cannot be read: {error}") from error


def read_file(path: Path) -> Image.Image:
    with path.open("rb") as file:
        return read_square(file.read(MAX_BYTES + 1))


def _decode(image: Image.Image) -> Image.Image:
    """A large JPEG is decoded at a half to an eighth of its size, where its square may start between pixels."""
    full_size = image.size
    draft = image.draft(None, (MAX_SIDE, MAX_SIDE))
    if draft is None or image.size == full_size:
        return image
    width, height = draft[1][2:]
    side = min(width, height)
    box = ((width - side) / 2, (height - side) / 2, (width + side) / 2, (height + side) / 2)
    return image.resize((int(side),) * 2, Image.Resampling.BICUBIC, box)


def _centre_square(image: Image.Image) -> Image.Image:
    """Converted in strips, so that a huge picture is never in memory twice."""
    side = min(image.size)
    left, top = (image.width - side) // 2, (image.height - side) // 2
    factor = max(side // (2 * MAX_SIDE), 1)
    square = Image.new("RGB", (math.ceil(side / factor),) * 2)
    for row in range(0, side, STRIP_ROWS * factor):
        strip = image.crop((left, top + row, left + side, top + min(row + STRIP_ROWS * factor, side)))
        square.paste(_to_srgb(strip).reduce(factor), (0, row // factor))
    return square


def _to_srgb(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode in ("I", "F"):
        raise ValueError("its samples are signed or 32-bit, so white is undefined; save it with 8 or 16 bits")
    if image.mode.startswith("I;16"):
        levels = np.asarray(image)
        opaque = levels != image.info.get("transparency", -1)
        image = Image.fromarray(np.where(opaque, (levels >> 8).astype(np.uint8), np.uint8(255)))
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    source = None
    with suppress(OSError):  # viewers pass over a damaged profile
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile)) if profile else None
    mode = (
        image.mode
        if image.mode in ("CMYK", "LAB")
        else "L"
        if Image.getmodebase(image.mode) == "L"
        else "RGB"
    )
    if (
        source and COLOUR_SPACES.get(source.profile.xcolor_space) == mode
    ):  # viewers ignore one that does not fit
        transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
        image = transform.apply(image.convert(mode))
    canvas = Image.new("RGB", image.size, "white")
    canvas.paste(image.convert("RGBA" if alpha else "RGB"), mask=alpha)
    return canvas


def render(square: Image.Image, side: int = TILE) -> Array:
    """The square scaled bicubically: uint8 [side, side, 3]."""
    return np.asarray(square.resize((side, side), Image.Resampling.BICUBIC))


def to_png(pixels: Array) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def tiled_side(tiles: int) -> int:
    """The side of the smallest square of at least `tiles` tiles."""
    return TILE * (math.isqrt(tiles - 1) + 1)
