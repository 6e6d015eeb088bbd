"""Taking the registered metrics of a reply."""

import math
from collections.abc import Collection, Iterable
from functools import cache, partial
from typing import Any

import numpy as np

from semlink.core.arrays import Array
from semlink.core.config import plain
from semlink.core.reply import Reply
from semlink.errors import InvalidInputError, PluginError
from semlink.metrics.base import Metric, SetMetric
from semlink.plugins import loading

NO_PAIR = (np.empty((0, 0, 3), np.uint8),) * 2


def find(name: str) -> type[Metric] | None:
    """In any letter case, and with hyphens for underscores."""
    known = Metric.registry.all()
    return known.get(name) or next((kind for kind in known.values() if plain(kind.name) == plain(name)), None)


def choose(asked: str, parts: Collection[str]) -> tuple[str, ...]:
    """The names of the metrics for replies with these parts: those always measured, and those between commas."""
    known = Metric.registry.all().values()
    chosen = {kind for kind in known if not kind.opt_in and kind.needs in parts}
    for name in filter(None, map(str.strip, asked.split(","))):
        if (kind := find(name)) is None:
            names = ", ".join(sorted(kind.name for kind in known))
            raise InvalidInputError(
                "; ".join([f"there is no metric {name[:40]}; there are {names}", *loading.failures])
            )
        if kind.needs not in parts:
            raise InvalidInputError(
                f"{kind.title()} needs a reply with `{kind.needs}`, and this one has none"
            )
        with kind.blamed("check_installed"):
            kind.check_installed()
        chosen.add(kind)
    return tuple(kind.name for kind in sorted(chosen, key=lambda kind: (kind.rank, kind.name)))


def instances(names: Iterable[str]) -> list[Metric]:
    known = Metric.registry.all()
    return [_instance(known[name]) for name in names]


def fingerprints(names: Iterable[str]) -> dict[str, str]:
    """The hashes of those of these metrics that are plug-ins here, or that use a model."""
    known = Metric.registry.all()
    return {
        key: digest
        for name in names
        if name in known
        for key, digest in known[name].own_fingerprint().items()
    }


@cache
def _instance(kind: type[Metric]) -> Metric:
    """One for the process, so that a metric loads its model once."""
    with kind.blamed("its constructor"):
        return kind()


def measure(metrics: list[Metric], reply: Reply, source_kind: str = "") -> dict[str, float]:
    """The value of each metric that applies to one transmission."""
    columns = measure_all([metric for metric in metrics if metric.pooling == "mean"], [reply], source_kind)
    return {name: value for name, (value,) in columns.items() if value is not None}


def measure_all(
    metrics: list[Metric], replies: list[Reply], source_kind: str
) -> dict[str, list[float | None]]:
    """Each metric's value for each reply, or None. The part `source_kind` holds the pair that they compare."""
    cases = _cases(metrics, replies, source_kind)
    return {metric.name: _column(metric, cases[metric.needs]) for metric in metrics}


def features_of(metric: SetMetric, replies: list[Reply], source_kind: str) -> list[Array]:
    """For each reply that has any."""
    found = []
    for case in filter(None, _cases([metric], replies, source_kind)[metric.needs]):
        with metric.blamed("features"):
            if (given := metric.features(*case)) is None:
                continue
            features = np.asarray(given).astype(float, casting="same_kind")
        if not features.size or not np.isfinite(features).all():
            raise PluginError(f"{metric.title()} must give finite numbers as its features, or None")
        found.append(features)
    return found


def score_set(metric: SetMetric, features: Array) -> float | None:
    with metric.blamed("score"):
        value = None if (given := metric.score(features)) is None else float(given)
    return _checked(metric, [value])[0]


def _cases(
    metrics: list[Metric], replies: list[Reply], source_kind: str
) -> dict[str, list[tuple[Any, ...] | None]]:
    """For each part that a metric needs: its arguments for each reply, or None where the reply lacks the part."""
    pairs = [getattr(getattr(reply, source_kind, None), "compared", None) or NO_PAIR for reply in replies]
    return {
        part: [
            None if getattr(reply, part, None) is None else (*pair, reply)
            for reply, pair in zip(replies, pairs, strict=True)
        ]
        for part in {metric.needs for metric in metrics}
    }


def _column(metric: Metric, cases: list[tuple[Any, ...] | None]) -> list[float | None]:
    """A metric that raises, or gives no finite number in its range, is named in an error."""
    take = partial(_blamed, metric) if metric.plugin_hash else metric.measure
    values = [None if case is None or (value := take(*case)) is None else float(value) for case in cases]
    return _checked(metric, values)


def _checked(metric: Metric, values: list[float | None]) -> list[float | None]:
    for value in set(values):
        if value is None:
            continue
        if not math.isfinite(value):
            raise PluginError(f"{metric.title()} gave {value}; it must give a finite number, or None")
        if not metric.least <= value <= metric.most or (metric.kind == "share" and value not in (0, 1)):
            allowed = "0 or 1" if metric.kind == "share" else f"from {metric.least:g} to {metric.most:g}"
            raise PluginError(f"{metric.title()} gave {value:g}; it must be {allowed}")
    return values


def _blamed(metric: Metric, sent: Any, received: Any, reply: Reply) -> float | None:
    with metric.blamed("measure"):
        value = metric.measure(sent, received, reply)
        return None if value is None else float(value)
