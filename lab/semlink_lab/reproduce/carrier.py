"""What paper B does not measure: the carrier at real bit budgets, and beside AVIF at equal channel uses."""

from typing import Any

from semlink.trials.results import Results
from semlink_lab.reproduce.bench import Bench, Curves, joined
from semlink_lab.reproduce.output import Panel, save

PAYLOAD_BITS = 100
ON_IDEAL: Curves = {
    **{f"paper, {name}": {"profile": "paper", "decoder": name} for name in ("readout", "stock", "gan")},
    "tuned": {},
    "tuned, 75,000 bits": {"budget_bits": 75_000},
    "tuned, packet_loss=0.1": {"packet_loss": 0.1},
    "separate": {"scheme": "separate"},
    "separate, 75,000 bits": {"scheme": "separate", "budget_bits": 75_000},
}
RIVALS: Curves = {
    "tuned carrier": {},
    "tuned separate, parity for the loss": {"scheme": "separate"},
    "tuned separate, no parity": {"scheme": "separate", "parity": 0},
}
CONTESTS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "ideal": ({"max_channel_uses": [4000, 10_000, 20_000]}, {"channel": "ideal"}),
    "ideal, 20,000 uses": ({"packet_loss": [0, 0.1, 0.3]}, {"channel": "ideal", "max_channel_uses": 20_000}),
    "SUI-5, 40,000 uses": ({"snr_db": [0, 10, 20]}, {"max_channel_uses": 40_000}),
}
"""Each panel's grid and fields, by its title."""


def quality(bench: Bench, name: str) -> None:
    def measure(curves: Curves, frames: int, **fields: Any) -> Results:
        return bench.measure(
            name, curves, {}, frames, "photos", payload_bits=PAYLOAD_BITS, **fields
        ).against()

    results = joined(
        measure(ON_IDEAL, bench.sizes.pictures, channel="ideal"),
        measure({"tuned, sui5 at 10 dB": {}}, bench.sizes.payloads, snr_db=10),
    )
    panels = [Panel(results, "psnr_db"), Panel(results, "ms_ssim")]
    save(bench.folder / name, "Pictures with 100 payload bits, in 150,000 bits on ideal unless named", panels)


def rivals(bench: Bench, name: str) -> None:
    panels = []
    for title, (grid, fields) in CONTESTS.items():
        measured = bench.measure(
            name, RIVALS, grid, bench.sizes.pictures, "photos", payload_bits=PAYLOAD_BITS, **fields
        )
        panels.append(Panel(measured.against(), "psnr_db", title))
    save(bench.folder / name, "The carrier and AVIF under one cap on channel uses", panels)
