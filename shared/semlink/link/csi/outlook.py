"""What a CSI report adds for a channel that is not still and clean. Its bytes follow the taps.

    has moved (1 bit) | seems jammed (1) | the share of slots that pulses erase (7)
    has a forecast (1) | the Doppler (8) | the likely SNR (10) | the sure SNR's distance below it (8)
    has interference (1) | for each subcarrier, the step in its noise from the last one's, in whole dB

A step is a signed exp-Golomb code.
"""

from dataclasses import dataclass

import numpy as np

from semlink.core.arrays import Array

ERASED_STEPS = 128
DOPPLER_STEPS_PER_OCTAVE = 6
"""Counted down from one cycle a sample."""
LOWEST_SNR_DB, SNR_STEP_DB = -50.0, 0.125
FORECAST_WIDTHS = (8, 10, 8)
MAX_NOISE_DB = 100


@dataclass(frozen=True)
class Motion:
    doppler: float
    """In cycles a sample."""
    likely_snr_db: float
    """The SNR of the flat channel that carries as much as the fade will, in half of its futures."""
    fade_margin_db: float
    """How much lower that SNR is in nearly the worst of them."""


@dataclass(frozen=True)
class Outlook:
    has_moved: bool = False
    seems_jammed: bool = False
    """Each of these is a sign that only a survey would measure well."""
    erased: float = 0.0
    motion: Motion | None = None
    noise_db: Array | None = None
    """How far interference raises each subcarrier's noise."""

    def to_bytes(self) -> bytes:
        bits = (
            _field(self.has_moved, 1)
            + _field(self.seems_jammed, 1)
            + _field(np.ceil(self.erased * ERASED_STEPS), 7)
        )
        bits += _field(self.motion is not None, 1)
        if motion := self.motion:
            levels = (
                -DOPPLER_STEPS_PER_OCTAVE * np.log2(motion.doppler),
                (motion.likely_snr_db - LOWEST_SNR_DB) / SNR_STEP_DB,
                motion.fade_margin_db / SNR_STEP_DB,
            )
            bits += "".join(map(_field, levels, FORECAST_WIDTHS))
        bits += _field(self.noise_db is not None, 1)
        if self.noise_db is not None:
            steps = np.diff(np.rint(self.noise_db.clip(0, MAX_NOISE_DB)).astype(int), prepend=0).tolist()
            codes = (f"{2 * abs(step) - (step > 0) + 1:b}" for step in steps)
            bits += "".join(code.zfill(2 * len(code) - 1) for code in codes)
        count = -(-len(bits) // 8)
        return int(bits.ljust(8 * count, "0"), 2).to_bytes(count)

    @classmethod
    def from_bytes(cls, content: bytes, size: int) -> "Outlook | None":
        """None if `to_bytes` cannot have made them for a band of `size` subcarriers."""
        reader = _Reader(f"{int.from_bytes(content):0{8 * len(content)}b}")
        try:
            moved, jammed = bool(reader.take(1)), bool(reader.take(1))
            erased, motion, noise_db = reader.take(7) / ERASED_STEPS, None, None
            if reader.take(1):
                doppler, likely, margin = map(reader.take, FORECAST_WIDTHS)
                motion = Motion(
                    2 ** (-doppler / DOPPLER_STEPS_PER_OCTAVE),
                    LOWEST_SNR_DB + likely * SNR_STEP_DB,
                    margin * SNR_STEP_DB,
                )
            if reader.take(1):
                noise_db = np.cumsum([reader.take_step() for _ in range(size)])
        except ValueError:
            return None
        if noise_db is not None and not 0 <= noise_db.min() <= noise_db.max() <= MAX_NOISE_DB:
            return None
        padding = reader.bits[reader.place :]
        return None if len(padding) >= 8 or "1" in padding else cls(moved, jammed, erased, motion, noise_db)


def _field(value: float, width: int) -> str:
    return f"{min(max(round(float(value)), 0), 2**width - 1):0{width}b}"


@dataclass
class _Reader:
    """Raises a ValueError past the end."""

    bits: str
    place: int = 0

    def take(self, width: int) -> int:
        self.place += width
        if self.place > len(self.bits):
            raise ValueError("the outlook is cut short")
        return int(self.bits[self.place - width : self.place], 2)

    def take_step(self) -> int:
        zeros = self.bits.index("1", self.place, self.place + 9) - self.place
        unsigned = self.take(2 * zeros + 1) - 1
        return (unsigned + 1) // 2 if unsigned % 2 else -unsigned // 2
