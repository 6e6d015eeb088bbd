"""What the tests of LPIPS and DISTS need to run their authors' packages."""

import io
from contextlib import contextmanager

import numpy as np
import pytest
import torch
import torchvision
from PIL import Image
from safetensors import safe_open

from semlink.models import checkpoints


@contextmanager
def pinned_vgg():
    """torchvision's VGG-16, without its download or its 120 million classifier weights."""
    with torch.device("meta"):
        vgg = torchvision.models.vgg16()
    with safe_open(checkpoints.fetch(checkpoints.VGG), "pt") as file:
        weights = {name: file.get_tensor(f"features.{name}") for name in vgg.features.state_dict()}
    vgg.features.load_state_dict(weights, assign=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torchvision.models, "vgg16", lambda pretrained: vgg)
        yield


def as_jpeg(pixels, quality):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))
