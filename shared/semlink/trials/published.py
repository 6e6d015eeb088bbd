"""Published PSNR on Kodak, as curves to draw beside a trial's own. semlink measured none of them."""

import json
import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from semlink.errors import InvalidInputError
from semlink.models.graphs import ARTEFACTS
from semlink.trials.grid import tidy
from semlink.trials.labels import place_label
from semlink.trials.results import PointResult, Results

SNR, RATIO = "snr_db", "bandwidth_ratio"
NAMES = {
    "swinjscc": "SwinJSCC",
    "ntscc++": "NTSCC++",
    "deep_jscc": "Deep JSCC",
    "bpg_5g_ldpc": "BPG + 5G LDPC",
    "bpg_444": "BPG + capacity",
    "vtm": "VTM + capacity",
    "av1": "AV1 + capacity",
    "jpeg2000": "JPEG 2000 + capacity",
    "jpeg": "JPEG + capacity",
    "webp": "WebP + capacity",
}
ONE_QUANTISER = {"bpg_5g_ldpc", "bpg_444", "vtm", "av1", "jpeg", "webp"}
"""These give every photo the same quantiser. JPEG 2000's curve gives each the same size, as a budget does."""
BUDGET_CAVEAT = (
    "A digital curve here fills a budget for each picture, which scores about 0.5 dB more than the quoted "
    "codec's one quantiser for all"
)
PLACES_ON_A_MEASURED_AXIS = 6
CONDITIONS = "the 24 Kodak photos at full size, AWGN, no pilots"


class QuotedCurve(BaseModel):
    name: str = Field(description="What a plot's `quoted` takes.")
    metric: str = "psnr_db"
    conditions: str = CONDITIONS
    fields: dict[str, int | float | str] = Field(
        description="The fields under which a trial compares with it."
    )
    differs_in: list[str] = Field([], description="The conditions that are not those of the trial's curves.")
    caveat: str = Field("", description="What else favours the trial's curves, if anything does.")
    source: str
    x: str = Field(
        description="The trial's `x`. Where that is neither snr_db nor bandwidth_ratio, the measured ratio."
    )
    points: list[tuple[float, float]] = Field(description="That `x`, and the metric.")


class Published(NamedTuple):
    method: str
    fixed: float
    """The SNR or the ratio, whichever is not along the axis."""
    source: str
    points: list[tuple[float, float]]


@cache
def figures() -> Any:
    """PSNR by SNR and bandwidth ratio, and the image codecs' by bits a pixel, with their sources."""
    return json.loads((ARTEFACTS / "kodak_published.json").read_text("utf-8"))


def quoted_curves(results: Results) -> list[QuotedCurve]:
    """Those that fit the trial's axes: PSNR against SNR if that is swept, and else against the bandwidth ratio."""
    if "psnr_db" not in results.metrics:
        return []
    x = SNR if results.x == SNR else RATIO
    caveat = BUDGET_CAVEAT if any(map(_fills_a_budget, results.points)) else ""
    curves = []
    for method, value, source, points in (*_swinjscc(x), *_ntscc_plus(x), *_codecs_at_capacity(results)):
        fixed, at = (RATIO, place_label(RATIO, float(value))) if x == SNR else (SNR, f"{value:g} dB")
        curves.append(
            QuotedCurve(
                name=f"{NAMES[method]} at {at}",
                fields={"waveform": "none", "channel": "awgn", fixed: tidy(value)},
                caveat=caveat if method in ONE_QUANTISER else "",
                source=source,
                x=x,
                points=points,
            )
        )
    return curves


def require_methods(names: Sequence[str]) -> None:
    """What can be checked of quoted curves' names before there are results."""
    for name in names:
        method, _, at = name.partition(" at ")
        if method not in NAMES.values() or not at:
            raise InvalidInputError(
                f"quoted takes METHOD at an SNR or a ratio, as in NTSCC++ at 10 dB, not {name}; "
                f"the methods are {', '.join(NAMES.values())}"
            )


def choose_quoted(results: Results, names: Sequence[str], metric: str) -> list[QuotedCurve]:
    offered = {curve.name: curve for curve in quoted_curves(results) if curve.metric == metric}
    if not offered.keys() >= set(names):
        choices = f"must be one of: {'; '.join(offered)}" if offered else f"has no curve of {metric} here"
        raise InvalidInputError(f"quoted {choices}")
    return [offered[name] for name in dict.fromkeys(names)]


def _fills_a_budget(point: PointResult) -> bool:
    """Whether a picture is coded into as many bits as its budget holds."""
    is_coded = "source_bits" in point.metrics and point.metrics["source_bits"].mean > 0
    has_budget = not point.settings.keys().isdisjoint({RATIO, "max_channel_uses", "budget_bits"})
    return "psnr_db" in point.metrics and is_coded and has_budget and "quality" not in point.settings


def _swinjscc(x: str) -> Iterator[Published]:
    table = figures()["swinjscc"]
    axes = {SNR: table[SNR], RATIO: [float(Fraction(ratio)) for ratio in table[RATIO]]}
    fixed, rows = (RATIO, zip(*table["psnr_db"], strict=True)) if x == SNR else (SNR, table["psnr_db"])
    source = f"{table['source']}. {table['channel']}"
    for value, row in zip(axes[fixed], rows, strict=True):
        yield Published("swinjscc", value, source, list(zip(axes[x], row, strict=True)))


def _ntscc_plus(x: str) -> Iterator[Published]:
    """NTSCC++ and its paper's baselines, which are known at one SNR."""
    table = figures()["ntscc_plus"]
    source = f"{table['source']}. {table['channel']}"
    for method, curve in table["curves"].items() if x == RATIO else ():
        yield Published(method, table[SNR], source, list(zip(curve[RATIO], curve["psnr_db"], strict=True)))


def _codecs_at_capacity(results: Results) -> Iterator[Published]:
    """Each codec at the trial's own places, with 3·ratio·log₂(1 + SNR) bits a pixel. None is extrapolated."""
    rates: dict[float, dict[float, float]] = {}
    for snr_db, ratio in _places(results):
        value, place = (ratio, snr_db) if results.x == SNR else (snr_db, ratio)
        rates.setdefault(value, {})[place] = 3 * ratio * math.log2(1 + 10 ** (snr_db / 10))
    table = figures()["codecs"]
    source = f"{table['source']}. Interpolated at the rate of an ideal code"
    for codec, curve in table["curves"].items():
        known = curve["bits_per_pixel"]
        for value, by_place in rates.items():
            points = [
                (place, float(np.interp(math.log(rate), np.log(known), curve["psnr_db"])))
                for place, rate in sorted(by_place.items())
                if known[0] <= rate <= known[-1]
            ]
            if points:
                yield Published(codec, value, source, points)


def _places(results: Results) -> list[tuple[float, float]]:
    """The trial's SNRs and ratios. Where neither is swept, some ratios that span those measured."""
    points = [point for point in results.points if SNR in point.settings]
    if results.x in (SNR, RATIO):
        return [(point.settings[SNR], point.settings[RATIO]) for point in points if RATIO in point.settings]
    ratios = [p.metrics[RATIO].mean for p in points if RATIO in p.metrics and p.metrics[RATIO].mean > 0]
    span = np.geomspace(min(ratios), max(ratios), PLACES_ON_A_MEASURED_AXIS).tolist() if ratios else []
    return [(snr_db, ratio) for snr_db in dict.fromkeys(p.settings[SNR] for p in points) for ratio in span]
