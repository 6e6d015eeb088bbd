"""Metrics by name: the built-in ones, and users' own."""

import json
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import semlink
from semlink.client import Client
from semlink.errors import InvalidInputError, PluginError

EXAMPLE = Path(__file__).parents[2] / "examples" / "largest_error.py"
JPEG = {"scheme": "separate", "profile": "paper", "channel": "ideal"}


@pytest.fixture
def register(monkeypatch):
    """Registers a metric for one test."""
    registry = semlink.Metric.registry
    monkeypatch.setattr(registry, "_classes", dict(registry.all()))

    def register(measure, name="mine", **attributes):
        body = {"name": name, "measure": lambda self, *given: measure(*given), **attributes}
        return semlink.register(type("Mine", (semlink.Metric,), body))

    return register


def test_a_reply_has_its_metrics_by_name(cat_png):
    reply = semlink.transmit(cat_png, **JPEG)
    assert reply.metrics["psnr_db"] == reply.image.psnr_db
    assert reply.metrics["ms_ssim_db"] == pytest.approx(-10 * math.log10(1 - reply.image.ms_ssim))
    assert "ber" not in reply.metrics and semlink.transmit(text="hi", channel="ideal").metrics["ber"] == 0


def test_a_metric_gets_the_two_pictures_that_psnr_compares(register, cat_png):
    register(lambda sent, received, reply: np.square(sent.astype(float) - received).mean(), "mse")
    reply = semlink.transmit(cat_png, **JPEG)
    assert 10 * math.log10(255**2 / reply.metrics["mse"]) == pytest.approx(reply.image.psnr_db)
    assert "mse" not in semlink.transmit(text="no picture").metrics


def test_a_costly_metric_is_measured_only_when_named(register, pets, cat_png):
    calls = []
    register(lambda *_: calls.append(1) or -2, "dear", opt_in=True)
    assert "dear" not in semlink.transmit(cat_png, **JPEG).metrics and not calls
    assert semlink.transmit(cat_png, metrics=" Dear", **JPEG).metrics["dear"] == -2
    result = semlink.sweep(dataset=pets, fields=JPEG, series=[{"metrics": "dear"}, {}], frames=2)
    assert [point.metrics.get("dear") and point.metrics["dear"].low for point in result.points] == [-2, None]
    with pytest.raises(InvalidInputError, match=r"no metric cheap.*psnr_db"):
        semlink.transmit(cat_png, metrics="dear,cheap", **JPEG)
    with pytest.raises(InvalidInputError, match="dear needs"):
        semlink.transmit(text="no picture", metrics="dear")


def scribble(sent, received, reply):
    sent[:] = 0


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        (lambda *_: 1 / 0, r"test_metrics.py, line \d+\): ZeroDivisionError"),
        (lambda *_: np.nan, "gave nan"),
        (lambda *_: np.inf, "gave inf"),
        (lambda *_: "good", "ValueError"),
        (lambda sent, *_: sent, "TypeError"),
        (lambda *_: sys.exit(1), "SystemExit"),
        (scribble, "read-only"),
    ],
)
def test_a_faulty_metric_is_named(register, pets, measure, message):
    register(measure)
    with pytest.raises(PluginError, match=f"the metric mine .*{message}"):
        semlink.sweep(dataset=pets, fields=JPEG, frames=1)


@pytest.mark.parametrize("attributes", [{"name": "psnr_db"}, {"name": "frames"}, {"needs": "picture"}])
def test_a_wrong_definition_is_refused(register, attributes):
    with pytest.raises(PluginError):
        register(lambda *_: 0, **attributes)


def test_a_users_metric_allows_for_a_lost_picture_only_where_one_can_be_lost(register, pets):
    register(lambda sent, received, reply: float(np.ptp(received) == 0), "blank")
    series = [
        {"channel": "ideal"},
        {"channel": "awgn", "snr_db": 40},
        {"channel": "sui5", "snr_db": 40, "doppler_hz": 0.01},
    ]
    safe, steady, risky = semlink.sweep(dataset=pets, fields=JPEG, series=series, seed=1).points
    assert (safe.metrics["blank"].high, risky.metrics["blank"].mean) == (0, 0)
    assert steady.metrics["blank"].high == pytest.approx(0.002)
    assert risky.metrics["blank"].high == pytest.approx(1 - 0.025 ** (1 / 12), rel=0.05)


@pytest.mark.slow
def test_the_example_works_from_outside_the_package(new_stack, pets, tmp_path):
    (plugins := tmp_path / "plugins").mkdir()
    (plugins / EXAMPLE.name).write_bytes(EXAMPLE.read_bytes())
    photo = next(pets.rglob("*.png"))
    with new_stack(plugins_dir=plugins) as stack, Client(stack.url) as client:
        reply = client.transmit(photo, **JPEG)
        remote = semlink.sweep(dataset=pets, fields=JPEG, frames=3, seed=1, url=stack.url)
    sent = np.asarray(Image.open(photo).resize((reply.image.width, reply.image.height), Image.BICUBIC))
    assert reply.metrics["largest_error"] == np.abs(sent.astype(int) - reply.image.pixels).max()
    assert "largest_error" not in semlink.Metric.registry.all()
    assert remote.plot("largest_error").axes[0].get_ylabel() == "Largest pixel error"

    remote.save(tmp_path / "first")
    command = [
        sys.executable,
        "-m",
        "semlink_lab",
        "sweep",
        tmp_path / "first" / "trial.json",
        "-o",
        tmp_path,
    ]
    environment = os.environ | {"SEMLINK_PLUGINS_DIR": str(plugins)}
    (plugins / EXAMPLE.name).write_text(EXAMPLE.read_text() + "# edited\n")
    replay = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert "largest_error" in replay.stdout.splitlines()[0]
    assert "trial.json: metric:largest_error." in replay.stderr and "Every mean is the same" in replay.stderr
    assert "largest_error_high" in (tmp_path / "points.csv").read_text()
    assert (tmp_path / "largest_error.pdf").is_file()
    assert "metric:largest_error" in json.loads((tmp_path / "trial.json").read_text())["provenance"]["models"]
