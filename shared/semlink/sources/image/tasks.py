"""A task's bundle: the head that classifies features, the knowledge base, and the tuned profile's tables.

A bundle is a folder, and the same one must be at tx and rx:

    task.json            the format's version, the class names, the encoder and the quantiser's range
    head.onnx            pooled features [1, width] to logits
    tables.safetensors   the arrays that `tables.Tables` names
    backbone.onnx        in version 2: the user's own encoder
    dppo.onnx, dppo-str.onnx   policies trained for this task, if any. Only tx runs them, so they are not hashed
"""

import hashlib
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from semlink.core.arrays import Array
from semlink.core.decoded import ClassScore
from semlink.core.hashing import file_hash
from semlink.core.settings import current_settings
from semlink.errors import InvalidInputError, SemlinkError, explain
from semlink.models.checkpoints import RESNET
from semlink.models.graphs import ARTEFACTS, open_graph
from semlink.sources.image import backbone
from semlink.sources.image.backbone import Encoder, Precision
from semlink.sources.image.own_encoder import OwnEncoder, Scaling
from semlink.sources.image.task_tables import read_tables
from semlink.sources.source import Source

BUNDLE_FILES = MANIFEST_FILE, HEAD_FILE, TABLES_FILE = ("task.json", "head.onnx", "tables.safetensors")
BACKBONE_FILE = "backbone.onnx"
SHIPPED = ARTEFACTS / "tasks"
SHIPPED_NAMES = {manifest.parent.name for manifest in SHIPPED.glob("*/task.json")}
TOP_CLASSES = 5
MAX_CAUSE_LENGTH = 300


class Manifest(BaseModel):
    format_version: Literal[1, 2] = 1
    classes: list[str]
    quantiser_range: float = Field(gt=0, allow_inf_nan=False)
    """γ of paper A's Eq. 7, in standard deviations."""
    pretrained_head: bool = False
    """The head's weights are the backbone checkpoint's own classifier."""
    encoder: Precision | Literal["own"] = "fp32"
    """The backbone that the bundle was fitted on, and that the task runs."""
    backbone_scaling: Scaling = "imagenet"
    """How the pixels are scaled for an encoder of the user's own."""
    num_images: int
    validation_accuracy: float | None = None


class Task:
    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.folder = name, folder
        with self.reading(MANIFEST_FILE) as path:
            self.manifest = Manifest.model_validate_json(path.read_text("utf-8-sig"))
        with self.reading(TABLES_FILE) as path:
            self.tables = read_tables(path)
        with self.reading(HEAD_FILE) as path:
            self._head = open_graph(
                path, RESNET if self.manifest.pretrained_head else None, ("fc.",), threads=1
            )
            num_logits = len(self.probabilities(np.zeros(self.width, np.float32)))
        if len(self.manifest.classes) != num_logits:
            raise InvalidInputError(
                f"the task {name} names {len(self.manifest.classes)} classes in its task.json, but its head has "
                f"{num_logits}; restore that file, or fit the task again with `semlink train task`"
            )
        hashes = []
        for file in (*BUNDLE_FILES, *[BACKBONE_FILE] * (self.manifest.encoder == "own")):
            with self.reading(file) as path:
                hashes.append(file_hash(path))
        self.hash = hashlib.sha256("".join(hashes).encode()).hexdigest()

    @contextmanager
    def reading(self, file: str) -> Iterator[Path]:
        """Gives the path of one of its files, and names that file in whatever the block raises."""
        try:
            yield self.folder / file
        except (SemlinkError, MemoryError):
            raise
        except FileNotFoundError as error:
            raise InvalidInputError(f"the task {self.name} lacks its {file}; restore its folder") from error
        except ValidationError as error:
            raise self._damaged(
                file, f"{explain(error.errors())}. It may come from a newer semlink"
            ) from error
        except Exception as error:  # safetensors and onnxruntime share no narrower class
            raise self._damaged(file, " ".join(str(error).split())[:MAX_CAUSE_LENGTH].rstrip(".")) from error

    def _damaged(self, file: str, cause: str) -> InvalidInputError:
        return InvalidInputError(
            f"the task {self.name} is incomplete or damaged, in its {file}: {cause}. "
            "Restore that file, or fit it again with `semlink train`"
        )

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
        if not math.isfinite(largest := logits.max()):
            if not np.isfinite(features).all():
                raise InvalidInputError(f"the features for the task {self.name} hold NaN or infinity")
            raise self._damaged(HEAD_FILE, "it gives NaN or infinity for finite features")
        odds = np.exp(logits - largest)
        return odds / odds.sum()

    def rank(self, probabilities: Array) -> list[ClassScore]:
        """The likeliest classes, best first."""
        top, classes = (-probabilities).argsort(kind="stable")[:TOP_CLASSES], self.manifest.classes
        return list(map(ClassScore, [classes[i] for i in top.tolist()], probabilities[top].tolist()))

    def classify(self, standardised: Array) -> list[ClassScore]:
        return self.rank(self.probabilities(standardised))


def task_folders() -> dict[str, Path]:
    """Every task on offer: the shipped ones, and those in SEMLINK_TASKS_DIR."""
    own = current_settings().tasks_dir.glob("[!.]*/task.json")
    manifests = [*sorted(own), *sorted(SHIPPED.glob("*/task.json"))]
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
    files = (folders[name] / file for file in (*BUNDLE_FILES, BACKBONE_FILE))
    return _load(name, folders[name], tuple(file.stat().st_mtime_ns for file in files if file.is_file()))


@cache
def _shipped(name: str) -> Task:
    return Task(name, SHIPPED / name)


@lru_cache(maxsize=16)
def _load(name: str, folder: Path, _modified: tuple[int, ...]) -> Task:
    return Task(name, folder)
