"""The CSI report, rx's context, and the picture of the channel that both ends draw from them."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from semlink.arrays import Array
from semlink.errors import InvalidInputError
from semlink.link.config import LinkConfig
from semlink.phy.ofdm import NUM_SUBCARRIERS, Comb
from semlink.phy.qam import MODULATIONS, Modulation
from semlink.wire.blobs import read_array
from semlink.wire.frames import MAX_DEPTH

REPORT_BITS = 8 + 5 * NUM_SUBCARRIERS
"""The mean SNR in 0.5 dB steps from −50 dB, then each subcarrier in 1 dB steps, from 24 below it to 7 above."""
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
class SoundingRecord:
    """What rx keeps of the sounding, and gets back as the context of each data burst."""

    report: bytes
    noise: float
    tap_powers: Array

    def to_bytes(self) -> bytes:
        return np.float32(self.noise).tobytes() + self.tap_powers.astype("<f4").tobytes() + self.report

    @classmethod
    def from_bytes(cls, blob: bytes) -> "SoundingRecord":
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

    @classmethod
    def from_report(cls, report: bytes | None, link: LinkConfig) -> "ChannelState":
        data = comb(link.num_pilots).data
        if report is None:
            return cls(data, np.full(len(data), ASSUMED_SNR_DB))
        fields = read_array(report, np.uint8, "the CSI report", 1 + NUM_SUBCARRIERS)
        if link.matching == "on":
            data = data[np.argsort(~fields[1 + data], kind="stable")]
        mean = int(fields[0]) / 2 - 50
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


def depth_for(num_slots: int, link: LinkConfig) -> int:
    """The depth at which a burst's slots go strictly in order of gain. A very long one does so in equal parts."""
    blocks = -(-num_slots // (link.num_tx * (NUM_SUBCARRIERS - link.num_pilots)))
    parts = -(-blocks * link.num_tx // MAX_DEPTH)
    return link.num_tx * -(-blocks // parts)
