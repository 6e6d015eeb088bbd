"""A small codec after DeepSC-S (Weng and Qin, 2021): SE-ResNets at each end, trained together through the channel.

    python deepsc_s.py clips/

trains it on your own folder of clips, and writes deepsc_s.pt beside this file. With this folder as SEMLINK_PLUGINS_DIR
it is then a scheme: `semlink sweep --dataset other-clips --scheme deepsc-s --snr-db=0:18:3`.

As DeepSC-S does, it works at 8 kHz and minimises the waveform's squared error. It takes 4,000 channel uses a second
and not 32,000. It is trained with its last feature maps dropped at random, so it also keeps to a smaller budget.
"""

import argparse
import random
import statistics
from pathlib import Path

import torch
from torch import nn
from torch.nn.functional import pad

import semlink
import semlink.torch
from semlink.sources.datasets import read_folder

WEIGHTS = Path(__file__).with_suffix(".pt")
RATE_HZ, HOP, MAPS, WIDTH = 8000, 16, 8, 48
"""Every HOP samples become one complex symbol in each of MAPS feature maps."""
BATCH, CROP, LEARNING_RATE, TRAINING_SNR_DB = 16, 2048, 3e-3, (0, 16)
MAX_TRAINING_CLIPS = 2000


class SeResidual(nn.Module):
    """A residual block, whose maps are weighted by squeeze and excitation. With no biases, it works at any loudness."""

    def __init__(self):
        super().__init__()
        first, second = (nn.Conv1d(WIDTH, WIDTH, 3, padding=1, bias=False) for _ in range(2))
        self.transform = nn.Sequential(first, nn.PReLU(), second)
        self.excite = nn.Sequential(nn.Linear(WIDTH, 12), nn.ReLU(), nn.Linear(12, WIDTH), nn.Sigmoid())

    def forward(self, features):
        update = self.transform(features)
        squeezed = nn.functional.normalize(update.abs().mean(2))
        return features + update * self.excite(squeezed)[..., None]


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        framing = {"kernel_size": 3 * HOP, "stride": HOP, "padding": HOP, "bias": False}
        self.encoder = nn.Sequential(
            nn.Conv1d(1, WIDTH, **framing), SeResidual(), nn.Conv1d(WIDTH, 2 * MAPS, 1, bias=False)
        )
        self.decoder = nn.Sequential(
            nn.Conv1d(2 * MAPS, WIDTH, 1, bias=False), SeResidual(), nn.ConvTranspose1d(WIDTH, 1, **framing)
        )

    def encode(self, clips):
        """[batch, samples] to complex [batch, MAPS · frames], one map after another."""
        values = self.encoder(pad(clips, (0, -clips.shape[1] % HOP))[:, None])
        return torch.complex(*values.chunk(2, 1)).flatten(1)

    def decode(self, symbols, snr, length):
        """A symbol counts for less where its SNR is low, and one that was not sent is 0."""
        symbols = pad(symbols * snr / (1 + snr), (0, MAPS * -(-length // HOP) - symbols.shape[1]))
        maps = symbols.unflatten(1, (MAPS, -1))
        return self.decoder(torch.cat([maps.real, maps.imag], 1))[:, 0, :length]


class DeepScS(semlink.AudioCodec):
    """A small DeepSC-S, at up to 4,000 channel uses a second."""

    name = "deepsc-s"
    weights = (WEIGHTS.name,)
    defaults = semlink.AudioCodec.defaults | {"audio_rate_hz": RATE_HZ}
    own_equaliser = True

    def __init__(self):
        self.model = Model().eval().requires_grad_(False)
        self.model.load_state_dict(torch.load(WEIGHTS, weights_only=True))

    def encode(self, clip, context):
        if context.size.sample_rate_hz != RATE_HZ:
            raise semlink.InvalidInputError(f"scheme=deepsc-s is trained for audio_rate_hz={RATE_HZ}")
        return self.model.encode(torch.tensor(clip)[None])[0, : context.channel_uses].numpy()

    def decode(self, symbols, snr, context):
        symbols, snr = torch.tensor(symbols).cfloat(), torch.tensor(snr).float()
        return self.model.decode(symbols[None], snr[None], context.shape[0])[0].numpy()


def read_clips(folder):
    """Each at unit power. Those that are damaged, silent or shorter than a crop are left out."""
    entries = read_folder(folder, kind="audio").shuffled(seed=0)[:MAX_TRAINING_CLIPS]
    clips = (entry.read(audio_rate_hz=RATE_HZ) for entry in entries)
    usable = [torch.tensor(clip) for clip in clips if clip is not None and len(clip) >= CROP and clip.any()]
    if not usable:
        raise semlink.InvalidInputError(f"{folder} has no clip with {CROP / RATE_HZ} s of sound")
    return [clip / clip.square().mean().sqrt() for clip in usable]


def train(clips, steps, **fields):
    """`fields` are the channel's."""
    model, channel = Model(), semlink.torch.Channel(**fields)
    optimiser = torch.optim.Adam(model.parameters(), LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
    losses = []
    for step in range(1, steps + 1):
        crops = torch.stack([random_crop(clip) for clip in random.choices(clips, k=BATCH)])
        symbols = model.encode(crops)[:, : random.randint(1, MAPS) * CROP // HOP]
        sounding = channel.sound(BATCH, torch.empty(BATCH).uniform_(*TRAINING_SNR_DB))
        loss = nn.functional.mse_loss(model.decode(*channel(symbols, sounding), CROP), crops)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if step % 500 == 0 or step == steps:
            print(f"step {step}: mean squared error {statistics.fmean(losses[-500:]):.3f}", flush=True)
    return model


def random_crop(clip):
    start = random.randint(0, len(clip) - CROP)
    return clip[start : start + CROP]


def main():
    parser = argparse.ArgumentParser(description="Train the scheme deepsc-s.")
    parser.add_argument("clips", type=Path, help="a folder of WAV, FLAC, Ogg or MP3 files")
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--channel", default="awgn", help="awgn, rayleigh or rician")
    arguments = parser.parse_args()
    random.seed(0)
    torch.manual_seed(0)
    try:
        model = train(
            read_clips(arguments.clips), arguments.steps, waveform="none", channel=arguments.channel
        )
    except semlink.SemlinkError as error:
        parser.error(str(error))
    torch.save(model.state_dict(), WEIGHTS)


if __name__ == "__main__":
    main()
else:
    semlink.register(DeepScS)
