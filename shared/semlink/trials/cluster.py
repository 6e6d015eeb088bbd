"""Workers on a Dask cluster. Each needs semlink, and the data set and tasks at the same paths."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from semlink import __version__
from semlink.errors import ConflictError, PeerError, UnavailableError
from semlink.trials.blocks import Block, Outcome, run_block
from semlink.trials.runner import Workers

CONNECT_TIMEOUT_S = 10
WORKER_TIMEOUT_S = 60


@contextmanager
def cluster(address: str) -> Iterator[Workers]:
    """The scheduler gives the block of a worker that dies to another."""
    try:
        import distributed
    except ImportError as error:
        raise UnavailableError("a cluster needs Dask: pip install '.[dask]' in the checkout") from error
    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PeerError(f"the Dask scheduler at {address} does not answer") from error
    with client:
        try:
            client.wait_for_workers(1, WORKER_TIMEOUT_S)
        except TimeoutError as error:
            raise PeerError(f"the Dask scheduler at {address} has no workers") from error
        try:
            yield Workers(
                lambda block: client.submit(_run, block, __version__, pure=False),
                2 * sum(client.nthreads().values()),
            )
        except distributed.KilledWorker as error:
            raise PeerError("one block ended every worker that took it; do they lack memory?") from error
        except distributed.client.FutureCancelledError as error:
            raise PeerError(f"the Dask scheduler at {address} went away") from error


def _run(block: Block, version: str) -> Outcome:
    if version != __version__:
        raise ConflictError(f"a Dask worker has semlink {__version__}, and this command has {version}")
    threadpool_limits(1, "blas")
    return run_block(block)
