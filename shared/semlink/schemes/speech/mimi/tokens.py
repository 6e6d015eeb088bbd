"""From a clip to Mimi's codes and back. Mimi hears every clip at one level, since it codes quiet ones badly."""

import hashlib

import numpy as np

from semlink.core.arrays import Array
from semlink.core.memo import RecentArrays, Remembered
from semlink.schemes.speech.mimi import networks
from semlink.schemes.speech.mimi.quantiser import MISSING, dequantise, quantise
from semlink.schemes.speech.mimi.stream import CLASS_COSTS, LEVEL_BITS, Tokens
from semlink.sources.audio.resampling import resample

NOMINAL_LEVEL, NOMINAL_DB, LEVEL_STEP_DB = 49, -18.0, 3.0
"""The level at which Mimi does best, and its power over full scale. Level 0 is digital silence."""
CLASS_STEP_DB = 11.0
LEAST_POWER = 1e-30
FADE = 0.7
"""A concealed latent shrinks by this for each frame to the nearest that arrived."""
MAX_CONCEALED_FRAMES = 2
"""A frame that lies further from any that arrived is muted."""

_encoded = RecentArrays(16 << 20)
"""The codes of the last five hours of speech, by its hash: a sweep may read a clip again for further points."""


@Remembered
def analyse(clip: Array, rate_hz: int) -> Tokens:
    frames = resample(clip, rate_hz, networks.RATE_HZ)
    frames.resize((-(-len(frames) // networks.FRAME_SAMPLES), networks.FRAME_SAMPLES), refcheck=False)
    powers = np.einsum("ij,ij->i", frames, frames, dtype=float) / networks.FRAME_SAMPLES + LEAST_POWER
    speech_power = _speech_power(powers)
    steps = round((10 * np.log10(speech_power) - NOMINAL_DB) / LEVEL_STEP_DB)
    level = min(max(NOMINAL_LEVEL + steps, 0), (1 << LEVEL_BITS) - 1)
    classes = np.rint(10 * np.log10(speech_power / powers) / CLASS_STEP_DB).clip(0, len(CLASS_COSTS) - 1)
    frames /= _gain(level) or 1
    return Tokens(level, classes.astype(np.uint8), _codes(frames.ravel()))


def synthesise(codes: Array, level: int) -> Array:
    """Samples at 24 kHz. A frame with no code gets a latent between those of its neighbours."""
    latents, places = dequantise(codes), np.arange(len(codes))
    arrived = np.flatnonzero(codes[:, 0] != MISSING)
    position = np.interp(places, arrived, np.arange(len(arrived)))
    before, after = arrived[np.floor(position).astype(int)], arrived[np.ceil(position).astype(int)]
    distances = np.minimum(np.abs(places - before), np.abs(after - places))
    lost, share = distances > 0, (position % 1)[:, None]
    between = (1 - share[lost]) * latents[before[lost]] + share[lost] * latents[after[lost]]
    latents[lost] = between * FADE ** distances[lost, None]
    frames = networks.decode(latents).reshape(len(codes), -1)
    gains = _gain(level) * (distances <= MAX_CONCEALED_FRAMES)
    ramp = np.linspace(0, 1, networks.FRAME_SAMPLES, dtype=np.float32)
    for frame, start, end in zip(frames, [gains[0], *gains], gains, strict=False):
        frame *= start + (end - start) * ramp
    return frames.ravel()


def _codes(samples: Array) -> Array:
    key = hashlib.sha256(samples.data).digest()
    return _encoded.made_once(key, lambda: quantise(networks.encode(samples)))


def _speech_power(powers: Array) -> float:
    """That of the frame below which half of the clip's energy lies. Pauses do not change it."""
    rising = np.sort(powers)
    return float(rising[np.searchsorted(rising.cumsum(), rising.sum() / 2)])


def _gain(level: int) -> float:
    return 10 ** ((level - NOMINAL_LEVEL) * LEVEL_STEP_DB / 20) if level else 0.0
