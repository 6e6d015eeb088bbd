"""Tuned `separate` on whole pictures."""

import importlib.util

import numpy as np
import pytest
import skimage.data
from PIL import Image

import semlink
from semlink.errors import InvalidInputError
from semlink.sources.image.codecs import CODECS

CAT = Image.fromarray(skimage.data.chelsea())


def send(size, **fields):
    return semlink.transmit(CAT.resize(size), **{"scheme": "separate", "channel": "awgn", "seed": 1} | fields)


@pytest.mark.parametrize("size", [(1, 1), (1, 70), (131, 3), (97, 61)])
def test_any_shape_arrives_at_its_own_size(size):
    """At its finest AVIF is lossless in 8-bit YCbCr, so only the colour conversion errs.

    Rounding the planes costs at most 0.5 + 1.772 × 0.5 levels, in blue, which rounds to 1, and a mean square of 0.33.
    Rarely, libavif's fixed-point conversion puts a chroma sample one level off: 0.5 + 1.772 × 1.5 rounds to 3.
    """
    reply = send(size, channel="ideal")
    assert (reply.image.width, reply.image.height) == size
    errors = np.abs(reply.image.pixels - np.asarray(CAT.resize(size), int))
    assert errors.max() <= 3 and np.mean(errors > 2) < 0.001 and np.mean(errors > 1) < 0.01
    assert errors.size < 100 or np.square(errors).mean() < 0.4


@pytest.mark.parametrize("codec", CODECS)
def test_a_cifar_picture_arrives_at_a_twelfth(codec):
    reply = send((32, 32), codec=codec, bandwidth_ratio="1/12", snr_db=10)
    assert not reply.failed and reply.cost.channel_uses <= 256 and reply.image.psnr_db > 18


@pytest.mark.parametrize("text", [None, "meet at noon"])
def test_the_budget_is_for_the_whole_picture_and_is_filled(text):
    reply = send((300, 200), budget_bits=70_000, text=text, codec="webp", channel="ideal")
    assert 0.97 * 70_000 <= reply.cost.source_bits + reply.cost.side_bits <= 70_000
    assert reply.prediction.label == "cat" and not reply.failed


def test_the_curve_rises_with_the_snr_under_one_cap():
    replies = [send((300, 200), codec="jpeg", max_channel_uses=25_000, snr_db=snr) for snr in (5, 12, 20, 25)]
    assert min(np.diff([reply.image.psnr_db for reply in replies])) > 0.5


def test_tiles_send_the_centre_square_with_a_budget_a_tile():
    reply = send((451, 300), tiles=4, budget_bits=10_000, codec="jpeg", channel="ideal")
    assert (reply.image.width, reply.image.height) == (448, 448) and reply.image.psnr_db > 28
    assert 38_800 <= reply.cost.source_bits + reply.cost.side_bits <= 40_000
    with pytest.raises(InvalidInputError, match="max_side is for the whole picture"):
        send((8, 8), tiles=1, max_side=100)


def test_hevc_without_its_extra_says_how_to_install_it(monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(
        importlib.util, "find_spec", lambda name: None if name == "pillow_heif" else find(name)
    )
    with pytest.raises(InvalidInputError, match=r"pip install '\.\[hevc\]'"):
        send((8, 8), codec="hevc")
