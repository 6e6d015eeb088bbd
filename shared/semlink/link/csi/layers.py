"""Planning for successive cancellation: each stream is a layer, which rx decodes and subtracts before the next.

The earlier layers get more power, so that all carry the same rate. A packet's rate then does not depend on its layer.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from semlink.link.csi import streams
from semlink.link.csi.state import ChannelState, stream_fields, with_erasures
from semlink.phy import mimo

BALANCING_ROUNDS = 12
LEAST_GAIN = 1.04
"""Layers go at a safer rate than other first tries, so their capacity must be greater by this factor."""
WEAKEST_LAYER = 1.15
"""One of S layers fades √S times as far as their mean, in dB, and the weakest further by this factor.
It is fitted to simulated fades."""


def best_layers(
    state: ChannelState, with_streams: Callable[[int], ChannelState], counts: range
) -> tuple[ChannelState, ChannelState | None]:
    """The state with the best of these numbers of layers, and the same `in_layers`; or `state` if they gain nothing."""
    options = [(own, in_layers(own)) for own in map(with_streams, counts)]
    best = max(options, key=lambda option: _bits_a_use(option[1]), default=None)
    return best if best and _bits_a_use(best[1]) > LEAST_GAIN * _bits_a_use(state) else (state, None)


def in_layers(state: ChannelState) -> ChannelState:
    """With each stream's SINR for a unit of power, once those before it are gone, and with the layers' powers."""
    matrices, powers = np.asarray(state.typical_matrices), np.ones(state.num_streams)
    for _ in range(BALANCING_ROUNDS):
        levels = streams.flat_snr(mimo.layer_snr(matrices * np.sqrt(powers)) / streams.GAP, axis=0)
        powers = np.sqrt(powers**2 / levels)
        powers /= powers.mean()
    margin_db = WEAKEST_LAYER * state.num_streams**0.5 * state.fade_margin_db
    snr = mimo.layer_snr(matrices * np.sqrt(powers)) / powers * 10 ** (-margin_db / 10)
    typical = np.hstack([streams.typical(layer[:, None], len(state.subcarriers)) for layer in snr.T])
    even = np.broadcast_to(streams.flat_snr(typical * powers) / powers, typical.shape)
    return with_erasures(
        replace(state, **stream_fields(streams.Streams(even, typical / even)), layer_powers=powers)
    )


def _bits_a_use(state: ChannelState) -> float:
    snr = 10 ** (state.likely_snr_db.reshape(-1, state.num_streams) / 10) / streams.GAP
    return float(
        np.log2(1 + snr * (1 if state.layer_powers is None else state.layer_powers)).sum(axis=1).mean()
    )
