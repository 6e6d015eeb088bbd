"""The encoder's threads, when several transmissions are under way."""

import numpy as np
import pytest

from semlink.core.settings import Settings, settings_scope
from semlink.models import cores
from semlink.models.cores import cores_are_taken, taking_a_core
from semlink.sources.image import backbone


@pytest.mark.parametrize(
    ("settings", "taken"),
    [
        ({"threads": 2}, True),
        ({"threads": 3}, False),
        ({"threads": 1}, False),
        ({"threads": 2, "onnx_provider": "CUDAExecutionProvider"}, False),
    ],
)
def test_the_cores_are_taken_while_each_has_work(settings, taken, monkeypatch):
    monkeypatch.setattr(cores, "_under_way", set())  # an abandoned sweep may still be ending
    with settings_scope(Settings(**settings)), taking_a_core():
        with pytest.raises(KeyError), taking_a_core():
            assert cores_are_taken() == taken
            raise KeyError
        assert not cores_are_taken()


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_the_features_do_not_depend_on_the_load(precision):
    pixels = np.random.default_rng(0).integers(0, 256, (224, 224, 3), np.uint8)
    alone = backbone.encode(pixels, precision)
    with settings_scope(Settings(threads=2)), taking_a_core(), taking_a_core():
        assert np.array_equal(backbone.encode(pixels, precision), alone)
