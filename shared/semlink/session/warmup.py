"""Load the models and compiled kernels at start-up, so that no request waits for them."""

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from semlink.core.settings import current_settings
from semlink.phy import codes
from semlink.schemes.base.scheme import SCHEMES
from semlink.session.transmission import transmit
from semlink.sources.image import backbone, quality
from semlink.sources.source import Source


def warm_link() -> None:
    """What the channel needs."""
    threadpool_limits(
        1, "blas"
    )  # the matrices are small, and idle BLAS threads spin on cores that others need
    codes.warm_up()
    for num_bits in (100, 1000, 3000):  # the short format's two codes, and a burst with a header
        source = Source(payload=np.ones(num_bits, np.uint8))
        transmit(source, seed=0)
        transmit(source, seed=0, csi="none", channel="awgn", snr_db=-4)  # takes a HARQ retransmission
    once = {"seed": 0, "max_retransmissions": 0}
    transmit(
        source, **once, doppler_hz=100, interference="pulse", sir_db=0
    )  # takes a survey, blanking and interleaving
    transmit(source, **once, count_pilots=True)
    transmit(source, seed=0, code="polar-1/2")  # takes a choice of MCS
    transmit(source, **once, num_tx=2, num_rx=2, num_streams=2, csi="none")  # takes the stream detector


def warm_schemes(receiving: bool) -> None:
    """What tx needs, or rx."""
    warm_link()
    quality.warm_up()
    if not receiving and current_settings().threads > 1:
        backbone.session("int8", 1)  # the default task's encoder, as it runs while the cores are busy
    source = Source(Image.new("RGB", (8, 8)))
    for scheme in SCHEMES.all().values():
        if not scheme.plugin_hash:  # a plug-in that fails must not keep a service from starting
            for fields in scheme.warm_up_fields:
                transmit(source, seed=0, scheme=scheme.name, profile=scheme.profile, **fields)
            scheme.warm_up(receiving)
