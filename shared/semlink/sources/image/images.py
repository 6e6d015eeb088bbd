"""From a user's file to the pixels that a viewer would show, and back to PNG."""

import io
import math
import os
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms, UnidentifiedImageError

from semlink.core.arrays import Array
from semlink.errors import InvalidInputError, TooLargeError
from semlink.sources.image import formats
from semlink.sources.image.upright import Box, Upright

FORMATS = tuple(formats.SUFFIXES)
COLOUR_SPACES = {"RGB ": "RGB", "GRAY": "L", "CMYK": "CMYK", "Lab ": "LAB"}
MAX_BYTES = 32 << 20
PIECE_SIDE = 1024
MAX_REDUCTION = 64
"""Pillow averages blocks in fixed point, which darkens much larger ones."""
SCALED_FROM = "scaled_from"
ImageInput = str | os.PathLike[str] | bytes | Image.Image | np.ndarray
TILE = 224
"""The side of the square that the models take."""
MAX_SIDE = 4 * TILE
"""The largest rendering that any scheme sends."""
MID_GREY = 128
"""What a lost picture is filled with, and the zero of the codecs' transforms."""


def read(data: bytes, max_side: int | None = None) -> Image.Image:
    """An image file as a viewer shows it: upright, sRGB, on white, and without metadata.

    With `max_side` it is the whole picture, and `info[SCALED_FROM]` has its size if it had to be scaled down.
    Without, it is the centre square, which may come at a reduced scale if it is at least twice `MAX_SIDE`.
    """
    if len(data) > MAX_BYTES:
        raise TooLargeError(f"the image is larger than {MAX_BYTES >> 20} MB")
    return _as_shown(lambda: formats.open_image(data), max_side)


def load(image: ImageInput, max_side: int | None = None) -> Image.Image:
    """As `read`, for an image in any form that the Python API takes."""
    if isinstance(image, Image.Image | np.ndarray):
        return _convert(image, max_side)
    return read(as_file(image), max_side)


def as_file(image: ImageInput) -> bytes:
    """The bytes of a file that `read` takes to the same picture as `load` takes `image`."""
    if isinstance(image, Image.Image | np.ndarray):
        return to_png(np.asarray(_convert(image, formats.MAX_PIXELS)))
    if isinstance(image, bytes):
        return image
    if not isinstance(image, str | os.PathLike):
        raise InvalidInputError(
            f"an image is a path, bytes, a Pillow image or an array, not {type(image).__name__}"
        )
    try:
        with Path(image).open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InvalidInputError(f"the image {image} cannot be opened: {error.strerror}") from error


def _convert(image: Image.Image | Array, max_side: int | None) -> Image.Image:
    if isinstance(image, Image.Image):
        formats.limit_size(*image.size)
        return _as_shown(image.copy, max_side)
    if image.dtype != np.uint8 or not image.size or image.ndim < 2 or image.shape[2:] not in ((), (3,), (4,)):
        raise InvalidInputError(
            f"a picture's array must be uint8 [height, width], or with 3 or 4 colours last, not {image.dtype} "
            f"{list(image.shape)}; give any other as array="
        )
    formats.limit_size(image.shape[1], image.shape[0])
    return _as_shown(lambda: Image.fromarray(image), max_side)


def _as_shown(open_image: Callable[[], Image.Image], max_side: int | None) -> Image.Image:
    try:
        image = open_image()
        return _whole(Upright(image), max_side) if max_side else _centre_square(Upright(_decode(image)))
    except TooLargeError:
        raise
    except Image.DecompressionBombError as error:
        raise TooLargeError(formats.TOO_MANY_PIXELS) from error
    except UnidentifiedImageError as error:
        raise InvalidInputError(f"the image is not a readable {', '.join(FORMATS)} file") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, ImageCms.PyCMSError) as error:
        raise InvalidInputError(f"the image cannot be read: {error}") from error


def read_file(path: Path, max_side: int | None = None) -> Image.Image:
    with path.open("rb") as file:
        return read(file.read(MAX_BYTES + 1), max_side)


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


def _square_box(width: int, height: int) -> Box:
    side = min(width, height)
    left, top = (width - side) // 2, (height - side) // 2
    return left, top, left + side, top + side


def _centre_square(image: Upright) -> Image.Image:
    return _in_pieces(image, _square_box(*image.size), _reduction(min(image.size), MAX_SIDE))


def _whole(image: Upright, max_side: int) -> Image.Image:
    factor = _reduction(max(image.size), max_side)
    whole = _in_pieces(image, (0, 0, *image.size), factor)
    if (scale := max_side / max(image.size)) < 1:
        width, height = (max(round(side * scale), 1) for side in image.size)
        box = (0, 0, image.size[0] / factor, image.size[1] / factor)
        whole = whole.resize((width, height), Image.Resampling.LANCZOS, box)
        whole.info[SCALED_FROM] = image.size
    return whole


def _reduction(side: int, wanted: int) -> int:
    """The side of the blocks to average, so that at least twice the wanted side is left for a better filter."""
    return min(max(side // (2 * wanted), 1), MAX_REDUCTION)


def _in_pieces(image: Upright, box: Box, factor: int) -> Image.Image:
    """The box in sRGB, `factor` times smaller. Square pieces keep a huge picture from being in memory twice."""
    left, top, right, bottom = box
    if factor == 1 and max(right - left, bottom - top) <= PIECE_SIDE:
        return _to_srgb(image.crop(box))
    result = Image.new("RGB", (math.ceil((right - left) / factor), math.ceil((bottom - top) / factor)))
    step = PIECE_SIDE // factor * factor
    for y, x in product(range(top, bottom, step), range(left, right, step)):
        piece = image.crop((x, y, min(x + step, right), min(y + step, bottom)))
        result.paste(_to_srgb(piece).reduce(factor), ((x - left) // factor, (y - top) // factor))
    return result


def _to_srgb(image: Image.Image) -> Image.Image:
    """Without metadata. It may be `image` itself."""
    profile = image.info.get("icc_profile")
    if image.mode == "RGB" and not (profile or image.has_transparency_data):
        image.info = {}
        return image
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


def render(image: Image.Image, side: int = TILE) -> Array:
    """The centre square, scaled bicubically: uint8 [side, side, 3]."""
    square = image if image.width == image.height else image.crop(_square_box(*image.size))
    return np.asarray(square.resize((side, side), Image.Resampling.BICUBIC))


def to_png(pixels: Array) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def tiled_side(tiles: int) -> int:
    """The side of the smallest square of at least `tiles` tiles."""
    return TILE * (math.isqrt(tiles - 1) + 1)
