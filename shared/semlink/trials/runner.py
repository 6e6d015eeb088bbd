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
from semlink.session.setup import Setup
from semlink.session.shared_work import SharedWork
from semlink.sources.kind import KINDS
from semlink.sources.source import Source
from semlink.trials.blocks import Block, BlockResult, Encodings, Transmit, run_block, transmit_here
from semlink.trials.interrupts import uninterrupted
from semlink.trials.plan import TrialPlan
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
    plan: TrialPlan, tally: Tally, workers: Workers, after_block: Callable[[], object] = lambda: None
) -> None:
    """Go on from `tally` until every point is finished. After a failure, it holds the blocks before that one."""
    blocks = plan.blocks(tally.next_item)
    pending: deque[Pending] = deque()
    while going := [index for index, finished in enumerate(tally.finished) if not finished]:
        while len(pending) < workers.in_flight and (items := next(blocks, None)):
            pending.append(workers.submit(Block.of(plan, items, going)))
        result = pending.popleft().result()
        with uninterrupted():  # so that the tally never holds half a block
            _fold(plan, tally, result, going)
        after_block()


def _fold(plan: TrialPlan, tally: Tally, result: BlockResult, going: list[int]) -> None:
    """A point that has stopped since its block set out takes nothing from it."""
    stop, last = plan.spec.stop, result.items.stop == plan.outline.frames
    if not result.batches and not tally.metrics and (last or result.items.stop >= len(plan.entries)):
        raise InvalidInputError(
            f"none of the data set's {KINDS.all()[plan.entries[0].kind].plural} can be read"
        )
    for index in going:
        for batch in result.batches.get(index, ()):
            tally.add(index, batch)
        tally.note(oversized=result.oversized.get(index, ()))
        tally.finished[index] = last or (stop is not None and tally.meets(index, stop))
    tally.note(unreadable=result.unreadable)
    tally.next_item = result.items.stop
