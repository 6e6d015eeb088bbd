"""`generative` beside `picture` at the lowest bandwidth ratios: by the metrics, and to look at."""

import io

from PIL import Image, ImageDraw, ImageFont

import semlink
from semlink_lab.reproduce.bench import Bench, Curves, write
from semlink_lab.reproduce.kodak import measure_photos
from semlink_lab.reproduce.output import Panel, save
from semlink_lab.reproduce.scene import draw_scene

CURVES: Curves = {name: {"scheme": name} for name in ("picture", "generative")}
RATIOS = ["1/192", "1/96"]
CHANNEL, SNR_DB = "awgn", 10
CAPTION_PIXELS = 28


def against_picture(bench: Bench, name: str) -> None:
    fields = {"channel": CHANNEL, "snr_db": SNR_DB, "metrics": "lpips,dists"}
    results = measure_photos(bench, name, CURVES, "bandwidth_ratio", RATIOS, **fields)
    panels = [Panel(results, metric) for metric in ("lpips", "dists", "psnr_db")]
    save(bench.folder / name, f"Whole pictures on {CHANNEL} at {SNR_DB} dB", panels, also_saved=["ms_ssim"])


def example(bench: Bench, name: str) -> None:
    """One row: the drawn scene, and what each scheme makes of it."""
    scene, ratio = draw_scene(), RATIOS[-1]
    pictures = {"The source": scene}
    for scheme in CURVES:
        received = semlink.transmit(
            scene, scheme=scheme, bandwidth_ratio=ratio, channel=CHANNEL, snr_db=SNR_DB, seed=bench.seed
        ).image
        assert received is not None
        pictures[f"{scheme} at {ratio}: {received.psnr_db:.1f} dB"] = Image.fromarray(received.pixels)
    row = Image.new("RGB", (len(pictures) * scene.width, scene.height + CAPTION_PIXELS), "white")
    for column, (caption, picture) in enumerate(pictures.items()):
        row.paste(picture, (column * scene.width, CAPTION_PIXELS))
        ImageDraw.Draw(row).text((column * scene.width + 4, 2), caption, "black", ImageFont.load_default(20))
    row.save(file := io.BytesIO(), "PNG", optimize=True)
    write(bench.folder / f"{name}.png", file.getvalue())
