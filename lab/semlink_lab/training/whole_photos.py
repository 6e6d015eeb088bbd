"""Whole photographs in memory, and random crops of them."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from PIL import Image

from semlink.core.arrays import Array
from semlink.errors import InvalidInputError
from semlink.sources.datasets import read_folder

MAX_SIDE = 1024
MAX_BYTES = 4 << 30
"""Of pixels in memory. From more photographs than that, a random part is taken."""
HELD_OUT_EVERY, MAX_HELD_OUT = 25, 50
T = TypeVar("T")


def read_photos(folders: Sequence[Path], least_side: int) -> list[Array]:
    """Each uint8 [H, W, 3]. Damaged ones, and those too small for a crop, are passed over."""
    entries = [entry for folder in folders for entry in read_folder(folder).entries]
    photos, held = [], 0
    for index in np.random.default_rng(0).permutation(len(entries)):
        image = entries[index].read(max_side=MAX_SIDE)
        if image is not None and min(image.size) >= least_side:
            photos.append(np.asarray(image))
            if (held := held + photos[-1].size) > MAX_BYTES:
                break
    if not photos:
        raise InvalidInputError(f"no photo has {least_side} pixels on each side; add some, or lower --crop")
    print(f"training on {len(photos):,} of {len(entries):,} photos", file=sys.stderr)
    return photos


def held_out(photos: Sequence[T], copies: int = 1) -> tuple[list[T], list[T]]:
    """Those to train on, and those to validate on. Of very few, none is held out.

    A photograph's `copies` follow each other, and stay together.
    """
    every, parts = max(HELD_OUT_EVERY, len(photos) // copies // MAX_HELD_OUT), (list[T](), list[T]())
    for number, photo in enumerate(photos):
        parts[number // copies % every == every - 1].append(photo)
    return parts


def crops(
    photos: Sequence[Array],
    count: int,
    side: int,
    rng: np.random.Generator,
    shrink: tuple[float, float] = (1, 1),
) -> torch.Tensor:
    """Random squares [count, 3, side, side] in 0..1, half of them mirrored. Larger photos give more.

    Each is shrunk by a factor between those of `shrink`, which also hides a JPEG file's blocks and coarse colour.
    """
    areas = np.array([photo.size for photo in photos])
    squares = []
    for index in rng.choice(len(photos), count, p=areas / areas.sum()):
        seen = min(round(side * max(rng.uniform(*shrink), 1)), *photos[index].shape[:2])
        top, left = rng.integers(np.array(photos[index].shape[:2]) - seen + 1)
        square = Image.fromarray(
            photos[index][top : top + seen, left : left + seen][:, :: rng.choice([1, -1])]
        )
        squares.append(np.asarray(square.resize((side, side), Image.Resampling.LANCZOS)))
    return torch.from_numpy(np.stack(squares)).permute(0, 3, 1, 2) / 255
