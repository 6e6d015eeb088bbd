"""The field's benchmark: PSNR on the Kodak photos at full size, against the SNR and the bandwidth ratio."""

import importlib.util
from collections.abc import Sequence
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.interpolate import make_interp_spline

from semlink.radio.numerology import Numerology
from semlink.sources.image.codecs import CODECS
from semlink.trials import gains, plots, published, tables
from semlink.trials.results import Results
from semlink_lab.reproduce import codec_curves
from semlink_lab.reproduce.bench import Bench, Curves, joined, write
from semlink_lab.reproduce.output import ALWAYS_SAVED, save_png

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SNR_DB, RATIO = 7, "1/16"
"""Where the two plots of a channel cross."""
SNRS_DB, RATIOS = [1, 7, 13], ["1/48", "1/16", "1/8"]
ASSUMED_SNR_DB, MISMATCHED_SNRS_DB = 10, [-5, -2, 1, 10, 16]
KODAK_PHOTOS, KODAK_SIZES = 24, {"768×512", "512×768"}
PICTURE: Curves = {"picture": {"scheme": "picture"}}
PLAIN_PICTURE: Curves = {"picture, waveform=none": {"scheme": "picture", "waveform": "none"}}
BOUND: Curves = {"picture, code=capacity (a bound)": {"scheme": "picture", "code": "capacity"}}
SEPARATE: Curves = {
    f"separate, {codec}": {"scheme": "separate", "codec": codec}
    for codec in ("avif", "hevc", "jpeg2000", "webp", "jpeg")
}
LEARNED: Curves = {
    f"{model} (small)": {"scheme": "jscc", "model": model} for model in ("swinjscc-mini", "deepjscc-v")
}
ALL_CURVES = [*PICTURE, *SEPARATE, *LEARNED]
"""A curve has the same colour and marker in every channel's plot."""
COLOURS = (*plots.COLOURS[:6], "#882255", "#999999")
"""Black is kept for the quoted curve."""
QUOTED = "SwinJSCC (quoted)"
QUOTED_STYLE: dict[str, Any] = {"color": "black", "linestyle": "--", "marker": "x", "markersize": 5}


def benchmark(bench: Bench, name: str) -> None:
    """Each part is saved as soon as it is measured, the cheapest and most telling first."""
    against_swinjscc(bench, f"{name}-table", PICTURE)
    against_ntscc(bench, f"{name}-ntscc")
    without_csi(bench, f"{name}-no-csi")
    codecs = [codec for codec in CODECS if codec != "hevc" or importlib.util.find_spec("pillow_heif")]
    over_channel(bench, name, "awgn", PICTURE | _separate(*codecs) | LEARNED)
    codec_curves.without_channel(bench, f"{name}-codecs", codecs)
    for channel in ("rayleigh", "sui5"):
        over_channel(
            bench, f"{name}-{channel}", channel, PICTURE | BOUND | _separate("avif", "jpeg") | LEARNED
        )


def high_effort(bench: Bench, name: str) -> None:
    against_ntscc(bench, f"{name}-ntscc", effort="high")
    against_swinjscc(bench, name, {"picture, effort=high": {"scheme": "picture", "effort": "high"}})


def against_swinjscc(bench: Bench, name: str, curve: Curves) -> None:
    """One curve at each of SwinJSCC's published points."""
    quoted = published.figures()["swinjscc"]
    rows, by_ratio = [], {}
    for ratio in quoted["bandwidth_ratio"]:
        results = measure_photos(
            bench, name, curve, "snr_db", quoted["snr_db"], channel="awgn", bandwidth_ratio=ratio
        )
        by_ratio[ratio] = results
        rows += saved_rows([results], name)
    if all(map(is_kodak, by_ratio.values())):
        for index, quoted_db in enumerate(quoted["psnr_db"]):
            add_leads(rows[index :: len(quoted["snr_db"])], quoted_db)
    write(bench.folder / f"{name}.csv", tables.to_csv(rows))
    with plots.new_figure(6, 4.6) as figure:
        axes = figure.subplots()
        for column, (ratio, results) in enumerate(by_ratio.items()):
            _draw(axes, results, column, ratio)
            if is_kodak(results):
                label = None if column < len(by_ratio) - 1 else QUOTED
                style: dict[str, Any] = QUOTED_STYLE | {"color": COLOURS[column]}
                axes.plot(quoted["snr_db"], np.array(quoted["psnr_db"])[:, column], label=label, **style)
        axes.set(
            xlabel="SNR (dB)", ylabel="PSNR (dB)", title=f"{next(iter(curve))} on awgn, by bandwidth ratio"
        )
        figure.legend(loc="outside lower center", ncols=6, frameon=False)
        save_png(bench.folder / f"{name}.png", figure)


def against_ntscc(bench: Bench, name: str, **fields: Any) -> None:
    """`picture` at each of NTSCC++'s published points, and its BD-rate: over OFDM, and on NTSCC++'s own channel."""
    paper = published.figures()["ntscc_plus"]
    theirs, snr_db = paper["curves"]["ntscc++"], paper["snr_db"]
    sets, rows, quoted = [], [], []
    for curve in (PICTURE, PLAIN_PICTURE):
        results = measure_photos(
            bench,
            name,
            curve,
            "bandwidth_ratio",
            theirs["bandwidth_ratio"],
            channel="awgn",
            snr_db=snr_db,
            **fields,
        )
        own = saved_rows([results], name, "bandwidth_ratio")
        if is_kodak(results):
            quoted = [f"{published.NAMES[method]} at {snr_db} dB" for method in paper["curves"]]
            add_leads(own, theirs["psnr_db"], "ntscc_quoted_db")
            for key, with_pilots in (("bd_rate_percent", False), ("bd_rate_with_pilots_percent", True)):
                (gain,) = gains.bd_rate(results, "psnr_db", quoted[0], with_pilots).values()
                own = [row | {key: gain.value} for row in own]
        sets.append(results)
        rows += own
    write(bench.folder / f"{name}.csv", tables.to_csv(rows))
    both = joined(*sets)
    title, datasets = (
        " ".join(
            [f"picture on awgn at {snr_db} dB", *(f"with {key}={each}" for key, each in fields.items())]
        ),
        dict.fromkeys(both.curves, "Kodak") if quoted else None,
    )
    figure = plots.make_figure(
        both, "psnr_db", title, plots.SCREEN, quoted=quoted, datasets=datasets, intervals=False
    )
    save_png(bench.folder / f"{name}.png", figure)


def add_leads(rows: list[dict[str, Any]], quoted_db: list[float], column: str = "swinjscc_quoted_db") -> None:
    """Give one SNR's rows, in rising bandwidth ratio, their lead over the quoted PSNRs, with and without overheads.

    Overheads raise our points' ratios. Our curve is then read at the quoted ratios, along straight lines in the ratio's
    logarithm, the first of which goes on below its end.
    """
    ratios, psnr_db, uses, pilots = (
        np.array([row[key] for row in rows])
        for key in ("bandwidth_ratio", "psnr_db", "channel_uses", "pilot_uses")
    )
    ofdm = Numerology().ofdm
    factors = {
        "lead_db": 1,
        "lead_with_pilots_db": 1 + pilots / uses,
        "lead_with_pilots_and_prefix_db": np.where(
            pilots, (1 + pilots / uses) * ofdm.symbol_samples / ofdm.size, 1
        ),
    }
    for row, theirs in zip(rows, quoted_db, strict=True):
        row[column] = theirs
        for key, factor in factors.items():
            ours = make_interp_spline(np.log(ratios * factor), psnr_db, k=1)
            row[key] = float(ours(np.log(row["bandwidth_ratio"]))) - theirs


def without_csi(bench: Bench, name: str) -> None:
    curves: Curves = {"picture": {"scheme": "picture"}, "separate, avif": {"scheme": "separate"}}
    fields = {"channel": "awgn", "bandwidth_ratio": RATIO, "csi": "none", "assumed_snr_db": ASSUMED_SNR_DB}
    sets = [
        measure_photos(bench, name, {c: own}, "snr_db", MISMATCHED_SNRS_DB, **fields)
        for c, own in curves.items()
    ]
    write(bench.folder / f"{name}.csv", tables.to_csv(saved_rows(sets, name)))
    with plots.new_figure(6, 3.8) as figure:
        axes = figure.subplots()
        for number, results in enumerate(sets):
            _draw(axes, results, number, results.curves[0])
        title = f"awgn at {RATIO} with no CSI, planned for {ASSUMED_SNR_DB} dB"
        axes.set(xlabel="SNR (dB)", ylabel="PSNR (dB)", title=title)
        axes.legend(frameon=False)
        save_png(bench.folder / f"{name}.png", figure)


def over_channel(bench: Bench, name: str, channel: str, curves: Curves) -> None:
    """Every curve meets the same fades. The means have no error bars, as the photos are a fixed set."""
    by_snr, by_ratio = [], []
    quoted = published.figures()["swinjscc"]
    for curve, own in curves.items():
        tabled = channel == "awgn" and curve in PICTURE  # and so measured already at every published point
        snrs_db, ratios = (quoted["snr_db"], quoted["bandwidth_ratio"]) if tabled else (SNRS_DB, RATIOS)
        alone = {curve: own | {"channel": channel}}
        by_snr.append(measure_photos(bench, name, alone, "snr_db", snrs_db, bandwidth_ratio=RATIO))
        by_ratio.append(measure_photos(bench, name, alone, "bandwidth_ratio", ratios, snr_db=SNR_DB))
    write(bench.folder / f"{name}.csv", tables.to_csv(saved_rows(by_snr + by_ratio, name)))
    with plots.new_figure(9, 4.4) as figure:
        left, right = figure.subplots(1, 2)
        for curve, along_snr, along_ratio in zip(curves, by_snr, by_ratio, strict=True):
            number, line = (0, ":") if curve in BOUND else (ALL_CURVES.index(curve), "-")
            _draw(left, along_snr, number, curve, line)
            _draw(right, along_ratio, number, None, line)
        if channel == "awgn" and is_kodak(by_snr[0]):
            table, ratios = np.array(quoted["psnr_db"]), quoted["bandwidth_ratio"]
            left.plot(quoted["snr_db"], table[:, ratios.index(RATIO)], label=QUOTED, **QUOTED_STYLE)
            right.plot(_numbers(ratios), table[quoted["snr_db"].index(SNR_DB)], **QUOTED_STYLE)
        left.set(
            xlabel="SNR (dB)", ylabel="PSNR (dB)", title=f"At a bandwidth ratio of {RATIO}", xticks=SNRS_DB
        )
        right.set(xlabel="Bandwidth ratio", title=f"At {SNR_DB} dB", xscale="log")
        right.set_xticks(_numbers(RATIOS), RATIOS)
        right.minorticks_off()
        photos = "Kodak" if is_kodak(by_snr[0]) else f"{by_snr[0].points[0].frames} photos"
        figure.suptitle(
            f"{photos} on {channel}, with estimated CSI. Headers count; pilots and the prefix do not"
        )
        figure.legend(loc="outside lower center", ncols=3, frameon=False)
        save_png(bench.folder / f"{name}.png", figure)
        write(bench.folder / f"{name}.pdf", plots.render(figure, "pdf"))


def _separate(*codecs: str) -> Curves:
    return {curve: own for curve, own in SEPARATE.items() if own["codec"] in codecs}


def measure_photos(
    bench: Bench, name: str, curve: Curves, x: str, places: Sequence[Any], **fields: Any
) -> Results:
    frames = min(bench.sizes.pictures, len(bench.datasets["photos"].entries))
    return bench.measure(
        f"{name}: {next(iter(curve))}", curve, {x: places}, frames, "photos", **fields
    ).against()


def is_kodak(results: Results) -> bool:
    """Published means are shown only beside a run of as many photos, of Kodak's size."""
    return all(p.frames == KODAK_PHOTOS and set(p.picture_sizes) <= KODAK_SIZES for p in results.points)


def saved_rows(sets: list[Results], name: str, *more: str) -> list[dict[str, Any]]:
    saved = ["psnr_db", *ALWAYS_SAVED, *more]
    kept = (each.model_copy(update={"metrics": [m for m in saved if m in each.metrics]}) for each in sets)
    return [row for results in kept for row in tables.point_rows(results, name)]


def _numbers(ratios: list[str]) -> list[float]:
    return [float(Fraction(ratio)) for ratio in ratios]


def _draw(axes: "Axes", results: Results, number: int, label: str | None, line: str = "-") -> None:
    x, means = np.array([(point.x, point.metrics["psnr_db"].mean) for point in results.points], float).T
    style: dict[str, Any] = {
        "color": COLOURS[number],
        "marker": plots.MARKERS[number % len(plots.MARKERS)],
        "markersize": 4,
    }
    axes.plot(x, means, label=label, linestyle=line, linewidth=1.3 if number else 2, **style)
