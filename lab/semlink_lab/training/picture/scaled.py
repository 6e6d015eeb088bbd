"""Whole photographs at random scales, as the filters' fits take them."""

from pathlib import Path

import numpy as np
from PIL import Image
from rich.progress import track

from semlink.errors import InvalidInputError
from semlink.sources.datasets import read_folder
from semlink_lab.training.photos import MIN_PHOTOS
from semlink_lab.training.picture.filters import CROP

MAX_PHOTOS, MAX_SIDE = 400, 512
SCALES = ((0.55, 0.8), (0.8, 1.0))
"""Each photograph is used once in each range of scales. Scaling also moves its JPEG artefacts off the grid."""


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
