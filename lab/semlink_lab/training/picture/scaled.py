"""Whole photographs at random scales, as the filters' fits take them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image
from rich.progress import track

from semlink.core.arrays import Array
from semlink.errors import InvalidInputError
from semlink.sources.datasets import read_folder
from semlink_lab.training.photos import MIN_PHOTOS
from semlink_lab.training.picture.filters import CROP
from semlink_lab.training.picture.graphics import draw_graphic

MAX_PHOTOS, MAX_SIDE = 400, 512
SCALES = ((0.55, 0.8), (0.8, 1.0))
"""Each photograph is used once in each range of scales. Scaling also moves its JPEG artefacts off the grid."""
GRAPHIC_SHARE = 0.08


def read_scaled(folder: Path) -> list[Image.Image]:
    rng, pictures = np.random.default_rng(0), []
    for entry in track(read_folder(folder).shuffled(0)[:MAX_PHOTOS], "Reading photographs"):
        if (photo := entry.read(max_side=MAX_SIDE)) is not None and min(photo.size) >= 2 * CROP:
            for scale in (rng.uniform(*limits) for limits in SCALES):
                size = round(photo.width * scale), round(photo.height * scale)
                pictures.append(photo.resize(size, Image.Resampling.LANCZOS))
    if len(pictures) < MIN_PHOTOS * len(SCALES):
        raise InvalidInputError(
            f"{folder} needs {MIN_PHOTOS} readable photographs of {2 * CROP} pixels or more"
        )
    return pictures


def varied(photos: Sequence[Array], copies: int) -> list[Image.Image]:
    """Each photograph at so many scales and turns, with a graphic now and then."""
    rng, pictures = np.random.default_rng(0), []
    for pixels in photos:
        for _ in range(copies):
            photo = Image.fromarray(np.rot90(pixels[:, :: rng.choice([1, -1])], int(rng.integers(4))))
            scale = min(rng.uniform(SCALES[0][0], 1), MAX_SIDE / max(photo.size))
            size = [max(round(side * scale), CROP) for side in photo.size]
            pictures.append(photo.resize(size, Image.Resampling.LANCZOS))
            if rng.random() < GRAPHIC_SHARE:
                pictures.append(draw_graphic(photo, rng))
    return pictures
