"""Pretrained checkpoints, pinned by revision and SHA-256."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

from semlink.core.hashing import file_hash
from semlink.core.settings import current_settings
from semlink.errors import UnavailableError

WEIGHTS_FILE = "model.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    repo: str
    revision: str
    sha256: str
    pulled_by: str = "semlink models pull"

    def path_in(self, folder: Path) -> Path:
        return folder / self.repo / WEIGHTS_FILE

    def is_at(self, path: Path) -> bool:
        return path.is_file() and file_hash(path) == self.sha256


RESNET = Checkpoint(
    "timm/resnet18.a1_in1k",
    "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
)
MAE = Checkpoint(
    "facebook/vit-mae-base",
    "25b184bea5538bf5c4c852c79d221195fdd2778d",
    "479dcef4bd5df06259399027b789f21e9d9a1b79f37155a64176d55bc26fdae8",
)
CHECKPOINTS = (RESNET, MAE)
"""What the services load when they start."""
VGG = Checkpoint(
    "timm/vgg16.tv_in1k",
    "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
    "semlink models pull --lpips",
)
"""For LPIPS and DISTS, and fetched only when one is asked for."""


@cache
def fetch(checkpoint: Checkpoint) -> Path:
    """The checkpoint's verified weights: from SEMLINK_MODELS_DIR if set, else from the hub's cache."""
    folder = current_settings().models_dir
    if folder is None:
        return download(checkpoint)
    if not checkpoint.is_at(path := checkpoint.path_in(folder)):
        raise UnavailableError(f"{path} is missing or altered; `{checkpoint.pulled_by}` fetches it")
    return path


def download(checkpoint: Checkpoint, folder: Path | None = None) -> Path:
    """Download the weights into `folder` or the hub's cache, unless a sound copy is there already.

    A sound copy needs no network, since the revision is a commit, and `folder` may then be read-only.
    """
    if folder is not None and checkpoint.is_at(checkpoint.path_in(folder)):
        return checkpoint.path_in(folder)
    from huggingface_hub import hf_hub_download  # slow to import, and needed only here

    for force in (False, True):
        try:
            path = hf_hub_download(
                checkpoint.repo,
                WEIGHTS_FILE,
                revision=checkpoint.revision,
                local_dir=folder / checkpoint.repo if folder else None,
                force_download=force,
            )
        except Exception as error:  # the hub client passes on the errors of whichever transport it uses
            fault = "is altered, and cannot be downloaded again" if force else "cannot be downloaded"
            cause = str(error.__cause__ or error).partition("\n")[0]
            raise UnavailableError(f"the model {checkpoint.repo} {fault}: {cause}") from error
        if checkpoint.is_at(Path(path)):
            return Path(path)
    raise UnavailableError(f"the download of {checkpoint.repo} does not match its pinned SHA-256")
