"""Train the filter that follows the patch codec and MAE on a whole picture."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image

from semlink.schemes.carrier import context, costs, grid, patch_codec, restoring, trellis
from semlink.schemes.carrier.canvas import capacity_bits
from semlink.schemes.carrier.grid import ACROSS, PATCH
from semlink.schemes.carrier.visible import Received
from semlink_lab.training.picture.filters import Filter, Pair, train_filter
from semlink_lab.training.picture.scaled import SCALES, read_scaled
from semlink_lab.training.progress import steps
from semlink_lab.training.whole_photos import held_out

UPDATES = 3000
STEP_RANGE = (200, 490)
"""Step indices from about 4 to 100 grey levels."""
MASKED_SHARE, LOSSY_SHARE = 0.12, 0.22
"""The shares of the pictures that carry a payload, and that lose packets. Each of them costs a pass of MAE."""
LOSSES = (0.03, 0.3)


def train_carrier_filter(photos: Path, folder: Path) -> None:
    rng = np.random.default_rng(0)
    pairs = [receive(picture, rng) for picture in steps(read_scaled(photos), "coded pictures")]
    torch.manual_seed(0)
    train_filter(
        Filter.plain(48, (1, 1, 1)), *held_out(pairs, len(SCALES)), UPDATES, folder / restoring.FILTER_FILE
    )


def receive(picture: Image.Image, rng: np.random.Generator) -> Pair:
    """The picture's whole patches, and what the filter would be given of them. With holes, it is cut to a tile."""
    draw = rng.random()
    most = ACROSS if draw < MASKED_SHARE + LOSSY_SHARE else None
    rows, columns = (min(side // PATCH, most or side) for side in (picture.height, picture.width))
    original = np.asarray(picture)[: rows * PATCH, : columns * PATCH]
    patches, step = grid.split(original), int(rng.integers(*STEP_RANGE))
    holes = np.zeros(len(patches), bool)
    if draw < MASKED_SHARE:
        payload = rng.integers(0, 2, 1 + rng.integers(capacity_bits(len(patches))), np.uint8)
        holes = trellis.embed(payload, costs.estimate(costs.shipped(), patches, columns), columns)
    elif most:
        holes = rng.random(len(patches)) < rng.uniform(*LOSSES)
    quantised = patch_codec.quantise(context.shipped(), patches, step)
    decoded = patch_codec.restore(step, quantised.modes, quantised.levels).clip(0, 255)
    received = Received(decoded, holes, np.where(holes, 0, quantised.modes[:, 0]))
    arrived = grid.join(restoring.inpaint(decoded, holes, columns), columns)
    error = restoring.expected_error(received, step, columns)
    return Pair(original, arrived.astype(np.float16), error.astype(np.float16))
