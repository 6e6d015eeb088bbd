"""The semantic encoder, ResNet-18 or a user's own: its pooled features, and how alike its feature maps are."""

import threading
from functools import cache
from typing import Literal

import numpy as np
from onnxruntime import InferenceSession
from PIL import Image

from semlink.core.arrays import Array
from semlink.core.memo import Remembered
from semlink.models.checkpoints import RESNET
from semlink.models.cores import cores_are_taken
from semlink.models.graphs import ARTEFACTS, open_graph
from semlink.sources.image import images
from semlink.sources.image.own_encoder import OwnEncoder

NUM_FEATURES = 512
Precision = Literal["fp32", "int8"]
Encoder = Precision | OwnEncoder
GRAPHS = {"fp32": "resnet18.onnx", "int8": "resnet18-int8.onnx"}
_opening = threading.Lock()


@cache
def session(precision: Precision, threads: int = 0) -> InferenceSession:
    return open_graph(ARTEFACTS / GRAPHS[precision], RESNET, ("conv1.", "bn1.", "layer"), threads)


def encode(pixels: Array, precision: Precision) -> tuple[Array, Array]:
    """uint8 [224, 224, 3] to the pooled features and their ISR, each float32 [512]."""
    with _opening:  # or each of several requests would load a copy
        graph = session(precision, 1) if cores_are_taken() else session(precision)
    return _pool(graph.run(None, {"pixels": pixels[None]})[0].reshape(NUM_FEATURES, -1))


@Remembered
def features(image: Image.Image, encoder: Encoder) -> tuple[Array, Array]:
    """The pooled features of the picture's centre square, and their ISR."""
    return (
        _pool(encoder.maps(image))
        if isinstance(encoder, OwnEncoder)
        else encode(images.render(image), encoder)
    )


def _pool(maps: Array) -> tuple[Array, Array]:
    """An encoder that pools its own maps leaves nothing to compare, so all its features get the same ISR."""
    similarity = inter_semantic_relevance(maps) if maps.shape[1] > 1 else np.ones(len(maps), np.float32)
    return maps.mean(axis=1), similarity


def inter_semantic_relevance(maps: Array) -> Array:
    """Each map's mean cosine similarity to the others (paper A, Eq. 17–18). An all-zero map scores 0."""
    unit = maps / np.maximum(np.linalg.norm(maps, axis=1, keepdims=True), 1e-12)
    return np.maximum((unit * (unit.sum(axis=0) - unit)).sum(axis=1), 0) / (len(maps) - 1)
