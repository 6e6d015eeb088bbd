"""The channel state that both ends work out from the CSI report."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy.fft
from numba import njit

from semlink.core.arrays import Array
from semlink.link.csi.report import Reports
from semlink.phy.batches import item_mean, power
from semlink.phy.qam import MODULATIONS, SNR_GRID_DB, Modulation
from semlink.radio.config import RadioConfig

LEVELS_PER_DB = 16
"""Subcarriers' SNRs are rounded, so that rounding errors in the FFT cannot order them differently at each end."""
TAP_ROUNDING = 1 / 6
"""The mean squared error of a complex tap that is rounded to whole steps: 1/12 each for I and Q."""


@dataclass(frozen=True)
class ChannelState:
    """The reported channel of one transmission."""

    subcarriers: Array
    """The data subcarriers, in the order in which slots fill them."""
    snr_db: Array
    """The SNR of each of them."""
    mean_snr_db: float | None = None
    error_db: float = 0.0
    """One standard deviation of the error in the band's overall level."""
    moving: bool = False
    """The sounding showed the channel to change. The SNRs then hold for `sounding.AGEING_SYMBOLS` after a preamble."""
    assumed: bool = False
    """There was no report, or a damaged one, so this is a flat channel at `assumed_snr_db`."""
    report_bits: int = 0
    scatter_db: Array | None = None
    """Where slots will not keep their subcarrier's SNR, as under motion or pulses of interference: a typical draw of
    how far they will lie from it, one for each subcarrier. Rates must allow for it, and loading cannot use it."""

    @property
    def likely_snr_db(self) -> Array:
        """The SNRs that a fair sample of the slots will meet."""
        return self.snr_db if self.scatter_db is None else self.snr_db + self.scatter_db

    @classmethod
    def from_levels(cls, snr_db: Array, mean_snr_db: float, link: RadioConfig) -> "ChannelState":
        """From the SNR of every subcarrier."""
        data = link.ofdm.data
        data = data[np.argsort(-snr_db[data], kind="stable")] if link.matching == "on" else data
        return cls(data, snr_db[data], mean_snr_db)

    @property
    def modulations(self) -> list[Modulation]:
        """Those that the medium can carry."""
        return list(MODULATIONS.values())

    def slot_snr_db(self, num_slots: int, depth: int) -> Array:
        return self.snr_db[np.arange(num_slots) // depth % len(self.snr_db)]

    def information(self, modulation: Modulation, margin_db: float) -> float:
        """The mean mutual information of a coded bit spread over the band, were the SNR `margin_db` lower."""
        return _mean_on_grid(_bit_information(modulation), self.likely_snr_db, float(margin_db), SNR_GRID_DB)


@cache
def _bit_information(modulation: Modulation) -> Array:
    """The mean over a symbol's bits, on `SNR_GRID_DB`."""
    return modulation.information(SNR_GRID_DB).mean(axis=1)


@njit(cache=True)
def _mean_on_grid(table: Array, snr_db: Array, margin_db: float, grid_db: Array) -> float:
    """The mean of the table's entries nearest to each SNR less the margin."""
    total, scale = 0.0, 1 / (grid_db[1] - grid_db[0])
    for value in snr_db:
        total += table[min(max(int(np.rint((value - margin_db - grid_db[0]) * scale)), 0), len(table) - 1)]
    return total / len(snr_db)


def read_reports(reports: Sequence[bytes], link: RadioConfig) -> list[ChannelState]:
    """The channel that each CSI report describes. An empty or damaged report gives the assumed channel."""
    ofdm = link.ofdm
    read, intact = Reports.from_bytes(reports, link.num_rx * link.num_tx, ofdm.size)

    def assumed(report: bytes) -> ChannelState:
        flat = np.full(len(ofdm.data), link.assumed_snr_db, float)
        return ChannelState(ofdm.data.copy(), flat, assumed=True, report_bits=8 * len(report))

    if not intact.any():
        return list(map(assumed, reports))
    rounding = np.maximum((read.taps != 0).sum(axis=(1, 2)), 1) * TAP_ROUNDING
    gain = power(scipy.fft.fft(read.taps)).sum(axis=1) + rounding[:, None]
    aged = read.decorrelation[:, None]
    gain = (1 - aged) * gain / item_mean(gain.take(ofdm.used, axis=1))[:, None] + aged
    levels = np.rint(LEVELS_PER_DB * 10 * np.log10(gain.take(ofdm.data, axis=1))).astype(np.int16)
    if link.matching == "on":
        order = np.argsort(-levels, axis=1, kind="stable")
        subcarriers, levels = ofdm.data[order], levels[np.arange(len(levels))[:, None], order]
    else:
        subcarriers = np.broadcast_to(ofdm.data, levels.shape)
    snr_db = levels / LEVELS_PER_DB + read.mean_snr_db[:, None]
    fields = zip(read.mean_snr_db.tolist(), read.error_db.tolist(), read.moving.tolist(), strict=True)
    return [
        ChannelState(subcarriers[item], snr_db[item], *reported, report_bits=8 * len(report))
        if intact[item]
        else assumed(report)
        for item, (report, reported) in enumerate(zip(reports, fields, strict=True))
    ]
