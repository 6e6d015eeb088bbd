"""Train a learned baseline through `semlink.torch.Channel`, at a random SNR and rate each step."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from semlink.core.arrays import Array
from semlink.errors import InvalidInputError
from semlink.torch import Channel
from semlink_lab.training.jscc import swin_start
from semlink_lab.training.jscc.deepjscc_v import SNR_RANGE_DB, DeepJSCCV
from semlink_lab.training.jscc.photos import crops
from semlink_lab.training.jscc.swinjscc import Shape, SwinJSCC
from semlink_lab.training.precision import has_bfloat16

Model = DeepJSCCV | SwinJSCC
COMPACT_WIDTHS = {"deepjscc-v": 48, "swinjscc": 16}
"""Those of the shipped models."""
FULL_DEPTH_WIDTH = 64
"""From this width up, SwinJSCC has its paper's depths, MLPs and ModNets. Below it, they are cut down too."""
CHECKPOINT_VERSION = 1
CHECKPOINT_STEPS = 200
RATIOS = (1 / 48, 1 / 32, 1 / 24, 1 / 16, 1 / 12, 1 / 8)
WARM_UP_STEPS = 30
DECAY_SHARE = 0.4
"""The learning rate falls to zero over this last share of the steps."""
DELICATE_SHARE = {DeepJSCCV: 0.3, SwinJSCC: 0.1}
"""The share of the learning rate for the weights that hold the starting transform."""
START_PIXELS = 1 << 22
"""The starting transform is fitted on crops of this many pixels in all."""


@dataclass(frozen=True)
class Recipe:
    """What a checkpoint must share with the run that resumes it."""

    architecture: str
    width: int
    channel: str = "awgn"
    seed: int = 0


def build(architecture: str, width: int) -> Model:
    """`width` is DeepJSCC-V's filters a layer, or the channels of SwinJSCC's first stage."""
    if architecture == "deepjscc-v":
        if width < 24:
            raise InvalidInputError(
                "deepjscc-v needs a width of at least 24, to hold the transform it starts from"
            )
        return DeepJSCCV(width)
    if width % 8 or width < 16:
        raise InvalidInputError("swinjscc needs a width that is a multiple of 8, from 16 up")
    # The last stage is the latent, so it is never narrower than the highest rate.
    widths = (width, max(48, width * 3 // 2), max(96, 2 * width), max(192, width * 5 // 2))
    if width >= FULL_DEPTH_WIDTH:
        heads = tuple(map(math.gcd, widths, Shape().heads))
        return SwinJSCC(
            Shape(widths, heads=heads, modnet_width=widths[-1] * 3 // 2, snr_range_db=SNR_RANGE_DB)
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
        )
    )


def transmit(model: Model, images: Tensor, channel: Channel, snr_db: float, ratio: float) -> Tensor:
    """Send the crops as parts of one picture, which share its power and its choice of channels."""
    sounding = channel.sound(1, [snr_db])
    reported = sounding.snr_db.to(images.device).expand(len(images))
    count = round(ratio * 6 * model.stride**2)
    with _autocast(images.device):
        if isinstance(model, SwinJSCC):
            latent, gains = model.encoder(images, reported, torch.full_like(reported, ratio))
            kept = gains.sum((0, 2, 3)).topk(count).indices.sort().values
        else:
            latent, kept = model.encoder(images, reported), torch.arange(count, device=images.device)
    received, snr = (
        part.new_zeros(latent.shape).index_copy(1, kept, part[0].transpose(0, 1))
        for part in channel(latent[:, kept].transpose(0, 1)[None], sounding)
    )
    with _autocast(images.device):
        return model.decoder(received.contiguous(memory_format=torch.channels_last), snr, reported)


def _autocast(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device))


class Run:
    """A model and its optimiser, as the checkpoint left them if it exists."""

    def __init__(
        self, recipe: Recipe, checkpoint: Path, device: str = "cpu", crop: int | None = None
    ) -> None:
        self.recipe, self.checkpoint, self.device, self.step = recipe, checkpoint, device, 0
        Channel(channel=recipe.channel)
        try:
            torch.zeros(1, device=device)
        except (RuntimeError, AssertionError) as error:
            raise InvalidInputError(f"torch cannot use the device {device}") from error
        torch.manual_seed(recipe.seed)
        self.model = model = build(recipe.architecture, recipe.width)
        self.crop = crop or model.crop
        if self.crop % model.stride:
            raise InvalidInputError(f"the crop must be a multiple of {model.stride} pixels")
        model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        delicate = swin_start.delicate(model) if isinstance(model, SwinJSCC) else model.delicate()
        others = [p for p in model.parameters() if all(p is not q for q in delicate)]
        self.optimiser = torch.optim.Adam(
            [{"params": others}, {"params": delicate}], betas=(0.9, 0.99), fused=True
        )
        checkpoint.parent.mkdir(parents=True, exist_ok=True)
        if checkpoint.exists():
            self._resume()

    def train(self, photos: Sequence[Array], steps: int, batch: int, learning_rate: float) -> Iterator[float]:
        """Go on until step `steps`, giving each step's PSNR. That is also the loss, so all rates weigh alike."""
        model, recipe = self.model, self.recipe
        if not self.step:
            self._start_linear(photos)
        while (step := self.step + 1) <= steps:
            pace = min(1, step / WARM_UP_STEPS, (steps + 1 - step) / (DECAY_SHARE * steps))
            for group, share in zip(
                self.optimiser.param_groups, (1, DELICATE_SHARE[type(model)]), strict=True
            ):
                group["lr"] = learning_rate * pace * share
            rng = np.random.default_rng([recipe.seed, step])
            images = crops(photos, batch, self.crop, rng).to(self.device)
            channel = Channel(channel=recipe.channel, seed=int(rng.integers(1 << 62)))
            decoded = transmit(model, images, channel, rng.uniform(*model.snr_range_db), rng.choice(RATIOS))
            loss = (decoded - images).square().mean().log()
            self.optimiser.zero_grad()
            loss.backward()
            if not torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0).isfinite():
                raise InvalidInputError(
                    f"training diverged at step {step}; resume it with a lower --learning-rate"
                )
            self.optimiser.step()
            self.step = step
            if step % CHECKPOINT_STEPS == 0 or step == steps:
                self._save()
            yield -10 / math.log(10) * loss.item()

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
        torch.save(
            state | {"model": self.model.state_dict(), "optimiser": self.optimiser.state_dict()}, partial
        )
        partial.replace(self.checkpoint)

    def _resume(self) -> None:
        fault = f"{self.checkpoint} is no checkpoint of this architecture, width, channel and seed"
        try:
            state = torch.load(self.checkpoint, map_location="cpu", weights_only=True)
            version, recipe = state["version"], state["recipe"]
        except Exception as error:  # what another kind of file raises depends on the file
            raise InvalidInputError(f"{fault}; name another --checkpoint") from error
        if (version, recipe) != (CHECKPOINT_VERSION, asdict(self.recipe)):
            raise InvalidInputError(f"{fault}; name another --checkpoint")
        self.model.load_state_dict(state["model"])
        self.optimiser.load_state_dict(state["optimiser"])
        self.step = state["step"]
