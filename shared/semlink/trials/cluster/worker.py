"""A Dask worker's end: it runs one block on the files that came with it."""

import pickle
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import distributed

from semlink import __version__
from semlink.core.blas import one_blas_thread
from semlink.core.cancellation import abandoned_when, stop_if_abandoned
from semlink.core.reply import Reply
from semlink.errors import ConflictError, UnavailableError
from semlink.session.setup import Setup
from semlink.session.shared_work import SharedWork
from semlink.session.transmission import transmit_batch
from semlink.sources.datasets import Entry
from semlink.sources.source import Source
from semlink.trials.blocks import BlockResult, run_block
from semlink.trials.cluster.installation import Installation
from semlink.trials.cluster.kit import Kit

INSTALLATION = Installation()


@dataclass(frozen=True, kw_only=True)
class CarriedEntry(Entry):
    """A source that brings its content along."""

    data: bytes = field(compare=False, repr=False)

    def content(self) -> bytes:
        return self.data


def run(version: str, kit: Kit, job: bytes, *parcels: bytes) -> tuple[BlockResult, list[Any]]:
    """The block's result, and a summary of each batch. `job` is unpickled once the version is known to fit."""
    if version != __version__:
        raise ConflictError(f"a Dask worker has semlink {__version__}, and the trial needs {version}")
    worker = distributed.get_worker()
    summaries: list[Any] = []
    task = worker.state.tasks[worker.get_current_task()]

    def transmit(setup: Setup, sources: list[Source], items: list[int], shared: SharedWork) -> list[Reply]:
        stop_if_abandoned()
        replies = transmit_batch(setup, sources, items, shared=shared)
        if summarise:
            summaries.append(summarise(replies))
        return replies

    try:
        with (
            INSTALLATION.of(kit, Path(worker.local_directory)),
            one_blas_thread(),
            abandoned_when(lambda: task.state == "cancelled"),
        ):
            block, summarise = pickle.loads(job)
            carried = {
                (entry.name, entry.path): entry for parcel in parcels for entry in pickle.loads(parcel)
            }
            entries = [carried[entry.name, entry.path] for entry in block.entries]
            return run_block(replace(block, entries=entries), transmit), summaries
    except OSError as error:  # or the caller would take it for a broken connection
        raise UnavailableError(f"the Dask worker {worker.address} failed: {error}") from error
