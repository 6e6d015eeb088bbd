"""Fit the read-out, on latents as rx gets them: quantised, at a wide range of budgets."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from semlink.core.arrays import Array
from semlink.schemes.carrier import latent_codec, readout
from semlink.schemes.carrier.mae import WIDTH
from semlink_lab.training.carrier.latents import Encoded, visible_pixels
from semlink_lab.training.carrier.ridge import Ridge
from semlink_lab.training.precision import quick_precision
from semlink_lab.training.progress import steps

UNITS = 640
EPOCHS = 30
BATCH = 512
COPIES = 4
"""Each latent is quantised at this many widths, and each epoch takes one of them."""
PIXEL_SCALE = 30


def as_received(codec: latent_codec.Model, item: Encoded, rng: np.random.Generator) -> Array:
    """The latents after the codec, in words of about 1,000 bits, give or take a factor of two or three."""
    width = int(np.clip(rng.lognormal(np.log(1000), 0.6), 64, latent_codec.MAX_BITS))
    return latent_codec.read(codec, latent_codec.write(codec, *item, width), item[1])


def fit_readout(
    photos: Array, encoded: list[Encoded], codec: latent_codec.Model, rng: np.random.Generator
) -> readout.Model:
    pixels, backdrop = visible_pixels(photos, encoded)
    copies = np.empty((COPIES, *pixels.shape), np.float16)
    for copy in steps(copies, "quantised latents"):
        parts = [latent_codec.analyse(codec, as_received(codec, item, rng), item[1])[1:] for item in encoded]
        np.concatenate(parts, out=copy)
    fit = Ridge()
    fit.add(copies[0].astype(np.float32), pixels)
    linear = fit.solve(1e-4).astype(np.float32)

    hidden, output, direct = (
        nn.Linear(WIDTH, 2 * UNITS),
        *(nn.Linear(n, WIDTH, False) for n in (UNITS, WIDTH)),
    )
    nn.init.zeros_(output.weight)
    direct.weight.data = torch.tensor(linear.T / PIXEL_SCALE).contiguous()
    groups = [
        {"params": [*hidden.parameters(), output.weight], "weight_decay": 0.3},
        {"params": [direct.weight], "weight_decay": 0},
    ]
    optimiser = torch.optim.AdamW(groups, fused=True)
    batches = max(len(pixels) // BATCH, 1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, [2e-3, 3e-4], EPOCHS * batches, pct_start=0.1)
    inputs, targets = torch.from_numpy(copies), torch.from_numpy(pixels / PIXEL_SCALE)
    for epoch in steps(range(EPOCHS), "read-out"):
        for batch in torch.randperm(len(pixels)).tensor_split(batches):
            x = inputs[epoch % COPIES, batch].float()
            with quick_precision():
                gates, values = hidden(x).chunk(2, dim=1)
                guess = direct(x) + output(functional.silu(gates) * values)
            # The root keeps the busiest patches from deciding the fit.
            loss = ((guess - targets[batch]).square().mean(dim=1) + 0.05).sqrt().mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
    return readout.Model(
        backdrop,
        PIXEL_SCALE * direct.weight.detach().numpy().T,
        hidden.weight.detach().numpy().reshape(2, UNITS, WIDTH).swapaxes(1, 2),
        hidden.bias.detach().numpy().reshape(2, 1, UNITS),
        PIXEL_SCALE * output.weight.detach().numpy().T,
    )
