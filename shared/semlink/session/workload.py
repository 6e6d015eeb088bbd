"""What tx and rx each do for one transmission in this process: their time, and the graphs that they run."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from semlink.core.decoded import Decoded
from semlink.core.memo import without_recent_arrays
from semlink.core.reply import Reply
from semlink.models.checkpoints import RESNET
from semlink.models.graphs import GraphRun, recording_runs
from semlink.session import air, receiver
from semlink.session.ends import open_end
from semlink.session.messages import Assembly, Frame, Outcome, Propagation, Reception
from semlink.session.route import LocalRoute
from semlink.session.sender import Sender
from semlink.session.setup import Setup
from semlink.session.transmission import run
from semlink.sources.image.tasks import Task
from semlink.sources.source import Source

TX_STAGES = ("source", "encoding", "coding", "modulation")
"""Those of `Sender.timed` that are tx's own work. The sounding, the channel and the scoring are neither end's."""


@dataclass
class Workload:
    seconds: float = 0
    runs: list[GraphRun] = field(default_factory=list)

    @property
    def times_ms(self) -> tuple[float, float]:
        """In the graphs, and in all."""
        return 1000 * sum(each.seconds for each in self.runs), 1000 * self.seconds

    @contextmanager
    def adding(self) -> Iterator[None]:
        start = time.perf_counter()
        with recording_runs(self.runs), without_recent_arrays():
            yield
        self.seconds += time.perf_counter() - start

    def without(self, left_out: list[GraphRun]) -> "Workload":
        seconds = self.seconds - sum(each.seconds for each in left_out)
        return Workload(seconds, [each for each in self.runs if each not in left_out])


def measure_workloads(setup: Setup, source: Source, item: int) -> tuple[Workload, Workload, Reply]:
    """tx's and rx's, and a brief reply. The source must be freshly read, or work on it may be remembered.

    Where rx returns the source itself, a task's classifier only scores it, and is left out.
    """
    route = _Route()
    sender = _Sender(setup, route, item)
    (reply,) = run(sender, [source], brief=True)
    end, tx, rx = open_end(setup.link, "tx"), sender.workload, route.workload
    if end.task and end.rebuilds_source:
        tx, rx = (each.without([one for one in each.runs if _is_of_task(one, end.task)]) for each in (tx, rx))
    return tx, rx, reply


def _is_of_task(one: GraphRun, task: Task) -> bool:
    return one.graph.checkpoint == RESNET or one.graph.path.is_relative_to(task.folder)


class _Sender(Sender):
    def __init__(self, setup: Setup, route: LocalRoute, item: int) -> None:
        super().__init__(setup, route, [item])
        self.workload = Workload()

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        with (self.workload if stage in TX_STAGES else Workload()).adding():
            yield


class _Route(LocalRoute):
    def __init__(self) -> None:
        self.workload = Workload()

    def propagate(self, request: Propagation) -> list[Outcome]:
        return air.propagate(request, self._receive)

    def _receive(self, frame: Frame) -> list[Reception]:
        with self.workload.adding():
            return receiver.receive(frame)

    def assemble(self, assembly: Assembly) -> list[Decoded]:
        with self.workload.adding():
            return super().assemble(assembly)
