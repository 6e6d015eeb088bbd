"""Both baselines start as good linear codes, and `semlink train jscc` resumes where it stopped."""

import numpy as np
import pytest
import skimage.data
import torch
from PIL import Image
from typer.testing import CliRunner

from semlink.errors import InvalidInputError
from semlink.models.bundles import Bundle
from semlink.torch import Channel
from semlink_lab.cli import make_app
from semlink_lab.training.jscc import fit
from semlink_lab.training.jscc.deepjscc_v import DeepJSCCV
from semlink_lab.training.muon import orthogonal
from semlink_lab.training.whole_photos import crops, held_out

PHOTOS = [skimage.data.coffee(), skimage.data.rocket()]


@pytest.fixture(autouse=True)
def small_start(monkeypatch):
    monkeypatch.setattr(fit, "START_PIXELS", 1 << 18)


@pytest.mark.parametrize("architecture", fit.COMPACT_WIDTHS)
def test_an_untrained_model_is_already_a_codec(architecture, tmp_path):
    run = fit.Run(fit.Recipe(architecture, 24), tmp_path / "run.pt")
    assert list(run.train(PHOTOS, 0, 1, 1e-3)) == []
    images = crops([skimage.data.chelsea()], 2, 128, np.random.default_rng(0))
    with torch.no_grad():
        decoded = fit.transmit(run.model, images, Channel(channel="awgn", seed=0), [10], [1 / 12])
    assert -10 * (decoded - images).square().mean().log10() > 27


@pytest.mark.parametrize(
    ("architecture", "low", "high"), [("deepjscc-v", 0.55, 0.14), ("swinjscc", 0.28, 0.27)]
)
def test_the_ratios_are_drawn_as_the_manual_says(architecture, low, high):
    tuning = fit.TUNINGS[type(fit.build(architecture, 16))]
    ratios = tuning.ratios(1000, np.random.default_rng(0), tiny=False)
    assert [np.mean(ratios <= 1 / 48), np.mean(ratios > 1 / 12)] == pytest.approx([low, high], abs=0.006)
    assert ratios.max() == pytest.approx(1 / 6, rel=0.01)


@pytest.mark.parametrize(("tiny", "least"), [(False, 1 / 48), (True, 1 / 60)])
def test_deepjscc_v_trains_at_no_lower_ratio_than_its_bundle_sends_at(tiny, least):
    ratios = fit.TUNINGS[DeepJSCCV].ratios(100, np.random.default_rng(0), tiny)
    assert ratios.min() == pytest.approx(least)


def test_a_checkpoint_of_another_seed_or_of_other_layers_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(fit, "THUMBNAIL_STEPS", 1)
    recipe, path = fit.Recipe("deepjscc-v", 8), tmp_path / "run.pt"
    list(fit.Run(recipe, path).train(PHOTOS, 1, 2, 1e-3))
    assert fit.Run(recipe, path).step == 1
    with pytest.raises(InvalidInputError, match="name another --checkpoint"):
        fit.Run(fit.Recipe("deepjscc-v", 8, seed=1), path)
    monkeypatch.setattr("semlink_lab.training.jscc.deepjscc_v.BOTTLENECKS", 1)
    with pytest.raises(InvalidInputError, match="name another --checkpoint"):
        fit.Run(recipe, path)


@pytest.mark.parametrize("shape", [(40, 90), (90, 40)])
def test_muons_update_is_about_the_orthogonal_factor_of_the_svd(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    np.testing.assert_allclose(left.T @ orthogonal(matrix).float() @ right.T, np.eye(40), atol=0.35)


@pytest.mark.parametrize(("count", "held"), [(1, 0), (24, 0), (25, 1), (1100, 44), (5000, 50)])
def test_no_photo_is_both_trained_and_validated_on(count, held):
    training, validation = held_out(range(count))
    assert len(validation) == held and sorted(training + validation) == list(range(count))


@pytest.mark.slow
def test_the_weights_that_validate_best_are_kept_also_by_a_resumed_run(tmp_path, monkeypatch):
    monkeypatch.setattr(fit, "VALIDATION_STEPS", 1)
    recipe, photos = fit.Recipe("deepjscc-v", 8), [photo[:64, :64] for photo in PHOTOS] * 13
    first = fit.Run(recipe, tmp_path / "run.pt")
    list(first.train(photos, 1, 1, 1e-4))
    ruined = fit.Run(recipe, tmp_path / "run.pt")
    list(ruined.train(photos, 2, 1, 0.5))
    assert ruined.step == 2 and ruined.best_db == first.best_db > 15
    torch.testing.assert_close(ruined.model.state_dict(), first.model.state_dict(), rtol=0, atol=0)
    unvalidated = fit.Run(recipe, tmp_path / "run.pt")
    list(unvalidated.train(photos[:1], 3, 1, 1e-4))
    assert ruined.best_step == 1 and not unvalidated.best


@pytest.mark.slow
def test_a_resumed_run_ends_as_an_unbroken_one(tmp_path, monkeypatch):
    monkeypatch.setattr(fit, "CHECKPOINT_STEPS", 2)
    recipe = fit.Recipe("swinjscc", 16, "sui5")
    unbroken = list(fit.Run(recipe, tmp_path / "a.pt", crop=32).train(PHOTOS, 5, 1, 1e-3))
    broken = fit.Run(recipe, tmp_path / "b.pt", crop=32).train(PHOTOS, 5, 1, 1e-3)
    assert [next(broken) for _ in range(3)] == unbroken[:3]
    assert list(fit.Run(recipe, tmp_path / "b.pt", crop=32).train(PHOTOS, 5, 1, 1e-3)) == unbroken[2:]
    with pytest.raises(InvalidInputError, match="name another --checkpoint"):
        fit.Run(fit.Recipe("swinjscc", 24), tmp_path / "b.pt")


@pytest.mark.slow
def test_the_command_trains_and_never_replaces_a_bundle_unasked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "photos").mkdir()
    Image.fromarray(PHOTOS[0]).save("photos/coffee.jpg")
    command = ["train", "jscc", "mine", "photos", "--width", "24", "--steps", "2", "--output", "bundles"]
    assert "after 2 steps" in CliRunner().invoke(make_app(), command, catch_exceptions=False).output
    assert Bundle("mine", tmp_path / "bundles" / "mine").manifest.min_bandwidth_ratio == 1 / 48
    for extra, message in ([], "--replace"), (["--replace", "--device", "abacus"], "cannot use the device"):
        with pytest.raises(InvalidInputError, match=message):
            CliRunner().invoke(make_app(), command + extra, catch_exceptions=False)
