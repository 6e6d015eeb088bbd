"""How a reply shows in a terminal and in a notebook, through IPython's own formatter."""

import base64
import io
from xml.etree import ElementTree

import numpy as np
import pytest
import skimage.data
from hypothesis import given, settings
from hypothesis import strategies as st
from IPython.core.formatters import DisplayFormatter
from PIL import Image

import semlink
from semlink.core import notebook
from semlink.core.reply import Payload
from semlink.escapes import CONTROLS

CAT = skimage.data.chelsea()
CLEAN = {"channel": "awgn", "snr_db": 20, "seed": 1}
BARE = {"id": "1", "scheme": "mine", "profile": "tuned", "seed": None}


def shown(value):
    return DisplayFormatter().format(value)[0]


def page(value):
    return ElementTree.fromstring(shown(value)["text/html"])


def pictures(value):
    files = (base64.b64decode(image.get("src").partition(",")[2]) for image in page(value).iter("img"))
    return [np.asarray(Image.open(io.BytesIO(file))) for file in files]


def rows(value):
    return {row[0].text: row[1].text for row in page(value).iter("tr")}


@pytest.fixture(scope="module")
def reply():
    return semlink.transmit(CAT, scheme="jscc", probe=True, **CLEAN)


def test_a_reply_and_a_list_of_them_are_short(reply):
    text = shown(reply)["text/plain"]
    assert text == repr(reply) and len(text) < 120 and f"PSNR {reply.image.psnr_db:.1f} dB" in text
    assert len(shown([reply] * 3)["text/plain"].splitlines()) == 3
    assert len(str(reply)) < 500 and f"{reply.cost.channel_uses:,} channel uses" in str(reply)
    assert len(shown(reply.image)["text/plain"]) < 300


def test_it_shows_the_very_picture_with_its_metrics_and_cost(reply):
    assert np.array_equal(*pictures(reply), reply.image.pixels)
    assert float(rows(reply)["ms_ssim"]) == pytest.approx(reply.image.ms_ssim, abs=1e-4)
    assert f"{reply.cost.pilot_uses:,} pilot uses" in rows(reply)["cost"]


def test_a_lost_picture_says_so_and_why():
    lost = semlink.transmit(CAT[:64, :64], scheme="jscc", **CLEAN | {"snr_db": -40})
    assert rows(lost)["failed"] == lost.reason and "failed" in repr(lost)
    assert "Lost" in page(lost).findtext(".//figcaption")


def test_a_carrier_shows_its_mask_and_its_payload():
    reply = semlink.transmit(CAT[:96, :96], text="<i>hi</i>", show_mask=True, **CLEAN)
    assert np.array_equal(pictures(reply)[1], Image.open(io.BytesIO(reply.image.mask_png_base64)))
    assert rows(reply)["payload"] == "72 bits, ok: '<i>hi</i>'"


def test_features_show_their_class_and_distortion():
    reply = semlink.transmit(CAT, **CLEAN)
    assert rows(reply)["class"].startswith("cat (") and "distortion" in rows(reply) and not pictures(reply)


@pytest.mark.parametrize(
    ("values", "caption"),
    [
        (np.ones(1), "Received"),
        (np.arange(2000.0), "Received, first 1,024 along each axis"),
        (np.full((2, 1, 8, 4), 1j), "Received, magnitude, first matrix"),
    ],
)
def test_an_array_shows_as_a_plot(values, caption):
    reply = semlink.transmit(array=values, **CLEAN)
    assert page(reply).findtext(".//figcaption") == caption and len(pictures(reply)) == 1
    assert "NMSE" in rows(reply)["array"]


def test_a_large_picture_is_shown_smaller_and_says_so():
    Image.new("RGB", (3000, 30)).save(file := io.BytesIO(), "PNG")
    figure = ElementTree.fromstring(notebook.figure(file.getvalue(), "Received"))
    assert figure[0].get("width") == "1024" and figure[1].text == "Received (shown smaller)"


def test_a_kind_says_how_its_part_shows():
    class Plain(semlink.ReplyPart):
        def summary(self):
            return "<3 points"

    class Heard(semlink.ReplyPart):
        def _repr_html_(self):
            return '<audio controls="" />'

    reply = semlink.Reply(**BARE, cloud=Plain(), sound=Heard())
    assert rows(reply)["cloud"] == "<3 points" and page(reply).find(".//audio") is not None


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.text(max_size=20).map(lambda text: f"{text}<b>&$\x1b\n"))
def test_users_text_stays_text(text):
    payload = Payload(ok=True, num_bits=8 * len(text.encode()), base64=text.encode(), bit_errors=0)
    reply = semlink.Reply(
        **BARE | {"scheme": text}, failed=True, reason=text, payload=payload, metrics={text: 1}
    )
    assert {element.tag for element in page(reply).iter()} == {"div", "table", "tr", "th", "td"}
    assert not CONTROLS.search(repr(reply) + str(reply).replace("\n", "")) and str(reply).count("\n") == 2
