"""The routes behind the console, with no browser."""

import io

import httpx
import numpy as np
import pytest
import skimage.data
from PIL import Image

from semlink.errors import InvalidInputError
from semlink.session.fields import table
from semlink.session.router import resolve
from semlink.sources.image import images
from semlink_tx.catalogue import catalogue

pytestmark = pytest.mark.slow

CATALOGUE = catalogue()


def refused_outright(scheme, channel, field):
    schema = CATALOGUE["fields"][field]
    examples = [
        scheme["defaults"].get(field),
        schema["default"],
        *schema.get("enum", []),
        schema.get("minimum"),
        schema.get("maximum"),
        True if schema["type"] == "boolean" else 0.5,
    ]
    value = next(
        example for example in examples if example is not None and not table()[field][0].is_neutral(example)
    )
    fields = {field: value, "scheme": scheme["scheme"], "profile": scheme["profile"], "channel": channel}
    fields |= {"num_tx": 2} if field == "equaliser" else {}  # its prerequisite
    try:
        resolve(fields, *dict.fromkeys([scheme["source_kind"], *["payload"] * scheme["takes_payload"]]))
    except InvalidInputError as error:
        return f"{field} cannot be used with" in str(error)
    return False


@pytest.mark.parametrize("channel", ["ideal", "bsc", "multipath", "sui5", "tdl-a"])
def test_the_catalogue_lists_exactly_the_fields_that_are_honoured(channel):
    for scheme in CATALOGUE["schemes"]:
        listed = set(scheme["fields"]) & set(CATALOGUE["channels"][channel]["fields"])
        listed -= set(CATALOGUE["switches"]["waveform"]["ofdm"]["refused"])
        honoured = {field for field in CATALOGUE["fields"] if not refused_outright(scheme, channel, field)}
        if channel == "bsc":
            honoured.remove("precoding")  # no value of it asks anything of one antenna, so none is refused
        assert listed == honoured, (scheme["scheme"], scheme["profile"])


def test_the_preview_is_the_square_that_tx_sends(url):
    file = io.BytesIO()
    Image.fromarray(skimage.data.chelsea()).resize((1200, 800)).save(file, "TIFF")
    assert file.tell() > 2 << 20, "larger than a route may take by default"
    reply = httpx.post(
        f"{url}/transmit/preview",
        files={"image": file.getvalue()},
        data={"scheme": "separate", "tiles": 4},
        timeout=600,
    )
    expected = images.render(images.read(file.getvalue()), 448)
    assert np.array_equal(Image.open(io.BytesIO(reply.content)), expected)


@pytest.mark.parametrize(
    "fields", [{"scheme": "jscc", "max_side": 64}, {"scheme": "separate", "profile": "paper"}]
)
def test_the_preview_is_what_the_reply_is_scored_against(url, client, cat_png, fields):
    reply = client.transmit(cat_png, channel="awgn", snr_db=30, seed=1, **fields)
    preview = httpx.post(f"{url}/transmit/preview", files={"image": cat_png}, data=fields, timeout=600)
    error = np.asarray(Image.open(io.BytesIO(preview.content)), float) - reply.image.pixels
    assert not reply.image.lost
    assert 10 * np.log10(255**2 / np.mean(error**2)) == pytest.approx(reply.image.psnr_db, abs=1e-3)


def test_a_folder_of_thousands_of_loose_files_is_one_upload(tx):
    png = images.to_png(np.zeros((1, 1, 3), np.uint8))
    files = [("files", (f"set/{number % 2}/{number}.png", png)) for number in range(2100)]
    upload = tx.post("/datasets", files=files).json()
    assert (upload["title"], upload["images"], upload["classes"]) == ("set", 2100, ["0", "1"])
    tx.delete(f"/datasets/{upload['name']}")


def test_a_preview_needs_an_image(url):
    assert httpx.post(f"{url}/transmit/preview", data={"tiles": 1}, timeout=60).status_code == 422
