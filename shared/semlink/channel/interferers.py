"""The interferers' waveforms, at a mean power of 1. Each is a function of absolute time.

Random samples are drawn in numbered blocks, each from a stream of its own. So any stretch of time can be made
without what went before it, and two bursts that overlap in time meet the same samples.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache

import numpy as np
import scipy.fft

from semlink.channel.fading import Fade
from semlink.core.arrays import Array, read_only
from semlink.core.cancellation import stop_if_abandoned
from semlink.core.randomness import complex_normal
from semlink.phy.batches import phasors
from semlink.phy.ofdm import Ofdm
from semlink.phy.qam import MODULATIONS

Streams = Callable[[int], np.random.Generator]
"""The random stream of each block of time, numbered from 0."""

BLOCK_SAMPLES = 4096
"""White noise and OFDM symbols are drawn in blocks of about this length."""
BINS_A_SPACING = 32
"""The resolution of a band's edges."""
OTHER_LINKS_QAM = MODULATIONS["16qam"]


def tone(times: range, frequency: float, phases: Array) -> Array:
    """exp(j(2π · frequency · t + phase)) for each antenna's phase: [antennas, n]. `frequency` is in cycles a sample."""
    cycles = float(Fraction(frequency) * times.start % 1) + frequency * np.arange(len(times))
    return phasors(phases)[:, None] * phasors(2 * np.pi * cycles)


def band_noise(
    times: range, centre: float, width: float, ofdm: Ofdm, num_antennas: int, streams: Streams
) -> Array:
    """Gaussian noise with a flat spectrum over `width` around `centre`, both in cycles a sample: [antennas, n].

    Each block is the inverse FFT of random bins within the band. Blocks overlap by half under a power-complementary
    window, which keeps the variance constant and the edges sharp.
    """
    size = BINS_A_SPACING * ofdm.size
    hop, num_bins = size // 2, max(round(width * size), 1)
    bins = (round(centre * size - (num_bins - 1) / 2) + np.arange(num_bins)) % size
    first, last = times.start // hop, (times.stop - 1) // hop + 1
    samples = np.zeros((num_antennas, (last - first + 2) * hop), np.complex64)
    spectrum = np.zeros((num_antennas, size), np.complex64)
    for place, block in enumerate(range(first, last + 1)):  # block b spans the hops b − 1 and b
        stop_if_abandoned()
        spectrum[:, bins] = complex_normal(streams(block), (num_antennas, num_bins), 1 / num_bins)
        samples[:, place * hop :][:, :size] += scipy.fft.ifft(spectrum, norm="forward") * _window(size)
    return samples[:, hop + times.start % hop :][:, : len(times)]


def pulses(
    times: range, length: int, duty: float, phase: float, num_antennas: int, streams: Streams
) -> Array:
    """White Gaussian noise that is on for `length` samples in every `length / duty`: [antennas, n].

    `phase` is the share of a period that has passed at time 0.
    """
    period = length / duty
    is_on = ((times.start + phase * period) % period + np.arange(len(times))) % period < length

    def block(number: int) -> Array:
        return complex_normal(streams(number), (num_antennas, BLOCK_SAMPLES), 1 / duty)

    return _from_blocks(times, BLOCK_SAMPLES, block) * is_on


def other_link(times: range, ofdm: Ofdm, advance: int, fade: Fade, streams: Streams) -> Array:
    """Unbroken OFDM symbols of random QAM on every used subcarrier, through `fade`: [antennas, n].

    Its symbols begin `advance` samples before the multiples of a symbol's length.
    """
    num_symbols = -(-BLOCK_SAMPLES // ofdm.symbol_samples)
    points = OTHER_LINKS_QAM.points * np.float32((ofdm.size / len(ofdm.used)) ** 0.5)

    def block(number: int) -> Array:
        grid = np.zeros((1, num_symbols, ofdm.size), np.complex64)
        grid[..., ofdm.used] = streams(number).choice(points, (num_symbols, len(ofdm.used)))
        return ofdm.to_samples(grid)

    # It was already on before `times`, so its echoes of that time arrive too.
    memory = int(fade.profile.sparse_filters[0].max())
    lead = advance + -(-memory // ofdm.symbol_samples) * ofdm.symbol_samples
    own_times = range(times.start + lead - memory, times.stop + lead)
    sent = _from_blocks(own_times, num_symbols * ofdm.symbol_samples, block)
    return fade.apply(np.ascontiguousarray(sent), times.start - memory)[:, memory:]


def _from_blocks(times: range, length: int, block: Callable[[int], Array]) -> Array:
    """A stretch of the signal whose consecutive blocks of [antennas, length] samples `block` gives."""
    numbers = range(times.start // length, (times.stop - 1) // length + 1)
    return np.concatenate(list(map(block, numbers)), axis=1)[:, times.start % length :][:, : len(times)]


@lru_cache(maxsize=8)
def _window(size: int) -> Array:
    """Vorbis's window: w²[n] + w²[n + size/2] = 1."""
    sine = np.sin(np.pi * (np.arange(size) + 0.5) / size)
    return read_only(np.sin(np.pi / 2 * sine**2).astype(np.float32))
