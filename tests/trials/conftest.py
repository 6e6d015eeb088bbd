import runpy
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from PIL import Image

from semlink.metrics.base import Metric
from semlink.sources.datasets import read_folder
from semlink.trials.plan import make_plan
from semlink.trials.results import summarise
from semlink.trials.runner import run_plan, threads
from semlink.trials.spec import TrialSpec


@pytest.fixture(scope="session")
def pets(tmp_path_factory):
    """Twelve crops of two photos, in the class folders Cat and ship."""
    folder, rng = tmp_path_factory.mktemp("data") / "pets", np.random.default_rng(0)
    for name, photo in {"Cat": skimage.data.chelsea(), "ship": skimage.data.rocket()}.items():
        (folder / name).mkdir(parents=True)
        for number in range(6):
            top, left = rng.integers(0, 40), rng.integers(0, 150)
            crop = Image.fromarray(photo[top : top + 256, left : left + 256])
            crop.resize((64, 64)).save(folder / name / f"{number}.png")
    return folder


@pytest.fixture(scope="session")
def run():
    """Runs a specification in this process, and gives its results."""

    def run(folder=None, workers=1, **keys):
        plan = make_plan(TrialSpec.model_validate({"seed": 1} | keys), folder and read_folder(folder))
        tally = plan.outline.empty_tally()
        with threads(plan, workers) as pool:
            run_plan(plan, tally, pool)
        return summarise(plan.outline, tally)

    return run


@pytest.fixture
def own_metrics(monkeypatch):
    """The metrics that a test registers last for that test."""
    monkeypatch.setattr(Metric.registry, "_classes", dict(Metric.registry.all()))


@pytest.fixture
def frechet(own_metrics):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "frechet.py"))
