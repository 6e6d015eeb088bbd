"""What rx learns of pulsed interference by listening to silence, and what the pulses will cost the data."""

import math
from dataclasses import dataclass

import numpy as np
import scipy.fft

from semlink.core.arrays import Array
from semlink.core.randomness import complex_normal
from semlink.link.csi import interfered
from semlink.link.csi.follow_up import MAX_SILENT_SAMPLES
from semlink.link.csi.sounding import Interference
from semlink.phy import blanking
from semlink.phy.batches import TINY, item_mean, power
from semlink.phy.blanking import Pulses
from semlink.radio.config import RadioConfig

PULSE_SEED, SIGNAL_SEED = 0, 1
"""Of what rx simulates. They are fixed, so that a report is a function of what rx heard."""
STEADY_LEVEL = 1.5
"""A silent symbol shows the persistent interference if its energy is at most this many times the median."""
TOUCHED_SHARE = 0.02
"""A sounding was hit if blanking changes this share of its energy."""
COUNT_DEVIATIONS, MAX_MARGIN = 2.0, 2.0
"""Pulses may come at random, so a burst allows for so many deviations of their count, up to this factor."""


@dataclass(frozen=True)
class Silence:
    silence: Array
    """[rx, n]"""
    steady: Array
    """Its symbols that no pulse stands out in."""
    pulses: Pulses | None

    def after(self, pulses: Pulses, num_samples: int, link: RadioConfig) -> "Silence":
        """This silence, lengthened by an earlier one of `num_samples` that held these pulses, if it holds far fewer.

        The earlier samples are gone, so steady ones stand for them, with one pulse of the same share and power.
        """
        if self.pulses and self.pulses.share > pulses.share / 2:
            return self
        count = (
            math.ceil(min(num_samples, MAX_SILENT_SAMPLES) / link.ofdm.symbol_samples)
            * link.ofdm.symbol_samples
        )
        earlier, hit = (
            np.tile(self.steady, -(-count // self.steady.shape[1]))[:, :count],
            int(pulses.share * count),
        )
        earlier[:, :hit] += complex_normal(
            np.random.default_rng(PULSE_SEED), (len(earlier), hit), pulses.power
        )
        silence = np.hstack([earlier, self.silence])
        return Silence(silence, self.steady, blanking.find_pulses(silence))

    def blank(self, soundings: Array, link: RadioConfig) -> tuple[Array, Array]:
        """[sounding, rx, n] samples without their pulses, and whether each had none."""
        if self.pulses is None:
            return soundings, np.ones(len(soundings), bool)
        joined = blanking.blanked(np.hstack(list(soundings)), self.pulses, link.ofdm)
        blanked = np.stack(np.hsplit(joined, len(soundings)))
        return blanked, item_mean(power(blanked - soundings)) <= TOUCHED_SHARE * item_mean(power(soundings))

    def cost(self, gain: float, found: Interference, view: RadioConfig) -> tuple[float, float]:
        """A typical symbol's noise, and the share of the capacity that the rest lose, at this mean `gain`.

        rx adds a signal of its own to the silence, blanks the sum as it will a burst, and sees what is left.
        """
        ofdm = view.ofdm
        signal = complex_normal(np.random.default_rng(SIGNAL_SEED), self.silence.shape, gain * view.num_tx)
        left = blanking.blanked(self.silence + signal, found.pulses or Pulses(0.5, 0, 1), ofdm) - signal
        noise = power(ofdm.to_grid(left)[..., ofdm.used]).mean(axis=(0, 2)) / view.num_tx + TINY
        typical, snr = float(np.median(noise)), view.num_rx * gain / view.max_streams + TINY
        return typical, max(1 - np.log1p(snr / noise).mean() / math.log1p(snr / typical), 0)

    def margin(self, burst: int) -> float:
        """How many times the silence's share of pulses a burst of so many samples may meet."""
        rate = self.pulses.share / self.pulses.length if self.pulses else 1
        variance = (1 / self.silence.shape[1] + 1 / burst) / rate
        return min(1 + COUNT_DEVIATIONS * math.sqrt(variance), MAX_MARGIN)


def listen(silence: Array, link: RadioConfig) -> Silence:
    """A narrow band of noise swells and sinks as pulses do, so the silence is whitened before they are sought."""
    ofdm = link.ofdm
    symbols = silence.reshape(len(silence), -1, ofdm.symbol_samples)
    energies = power(symbols).mean(axis=(0, 2))
    steady = symbols[:, energies <= STEADY_LEVEL * np.median(energies)].reshape(len(silence), -1)
    powers = interfered.noise_powers(steady[None], np.zeros(1), link)[0]
    found, white = interfered.interference_in(powers, steady.shape[1] // ofdm.symbol_samples, link), silence
    if found.excess.any():
        grid = ofdm.to_grid(silence) * ofdm.occupied / np.sqrt(1 + found.excess / found.floor)
        white = scipy.fft.ifft(grid, norm="ortho").reshape(len(silence), -1)
    impulsive = blanking.is_impulsive(white[None])[0]
    return Silence(silence, steady, blanking.find_pulses(white) if impulsive else None)
