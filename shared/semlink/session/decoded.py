"""What a scheme's `decode` returned, in the types that a frame carries.

rx converts each part before it answers, so a result is the same in this process as over HTTP.
"""

import numpy as np

from semlink.core.arrays import Array
from semlink.core.blobs import MAX_MAGNITUDE
from semlink.core.decoded import Decoded
from semlink.link.segments import SegmentError, describe
from semlink.schemes.base.link_config import LinkConfig

REAL_KINDS, INTEGER_KINDS = "buif", "ui"
"""As numpy's `dtype.kind` gives them."""


def checked_decoded(decoded: object, link: LinkConfig) -> Decoded:
    """Its arrays are read-only copies. Raises a SegmentError that names a part which cannot be converted."""
    if not isinstance(decoded, Decoded):
        raise SegmentError(f"returned {describe(decoded)} from decode, which must return a Decoded")
    if decoded.payload_ok and decoded.payload is None:
        raise SegmentError("returned payload_ok with no payload")
    return Decoded(
        top=decoded.top or None,
        features=None if decoded.features is None else _features(decoded.features),
        image=None if decoded.image is None else _image(decoded.image, link),
        mask=None if decoded.mask is None else _mask(decoded.mask),
        payload=decoded.payload,
        payload_ok=decoded.payload_ok,
        reason=decoded.reason,
    )


def _features(features: Array) -> Array:
    if features.dtype.kind not in REAL_KINDS or not features.size:
        raise SegmentError(
            f"returned features of {describe(features)}, which must be one or more real numbers"
        )
    if not np.abs(features.astype(float)).max() <= MAX_MAGNITUDE:
        raise SegmentError(f"returned features that are NaN, or larger than {MAX_MAGNITUDE:g}")
    return _read_only(features.astype("<f4", order="C"))


def _image(image: Array, link: LinkConfig) -> Array:
    """Floats are refused, since white may be 1 or 255."""
    shape = (link.height, link.width, 3) if link.height else (*image.shape[:2], 3)
    if image.dtype.kind not in INTEGER_KINDS or image.ndim != 3 or image.shape != shape or not image.size:
        raise SegmentError(f"returned a picture of {describe(image)}, which must be uint8 {list(shape)}")
    pixels = image.astype(np.uint8, order="C")
    if image.dtype != np.uint8 and not np.array_equal(pixels, image):
        raise SegmentError(
            f"returned a picture from {image.min()} to {image.max()}, which must lie in 0 to 255"
        )
    return _read_only(pixels)


def _mask(mask: Array) -> Array:
    if mask.dtype.kind not in REAL_KINDS or mask.ndim != 2 or not mask.size:
        raise SegmentError(f"returned a mask of {describe(mask)}, which must be numbers of [height, width]")
    if not np.isin(mask, (0, 1, 255)).all():
        raise SegmentError("returned a mask that holds other values than 0, and 1 or 255")
    return _read_only((mask != 0).astype(np.uint8, order="C"))


def _read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array
