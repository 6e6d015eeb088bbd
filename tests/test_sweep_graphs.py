"""A local sweep's own sessions."""

import weakref

import pytest
import skimage.data
from PIL import Image

import semlink
from semlink.models import bundles
from semlink.models.sweep_graphs import MAX_GRAPHS, SweepGraphs, sweeps_own


def test_a_sweep_opens_each_of_its_first_graphs_once():
    opened = []
    with SweepGraphs(3).in_use():
        found = [
            sweeps_own(key, lambda n: opened.append(n) or "session") for key in [0, *range(MAX_GRAPHS + 1)]
        ]
    assert found == ["session"] * (MAX_GRAPHS + 1) + [None] and opened == [3] * MAX_GRAPHS
    assert sweeps_own(0, str) is None


def test_they_give_a_lone_transmissions_picture_and_end_with_the_sweep(tmp_path, monkeypatch):
    Image.fromarray(skimage.data.coffee()).resize((96, 80)).save(path := tmp_path / "coffee.png")
    fields, sessions, open_graph = {"scheme": "jscc", "channel": "awgn"}, [], bundles.open_graph
    lone = semlink.transmit(path, seed=1, **fields)

    def watched(*given, **named):
        sessions.append(weakref.ref(session := open_graph(*given, **named)))
        return session

    monkeypatch.setattr(bundles, "open_graph", watched)
    result = semlink.sweep(dataset=tmp_path, fields=fields, seed=1)
    assert result.points[0].metrics["psnr_db"].mean == pytest.approx(lone.image.psnr_db, abs=1e-3)
    assert [session() for session in sessions] == [None, None]
