"""The routes behind the console, with no browser."""

import io

import httpx
import numpy as np
import pytest
import skimage.data
from PIL import Image

from semlink.errors import InvalidInputError
from semlink.media import images
from semlink.pipeline.fields import table
from semlink.pipeline.router import resolve
from semlink_tx.console import catalogue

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
    try:
        resolve(fields, scheme["needs_image"], scheme["takes_payload"])
    except InvalidInputError as error:
        return f"{field} cannot be used with" in str(error)
    return False


@pytest.mark.parametrize("channel", ["ideal", "bsc", "multipath", "sui5", "tdl-a"])
def test_the_catalogue_lists_exactly_the_fields_that_are_honoured(channel):
    for scheme in CATALOGUE["schemes"]:
        listed = set(scheme["fields"]) & set(CATALOGUE["channels"][channel]["fields"])
        honoured = {field for field in CATALOGUE["fields"] if not refused_outright(scheme, channel, field)}
        assert listed == honoured, (scheme["scheme"], scheme["profile"])


def test_the_preview_is_the_square_that_tx_sends(url):
    file = io.BytesIO()
    Image.fromarray(skimage.data.chelsea()).resize((1200, 800)).save(file, "TIFF")
    assert file.tell() > 2 << 20, "larger than a route may take by default"
    reply = httpx.post(
        f"{url}/transmit/preview", files={"image": file.getvalue()}, data={"tiles": 4}, timeout=60
    )
    expected = images.render(images.read(file.getvalue()), 448)
    assert np.array_equal(Image.open(io.BytesIO(reply.content)), expected)


def test_a_preview_needs_an_image(url):
    assert httpx.post(f"{url}/transmit/preview", data={"tiles": 1}, timeout=60).status_code == 422
