"""A trial as /trials reports it, and as `semlink sweep` saves it."""

import secrets
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import BaseModel, Field, field_validator

from semlink.sources.image.datasets import Dataset
from semlink.trials.plan import TrialPlan
from semlink.trials.provenance import Provenance
from semlink.trials.results import Progress, Results
from semlink.trials.spec import TrialSpec

State = Literal["queued", "running", "waiting", "done", "cancelled", "failed"]
FINAL_STATES = ("done", "cancelled", "failed")
FORMAT_VERSION = 1
"""Of trial.json. A key may be added without a new version."""
EARLIER_DEFAULTS = {"channel": "sui5", "delay_spread_ns": 1000}
"""What every numerology had up to semlink 0.2.1, whose specifications lack the key `defaults`."""


class TrialSummary(BaseModel):
    id: str
    name: str
    created: datetime
    state: State
    detail: str | None = Field(None, description="Why it waits, or why it failed.")
    progress: Progress
    spec: TrialSpec
    provenance: Provenance

    @field_validator("spec", mode="wrap")
    @classmethod
    def _with_earlier_defaults(cls, stored: Any, validate: Callable[[Any], TrialSpec]) -> TrialSpec:
        """So that an earlier release's trial is replayed over the channel that it ran on."""
        spec = validate(stored)
        groups: list[dict[str, Any]] = [
            spec.fields,
            spec.grid,
            *(series.model_extra or {} for series in spec.series),
        ]
        if (
            isinstance(stored, dict)
            and "defaults" not in stored
            and any("numerology" in each for each in groups)
        ):
            return spec.model_copy(update={"defaults": EARLIER_DEFAULTS})
        return spec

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
