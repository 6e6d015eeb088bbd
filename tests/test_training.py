import numpy as np
import pytest
import torch

from helpers import CAT, COFFEE
from semlink.errors import InvalidInputError
from semlink.models.graphs import open_graph
from semlink.schemes.semantic.policy import STATE_SIZE
from semlink.sources.image.tasks import Task, load_task
from semlink_lab.training import dppo, labelled
from semlink_lab.training.task import fit_transform, train_task


def test_a_task_learns_from_the_training_split_of_binary_files(tmp_path):
    pixels = np.stack([source.square(96) for source in (CAT, COFFEE, COFFEE, CAT)])
    for split, labels in {"train": [4, 10, 10, 4], "test": [1, 2, 2, 1]}.items():
        pixels.transpose(0, 3, 2, 1).tofile(tmp_path / f"{split}_X.bin")
        (tmp_path / f"{split}_y.bin").write_bytes(bytes(labels))
    examples = labelled.read_classes(tmp_path, "int8")
    assert examples.classes == ["cat", "truck"] and examples.labels.tolist() == [0, 1, 1, 0]
    assert np.array_equal(examples.features[0], examples.features[3])


def test_an_empty_class_is_named(tmp_path):
    for name in ("cats", "nothing here"):
        (tmp_path / name).mkdir()
    CAT.image.save(tmp_path / "cats" / "a.png")
    with pytest.raises(InvalidInputError, match="nothing here"):
        labelled.read_classes(tmp_path, "fp32")


@pytest.fixture(scope="module")
def examples():
    """Features around the ten class directions of the shipped head."""
    task, rng = load_task("stl10"), np.random.default_rng(0)
    features = (rng.standard_normal((400, 9)) @ task.tables.synthesis[:9]).astype(np.float32)
    features += rng.standard_normal(features.shape, np.float32) / 2
    labels = np.array([task.probabilities(row).argmax() for row in features])
    raw = features * task.tables.deviation + task.tables.mean
    return labelled.Examples(task.manifest.classes, labels, raw, rng.random(raw.shape, np.float32), "fp32")


@pytest.mark.slow
def test_str_is_the_gradient_that_the_served_head_has(examples, tmp_path):
    assert train_task(examples, tmp_path / "own").validation_accuracy > 0.6
    task = Task("own", tmp_path / "own")
    slopes = np.stack(
        [np.log(task.probabilities(step) / task.probabilities(-step)) / 2 for step in np.eye(512)]
    )
    centred = slopes - slopes.mean(axis=1, keepdims=True)
    np.testing.assert_allclose(task.tables.relevance, np.abs(centred).mean(axis=1), rtol=1e-2)


def test_the_transform_whitens_inverts_and_puts_the_heads_subspace_first():
    rng = np.random.default_rng(0)
    features = rng.standard_normal((20_000, 512)) + rng.standard_normal((20_000, 1))
    features /= features.std(axis=0)
    gradients = rng.standard_normal((3, 512))
    analysis, synthesis, weights = fit_transform(features, gradients, np.full(512, 1 / 512))
    components = features @ analysis.T
    np.testing.assert_allclose(np.cov(components.T), np.eye(512), atol=0.03)
    np.testing.assert_allclose(components[:50] @ synthesis, features[:50], atol=1e-6)
    assert weights[:4].sum() > 0.98 and (np.diff(weights) <= 0).all()


@pytest.mark.slow
def test_ppo_learns_resumes_and_exports_the_actor(examples, tmp_path, monkeypatch):
    monkeypatch.setattr(dppo, "EPISODES", 16)
    monkeypatch.setattr(dppo, "CURVE_EVERY", 4)
    checkpoint = tmp_path / "dppo.pt"
    for iterations in (4, 9):
        dppo.train_dppo("dppo", load_task("stl10"), examples, tmp_path, checkpoint, iterations, "cpu")
    curve = np.loadtxt(tmp_path / "dppo.csv", delimiter=",", skiprows=1)
    assert curve[:, 0].tolist() == [0, 4, 8]
    assert curve[-1, 1] > curve[0, 1] + 0.02
    agent, states = dppo.Agent(), torch.randn(5, STATE_SIZE)
    agent.load_state_dict(torch.load(checkpoint)["agent"])
    logits = open_graph(tmp_path / "dppo.onnx").run(None, {"state": states.numpy()})[0]
    np.testing.assert_allclose(logits, agent.actor(states).detach(), atol=1e-5)


def test_hidden_copies_are_listed_and_not_trained_on(tmp_path):
    for name in ("a/1", "a/2", "b/1", "b/2", "b/.ipynb_checkpoints/1"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        CAT.image.save(tmp_path / f"{name}.png")
    examples = labelled.read_classes(tmp_path, "int8")
    assert len(examples.labels) == 4 and ".ipynb_checkpoints" in examples.skipped[0]
