"""Pretrained checkpoints, pinned by revision and SHA-256."""

from dataclasses import dataclass, replace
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
    file: str = WEIGHTS_FILE

    def path_in(self, folder: Path) -> Path:
        return folder / self.repo / self.file

    def is_at(self, path: Path) -> bool:
        return path.is_file() and file_hash(path) == self.sha256

    def tokenizer(self, sha256: str) -> "Checkpoint":
        """The tokenizer's file, at the same revision."""
        return replace(self, sha256=sha256, file="tokenizer.json")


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
SMOLLM = Checkpoint(
    "HuggingFaceTB/SmolLM2-135M",
    "93efa2f097d58c2a74874c7e644dbc9b0cee75a2",
    "80521b40281d6ce74e35c9282c22539e75aa0ac8578892b2a59955ef78d55da1",
    "semlink models pull --text",
)
SMOLLM_TOKENIZER = SMOLLM.tokenizer("9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c")
MINILM = Checkpoint(
    "sentence-transformers/all-MiniLM-L6-v2",
    "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
    "semlink models pull --text",
)
MINILM_TOKENIZER = MINILM.tokenizer("be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037")
MIMI = Checkpoint(
    "kyutai/mimi",
    "89091b3e466eb6a9d11e537bf26b144f194978f7",
    "bac7e85083dcded655d24eaadde7e6eea34c0da1b35fa2d284e641bd2b942a5e",
    "semlink models pull --speech",
)
WHISPER = Checkpoint(
    "openai/whisper-tiny",
    "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395",
    "semlink models pull --speech",
)
WHISPER_TOKENIZER = WHISPER.tokenizer("27fc476bfe7f17299480be2273fc0608e4d5a99aba2ab5dec5374b4482d1a566")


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
                checkpoint.file,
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
