"""The CSI report: the band's SNR, and the channel's taps, from which tx works out each subcarrier's.

    mean SNR (10 bits) | its error (5) | decorrelation (3) | moving (1) | the taps' Golomb order (4)
    the number of paths | for each: the gap in delay since the last, then I and Q for each antenna pair
    padding to a whole byte | CRC-16

Numbers without a width are exp-Golomb codes. The taps have a total energy of 1, in steps of 1/64.
"""

import binascii
from dataclasses import dataclass

import numpy as np

from semlink.core.arrays import Array
from semlink.phy.batches import TINY, power

LOWEST_SNR_DB, SNR_STEP_DB = -50.0, 0.125
LEAST_ERROR_DB, ERROR_STEPS_PER_OCTAVE = 0.05, 4
DECORRELATION_STEPS = 8
TAP_STEP = 1 / 64
WIDTHS = (10, 5, 3, 1, 4)
ORDERS = np.arange(8)[:, None]
MAX_CODE_ZEROS = 24


@dataclass(frozen=True)
class Report:
    mean_snr_db: float
    """Over the used subcarriers, with interference, estimation error and ageing counted as noise."""
    error_db: float
    """One standard deviation of the difference between that and the level which the data will meet."""
    decorrelation: float
    """The share of the response that is expected to be new by then, from 0 to 1."""
    moving: bool
    taps: Array
    """At any scale: [antenna pairs, size]."""

    def to_bytes(self) -> bytes:
        scaled = self.taps / (TAP_STEP * np.sqrt(power(self.taps).sum() + TINY))
        steps = (
            np.rint(np.stack([scaled.real.T, scaled.imag.T], axis=2)).astype(int).reshape(scaled.shape[1], -1)
        )
        delays = np.flatnonzero(steps.any(axis=1))
        folded = 2 * np.abs(steps[delays]) - (steps[delays] > 0)
        lengths = 2 * np.frexp((folded.ravel() >> ORDERS) + 1)[1] + ORDERS
        order = int(lengths.sum(axis=1).argmin())
        fields = (
            (self.mean_snr_db - LOWEST_SNR_DB) / SNR_STEP_DB,
            np.log2(max(self.error_db / LEAST_ERROR_DB, 1)) * ERROR_STEPS_PER_OCTAVE,
            self.decorrelation * DECORRELATION_STEPS,
            self.moving,
            order,
        )
        text = "".join(
            f"{min(max(round(v), 0), 2**w - 1):0{w}b}" for v, w in zip(fields, WIDTHS, strict=True)
        )
        text += _golomb(len(delays))
        for gap, values in zip((np.diff(delays, prepend=-1) - 1).tolist(), folded.tolist(), strict=True):
            text += _golomb(gap) + "".join(_golomb(value, order) for value in values)
        text += "0" * (-len(text) % 8)
        content = int(text, 2).to_bytes(len(text) // 8)
        return content + _check(content)

    @classmethod
    def from_bytes(cls, blob: bytes, pairs: int, size: int) -> "Report | None":
        """None if the report is damaged."""
        if _check(blob[:-2]) != blob[-2:]:
            return None
        reader, taps, delay = _Reader(blob[:-2]), np.zeros((pairs, size), complex), -1
        try:
            level, error, decorrelation, moving, order = (reader.fixed(width) for width in WIDTHS)
            for _ in range(reader.golomb()):
                delay += 1 + reader.golomb()
                for pair in range(pairs):
                    taps[pair, delay] = complex(reader.signed(order), reader.signed(order))
        except (ValueError, IndexError):
            return None
        error_db = LEAST_ERROR_DB * 2 ** (error / ERROR_STEPS_PER_OCTAVE)
        mean_snr_db = LOWEST_SNR_DB + level * SNR_STEP_DB
        return cls(mean_snr_db, error_db, decorrelation / DECORRELATION_STEPS, bool(moving), taps)


def _check(content: bytes) -> bytes:
    return binascii.crc_hqx(content, 0xFFFF).to_bytes(2)


def _golomb(value: int, order: int = 0) -> str:
    digits = f"{value + (1 << order):b}"
    return "0" * (len(digits) - 1 - order) + digits


class _Reader:
    """Raises a ValueError past the last bit."""

    def __init__(self, content: bytes) -> None:
        self._text = f"{int.from_bytes(content):0{8 * len(content)}b}"
        self._place = 0

    def fixed(self, width: int) -> int:
        self._place += width
        return int(self._text[self._place - width : self._place], 2)

    def golomb(self, order: int = 0) -> int:
        zeros = self._text.index("1", self._place, self._place + MAX_CODE_ZEROS) - self._place
        return self.fixed(2 * zeros + 1 + order) - (1 << order)

    def signed(self, order: int) -> int:
        folded = self.golomb(order)
        return (folded + 1) // 2 if folded % 2 else -folded // 2
