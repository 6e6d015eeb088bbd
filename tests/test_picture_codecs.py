"""The standard codecs without their containers, and the search for a size."""

import io
import math

import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from semlink.sources.image.codecs import CODECS, avif, hevc, jpeg, jpeg2000, rate, webp
from semlink.sources.image.codecs.colours import Colours
from semlink.sources.image.images import read
from semlink.sources.image.quality import psnr_db

CAT = Image.fromarray(skimage.data.chelsea())
each_codec = pytest.mark.parametrize("codec", CODECS.values(), ids=CODECS)


@pytest.mark.parametrize("size", [(1, 1), (33, 65), (150, 120)])
@pytest.mark.parametrize(
    ("name", "module", "writer"),
    [
        ("avif", avif, "save"),
        ("jpeg", jpeg, "save"),
        ("jpeg2000", jpeg2000, "save"),
        ("webp", webp, "save"),
        ("hevc", hevc, "_file"),
    ],
)
def test_the_bare_data_gives_the_picture_of_the_librarys_own_file(name, module, writer, size, monkeypatch):
    files, write, codec = [], getattr(module, writer), CODECS[name]
    monkeypatch.setattr(
        module, writer, lambda *given, **options: files.append(write(*given, **options)) or files[-1]
    )
    data = codec.encode(CAT.resize(size), codec.typical_level)
    file = files[-1]
    assert len(data) <= len(file) - 27
    assert np.array_equal(codec.decode(data, size), read(file, 2048))


@each_codec
def test_a_stream_fills_its_bytes_and_more_bytes_give_a_better_picture(codec):
    picture, qualities = CAT.resize((180, 120)), []
    for max_bytes in (250, 2000, 6000):
        stream = rate.compress(picture, codec, max_bytes).stream
        assert 0.97 * max_bytes <= len(stream) <= max_bytes
        qualities.append(psnr_db(np.asarray(picture), rate.decompress(stream, codec, picture.size)))
    assert qualities[0] + 3 < qualities[1] < qualities[2] - 3
    assert rate.compress(picture, codec, 3) is None


def test_a_stream_does_not_depend_on_earlier_searches():
    used, fresh = CAT.resize((90, 60)), CAT.resize((90, 60))
    for max_bytes in (700, 1100):
        rate.compress(used, CODECS["avif"], max_bytes)
    assert rate.compress(used, CODECS["avif"], 900) == rate.compress(fresh, CODECS["avif"], 900)


@given(st.floats(45, 110), st.floats(-150, 150), st.integers(200, 50_000))
def test_the_search_takes_few_encodes(rungs_an_e_fold, wrong_by, max_bytes):
    tried = []

    def size_at(rung, fade):
        tried.append(rung)
        return round(max_bytes * math.exp((300 - rung - fade) / rungs_an_e_fold))

    found = rate.search(size_at, max_bytes, 300 + wrong_by, 600)
    assert len(tried) <= 5
    assert rate.LEAST_FILL * max_bytes <= size_at(*found) <= max_bytes


@pytest.mark.parametrize(("size", "expected"), [(10, (0, 0)), (1000, None)])
def test_the_search_crosses_a_plateau_quickly(size, expected):
    tried = []
    assert rate.search(lambda rung, _: tried.append(rung) or size, 100, 300, 600) == expected
    assert len(tried) <= 8


@pytest.mark.parametrize(
    ("faded", "expected", "encodes"), [([9650, 9500, 9350], (301, 0), 3), ([9600, 9800], (300, 2), 2)]
)
def test_less_contrast_is_tried_only_while_it_may_fill_more(faded, expected, encodes):
    tried = []

    def size_at(rung, fade):
        tried.append(fade)
        return faded[fade - 1] if fade else 10_100 if rung <= 300 else 9700

    assert rate.search(size_at, 10_000, 300, 600) == expected and max(tried) == encodes


@pytest.mark.parametrize("colours", [Colours(), Colours(5), Colours(0, orthogonal=True)])
def test_lossless_avif_leaves_only_the_rounding_of_its_planes(colours):
    picture, codec = CAT.resize((64, 48)).point(lambda value: 64 + value // 2), CODECS["avif"]
    stream = rate.encode_at(picture, codec, colours, 0, 0).stream
    error = rate.decompress(stream, codec, picture.size) - np.asarray(picture, float)
    assert np.square(error).mean() < 0.45 and np.abs(error.mean(axis=(0, 1))).max() < 0.2


@each_codec
@given(stream=st.binary(max_size=60))
def test_any_bytes_give_a_picture_of_the_right_shape_or_none(codec, stream):
    pixels = rate.decompress(stream, codec, (20, 12))
    assert pixels is None or pixels.shape == (12, 20, 3)


def test_jpeg_at_the_standards_own_tables_is_libjpegs_quality_50():
    level = round(jpeg.LEVELS_AN_OCTAVE * math.log2(1 / jpeg.FINEST_SCALE))
    CAT.save(file := io.BytesIO(), "JPEG", quality=50)
    assert np.array_equal(
        CODECS["jpeg"].decode(CODECS["jpeg"].encode(CAT, level), CAT.size), Image.open(file)
    )
