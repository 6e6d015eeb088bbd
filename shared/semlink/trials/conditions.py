"""What differs between curves that were not measured together: the channel, the budget and the data set."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from semlink.channel.impairment import IMPAIRMENTS
from semlink.channel.motion import MotionFields
from semlink.channel.spec import ChannelFields
from semlink.core.config import Config
from semlink.radio.config import Radio
from semlink.radio.numerology import Numerology
from semlink.schemes.base.link_config import Budget
from semlink.sources.inputs import ranked
from semlink.trials.labels import place_label
from semlink.trials.published import RATIO, QuotedCurve
from semlink.trials.results import PointResult, Results, picture_size

DATA_SET = "data set"
ALWAYS_NAMED = ("waveform", "channel", "snr_db", "crossover", RATIO)
"""These and a kind's budgets are conditions even at their defaults. Any other field is one where it is not."""
KODAK = "Kodak's 24 photos at full size"
KODAK_NAME, KODAK_SIZES, KODAK_PHOTOS = re.compile("kod(ak|im)", re.IGNORECASE), {"768×512", "512×768"}, 24
Conditions = dict[str, str]
"""A curve's conditions in words, such as `snr_db=10`, by their names."""


@dataclass(frozen=True)
class Contrast:
    """The conditions on which a plot's curves disagree, and each curve's own."""

    names: list[str] = field(default_factory=list)
    by_curve: dict[str, Conditions] = field(default_factory=dict)

    @classmethod
    def of(
        cls, results: Results, metric: str, datasets: Mapping[str, str], quoted: Sequence[QuotedCurve]
    ) -> Self:
        """Of the curves that have this metric. `datasets` has the name of each one's data set."""
        by_curve = {}
        for curve in results.curves:
            if points := [p for p in results.points if p.curve == curve and metric in p.metrics]:
                by_curve[curve] = _measured(points, datasets.get(curve))
        by_curve |= {curve.name: _in_words(curve.fields) | {DATA_SET: KODAK} for curve in quoted}
        axes = {results.x, *(curve.x for curve in quoted)}
        names = dict.fromkeys(name for own in by_curve.values() for name in own if name not in axes)
        if not any(RATIO in point.settings for point in results.points) and not quoted:
            names.pop(RATIO, None)  # it is then a cost, and no condition
        differing = [name for name in names if len({own.get(name) for own in by_curve.values()}) > 1]
        return cls(differing, by_curve)

    @property
    def caption(self) -> str:
        return f"Not like for like: the curves differ in {', '.join(self.names)}" if self.names else ""

    def facts(self, curve: str) -> list[str]:
        """What sets this curve apart, unless its name says so already."""
        own, said = self.by_curve.get(curve, {}), re.split("[,:] ", curve)
        return [own[name] for name in self.names if name in own and own[name] not in said]


def _measured(points: list[PointResult], dataset: str | None) -> Conditions:
    owners: list[type[Config]] = [ChannelFields, MotionFields, Numerology, Radio, Budget]
    owners += [impairment.Config for impairment in IMPAIRMENTS.all().values()]
    defaults = {name: info.default for owner in owners for name, info in owner.model_fields.items()}
    defaults |= {"payload_bits": None, "waveform": "ofdm"}
    settings, given = points[0].settings, points[0].fields
    named = [*ALWAYS_NAMED, *(budget for kind in ranked() for budget in sorted(kind.budgets))]
    conditions = _in_words({name: settings[name] for name in named if name in settings})
    conditions |= _in_words(
        {name: value for name, value in given.items() if value != defaults.get(name, value)}
    )
    if ratios := [point.metrics[RATIO].mean for point in points if RATIO in point.metrics]:
        span = " to ".join(dict.fromkeys(f"{ratio:.3g}" for ratio in (min(ratios), max(ratios))))
        conditions.setdefault(RATIO, f"{RATIO} measured at {span}")
    if dataset and KODAK_NAME.search(dataset) and all(map(_is_all_of_kodak, points)):
        conditions[DATA_SET] = KODAK
    elif parts := [part for part in (dataset, picture_size(points)) if part]:
        conditions[DATA_SET] = " at ".join(parts)
    return conditions


def _is_all_of_kodak(point: PointResult) -> bool:
    return set(point.picture_sizes) == KODAK_SIZES and point.frames >= KODAK_PHOTOS


def _in_words(fields: Mapping[str, Any]) -> Conditions:
    return {name: f"{name}={place_label(name, value)}" for name, value in fields.items()}
