"""A trial as /trials reports it, and as `semlink sweep` saves it."""

import secrets
from datetime import UTC, datetime
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from semlink.legacy.trials import upgrade_spec
from semlink.sources.datasets import Dataset
from semlink.trials.plan import TrialPlan
from semlink.trials.provenance import Provenance
from semlink.trials.results import Progress, Results
from semlink.trials.spec import TrialSpec

State = Literal["queued", "running", "waiting", "done", "cancelled", "failed"]
FINAL_STATES = ("done", "cancelled", "failed")
FORMAT_VERSION = 1
"""Of trial.json. A key may be added without a new version."""


class TrialSummary(BaseModel):
    id: str
    name: str
    created: datetime
    state: State
    detail: str | None = Field(None, description="Why it waits, or why it failed.")
    progress: Progress
    spec: Annotated[TrialSpec, BeforeValidator(upgrade_spec)]
    provenance: Provenance

    @classmethod
    def of(cls, plan: TrialPlan, dataset: Dataset | None) -> "TrialSummary":
        """A new trial."""
        return cls(
            id=secrets.token_hex(6),
            name=plan.spec.name,
            created=datetime.now(UTC).replace(microsecond=0),
            state="queued",
            detail=None,
            progress=Progress(done=0, total=plan.outline.frames * len(plan.points)),
            spec=plan.spec,
            provenance=Provenance.of(plan, dataset),
        )


class Trial(TrialSummary):
    format_version: int = FORMAT_VERSION
    results: Results
