"""A drawn landscape for the manual's examples, as semlink ships no photograph: texture, sky, writing and faces."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from semlink.core.arrays import Array

WIDTH, HEIGHT = 512, 384
SIGN = ((26, "Platform 9"), (16, "Departs at 18:36"), (11, "Tickets from 5.80 each"))
"""Each row's size in pixels, and its words."""


def draw_scene() -> Image.Image:
    rng, down = np.random.default_rng(0), np.linspace(0, 1, HEIGHT)[:, None, None]
    sky = (1 - down) * [70, 120, 200] + down * [250, 240, 235]
    pixels = sky + (250 - sky) * np.clip(0.45 * _noise(rng, 1.7) - 0.1, 0, 1)
    for ridge, colour, roughness, contrast in (
        (0.4, [130, 122, 118], 1.1, 0.2),
        (0.62, [84, 112, 52], 0.6, 0.25),
    ):
        below = down > ridge + 0.06 * _noise(rng, 1.6)[:1]
        pixels = np.where(below, colour * (1 + contrast * _noise(rng, roughness)), pixels)
    scene = Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).resize((2 * WIDTH, 2 * HEIGHT))
    pen = ImageDraw.Draw(scene)
    _draw_tree(pen, rng)
    pen.rectangle((620, 470, 640, 740), (90, 62, 40))
    pen.rectangle((490, 390, 770, 550), (238, 232, 214), (60, 44, 30), 4)
    for top, (size, words) in zip((402, 468, 512), SIGN, strict=True):
        pen.text((506, top), words, (30, 30, 40), ImageFont.load_default(2 * size))
    for left, top, size in ((800, 560, 150), (700, 640, 70), (400, 670, 40)):
        _draw_face(pen, left, top, size)
    return scene.filter(ImageFilter.GaussianBlur(0.7)).resize((WIDTH, HEIGHT), Image.Resampling.LANCZOS)


def _noise(rng: np.random.Generator, roughness: float) -> Array:
    """[H, W, 1] of variance 1, whose spectrum falls as the frequency to the power `roughness`."""
    frequencies = np.hypot(np.fft.fftfreq(HEIGHT)[:, None], np.fft.rfftfreq(WIDTH)) + 1 / WIDTH
    field = np.fft.irfft2(np.fft.rfft2(rng.normal(size=(HEIGHT, WIDTH))) / frequencies**roughness)
    return ((field - field.mean()) / field.std())[..., None]


def _draw_tree(pen: ImageDraw.ImageDraw, rng: np.random.Generator) -> None:
    pen.polygon([(175, 400), (200, 400), (215, 700), (160, 700)], (74, 54, 38))
    for x, y in rng.normal((190, 340), (62, 70), (5000, 2)):
        light, size = rng.uniform(0.4, 1.3) * (1.2 - (x + y - 400) / 600), rng.uniform(4, 10)
        pen.ellipse((x, y, x + 1.5 * size, y + size), tuple(int(light * each) for each in (80, 130, 46)))


def _draw_face(pen: ImageDraw.ImageDraw, left: int, top: int, size: int) -> None:
    def box(*shares: float) -> list[float]:
        return [start + size * share for start, share in zip((left, top) * 2, shares, strict=True)]

    pen.ellipse(box(0.05, -0.08, 0.95, 0.8), (58, 38, 26))
    pen.ellipse(box(0.12, 0.08, 0.88, 1.05), (224, 172, 140))
    for x in (0.26, 0.56):
        pen.ellipse(box(x, 0.42, x + 0.18, 0.51), (245, 245, 240))
        pen.ellipse(box(x + 0.05, 0.42, x + 0.13, 0.51), (50, 40, 34))
    pen.ellipse(box(0.44, 0.62, 0.56, 0.69), (196, 140, 112))
    pen.chord(box(0.34, 0.7, 0.66, 0.9), 0, 180, (160, 70, 70))
