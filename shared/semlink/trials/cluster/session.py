"""The caller's end of a Dask cluster."""

import asyncio
import pickle
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from typing import Any

import distributed

from semlink import __version__
from semlink.core.cancellation import stop_if_abandoned
from semlink.core.reply import Reply
from semlink.core.settings import current_settings
from semlink.errors import InvalidInputError, PeerError, UnavailableError
from semlink.trials.blocks import Block, BlockResult
from semlink.trials.cluster import kit, worker

CONNECT_TIMEOUT_S = 10
POLL_S = 0.25
COUNT_EVERY_S = 1
BLOCKS_A_THREAD = 2
"""One runs while the next is on its way."""
PARCEL_BYTES = 4 << 20
"""Sources travel in parcels of about this size, so that neither the caller nor the scheduler holds a whole block's."""
MAX_ATTEMPTS = 4
LOSSES = (OSError, futures.CancelledError, asyncio.CancelledError, distributed.client.ClosedClientError)
"""What Dask raises when it has lost a connection, or data."""


@dataclass(frozen=True)
class Pending:
    future: "futures.Future[BlockResult]"
    check: Callable[[], None]

    def result(self) -> BlockResult:
        self.check()
        while not futures.wait([self.future], POLL_S).done:
            self.check()
        return self.future.result()


class Session:
    """The block of a worker that dies goes to another, and workers that join are put to use."""

    def __init__(
        self,
        address: str,
        worker_timeout_s: float,
        summarise: Callable[[list[Reply]], Any] | None,
        record: Callable[[Any], None],
    ) -> None:
        self._address, self._worker_timeout_s = address, worker_timeout_s
        self._summarise, self._record = summarise, record
        self._silence_s = current_settings().peer_timeout_s
        self._kit: distributed.Future | None = None
        self._threads, self._counted, self._staffed = 0, float("-inf"), time.monotonic()
        try:
            self._client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
        except ValueError as error:
            raise InvalidInputError(f"{address} is not an address such as tcp://127.0.0.1:8786") from error
        except OSError as error:
            raise self._fault("does not answer") from error

    def close(self) -> None:
        """The scheduler then withdraws the blocks that are left, and their workers drop them."""
        with suppress(*LOSSES):
            self._client.close()

    @property
    def in_flight(self) -> int:
        """Waits until there is a worker."""
        self._check()
        while not self._threads:
            time.sleep(POLL_S)
            self._check()
        return BLOCKS_A_THREAD * self._threads

    def submit(self, block: Block) -> Pending:
        if self._kit is None:  # points only ever leave a trial, so the first block needs all that any does
            packed = pickle.dumps(kit.pack(point.setup for point in block.points.values()))
            # As a task's argument it stays at the scheduler, and so outlives every worker.
            with self._connected():
                self._kit = self._client.submit(pickle.loads, packed, pure=False)
        future: futures.Future[BlockResult] = futures.Future()

        def run() -> None:
            try:
                future.set_result(self._run(block))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=run, name="cluster", daemon=True).start()
        return Pending(future, self._check)

    def _run(self, block: Block) -> BlockResult:
        """Dask runs a lost task again by itself, but cannot bring back the parcels that a dead worker held."""
        for _ in range(MAX_ATTEMPTS):
            try:
                outcome, summaries = self._send(block).result()
            except distributed.KilledWorker as error:
                raise PeerError("one block ended every worker that took it; do they lack memory?") from error
            except LOSSES as error:
                if self._client.status != "running":
                    raise self._fault("went away") from error
            else:
                for summary in summaries:
                    self._record(summary)
                return outcome
        raise self._fault(f"lost one block {MAX_ATTEMPTS} times; do its workers lack memory?")

    def _send(self, block: Block) -> distributed.Future:
        parcels = _parcels(block)
        first = next(parcels)  # most blocks have no more, and this one rides in the task
        rest = [self._client.scatter(parcel, hash=False) for parcel in parcels]
        key, job = f"block-{uuid.uuid4().hex}", pickle.dumps((block, self._summarise))
        return self._client.submit(worker.run, __version__, self._kit, job, first, *rest, key=key)

    def _check(self) -> None:
        """Raise if the work is abandoned, the scheduler is silent, or it has long had no worker."""
        stop_if_abandoned()
        if time.monotonic() < self._counted + COUNT_EVERY_S:
            return
        with self._connected():
            self._threads = sum(self._client.nthreads(callback_timeout=self._silence_s).values())
        self._counted = time.monotonic()
        if self._threads:
            self._staffed = self._counted
        elif self._counted > self._staffed + self._worker_timeout_s:
            raise self._fault("has no workers")

    @contextmanager
    def _connected(self) -> Iterator[None]:
        if self._client.status != "running":
            raise self._fault("went away")
        try:
            yield
        except LOSSES as error:
            raise self._fault("went away") from error

    def _fault(self, what: str) -> UnavailableError:
        return UnavailableError(f"the Dask scheduler at {self._address} {what}")


def _parcels(block: Block) -> Iterator[bytes]:
    """The block's sources, each once, in one parcel at least."""
    parcel: list[worker.CarriedEntry] = []
    for entry in dict.fromkeys(block.entries):
        if sum(len(carried.data) for carried in parcel) > PARCEL_BYTES:
            yield pickle.dumps(parcel)
            parcel = []
        parcel.append(worker.CarriedEntry(**asdict(entry), data=entry.content()))
    yield pickle.dumps(parcel)
