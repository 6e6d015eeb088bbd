"""Accuracy on the STL-10 test images, and DPPO's model of the link against the link.

Each published accuracy is held to about three standard errors of the channel's draws on these 2,000 images: 1 point
near 94%, 1.5 near 90%, and 2.5 below that. Another CPU's int8 arithmetic moves an accuracy by a few tenths.
"""

import numpy as np
import pytest

from helpers import setup_for
from semlink.session.transmission import transmit_batch
from semlink.sources.image import backbone, images
from semlink.sources.image.binaries import STL10_CLASSES
from semlink.sources.image.tasks import load_task
from semlink.sources.source import Source
from semlink_lab.training.labelled import Examples
from semlink_lab.training.link_model import AccuracyModel, build_episodes

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def test_set(data_dir):
    paths = sorted((data_dir / "stl10" / "test").glob("*/*"))
    return [Source(images.read_file(path)) for path in paths], np.array([path.parent.name for path in paths])


def send(test_set, **fields):
    sources, _ = test_set
    return transmit_batch(setup_for(sources[0], **fields), sources, range(len(sources)))


def accuracy(test_set, **fields):
    return np.mean([reply.prediction.label for reply in send(test_set, **fields)] == test_set[1])


@pytest.mark.parametrize(
    ("fields", "percent", "tolerance"),
    [
        ({"scheme": "label", "channel": "ideal"}, 95.1, 0.3),
        ({"scheme": "label", "snr_db": -4}, 94.3, 1),
        ({"snr_db": -4}, 93.5, 1),
        ({"snr_db": -4, "estimator": "lmmse"}, 89.8, 1.5),
        ({"snr_db": 0}, 94.8, 1),
        ({"snr_db": 5, "max_channel_uses": 32}, 95.1, 1),
        ({"profile": "paper", "snr_db": -4}, 56.0, 2.5),
        ({"profile": "paper", "snr_db": 20}, 95.1, 1),
    ],
    ids=str,
)
def test_the_accuracy_is_as_published(test_set, fields, percent, tolerance):
    assert 100 * accuracy(test_set, **fields) == pytest.approx(percent, abs=tolerance)


def test_subcarrier_matching_helps(test_set):
    """By 6.6 [4.3, 8.7] points, as published."""
    matched, unmatched = (accuracy(test_set, allocator="eam", snr_db=5, matching=on) for on in ("on", "off"))
    assert matched > unmatched + 0.045


def test_dppo_beats_the_papers_baselines_at_low_snr(test_set):
    """The nearest by 12.9 [10.2, 15.7] points, as published."""
    dppo, *others = (accuracy(test_set, allocator=name, snr_db=-4) for name in ("dppo", "eam", "rbam", "ram"))
    assert dppo > max(others) + 0.10


@pytest.mark.parametrize(
    "channel", [{"snr_db": 0}, {"snr_db": 10}, {"channel": "bsc", "crossover": 0.15}], ids=str
)
def test_the_training_model_predicts_the_real_link(test_set, channel):
    sources, names = test_set
    features, similarities = np.stack([backbone.features(source.image, "int8") for source in sources], axis=1)
    examples = Examples(STL10_CLASSES, np.searchsorted(STL10_CLASSES, names), features, similarities, "int8")
    model = AccuracyModel(load_task("stl10"), examples)
    episodes = build_episodes(
        [({"allocator": "eam", "seed": seed, **channel}, None) for seed in range(200)], model
    )
    for depth in [3] * 76 + [2] * 436:
        episodes.step(np.full(200, depth))
    distortion, gain, noise = episodes.outlook()
    replies = send(test_set, allocator="eam", **channel)
    # The model takes the report as the truth, so it leaves out the error of estimating from 16 pilots.
    assert episodes.error_rates[:, :1100].mean() == pytest.approx(
        np.mean([r.link.raw_ber for r in replies]), abs=0.025
    )
    assert distortion.mean() == pytest.approx(np.mean([r.features.distortion for r in replies]), rel=0.08)
    assert model(gain, noise).mean() == pytest.approx(
        np.mean([r.prediction.label for r in replies] == names), abs=0.08
    )
