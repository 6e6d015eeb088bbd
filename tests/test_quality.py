"""PSNR and MS-SSIM against independent implementations."""

import numpy as np
import pytest
import pytorch_msssim
import torch
from skimage import data, metrics

from semlink.errors import InvalidInputError
from semlink.sources.image.quality import ms_ssim, psnr_db


def noisy_pair(height, width, sigma):
    picture = data.astronaut()[:height, :width]
    noise = np.random.default_rng(0).normal(0, sigma, picture.shape)
    return picture, np.clip(picture + noise, 0, 255).astype(np.uint8)


def test_psnr_matches_scikit_image():
    a, b = noisy_pair(224, 224, 12)
    assert psnr_db(a, b) == pytest.approx(metrics.peak_signal_noise_ratio(a, b))


def test_black_against_white_is_0_db():
    black = np.zeros((8, 8, 3), np.uint8)
    assert psnr_db(black, black + 255) == 0


def test_a_perfect_picture_has_no_psnr_and_full_similarity():
    a, _ = noisy_pair(224, 224, 0)
    assert psnr_db(a, a) is None
    assert ms_ssim(a, a) == pytest.approx(1)


@pytest.mark.parametrize(("height", "width", "sigma"), [(224, 224, 3), (161, 161, 20), (203, 448, 90)])
def test_ms_ssim_matches_pytorch_msssim(height, width, sigma):
    a, b = noisy_pair(height, width, sigma)
    tensors = [torch.tensor(picture).permute(2, 0, 1)[None].double() for picture in (a, b)]
    assert ms_ssim(a, b) == pytest.approx(pytorch_msssim.ms_ssim(*tensors).item(), abs=1e-5)


def test_a_negative_scores_zero():
    a, _ = noisy_pair(224, 224, 0)
    assert ms_ssim(a, 255 - a) == 0


@pytest.mark.parametrize(("height", "width"), [(96, 96), (160, 160), (160, 400)])
def test_ms_ssim_needs_more_than_160_px(height, width):
    assert ms_ssim(*noisy_pair(height, width, 5)) is None


@pytest.mark.parametrize("measure", [psnr_db, ms_ssim])
def test_shapes_must_agree(measure):
    with pytest.raises(InvalidInputError, match="share one shape"):
        measure(np.zeros((224, 224, 3), np.uint8), np.zeros((1, 224, 3), np.uint8))
