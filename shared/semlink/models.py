"""Pretrained checkpoints, and the ONNX graphs that run them.

A shipped graph holds no pretrained weights: it names them as external tensors, and they are bound from the
hub's safetensors file when the graph loads.
"""

import ctypes
import hashlib
import platform
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime as ort
from huggingface_hub.constants import HF_HUB_CACHE
from safetensors import safe_open

from semlink.errors import UnavailableError
from semlink.settings import Settings

ARTEFACTS = Path(__file__).parent / "artefacts"
WEIGHTS_FILE = "model.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    repo: str
    revision: str
    sha256: str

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


def file_hash(path: Path) -> str:
    """A map of the file spares the copy that reading makes. An empty file cannot be mapped."""
    return hashlib.sha256(np.memmap(path, mode="r").data if path.stat().st_size else b"").hexdigest()


@cache
def fetch(checkpoint: Checkpoint) -> Path:
    """The checkpoint's verified weights: from SEMLINK_MODELS_DIR if set, else from the hub's cache."""
    folder = Settings().models_dir
    if folder is not None:
        path = folder / checkpoint.repo / WEIGHTS_FILE
        if not checkpoint.is_at(path):
            raise UnavailableError(f"{path} is missing or altered; `semlink models pull` fetches it again")
        return path
    # The cache's documented layout: the hub's client takes 0.4 s to import, in each process.
    snapshots = Path(HF_HUB_CACHE, f"models--{checkpoint.repo.replace('/', '--')}", "snapshots")
    path = snapshots / checkpoint.revision / WEIGHTS_FILE
    return path if checkpoint.is_at(path) else download(checkpoint)


def download(checkpoint: Checkpoint, folder: Path | None = None) -> Path:
    """Download the weights into `folder` or the hub's cache, unless a sound copy is there already."""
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


def open_graph(
    graph: Path, checkpoint: Checkpoint | None = None, prefixes: tuple[str, ...] = ("",), threads: int = 0
) -> ort.InferenceSession:
    """Load a graph, and bind to it the checkpoint's tensors whose names start with one of `prefixes`.

    The graph must name exactly those tensors. `threads=0` takes SEMLINK_THREADS; give 1 for a small graph.
    """
    settings = Settings()
    if settings.onnx_provider not in ort.get_available_providers():
        offered = ", ".join(ort.get_available_providers())
        raise UnavailableError(
            f"SEMLINK_ONNX_PROVIDER is {settings.onnx_provider}; onnxruntime has {offered}"
        )
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads or settings.threads
    options.log_severity_level = 3
    # Three services share the cores, so a thread stops spinning as soon as its run ends.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    tensors: list[ort.OrtValue] = []
    if checkpoint is not None:
        with safe_open(fetch(checkpoint), "np") as file:
            stored = file.keys()
            names = [n for n in stored if n.startswith(prefixes) and not n.endswith("num_batches_tracked")]
            tensors += [ort.OrtValue.ortvalue_from_numpy(file.get_tensor(name)) for name in names]
        options.add_external_initializers(names, tensors)
    session = ort.InferenceSession(graph.read_bytes(), options, providers=[settings.onnx_provider])
    tensors.clear()
    if platform.libc_ver()[0] == "glibc":  # it would keep the copies that loading made: 600 MB for MAE
        ctypes.CDLL(None).malloc_trim(0)
    return session
