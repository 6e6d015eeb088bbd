"""Successive cancellation of decoded packets, where tx does not know the channel."""

import numpy as np
import pytest

from helpers import random_bits, repeat, tapped
from semlink.phy import mimo
from semlink.sources.source import Source

LONG, SHORT = Source(payload=random_bits(200_000)), Source(payload=random_bits(20_000))
FOUR = {"num_tx": 4, "num_rx": 4}
FAST = FOUR | {"waveform": "none", "channel": "rayleigh", "fading": "fast"}
BLIND = FOUR | {"channel": "multipath", "num_paths": 16, "csi": "none", "assumed_snr_db": 10}


def layered(tap):
    """Of each burst, in the order of sending."""
    return [plan.layered for each in tap.sent for bursts in each.frame.batches for plan in bursts.plans]


def test_the_layers_together_carry_the_matrix_channels_capacity():
    """The chain rule of mutual information."""
    matrices = 3 * mimo.fixed_draws(50, 4, 3)
    gram = np.eye(3) + matrices.conj().swapaxes(1, 2) @ matrices
    np.testing.assert_allclose(np.log1p(mimo.layer_snr(matrices)).sum(axis=1), np.linalg.slogdet(gram)[1])


@pytest.mark.parametrize("fields", [FAST | {"snr_db": 10}, BLIND | {"snr_db": 11.5}], ids=["plain", "ofdm"])
def test_a_long_message_arrives_in_fewer_uses_than_behind_the_linear_filter(fields):
    fields = fields | {"max_retransmissions": 0}
    (reply, tap), (linear, linear_tap) = tapped(LONG, **fields), tapped(LONG, equaliser="mmse", **fields)
    assert all(layered(tap)) and not any(layered(linear_tap))
    assert reply.payload.ok and reply.payload.bit_errors == 0 and linear.payload.ok
    assert reply.cost.channel_uses < 0.9 * linear.cost.channel_uses


def test_layers_lie_within_3_db_of_the_ergodic_capacity():
    real, bound, lower = (
        repeat(LONG, 1, **FAST, **fields)[0].cost.channel_uses
        for fields in ({"snr_db": 15}, {"snr_db": 15, "code": "capacity"}, {"snr_db": 12, "code": "capacity"})
    )
    assert bound < real < lower


def test_a_message_without_a_packet_for_each_stream_has_no_layers():
    reply, tap = tapped(SHORT, **FAST, snr_db=15)
    assert reply.payload.ok and not any(layered(tap))


def test_retries_mend_layers_that_met_a_worse_channel_than_planned():
    lost, _ = tapped(LONG, **BLIND, snr_db=6, max_retransmissions=0)
    mended, tap = tapped(LONG, **BLIND, snr_db=6)
    assert lost.failed and not lost.payload.ok
    assert mended.payload.ok and mended.payload.bit_errors == 0 and mended.link.retransmissions
    assert layered(tap)[0] and not layered(tap)[-1]
