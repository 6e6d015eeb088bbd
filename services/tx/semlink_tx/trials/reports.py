"""Answers that a page needs about a trial, beyond what semlink.trials models."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Self

from pydantic import BaseModel, Field, computed_field

from semlink.errors import ConflictError, PluginError
from semlink.sources.kind import KINDS, SourceKind
from semlink.trials.complexity_table import Complexity
from semlink.trials.item_store import ItemStore
from semlink.trials.kept import keeping_points
from semlink.trials.labels import place_label
from semlink.trials.record import Trial
from semlink.trials.results import PointResult
from semlink.trials.rows import read_rows


class Exports(BaseModel):
    places: list[str] = Field(description="The swept field's values, as `at` takes them.")
    items: bool = Field(False, description="Whether it has a row for each transmission.")
    kept: bool = Field(False, description="Whether it has kept any file.")
    examples: list[str] = Field([], description="The `places` at which it kept pictures.")

    @classmethod
    def of(cls, trial: Trial, store: ItemStore) -> Self:
        results = trial.results

        def places(points: Iterable[PointResult]) -> list[str]:
            return list(dict.fromkeys(place_label(results.x, point.x) for point in points))

        try:
            read_rows(store, results)
            keeping = keeping_points(store, trial) if trial.spec.keep else []
        except ConflictError:
            return cls(places=places(results.points))
        shown = keeping if keeping and _has_preview(store, keeping[0]) else []
        return cls(
            places=places(results.points),
            items=any(point.frames for point in results.points),
            kept=bool(keeping),
            examples=places(results.points[index] for index in shown),
        )


def _has_preview(store: ItemStore, point: int) -> bool:
    kind = KINDS.all().get(store.batch_of(point, 0).kind or "", SourceKind)
    with suppress(PluginError), kind.blamed("preview"):
        return kind.preview(store.sent(point, 0)) is not None
    return True  # the examples' own route then names the fault


class ComplexityReport(Complexity):
    """With its tables, so that one measurement serves both a page and a paper."""

    @computed_field(description="As it prints: the header, and then a row for each method.")
    def table(self) -> list[list[str]]:
        summary = self._summary()
        return [summary.header, *summary.rows]

    @computed_field
    def remarks(self) -> list[str]:
        return self._remarks()

    @computed_field
    def latex(self) -> str:
        return self.to_latex()
