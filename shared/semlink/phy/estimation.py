"""Channel estimation from pilots. Responses are [batch, rx, tx, blocks, size]; a block is one symbol an antenna."""

from dataclasses import dataclass

import numpy as np
import scipy.fft

from semlink.core.arrays import Array
from semlink.phy.batches import chance_level, item_mean, item_sum, phasors, power
from semlink.phy.ofdm import Ofdm
from semlink.phy.paths import MAX_SNR, Statistics


@dataclass(frozen=True)
class Estimate:
    response: Array
    """[batch, rx, tx, blocks or 1, size]"""
    disturbance: Array
    """The noise, the interference and the estimate's squared error: [batch, blocks or 1, size or 1].

    It is on the scale of one measurement's variance, which is divided by the number of transmit antennas.
    """
    symbol_excess: Array | None = None
    """What pulses add to it, where that is known for each of a block's symbols: [batch, symbols, 1]."""


def pilot_lmmse(measured: Array, statistics: Statistics, ofdm: Ofdm) -> Estimate:
    """LMMSE for each block from its own pilots: Ĥ = R_hp (R_pp + σ²I)⁻¹ y.

    The error is the mean over the used subcarriers, and counts the paths that the pilots cannot tell apart.
    """
    powers = statistics.tap_powers.astype(np.float64)
    noise = np.maximum(statistics.noise, powers.sum(axis=1) / MAX_SNR)
    taps, explained, misfit = (_fit_comb if ofdm.has_comb_pilots else _fit)(measured, powers, noise, ofdm)
    error = np.maximum(powers.sum(axis=1) - explained, 0)
    # Under the model, the misfit yᴴ(R + σ²I)⁻¹y is 1 a pilot. Paths or interference that it lacks raise that.
    excess = np.where(misfit > chance_level(measured[0].size), misfit, 1)
    disturbance = statistics.noise * excess + np.minimum(error * excess, error + noise * excess)
    return Estimate(scipy.fft.fft(taps, overwrite_x=True), disturbance.astype(np.float32)[:, None, None])


def _fit(measured: Array, powers: Array, noise: Array, ofdm: Ofdm) -> tuple[Array, Array, Array]:
    """The LMMSE taps, the mean power on a used subcarrier that they explain [batch], and the misfit [batch]."""
    pilots = ofdm.pilots
    correlation, lags = scipy.fft.fft(powers), pilots[:, None] - pilots
    inverse = np.linalg.inv(correlation[:, lags] + noise[:, None, None] * np.eye(len(pilots)))
    weights = np.zeros((*measured.shape[:-1], ofdm.size), np.complex128)
    weights[..., pilots] = measured @ inverse.swapaxes(1, 2)[:, None, None]
    taps = scipy.fft.ifft(weights, norm="forward") * powers[:, None, None, None]
    if ofdm.is_full:
        overlap = scipy.fft.fft(powers**2)[:, lags.T]
    else:
        across = correlation[:, ofdm.used[:, None] - pilots]
        overlap = across.swapaxes(1, 2) @ across.conj() / len(ofdm.used)
    misfit = item_mean((weights[..., pilots] * measured.conj()).real)
    return taps.astype(np.complex64), item_sum((inverse * overlap).real), misfit


def _fit_comb(measured: Array, powers: Array, noise: Array, ofdm: Ofdm) -> tuple[Array, Array, Array]:
    """`_fit` for P evenly spaced pilots, whose R_pp is circulant, so that a DFT of P points inverts it.

    Delays that are P apart alias, and share their bin in proportion to their powers.
    """
    count = len(ofdm.pilots)
    aliases = powers.reshape(len(powers), -1, count)
    eigenvalues = count * aliases.sum(axis=1) + noise[:, None]
    gains, bins = aliases / eigenvalues[:, None], scipy.fft.ifft(measured, norm="forward")
    taps = np.tile(bins, ofdm.size // count)
    taps *= gains.reshape(len(powers), 1, 1, 1, -1).astype(np.complex64)
    misfit = item_mean(power(bins) / eigenvalues[:, None, None, None]) / count
    return taps, count * item_sum(gains * aliases), misfit


def pilot_least_squares(measured: Array, statistics: Statistics, ofdm: Ofdm) -> Estimate:
    """Least squares at the pilots, with straight lines between them once the strongest path's delay is out.

    Each subcarrier's error is what those lines miss of paths with these powers, and the pilots' noise.
    """
    left, right, share = _neighbours(ofdm)
    bins, powers = np.arange(ofdm.size), statistics.tap_powers.astype(np.float64)
    radians = -2 * np.pi * powers.argmax(axis=1)[:, None] * bins / ofdm.size
    turn = phasors(radians)[:, None, None, None]
    measured = measured * turn[..., ofdm.pilots].conj()
    response = measured[..., left] * (1 - share) + measured[..., right] * share
    correlation = (scipy.fft.fft(powers) * np.exp(-1j * radians)).real
    below, above, near, far = (
        ofdm.pilots[left],
        ofdm.pilots[right],
        1 - share.astype(float),
        share.astype(float),
    )
    missed = correlation[:, :1] * (1 + near**2 + far**2) + 2 * near * far * correlation[:, above - below]
    missed -= 2 * (near * correlation[:, bins - below] + far * correlation[:, bins - above])
    disturbance = statistics.noise[:, None] * (1 + near**2 + far**2) + np.maximum(missed, 0)
    return Estimate(response * turn, disturbance.astype(np.float32)[:, None])


def _neighbours(ofdm: Ofdm) -> tuple[Array, Array, Array]:
    """For each subcarrier: the pilots below and above it, and how far it is from the one to the other.

    A full band is a circle. Between guards, the outermost pilots are held to the edges.
    """
    count = len(ofdm.pilots)
    if ofdm.is_full:
        order = np.arange(count)
        position = np.interp(np.arange(ofdm.size), [*ofdm.pilots, ofdm.size], np.arange(count + 1))
    else:
        order = np.argsort(ofdm.frequencies[ofdm.pilots])
        position = np.interp(ofdm.frequencies, ofdm.frequencies[ofdm.pilots][order], np.arange(count))
    whole = position.astype(int)
    return order[whole], order[(whole + 1) % count], (position - whole).astype(np.float32)
