"""Several trials, and published curves, on one plot."""

import numpy as np
import pytest

import semlink
from semlink.errors import InvalidInputError
from semlink.media.images import to_png
from semlink.trials.comparison import combine
from semlink.trials.published import choose_quoted, quoted_curves


def payloads(**grid):
    return semlink.sweep(name="same", fields={"payload_bits": 8}, grid=grid, frames=1, seed=1).trial


def test_trials_of_one_name_keep_their_own_curves_and_must_share_their_axis():
    first, second = payloads(snr_db=[0, 5]), payloads(snr_db=[9])
    results = combine([first, second])
    assert results.curves == [f"same {first.id}: default", f"same {second.id}: default"]
    assert [point.metrics for point in results.points] == [
        point.metrics for point in first.results.points + second.results.points
    ]
    with pytest.raises(InvalidInputError, match=r"sweeps snr_db and .* sweeps num_rx"):
        combine([first, payloads(num_rx=[1, 2])])
    assert quoted_curves(results) == []


def test_published_curves_follow_the_axis_and_are_never_extrapolated(tmp_path):
    for number in range(2):
        (tmp_path / f"{number}.png").write_bytes(to_png(np.full((32, 32, 3), number, np.uint8)))
    # At 0 dB a channel use holds one bit, so the second ratio gives BPG's published 0.6847 bits a pixel.
    grid = {"bandwidth_ratio": [1 / 48, 0.6847 / 3]}
    fields = {"scheme": "jscc", "channel": "awgn", "snr_db": 0}
    results = semlink.sweep(dataset=tmp_path, fields=fields, grid=grid, frames=1, seed=1).trial.results
    assert "Only 1 of the 2 images are used, chosen by the seed." in results.notes
    swin, bpg = choose_quoted(results, ["SwinJSCC at 10 dB", "BPG + capacity at 0 dB"], "psnr_db")
    assert swin.points[:2] == [(1 / 48, 29.04), (1 / 24, 31.55)]
    assert bpg.points == [pytest.approx((0.6847 / 3, 34.86))]
    with pytest.raises(InvalidInputError, match="no curve of fer"):
        choose_quoted(results, [swin.name], "fer")
