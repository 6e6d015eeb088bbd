"""Paper B's Figs. 2 to 4 and Table I, with the tuned carrier and the conventional link beside its scheme.

The paper names no modulation or code. Its schemes go here as uncoded QPSK, so that the channel's errors reach
the latents and the mask, and their rivals get no more channel uses than that takes.
"""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from semlink.schemes.carrier.canvas import BITS_PER_TILE
from semlink.schemes.carrier.mask_coding import MASK_CODINGS
from semlink.schemes.carrier.paper import mask_of
from semlink.sources.datasets import Dataset, read_folder
from semlink.sources.image import images
from semlink.trials import plots, tables
from semlink.trials.blocks import random_payload
from semlink.trials.results import PointResult
from semlink_lab.reproduce.bench import Bench, Curves, write
from semlink_lab.reproduce.output import Panel, save, save_png

UNCODED = {"modulation": "qpsk", "code": "none"}
PAPER = {"profile": "paper", **UNCODED}
SAME_USES = {"max_channel_uses": 75_000}
PICTURES: Curves = {
    "proposed: sparse mask, GAN (paper)": PAPER | {"mask_coding": "sparse", "decoder": "gan"},
    "MAE with GAN: mask tokens (paper)": PAPER | {"mask_coding": "tokens", "decoder": "gan"},
    "MAE only: mask tokens (paper)": PAPER | {"mask_coding": "tokens", "decoder": "stock"},
    "tuned carrier": {"tiles": 1, **SAME_USES},
    "tuned separate": {"scheme": "separate", "tiles": 1, **SAME_USES},
}
PAYLOAD_LENGTHS = (100, 120, 150)
QUOTED_BITS = {
    "Transmitting directly": (2_408_480, 2_408_490, 2_408_600),
    "DeepJSCC-V": (200_800, 200_820, 200_860),
    "SwinJSCC": (150_630, 150_650, 150_680),
    "Traditional MAE": (155_780, 145_540, 130_180),
    "Proposed": (150_300, 140_220, 109_980),
}
"""Table I as printed, for each of `PAYLOAD_LENGTHS`."""
OVERHEAD: dict[str, tuple[str, dict[str, Any]]] = {
    "Traditional MAE": ("Traditional MAE", {"profile": "paper", "mask_coding": "tokens", "decoder": "gan"}),
    "Proposed": ("Proposed", {"profile": "paper", "mask_coding": "sparse", "decoder": "gan"}),
    "tuned carrier": ("Proposed", {"tiles": 1}),
    "tuned separate": ("Proposed", {"scheme": "separate", "tiles": 1}),
}
"""Each measured row: the quoted row whose bits are its budget, and its fields."""
LEARNED = {"DeepJSCC-V": "deepjscc-v", "SwinJSCC": "swinjscc-mini"}
"""The quoted rows that a compact model of the same architecture stands beside."""
BITS_PER_USE = 32
"""The table counts 16 bits a value, as 2,408,448 for a 224×224 picture shows, and a channel use carries two."""


def psnr(bench: Bench, name: str) -> None:
    save(
        bench.folder / name, "Paper B, Fig. 2: PSNR with 100 payload bits", _pictures(bench, name, "psnr_db")
    )


def ms_ssim(bench: Bench, name: str) -> None:
    panels = _pictures(bench, name, "ms_ssim")
    save(bench.folder / name, "Paper B, Fig. 3: MS-SSIM with 100 payload bits", panels)


def _pictures(bench: Bench, name: str, metric: str) -> list[Panel]:
    channels = {"awgn": ("AWGN", [0, 4, 8, 12, 16]), "rayleigh": ("Rayleigh", [0, 8, 16, 24])}
    panels = []
    for channel, (title, snrs) in channels.items():
        measured = bench.measure(
            name,
            PICTURES,
            {"snr_db": snrs},
            bench.sizes.pictures,
            "photos",
            channel=channel,
            payload_bits=100,
        )
        panels.append(Panel(measured.against(), metric, title))
    return panels


def bit_errors(bench: Bench, name: str) -> None:
    """The payload is all in the mask. So the picture's packets are few and erased, which spares rx MAE's pass."""
    curves: Curves = {
        "proposed: sparse mask (paper)": PAPER | {"mask_coding": "sparse"},
        "mask tokens (paper)": PAPER | {"mask_coding": "tokens"},
        "one bit a patch": PAPER | {"mask_coding": "bitmap"},
        "tuned carrier, coded": {"tiles": 1},
    }
    fields: dict[str, Any] = {"channel": "awgn", "packet_loss": 1, "budget_bits": 30_000}
    frames = bench.sizes.masks
    by_snr = bench.measure(
        name, curves, {"snr_db": [0, 2, 4, 6, 8, 10]}, frames, "photos", payload_bits=100, **fields
    )
    by_length = bench.measure(
        name, curves, {"payload_bits": [32, 64, 96, 128]}, frames // 2, "photos", snr_db=6, **fields
    )
    panels = [
        Panel(by_snr.against(), "ber", "100 payload bits"),
        Panel(by_length.against(), "ber", "6 dB; half the payload's bits mask a patch"),
    ]
    save(bench.folder / name, "Paper B, Fig. 4: payload errors over AWGN", panels)


def overhead(bench: Bench, name: str) -> None:
    """The paper gives bits with no quality. Each scheme here gets those bits, and shows what they buy."""
    rows, learned = [], _learned_points(bench, name)
    for column, length in enumerate(PAYLOAD_LENGTHS):
        curves = {
            method: fields | {"budget_bits": QUOTED_BITS[quoted][column]}
            for method, (quoted, fields) in OVERHEAD.items()
            if method != "tuned carrier" or length <= BITS_PER_TILE
        }
        measured = bench.measure(
            name, curves, {}, bench.sizes.pictures, "photos", channel="ideal", payload_bits=length
        )
        rows += [
            {"method": method, "origin": "quoted", "payload_bits": length, "bits": bits[column]}
            for method, bits in QUOTED_BITS.items()
        ]
        rows += [_measured_row(point, length, bench.seed) for point in measured.against().points]
        for point in learned:
            bits = BITS_PER_USE * point.metrics["channel_uses"].mean + length
            rows.append(_row(point, length, bits))
    _save_table(bench, name, rows)


def _save_table(bench: Bench, name: str, rows: list[dict[str, Any]]) -> None:
    write(bench.folder / f"{name}.csv", tables.to_csv(rows))
    with plots.new_figure(11, 3.6) as figure:
        axes = figure.subplots()
        axes.axis("off")
        cells: dict[str, list[str]] = {}
        for row in rows:
            quality = f" at {row['psnr_db']:.1f} dB" if "psnr_db" in row else ""
            cells.setdefault(f"{row['method']} ({row['origin']})", []).append(f"{row['bits']:,.0f}{quality}")
        header = ["", *(f"{length} payload bits" for length in PAYLOAD_LENGTHS)]
        body = [[method, *values, "past one tile"][: len(header)] for method, values in cells.items()]
        table = axes.table(body, colLabels=header, loc="center", cellLoc="right", edges="horizontal")
        table.auto_set_font_size(False)
        table.scale(1, 1.35)
        axes.set_title("Paper B, Table I: bits for one image and a payload")
        save_png(bench.folder / f"{name}.png", figure)


def _learned_points(bench: Bench, name: str) -> list[PointResult]:
    """They carry no payload, which goes beside the picture, as in the paper. So one run serves every length."""
    curves = {
        f"{quoted}, compact": {
            "model": model,
            "max_channel_uses": (QUOTED_BITS[quoted][0] - PAYLOAD_LENGTHS[0]) // BITS_PER_USE,
        }
        for quoted, model in LEARNED.items()
    }
    with tempfile.TemporaryDirectory() as folder:
        squares = replace(bench, datasets={"photos": _centre_squares(bench.datasets["photos"], Path(folder))})
        measured = squares.measure(
            name, curves, {}, bench.sizes.pictures, "photos", scheme="jscc", channel="ideal"
        )
    return measured.against().points


def _centre_squares(photos: Dataset, folder: Path) -> Dataset:
    """The 224×224 pictures that the other rows send, under the same names. scheme=jscc would send the whole photos."""
    for entry in photos.entries:
        if (image := entry.read()) is not None:
            write(folder / f"{entry.name}.png", images.to_png(images.render(image)))
    return read_folder(folder)


def _row(point: PointResult, length: int, bits: float) -> dict[str, Any]:
    quality = point.metrics["psnr_db"]
    row = {"method": point.curve, "origin": "measured", "payload_bits": length, "frames": point.frames}
    return row | {
        "bits": bits,
        "psnr_db": quality.mean,
        "psnr_db_low": quality.low,
        "psnr_db_high": quality.high,
    }


def _measured_row(point: PointResult, length: int, seed: int) -> dict[str, Any]:
    row = _row(point, length, point.metrics["source_bits"].mean + point.metrics["side_bits"].mean)
    if coding := MASK_CODINGS.get(point.fields.get("mask_coding", "")):
        masks = (mask_of(random_payload(seed, item, length)) for item in range(point.frames))
        row["mask_bits"] = float(np.mean([len(coding.write(mask)) for mask in masks]))
    return row
