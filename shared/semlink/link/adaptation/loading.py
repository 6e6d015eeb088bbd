"""Bit and power loading: water-filling gives each subcarrier's power, and its SNR then gives its constellations."""

from functools import cache

import numpy as np
from numba import njit

from semlink.core.arrays import Array
from semlink.link.adaptation.rate_search import MAX_RATES
from semlink.link.csi.state import ChannelState
from semlink.link.framing.plan import BitLoading
from semlink.link.framing.slot_order import unit_amplitudes
from semlink.phy.constellations import (
    EMPTY,
    SHAPING,
    SHAPING_STEPS,
    SNR_GRID_DB,
    VALID,
    WIDTH,
    constellation,
    uncertainty,
)
from semlink.phy.qam import BPSK, MODULATIONS
from semlink.phy.water_filling import water_filling

GAP_DB = 1.2
"""About how far the link works from capacity. Water-filling takes each SNR to be lower by this."""
PEAK_POWER = 4.0
"""No subcarrier gets more, so that a wrong report cannot put everything on a few."""
LONG_PARITY, SHORT_PARITY = (1.07, 0.035), (1.15, 0.10)
"""Parity ≈ a·uncertainty + b·coded bits: lines through the thresholds of 4,000-bit and 300-bit codewords."""
MAX_SHAPED_PARITY = 1.35
"""A shaped slot's two sign bits must hold its parity, that of the margins, and most of the punctured bits' too."""
PLAIN = np.flatnonzero((WIDTH >= 2) & (SHAPING == 0))
SHAPED = np.flatnonzero(VALID & (WIDTH >= 2) & (SHAPING % 4 == 0) & (SHAPING <= 24))
"""The matcher needs room to shape more or less than planned."""
MAX_GAIN = 255
"""The strongest subcarrier's amplitude, which a byte holds."""
LEAST_AMPLITUDE = 1e-9
"""Keeps an empty subcarrier's SNR finite."""
SEARCH_STEP_DB, SEARCH_ROUNDS = 1 / 64, 40
"""Switching points are sought on this grid, and then bisected so many times."""
_NAMES = {modulation.bits: name for name, modulation in MODULATIONS.items()}


def choose_loading(
    state: ChannelState, modulation: str | None, margin_db: float, flat: bool, bias_db: float = 0
) -> BitLoading:
    """The loading for a channel `margin_db` worse than reported. A given modulation goes on every subcarrier.

    `bias_db` raises the SNR by which shaped constellations are chosen, and plain ones too if a slot's SNR varies.
    """
    count = len(state.snr_db)
    if fixed := BPSK if state.modulations == [BPSK] else MODULATIONS.get(str(modulation)):
        numbers = np.full(count, constellation(fixed), np.uint8)
        return BitLoading(np.ones(count, np.uint8), numbers, numbers)
    snr_db = state.snr_db - margin_db
    if state.layer_powers is not None:
        power = np.resize(state.layer_powers, count)
    elif flat:
        power = np.ones(count)
    else:
        power = water_filling(10 ** ((snr_db - GAP_DB) / 10), PEAK_POWER * state.num_streams)
    (shaped_db, shaped), (plain_db, plain) = _switching_points(True), _switching_points(False)
    if bias_db:
        shaped_db, plain_db = shaped_db - bias_db, plain_db - bias_db * (state.scatter_db is not None)
    gains, shaped, plain = _load(snr_db, power, shaped_db, shaped, plain_db, plain)
    if state.layer_powers is not None:
        # Whatever the rounding, every layer has power, and the same constellation.
        shaped, plain = (np.full_like(each, each[gains.argmax()]) for each in (shaped, plain))
        gains = gains.clip(1)
    return BitLoading(gains, shaped, plain)


def main_modulation(numbers: Array) -> str:
    """The modulation that carries the most coded bits on these constellations."""
    widths = WIDTH.take(numbers)
    return _NAMES[int(np.bincount(widths, widths).argmax())]


def bit_information(numbers: Array, snr_db: Array, margin_db: float) -> float:
    """1 − H(bit | received symbol), over the coded bits of these constellations at SNRs `margin_db` lower."""
    return _information(numbers, snr_db, float(margin_db), _uncertainties(), SNR_GRID_DB, WIDTH)


def best_constellations(snr_db: Array, shaped: bool) -> Array:
    """For each SNR, the constellation whose entropy is greatest once the parity that it needs is paid."""
    candidates, (slope, base) = (SHAPED, LONG_PARITY) if shaped else (PLAIN, SHORT_PARITY)
    widths = WIDTH[candidates]
    parity = slope * uncertainty(candidates, snr_db[:, None]) + base * widths
    entropy = widths - 2 * SHAPING[candidates] / SHAPING_STEPS
    entropy = entropy - widths * ((SHAPING[candidates] > 0) & (parity > MAX_SHAPED_PARITY))
    return candidates[(entropy - np.maximum(parity, (1 - MAX_RATES[0]) * widths)).argmax(axis=1)]


@cache
def _switching_points(shaped: bool) -> tuple[Array, Array]:
    """`best_constellations` as a table: the SNRs at which it changes, and its choices below, between and above."""
    snr_db = np.arange(SNR_GRID_DB[0], SNR_GRID_DB[-1], SEARCH_STEP_DB)
    best = best_constellations(snr_db, shaped)
    for _ in range(SEARCH_ROUNDS):
        after = np.flatnonzero(np.diff(best)) + 1
        middles = (snr_db[after - 1] + snr_db[after]) / 2
        snr_db = np.insert(snr_db, after, middles)
        best = np.insert(best, after, best_constellations(middles, shaped))
    after = np.flatnonzero(np.diff(best)) + 1
    return snr_db[after], np.append(best[0], best[after]).astype(np.uint8)


@cache
def _uncertainties() -> Array:
    """`uncertainty` on its grid, for the constellations that a loading may hold: [constellation, SNR]."""
    table, numbers = (
        np.zeros((len(WIDTH), len(SNR_GRID_DB))),
        np.union1d(SHAPED, np.flatnonzero(SHAPING == 0)),
    )
    table[numbers] = uncertainty(numbers[:, None], SNR_GRID_DB)
    return table


@njit(cache=True)
def loaded_snr_db(snr_db: Array, gains: Array) -> Array:
    """Each subcarrier's SNR at its loaded power."""
    amplitudes, loaded, gain_db = unit_amplitudes(gains), np.empty(len(gains)), 0.0
    for i in range(len(gains)):
        if not i or gains[i] != gains[i - 1]:  # in the order of their SNRs, most subcarriers repeat a gain
            gain_db = 20 * np.log10(max(amplitudes[i], LEAST_AMPLITUDE))
        loaded[i] = snr_db[i] + gain_db
    return loaded


@njit(cache=True)
def _load(
    snr_db: Array, power: Array, shaped_db: Array, shaped: Array, plain_db: Array, plain: Array
) -> tuple[Array, Array, Array]:
    gains = np.rint(MAX_GAIN * np.sqrt(power / power.max())).astype(np.uint8)
    snr_db = loaded_snr_db(snr_db, gains)
    return gains, _switch(snr_db, gains, shaped_db, shaped), _switch(snr_db, gains, plain_db, plain)


@njit(cache=True)
def _switch(snr_db: Array, gains: Array, points_db: Array, choices: Array) -> Array:
    """Look each SNR up in `_switching_points`, starting from where its neighbour was."""
    numbers, at = np.empty(len(gains), np.uint8), 0
    for i in range(len(gains)):
        while at < len(points_db) and points_db[at] <= snr_db[i]:
            at += 1
        while at and points_db[at - 1] > snr_db[i]:
            at -= 1
        numbers[i] = choices[at] if gains[i] else EMPTY
    return numbers


@njit(cache=True)
def _information(
    numbers: Array, snr_db: Array, margin_db: float, table: Array, grid_db: Array, widths: Array
) -> float:
    unknown, bits, scale = 0.0, 0, 1 / (grid_db[1] - grid_db[0])
    for slot, number in enumerate(numbers):
        position = min(max((snr_db[slot] - margin_db - grid_db[0]) * scale, 0.0), len(grid_db) - 1.0)
        below = min(int(position), len(grid_db) - 2)
        unknown += table[number, below] + (table[number, below + 1] - table[number, below]) * (
            position - below
        )
        bits += widths[number]
    return 1 - unknown / bits
