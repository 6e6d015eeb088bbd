"""Fit a task's bundle: the head, the knowledge base, and the tuned profile's transform."""

import json
import shutil
import tempfile
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file, save

from semlink.core.arrays import Array
from semlink.models.checkpoints import RESNET, fetch
from semlink.schemes.semantic import error_model
from semlink.schemes.semantic.quantiser import MAX_BITS
from semlink.sources.image.own_encoder import OwnEncoder
from semlink.sources.image.task_tables import Tables
from semlink.sources.image.tasks import BACKBONE_FILE, Manifest
from semlink_lab.training.export import export_graph
from semlink_lab.training.labelled import Examples

WEIGHT_DECAYS = (1e-1, 3e-2, 1e-2, 3e-3)
FOLDS = 5
CALIBRATION_FLIP_RATES = (0.0, 0.03, 0.1, 0.2)
FEATURE_SHARE = 0.02
"""The tuned metric is the error in the logits, plus this share of the paper's weighted feature error."""
IMAGENET_NAMES = ("microsoft/resnet-50", "34c2154c194f829b11125337b98c8f5f9965ff19")


class Head(torch.nn.Module):
    def __init__(self, weight: Array, bias: Array) -> None:
        super().__init__()
        self.fc = torch.nn.Linear(weight.shape[1], len(bias))
        self.fc.load_state_dict({"weight": torch.tensor(weight), "bias": torch.tensor(bias)})

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.fc(features)


def train_task(examples: Examples, folder: Path) -> Manifest:
    """Choose the weight decay with the least cross-validated loss, then fit the head on all the images."""
    mean, deviation = _scaling(examples.features)
    features, labels = (examples.features - mean) / deviation, examples.labels
    scores = {decay: _cross_validate(features, labels, decay) for decay in WEIGHT_DECAYS}
    decay = min(scores, key=scores.__getitem__)
    weight, bias = _logistic_regression(features, labels, decay)
    head = Head(weight / deviation, bias - weight @ (mean / deviation))
    return _write_bundle(folder, head, examples, examples.classes, scores[decay][1], pretrained=False)


def _cross_validate(features: Array, labels: Array, decay: float) -> tuple[float, float]:
    """The loss and the accuracy, with each image judged by a head that was fitted without it."""
    folds, logits = np.empty_like(labels), np.empty((len(labels), labels.max() + 1))
    folds[np.argsort(labels, kind="stable")] = np.arange(len(labels)) % FOLDS
    for fold in np.unique(folds):
        held = folds == fold
        weight, bias = _logistic_regression(features[~held], labels[~held], decay)
        logits[held] = features[held] @ weight.T + bias
    loss = torch.nn.functional.cross_entropy(torch.tensor(logits), torch.tensor(labels))
    return float(loss), float(np.mean(logits.argmax(axis=1) == labels))


def train_imagenet(photos: Examples, folder: Path) -> Manifest:
    """The checkpoint's own 1,000-class head, with a knowledge base from unlabelled photos."""
    config = hf_hub_download(IMAGENET_NAMES[0], "config.json", revision=IMAGENET_NAMES[1])
    names = json.loads(Path(config).read_bytes())["id2label"]
    full = [names[str(index)] for index in range(len(names))]
    short = [name.split(",")[0] for name in full]
    classes = [name if short.count(name) == 1 else f"{name} ({index})" for index, name in enumerate(short)]
    checkpoint = load_file(fetch(RESNET))
    head = Head(checkpoint["fc.weight"], checkpoint["fc.bias"])
    return _write_bundle(folder, head, photos, classes, None, pretrained=True)


def _scaling(features: Array) -> tuple[Array, Array]:
    """A feature that hardly varies in a small data set keeps a floor, so new images stay in range."""
    deviation = features.std(axis=0)
    return features.mean(axis=0), np.maximum(deviation, 0.1 * deviation.mean() + 1e-4)


def _logistic_regression(features: Array, labels: Array, decay: float) -> tuple[Array, Array]:
    inputs, targets = torch.tensor(features), torch.tensor(labels)
    weight = torch.zeros(labels.max() + 1, features.shape[1], requires_grad=True)
    bias = torch.zeros(len(weight), requires_grad=True)
    optimiser = torch.optim.LBFGS([weight, bias], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimiser.zero_grad()
        value = torch.nn.functional.cross_entropy(inputs @ weight.T + bias, targets)
        value = value + decay / 2 * weight.square().sum()
        value.backward()
        return value

    optimiser.step(loss)
    return weight.detach().numpy(), bias.detach().numpy()


def calibrate_quantiser(features: Array) -> tuple[float, Array]:
    """The range γ with the least squared error at 2 and 3 bits over clean and noisy links; and its moments."""
    rng = np.random.default_rng(0)
    sample = rng.choice(features.ravel(), 200_000)
    rates = np.tile(np.array(CALIBRATION_FLIP_RATES, np.float32), (MAX_BITS, 1))
    limits = np.round(np.arange(0.6, 3.01, 0.1), 1).tolist()
    moments = [error_model.measure_bit_moments(sample, limit, rng) for limit in limits]
    errors = [
        error_model.squared_errors(rates, *pair)[2:4].mean() for pair in zip(moments, limits, strict=True)
    ]
    best = int(np.argmin(errors))
    return limits[best], moments[best]


def fit_transform(features: Array, gradients: Array, importance: Array) -> tuple[Array, Array, Array]:
    """Uncorrelated components in order of their cost under the importance metric: a weighted KLT.

    The covariance is shrunk towards the identity, the more so the fewer images there are.
    """
    width = features.shape[1]
    shrink = width / (width + 4 * len(features))
    covariance = (1 - shrink) * np.cov(features.T) + shrink * np.eye(width)
    logit_metric = gradients.T @ gradients
    metric = logit_metric / (np.sum(logit_metric * covariance) + 1e-30) + FEATURE_SHARE * np.diag(importance)
    root = np.linalg.cholesky(covariance)
    weights, rotation = (part[..., ::-1] for part in np.linalg.eigh(root.T @ metric @ root))
    weights = np.maximum(weights, 1e-12)
    return np.linalg.solve(root.T, rotation).T, (root @ rotation).T, weights / weights.sum()


def fit_tables(examples: Examples, head_weight: Array) -> tuple[Tables, float]:
    """The head is linear, so a logit's gradient (Eq. 16) is its row of weights, for every image."""
    mean, deviation = _scaling(examples.features)
    features = (examples.features - mean) / deviation
    gradients = head_weight.astype(float) * deviation
    centred = gradients - gradients.mean(axis=0)
    relevance, similarity = np.abs(centred).mean(axis=0), examples.similarities.mean(axis=0)
    importance = relevance * similarity + 1e-12
    limit, moments = calibrate_quantiser(features)
    analysis, synthesis, weights = fit_transform(features, centred, importance / importance.sum())
    # Softmax ignores what all logits share, so the literal Eq. 16 is taken for each image's own class.
    own = gradients[(examples.features @ head_weight.T).argmax(axis=1)]
    signed = np.abs(own.mean(axis=0))
    return Tables(
        mean, deviation, relevance, signed, similarity, moments, analysis, synthesis, weights
    ), limit


def _write_bundle(
    folder: Path, head: Head, examples: Examples, classes: list[str], accuracy: float | None, pretrained: bool
) -> Manifest:
    """Build the bundle beside its place, and move it in only when it is whole."""
    tables, limit = fit_tables(examples, head.fc.weight.detach().numpy())
    encoder = examples.encoder
    own = encoder if isinstance(encoder, OwnEncoder) else None
    manifest = Manifest(
        format_version=2 if own else 1,
        classes=classes,
        quantiser_range=limit,
        pretrained_head=pretrained,
        encoder="own" if isinstance(encoder, OwnEncoder) else encoder,
        backbone_scaling=own.scaling if own else "imagenet",
        num_images=len(examples.labels),
        validation_accuracy=accuracy,
    )
    arrays = {
        name: np.ascontiguousarray(array, np.float16 if name in ("analysis", "synthesis") else np.float32)
        for name, array in asdict(tables).items()
    }
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
        new = Path(scratch) / "new"
        inputs = {"features": torch.zeros(1, head.fc.in_features)}
        export_graph(
            head, inputs, ["logits"], new / "head.onnx", external=head.state_dict() if pretrained else ()
        )
        if own:
            shutil.copyfile(own.graph, new / BACKBONE_FILE)
        (new / "tables.safetensors").write_bytes(save(arrays))
        (new / "task.json").write_text(manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")
        if folder.exists():
            folder.rename(Path(scratch) / "old")
        new.rename(folder)
    return manifest
