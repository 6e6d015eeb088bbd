"""What paper B does not measure: its decoders by LPIPS and DISTS, and whole pictures beside AVIF at equal cost."""

from typing import Any

from semlink_lab.reproduce.bench import Bench, Curves
from semlink_lab.reproduce.output import Panel, save, save_tables

PAYLOAD_BITS = 100
ONE_TILE: Curves = {
    **{f"paper, {name}": {"profile": "paper", "decoder": name} for name in ("readout", "stock", "gan")},
    "tuned": {"tiles": 1},
}
RIVALS: Curves = {"tuned separate": {"scheme": "separate"}, "tuned carrier": {}}
NO_PARITY: Curves = {"tuned separate, no parity": {"scheme": "separate", "parity": 0}}
LINK = {"channel": "awgn", "snr_db": 10, "bandwidth_ratio": "1/12"}
CONTESTS: dict[str, tuple[Curves, dict[str, Any], dict[str, Any]]] = {
    "AWGN, ratio 1/12": (RIVALS | NO_PARITY, {"packet_loss": [0, 0.1]}, {}),
    "AWGN": (RIVALS, {"bandwidth_ratio": ["1/48", "1/12"]}, {}),
}
"""By its title, each panel's curves, its grid, and where its fields differ from `LINK`."""


def quality(bench: Bench, name: str) -> None:
    fields: dict[str, Any] = {"data": "photos", "payload_bits": PAYLOAD_BITS}
    sizes = bench.sizes
    results = bench.measure(
        name, ONE_TILE, {}, sizes.pictures, channel="ideal", metrics="lpips,dists", **fields
    ).against()
    panels = [Panel(results, metric) for metric in ("psnr_db", "ms_ssim", "lpips", "dists")]
    save(bench.folder / name, "One 224×224 tile with 100 payload bits, in 150,000 bits on ideal", panels)

    # The payload is all in the mask. So the picture's packets are erased, which spares rx MAE's pass.
    curve: Curves = {
        "tuned, sui5 at 10 dB": {"tiles": 1, "snr_db": 10, "packet_loss": 1, "budget_bits": 30_000}
    }
    payloads = bench.measure(name, curve, {}, sizes.payloads, **fields).against()
    save_tables(bench.folder / f"{name}-payloads", [payloads], ["payload_fer"])


def rivals(bench: Bench, name: str) -> None:
    panels = []
    for title, (curves, grid, own) in CONTESTS.items():
        fields = {key: value for key, value in (LINK | own).items() if key not in grid}
        measured = bench.measure(
            name, curves, grid, bench.sizes.pictures, "photos", payload_bits=PAYLOAD_BITS, **fields
        )
        panels.append(Panel(measured.against(), "psnr_db", title))
    save(bench.folder / name, "Whole pictures with 100 payload bits at 10 dB: the carrier and AVIF", panels)
