"""Whole pictures of CIFAR's size, where headers take much of the budget."""

from semlink_lab.reproduce.bench import Bench, Curves
from semlink_lab.reproduce.kodak import LEARNED, PICTURE
from semlink_lab.reproduce.output import Panel, save

CURVES: Curves = {
    **PICTURE,
    "picture, no CSI": {"scheme": "picture", "csi": "none"},
    "separate, avif": {"scheme": "separate"},
    **LEARNED,
}
LINK = {"channel": "awgn", "max_side": 32, "bandwidth_ratio": "1/12"}


def against_snr(bench: Bench, name: str) -> None:
    grid = {"snr_db": [1, 7, 13, 19]}
    results = bench.measure(name, CURVES, grid, bench.sizes.codec // 2, "images", **LINK).against()
    save(bench.folder / name, "Pictures of 32×32 on awgn, in 256 channel uses", [Panel(results, "psnr_db")])
