"""What a trial's numbers depend on besides its specification. It goes on only while all of that is unchanged."""

from functools import cache

from pydantic import BaseModel, Field

from semlink import __version__
from semlink.errors import ConflictError
from semlink.link.config import LinkConfig
from semlink.media.datasets import Dataset
from semlink.models.checkpoints import CHECKPOINTS, file_hash
from semlink.models.graphs import ARTEFACTS
from semlink.schemes.semantic.allocators import ALLOCATORS
from semlink.trials.plan import Plan


class Provenance(BaseModel):
    version: str
    models: dict[str, str] = Field(description="The SHA-256 of each checkpoint, fitted file and task.")
    dataset: str | None = Field(description="A hash of the images' names, sizes and dates.")

    @classmethod
    def of(cls, plan: Plan, dataset: Dataset | None) -> "Provenance":
        models = {
            name: digest for point in plan.points for name, digest in models_of(point.setup.link).items()
        }
        return cls(version=__version__, models=models, dataset=dataset.fingerprint() if dataset else None)

    def require_same(self, now: "Provenance") -> None:
        changed = sorted({name for name, _ in self.models.items() ^ now.models.items()})
        changed += ["the data set"] * (self.dataset != now.dataset)
        changed += [f"semlink {self.version}"] * (self.version != now.version)
        if changed:
            raise ConflictError(
                f"{', '.join(changed)} changed after the trial began; restore that and resume, or start a new trial"
            )


def models_of(link: LinkConfig) -> dict[str, str]:
    """The hash of every model that this link may use. An allocator's policy is named after it."""
    unused = {f"{name}.onnx" for name in ALLOCATORS if name != link.scheme_fields.get("allocator")}
    models = {checkpoint.repo: checkpoint.sha256 for checkpoint in CHECKPOINTS}
    models |= {name: digest for name, digest in _fitted(".").items() if name not in unused}
    return models | _fitted(str(link.scheme)) | link.fingerprints


@cache
def _fitted(folder: str) -> dict[str, str]:
    """The shipped files that all schemes share, or those in the folder named after one scheme."""
    files = sorted(
        path for path in (ARTEFACTS / folder).glob("*") if path.suffix in (".onnx", ".safetensors")
    )
    return {path.relative_to(ARTEFACTS).as_posix(): file_hash(path) for path in files}
