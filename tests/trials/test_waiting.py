"""A trial at tx makes progress, or fails with the cause."""

import pytest
from prometheus_client import CollectorRegistry

from helpers import until
from semlink.core.settings import Settings
from semlink.errors import PeerError, UnavailableError
from semlink.service.problems import PeerDownError, PeerStoppedError
from semlink.session.route import LocalRoute
from semlink.trials.record import FINAL_STATES
from semlink.trials.spec import TrialSpec
from semlink_tx.metrics import LinkMetrics
from semlink_tx.trials.worker import Worker

SMALL = {"fields": {"payload_bits": 8, "channel": "bsc"}, "frames": 20, "seed": 1}


class Faulty(LocalRoute):
    def __init__(self, fault):
        self.fault, self.calls = fault, 0

    def sound(self, request):
        self.calls += 1
        if self.fault:
            raise self.fault
        return super().sound(request)


def ended(worker, trial_id):
    until(lambda: worker.report(trial_id).state in FINAL_STATES)
    return worker.report(trial_id)


@pytest.mark.parametrize(
    ("fault", "max_wait_s", "calls", "cause"),
    [
        (PeerDownError("rx is unreachable"), 0.1, None, "rx is unreachable, and the trial waited 0.1 s"),
        (UnavailableError("rx is busy"), 0.1, None, "rx is busy, and the trial waited 0.1 s"),
        (PeerStoppedError("rx stopped"), 600, 5, "rx stopped, 5 times on the same frame"),
        (PeerError("rx answered 401"), 600, 1, "rx answered 401"),
    ],
)
def test_a_lasting_fault_fails_the_trial_and_it_resumes(
    tmp_path, monkeypatch, run, fault, max_wait_s, calls, cause
):
    monkeypatch.setattr("semlink_tx.trials.run.RETRY_S", 0.01)
    route = Faulty(fault)
    worker = Worker(Settings(state_dir=tmp_path, max_wait_s=max_wait_s), route)
    with worker.running(LinkMetrics(CollectorRegistry())):
        trial = ended(worker, worker.submit(TrialSpec(**SMALL)))
        assert (trial.state, trial.detail[: len(cause)]) == ("failed", cause)
        assert route.calls == calls if calls else route.calls > 1
        route.fault = None
        worker.resume(trial.id)
        assert ended(worker, trial.id).results == run(**SMALL)
