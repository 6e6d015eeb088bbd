"""The curves of several trials, for one plot."""

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import PurePath

from semlink.errors import InvalidInputError
from semlink.trials.record import Trial
from semlink.trials.results import Results, size_notes

MAX_TRIALS = 8


def combine(trials: Sequence[Trial]) -> Results:
    """Each curve is named after its trial too. Trials may meet other fading, so there are no paired differences."""
    first, titles = trials[0].results, _titles(trials)
    if len(trials) == 1:
        return first
    for trial, title in zip(trials, titles, strict=True):
        if trial.results.x != first.x:
            raise InvalidInputError(
                f"{titles[0]} sweeps {first.x or 'nothing'} and {title} sweeps {trial.results.x or 'nothing'}, "
                "so they cannot share a plot"
            )
    points = [
        point.model_copy(update={"curve": _curve_name(title, point.curve)})
        for trial, title in zip(trials, titles, strict=True)
        for point in trial.results.points
    ]
    infos = {name: trial.results.info(name) for trial in trials for name in trial.results.metrics}
    notes = [
        f"{title}: {note}"
        for trial, title in zip(trials, titles, strict=True)
        for note in trial.results.notes
    ]
    if len({trial.provenance.dataset for trial in trials} - {None}) > 1:
        notes.append("The trials ran on different data sets.")
    return Results(
        x=first.x,
        curves=list(dict.fromkeys(point.curve for point in points)),
        metrics=sorted(infos, key=lambda name: (infos[name].rank, name)),
        metric_info=infos,
        baseline=points[0].curve,
        notes=notes + size_notes([point for point in points if point.finished]),
        points=points,
        differences=[],
    )


def dataset_names(
    trials: Sequence[Trial], title_of: Callable[[str], str | None] = lambda path: PurePath(path).name
) -> dict[str, str]:
    """For each curve of `combine` that has one. The same images get one name, and other images another."""
    names: dict[str | None, str] = {}
    found = {}
    for trial, title in zip(trials, _titles(trials), strict=True):
        if dataset := trial.spec.dataset:
            name, images = title_of(dataset) or dataset, trial.provenance.dataset
            names.setdefault(images, f"{name} of {title}" if name in names.values() else name)
            for curve in trial.results.curves:
                found[_curve_name(title, curve) if len(trials) > 1 else curve] = names[images]
    return found


def _curve_name(title: str, curve: str) -> str:
    return f"{title}: {curve}"


def _titles(trials: Sequence[Trial]) -> list[str]:
    """A trial's name, with its id if that is needed to tell it from the others."""
    uses = Counter(trial.name for trial in trials)
    return [
        trial.name if trial.name and uses[trial.name] == 1 else f"{trial.name or 'Trial'} {trial.id}"
        for trial in trials
    ]
