"""Short-time spectra, and a clip's spectrogram as a picture."""

import io

import numpy as np
import scipy.fft
from PIL import Image

from semlink.core.arrays import Array

WIDTH, HEIGHT = 512, 256
FRAME_S = 0.032
DARKEST_DB, BRIGHTEST_DB = -100, -20
"""Against a sine at full scale. The scale is fixed, so that two clips' pictures compare."""


def power_spectra(clip: Array, centres: Array, frame_length: int, fft_size: int) -> Array:
    """[frames, bins] under a periodic Hann window. The clip is mirrored at its ends."""
    places = np.abs(centres[:, None] + np.arange(frame_length) - frame_length // 2)
    frames = clip[np.abs(len(clip) - 1 - np.abs(len(clip) - 1 - places)) % len(clip)]
    spectra = scipy.fft.rfft(frames * np.hanning(frame_length + 1)[:-1], fft_size)
    return spectra.real**2 + spectra.imag**2


def to_png(clip: Array, sample_rate_hz: int) -> bytes:
    """Time runs to the right, and frequency upwards to half the sample rate."""
    from matplotlib import colormaps  # slow to import, and needed only here

    length = round(FRAME_S * sample_rate_hz)
    bins_a_row = -(-length // (2 * HEIGHT))
    centres = np.linspace(0, len(clip) - 1, WIDTH).astype(int)
    powers = power_spectra(clip, centres, length, 2 * HEIGHT * bins_a_row)[:, 1:] / (length / 4) ** 2
    levels_db = 10 * np.log10(powers.reshape(WIDTH, HEIGHT, -1).mean(axis=2) + 1e-20)
    shades = np.interp(levels_db.T[::-1], (DARKEST_DB, BRIGHTEST_DB), (0, 1))
    Image.fromarray(colormaps["magma"](shades, bytes=True)[..., :3]).save(png := io.BytesIO(), "PNG")
    return png.getvalue()
