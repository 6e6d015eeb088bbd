"""rx tells a signal from noise at a set false-alarm rate, and makes no picture of noise."""

import numpy as np
import pytest
import skimage.data
from PIL import Image
from scipy.special import gammaincc

from helpers import repeat, setup_for
from semlink.link.bursts import Bursts, RxState
from semlink.link.framing.plan import Plan
from semlink.link.ofdm.acquisition import change_threshold
from semlink.link.ofdm.medium import OfdmMedium
from semlink.sources.source import Source

SMALL = Source(Image.fromarray(skimage.data.coffee()).resize((96, 64)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fields", "num_blocks"),
    [
        ({}, 2),
        ({}, 12),
        ({"sync": "ideal"}, 2),
        ({"estimator": "ls"}, 2),
        ({"num_tx": 2, "num_rx": 2}, 2),
        ({"numerology": "802.11a"}, 6),
    ],
    ids=str,
)
def test_noise_alone_passes_about_once_in_a_thousand_at_most(fields, num_blocks):
    link = setup_for(SMALL, scheme="picture", csi="none", **fields).link
    shape = (500, link.num_rx, 2 * num_blocks * link.block_samples)
    noise = np.random.default_rng(0).standard_normal(shape, np.float32)
    bursts = Bursts(
        noise.view(np.complex64), [Plan(depth=link.num_tx)] * 500, RxState([b""] * 500), [[]] * 500
    )
    assert sum(observation.detected for observation in OfdmMedium(link).observe(bursts)[0]) <= 2


@pytest.mark.parametrize("csi", ["none", "estimated", "perfect"])
@pytest.mark.parametrize("fields", [{"scheme": "picture"}, {"scheme": "jscc"}], ids=str)
def test_no_picture_is_made_of_noise(fields, csi):
    replies = repeat(SMALL, 20, channel="awgn", snr_db=-50, csi=csi, **fields)
    assert all(reply.failed and reply.image.lost for reply in replies)


@pytest.mark.parametrize(
    "fields",
    [
        {"csi": "none", "snr_db": -9},
        {"snr_db": -13},
        {"csi": "perfect", "snr_db": -18},
        {"csi": "none", "snr_db": -8, "cfo_hz": 20_000},
        {"csi": "none", "snr_db": 3, "channel": "multipath", "num_paths": 60},
    ],
    ids=str,
)
def test_a_weak_signal_is_still_detected(fields):
    replies = repeat(SMALL, 20, **{"scheme": "picture", "mode": "analog", "channel": "awgn"} | fields)
    assert not any(reply.failed for reply in replies)


@pytest.mark.parametrize("count", [1, 3, 12, 100, 1000])
def test_the_test_for_a_changed_channel_has_its_stated_false_alarm_rate(count):
    assert gammaincc(count, count * change_threshold(count)) == pytest.approx(0.007, abs=0.001)
