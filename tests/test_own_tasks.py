"""A task on a user's own encoder, and bundles as people edit them."""

import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

import semlink
from semlink.models import tasks
from semlink.models.own_encoder import OwnEncoder
from semlink_lab.cli import make_app
from semlink_lab.training import dppo
from semlink_lab.training.export import export_graph

COLOURS = {"blue": (40, 60, 200), "red": (200, 50, 40)}


@pytest.fixture
def own_tasks(tmp_path, monkeypatch):
    monkeypatch.setenv("SEMLINK_TASKS_DIR", str(tmp_path / "tasks"))
    monkeypatch.setattr(tasks, "tasks_dir", lambda: tmp_path / "tasks")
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


def test_the_graph_gets_the_pixels_that_torch_would(tmp_path):
    network = encoder(tmp_path / "own.onnx", torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten())
    image = picture("red", 0).resize((32, 32))
    pixels = (np.asarray(image) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    expected = network(torch.tensor(pixels).float().permute(2, 0, 1)[None]).detach()[0]
    np.testing.assert_allclose(
        OwnEncoder(tmp_path / "own.onnx", "imagenet").maps(image)[:, 0], expected, atol=1e-5
    )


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
