"""Sound that is like speech, for examples and tests: a source-filter voice that says random syllables."""

import numpy as np

from semlink.core.arrays import Array

VOWELS_HZ = np.array(
    [(730, 1090, 2440), (530, 1840, 2480), (270, 2290, 3010), (570, 840, 2410), (300, 870, 2240)]
)
"""The first three formants of a, e, i, o and u."""
UPPER_FORMANTS_HZ = (3500, 4500)
BANDWIDTHS_HZ = (90, 110, 170, 250, 300)
FRICATIVE_HZ = (2500, 6000)
"""The range of a consonant's centre."""
HIGHEST_HARMONIC_HZ = 5000
PEAK = 0.5


def voice(duration_s: float, sample_rate_hz: int = 16_000, seed: int = 0) -> Array:
    """float32 [samples]. The seed chooses the speaker's pitch and the syllables."""
    rng, length = np.random.default_rng(seed), round(duration_s * sample_rate_hz)
    pitch_hz, clip, filled = rng.uniform(100, 200), np.zeros(length, np.float32), 0
    while filled < length:
        syllable = np.append(_consonant(rng, sample_rate_hz), _vowel(rng, pitch_hz, sample_rate_hz))
        clip[filled : filled + len(syllable)] = syllable[: length - filled] * PEAK * rng.uniform(0.5, 1)
        filled += len(syllable) + round(rng.choice([0, 0.02, 0.1]) * sample_rate_hz)
    return clip


def _consonant(rng: np.random.Generator, rate_hz: int) -> Array:
    """A short hiss."""
    length = round(rng.uniform(0.03, 0.08) * rate_hz)
    centre_hz = min(rng.uniform(*FRICATIVE_HZ), 0.4 * rate_hz)
    gains = _resonance(np.fft.rfftfreq(length, 1 / rate_hz), centre_hz, centre_hz / 4)
    hiss = np.fft.irfft(np.fft.rfft(rng.standard_normal(length)) * gains, length)
    return 0.2 * np.hanning(length) * hiss / np.abs(hiss).max()


def _vowel(rng: np.random.Generator, pitch_hz: float, rate_hz: int) -> Array:
    """The harmonics of a gliding pitch, falling by 6 dB an octave, under formants that glide between two vowels."""
    length = round(rng.uniform(0.12, 0.25) * rate_hz)
    bends, vowels_hz = rng.uniform(0.85, 1.15, 2), rng.choice(VOWELS_HZ, 2)
    pitches_hz = pitch_hz * np.linspace(bends[0], bends[1], length)
    formants_hz = [*np.linspace(vowels_hz[0], vowels_hz[1], length).T, *UPPER_FORMANTS_HZ]
    orders = np.arange(1, int(min(HIGHEST_HARMONIC_HZ, 0.45 * rate_hz) / pitches_hz.max()) + 1)[:, None]
    harmonics = np.exp(2j * np.pi * orders * np.cumsum(pitches_hz) / rate_hz) / orders
    for formant_hz, bandwidth_hz in zip(formants_hz, BANDWIDTHS_HZ, strict=True):
        harmonics *= _resonance(orders * pitches_hz, formant_hz, bandwidth_hz)
    sound = harmonics.real.sum(axis=0) * np.sqrt(np.hanning(length))
    return sound / np.abs(sound).max()


def _resonance(frequency_hz: Array, centre_hz: Array | float, bandwidth_hz: float) -> Array:
    """The response of a pair of poles, which is 1 at DC."""
    return centre_hz**2 / (centre_hz**2 - frequency_hz**2 + 1j * bandwidth_hz * frequency_hz)
