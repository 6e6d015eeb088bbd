"""Train the coder of `scheme=generative`: on sketches alone, which is quick, and then on the pictures drawn of them."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from semlink.core.arrays import Array
from semlink.schemes.generative import plan
from semlink.schemes.generative.autoencoder import CELL, COLOUR_GAIN, LATENT_PLANES, SMOOTHING
from semlink_lab.training import progress
from semlink_lab.training.generative.autoencoder import Decoder, Encoder, export_autoencoder
from semlink_lab.training.generative.coder import Coder, Link
from semlink_lab.training.loop import fit
from semlink_lab.training.perceptual import Perception
from semlink_lab.training.precision import quick_precision
from semlink_lab.training.whole_photos import held_out, read_photos

CROP, BATCH = 16, 8
"""Of sketches, in cells."""
MAX_SIDE, DRAWN_SIDE = 512, 224
"""In pixels: the most that is taken of a photograph, and of one that is drawn in training."""
SKETCH_RATE, DRAWING_RATE = 1e-3, 2e-4
COLOUR_WEIGHT = 2.0
"""Of a sketch's colours, against its latent."""
SKETCH_WEIGHT, PIXEL_WEIGHT = 0.02, 0.1
"""Of the logarithms of the squared errors in the sketch and in the pixels, against LPIPS."""
USUAL_SNR_DB = 10.0
MISMATCHED_SHARE, MISMATCH_DB, FADED_SHARE = 0.25, 5.0, 0.15
"""Of the crops: those whose true SNR is off by a draw of this deviation, and those in fading."""
DRAWN_IN_VALIDATION = 8


class Example(NamedTuple):
    pixels: Array
    """uint8 [H, W, 3]"""
    sketch: Tensor

    @property
    def planes(self) -> Tensor:
        return torch.tensor(self.pixels).permute(2, 0, 1)[None] / 255


def train_generative(folders: Sequence[Path], output: Path, sketch_steps: int, drawing_steps: int) -> None:
    photos = read_photos(folders, CROP * CELL)
    export_autoencoder(output)
    torch.manual_seed(0)
    network = Coder().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    training, validation = held_out(_examples(photos, MAX_SIDE))
    trainer = Trainer(network, training, validation or training)
    trainer.on_sketches(sketch_steps)
    trainer.on_drawings(drawing_steps)
    network.export(output)


class Trainer:
    def __init__(self, network: Coder, training: list[Example], validation: list[Example]) -> None:
        self.network, self.training, self.validation = network, training, validation
        self.rng = np.random.default_rng(0)
        areas = np.array([each.sketch.numel() for each in training])
        self.shares = areas / areas.sum()

    def on_sketches(self, steps: int) -> None:
        def validate() -> float:
            return float(np.mean([self._error(each.sketch[None], _usual()) for each in self.validation]))

        fit(self.network, self._error_of_crops, validate, steps, SKETCH_RATE, "sketches")

    def on_drawings(self, steps: int) -> None:
        """Each step draws one picture. It is encoded by itself, as the autoencoder normalises over all that it sees."""
        decoder, perception = Decoder().quickened(), Perception()
        chosen = self.rng.choice(len(self.training), steps, p=self.shares)
        examples = iter(_examples([self.training[index].pixels for index in chosen], DRAWN_SIDE))
        validation = _examples([each.pixels for each in self.validation[:DRAWN_IN_VALIDATION]], DRAWN_SIDE)

        def distance(example: Example, link: Link) -> Tensor:
            with quick_precision():
                sketch = self.network(example.sketch[None], link)
            drawn, truth = draw(decoder, sketch), example.planes
            squared_error = functional.mse_loss(drawn, truth)
            return (
                perception.distance(perception(drawn), perception(truth))[0]
                + PIXEL_WEIGHT * squared_error.log()
            )

        fit(
            self.network,
            lambda: distance(next(examples), self._links(1)) + SKETCH_WEIGHT * self._error_of_crops(),
            lambda: float(np.mean([distance(each, _usual()) for each in validation])),
            steps,
            DRAWING_RATE,
            "drawings",
        )

    def _error_of_crops(self) -> Tensor:
        crops = []
        for index in self.rng.choice(len(self.training), BATCH, p=self.shares):
            sketch = self.training[index].sketch
            top, left = self.rng.integers(np.array(sketch.shape[1:]) - CROP + 1)
            crops.append(sketch[:, top : top + CROP, left : left + CROP])
        return self._error(torch.stack(crops), self._links(BATCH))

    def _error(self, sketches: Tensor, link: Link) -> Tensor:
        """The mean logarithm of the squared errors, so that all links weigh alike."""
        with quick_precision():
            arrived = self.network(sketches.contiguous(memory_format=torch.channels_last), link)
        latent, colours = (
            each.mean((1, 2, 3)) for each in (arrived - sketches).square().split(LATENT_PLANES, 1)
        )
        return (latent + COLOUR_WEIGHT * colours).log().mean()

    def _links(self, count: int) -> Link:
        """Half of them have the fewest values that their SNR allows, as has every picture that is scaled down."""
        rng, (lowest, highest) = self.rng, plan.SNR_RANGE_DB
        snr_db = rng.triangular(lowest, USUAL_SNR_DB, highest, count)
        least = np.array([plan.least_values(each) for each in snr_db])
        values = least * (plan.MAX_VALUES / least) ** (rng.uniform(-1, 1, count).clip(0) ** 1.5)
        true_db = snr_db + (rng.random(count) < MISMATCHED_SHARE) * rng.normal(0, MISMATCH_DB, count)
        faded = rng.random(count) < FADED_SHARE
        return Link(*(torch.tensor(each).float() for each in (values, snr_db, true_db, faded)))


def draw(decoder: torch.nn.Module, sketch: Tensor) -> Tensor:
    """As `autoencoder.draw`, for a batch of one tile, and to planes in about 0..1."""
    planes = decoder(sketch[:, :LATENT_PLANES].contiguous(memory_format=torch.channels_last))
    drift = (_colours(planes) - sketch[:, LATENT_PLANES:]) / COLOUR_GAIN
    window = torch.tensor(np.outer(SMOOTHING, SMOOTHING)).expand(3, 1, -1, -1)
    drift = functional.conv2d(functional.pad(drift, [len(SMOOTHING) // 2] * 4, "replicate"), window, groups=3)
    return planes - functional.interpolate(drift, scale_factor=CELL, mode="bilinear")


def _colours(planes: Tensor) -> Tensor:
    return COLOUR_GAIN * (functional.avg_pool2d(planes, CELL) - 0.5)


def _usual() -> Link:
    """That of validation: 1/96 at the usual SNR."""
    snr_db = torch.tensor([USUAL_SNR_DB])
    return Link(torch.tensor([16.0]), snr_db, snr_db, torch.zeros(1))


@torch.no_grad()
def _examples(photos: Sequence[Array], max_side: int) -> list[Example]:
    """Of a random part of each photograph."""
    encoder, rng, examples = Encoder().quickened(), np.random.default_rng(0), []
    for photo in progress.steps(photos, "latents"):
        height, width = (min(side, max_side) // plan.PLACE * plan.PLACE for side in photo.shape[:2])
        top, left = rng.integers(np.array(photo.shape[:2]) - (height, width) + 1)
        example = Example(photo[top : top + height, left : left + width], torch.empty(0))
        examples.append(
            example._replace(sketch=torch.cat([encoder(example.planes), _colours(example.planes)], 1)[0])
        )
    return examples
