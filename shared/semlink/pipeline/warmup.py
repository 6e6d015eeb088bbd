"""Load the models and compiled kernels at start-up, so that no request waits for them."""

from typing import Any

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from semlink.media.source import Source
from semlink.phy import codes
from semlink.pipeline.transmitter import transmit
from semlink.schemes import SCHEMES

SEMANTIC_CASES: list[dict[str, Any]] = [
    {},
    {"allocator": "dppo"},
    {"allocator": "dppo-str"},
    {"allocator": "rbam"},
    {"allocator": "greedy"},
    {"allocator": "greedy", "packing": "layered"},
    {"scheme": "label"},
    {"task": "imagenet"},
]


def warm_link() -> None:
    """What the channel needs."""
    threadpool_limits(
        1, "blas"
    )  # the matrices are small, and idle BLAS threads spin on cores that others need
    codes.warm_up()
    transmit(Source(payload=np.ones(2000, np.uint8)), seed=0)


def warm_schemes(receiving: bool) -> None:
    """What tx needs, or rx."""
    warm_link()
    source = Source(Image.new("RGB", (8, 8)))
    for fields in SEMANTIC_CASES:
        transmit(source, seed=0, **fields)
    for scheme in SCHEMES.values():
        scheme.warm_up(receiving)
