"""A sweep does once what its points have in common, and gives the numbers of each point run alone."""

from collections import Counter

import numpy as np
import pytest

import semlink
from semlink.schemes.base.scheme import SCHEMES
from semlink.session import air


def figures(result):
    return [{name: metric.mean for name, metric in point.metrics.items()} for point in result.points]


def test_curves_share_their_soundings(monkeypatch):
    sounded, sound = Counter(), air.sound

    def counting(request, measure):
        sounded[request.channel.snr_db] += len(request.keys)
        return sound(request, measure)

    monkeypatch.setattr(air, "sound", counting)
    series = [{"name": "auto"}, {"name": "fixed", "code": "polar-1/2"}, {"name": "long", "payload_bits": 900}]
    spec = {"fields": {"payload_bits": 100}, "grid": {"snr_db": [3, 9]}, "frames": 12, "seed": 1}
    together = semlink.sweep(series=series, **spec)
    assert sounded == {3: 12, 9: 12}
    assert figures(together) == [
        row for one in series for row in figures(semlink.sweep(series=[one], **spec))
    ]


@pytest.mark.parametrize(("csi", "encodings"), [("none", 1), ("estimated", 3)])
def test_without_csi_an_item_is_encoded_once_for_every_snr(csi, encodings, tmp_path, request):
    encoded = Counter()
    request.addfinalizer(SCHEMES.drop_plugins)

    @semlink.register
    class Counting(semlink.ArrayCodec):
        name = "counting"

        def encode(self, source, context):
            encoded[source[0]] += 1
            return source[::2] + 1j * source[1::2]

        def decode(self, symbols, snr, context):
            return symbols.astype(complex).view(float)

    np.save(tmp_path / "rows.npy", np.arange(1.0, 129).reshape(4, 32))
    fields = {"scheme": "counting", "csi": csi, "max_channel_uses": 400}
    spec = {"dataset": tmp_path / "rows.npy", "fields": fields, "seed": 1}
    together = semlink.sweep(grid={"snr_db": [5, 10, 20]}, **spec)
    assert set(encoded.values()) == {encodings}
    assert figures(together)[2:] == figures(semlink.sweep(grid={"snr_db": [20]}, **spec))
