"""The scale of analog symbols, as a header carries it.

tx divides the symbols by a scale that is rounded up to a step, and rx multiplies by the same. So rounding costs
a little power, and causes no gain error.
"""

import math
from dataclasses import dataclass

from semlink.core.arrays import Bits, pack, unpack
from semlink.link.segments import Protection, SegmentError

SHORT_BURST_USES = 4096
"""In a burst shorter than this, the channel uses that `SHORT` saves are worth more than the power that it loses."""


@dataclass(frozen=True)
class ScaleFormat:
    """A scale in `bits` bits, in equal steps of its logarithm, and the protection of the header that holds it."""

    bits: int
    protection: Protection
    octaves: int = 64
    """Scales run from 2⁻³² to 2³² by default."""

    def write(self, energy: float) -> Bits:
        """The least scale that brings symbols of this mean energy to at most 1."""
        steps = math.log2(energy) / 2 * self._steps_an_octave if energy else -math.inf
        if steps > self._step_of_one - 1:
            raise SegmentError(f"gave symbols of mean energy {energy:.3g}, which is too large to scale")
        step = self._step_of_one + math.ceil(max(steps, -self._step_of_one))
        return unpack(step.to_bytes(8))[-self.bits :]

    def read(self, header: Bits) -> float:
        """The scale with which `header` starts."""
        step = int.from_bytes(pack(header[: self.bits])) >> -self.bits % 8
        return 2 ** ((step - self._step_of_one) / self._steps_an_octave)

    @property
    def _steps_an_octave(self) -> float:
        return (1 << self.bits) / self.octaves

    @property
    def _step_of_one(self) -> int:
        return 1 << self.bits - 1


LONG = ScaleFormat(14, Protection())
"""Rounding costs at most 0.024 dB of power."""
SHORT = ScaleFormat(11, Protection(check_bits=8))
"""Rounding costs at most 0.19 dB. Its 19 bits are the most for which the polar code adds CRC-6, not CRC-11."""
WIDE = ScaleFormat(14, Protection(), octaves=224)
"""For a source in any unit: from 2⁻¹¹² to 2¹¹², at a cost of at most 0.083 dB. Nothing clips a wrong scale's
result, so the CRC is the long one."""
FREE = ScaleFormat(32, Protection(), octaves=WIDE.octaves)
"""For the plain channel, where a header costs nothing: as exact as a float32."""
