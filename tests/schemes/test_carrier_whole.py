"""The tuned carrier on whole pictures: their size, their capacity, and what rx makes of holes."""

import io

import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.stats import entropy

import semlink
from helpers import random_bits, tapped
from semlink.errors import InvalidInputError
from semlink.schemes.carrier import canvas, grid, mae, restoring, visible, whole
from semlink.schemes.carrier.canvas import Canvas
from semlink.sources.image.quality import psnr_db
from semlink.sources.source import Source

CAT = skimage.data.chelsea()
PART = CAT[60:210, 100:310]
"""10×14 patches, the last ones partly filled. They hold 91 bits."""


def send(pixels, length, **fields):
    bits = "".join(map(str, random_bits(length)))
    return semlink.transmit(pixels, bits=bits, **{"channel": "ideal", "seed": 0} | fields)


@pytest.mark.parametrize("size", [(1, 1), (1, 300), (290, 3), (16, 16), (17, 33)])
@pytest.mark.parametrize("length", [1, 100])
def test_any_shape_comes_back_at_its_own_size(size, length):
    pixels = CAT[: size[0], : size[1]]
    reply = send(pixels, length, show_mask=True)
    assert reply.payload.ok and not reply.failed and reply.image.pixels.shape == pixels.shape
    assert reply.image.psnr_db == psnr_db(pixels, reply.image.pixels)
    assert reply.image.psnr_db is None or reply.image.psnr_db > 25
    assert Image.open(io.BytesIO(reply.image.mask_png_base64)).size == size[::-1]


def test_a_payload_that_does_not_fit_pads_the_mask_and_leaves_the_picture_as_it_is():
    full, over, longest = (send(PART, length, budget_bits=40_000) for length in (91, 92, 2048))
    assert full.carrier.capacity_bits == over.carrier.capacity_bits == 91
    assert (full.carrier.padded_to, over.carrier.padded_to) == (None, (224, 176))
    assert abs(over.image.psnr_db - full.image.psnr_db) < 1.5
    for reply in (full, over, longest):
        assert reply.payload.ok and reply.image.pixels.shape == PART.shape
        assert reply.cost.source_bits + reply.cost.side_bits <= 40_000


def test_capacity_grows_with_the_picture():
    pixels = np.tile(CAT, (4, 2, 1))
    reply = send(pixels, 2791, packet_loss=1)
    assert reply.payload.ok and (reply.carrier.capacity_bits, reply.carrier.padded_to) == (2791, None)
    with pytest.raises(InvalidInputError, match="902×1,200 takes up to 2,791 bits"):
        send(pixels, 2792)


def test_a_picture_past_the_limit_is_refused():
    with pytest.raises(InvalidInputError, match="lower max_side"):
        send(np.zeros((2880, 2880, 3), np.uint8), 8, max_side=4096)


def test_the_payloads_length_reaches_rx_only_in_the_waveform():
    links = set()
    for length in (8, 500):
        _, tap = tapped(Source(Image.fromarray(CAT[:40, :56]), random_bits(length)), bandwidth_ratio=2)
        links.add(tap.at_rx[-1].link)
    assert len(links) == 1


def test_scarce_bits_code_a_smaller_picture_which_comes_closer(monkeypatch):
    smaller = send(CAT, 8, budget_bits=10_000)
    monkeypatch.setattr(canvas, "LEAST_CODED_BITS", 1)
    full_size = send(CAT, 8, budget_bits=10_000)
    assert smaller.image.pixels.shape == CAT.shape and smaller.image.psnr_db > full_size.image.psnr_db + 0.5


@given(st.integers(1, 2048), st.integers(1, 2048), st.integers(1, 2048), st.integers(1, 10**6))
def test_the_canvas_holds_the_payload_and_is_padded_only_when_the_picture_cannot(height, width, bits, budget):
    chosen = Canvas.within(height, width, bits, budget)
    assert bits <= canvas.capacity_bits(np.prod(chosen.shape))
    assert (chosen.padded_to is None) == (bits <= canvas.capacity_bits(canvas.num_patches(height, width)))
    assert chosen.padded_to == Canvas(height, width, bits).padded_to


@given(st.integers(0, 2**32), st.integers(1, 5000), st.sampled_from([0, 0.01, 0.2, 0.5]))
def test_a_mask_costs_about_its_entropy(seed, count, share):
    mask = np.random.default_rng(seed).random(count) < share
    density, stream = whole.write_mask(mask)
    assert (whole.read_mask(stream, density, count) == mask).all()
    share = min(mask.mean(), 0.5)
    assert len(stream) <= count * (entropy([share, 1 - share], base=2) + 0.003) + 40


@pytest.mark.parametrize("shape", [(1, 40), (14, 14), (15, 27), (26, 3)])
def test_every_hole_is_filled_once_with_its_neighbours_in_view(monkeypatch, shape):
    """Each patch holds its own number, and this MAE gives a hole the sum of the neighbours that it was shown."""

    def decode(latents, places):
        tile = np.zeros(196)
        tile[places] = latents
        sums = np.append(tile, 0)[grid.neighbours(196, 14)].sum(axis=1)
        return np.broadcast_to(sums[:, None, None, None], (196, 16, 16, 3))

    monkeypatch.setattr(mae, "encode", lambda patches, places: patches[:, 0, 0, 0])
    monkeypatch.setattr(mae, "decode", decode)
    rng, count = np.random.default_rng(0), np.prod(shape)
    holes = rng.random(count) < 0.3
    values = np.where(holes, 0, rng.integers(1, 60, count))
    filled = restoring.inpaint(np.tile(values[:, None, None, None], (16, 16, 3)), holes, shape[1])
    sums = np.append(values, 0)[grid.neighbours(count, shape[1])].sum(axis=1)
    assert (filled[:, 0, 0, 0] == np.where(holes, sums, values)).all()


def test_a_window_with_nothing_known_takes_the_nearest_colour():
    patches, holes = np.full((40, 16, 16, 3), 128.0), np.arange(40) > 0
    patches[0] = 200, 30, 60
    assert (restoring.inpaint(patches, holes, 40)[20:] == (200, 30, 60)).all()


@pytest.mark.parametrize("budget", [15_000, 60_000])
def test_the_filter_brings_the_picture_closer(budget):
    pixels, mask = CAT[40:264, 100:324], np.zeros(196, bool)
    step, contents = visible.write(grid.split(pixels), mask, budget)
    received = visible.read(dict(enumerate(contents)), mask, step, len(contents))
    plain = psnr_db(pixels, grid.to_pixels(grid.join(received.patches)))
    assert psnr_db(pixels, restoring.restore(received, step, 14)) > plain + 0.2


@pytest.mark.slow
def test_it_trails_avif_a_little_and_leads_under_losses_that_tx_did_not_plan_for():
    link = {"channel": "awgn", "snr_db": 10, "bandwidth_ratio": "1/12"}
    carrier, lossy = (send(CAT, 32, packet_loss=loss, **link).image.psnr_db for loss in (0, 0.2))
    avif, lost = (
        send(CAT, 32, scheme="separate", parity=0, packet_loss=loss, **link).image.psnr_db
        for loss in (0, 0.2)
    )
    assert carrier > avif - 2.5 and lossy > lost + 10
