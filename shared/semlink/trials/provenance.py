"""What a trial's numbers depend on besides its specification."""

import platform
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version

from pydantic import BaseModel, Field

from semlink import __version__
from semlink.core.hashing import file_hash
from semlink.errors import ConflictError
from semlink.models.checkpoints import CHECKPOINTS
from semlink.models.graphs import ARTEFACTS
from semlink.schemes.semantic.allocators import ALLOCATORS
from semlink.sources.datasets import CONTENT_HASH, Dataset
from semlink.sources.image.tasks import load_task
from semlink.trials.plan import Point, TrialPlan

LIBRARIES = (
    "numpy",
    "scipy",
    "numba",
    "llvmlite",
    "onnxruntime",
    "pillow",
    "pi-heif",
    "pillow-heif",
    "opuslib-next-bundled",
)
"""Those whose arithmetic reaches the numbers. The codecs come inside the last four."""


class Provenance(BaseModel):
    version: str
    libraries: dict[str, str] = Field({}, description="The versions of Python and the numerical libraries.")
    models: dict[str, str] = Field(
        description="The SHA-256 of each checkpoint, fitted file, task and plug-in."
    )
    dataset: str | None = Field(description="A hash of the items' names and contents.")

    @classmethod
    def of(cls, plan: TrialPlan, dataset: Dataset | None) -> "Provenance":
        fingerprint = dataset.fingerprint() if dataset else None
        return cls(version=__version__, libraries=_libraries(), models=_models(plan), dataset=fingerprint)

    def require_same(self, plan: TrialPlan, dataset: Dataset | None) -> None:
        """Refuse to go on with a trial under other conditions. A library's update does not stop it."""
        if self.version != __version__:
            raise ConflictError(
                f"the trial began under semlink {self.version}, whose numbers differ from those of {__version__}; "
                "its points so far are kept, and the rest need a new trial"
            )
        changed = _differing(self.models, _models(plan))
        changed += ["the data set"] * bool(dataset and dataset.fingerprint() != self.dataset)
        if changed:
            raise ConflictError(
                f"{', '.join(changed)} changed after the trial began; restore that and resume, or start a new trial"
            )

    def changes(self, now: "Provenance", only_shared: bool = False) -> list[str]:
        """What differs now, in words. With `only_shared`, a model that just one of them used does not count."""
        then, today = ({"semlink": side.version} | side.libraries for side in (self, now))
        changes = [
            f"{n} {then[n]} (now {today[n]})" for n in _differing(then, today) if n in then and n in today
        ]
        shared = self.models.keys() & now.models.keys()
        changes += [name for name in _differing(self.models, now.models) if name in shared or not only_shared]
        if self.dataset != now.dataset:
            by_dates = self.dataset and not self.dataset.startswith(CONTENT_HASH)
            changes.append(
                "perhaps the data set, whose contents were not hashed" if by_dates else "the data set"
            )
        return changes


def models_of(point: Point) -> dict[str, str]:
    """The hash of every model and plug-in that this point may use. An allocator's policy is named after it."""
    link = point.setup.link
    allocator = link.scheme_fields.get("allocator")
    unused = {f"{name}.onnx" for name in ALLOCATORS if name != allocator}
    models = {checkpoint.repo: checkpoint.sha256 for checkpoint in CHECKPOINTS}
    models |= {name: digest for name, digest in _fitted(".").items() if name not in unused}
    if link.task and allocator and (policy := load_task(link.task).policy(str(allocator))).is_file():
        models[policy.name if policy.parent == ARTEFACTS else f"task:{link.task}/{policy.name}"] = file_hash(
            policy
        )
    return (
        models
        | _fitted(link.scheme)
        | link.fingerprints
        | point.setup.channel.fingerprints
        | point.metric_hashes
    )


def _models(plan: TrialPlan) -> dict[str, str]:
    return {name: digest for point in plan.points for name, digest in models_of(point).items()}


def _differing(first: dict[str, str], second: dict[str, str]) -> list[str]:
    return sorted({name for name, _ in first.items() ^ second.items()})


@cache
def _libraries() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in LIBRARIES:
        with suppress(PackageNotFoundError):  # an extra, or installed under another name
            versions[name] = version(name)
    return versions


@cache
def _fitted(folder: str) -> dict[str, str]:
    """The shipped files that all schemes share, or those in the folder named after one scheme."""
    files = sorted(
        path for path in (ARTEFACTS / folder).glob("*") if path.suffix in (".onnx", ".safetensors")
    )
    return {path.relative_to(ARTEFACTS).as_posix(): file_hash(path) for path in files}
