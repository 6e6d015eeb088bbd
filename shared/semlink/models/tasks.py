"""A task's bundle: the head that classifies features, the knowledge base, and the tuned profile's tables.

A bundle is a folder, and the same one must be at tx and rx:

    task.json            the format's version, the class names, the encoder and the quantiser's range
    head.onnx            pooled features [1, width] to logits
    tables.safetensors   the arrays that `Tables` names
    backbone.onnx        in version 2: the user's own encoder
    dppo.onnx, dppo-str.onnx   policies trained for this task, if any. Only tx runs them, so they are not hashed
"""

import hashlib
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel
from safetensors.numpy import load_file

from semlink.arrays import Array
from semlink.errors import InvalidInputError, SemlinkError
from semlink.media.source import Source
from semlink.models import backbone
from semlink.models.backbone import Encoder, Precision
from semlink.models.checkpoints import RESNET, file_hash
from semlink.models.graphs import ARTEFACTS, open_graph
from semlink.models.own_encoder import OwnEncoder, Scaling
from semlink.settings import Settings
from semlink.wire.frames import ClassScore

BUNDLE_FILES = ("task.json", "head.onnx", "tables.safetensors")
BACKBONE_FILE = "backbone.onnx"
SHIPPED = ARTEFACTS / "tasks"
SHIPPED_NAMES = {manifest.parent.name for manifest in SHIPPED.glob("*/task.json")}
TOP_CLASSES = 5


class Manifest(BaseModel):
    format_version: Literal[1, 2] = 1
    classes: list[str]
    quantiser_range: float
    """γ of paper A's Eq. 7, in standard deviations."""
    pretrained_head: bool = False
    """The head's weights are the backbone checkpoint's own classifier."""
    encoder: Precision | Literal["own"] = "fp32"
    """The backbone that the bundle was fitted on, and that the task runs."""
    backbone_scaling: Scaling = "imagenet"
    """How the pixels are scaled for an encoder of the user's own."""
    num_images: int
    validation_accuracy: float | None = None


@dataclass(frozen=True)
class Tables:
    mean: Array
    """Of each pooled feature: [width]."""
    deviation: Array
    relevance: Array
    """STR: the mean absolute class-centred gradient of the logits, by standardised feature."""
    signed_relevance: Array
    """STR as Eq. 16 writes it: the size of the mean gradient."""
    similarity: Array
    """The mean ISR."""
    bit_moments: Array
    """[9, 9, 9]: for each depth b, the second moments of (feature, its b quantiser bits as ±1)."""
    analysis: Array
    """[components, width]: standardised features to uncorrelated components of variance 1."""
    synthesis: Array
    """[components, width]: each component's share of the features."""
    component_weights: Array
    """What an error in each component costs, in descending order; sums to 1."""


class Task:
    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.folder = name, folder
        try:
            self.manifest = Manifest.model_validate_json((folder / "task.json").read_text("utf-8-sig"))
            arrays = load_file(folder / "tables.safetensors")
            self.tables = Tables(**{key: array.astype(np.float32) for key, array in arrays.items()})
            checkpoint = RESNET if self.manifest.pretrained_head else None
            self._head = open_graph(folder / "head.onnx", checkpoint, ("fc.",), threads=1)
            num_logits = len(self.probabilities(np.zeros(self.width, np.float32)))
        except SemlinkError:
            raise
        except Exception as error:  # pydantic, safetensors and onnxruntime share no narrower class
            raise InvalidInputError(
                f"the task {name} is incomplete or damaged, or comes from a newer semlink; restore its folder, "
                "or fit it again with `semlink train task`"
            ) from error
        if len(self.manifest.classes) != num_logits:
            raise InvalidInputError(
                f"the task {name} names {len(self.manifest.classes)} classes in its task.json, but its head has "
                f"{num_logits}; restore that file, or fit the task again with `semlink train task`"
            )
        files = [*BUNDLE_FILES, *[BACKBONE_FILE] * (self.manifest.encoder == "own")]
        if not (folder / files[-1]).is_file():
            raise InvalidInputError(f"the task {name} lacks its {files[-1]}; restore its folder")
        self.hash = hashlib.sha256("".join(file_hash(folder / file) for file in files).encode()).hexdigest()

    @property
    def width(self) -> int:
        """The number of its features."""
        return len(self.tables.mean)

    @cached_property
    def encoder(self) -> Encoder:
        """A user's own is loaded where it is first run, which rx does only for a picture."""
        if self.manifest.encoder == "own":
            return OwnEncoder(self.folder / BACKBONE_FILE, self.manifest.backbone_scaling)
        return self.manifest.encoder

    def policy(self, name: str) -> Path:
        """The DPPO policy of this name that was trained for the task, or else the shipped one."""
        own = self.folder / f"{name}.onnx"
        return own if own.is_file() else ARTEFACTS / own.name

    def encode(self, source: Source) -> Array:
        """The image's standardised features."""
        return self.standardise(backbone.features(source.picture, self.encoder)[0])

    def similarity(self, source: Source) -> Array:
        """The image's own ISR."""
        return backbone.features(source.picture, self.encoder)[1]

    def standardise(self, features: Array) -> Array:
        return (features - self.tables.mean) / self.tables.deviation

    def importance(self, similarity: Array | None = None, signed: bool = False) -> Array:
        """ω = STR · ISR (Eq. 19), summing to 1. The ISR is the knowledge base's mean unless one is given."""
        relevance = self.tables.signed_relevance if signed else self.tables.relevance
        weights = relevance * (self.tables.similarity if similarity is None else similarity) + np.float32(
            1e-12
        )
        return weights / weights.sum()

    def probabilities(self, standardised: Array) -> Array:
        features = (standardised * self.tables.deviation + self.tables.mean).astype(np.float32)
        logits = self._head.run(["logits"], {"features": features[None]})[0][0]
        odds = np.exp(logits - logits.max())
        return odds / odds.sum()

    def rank(self, probabilities: Array) -> list[ClassScore]:
        """The likeliest classes, best first."""
        top = np.argsort(-probabilities, kind="stable")[:TOP_CLASSES].tolist()
        return [ClassScore(label=self.manifest.classes[i], probability=float(probabilities[i])) for i in top]

    def classify(self, standardised: Array) -> list[ClassScore]:
        return self.rank(self.probabilities(standardised))


@lru_cache(maxsize=1)
def tasks_dir() -> Path:
    return Settings().tasks_dir


def task_folders() -> dict[str, Path]:
    """Every task on offer: the shipped ones, and those in SEMLINK_TASKS_DIR."""
    manifests = [*sorted(tasks_dir().glob("[!.]*/task.json")), *sorted(SHIPPED.glob("*/task.json"))]
    return {manifest.parent.name.lower(): manifest.parent for manifest in manifests}


def load_task(name: str) -> Task:
    """The task as it is on disk now, so that a newly trained one is offered without a restart."""
    if name in SHIPPED_NAMES:  # these never change, so the usual request touches no file
        return _shipped(name)
    folders = task_folders()
    alike = [known for known in folders if known.replace("-", "") == name.replace("-", "")]
    if alike and name not in folders:
        return load_task(alike[0])
    if name not in folders:
        raise InvalidInputError(f"there is no task {name}; the tasks are {', '.join(sorted(folders))}")
    return _load(name, folders[name], (folders[name] / "task.json").stat().st_mtime_ns)


@cache
def _shipped(name: str) -> Task:
    return Task(name, SHIPPED / name)


@lru_cache(maxsize=16)
def _load(name: str, folder: Path, _modified: int) -> Task:
    return Task(name, folder)
