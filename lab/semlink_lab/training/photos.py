"""A folder of photographs, as the fits take them."""

from pathlib import Path

import numpy as np
from rich.progress import track

from semlink.core.arrays import Array
from semlink.errors import InvalidInputError
from semlink.sources.image import images

MIN_PHOTOS = 16
MAX_PHOTOS = 2000
"""The carrier's fits hold every latent in memory, at about 3 MB a photograph."""


def read_photos(folder: Path) -> Array:
    """The centre squares, uint8 [count, 224, 224, 3]. Files that are not images are passed over."""
    if not folder.is_dir():
        raise InvalidInputError(f"{folder} is not a folder")
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    pictures = []
    for path in track(files[:: 1 + (len(files) - 1) // MAX_PHOTOS or 1], "Reading photographs"):
        try:
            pictures.append(images.render(images.read(path.read_bytes())))
        except InvalidInputError:
            continue
    if len(pictures) < MIN_PHOTOS:
        raise InvalidInputError(f"{folder} has {len(pictures)} readable images; the fits need {MIN_PHOTOS}")
    return np.array(pictures)
