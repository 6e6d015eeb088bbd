"""A sweep's complexity, measured where the sweep ran."""

from semlink.api.sweeping import open_dataset
from semlink.client import Client
from semlink.core.settings import settings_scope
from semlink.trials.complexity import REPEATS, trial_complexity
from semlink.trials.complexity_table import Complexity
from semlink.trials.plan import kind_of_dataset
from semlink.trials.record import Trial


@settings_scope()
def complexity_of(trial: Trial, url: str | None, at: str | None = None, repeats: int = REPEATS) -> Complexity:
    """By the tx at `url`, which has the trial's models and data set; or else in this process."""
    if url:
        with Client(url) as client:
            query = {"repeats": repeats} | ({} if at is None else {"at": at})
            response = client.request("POST", f"/trials/{trial.id}/complexity", params=query)
        return Complexity.model_validate_json(response.content)
    spec = trial.spec
    dataset = open_dataset(spec.dataset, kind_of_dataset(spec)) if spec.dataset else None
    return trial_complexity(trial, dataset, at, repeats)
