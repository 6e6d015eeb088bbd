"""Accuracy on the STL-10 test images, and DPPO's model of the link against the link."""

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


@pytest.fixture(scope="module")
def test_set(data_dir):
    paths = sorted((data_dir / "stl10" / "test").glob("*/*"))
    return [Source(images.read_file(path)) for path in paths], np.array([path.parent.name for path in paths])


def send(test_set, **fields):
    sources, _ = test_set
    return transmit_batch(setup_for(sources[0], **fields), sources, range(len(sources)))


def accuracy(test_set, **fields):
    return np.mean([reply.prediction.label for reply in send(test_set, **fields)] == test_set[1])


def test_the_papers_link(test_set):
    assert accuracy(test_set, scheme="label", channel="ideal") >= 0.95
    assert accuracy(test_set, profile="paper", snr_db=20) >= 0.94
    matched, unmatched = (accuracy(test_set, allocator="eam", snr_db=5, matching=on) for on in ("on", "off"))
    assert matched > unmatched + 0.03


def test_dppo_beats_the_papers_baselines_at_low_snr(test_set):
    dppo, *others = (accuracy(test_set, allocator=name, snr_db=-4) for name in ("dppo", "eam", "rbam", "ram"))
    assert dppo > max(others) + 0.07


def test_the_tuned_link(test_set):
    assert accuracy(test_set, snr_db=-4) >= 0.86
    assert accuracy(test_set, snr_db=0) >= 0.92
    assert accuracy(test_set, snr_db=5, max_channel_uses=32) >= 0.93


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
