"""Runs a plan's blocks a few at a time, and folds them in order, so that no number depends on where they ran."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event
from typing import Protocol

from semlink.core.blas import one_blas_thread
from semlink.core.reply import Reply
from semlink.core.settings import with_current_settings
from semlink.errors import InvalidInputError
from semlink.metrics.base import SetMetric
from semlink.session.measuring import score_set
from semlink.session.setup import Setup
from semlink.session.shared_work import SharedWork
from semlink.sources.kind import KINDS
from semlink.sources.source import Source
from semlink.trials.blocks import Block, BlockResult, Encodings, Transmit, run_block, transmit_here
from semlink.trials.interrupts import uninterrupted
from semlink.trials.item_store import ItemStore
from semlink.trials.measures import describe_metric
from semlink.trials.plan import TrialPlan, naming
from semlink.trials.tally import Tally


class Pending(Protocol):
    def result(self) -> BlockResult: ...


class Workers(Protocol):
    @property
    def in_flight(self) -> int:
        """How many blocks keep them busy now."""

    def submit(self, block: Block) -> Pending: ...


@dataclass(frozen=True)
class _Threads:
    in_flight: int
    pool: ThreadPoolExecutor
    run: Callable[[Block], BlockResult]

    def submit(self, block: Block) -> Pending:
        return self.pool.submit(self.run, block)


@contextmanager
def threads(
    plan: TrialPlan, count: int, transmit: Transmit = transmit_here, kept: Encodings | None = None
) -> Iterator[Workers]:
    """Workers in this process. While one block is encoded, another is on the link.

    Leaving does not wait: each thread ends after the batch that it is sending.
    """
    if kept is None and plan.outline.frames > plan.outline.images:
        kept = Encodings(dict(plan.memos))
    pool, left = ThreadPoolExecutor(count, "trial"), Event()

    def send(setup: Setup, sources: list[Source], items: list[int], shared: SharedWork) -> list[Reply]:
        if left.is_set():
            raise CancelledError
        return transmit(setup, sources, items, shared)

    try:
        with one_blas_thread():
            yield _Threads(
                count,
                pool,
                with_current_settings(
                    lambda block: run_block(block, send, kept or Encodings(dict(plan.memos)))
                ),
            )
    finally:
        left.set()
        pool.shutdown(wait=False, cancel_futures=True)


def run_plan(
    plan: TrialPlan,
    tally: Tally,
    workers: Workers,
    after_block: Callable[[], object] = lambda: None,
    items: ItemStore | None = None,
) -> None:
    """Go on from `tally` until every point is finished. After a failure, it holds the blocks before that one.

    `items` takes each transmission, before the tally does. Without it, no metric of a whole set is scored.
    """
    blocks = _blocks(plan, tally)
    pending: deque[tuple[Pending, bool]] = deque()
    result = None
    while going := _going(tally):
        while len(pending) < workers.in_flight and (block := next(blocks, None)):
            pending.append((workers.submit(block[0]), block[1]))
        future, is_last_part = pending.popleft()
        part = future.result()
        if items:
            items.add(
                plan, part, {index: tally.transmissions(index) for index in going if index in part.batches}
            )
        result = result or BlockResult(part.items, {}, [], {})
        result.merge(part)
        if is_last_part:
            figures = list(_set_figures(plan, tally, result, going, items)) if items else []
            with uninterrupted():  # so that the tally never holds half a block
                _fold(plan, tally, result, going)
                for index, metric, figure in figures:
                    tally.add_figure(index, metric.name, describe_metric(type(metric)), figure)
            result = None
            after_block()


def _going(tally: Tally) -> list[int]:
    return [index for index, finished in enumerate(tally.finished) if not finished]


def _blocks(plan: TrialPlan, tally: Tally) -> Iterator[tuple[Block, bool]]:
    """Each block for the points that are going by then, and whether it has the last of those points."""
    for items in plan.blocks(tally.next_item):
        going = _going(tally)
        for start in range(0, len(going), plan.block_points):
            stop = start + plan.block_points
            yield Block.of(plan, items, going[start:stop]), stop >= len(going)


def _set_figures(
    plan: TrialPlan, tally: Tally, result: BlockResult, going: list[int], items: ItemStore
) -> Iterator[tuple[int, SetMetric, float]]:
    """For the points that this block will end. If a metric fails, the tally is as it was, and can be resumed."""
    for index in going:
        if not (metrics := plan.points[index].set_metrics):
            continue
        alone = tally.take(index)
        for batch in result.batches.get(index, ()):
            alone.add(0, batch)
        for metric in metrics if _has_ended(plan, alone, 0, result) else ():
            with (
                naming(plan.points[index].title),
                items.features(index, metric, alone.transmissions(0)) as found,
            ):
                figure = None if found is None else score_set(metric, found)
            if figure is not None:
                yield index, metric, figure


def _has_ended(plan: TrialPlan, tally: Tally, point: int, result: BlockResult) -> bool:
    stop = plan.spec.stop
    return result.items.stop == plan.outline.frames or (stop is not None and tally.meets(point, stop))


def _fold(plan: TrialPlan, tally: Tally, result: BlockResult, going: list[int]) -> None:
    """A point that has stopped since its block set out takes nothing from it."""
    last = result.items.stop == plan.outline.frames
    if not result.batches and not tally.metrics and (last or result.items.stop >= len(plan.entries)):
        raise InvalidInputError(
            f"none of the data set's {KINDS.all()[plan.entries[0].kind].plural} can be read"
        )
    for index in going:
        for batch in result.batches.get(index, ()):
            tally.add(index, batch)
        tally.note(oversized=result.oversized.get(index, ()))
        tally.finished[index] = _has_ended(plan, tally, index, result)
    tally.note(unreadable=result.unreadable)
    tally.next_item = result.items.stop
