"""`separate`'s codecs with no channel, beside CompressAI's published curves for Kodak."""

import numpy as np
from PIL import Image
from rich.progress import track

from semlink.schemes.base.scheme import PICTURE_DEFAULTS
from semlink.sources.image.codecs import CODECS, rate
from semlink.sources.image.codecs.colours import AS_THEY_ARE
from semlink.sources.image.metrics import PERFECT_DB
from semlink.sources.image.quality import psnr_db
from semlink.trials import plots, published, tables
from semlink_lab.reproduce.bench import Bench, write
from semlink_lab.reproduce.output import save_png

LEVELS = {
    "avif": (48, 36, 22),
    "hevc": (40, 33, 26),
    "jpeg2000": (320, 260, 200),
    "webp": (90, 55, 20),
    "jpeg": (210, 170, 125),
}
"""About 0.3 to 1.3 bits a pixel. As in the published curves, every photo gets the same level, not the same size."""
PUBLISHED_AS = {"avif": "av1", "hevc": "bpg_444"}
KODAK_PHOTOS, KODAK_SIDES = 24, [512, 768]


def without_channel(bench: Bench, name: str, codecs: list[str]) -> None:
    entries = bench.datasets["photos"].entries[: bench.sizes.pictures]
    photos = list(filter(None, (entry.read(max_side=PICTURE_DEFAULTS["max_side"]) for entry in entries)))
    is_kodak = [sorted(photo.size) for photo in photos] == [KODAK_SIDES] * KODAK_PHOTOS
    rows = []
    with plots.new_figure(6, 4.6) as figure:
        axes = figure.subplots()
        for colour, codec in zip(plots.COLOURS, track(codecs, name), strict=False):
            points = [np.mean([_point(p, codec, level) for p in photos], axis=0) for level in LEVELS[codec]]
            axes.plot(*np.transpose(points), "o", color=colour, label=codec)
            own = [{"codec": codec, "bits_per_pixel": bits, "psnr_db": psnr} for bits, psnr in points]
            if is_kodak:
                theirs = published.figures()["codecs"]["curves"][PUBLISHED_AS.get(codec, codec)]
                axes.plot(theirs["bits_per_pixel"], theirs["psnr_db"], "--", color=colour)
                for row, (bits, psnr) in zip(own, points, strict=True):
                    quoted = np.interp(np.log(bits), np.log(theirs["bits_per_pixel"]), theirs["psnr_db"])
                    row |= {"quoted_db": quoted, "lead_db": psnr - quoted}
                axes.set(
                    xlim=(0.1, 1.6), ylim=(25, 40), title="Kodak with no channel; dashed curves are quoted"
                )
            rows += own
        axes.set(xlabel="Bits a pixel", ylabel="PSNR (dB)")
        axes.legend(frameon=False)
        save_png(bench.folder / f"{name}.png", figure)
    write(bench.folder / f"{name}.csv", tables.to_csv(rows))


def _point(photo: Image.Image, name: str, level: int) -> tuple[float, float]:
    """Bits a pixel, and PSNR."""
    codec = CODECS[name]
    stream = rate.encode_at(photo, codec, AS_THEY_ARE, sum(codec.contrasts[:level]), 0).stream
    pixels = rate.decompress(stream, codec, photo.size)
    assert pixels is not None
    return 8 * len(stream) / (photo.width * photo.height), psnr_db(np.asarray(photo), pixels) or PERFECT_DB
