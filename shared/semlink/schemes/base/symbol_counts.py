"""How many symbols a codec sends for sources that stand in for the real one, and so tell rx nothing of it."""

from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from semlink.core.arrays import Array
from semlink.core.memo import Remembered
from semlink.schemes.base.context import Context

KEPT_COUNTS = 1024


class Encodes(Protocol):
    def encode(self, source: Any, context: Context, /) -> Array: ...


def count_for(codec: Encodes, context: Context, noise: bool = False) -> int:
    """For the kind's flat placeholder, or for noise of its shape. Only an array has that; any other gives 0."""
    known, key = _counts(codec), (context.link, context.size, context.channel_uses, context.snr_db, noise)
    if (count := known.get(key)) is None:
        if len(known) >= KEPT_COUNTS:
            known.clear()
        source: Any = context.kind and context.kind.placeholder(context.size)
        if noise:
            if not isinstance(source, np.ndarray):
                return 0
            scale = 255 if source.dtype == np.uint8 else 1
            source = np.asarray(scale * np.random.default_rng(0).random(source.shape)).astype(source.dtype)
        with np.errstate(all="ignore"):  # a flat source may have no energy to divide by
            known[key] = count = np.size(codec.encode(source, replace(context)))
    return count


def steady_count(codec: Encodes, context: Context) -> int | None:
    """That for a flat source, if the codec sends as many when it is offered no more.

    With a given `num_streams`, it must send as many for noise too.
    """
    try:
        count = count_for(codec, context)
        if context.link.fixed_streams and count != count_for(codec, context, noise=True):
            return None
        return count if count and count == count_for(codec, replace(context, channel_uses=count)) else None
    except Exception:  # it need not work on these sources, and its real faults show on the real one
        return None


@Remembered
def _counts(_codec: Encodes) -> dict[tuple[Any, ...], int]:
    """The codec's number of symbols, by the link, the source's size, the cap and the reported SNR."""
    return {}
