"""The trials that a request names: one, and any to compare with it."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import Query

from semlink.errors import ConflictError, InvalidInputError
from semlink.trials.comparison import MAX_TRIALS, combine
from semlink.trials.record import Trial
from semlink_tx.trials.store import DAMAGED_TALLY
from semlink_tx.trials.worker import Worker

Baseline = Annotated[
    str | None, Query(description="The curve that the differences subtract; else the first.")
]
Others = Annotated[
    tuple[str, ...],
    Query(alias="with", max_length=MAX_TRIALS - 1, description="The id of a trial whose curves to add."),
]


def exported(worker: Worker, trial_id: str, baseline: str | None = None) -> Trial:
    if (trial := worker.report(trial_id, baseline)).detail == DAMAGED_TALLY:
        raise ConflictError(f"trial {trial.id}: {DAMAGED_TALLY}")
    return trial


def with_others(worker: Worker, trial: Trial, others: Sequence[str]) -> list[Trial]:
    return [trial, *(exported(worker, other) for other in dict.fromkeys(others) if other != trial.id)]


def compared(trials: Sequence[Trial], baseline: str | None) -> Trial:
    if len(trials) > 1 and baseline:
        raise InvalidInputError("curves of different trials are not paired, so they take no baseline")
    return trials[0].model_copy(update={"results": combine(trials)})
