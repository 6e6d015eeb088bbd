"""A picture in a given number of bytes, in few encodes.

A codec's settings form one ladder, each rung about 1.4% smaller than the last: its levels, steps of contrast
between them, and after the last level ever smaller pictures.

stream:  shrunk (1 bit) | orthogonal colours (1) | steps of contrast (6) | if shrunk, by how much (8) | the codec's data
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from PIL import Image

from semlink.core.arrays import Array
from semlink.core.cancellation import stop_if_abandoned
from semlink.core.memo import Remembered
from semlink.sources.image.codecs.base import DAMAGED, Codec, Size
from semlink.sources.image.codecs.colours import AS_THEY_ARE, Colours

LEAST_FILL = 0.975
"""The search ends at the first stream that takes this share of the bytes."""
RUNGS_AN_E_FOLD = 70
"""About how many rungs make a stream e times smaller."""
LANDING = 24
"""A long move ends on a multiple of this many rungs, where the searches for other sizes find it again."""
FADES = 10
"""Where one rung is too large and the next too small, the first is tried with up to this many steps less contrast."""
SIZE_SCATTER = 3
"""A stream of n bytes seldom grows by more than this many times √n at a lower contrast."""
SHRINK_STEPS, SHRINK_STEPS_AN_OCTAVE = 255, 48
SHRUNK, ORTHOGONAL_COLOURS = 0x80, 0x40


class Compressed(NamedTuple):
    stream: bytes
    level: int
    contrast_steps: int


def compress(
    picture: Image.Image, codec: Codec, max_bytes: int, colours: Colours = AS_THEY_ARE
) -> Compressed | None:
    """The best stream of at most `max_bytes`, if any fits.

    Encodes are remembered for as long as `picture` lives. The result does not depend on which are known.
    """
    if max_bytes < 2:
        return None
    bits_a_pixel = 8 * max_bytes / (picture.width * picture.height)
    guess = sum(codec.contrasts[: codec.typical_level]) - RUNGS_AN_E_FOLD * math.log(bits_a_pixel)
    last = len(_ladder(codec)) - 1
    encode = partial(encode_at, picture, codec, colours)
    found = search(lambda rung, fade: len(encode(rung, fade).stream), max_bytes, guess, last)
    return found and encode(*found)


def at_quality(picture: Image.Image, codec: Codec, quality: int) -> bytes:
    """The stream at one of the codec's own `qualities`, whatever its size."""
    return _encode(picture, codec, AS_THEY_ARE, codec.level_of(quality), 0).stream


def fills(compressed: Compressed, max_bytes: int) -> bool:
    """Whether the search met its aim, with the picture at its full size."""
    return len(compressed.stream) >= LEAST_FILL * max_bytes and not compressed.stream[0] & SHRUNK


def encode_at(picture: Image.Image, codec: Codec, colours: Colours, rung: int, fade: int) -> Compressed:
    level, contrast_steps, shrink = _ladder(codec)[rung]
    colours = Colours(colours.contrast_steps + contrast_steps + fade, colours.orthogonal)
    return _encode(picture, codec, colours, level, shrink)


@Remembered
def _encode(picture: Image.Image, codec: Codec, colours: Colours, level: int, shrink: int) -> Compressed:
    stop_if_abandoned()
    header = [SHRUNK * bool(shrink) | ORTHOGONAL_COLOURS * colours.orthogonal | colours.contrast_steps]
    if shrink:
        picture = picture.resize(_shrunk(picture.size, shrink), Image.Resampling.LANCZOS)
        header.append(shrink)
    data = codec.encode(colours.apply(picture, codec.chroma_offset()), level)
    return Compressed(bytes(header) + data, level, colours.contrast_steps)


def decompress(stream: bytes, codec: Codec, size: Size) -> Array | None:
    """uint8 [height, width, 3], or None for a stream that the codec cannot read."""
    try:
        shrunk, colours = stream[0] & SHRUNK, Colours(stream[0] % 64, bool(stream[0] & ORTHOGONAL_COLOURS))
        coded = (
            codec.decode(stream[2:], _shrunk(size, stream[1])) if shrunk else codec.decode(stream[1:], size)
        )
        return np.asarray(colours.undo(coded).resize(size, Image.Resampling.LANCZOS))
    except DAMAGED:
        return None


@cache
def _ladder(codec: Codec) -> list[tuple[int, int, int]]:
    """Each rung's level, its steps of contrast and its steps of shrinking."""
    whole = [(level, steps, 0) for level, count in enumerate(codec.contrasts) for steps in range(count)]
    return whole + [(*whole[-1][:2], shrink) for shrink in range(1, SHRINK_STEPS + 1)]


def _shrunk(size: Size, steps: int) -> Size:
    scale = 2 ** (-steps / SHRINK_STEPS_AN_OCTAVE)
    return math.ceil(size[0] * scale), math.ceil(size[1] * scale)


def search(
    size_at: Callable[[int, int], int], max_bytes: int, guess: float, last: int
) -> tuple[int, int] | None:
    """A rung up to `last`, and a fade, whose size nearly fills `max_bytes`; else the fullest found, or None."""
    sizes: dict[int, int] = {}
    too_large, fitting = -1, last + 1
    rung = _landing(guess)
    while fitting - too_large > 1:
        rung = min(max(rung, too_large + 1), fitting - 1)
        sizes[rung] = size_at(rung, 0)
        if LEAST_FILL * max_bytes <= sizes[rung] <= max_bytes:
            return rung, 0
        too_large, fitting = (rung, fitting) if sizes[rung] > max_bytes else (too_large, rung)
        rung = _next_rung(sizes, max_bytes * (1 + LEAST_FILL) / 2, too_large, fitting)
    if fitting in (0, last + 1):
        return None if fitting else (0, 0)
    fullest, most = (fitting, 0), sizes[fitting]
    for fade in range(1, FADES + 1):
        if most >= LEAST_FILL * max_bytes:
            break
        if (size := size_at(too_large, fade)) < most - SIZE_SCATTER * math.sqrt(most):
            break
        if most < size <= max_bytes:
            fullest, most = (too_large, fade), size
    return fullest


def _next_rung(sizes: dict[int, int], target: float, too_large: int, fitting: int) -> int:
    """By the secant through the logarithms of the two sizes nearest the target, or by halves if that is slow."""
    misses = {rung: math.log(size / target) for rung, size in sizes.items()}
    bracketed = too_large in sizes and fitting in sizes
    if bracketed and len(sizes) > 5 and len(sizes) % 2:
        return (too_large + fitting) // 2
    if bracketed:
        ends = [too_large, fitting]
    else:
        ends = sorted(sizes, key=lambda rung: abs(rung - (too_large if too_large in sizes else fitting)))[:2]
    nearest = min(ends, key=lambda rung: abs(misses[rung]))
    per_e_fold = float(RUNGS_AN_E_FOLD)
    if bracketed or abs(ends[0] - ends[-1]) >= LANDING // 2:
        fall = (misses[ends[0]] - misses[ends[1]]) / (ends[1] - ends[0])
        per_e_fold = 1 / max(fall, 1e-4)
    rung = nearest + per_e_fold * misses[nearest]
    if not bracketed and len(sizes) > 4:  # on a plateau, such as that of a flat picture, the stride doubles
        rung += math.copysign(2 ** (len(sizes) - 4), misses[nearest])
    far = abs(rung - nearest) > 2 * LANDING / 3 and too_large < _landing(rung) < fitting
    return _landing(rung) if far else round(rung)


def _landing(rung: float) -> int:
    return LANDING * round(rung / LANDING)
