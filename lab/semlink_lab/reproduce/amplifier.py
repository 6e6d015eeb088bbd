"""What a power amplifier does to analog and digital schemes. Learned codecs are often judged with none."""

from typing import Any

import numpy as np

from semlink.session.router import resolve
from semlink.session.transmission import transmit_batch
from semlink.sources.source import Source
from semlink.trials import plots, tables
from semlink_lab.reproduce.bench import Bench, Curves, write
from semlink_lab.reproduce.output import Panel, save, save_png

SCHEMES: Curves = {
    "separate (digital, JPEG 2000)": {"scheme": "separate", "codec": "jpeg2000"},
    "DeepJSCC-V, compact (analog)": {"scheme": "jscc", "model": "deepjscc-v"},
}
LINK: dict[str, Any] = {"channel": "awgn", "snr_db": 13, "bandwidth_ratio": "1/12", "max_side": 384}
BACK_OFFS_DB = [-3, 0, 3, 6, 9, 15]
LEVELS_DB = np.arange(6, 20.01, 0.25)


def against_back_off(bench: Bench, name: str) -> None:
    grid = {"pa_backoff_db": BACK_OFFS_DB}
    results = bench.measure(name, SCHEMES, grid, bench.sizes.pictures, "photos", **LINK).against()
    panels = [Panel(results, "psnr_db"), Panel(results, "fer")]
    save(bench.folder / name, "A Rapp amplifier, on AWGN at 13 dB and a bandwidth ratio of 1/12", panels)


def papr(bench: Bench, name: str) -> None:
    """The share of OFDM symbols whose PAPR passes each level."""
    entries = bench.datasets["photos"].shuffled(bench.seed)[: bench.sizes.pictures]
    sources = [Source(image) for entry in entries if (image := entry.read(max_side=LINK["max_side"]))]
    rows = []
    with plots.new_figure(6, 3.8) as figure:
        axes = figure.subplots()
        for curve, fields in SCHEMES.items():
            setup = resolve(LINK | fields | {"probe": True, "seed": bench.seed}, "image")
            replies = transmit_batch(setup, sources, range(len(sources)))
            peaks = np.concatenate([reply.probe.symbol_papr_db for reply in replies if reply.probe])
            shares = (peaks[:, None] > LEVELS_DB).mean(axis=0)
            axes.semilogy(LEVELS_DB[shares > 0], shares[shares > 0], label=curve)
            rows += [
                {"curve": curve, "papr_db": float(level), "share": float(share), "symbols": len(peaks)}
                for level, share in zip(LEVELS_DB, shares, strict=True)
            ]
        axes.set(xlabel="PAPR (dB)", ylabel="Share of OFDM symbols above it", title="The PAPR's CCDF")
        axes.legend()
        save_png(bench.folder / f"{name}.png", figure)
    write(bench.folder / f"{name}.csv", tables.to_csv(rows))
