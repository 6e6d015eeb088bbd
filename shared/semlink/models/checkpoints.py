"""Pretrained checkpoints, pinned by revision and SHA-256."""

import threading
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain
from pathlib import Path

from semlink.core.hashing import file_hash
from semlink.core.settings import current_settings
from semlink.errors import InvalidInputError, UnavailableError, listed
from semlink.models.downloads import Download, Progress

WEIGHTS_FILE = "model.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    repo: str
    revision: str
    sha256: str
    group: str | None = None
    """Its name in `GROUPS`, unless the services start with it."""
    file: str = WEIGHTS_FILE

    def path_in(self, folder: Path) -> Path:
        return folder / self.repo / self.file

    def is_at(self, path: Path) -> bool:
        return path.is_file() and file_hash(path) == self.sha256

    def remedy(self) -> str:
        """How to fetch it beforehand."""
        if current_settings().under_compose:
            variable = f"SEMLINK_PULL={self.group} " if self.group else ""
            return f"`{variable}docker compose up --wait` fetches it"
        return f"`semlink models pull{f' --{self.group}' if self.group else ''}` fetches it"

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
    "lpips",
)
"""For LPIPS and DISTS, and fetched only when one is asked for."""
SMOLLM = Checkpoint(
    "HuggingFaceTB/SmolLM2-135M",
    "93efa2f097d58c2a74874c7e644dbc9b0cee75a2",
    "80521b40281d6ce74e35c9282c22539e75aa0ac8578892b2a59955ef78d55da1",
    "text",
)
SMOLLM_TOKENIZER = SMOLLM.tokenizer("9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c")
MINILM = Checkpoint(
    "sentence-transformers/all-MiniLM-L6-v2",
    "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db",
    "text",
)
MINILM_TOKENIZER = MINILM.tokenizer("be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037")
MIMI = Checkpoint(
    "kyutai/mimi",
    "89091b3e466eb6a9d11e537bf26b144f194978f7",
    "bac7e85083dcded655d24eaadde7e6eea34c0da1b35fa2d284e641bd2b942a5e",
    "speech",
)
WHISPER = Checkpoint(
    "openai/whisper-tiny",
    "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "7ebd0e69e78190ffe1438491fa05cc1f5c1aa3a4c4db3bc1723adbb551ea2395",
    "speech",
)
WHISPER_TOKENIZER = WHISPER.tokenizer("27fc476bfe7f17299480be2273fc0608e4d5a99aba2ab5dec5374b4482d1a566")
SD_VAE = Checkpoint(
    "stabilityai/sd-vae-ft-mse",
    "31f26fdeee1355a5c34592e401dd41e45d25a493",
    "a1d993488569e928462932c8c38a0760b874d166399b14414135bd9c42df5815",
    "generative",
    "diffusion_pytorch_model.safetensors",
)
GROUPS = {
    "lpips": (VGG,),
    "text": (SMOLLM, SMOLLM_TOKENIZER, MINILM, MINILM_TOKENIZER),
    "speech": (MIMI, WHISPER, WHISPER_TOKENIZER),
    "generative": (SD_VAE,),
}
"""What is downloaded on first use, or beforehand by its group's name."""
_downloads: dict[Checkpoint, Download] = {}
_starting = threading.Lock()


def in_groups(names: Collection[str]) -> list[Checkpoint]:
    """What the services start with, and the checkpoints of these groups, or of `all`."""
    if unknown := [name for name in names if name not in (*GROUPS, "all")]:
        raise InvalidInputError(f"{unknown[0]} names no models; give {listed(GROUPS)}, or all")
    chosen = (group for name, group in GROUPS.items() if name in names or "all" in names)
    return list(chain(CHECKPOINTS, *chosen))


@cache
def fetch(checkpoint: Checkpoint) -> Path:
    """The checkpoint's verified weights: from SEMLINK_MODELS_DIR if set, else from the hub's cache or the hub.

    While a service downloads them, this raises DownloadingError.
    """
    under_way = _downloads.get(checkpoint)
    if under_way and under_way.is_running:
        return under_way.result()
    if path := find(checkpoint):
        return path
    if folder := current_settings().models_dir:
        raise UnavailableError(f"{checkpoint.path_in(folder)} is missing or altered; {checkpoint.remedy()}")
    with _starting:
        if checkpoint not in _downloads or _downloads[checkpoint].may_restart:
            _downloads[checkpoint] = Download(checkpoint.repo, partial(_download_on_first_use, checkpoint))
    return _downloads[checkpoint].result()


def fetch_hashed(hashes: Collection[str]) -> None:
    """Fetch each checkpoint that is downloaded on first use and has one of these hashes."""
    for checkpoint in chain(*GROUPS.values()):
        if checkpoint.sha256 in hashes:
            fetch(checkpoint)


def find(checkpoint: Checkpoint) -> Path | None:
    """A sound copy that needs no download, if there is one."""
    if folder := current_settings().models_dir:
        path = checkpoint.path_in(folder)
        return path if checkpoint.is_at(path) else None
    from huggingface_hub import try_to_load_from_cache  # slow to import

    cached = try_to_load_from_cache(checkpoint.repo, checkpoint.file, revision=checkpoint.revision)
    return Path(cached) if isinstance(cached, str) and checkpoint.is_at(Path(cached)) else None


def _download_on_first_use(checkpoint: Checkpoint, progress: Progress) -> Path:
    try:
        return download(checkpoint, progress=progress)
    except UnavailableError as error:
        raise UnavailableError(f"{str(error).rstrip('.')}; with a network, {checkpoint.remedy()}") from error


def download(checkpoint: Checkpoint, folder: Path | None = None, progress: Progress | None = None) -> Path:
    """Download the weights into `folder` or the hub's cache, unless a sound copy is there already.

    A sound copy needs no network, since the revision is a commit, and `folder` may then be read-only.
    """
    if folder is not None and checkpoint.is_at(checkpoint.path_in(folder)):
        return checkpoint.path_in(folder)
    from huggingface_hub import hf_hub_download  # slow to import

    for force in (False, True):
        try:
            path = hf_hub_download(
                checkpoint.repo,
                checkpoint.file,
                revision=checkpoint.revision,
                local_dir=folder / checkpoint.repo if folder else None,
                force_download=force,
                tqdm_class=(progress or Progress(checkpoint.repo)).bar_class(),
            )
        except Exception as error:  # the hub client passes on the errors of whichever transport it uses
            fault = "is altered, and cannot be downloaded again" if force else "cannot be downloaded"
            cause = str(error.__cause__ or error).partition("\n")[0]
            raise UnavailableError(f"the model {checkpoint.repo} {fault}: {cause}") from error
        if checkpoint.is_at(Path(path)):
            return Path(path)
    raise UnavailableError(f"the download of {checkpoint.repo} does not match its pinned SHA-256")
