"""Runs a plan's blocks a few at a time, and folds them in order, so that no number depends on where they ran."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event
from typing import Protocol

from threadpoolctl import threadpool_limits

from semlink.errors import InvalidInputError
from semlink.link.sender import Setup
from semlink.media.source import Source
from semlink.pipeline.transmitter import transmit_batch
from semlink.trials.blocks import Block, Encodings, Outcome, Transmit, run_block
from semlink.trials.plan import Plan
from semlink.trials.tally import Tally
from semlink.wire.reply import Reply


class Pending(Protocol):
    def result(self) -> Outcome: ...


@dataclass(frozen=True)
class Workers:
    submit: Callable[[Block], Pending]
    in_flight: int


@contextmanager
def threads(
    plan: Plan, count: int, transmit: Transmit = transmit_batch, kept: Encodings | None = None
) -> Iterator[Workers]:
    """Workers in this process. While one block is encoded, another is on the link.

    Leaving does not wait: each thread ends after the batch that it is sending.
    """
    threadpool_limits(1, "blas")  # as in the services, whose rounding this must match
    if kept is None and plan.layout.frames > plan.layout.images:
        kept = Encodings()
    pool, left = ThreadPoolExecutor(count, "trial"), Event()

    def send(setup: Setup, sources: list[Source], items: list[int]) -> list[Reply]:
        if left.is_set():
            raise CancelledError
        return transmit(setup, sources, items)

    try:
        yield Workers(lambda block: pool.submit(run_block, block, send, kept), count)
    finally:
        left.set()
        pool.shutdown(wait=False, cancel_futures=True)


def advance(plan: Plan, tally: Tally, workers: Workers) -> Iterator[Tally]:
    """Go on from `tally`, and yield it after each block."""
    blocks = plan.blocks(tally.next_item)
    pending: deque[Pending] = deque()
    while going := [index for index, finished in enumerate(tally.finished) if not finished]:
        while len(pending) < workers.in_flight and (items := next(blocks, None)):
            pending.append(workers.submit(Block.of(plan, items, going)))
        _fold(plan, tally, pending.popleft().result(), going)
        yield tally


def _fold(plan: Plan, tally: Tally, outcome: Outcome, going: list[int]) -> None:
    """A point that has stopped since its block set out takes nothing from it."""
    stop, last = plan.spec.stop, outcome.items.stop == plan.layout.frames
    if not outcome.batches and not tally.sums.any() and (last or outcome.items.stop >= len(plan.entries)):
        raise InvalidInputError("none of the data set's images can be read")
    for index in going:
        if batch := outcome.batches.get(index):
            tally.add(index, batch.items, batch.measures)
            tally.idealised[index] = batch.idealised
        tally.finished[index] = last or (stop is not None and tally.meets(index, stop))
    tally.note_unreadable(outcome.unreadable)
    tally.next_item = outcome.items.stop
