"""Paper A's Figs. 4 to 11, with the tuned profiles beside its schemes. The channel is SUI-5 unless named."""

import csv
from typing import Any

import numpy as np

from semlink.errors import InvalidInputError
from semlink.models.graphs import ARTEFACTS
from semlink.session import transmission
from semlink.sources.source import Source
from semlink.trials import plots, tables
from semlink.trials.results import Results
from semlink_lab.reproduce.bench import Bench, Curves, Measured, joined, write
from semlink_lab.reproduce.output import Panel, main_metric, save, save_png

TUNED: Curves = {"tuned semantic": {"profile": "tuned"}}
SYSTEMS: Curves = {
    "DSC (paper)": {"allocator": "dppo"},
    "ASC (paper)": {"scheme": "analog", "profile": "paper"},
    **TUNED,
    "tuned analog": {"scheme": "analog"},
}
SSCC: Curves = {"SSCC (paper)": {"scheme": "separate", "profile": "paper"}}
SEPARATE: Curves = {
    "tuned separate": {"scheme": "separate", "tiles": 1},
    "tuned separate, 184 uses at most": {"scheme": "separate", "tiles": 1, "max_channel_uses": 184},
}
ALLOCATORS: Curves = {
    name: {"allocator": name} for name in ("dppo", "dppo-str", "eam", "rbam", "ram", "greedy")
}
SYSTEM_SNRS = {"snr_db": [-5, 0, 5, 10, 15, 20, 25]}


def with_codecs(bench: Bench, name: str) -> Measured:
    """The dear baselines, and the cheap schemes on the same few images, to pair them with."""
    return bench.measure(name, SYSTEMS | SSCC | SEPARATE, SYSTEM_SNRS, bench.sizes.codec)


def against_snr(bench: Bench, name: str) -> None:
    cheap = bench.measure(name, SYSTEMS, SYSTEM_SNRS, bench.sizes.cheap)
    dear = with_codecs(bench, name)
    results = joined(cheap.against(), dear.against())
    paired = joined(cheap.against(*TUNED), dear.against(*TUNED))
    panels = [Panel(results, main_metric(results))]
    save(bench.folder / name, "Paper A, Fig. 4: systems over SUI-5", panels, (paired,))


def against_paths(bench: Bench, name: str) -> None:
    grid = {"num_paths": [1, 2, 4, 8, 12]}
    fields: dict[str, Any] = {"channel": "multipath", "snr_db": 20}
    results = joined(
        bench.measure(name, SYSTEMS, grid, bench.sizes.cheap, **fields).against(),
        bench.measure(name, SYSTEMS | SSCC, grid, bench.sizes.codec, **fields).against(),
    )
    save(bench.folder / name, "Paper A, Fig. 5: equal paths at 20 dB", [Panel(results, main_metric(results))])


def against_pilots(bench: Bench, name: str) -> None:
    curves = {"DSC (paper)": SYSTEMS["DSC (paper)"]} | TUNED
    grid = {"num_pilots": [2, 4, 8, 16, 32, 64]}
    results = bench.measure(name, curves, grid, bench.sizes.cheap, snr_db=10).against()
    panels = [Panel(results, main_metric(results)), Panel(results, "estimation_mse")]
    save(bench.folder / name, "Paper A, Fig. 6: pilots at 10 dB", panels)


def training(bench: Bench, name: str) -> None:
    """The curve that training wrote beside the shipped policy."""
    text = (ARTEFACTS / "dppo.csv").read_text()
    header, *rows = csv.reader(text.splitlines())
    iterations, *rewards = np.array(rows, float).T
    with plots.new_figure(6, 3.4) as figure:
        axes = figure.subplots()
        for label, reward in zip(header[1:], rewards, strict=True):
            axes.plot(iterations, reward, ".-", label=label.removeprefix("reward_at_").replace("_", " "))
        axes.set(xlabel="Iteration", ylabel="Reward", title="Paper A, Fig. 7: training DPPO")
        axes.legend()
        save_png(bench.folder / f"{name}.png", figure)
    write(bench.folder / f"{name}.csv", text)


def allocators_against_snr(bench: Bench, name: str) -> None:
    results = _allocators(bench, name, TUNED, {"snr_db": [-4, 0, 4, 8, 12, 16, 20]})
    _save_allocators(bench, name, "Paper A, Fig. 8: allocators at 1,100 bits", results)


def allocators_on_bsc(bench: Bench, name: str) -> None:
    results = _allocators(bench, name, TUNED, {"crossover": [0.003, 0.01, 0.03, 0.06, 0.1]}, channel="bsc")
    _save_allocators(bench, name, "Paper A, Fig. 9: allocators on the BSC, at 1,100 bits", results)


def allocators_against_bits(bench: Bench, name: str) -> None:
    tuned: Curves = {"tuned semantic, which sets its own bits": {"profile": "tuned", "budget_bits": None}}
    results = _allocators(bench, name, tuned, {"budget_bits": list(range(800, 1301, 100))}, snr_db=10)
    _save_allocators(bench, name, "Paper A, Fig. 10: allocators at 10 dB", results)


def _allocators(bench: Bench, name: str, tuned: Curves, grid: dict[str, Any], **fields: Any) -> Results:
    return bench.measure(name, ALLOCATORS | tuned, grid, bench.sizes.cheap, **fields).against()


def _save_allocators(bench: Bench, name: str, title: str, results: Results) -> None:
    save(bench.folder / name, title, [Panel(results, "distortion"), Panel(results, main_metric(results))])


def one_allocation(bench: Bench, name: str) -> None:
    """One image's own importance, as in the paper, and the bits that DPPO gives each feature."""
    image = next(
        filter(None, (entry.read() for entry in bench.datasets["images"].shuffled(bench.seed))), None
    )
    fields = {"allocator": "dppo", "importance": "per-image", "side_info": "genie", "snr_db": 10}
    if not image or not (
        features := transmission.transmit(Source(image), seed=bench.seed, **fields).features
    ):
        raise InvalidInputError("none of the data set's images can be read")
    importance, bits = np.array(features.importance), np.array(features.allocation)
    with plots.new_figure(11, 2.9) as figure:
        *maps, scatter = figure.subplots(1, 3)
        for axes, values, title in zip(maps, (importance, bits), ("Importance", "Bits"), strict=True):
            figure.colorbar(axes.imshow(values.reshape(16, 32)), shrink=0.7)
            axes.set(title=title, xticks=[], yticks=[])
        scatter.plot(importance, bits, "|", alpha=0.5)
        scatter.set(xlabel="Importance", ylabel="Bits", yticks=range(1, bits.max() + 1))
        figure.suptitle("Paper A, Fig. 11: one image's 512 features at 10 dB (idealised: side_info=genie)")
        save_png(bench.folder / f"{name}.png", figure)
    rows = ({"feature": i, "importance": float(importance[i]), "bits": bits[i]} for i in range(len(bits)))
    write(bench.folder / f"{name}.csv", tables.to_csv(rows))
