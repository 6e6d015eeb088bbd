"""`generative`: its plan and tiles, and then the real autoencoder."""

from contextvars import copy_context
from types import SimpleNamespace

import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import semlink
from helpers import comparable
from semlink.core.memo import RecentArrays
from semlink.errors import InvalidInputError
from semlink.plugins import calls
from semlink.schemes.generative import autoencoder, coder, plan, tiles
from semlink.schemes.generative.scheme import Generative
from semlink.sources.image.quality import psnr_db

CAT = skimage.data.chelsea()[60:188, 130:290]
CLEAR = {"scheme": "generative", "channel": "awgn", "snr_db": 10, "seed": 1}


@pytest.fixture
def layouts(monkeypatch):
    """Those that tx uses. The autoencoder is left out, so any size is quick."""
    seen, encode = [], coder.encode
    monkeypatch.setattr(coder, "encode", lambda sketch, layout: seen.append(layout) or encode(sketch, layout))
    monkeypatch.setattr(autoencoder, "sketch_of", lambda pixels: np.ones((7, *pixels[::8, ::8, 0].shape)))
    monkeypatch.setattr(autoencoder, "draw", lambda sketch: np.zeros((8, 8, 3), np.uint8))
    return seen


@pytest.mark.parametrize(
    ("shape", "fields", "size", "uses"),
    [
        ((512, 768), {}, (768, 512), 12_288),
        ((512, 768), {"bandwidth_ratio": "1/192"}, (544, 368), 6144),
        ((321, 481), {}, (480, 320), 4825),
        ((64, 64), {"bandwidth_ratio": "1/6"}, (64, 64), 512),
        ((512, 768), {"snr_db": 0}, (464, 304), 12_288),
        ((3, 2000), {}, (384, 16), 187),
        ((2000, 3), {}, (16, 384), 187),
        ((32, 32), {"max_channel_uses": 1}, (16, 16), 1),
    ],
)
def test_a_picture_is_coded_at_the_size_that_its_budget_allows(layouts, shape, fields, size, uses):
    reply = semlink.transmit(np.zeros((*shape, 3), np.uint8), **CLEAR | {"waveform": "none"} | fields)
    assert (layouts[0].size, reply.cost.channel_uses, reply.cost.side_bits) == (size, uses, 0)
    assert reply.image.pixels.shape == (*shape, 3)


def test_more_than_a_burst_is_refused_before_any_work(layouts):
    with pytest.raises(InvalidInputError, match="one burst"):
        semlink.transmit(Image.new("RGB", (4200, 4200)), max_side=4200, bandwidth_ratio="1/24", **CLEAR)
    assert not layouts


def test_a_trial_passes_rx_one_picture_a_call(layouts, tmp_path, monkeypatch):
    sizes, decode_batch = [], Generative.decode_batch
    monkeypatch.setattr(
        Generative,
        "decode_batch",
        lambda *given: sizes.append(len(given[1])) or decode_batch(*given),
    )
    Image.fromarray(CAT[:32, :32]).save(tmp_path / "cat.png")
    semlink.sweep(dataset=tmp_path, fields={"scheme": "generative", "channel": "awgn"}, frames=40, seed=1)
    assert sizes == [1] * 40


def test_a_picture_is_encoded_once_and_apart_from_a_services_shared_workers(monkeypatch):
    admitted, runs = [], []
    graph = SimpleNamespace(run=lambda *_: runs.append(1) or [np.zeros((1, 4, 2, 2), np.float32)])
    monkeypatch.setattr(autoencoder, "_open", lambda _: graph)
    monkeypatch.setattr(autoencoder, "_sketches", RecentArrays(1 << 20))

    def in_a_request():
        calls.admit.set(admitted.append)
        for pixels in (CAT[:16, :16], CAT[:16, :16].copy(), CAT[16:32, :16]):
            autoencoder.sketch_of(pixels)

    copy_context().run(in_a_request)
    assert admitted == ["the scheme generative"] * 3 and len(runs) == 2


@given(st.integers(1, 40), st.integers(1, 40), st.floats(0, 1))
def test_each_value_is_sent_once_and_the_first_planes_are_whole(rows, columns, share):
    symbols = max(int(share * rows * columns * plan.MAX_VALUES / 2), 1)
    order = coder._order(plan.Layout(rows=rows, columns=columns, symbols=symbols, snr_db=0))
    whole = 2 * symbols // (rows * columns) * rows * columns
    assert len(set(order)) == 2 * symbols and set(order[:whole]) == set(range(whole))


@given(st.integers(1, 400), st.integers(1, 400))
def test_tiles_are_bounded_and_add_up_to_the_whole(rows, columns):
    planes, areas = np.random.default_rng(0).random((1, rows, columns), np.float32), []

    def enlarge(tile):
        areas.append(tile.size)
        return tile.repeat(2, 1).repeat(2, 2)

    found = tiles.in_tiles(enlarge, planes, 1, 2)
    assert max(areas) <= tiles.SIDE**2 and sum(areas) <= 1.4 * planes.size
    assert (len(areas) == 1) == (planes.size <= tiles.SIDE**2)
    np.testing.assert_allclose(found, enlarge(planes), rtol=1e-5)


def test_tiles_that_disagree_fade_into_each_other():
    levels = iter(range(100))
    found = tiles.in_tiles(lambda tile: tile + next(levels), np.zeros((1, 80, 148), np.float32), 1, 1)
    assert (found.min(), found.max()) == (0, 1) and np.abs(np.diff(found)).max() < 0.15


@pytest.mark.slow
def test_it_looks_better_than_picture_at_the_same_cost_and_is_less_exact():
    photo, fields = skimage.data.chelsea()[:256, 100:356], CLEAR | {"metrics": "lpips,dists"}
    ours = semlink.transmit(photo, **fields)
    theirs = semlink.transmit(photo, **fields | {"scheme": "picture", "bandwidth_ratio": "1/96"})
    assert ours.cost.channel_uses == 2048 >= theirs.cost.channel_uses
    assert ours.metrics["lpips"] < 0.75 * theirs.metrics["lpips"]
    assert ours.metrics["dists"] < theirs.metrics["dists"]
    assert theirs.image.psnr_db - 4 < ours.image.psnr_db < theirs.image.psnr_db


@pytest.mark.slow
def test_without_csi_it_degrades_and_is_not_lost():
    fields = CLEAR | {"csi": "none", "assumed_snr_db": 10}
    scores = [semlink.transmit(CAT, **fields | {"snr_db": each}).image.psnr_db for each in (-2, 4, 10, 16)]
    assert scores == sorted(scores) and scores[0] > 17


@pytest.mark.slow
@pytest.mark.parametrize("colour", ["white", "black", "#4080d0"])
def test_a_flat_colour_has_no_blotches(colour):
    reply = semlink.transmit(Image.new("RGB", (128, 128), colour), **CLEAR)
    assert reply.image.psnr_db > 32


@pytest.mark.slow
def test_the_real_autoencoders_tiles_leave_no_step_in_a_sky(monkeypatch):
    monkeypatch.setattr(tiles, "SIDE", 20)
    monkeypatch.setattr(tiles, "OVERLAP", 6)
    picture = np.concatenate(
        [skimage.data.chelsea()[:160, :96], np.full((160, 176, 3), (90, 140, 210), np.uint8)], 1
    )
    drawn = autoencoder.draw(autoencoder.sketch_of(picture))
    sky = drawn[:, 120:].mean(axis=0)
    assert np.abs(np.diff(sky[:-8], axis=0)).max() < 1.5 and psnr_db(picture, drawn) > 28


@pytest.mark.slow
def test_three_services_give_what_one_process_gives_and_decode_its_recording(client):
    fields = CLEAR | {"channel": "sui5", "record": True, "num_tx": 2, "num_rx": 2}
    live, local = (send(CAT[:64, :96], **fields) for send in (client.transmit, semlink.transmit))
    assert comparable(live) == comparable(local) and live.image.psnr_db > 20
    assert psnr_db(live.image.pixels, client.receive(live.recordings.received).image.pixels) > 50
