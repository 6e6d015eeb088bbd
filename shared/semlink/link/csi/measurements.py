"""The context: what rx keeps of a sounding. tx hands it back unread with each data burst, so rx holds no state.

    kind (1 byte) | the report's length (2) | the report | for a live link, float32: the measurement

A recording keeps the report alone, as its samples may since have passed through another channel.
"""

import struct
from dataclasses import dataclass

import numpy as np

from semlink.core.blobs import MAX_MAGNITUDE, read_array
from semlink.errors import InvalidInputError
from semlink.link.csi.sounding import Sounding
from semlink.phy.batches import TINY
from semlink.phy.paths import Statistics
from semlink.phy.sync import Offset
from semlink.radio.config import RadioConfig

HEADER = struct.Struct("<BH")
LEVELS, TAPS = 1, 2
"""The kinds of report: each subcarrier's level, as recordings of version 1 hold it; and today's."""


@dataclass(frozen=True)
class Kept:
    report: bytes
    measurement: bytes = b""
    kind: int = TAPS

    def to_bytes(self) -> bytes:
        return HEADER.pack(self.kind, len(self.report)) + self.report + self.measurement

    @classmethod
    def from_bytes(cls, blob: bytes) -> "Kept":
        kind, length = HEADER.unpack_from(blob.ljust(HEADER.size))
        if kind not in (LEVELS, TAPS) or len(blob) < (end := HEADER.size + length):
            raise InvalidInputError("the context is not one that rx returned")
        return cls(blob[HEADER.size : end], blob[end:], kind)


def without_measurement(context: bytes | None) -> bytes | None:
    if context is None:
        return None
    kept = Kept.from_bytes(context)
    return Kept(kept.report, kind=kept.kind).to_bytes()


def write_measurements(sounding: Sounding) -> list[bytes]:
    """For each item: the noise, the offset and its variance, the tap powers, and the mean of the two blocks."""
    statistics, offset = sounding.statistics, sounding.offset
    mean = sounding.measured.mean(axis=3).reshape(len(statistics.noise), -1).view(np.float32)
    table = np.column_stack([statistics.noise, offset.spacings, offset.variance, statistics.tap_powers, mean])
    return [row.tobytes() for row in table.clip(-MAX_MAGNITUDE, MAX_MAGNITUDE).astype("<f4")]


def read_measurements(measurements: list[bytes], link: RadioConfig) -> Sounding:
    """The inverse of `write_measurements`, with the mean as the one block."""
    size = link.ofdm.size
    length = 3 + size + 2 * link.num_rx * link.num_tx * size
    table = np.stack([read_array(blob, "<f4", "the context", length) for blob in measurements])
    noise, spacings, variance, powers = table[:, 0], table[:, 1], table[:, 2], table[:, 3 : 3 + size]
    if min(noise.min(), variance.min(), powers.min()) < 0:
        raise InvalidInputError("the context holds a negative power")
    measured = table[:, 3 + size :].copy().view(np.complex64).reshape(-1, link.num_rx, link.num_tx, 1, size)
    offset = Offset(spacings.astype(float), variance.astype(float))
    return Sounding(measured, Statistics(np.maximum(noise, TINY), powers), offset)
