"""AFF3CT's published error rates (aff3ct/error_rate_references), beside ours for the same codes and decoders."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from semlink.core.arrays import groups
from semlink.phy.qam import BPSK, MODULATIONS
from semlink.trials import plots, tables
from semlink_lab.bare_codewords import find_code, measure
from semlink_lab.reproduce.bench import Bench, write
from semlink_lab.reproduce.output import save_png

PUBLISHED = Path(__file__).with_name("reference_curves.json")
"""Each point has about 100 frame errors, so it is good to ±20%."""
ERRORS = 100
UNCODED = "uncoded 64-QAM"


def curves(bench: Bench, name: str) -> None:
    """Points too deep for 30 errors in the frames allowed are left out: below 3e-5, or 6e-4 with `--quick`."""
    published, max_frames = json.loads(PUBLISHED.read_text()), 500 * bench.sizes.cheap
    rows: list[dict[str, Any]] = []
    for curve in published["ldpc_648_540_bpsk_awgn"]:
        code = find_code("ldpc-648-5/6", curve["iterations"], "min-sum" in curve["decoder"])
        for ebn0_db, fer in zip(curve["ebn0_db"], curve["fer"], strict=True):
            if fer * max_frames >= 30:
                ours = measure(code, code.capacity, BPSK, ebn0_db, ERRORS, max_frames, bench.seed)
                label = f"{curve['decoder']}, {curve['iterations']} iterations"
                rows.append({"curve": label, "published": fer, "measured": ours.fer} | asdict(ours))
    uncoded = published["uncoded_64qam_awgn_ber"]
    for ebn0_db, ber in zip(uncoded["ebn0_db"], uncoded["ber"], strict=True):
        ours = measure(find_code("none"), 600_000, MODULATIONS["64qam"], ebn0_db, 4, 4, bench.seed)
        rows.append({"curve": UNCODED, "published": ber, "measured": ours.ber} | asdict(ours))
    write(bench.folder / f"{name}.csv", tables.to_csv(rows))

    with plots.new_figure(9, 3.8) as figure:
        coded, plain = figure.subplots(1, 2, width_ratios=(3, 2))
        for colour, (label, positions) in zip(
            plots.COLOURS, groups(r["curve"] for r in rows).items(), strict=False
        ):
            x, theirs, measured = (
                [rows[i][key] for i in positions] for key in ("ebn0_db", "published", "measured")
            )
            axes = plain if label == UNCODED else coded
            axes.semilogy(x, measured, color=colour, label=label)
            axes.semilogy(x, theirs, "o", color=colour, fillstyle="none", markersize=4)
        coded.set(xlabel="Eb/N0 (dB)", ylabel="Frame error rate", title="LDPC (648, 540), BPSK")
        plain.set(xlabel="Eb/N0 (dB)", ylabel="Bit error rate", title="Uncoded 64-QAM")
        coded.legend(fontsize=7)
        figure.suptitle("Bare codewords over AWGN: semlink (lines) and AFF3CT's published points (circles)")
        save_png(bench.folder / f"{name}.png", figure)
