"""What paper A does not measure: where its gain comes from, and how far the tuned link goes past it."""

from semlink_lab.reproduce.bench import Bench, Curves
from semlink_lab.reproduce.output import Panel, main_metric, save
from semlink_lab.reproduce.paper_a import ALLOCATORS, SYSTEMS, TUNED

SNRS = {"snr_db": [-10, -4, 0, 5, 10, 20]}
EQUAL_USES = {"max_channel_uses": 184}
RIVALS: Curves = {"tuned semantic": EQUAL_USES, "tuned analog": {"scheme": "analog", **EQUAL_USES}}
LABEL: Curves = {"label": {"scheme": "label"}}


def packing(bench: Bench, name: str) -> None:
    """Layered packing gives every allocator the reliable bit positions, so what remains is importance."""
    curves = {way: {"packing": way} for way in ("sequential", "layered")}
    grid = {"allocator": list(ALLOCATORS)}
    by_packing = bench.measure(name, curves, grid, bench.sizes.cheap, snr_db=-4)
    results = by_packing.against()
    panels = [Panel(results, main_metric(results)), Panel(results, "distortion")]
    by_allocator = by_packing.transposed("packing")
    paired = (by_allocator.against("dppo"), by_allocator.against("eam"))
    save(bench.folder / name, "Allocators under both packings, at −4 dB and 1,100 bits", panels, paired)


def importance(bench: Bench, name: str) -> None:
    curves: Curves = {
        "static": {},
        "per image, header sent": {"importance": "per-image"},
        "per image, header free": {"importance": "per-image", "side_info": "genie"},
    }
    results = bench.measure(name, curves, {"snr_db": [-4, 5]}, bench.sizes.cheap, allocator="dppo").against()
    panels = [Panel(results, main_metric(results)), Panel(results, "channel_uses")]
    save(bench.folder / name, "DPPO with the knowledge base's importance, or each image's own", panels)


def matching(bench: Bench, name: str) -> None:
    curves = {"dppo": ALLOCATORS["dppo"], "eam": ALLOCATORS["eam"]} | TUNED
    measured = bench.measure(name, curves, {"matching": ["off", "on"]}, bench.sizes.cheap, snr_db=5)
    results, paired = measured.against(), measured.transposed("system").against("off")
    save(
        bench.folder / name, "Subcarrier matching at 5 dB", [Panel(results, main_metric(results))], (paired,)
    )


def tuned(bench: Bench, name: str) -> None:
    curves: Curves = {
        **RIVALS,
        "tuned semantic, 32 uses": {"max_channel_uses": 32},
        **LABEL,
        "label, 32 uses": {"scheme": "label", "max_channel_uses": 32},
        "no channel": {"scheme": "label", "channel": "ideal", "snr_db": None},
    }
    measured = bench.measure(name, curves, SNRS, bench.sizes.cheap)
    results, paired = measured.against(), measured.against("tuned semantic, 32 uses")
    panels = [Panel(results, main_metric(results))]
    save(bench.folder / name, "The tuned link and its rivals over SUI-5", panels, (paired,))


def receiver(bench: Bench, name: str) -> None:
    """What the tuned link owes to its channel estimator, and what finding the frequency offset costs it."""
    curves: Curves = {
        "default": {},
        "sync=ideal": {"sync": "ideal"},
        "400 Hz off": {"cfo_hz": 400},
        "the paper's estimator": {"estimator": "lmmse"},
    }
    results = bench.measure(name, curves, {"snr_db": [-10, -4]}, bench.sizes.cheap).against("sync=ideal")
    save(bench.folder / name, "The tuned link's receiver", [Panel(results, main_metric(results))])


def pilots(bench: Bench, name: str) -> None:
    """The tuned link within budgets that count its pilots."""
    curves: Curves = {"184 uses, and 832 of pilots": {}} | {
        f"{uses} uses in all": {"count_pilots": True, "max_channel_uses": uses} for uses in (400, 200)
    }
    results = bench.measure(name, curves, {"snr_db": [-10, -4, 0, 5]}, bench.sizes.cheap).against()
    save(
        bench.folder / name, "The tuned link with its pilots counted", [Panel(results, main_metric(results))]
    )


def imagenet(bench: Bench, name: str) -> None:
    curves = RIVALS | {"DSC (paper)": SYSTEMS["DSC (paper)"]} | LABEL
    results = bench.measure(name, curves, SNRS, bench.sizes.cheap // 2, task="imagenet").against()
    save(bench.folder / name, "task=imagenet, 1,000 classes, over SUI-5", [Panel(results, "agreement")])
