"""Whole pictures on channels that move or are jammed, each beside the same channel when still and clean."""

from typing import Any

from semlink.trials import plots, tables
from semlink.trials.results import PointResult
from semlink_lab.reproduce.bench import Bench, Curves, write
from semlink_lab.reproduce.output import save_png

SCHEMES: Curves = {"picture": {"scheme": "picture"}, "separate": {"scheme": "separate"}}
LINK = {"snr_db": 10, "bandwidth_ratio": "1/12"}
DOPPLERS: Curves = {"still": {}} | {f"{hz:g} Hz": {"doppler_hz": hz} for hz in (0.5, 2, 10, 50, 200)}
MOTION: dict[str, tuple[dict[str, Any], Curves]] = {
    "sui5": ({"channel": "sui5"}, DOPPLERS),
    "tdl-c": ({"channel": "tdl-c"}, DOPPLERS),
    "5g-30khz, tdl-c at 300 ns": (
        {"numerology": "5g-30khz", "channel": "tdl-c", "delay_spread_ns": 300},
        {"still": {}, "60 km/h": {"speed_kmh": 60, "carrier_hz": 3.5e9}},
    ),
}
"""For each panel, its fields and its conditions. The first condition is the one that the others are set against."""
INTERFERERS: Curves = {
    "clean": {},
    "tone, SIR 10 dB": {"interference": "tone", "sir_db": 10},
    "band, SIR 0 dB": {"interference": "band", "sir_db": 0},
    "pulse, SIR 0 dB": {"interference": "pulse", "sir_db": 0},
}
REPEATS = 10
"""Each photo meets so many fades or interferers."""
MEANS = ("psnr_db", "channel_uses", "pilot_uses", "samples", "duration_ms")


def motion(bench: Bench, name: str) -> None:
    compare(bench, name, MOTION)


def interference(bench: Bench, name: str) -> None:
    compare(bench, name, {"awgn": ({"channel": "awgn"}, INTERFERERS)})


def compare(
    bench: Bench,
    name: str,
    panels: dict[str, tuple[dict[str, Any], Curves]],
    schemes: Curves = SCHEMES,
    link: dict[str, Any] = LINK,
    repeats: int = REPEATS,
) -> None:
    """One trial holds every point, so that each photo is encoded at each rate once."""
    curves = {
        f"{panel}|{scheme}|{condition}": shared | own | changes
        for panel, (shared, conditions) in panels.items()
        for scheme, own in schemes.items()
        for condition, changes in conditions.items()
    }
    photos = min(bench.sizes.pictures, len(bench.datasets["photos"].entries))
    frames = min(repeats * photos, bench.sizes.cheap // 8 + 1)
    rows = list(map(_row, bench.measure(name, curves, {}, frames, "photos", **link).against().points))
    best: dict[tuple[str, str], float] = {}
    for row in rows:
        row["psnr_lost_db"] = (
            best.setdefault((row["channel"], row["scheme"]), row["psnr_db"]) - row["psnr_db"]
        )
    write(bench.folder / f"{name}.csv", tables.to_csv(rows))
    with plots.new_figure(9, 3.8) as figure:
        widths = [len(conditions) for _, conditions in panels.values()]
        panes = figure.subplots(1, len(panels), sharey=True, width_ratios=widths, squeeze=False)[0]
        for axes, panel in zip(panes, panels, strict=True):
            for number, scheme in enumerate(schemes):
                own = [row for row in rows if (row["channel"], row["scheme"]) == (panel, scheme)]
                style = {"color": plots.COLOURS[number], "marker": plots.MARKERS[number], "linestyle": ":"}
                axes.plot(
                    [row["condition"] for row in own], [row["psnr_db"] for row in own], label=scheme, **style
                )
            axes.set_title(panel.replace(", ", ",\n"), fontsize="medium")
            axes.margins(x=0.15)
        panes[0].set_ylabel("PSNR (dB)")
        panes[0].legend(frameon=False)
        figure.suptitle(
            f"At {link['snr_db']} dB and a bandwidth ratio of {link['bandwidth_ratio']}. A lost picture scores as grey"
        )
        save_png(bench.folder / f"{name}.png", figure)


def _row(point: PointResult) -> dict[str, Any]:
    names = dict(zip(("channel", "scheme", "condition"), point.curve.split("|"), strict=True))
    counts = {"frames": point.frames, "lost": round((point.loss_rate or 0) * point.frames)}
    return names | counts | {name: point.metrics[name].mean for name in MEANS}
