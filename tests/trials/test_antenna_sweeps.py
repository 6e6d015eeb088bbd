"""Sweeps over antennas and streams."""

import pytest

import semlink

FIELDS = {"payload_bits": 4000, "channel": "rayleigh", "snr_db": 25}


def points(fields, **keys):
    return semlink.sweep(fields=FIELDS | fields, frames=2, seed=1, **keys).points


def is_falling(swept):
    uses = [point.metrics["channel_uses"].mean for point in swept]
    return uses == sorted(set(uses), reverse=True)


def test_each_further_antenna_or_stream_saves_channel_uses():
    assert is_falling(points({"num_rx": 4}, grid={"num_tx": [1, 2, 4]}))
    assert is_falling(points({"num_tx": 4, "num_rx": 4}, grid={"num_streams": [1, 2, 3]}))
    assert is_falling(points({}, series=[{"num_tx": count, "num_rx": count} for count in (1, 2, 8)]))


def test_a_point_with_more_streams_than_antennas_is_named_before_anything_runs():
    with pytest.raises(semlink.InvalidInputError, match=r"num_streams=3: .*at most 2"):
        points({"num_tx": 2, "num_rx": 2}, grid={"num_streams": [1, 2, 3]})


def test_only_streams_that_are_loaded_on_known_eigenmodes_have_a_bound_on_their_losses():
    series = [{"name": "known"}, {"csi": "none"}, {"csi": "none", "precoding": "alamouti"}]
    bounds = [point.max_loss_rate for point in points({"num_tx": 2, "num_rx": 2}, series=series)]
    assert [bound is None for bound in bounds] == [False, True, False]
