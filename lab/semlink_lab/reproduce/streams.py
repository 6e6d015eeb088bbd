"""Several antennas on tdl-c: the distance from each fade's capacity, and pictures on still and moving channels."""

from dataclasses import asdict
from typing import Any

from semlink.trials import plots, tables
from semlink_lab.reproduce import real_air, shannon
from semlink_lab.reproduce.bench import Bench, Curves, write
from semlink_lab.reproduce.output import save_png

CHANNEL = "tdl-c"
SNRS_DB = range(0, 21, 5)
LINKS: dict[str, dict[str, Any]] = {
    "with retries": {"retries": True},
    "no retries": {"retries": False},
    "with pilots": {"retries": True, "count_pilots": True},
}
LINE_STYLES = ("-", "--", ":")
TARGET_DB = 2.2
PICTURES: Curves = {
    "picture, code=capacity": {"scheme": "picture", "code": "capacity"},
    "picture": {"scheme": "picture"},
    "picture, count_pilots": {"scheme": "picture", "count_pilots": True},
    "deepjscc-v": {"scheme": "jscc"},
}
MOTION: Curves = {"still": {}, "2 Hz": {"doppler_hz": 2}, "20 Hz": {"doppler_hz": 20}}
MOTION_REPEATS = 5


def square(count: int) -> dict[str, Any]:
    return {"num_tx": count, "num_rx": count}


def gaps(bench: Bench, name: str) -> None:
    frames, rows = max(bench.sizes.payloads // 5, 8), []
    with plots.new_figure(9, 3.8) as figure:
        rates, distances = figure.subplots(1, 2)
        for colour, count in zip(plots.COLOURS, (2, 4, 8), strict=False):
            for style, (link, fields) in zip(LINE_STYLES, LINKS.items(), strict=True):
                own: dict[str, Any] = (
                    fields | square(count) | {"frames": frames * 4 // max(count, 4), "seed": bench.seed}
                )
                curve = [shannon.measure(CHANNEL, snr_db, **own) for snr_db in SNRS_DB]
                label, gaps_db = f"{count} × {count}, {link}", [point.counted_gap_db for point in curve]
                print(
                    f"{label:20} {min(gaps_db):.2f} to {max(gaps_db):.2f} dB from capacity (target {TARGET_DB})"
                )
                counted = [each.bits_per_use / (1 + each.pilot_share * each.count_pilots) for each in curve]
                rates.plot(SNRS_DB, counted, style, color=colour, label=label)
                distances.plot(SNRS_DB, gaps_db, style, color=colour)
                rows += [{"antennas": count} | asdict(point) for point in curve]
        rates.set(xlabel="SNR (dB)", ylabel="Payload bits a channel use", ylim=0)
        distances.set(xlabel="SNR (dB)", ylabel="Distance from capacity (dB)", ylim=0)
        figure.legend(loc="outside lower center", ncols=3)
        figure.suptitle(
            f"{shannon.PAYLOAD_BITS:,} bits on {CHANNEL}, against each fade's water-filling capacity"
        )
        save_png(bench.folder / f"{name}.png", figure)
    write(bench.folder / f"{name}.csv", tables.to_csv(rows))


def pictures(bench: Bench, name: str) -> None:
    antennas = {f"{count} × {count}": square(count) for count in (1, 2, 4)}
    link = {"snr_db": 10, "bandwidth_ratio": "1/24"}
    real_air.compare(bench, name, {CHANNEL: ({"channel": CHANNEL}, antennas)}, PICTURES, link, repeats=1)


def motion(bench: Bench, name: str) -> None:
    panels = {f"4 × 4 on {CHANNEL}": (square(4) | {"channel": CHANNEL}, MOTION)}
    real_air.compare(bench, name, panels, {"picture": {"scheme": "picture"}}, repeats=MOTION_REPEATS)
