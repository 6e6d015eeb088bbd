"""The CSI report, rx's context, and the picture of the channel that both ends draw from them."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import entr, ndtri

from semlink.arrays import Array
from semlink.errors import InvalidInputError
from semlink.options import LinkConfig
from semlink.phy.ofdm import NUM_SUBCARRIERS, Comb
from semlink.phy.qam import Modulation
from semlink.wire.frames import read_array

REPORT_BITS = 8 + 5 * NUM_SUBCARRIERS
"""The mean SNR in 0.5 dB steps from −50 dB, then each subcarrier in 1 dB steps, from 24 below it to 7 above."""
BSC_SOUNDING_BITS = 2048
BSC_REPORT_BITS = 12
"""The number of sounding bits that flipped."""
ASSUMED_SNR_DB = 3.0
"""Without CSI, tx plans for a flat channel this good."""

comb = cache(Comb)


def make_reports(snr: Array) -> Array:
    """Linear SNRs [batch, 272] to reports, one field a byte: uint8 [batch, 273]."""
    snr = np.maximum(snr, 1e-9)
    mean = np.clip(np.rint(20 * np.log10(snr.mean(axis=1, keepdims=True))) + 100, 0, 255)
    relative = np.clip(np.rint(10 * np.log10(snr) - (mean / 2 - 50)) + 24, 0, 31)
    return np.concatenate([mean, relative], axis=1).astype(np.uint8)


@dataclass(frozen=True)
class Context:
    """What rx keeps of the sounding, and gets back with each data burst."""

    report: bytes
    noise: float
    tap_powers: Array

    def to_bytes(self) -> bytes:
        return np.float32(self.noise).tobytes() + self.tap_powers.astype("<f4").tobytes() + self.report

    @classmethod
    def from_bytes(cls, blob: bytes) -> "Context":
        size = 4 * (1 + NUM_SUBCARRIERS)
        values = read_array(blob[:size], "<f4", "the context", 1 + NUM_SUBCARRIERS)
        if values.min() < 0:
            raise InvalidInputError("the context holds a negative power")
        return cls(blob[size:], max(float(values[0]), 1e-30), values[1:])


@dataclass(frozen=True)
class ChannelState:
    """The reported channel of one transmission."""

    subcarriers: Array
    """The data subcarriers, in the order in which slots fill them."""
    snr_db: Array
    """The SNR of each of them."""
    mean_snr_db: float | None = None
    crossover: float | None = None
    """On the bsc, where one slot is one bit, and `snr_db` gives BPSK the same error rate."""

    @classmethod
    def from_report(cls, report: bytes | None, link: LinkConfig) -> "ChannelState":
        data = comb(link.num_pilots).data
        if link.medium == "bits":
            flips = int(read_array(report, "<u2", "the CSI report", 1)[0])
            crossover = min((flips + 0.5) / (BSC_SOUNDING_BITS + 1), 0.499)
            return cls(data, np.full(len(data), 10 * np.log10(ndtri(crossover) ** 2 / 2)), None, crossover)
        if report is None:
            return cls(data, np.full(len(data), ASSUMED_SNR_DB))
        fields = read_array(report, np.uint8, "the CSI report", 1 + NUM_SUBCARRIERS)
        if link.matching == "on":
            data = data[np.argsort(~fields[1 + data], kind="stable")]
        mean = int(fields[0]) / 2 - 50
        return cls(data, fields[1 + data] + (mean - 24), mean)

    def slot_snr_db(self, num_slots: int, depth: int) -> Array:
        return self.snr_db[np.arange(num_slots) // depth % len(self.snr_db)]

    def information(self, modulation: Modulation, margin_db: float) -> float:
        """The mean mutual information of a coded bit spread over the band, were the SNR `margin_db` lower."""
        if self.crossover is None:
            return float(modulation.information(self.snr_db - margin_db).mean())
        crossover = min(self.crossover * 10 ** (margin_db / 20) + 0.002, 0.5)
        return 1 - float(entr(crossover) + entr(1 - crossover)) / np.log(2)


def depth_for(num_slots: int, link: LinkConfig) -> int:
    """The depth at which a short burst's slots go strictly in order of gain."""
    block = link.num_tx * (NUM_SUBCARRIERS - link.num_pilots)
    return link.num_tx * -(-num_slots // block)
