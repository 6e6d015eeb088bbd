"""Tells an ordinary photograph from text, graphics and false colour, without encoding it.

The thresholds come from BSDS500's training photos and from generated graphics.
"""

import numpy as np
from PIL import Image

from semlink.core.arrays import Array
from semlink.core.memo import Remembered
from semlink.sources.image.codecs.colours import ORTHOGONAL, YCBCR

LEAST_SIDE = 256
"""A smaller picture's encodes vary too much by chance, and are quick."""
MAX_FLAT_SHARE = 0.3
"""Of the pixels, those equal to their left neighbour. Text and graphics have more."""
MAX_RATE_RATIO = 1.002
"""The estimated rate on orthogonal colour axes, over that in YCbCr. A grey picture's is 1."""
REDUCTION, QUANTISER_STEP = 4, 4.0
"""The rate is estimated at a quarter of the size, where most of a photograph's colour lies, for this step."""


@Remembered
def is_photograph(picture: Image.Image) -> bool:
    if min(picture.size) < LEAST_SIDE:
        return False
    pixels = np.asarray(picture.convert("RGBX")).view(np.uint32)
    if np.mean(pixels[:, 1:] == pixels[:, :-1]) > MAX_FLAT_SHARE:
        return False
    small = np.asarray(picture.reduce(REDUCTION), np.float32)
    gradients = np.concatenate([np.diff(small, axis=axis).reshape(-1, 3) for axis in (0, 1)])
    return _rate(gradients @ ORTHOGONAL.T / np.sqrt(3)) <= MAX_RATE_RATIO * _rate(gradients @ YCBCR.T)


def _rate(coefficients: Array) -> float:
    """Roughly in proportion to the bits that they take."""
    return float(np.log1p(np.square(coefficients / QUANTISER_STEP)).sum())
