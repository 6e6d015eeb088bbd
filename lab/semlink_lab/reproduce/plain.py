"""The literature's baseline on its own channel: BPG's codec with 5G LDPC, beside the published curve."""

import numpy as np
from scipy.interpolate import PchipInterpolator

from semlink.trials import plots, published, tables
from semlink.trials.results import Results
from semlink_lab.reproduce.bench import Bench, Curves, write
from semlink_lab.reproduce.kodak import is_kodak, measure_photos, saved_rows
from semlink_lab.reproduce.output import save_png

QPS = [38, 35, 33, 31, 29]
"""Their mean ratios on Kodak lie within the published curve's."""
LINK = {"waveform": "none", "snr_db": 10, "scheme": "separate", "codec": "hevc"}
LDPC = {"modulation": "16qam", "code_rate": "2/3"}
ONE_QP: Curves = {"HEVC + LDPC": LDPC, "HEVC + capacity": {"code": "capacity"}}
FILLED: Curves = {"HEVC + LDPC, each picture filling the budget": LDPC}


def against_bpg(bench: Bench, name: str) -> None:
    """One QP for all pictures, as papers have it; and the same mean ratios as a budget for each picture."""
    fixed = measure_photos(bench, name, ONE_QP, "quality", QPS, **LINK)
    filled = measure_photos(bench, name, FILLED, "bandwidth_ratio", _ratios(fixed), **LINK)
    rows, quoted = saved_rows([fixed, filled], name, "bandwidth_ratio"), []
    if is_kodak(fixed):
        theirs = published.figures()["ntscc_plus"]["curves"]["bpg_5g_ldpc"]
        quoted_db = PchipInterpolator(np.log(theirs["bandwidth_ratio"]), theirs["psnr_db"])
        for row, point in zip(rows, [*fixed.points, *filled.points], strict=True):
            at = np.log(point.metrics["bandwidth_ratio"].mean)
            row["lead_over_bpg_5g_ldpc_db"] = point.metrics["psnr_db"].mean - float(quoted_db(at))
        quoted = [f"{published.NAMES['bpg_5g_ldpc']} at {LINK['snr_db']} dB"]
    write(bench.folder / f"{name}.csv", tables.to_csv(rows))
    title, datasets = "The plain channel at 10 dB", dict.fromkeys(ONE_QP, "Kodak") if quoted else None
    figure = plots.make_figure(
        fixed,
        "psnr_db",
        title,
        plots.SCREEN,
        quoted=quoted,
        datasets=datasets,
        x="bandwidth_ratio",
        intervals=False,
    )
    save_png(bench.folder / f"{name}.png", figure)


def _ratios(results: Results) -> list[float]:
    """The first curve's measured means."""
    return [round(each.metrics["bandwidth_ratio"].mean, 5) for each in results.points[: len(QPS)]]
