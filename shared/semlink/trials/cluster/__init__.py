"""Running a trial's blocks on a Dask cluster, whose workers need semlink and its checkpoints, but no shared folder."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from semlink.core.reply import Reply
from semlink.errors import SemlinkError

if TYPE_CHECKING:
    from semlink.trials.cluster.session import Session

WORKER_TIMEOUT_S = 60


@contextmanager
def cluster(
    address: str,
    worker_timeout_s: float = WORKER_TIMEOUT_S,
    summarise: Callable[[list[Reply]], Any] | None = None,
    record: Callable[[Any], None] = lambda _: None,
) -> Iterator["Session"]:
    """Workers at this scheduler. Raises UnavailableError if it is down, or has no worker for `worker_timeout_s`.

    A worker calls `summarise` on each batch of replies, and `record` is called here with the result.
    """
    if find_spec("distributed") is None:
        raise SemlinkError("a cluster needs Dask: pip install '.[dask]' in the checkout")
    from semlink.trials.cluster.session import Session

    with closing(Session(address, worker_timeout_s, summarise, record)) as session:
        yield session
