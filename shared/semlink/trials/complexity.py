"""Measure what a paper's complexity table needs: each method's parameters, multiply-adds and time, at tx and at rx.

A method sends one source a few times, in this process. Times vary from run to run, so they are no part of a trial.
"""

import platform
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from semlink.core.blas import one_blas_thread
from semlink.core.settings import current_settings, settings_scope
from semlink.errors import InvalidInputError
from semlink.models.counting import count
from semlink.models.sweep_graphs import SweepGraphs
from semlink.schemes.base.scheme import PAYLOAD
from semlink.session.ends import open_end, scheme_class
from semlink.session.request import Request
from semlink.session.workload import Workload, measure_workloads
from semlink.sources.datasets import Dataset
from semlink.trials.blocks import random_payload
from semlink.trials.complexity_table import Complexity, EndComplexity, MethodComplexity
from semlink.trials.grid import describe
from semlink.trials.labels import choose_place
from semlink.trials.plan import naming
from semlink.trials.record import Trial

REPEATS, MAX_REPEATS = 5, 100
TRIES = 4
"""Fades on which a method may try to get its source through, as rx decodes little of a lost one."""


@settings_scope()
def measure_complexity(methods: Mapping[str, Mapping[str, Any]], repeats: int = REPEATS) -> Complexity:
    """Each method has a name, and what `semlink.transmit` takes: a source, such as `image`, and fields.

    Times are the median of `repeats` transmissions, after one that warms up.
    """
    if not 1 <= repeats <= MAX_REPEATS:
        raise InvalidInputError(f"repeats must be from 1 to {MAX_REPEATS:,}, not {repeats}")
    settings, requests, rows = current_settings(), {}, []
    for name, given in methods.items():
        with naming(name):
            requests[name] = Request.of({**given, "seed": given.get("seed") or 0})
    for name, request in requests.items():
        with naming(name), one_blas_thread(), SweepGraphs(settings.threads).in_use():
            rows.append(_measure(name, request, repeats))
    return Complexity(
        methods=rows, cpu=_cpu(), provider=settings.onnx_provider, threads=settings.threads, repeats=repeats
    )


def trial_complexity(
    trial: Trial, dataset: Dataset | None, at: str | None = None, repeats: int = REPEATS
) -> Complexity:
    """Each curve on the data set's first source, `at` one value of the swept field: by default the middle one."""
    results, seed = trial.results, trial.spec.seed or 0
    x = choose_place(results.x, (point.x for point in results.points), at, "at")
    methods: dict[str, dict[str, Any]] = {}
    for point in (point for point in results.points if point.x == x):
        given: dict[str, Any] = point.fields | {"scheme": point.scheme, "seed": seed}
        methods[point.curve] = given
        if num_bits := given.pop("payload_bits", None):
            given["bits"] = "".join(map(str, random_payload(seed, 0, num_bits)))
        if dataset and scheme_class(point.scheme, point.profile).source_kind != PAYLOAD:
            kind, file = dataset.kind, _first_source(dataset)
            given[kind.name] = file.decode() if kind.inputs[kind.name].is_text else file
    found = measure_complexity(methods, repeats)
    return found.model_copy(update={"at": describe({results.x: x}) if results.x else ""})


def _first_source(dataset: Dataset) -> bytes:
    """The file of the first, by name, that can be read."""
    for entry in sorted(dataset.entries, key=lambda entry: entry.name):
        if entry.read() is not None:
            return entry.content()
    raise InvalidInputError(f"none of the data set's {dataset.kind.plural} can be read")


def _measure(name: str, request: Request, repeats: int) -> MethodComplexity:
    setup = request.setup
    for item in range(TRIES):
        tx, rx, reply = measure_workloads(setup, source := request.read(), item)
        if not reply.failed:
            break
    timed = (measure_workloads(setup, request.read(), item)[:2] for _ in range(repeats))
    tx_ms, rx_ms = np.median([[each.times_ms for each in ends] for ends in timed], axis=0)
    end = open_end(setup.link, "tx")
    return MethodComplexity(
        name=name,
        size=str(end.size_of(end.reference(source))) if end.rebuilds_source else "",
        tx=_of_end(tx, *tx_ms) if reply.cost and reply.cost.channel_uses else None,
        rx=None if reply.failed else _of_end(rx, *rx_ms),
        reason=reply.reason,
    )


def _of_end(workload: Workload, networks_ms: float, total_ms: float) -> EndComplexity:
    return EndComplexity(**vars(count(workload.runs)), networks_ms=networks_ms, total_ms=total_ms)


def _cpu() -> str:
    """Only Linux's file has the model's name."""
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.processor() or platform.machine()
