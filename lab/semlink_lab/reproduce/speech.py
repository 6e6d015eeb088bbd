"""Speech over OFDM: against the SNR with and without CSI, against the bandwidth, and on a fading channel."""

import importlib.util
from functools import reduce
from typing import Any

import numpy as np

from semlink.trials import tables
from semlink.trials.results import Results
from semlink_lab.reproduce.bench import Bench, Curves, joined, write
from semlink_lab.reproduce.output import Panel, save

NO_CSI = {"csi": "none", "assumed_snr_db": 10}
AGAINST_SNR: Curves = {
    "mimi": {},
    "mimi, no CSI": NO_CSI,
    "mimi, no CSI, equal protection": NO_CSI | {"protection": "equal"},
    "opus": {"codec": "opus"},
}
SNRS_DB = [-2, 0, 1, 5, 10, 15]
BUDGETS = {
    "mimi": [125, 250, 500, 1000, 2000, 32_000],
    "opus": [500, 1000, 1400, 1700, 2000, 2800, 4000, 8000, 16_000, 32_000],
    "g711": [500, 16_000, 24_000, 32_000],
}
"""Uses a second. Mimi has reached its highest rate by 2,000, and G.711 needs over 16,000."""
FADING: Curves = {
    "mimi": {},
    "mimi, no CSI": NO_CSI,
    "opus": {"codec": "opus"},
    "opus, 4,000": {"codec": "opus", "uses_per_second": 4000},
}
STOI_LEVELS = (0.8, 0.85, 0.9, 0.93, 0.98)
RATE_HZ = 16_000
SAVED = ["estoi", "sdr_db", "pesq", "bandwidth_ratio"]


def against_opus(bench: Bench, name: str) -> None:
    """PESQ is measured if its extra is installed."""
    second = "pesq" if importlib.util.find_spec("pesq") else "estoi"

    def measure(curves: Curves, grid: dict[str, Any], **fields: Any) -> Results:
        fields |= {"scheme": "speech", "audio_rate_hz": RATE_HZ, "metrics": "pesq" * (second == "pesq")}
        return bench.measure(name, curves, grid, bench.sizes.codec // 4, "clips", **fields).against()

    def draw(stem: str, title: str, results: Results) -> None:
        save(bench.folder / stem, title, [Panel(results, "stoi"), Panel(results, second)], also_saved=SAVED)

    awgn = measure(AGAINST_SNR, {"snr_db": SNRS_DB}, channel="awgn", uses_per_second=1000)
    draw(name, "Speech over OFDM on awgn, at 1,000 channel uses a second", awgn)
    parts = (
        measure({codec: {"codec": codec}}, {"uses_per_second": budgets}, channel="awgn", snr_db=10)
        for codec, budgets in BUDGETS.items()
    )
    draw(f"{name}-bandwidth", "Speech over OFDM on awgn at 10 dB", swept := reduce(joined, parts))
    write(bench.folder / f"{name}-equal-stoi.csv", tables.to_csv(costs_at_equal_stoi(swept)))
    fading = measure(FADING, {"snr_db": [0, 5, 10, 20]}, channel="sui5", count_pilots=True)
    draw(
        f"{name}-sui5",
        "Speech over OFDM on sui5, with pilots, at 1,000 channel uses a second unless named",
        fading,
    )


def costs_at_equal_stoi(results: Results) -> list[dict[str, Any]]:
    """The uses a second that each codec takes for each mean STOI, interpolated in their logarithm.

    A codec pays for the uses that it took, not for its budget. Below its least rate it pays for that rate.
    """
    rows: list[dict[str, Any]] = [{"stoi": level} for level in STOI_LEVELS]
    for codec in results.curves:
        arrived = [
            p.metrics
            for p in results.points
            if p.curve == codec and "stoi" in p.metrics and (p.loss_rate or 0) < 0.5
        ]
        stoi = np.maximum.accumulate([each["stoi"].mean for each in arrived])
        costs = np.log([RATE_HZ * each["bandwidth_ratio"].mean for each in arrived])
        for row in rows:
            is_reached = len(stoi) and row["stoi"] <= stoi[-1]
            row[codec] = round(float(np.exp(np.interp(row["stoi"], stoi, costs)))) if is_reached else None
    return rows
