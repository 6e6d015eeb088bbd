"""The pieces of HTML with which a reply shows in a notebook. Each escapes the text that it is given."""

import html
import io
from collections.abc import Mapping

import pybase64
from PIL import Image

from semlink.escapes import escape_controls

MAX_SIDE = 1024
"""A larger picture is shown scaled down, since a notebook stores what it shows."""
LEAST_SIDE = 192
"""A smaller one is enlarged by a whole factor, with sharp pixels."""


def text(words: str) -> str:
    return html.escape(escape_controls(words))


def figure(png: bytes, caption: str) -> str:
    picture = Image.open(io.BytesIO(png), formats=["PNG"])
    if max(picture.size) > MAX_SIDE:
        picture.thumbnail((MAX_SIDE, MAX_SIDE))
        picture.save(smaller := io.BytesIO(), "PNG")
        png, caption = smaller.getvalue(), f"{caption} (shown smaller)"
    zoom = max(LEAST_SIDE // max(picture.size), 1)
    style = "max-width:100%;outline:1px solid #8886" + ";image-rendering:pixelated" * (zoom > 1)
    return (
        '<figure style="display:inline-block;vertical-align:top;margin:0 1em 0.5em 0">'
        f'<img src="data:image/png;base64,{pybase64.b64encode_as_string(png)}" alt="{text(caption)}" '
        f'width="{zoom * picture.width}" style="{style}" /><figcaption>{text(caption)}</figcaption></figure>'
    )


def player(wav: bytes) -> str:
    source = f"data:audio/wav;base64,{pybase64.b64encode_as_string(wav)}"
    return f'<audio controls="" src="{source}" style="display:block;margin-bottom:0.5em"></audio>'


def table(rows: Mapping[str, str]) -> str:
    cells = "".join(
        f'<tr><th style="text-align:left;padding-right:1em">{text(name)}</th>'
        f'<td style="text-align:left;overflow-wrap:anywhere">{text(value)}</td></tr>'
        for name, value in rows.items()
    )
    return f'<table style="display:inline-table;vertical-align:top;margin:0 1em 0.5em 0">{cells}</table>'


def block(*pieces: str) -> str:
    """Its class keeps a notebook from reading text between dollar signs as mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(pieces)}</div>'
