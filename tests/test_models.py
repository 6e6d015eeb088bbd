import dataclasses
import shutil
import socket

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file
from skimage import data
from transformers import ResNetConfig, ResNetModel

from helpers import CAT, setup_for
from semlink.errors import InvalidInputError, UnavailableError
from semlink.models import checkpoints, graphs
from semlink.sources.image import backbone
from semlink.sources.image.tasks import BUNDLE_FILES, SHIPPED, Task, load_task
from semlink.sources.source import Source


def reference_resnet(weights):
    """The checkpoint in transformers' ResNet, which lists the same layers in the same order."""
    model = ResNetModel(ResNetConfig(layer_type="basic", depths=[2] * 4, hidden_sizes=[64, 128, 256, 512]))
    names = {}
    for name in model.state_dict():
        *path, part, leaf = name.split(".")
        is_conv = part == "convolution"
        if path[0] == "embedder":
            names[name] = f"{'conv1' if is_conv else 'bn1'}.{leaf}"
            continue
        inner = (
            f"downsample.{1 - is_conv}"
            if path[-1] == "shortcut"
            else f"{'conv' if is_conv else 'bn'}{int(path[-1]) + 1}"
        )
        names[name] = f"layer{int(path[2]) + 1}.{path[4]}.{inner}.{leaf}"
    model.load_state_dict({name: weights[theirs] for name, theirs in names.items()})
    return model.eval()


def test_the_onnx_backbone_and_head_match_torch():
    weights = load_file(checkpoints.fetch(checkpoints.RESNET))
    pixels = (CAT.square() / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.no_grad():
        pooled = reference_resnet(weights)(
            torch.tensor(pixels).float().permute(2, 0, 1)[None]
        ).pooler_output.ravel()
    features, _ = backbone.encode(CAT.square(), "fp32")
    np.testing.assert_allclose(features, pooled, atol=1e-4)
    task, logits = load_task("imagenet"), weights["fc.weight"] @ pooled + weights["fc.bias"]
    np.testing.assert_allclose(task.probabilities(task.standardise(features)), logits.softmax(0), atol=1e-4)


@pytest.mark.parametrize("photo", [data.astronaut, data.chelsea, data.colorwheel])
def test_the_int8_backbone_stays_close_to_fp32(photo):
    source = Source(Image.fromarray(photo()))
    exact, rounded = (backbone.features(source.image, precision)[0] for precision in ("fp32", "int8"))
    assert np.linalg.norm(rounded - exact) < 0.15 * np.linalg.norm(exact)


def test_a_named_folder_is_read_and_an_altered_file_is_refused(tmp_path, monkeypatch):
    sound = checkpoints.fetch(checkpoints.RESNET).read_bytes()
    monkeypatch.setenv("SEMLINK_MODELS_DIR", str(tmp_path))
    checkpoint = dataclasses.replace(checkpoints.RESNET, repo="own/copy")
    path = tmp_path / checkpoint.repo / checkpoints.WEIGHTS_FILE
    path.parent.mkdir(parents=True)
    for content in (b"", sound[:1000], sound[:-1] + bytes([sound[-1] ^ 1])):
        path.write_bytes(content)
        with pytest.raises(UnavailableError, match="missing or altered; `semlink models pull`"):
            checkpoints.fetch(checkpoint)
    path.write_bytes(sound)
    assert checkpoints.fetch(checkpoint) == checkpoints.download(checkpoint, tmp_path) == path
    assert list(path.parent.iterdir()) == [path]


def test_a_warm_cache_needs_no_network(monkeypatch):
    monkeypatch.delenv("SEMLINK_MODELS_DIR", raising=False)
    downloaded, attempts = checkpoints.download(checkpoints.RESNET), []
    monkeypatch.setattr(socket, "getaddrinfo", lambda *arguments: attempts.append(arguments))
    assert checkpoints.fetch.__wrapped__(checkpoints.RESNET) == downloaded and not attempts


def test_an_unknown_execution_provider_is_named(monkeypatch):
    monkeypatch.setenv("SEMLINK_ONNX_PROVIDER", "NoSuchProvider")
    with pytest.raises(UnavailableError, match=r"NoSuchProvider.*CPUExecutionProvider"):
        graphs.open_graph(graphs.ARTEFACTS / "dppo.onnx")


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_is_offered_but_does_not_load_is_an_error(monkeypatch):
    """As in onnxruntime-gpu without a driver, where a session falls back to the CPU."""
    provider = "QNNExecutionProvider"
    monkeypatch.setattr(graphs.ort, "get_available_providers", lambda: [provider, "CPUExecutionProvider"])
    monkeypatch.setenv("SEMLINK_ONNX_PROVIDER", provider)
    with pytest.raises(UnavailableError, match=rf"{provider}, which failed to load for dppo\.onnx"):
        graphs.open_graph(graphs.ARTEFACTS / "dppo.onnx")


@pytest.mark.parametrize("file", BUNDLE_FILES)
def test_a_half_copied_task_is_named(tmp_path, file):
    folder = shutil.copytree(SHIPPED / "stl10", tmp_path / "half")
    (folder / file).write_bytes((folder / file).read_bytes()[:50])
    with pytest.raises(InvalidInputError, match=f"half is incomplete or damaged, in its {file}"):
        Task("half", folder)


def test_a_task_is_found_as_people_spell_it():
    assert setup_for(CAT, task="STL-10") == setup_for(CAT)
