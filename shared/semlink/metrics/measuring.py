"""Taking the registered metrics of a reply."""

import math
from collections.abc import Collection, Iterable
from functools import cache

import numpy as np

from semlink.core.arrays import Array
from semlink.core.config import plain
from semlink.core.reply import Reply
from semlink.errors import InvalidInputError, PluginError
from semlink.metrics.base import Metric
from semlink.plugins import loading

NO_PICTURE = np.empty((0, 0, 3), np.uint8)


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


def measure(
    metrics: list[Metric], reply: Reply, sent: Array = NO_PICTURE, received: Array = NO_PICTURE
) -> dict[str, float]:
    """The value of each metric that applies. One that raises, or gives no finite number, is named in an error."""
    sent, received = sent.view(), received.view()
    sent.flags.writeable = received.flags.writeable = False
    values = {}
    for metric in metrics:
        if getattr(reply, metric.needs) is None:
            continue
        with metric.blamed("measure"):
            if (given := metric.measure(sent, received, reply)) is None:
                continue
            value = float(given)
        if not math.isfinite(value):
            raise PluginError(f"{metric.title()} gave {value}; it must give a finite number, or None")
        if not metric.least <= value <= metric.most or (metric.kind == "share" and value not in (0, 1)):
            allowed = "0 or 1" if metric.kind == "share" else f"from {metric.least:g} to {metric.most:g}"
            raise PluginError(f"{metric.title()} gave {value:g}; it must be {allowed}")
        values[metric.name] = value
    return values
