"""The digital mode's source coding: AV1 on orthogonal colour axes, and a learned filter at rx.

Both suit photographs, and can harm text, graphics and thin strips. So tx decodes its own file with and without the
filter, and also the stream that `separate` would send, and sends whichever comes closest to the source. It spares
itself that stream only for a photograph that both clearly suit.

file:  the coarseness (1 byte), which tells the filter how large the error is | the codec's stream
  or:  `separate`'s stream, with `BASELINE_MARK` added to its first byte
"""

import math
from functools import partial

import numpy as np
from PIL import Image, ImageChops, ImageStat

from semlink.core.arrays import Array
from semlink.core.memo import RecentArrays, Remembered
from semlink.schemes.picture import content, filters
from semlink.sources.image.codecs import rate
from semlink.sources.image.codecs.avif import Avif
from semlink.sources.image.codecs.colours import AS_THEY_ARE, Colours
from semlink.sources.image.metrics import PERFECT_DB
from semlink.sources.image.quality import psnr_db

ENCODERS = {"normal": Avif(speed=6), "high": Avif(speed=3, loop_restoration=False)}
"""By `effort`. The learned filter does more than loop restoration, which would leave it little to gain."""
HEADROOMS = (0, 4, 8, 12)
"""Orthogonal axes clip the most saturated colours, unless the contrast is lowered by some of these steps."""
ORTHOGONAL_GAIN = 0.3
"""The mean square error that they save at one bit a pixel: 0.1 dB of about 12. It falls as the rate rises."""
ROUNDING_ERROR = 0.31
"""The mean square that rounding to 8 bits leaves on the way to any codec's planes and back."""
FINEST_ERROR, LEVELS_AN_OCTAVE, CONTRAST_STEPS_A_LEVEL = 1.2, 15, 3
"""The RMS error in a picture's detailed parts at AV1's level 0, and how it grows."""
LEAST_FILTERED, MAX_COARSENESS = 10, 70
"""A finer picture is so nearly perfect that the filter would only harm it."""
UNFILTERED = 0
"""The coarseness that turns the filter off."""
BASELINE_MARK = 96
"""Above every coarseness. A mark in a byte of its own would leave the smallest pictures well behind `separate`."""
CLEAR_GAIN_DB = 0.1
"""Where the filter gains this much on a photograph, it makes up for the chance in how two encodes turn out."""

_filtered = RecentArrays(32 << 20)
"""What the filter made of the files that tx last tried, by the whole file, the picture's size and the filter's.

Where one process is both ends, a file that arrives bit for bit is not filtered again. Only tx's trials are stored,
so an rx of its own filters every file.
"""


def compress(
    picture: Image.Image, max_bytes: int, baseline_bytes: int, effort: str, filter_size: str
) -> bytes | None:
    """The best file of at most `max_bytes`. `separate` would have `baseline_bytes`."""
    colours = choose_colours(picture, 8 * max_bytes / (picture.width * picture.height))
    own = rate.compress(picture, ENCODERS[effort], max_bytes - 1, colours)
    files = [bytes([first]) + own.stream for first in (UNFILTERED, coarseness(own))] if own else []
    score = partial(quality_db, picture, filter_size)
    if own and rate.fills(own, max_bytes - 1) and content.is_photograph(picture):
        unfiltered, filtered = files
        if score(filtered) >= score(unfiltered) + CLEAR_GAIN_DB:
            return filtered
    return max([*files, baseline_file(picture, baseline_bytes)], key=score)


def baseline_file(picture: Image.Image, max_bytes: int) -> bytes | None:
    compressed = rate.compress(picture, ENCODERS["normal"], max_bytes)
    return compressed and bytes([BASELINE_MARK + compressed.stream[0]]) + compressed.stream[1:]


def decompress(file: bytes, height: int, width: int, filter_size: str) -> Array | None:
    known = _filtered.get((file, height, width, filter_size))
    return _decode(file, height, width, filter_size) if known is None else known


def _decode(file: bytes, height: int, width: int, filter_size: str) -> Array | None:
    if file[0] >= BASELINE_MARK:
        file = bytes([UNFILTERED, file[0] - BASELINE_MARK]) + file[1:]
    pixels = rate.decompress(file[1:], ENCODERS["normal"], (width, height))
    if pixels is None or file[0] < LEAST_FILTERED:
        return pixels
    return filters.restore(pixels, expected_error(file[0]), filters.graph_of("digital", filter_size))


@Remembered
def quality_db(picture: Image.Image, filter_size: str, file: bytes | None) -> float:
    """The PSNR of what rx will make of the file."""
    if not file or (pixels := _decode(file, picture.height, picture.width, filter_size)) is None:
        return -math.inf
    if LEAST_FILTERED <= file[0] < BASELINE_MARK:
        _filtered.store((file, picture.height, picture.width, filter_size), pixels)
    return score_db(picture, pixels)


def score_db(picture: Image.Image, pixels: Array) -> float:
    """The PSNR by which tx compares its choices, of pixels that may still need rounding."""
    if pixels.dtype != np.uint8:
        pixels = pixels.round().clip(0, 255).astype(np.uint8)
    score = psnr_db(np.asarray(picture), pixels)
    return PERFECT_DB if score is None else score


def coarseness(compressed: rate.Compressed) -> int:
    """The level that would have left the same error at full contrast."""
    return compressed.level + compressed.contrast_steps // CONTRAST_STEPS_A_LEVEL


def expected_error(coarseness: int) -> float:
    return FINEST_ERROR * 2 ** (min(coarseness, MAX_COARSENESS) / LEVELS_AN_OCTAVE)


def choose_colours(picture: Image.Image, bits_a_pixel: float) -> Colours:
    error, colours = _best_orthogonal(picture)
    return colours if (error - ROUNDING_ERROR) * bits_a_pixel < ORTHOGONAL_GAIN else AS_THEY_ARE


@Remembered
def _best_orthogonal(picture: Image.Image) -> tuple[float, Colours]:
    """The mean square error of clipping and rounding, in a quarter of the pixels, at the best headroom."""
    sample = picture.resize((-(-picture.width // 2), -(-picture.height // 2)), Image.Resampling.NEAREST)
    choices = [Colours(steps, orthogonal=True) for steps in HEADROOMS]
    differences = (ImageChops.difference(sample, each.undo(each.apply(sample))) for each in choices)
    errors = [float(np.square(ImageStat.Stat(difference).rms).mean()) for difference in differences]
    return min(errors), choices[int(np.argmin(errors))]
