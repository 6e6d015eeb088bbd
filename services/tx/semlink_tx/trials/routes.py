"""/trials: a trial from its start to its deletion."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from semlink.service.app import as_json
from semlink.trials.record import Trial, TrialSummary
from semlink.trials.spec import TrialSpec
from semlink_tx.trials.reading import Baseline, Others, compared, with_others
from semlink_tx.trials.worker import Worker


def trial_routes(worker: Worker) -> APIRouter:
    router = APIRouter(prefix="/trials", tags=["trials"])

    @router.post("", status_code=202, response_model=Trial)
    def start_trial(spec: TrialSpec) -> Response:
        """Check every point, and queue the trial."""
        trial_id = worker.submit(spec)
        response = read_trial(trial_id)
        response.status_code, response.headers["Location"] = 202, f"/trials/{trial_id}"
        return response

    @router.get("")
    def list_trials(
        response: Response,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
        offset: Annotated[int, Query(ge=0, le=1 << 31)] = 0,
    ) -> list[TrialSummary]:
        """Newest first. `X-Total-Count` has the number of trials, and `Link` the next page, if there is one."""
        response.headers["X-Total-Count"] = str(count := worker.store.count())
        if offset + limit < count:
            response.headers["Link"] = f'</trials?limit={limit}&offset={offset + limit}>; rel="next"'
        return list(map(worker.as_now, worker.store.newest(limit, offset)))

    @router.get("/{trial_id}", response_model=Trial)
    def read_trial(trial_id: str, baseline: Baseline = None, others: Others = ()) -> Response:
        """Its state and progress, and the points so far."""
        trials = with_others(worker, worker.report(trial_id, baseline), others)
        return as_json(compared(trials, baseline))

    @router.post("/{trial_id}/cancel", response_model=Trial)
    def cancel_trial(trial_id: str) -> Response:
        """Stop it, and keep the points so far. One that has ended stays as it is."""
        worker.store.mark(trial_id, "cancelled")
        return read_trial(trial_id)

    @router.post("/{trial_id}/resume", response_model=Trial)
    def resume_trial(trial_id: str) -> Response:
        """Queue a cancelled or failed trial again. It goes on from where it stopped."""
        worker.resume(trial_id)
        return read_trial(trial_id)

    @router.delete("/{trial_id}", status_code=204)
    def delete_trial(trial_id: str) -> None:
        """Stop it, and remove it with its results."""
        worker.store.remove(trial_id)

    return router
