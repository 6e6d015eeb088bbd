"""Drawn pictures, so that a filter also knows writing, thin lines and flat colours."""

import string

import numpy as np
from PIL import Image, ImageDraw, ImageFont

SIDE = 192
LETTERS = list(3 * string.ascii_lowercase + string.ascii_uppercase + string.digits + ".,:-()" + 16 * " ")


def draw_graphic(backdrop: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Shapes and rows of random letters, on a flat colour or on a corner of the backdrop."""

    def colour() -> tuple[int, ...]:
        kind = rng.integers(3)
        return tuple(rng.integers(256, size=3) if kind == 0 else 255 * (kind - 1) + np.zeros(3, int))

    zoom = int(rng.integers(1, 4))  # drawn larger and scaled down, the edges are smooth
    side = zoom * SIDE
    picture = (
        backdrop.resize((side, side)) if rng.random() < 0.3 else Image.new("RGB", (side, side), colour())
    )
    pen = ImageDraw.Draw(picture)
    for _ in range(rng.integers(12)):
        ends, width = rng.integers(side, size=(2, 2)), int(rng.integers(1, 3 * zoom))
        pen.line(ends.ravel().tolist(), colour(), width)
        shape = pen.rectangle if rng.random() < 0.7 else pen.ellipse
        shape(np.sort(ends, 0).ravel().tolist(), colour() if rng.random() < 0.7 else None, colour(), width)
    for _ in range(rng.integers(1, 5)):
        size = zoom * rng.uniform(3, 5.5) ** 2
        rows = "\n".join("".join(rng.choice(LETTERS, 40)) for _ in range(rng.integers(1, 8)))
        corner = rng.integers(-side // 4, 3 * side // 4, 2).tolist()
        pen.text(corner, rows, colour(), ImageFont.load_default(size), spacing=size / 3)
    return picture.resize((SIDE, SIDE), Image.Resampling.LANCZOS)
