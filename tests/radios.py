"""What radios do to a recording, written apart from semlink's own receiver."""

import copy
from functools import cache

import numpy as np
import scipy.signal

import semlink
from helpers import CAT
from semlink.core.reply import Recording

PAYLOAD = np.random.default_rng(0).bytes(200)


@cache
def sent_payload(payload=PAYLOAD, **fields):
    return semlink.transmit(
        payload=payload, csi="none", channel="ideal", record=True, **fields
    ).recordings.sent


@cache
def sent_cat(**fields):
    return semlink.transmit(CAT.image, csi="none", channel="ideal", record=True, **fields).recordings.sent


def samples_of(recording):
    return np.frombuffer(recording.data_base64, "<c8").astype(complex)


def capture(recording, data, captures=None, **core):
    """The recording with other samples or bytes, and with these core fields."""
    meta = copy.deepcopy(recording.meta)
    meta["global"] |= {f"core:{name}": value for name, value in core.items()}
    if captures:
        meta["captures"] = [{f"core:{name}": value for name, value in each.items()} for each in captures]
    return Recording(meta=meta, data_base64=data if isinstance(data, bytes) else data.astype("<c8").tobytes())


def noise(count, level_db, seed=0):
    return (
        np.random.default_rng(seed).standard_normal(2 * count).view(complex)
        * (10 ** (level_db / 10) / 2) ** 0.5
    )


def noisy(samples, snr_db=25, seed=1):
    return samples + noise(len(samples), -snr_db, seed)


def shifted(samples, cycles):
    return samples * np.exp(2j * np.pi * cycles * np.arange(len(samples)))


def resampled(samples, ratio):
    """Band-limited. The silence that is added brings the length to a multiple of 25,000, for exact ratios."""
    padded = np.pad(samples, (500, 500 + -(len(samples) + 1000) % 25_000))
    return scipy.signal.resample(padded, round(len(padded) * ratio))
