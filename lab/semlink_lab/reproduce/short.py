"""Short messages on `awgn` against the finite-length bound, without their pilots and with them."""

import math
from pathlib import Path
from statistics import NormalDist, fmean
from typing import Any

import numpy as np
from scipy.optimize import brentq

import semlink
from semlink.core.reply import Cost, Reply
from semlink.sources.source import Source
from semlink.trials import plots, tables
from semlink_lab.reproduce.bench import Bench, write
from semlink_lab.reproduce.output import save_png
from semlink_lab.reproduce.shannon import send

LENGTHS, SNRS_DB = (32, 128, 256, 512, 1024, 2048), (0, 6, 12)
BOUND_LOSS = 0.01
RATIO_TICKS = (1, 1.5, 2, 3, 5, 10, 20)
SESSION_MESSAGES = 100
WAYS = {
    "data and header": "channel_uses",
    "with pilots, alone": "total_uses",
    "with pilots, in a session": "total_uses",
}
"""Each way of counting, and the cost that it shows. The last two are under count_pilots."""


def normal_approximation(num_bits: int, snr_db: float, loss: float = BOUND_LOSS) -> int:
    """The least uses n at which nC − √(nV)·Q⁻¹(loss) + ½·log₂ n is `num_bits` (Polyanskiy et al., 2010)."""
    snr = 10 ** (snr_db / 10)
    capacity, deviation = math.log2(1 + snr), math.sqrt(1 - 1 / (1 + snr) ** 2) / math.log(2)
    backoff = deviation * NormalDist().inv_cdf(1 - loss)
    return math.ceil(
        brentq(lambda n: n * capacity - backoff * math.sqrt(n) + math.log2(n) / 2 - num_bits, 1, 1e9)
    )


def against_the_bound(bench: Bench, name: str) -> None:
    frames, rows = bench.sizes.cheap // 2, []
    for snr_db in SNRS_DB:
        for num_bits in LENGTHS:
            payload = np.random.default_rng(bench.seed).integers(0, 2, num_bits, np.uint8)
            fields = {"channel": "awgn", "snr_db": snr_db, "seed": bench.seed}
            counted = fields | {"count_pilots": True}
            sets = [send(Source(payload=payload), range(frames), each) for each in (fields, counted)]
            sets.append(_in_sessions(np.packbits(payload).tobytes(), frames, counted))
            rows += [_row(num_bits, snr_db, *pair) for pair in zip(WAYS, sets, strict=True)]
    write(bench.folder / f"{name}.csv", tables.to_csv(rows))
    draw(rows, bench.folder / f"{name}.png")


def draw(rows: list[dict[str, Any]], path: Path) -> None:
    with plots.new_figure(9, 3.6) as figure:
        panes = figure.subplots(1, len(SNRS_DB), sharey=True)
        for axes, snr_db in zip(panes, SNRS_DB, strict=True):
            for number, way in enumerate(WAYS):
                ratios = [
                    row["over_bound"] for row in rows if (row["snr_db"], row["counting"]) == (snr_db, way)
                ]
                axes.plot(
                    LENGTHS, ratios, color=plots.COLOURS[number], marker=plots.MARKERS[number], label=way
                )
            axes.set(title=f"{snr_db} dB", xlabel="Payload bits", xscale="log", yscale="log")
            axes.set_yticks(RATIO_TICKS, map(str, RATIO_TICKS))
            axes.set_xticks(LENGTHS, map(str, LENGTHS))
            axes.minorticks_off()
        panes[0].set_ylabel("Channel uses over the bound")
        figure.legend(
            *panes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False
        )
        figure.suptitle("Short messages on awgn, against the normal approximation at 1% loss")
        save_png(path, figure)


def _in_sessions(payload: bytes, frames: int, fields: dict[str, Any]) -> list[Reply]:
    replies = []
    for first in range(0, frames, SESSION_MESSAGES):
        with semlink.Session(**fields | {"seed": fields["seed"] + first}) as session:
            replies += [
                session.transmit(payload=payload) for _ in range(min(SESSION_MESSAGES, frames - first))
            ]
    return replies


def _row(num_bits: int, snr_db: int, way: str, replies: list[Reply]) -> dict[str, Any]:
    costs, bound = [reply.cost or Cost() for reply in replies], normal_approximation(num_bits, snr_db)
    row: dict[str, Any] = {
        "payload_bits": num_bits,
        "snr_db": snr_db,
        "counting": way,
        "frames": len(replies),
    }
    row["lost"] = sum(reply.failed for reply in replies)
    row |= {
        name: fmean(getattr(cost, name) for cost in costs)
        for name in ("channel_uses", "pilot_uses", "total_uses")
    }
    return row | {"bound_uses": bound, "over_bound": row[WAYS[way]] / bound}
