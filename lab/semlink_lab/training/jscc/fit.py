"""Train a learned baseline through `semlink.torch.Channel`, with a random SNR and rate for every few crops."""

import math
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from semlink.core.arrays import Array
from semlink.errors import InvalidInputError
from semlink.schemes.jscc.allotment import MAX_OVERHEAD
from semlink.torch import Channel
from semlink_lab.training.jscc import swin_start
from semlink_lab.training.jscc.bundling import LEAST_RATIO
from semlink_lab.training.jscc.deepjscc_v import RATIO_RANGE, SNR_RANGE_DB, DeepJSCCV
from semlink_lab.training.jscc.swinjscc import Shape, SwinJSCC
from semlink_lab.training.loop import MUON_SHARE, pace
from semlink_lab.training.muon import Muon
from semlink_lab.training.precision import quick_precision
from semlink_lab.training.whole_photos import crops, held_out

Model = DeepJSCCV | SwinJSCC
COMPACT_WIDTHS = {"deepjscc-v": 64, "swinjscc": 16}
"""Those of the shipped models."""
FULL_DEPTH_WIDTH = 64
"""From this width up, SwinJSCC has its paper's depths, MLPs and ModNets. Below it, they are cut down too."""
CHECKPOINT_VERSION = 2
"""That of the file's layout. A network that has changed is known by its layers' names, so the other's still resume."""
CHECKPOINT_STEPS, VALIDATION_STEPS = 200, 1000
VALIDATION_SNR_DB, VALIDATION_RATIOS, VALIDATION_SIDE = 10.0, (1 / 48, 1 / 12), 192
SHRINK = (0.7, 1.8)
"""The factors by which crops are shrunk. One below 1 leaves a crop as it is."""
THUMBNAIL_SIDE, THUMBNAIL_SHRINK, THUMBNAIL_STEPS = 32, (3.0, 8.0), 12
"""Every so many steps, the crops are tiny pictures, each with a power of its own."""
START_PIXELS = 1 << 22
"""The starting transform is fitted on crops of this many pixels in all."""


@dataclass(frozen=True)
class Tuning:
    """How the training of one architecture differs from the other's."""

    picture_pixels: int
    """Crops of about so many pixels in all share their power, as the parts of one picture do."""
    ratio_skew: float
    """Ratios are drawn evenly in their logarithm, to this power. Above 1, that favours the low ones."""
    ratio_floor: float
    """Lower draws are raised to this, if it is not 0. A bundle sends every low budget at `LEAST_RATIO`, as a smaller
    picture, so a floor there trains for them all. It leaves the high ratios less of the network."""
    delicate_share: float
    """The share of the learning rate for the weights that hold the starting transform."""

    def ratios(self, count: int, rng: np.random.Generator, tiny: bool) -> Array:
        """One for each picture, spread over the range. A tiny picture's header takes much of its budget."""
        (least, most), draws = RATIO_RANGE, (np.arange(count) + rng.random(count)) / count
        floor = self.ratio_floor * (1 - MAX_OVERHEAD * tiny)
        return np.maximum(least * (most / least) ** draws**self.ratio_skew, floor)


TUNINGS = {
    DeepJSCCV: Tuning(picture_pixels=2 * 128**2, ratio_skew=1.5, ratio_floor=LEAST_RATIO, delicate_share=0.3),
    SwinJSCC: Tuning(picture_pixels=128**2, ratio_skew=0.7, ratio_floor=0, delicate_share=0.1),
}


@dataclass(frozen=True)
class Recipe:
    """What a checkpoint must share with the run that resumes it."""

    architecture: str
    width: int
    channel: str = "awgn"
    seed: int = 0


def build(architecture: str, width: int) -> Model:
    """`width` is DeepJSCC-V's filters a layer, or the channels of SwinJSCC, in the first stage."""
    if architecture == "deepjscc-v":
        return DeepJSCCV(width)
    if width % 8 or width < 16:
        raise InvalidInputError("swinjscc needs a width that is a multiple of 8, from 16 up")
    # The last stage is the latent, so it is never narrower than the highest rate.
    widths = (width, max(48, width * 3 // 2), max(128, 2 * width), max(256, width * 5 // 2))
    if width >= FULL_DEPTH_WIDTH:
        heads = tuple(map(math.gcd, widths, Shape().heads))
        return SwinJSCC(
            Shape(
                widths,
                heads=heads,
                modnet_width=widths[-1] * 3 // 2,
                snr_range_db=SNR_RANGE_DB,
                ratio_range=RATIO_RANGE,
            )
        )
    return SwinJSCC(
        Shape(
            widths,
            depths=(0, 2, 2, 2),
            heads=(1, 2, 4, 4),
            expansion=2,
            modnet_width=2 * width,
            modnet_depth=3,
            snr_range_db=SNR_RANGE_DB,
            ratio_range=RATIO_RANGE,
        )
    )


def transmit(
    model: Model, images: Tensor, channel: Channel, snrs_db: Sequence[float], ratios: Sequence[float]
) -> Tensor:
    """The crops go as one picture for each SNR and ratio. A picture's crops share its power and its channels."""
    soundings, parts = [channel.sound(1, [snr_db]) for snr_db in snrs_db], len(images) // len(ratios)
    reported = torch.cat([each.snr_db for each in soundings]).to(images.device).repeat_interleave(parts)
    rates = images.new_tensor(ratios).repeat_interleave(parts)
    with quick_precision(images.device):
        encoded = model.encoder(images, reported, rates)
    latent, gains = encoded if isinstance(model, SwinJSCC) else (encoded, None)
    arrived = []
    for number, (own, sounding, ratio) in enumerate(zip(latent.split(parts), soundings, ratios, strict=True)):
        kept = torch.arange(round(ratio * 6 * model.stride**2), device=images.device)
        if gains is not None:
            kept = gains.split(parts)[number].sum((0, 2, 3)).topk(len(kept)).indices.sort().values
        sent = channel(own[:, kept].transpose(0, 1)[None], sounding)
        arrived.append(
            [each.new_zeros(own.shape).index_copy(1, kept, each[0].transpose(0, 1)) for each in sent]
        )
    received, snr = (
        torch.cat(each).contiguous(memory_format=torch.channels_last) for each in zip(*arrived, strict=True)
    )
    with quick_precision(images.device):
        return model.decoder(received, snr, reported, *(() if isinstance(model, SwinJSCC) else (rates,)))


def _psnr_db(decoded: Tensor, images: Tensor, num_pictures: int) -> Tensor:
    return -10 * (decoded - images).square().reshape(num_pictures, -1).mean(1).log10().mean()


def _suits_muon(weight: Tensor) -> bool:
    """A layer with few inputs or outputs, such as one that reads the SNR, has no directions to even out."""
    return min(len(weight), weight[0].numel()) > 32


class Run:
    """A model, its optimisers and its best weights so far, as the checkpoint left them if it exists."""

    def __init__(
        self, recipe: Recipe, checkpoint: Path, device: str = "cpu", crop: int | None = None
    ) -> None:
        self.recipe, self.checkpoint, self.device, self.step = recipe, checkpoint, device, 0
        self.best_db, self.best_step, self.best = -math.inf, 0, dict[str, Tensor]()
        self._channel(0)
        try:
            torch.zeros(1, device=device)
        except (RuntimeError, AssertionError) as error:
            raise InvalidInputError(f"torch cannot use the device {device}") from error
        torch.manual_seed(recipe.seed)
        self.model = model = build(recipe.architecture, recipe.width)
        self.crop, self.tuning = crop or model.crop, TUNINGS[type(model)]
        if self.crop % model.stride:
            raise InvalidInputError(f"the crop must be a multiple of {model.stride} pixels")
        model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        delicate = swin_start.delicate(model) if isinstance(model, SwinJSCC) else model.delicate()
        layers = (each for each in model.modules() if isinstance(each, nn.Conv2d | nn.Linear))
        slow = set(map(id, delicate))
        matrices = [
            each.weight for each in layers if id(each.weight) not in slow and _suits_muon(each.weight)
        ]
        taken = slow | set(map(id, matrices))
        others = [p for p in model.parameters() if id(p) not in taken]
        adam = torch.optim.Adam([{"params": others}, {"params": delicate}], betas=(0.9, 0.99), fused=True)
        self.optimisers = adam, Muon(matrices)
        checkpoint.parent.mkdir(parents=True, exist_ok=True)
        if checkpoint.exists():
            self._resume()

    def train(self, photos: Sequence[Array], steps: int, batch: int, learning_rate: float) -> Iterator[float]:
        """Go on until step `steps`, giving each step's PSNR. That is also the loss, so all rates weigh alike.

        In the end the model has the weights that did best on the photos that were held out.
        """
        model, (photos, validation) = self.model, held_out(photos)
        if not self.step:
            self._start_linear(photos)
        self._rescore_best(validation)
        groups = [group for optimiser in self.optimisers for group in optimiser.param_groups]
        while (step := self.step + 1) <= steps:
            for group, share in zip(groups, (1, self.tuning.delicate_share, MUON_SHARE), strict=True):
                group["lr"] = learning_rate * pace(step, steps) * share
            psnr_db = self._try_batch(photos, batch, step)
            model.zero_grad()
            (-psnr_db * math.log(10) / 10).backward()
            if not torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0).isfinite():
                raise InvalidInputError(
                    f"training diverged at step {step}; resume it with a lower --learning-rate"
                )
            for optimiser in self.optimisers:
                optimiser.step()
            self.step = step
            if validation and (step % VALIDATION_STEPS == 0 or step == steps):
                self._keep_if_best(self._validate(model, validation))
            if step % CHECKPOINT_STEPS == 0 or step == steps:
                self._save()
            yield psnr_db.item()
        if self.best:
            model.load_state_dict(self.best)

    def _try_batch(self, photos: Sequence[Array], batch: int, step: int) -> Tensor:
        """The mean PSNR of this step's pictures."""
        rng, tiny = np.random.default_rng([self.recipe.seed, step]), step % THUMBNAIL_STEPS == 0
        if tiny:
            images, count = crops(photos, batch, min(THUMBNAIL_SIDE, self.crop), rng, THUMBNAIL_SHRINK), batch
        else:
            parts = math.gcd(batch, max(self.tuning.picture_pixels // self.crop**2, 1))
            images, count = crops(photos, batch, self.crop, rng, SHRINK), batch // parts
        images, ratios = images.to(self.device), self.tuning.ratios(count, rng, tiny)
        snrs_db = rng.uniform(*SNR_RANGE_DB, count)
        channel = self._channel(int(rng.integers(1 << 62)))
        return _psnr_db(
            transmit(self.model, images, channel, snrs_db.tolist(), ratios.tolist()), images, count
        )

    def _channel(self, seed: int) -> Channel:
        """On awgn, OFDM would only cost time."""
        waveform = "none" if self.recipe.channel == "awgn" else "ofdm"
        return Channel(channel=self.recipe.channel, waveform=waveform, seed=seed)

    def _keep_if_best(self, psnr_db: float) -> None:
        if psnr_db > self.best_db:
            self.best_db, self.best_step, self.best = psnr_db, self.step, deepcopy(self.model.state_dict())

    def _rescore_best(self, validation: Sequence[Array]) -> None:
        """A run may resume on other photos than its checkpoint's best weights were scored on."""
        if self.best and validation:
            (earlier := deepcopy(self.model)).load_state_dict(self.best)
            self.best_db = self._validate(earlier, validation)
        else:
            self.best = {}

    @torch.no_grad()
    def _validate(self, model: Model, photos: Sequence[Array]) -> float:
        side = min(VALIDATION_SIDE, *(min(photo.shape[:2]) for photo in photos))
        side -= side % model.stride
        images = crops(photos, len(photos), side, np.random.default_rng(0)).to(self.device)
        channel, scores = self._channel(0), []
        for ratio, image in product(VALIDATION_RATIOS, images[:, None]):
            decoded = transmit(model, image, channel, [VALIDATION_SNR_DB], [ratio])
            scores.append(_psnr_db(decoded.clamp(0, 1), image, 1).item())
        return float(np.mean(scores))

    def _start_linear(self, photos: Sequence[Array]) -> None:
        count = max(START_PIXELS // self.crop**2, 1)
        sample = crops(photos, count, self.crop, np.random.default_rng(self.recipe.seed))
        if isinstance(model := self.model.cpu(), SwinJSCC):
            swin_start.start_linear(model, sample)
        else:
            model.start_linear(sample)
        model.to(self.device)

    def _save(self) -> None:
        state = {"version": CHECKPOINT_VERSION, "recipe": asdict(self.recipe), "step": self.step}
        partial = self.checkpoint.with_name(f"{self.checkpoint.name}.partial")
        weights = {"model": self.model.state_dict(), "best": self.best, "best_step": self.best_step}
        torch.save(state | weights | {"optimisers": [each.state_dict() for each in self.optimisers]}, partial)
        partial.replace(self.checkpoint)

    def _resume(self) -> None:
        fault = f"{self.checkpoint} is no checkpoint of this release, architecture, width, channel and seed"
        try:
            state = torch.load(self.checkpoint, map_location="cpu", weights_only=True)
            version, recipe = state["version"], state["recipe"]
            same_layers = state["model"].keys() == self.model.state_dict().keys()
        except Exception as error:  # what another kind of file raises depends on the file
            raise InvalidInputError(f"{fault}; name another --checkpoint") from error
        if (version, recipe) != (CHECKPOINT_VERSION, asdict(self.recipe)) or not same_layers:
            raise InvalidInputError(f"{fault}; name another --checkpoint")
        self.model.load_state_dict(state["model"])
        for optimiser, saved in zip(self.optimisers, state["optimisers"], strict=True):
            optimiser.load_state_dict(saved)
        self.step, self.best, self.best_step = state["step"], state["best"], state["best_step"]
