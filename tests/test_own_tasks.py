"""A task on a user's own encoder, and bundles as people edit them."""

import json
import os
import shutil

import numpy as np
import onnx
import pytest
import torch
from PIL import Image
from safetensors.numpy import load_file, save_file
from typer.testing import CliRunner

import semlink
from semlink.errors import ConflictError
from semlink.session.ends import open_end
from semlink.session.router import resolve
from semlink.sources.image import tasks
from semlink.sources.image.own_encoder import OwnEncoder
from semlink_lab.cli import make_app
from semlink_lab.training import dppo
from semlink_lab.training.export import export_graph

COLOURS = {"blue": (40, 60, 200), "red": (200, 50, 40)}


@pytest.fixture
def own_tasks(tmp_path, monkeypatch):
    monkeypatch.setenv("SEMLINK_TASKS_DIR", str(tmp_path / "tasks"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "tasks"


def picture(colour, seed):
    noise = np.random.default_rng(seed).integers(-40, 40, (4, 5, 3))
    return Image.fromarray((COLOURS[colour] + noise).astype(np.uint8)).resize((50, 40))


def encoder(path, *tail):
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Conv2d(3, 37, 8, 8), torch.nn.ReLU(), *tail)
    export_graph(network, {"x": torch.zeros(1, 3, 32, 32)}, ["y"], path)
    return network


def train(*arguments):
    return CliRunner().invoke(make_app(), ["train", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.slow
def test_the_graph_gets_the_pixels_that_torch_would(tmp_path):
    network = encoder(tmp_path / "own.onnx", torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten())
    image = picture("red", 0).resize((32, 32))
    pixels = (np.asarray(image) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    expected = network(torch.tensor(pixels).float().permute(2, 0, 1)[None]).detach()[0]
    np.testing.assert_allclose(
        OwnEncoder(tmp_path / "own.onnx", "imagenet").maps(image)[:, 0], expected, atol=1e-5
    )


@pytest.mark.slow
def test_a_task_and_its_policy_on_an_encoder_of_any_width(own_tasks, tmp_path, monkeypatch):
    for colour in COLOURS:
        (tmp_path / "photos" / colour).mkdir(parents=True)
        for seed in range(8):
            picture(colour, seed).save(tmp_path / "photos" / colour / f"{seed}.png")
    encoder(tmp_path / "own.onnx")
    assert "accuracy 100.0%" in train("task", "hues", "photos", "--backbone", "own.onnx").stdout
    (tmp_path / "own.onnx").unlink()
    task = tasks.load_task("hues")
    monkeypatch.setattr(dppo, "EPISODES", 4)
    train("dppo", "photos", "--task", "hues", "--iterations", 2)
    assert task.policy("dppo") == own_tasks / "hues" / "dppo.onnx"
    assert tasks.Task("hues", task.folder).hash == task.hash, "recordings of the task still decode"
    analog = {"scheme": "analog"}
    for fields in ({}, {"allocator": "dppo"}, {"allocator": "greedy"}, analog, analog | {"profile": "paper"}):
        for colour in COLOURS:
            reply = semlink.transmit(
                picture(colour, 99), task="hues", channel="awgn", snr_db=25, seed=1, **fields
            )
            assert reply.prediction.label == colour and len(reply.features.importance) == 37


def test_a_file_that_is_no_graph_is_named(own_tasks, tmp_path):
    (tmp_path / "model.pt").write_bytes(b"not a graph")
    with pytest.raises(semlink.InvalidInputError, match=r"backbone model\.pt"):
        train("task", "hues", tmp_path, "--backbone", "model.pt")


def test_a_manifest_may_have_a_bom_and_must_name_every_class(own_tasks, cat_png):
    manifest = json.loads((tasks.SHIPPED / "stl10" / "task.json").read_text())
    for name, classes in (("marked", manifest["classes"]), ("short", manifest["classes"][:3])):
        folder = shutil.copytree(tasks.SHIPPED / "stl10", own_tasks / name)
        (folder / "task.json").write_text(json.dumps(manifest | {"classes": classes}), "utf-8-sig")
    assert semlink.transmit(cat_png, task="marked", channel="ideal").prediction.label == "cat"
    with pytest.raises(semlink.InvalidInputError, match=r"names 3 classes .* its head has 10; restore"):
        semlink.transmit(cat_png, task="short")


@pytest.fixture
def copied(own_tasks):
    return shutil.copytree(tasks.SHIPPED / "stl10", own_tasks / "mine")


def with_value(array, index, value):
    changed = array.copy()
    changed[index] = value
    return changed


@pytest.mark.parametrize(
    ("table", "damage", "cause"),
    [
        ("mean", lambda a: with_value(a, 7, np.nan), "mean holds NaN"),
        ("synthesis", lambda a: with_value(a, (3, 3), np.inf), "synthesis holds NaN or infinity"),
        ("deviation", lambda a: with_value(a, 0, 0), "deviation must be above 0, but holds 0"),
        ("deviation", lambda a: -a, "deviation must be above 0"),
        ("similarity", lambda a: with_value(a, 1, -1), "similarity must not be negative, but holds -1"),
        ("relevance", lambda a: a[:500], r"relevance has the shape \[500\]; .* it must be \[512\]"),
        ("mean", lambda a: a[None], r"mean has the shape \[1, 512\]"),
        ("analysis", lambda a: a[:9], r"analysis has the shape \[9, 512\]"),
        ("bit_moments", lambda a: a[:4], r"bit_moments has the shape \[4, 9, 9\]"),
        ("bit_moments", lambda a: with_value(a, (2, 0, 0), -1), "bit_moments .* no negative variance"),
        ("bit_moments", np.zeros_like, "bit_moments must give a bit of ±1 a mean square of 1"),
        ("component_weights", np.flip, "component_weights must descend"),
        ("component_weights", lambda a: 2 * a, "component_weights must descend, and sum to 1"),
        ("analysis", lambda a: with_value(a, 40, 0), "synthesis does not invert analysis for component 40"),
        ("analysis", np.transpose, "synthesis does not invert analysis"),
        ("signed_relevance", None, "it lacks signed_relevance"),
    ],
)
def test_a_damaged_table_is_named_with_its_fault(copied, table, damage, cause):
    arrays = load_file(copied / "tables.safetensors")
    sound = arrays.pop(table)
    save_file(arrays | ({table: damage(sound).copy()} if damage else {}), copied / "tables.safetensors")
    with pytest.raises(semlink.InvalidInputError, match=rf"task mine .* in its tables\.safetensors: {cause}"):
        tasks.load_task("mine")


@pytest.mark.parametrize("limit", [0, -1, float("nan")])
def test_the_quantiser_needs_a_range(copied, limit):
    manifest = json.loads((copied / "task.json").read_text())
    (copied / "task.json").write_text(json.dumps(manifest | {"quantiser_range": limit}))
    with pytest.raises(semlink.InvalidInputError, match=r"in its task\.json: quantiser_range"):
        tasks.load_task("mine")


def spoil(graph, value):
    """Put the value into the graph's largest weight matrix."""
    model = onnx.load(graph)
    weights = max(model.graph.initializer, key=lambda tensor: np.prod(tensor.dims))
    spoiled = with_value(onnx.numpy_helper.to_array(weights), 0, value)
    weights.CopyFrom(onnx.numpy_helper.from_array(spoiled, weights.name))
    onnx.save(model, graph)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_head_that_is_damaged_while_in_use_is_named(copied, cat_png, value):
    assert semlink.transmit(cat_png, task="mine", channel="ideal").prediction.label == "cat"
    spoil(copied / "head.onnx", value)
    with pytest.raises(semlink.InvalidInputError, match=r"task mine .* in its head\.onnx: it gives NaN"):
        semlink.transmit(cat_png, task="mine")


@pytest.mark.slow
def test_a_head_that_gives_nan_only_for_some_features_is_named(copied):
    class Root(torch.nn.Module):
        def forward(self, features):
            return features[:, :10].sqrt()

    export_graph(Root(), {"features": torch.zeros(1, 512)}, ["logits"], copied / "head.onnx")
    task = tasks.load_task("mine")
    with pytest.raises(semlink.InvalidInputError, match=r"in its head\.onnx: it gives NaN"):
        task.classify(np.full(512, -99, np.float32))
    with pytest.raises(semlink.InvalidInputError, match="the features for the task mine hold NaN"):
        task.classify(np.full(512, np.nan, np.float32))


@pytest.mark.parametrize(
    "damage", [lambda graph: spoil(graph, np.nan), lambda graph: graph.write_text("cut")]
)
def test_a_damaged_policy_is_named(copied, cat_png, damage):
    damage(shutil.copyfile(tasks.ARTEFACTS / "dppo.onnx", copied / "dppo.onnx"))
    with pytest.raises(semlink.InvalidInputError, match=r"task mine .* in its dppo\.onnx"):
        semlink.transmit(cat_png, task="mine", allocator="dppo")


def test_an_end_is_opened_once_and_still_notices_a_retrained_task(copied):
    link = resolve({"task": copied.name}, "image").link
    assert open_end(link, "rx") is open_end(link.model_copy(), "rx") is not open_end(link, "tx")
    manifest = copied / "task.json"
    modified_ns = manifest.stat().st_mtime_ns
    manifest.write_text(manifest.read_text() + "\n")
    os.utime(manifest, ns=(modified_ns + 10**9,) * 2)
    with pytest.raises(ConflictError, match="different versions of the task"):
        open_end(link, "rx")
