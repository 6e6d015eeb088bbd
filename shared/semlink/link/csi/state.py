"""The picture of the channel that both ends draw from the CSI report."""

from dataclasses import dataclass

import numpy as np
import scipy.fft

from semlink.core.arrays import Array
from semlink.core.blobs import read_array
from semlink.link.csi.report import Report
from semlink.link.frames import MAX_DEPTH
from semlink.phy.batches import power
from semlink.phy.qam import MODULATIONS, Modulation
from semlink.radio.config import RadioConfig

LEVELS_PER_DB = 16
"""Subcarriers' SNRs are rounded, so that rounding errors in the FFT cannot order them differently at each end."""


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

    @classmethod
    def from_report(cls, blob: bytes | None, link: RadioConfig) -> "ChannelState":
        ofdm, bits = link.ofdm, 8 * len(blob or b"")
        report = Report.from_bytes(blob, link.num_rx * link.num_tx, ofdm.size) if blob else None
        if report is None:
            return cls(
                ofdm.data, np.full(len(ofdm.data), link.assumed_snr_db), assumed=True, report_bits=bits
            )
        rounding = max(int(np.count_nonzero(report.taps)), 1) / 6  # the taps' squared error, in steps
        gain = power(scipy.fft.fft(report.taps)).sum(axis=0) + rounding
        gain = (1 - report.decorrelation) * gain / gain[ofdm.used].mean() + report.decorrelation
        levels = np.rint(LEVELS_PER_DB * 10 * np.log10(gain)) / LEVELS_PER_DB
        data = _in_order(levels, link)
        return cls(
            data,
            levels[data] + report.mean_snr_db,
            report.mean_snr_db,
            report.error_db,
            report.moving,
            report_bits=bits,
        )

    @classmethod
    def from_levels(cls, blob: bytes, link: RadioConfig) -> "ChannelState":
        """From the report that a recording of version 1 holds, one field a byte.

        It is the mean SNR in 0.5 dB steps from −50 dB, then each subcarrier in 1 dB steps from 24 dB below it.
        """
        fields = read_array(blob, np.uint8, "the CSI report", 1 + link.ofdm.size).astype(float)
        data, mean = _in_order(fields[1:], link), fields[0] / 2 - 50
        return cls(data, fields[1 + data] + (mean - 24), mean)

    @property
    def modulations(self) -> list[Modulation]:
        """Those that the medium can carry."""
        return list(MODULATIONS.values())

    def slot_snr_db(self, num_slots: int, depth: int) -> Array:
        return self.snr_db[np.arange(num_slots) // depth % len(self.snr_db)]

    def information(self, modulation: Modulation, margin_db: float) -> float:
        """The mean mutual information of a coded bit spread over the band, were the SNR `margin_db` lower."""
        return float(modulation.information(self.snr_db - margin_db).mean())


def _in_order(levels: Array, link: RadioConfig) -> Array:
    data = link.ofdm.data
    return data[np.argsort(-levels[data], kind="stable")] if link.matching == "on" else data


def depth_for(num_slots: int, link: RadioConfig) -> int:
    """The depth at which a burst's slots go strictly in order of gain. A very long one does so in equal parts."""
    blocks = -(-num_slots // (link.num_tx * len(link.ofdm.data)))
    parts = -(-blocks * link.num_tx // MAX_DEPTH)
    return link.num_tx * -(-blocks // parts)
