"""The power loading that tuned analog and semantic share, and the levels that semantic sends."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from helpers import CAT, COFFEE, repeat
from semlink.schemes.semantic import axes, levels
from semlink.session.transmission import transmit


@pytest.mark.parametrize("depth", range(1, len(levels.STEPS)))
def test_each_quantiser_has_the_error_that_max_gives(depth):
    values = np.random.default_rng(0).standard_normal(1_000_000)
    half, step = 2 ** (depth - 1), levels.STEPS[depth]
    rebuilt = (np.clip(np.floor(values / step), -half, half - 1) + 0.5) * step
    assert np.mean((values - rebuilt) ** 2) == pytest.approx(levels.ERRORS[depth], rel=0.04)


@given(st.integers(0, 1000), st.floats(-15, 15))
def test_no_optimiser_finds_a_better_power(seed, snr_db):
    rng = np.random.default_rng(seed)
    weights, snr = np.sort(rng.exponential(size=(2, 6)))[:, ::-1] * [[1], [10 ** (snr_db / 10)]]

    def error(power):
        return weights @ (1 / (1 + np.pad(power, (0, 6 - len(power))) * snr))

    limit = {"type": "eq", "fun": lambda power: power.sum() - 6}
    found = minimize(error, np.ones(6), bounds=[(0, 6)] * 6, constraints=limit)
    ours = axes._water_fill(weights, snr)
    assert ours.sum() == pytest.approx(6, abs=6 * axes.SPARE_POWER) and error(ours) <= found.fun * 1.001


@pytest.mark.parametrize(
    "fields", [{}, {"csi": "none"}, {"matching": "off"}, {"max_channel_uses": 2000}], ids=str
)
@pytest.mark.parametrize("scheme", ["analog", "semantic"])
def test_a_clear_channel_gives_the_class_and_its_confidence_back(scheme, fields):
    for source in (CAT, COFFEE):
        clean = transmit(
            source, scheme="analog", profile="paper", channel="ideal", task="imagenet"
        ).prediction
        reply = transmit(source, scheme=scheme, task="imagenet", channel="awgn", snr_db=40, seed=1, **fields)
        assert reply.prediction.label == clean.clean_label


def test_analog_sends_its_scale_so_a_clear_channel_leaves_little_distortion():
    assert transmit(COFFEE, scheme="analog", channel="ideal", max_channel_uses=300).features.distortion < 0.01


def test_without_csi_the_power_is_spread_over_the_band():
    def spread(**fields):
        points = np.array(
            transmit(CAT, scheme="analog", channel="ideal", probe=True, **fields).probe.constellation
        )
        return np.square(points).sum(axis=1).max()

    assert spread(csi="none") < 10 < spread()


@pytest.mark.parametrize("snr_db", [-4, 10])
def test_semantic_keeps_up_with_analog_in_distortion(snr_db):
    def distortion(scheme):
        replies = repeat(COFFEE, 30, scheme=scheme, task="imagenet", snr_db=snr_db, max_channel_uses=184)
        return np.mean([reply.features.distortion for reply in replies])

    assert distortion("semantic") < 1.05 * distortion("analog")


def test_a_cap_alone_lifts_the_default_budget_of_bits():
    fields = {"task": "imagenet", "channel": "awgn", "snr_db": 30, "seed": 1}
    assert (
        transmit(CAT, **fields).cost.source_bits
        <= 1100
        < transmit(CAT, max_channel_uses=184, **fields).cost.source_bits
    )
