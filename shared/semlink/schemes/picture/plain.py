"""The analog mode with too few channel uses for a digital part: the whole picture's spectrum, and nothing else.

slots:  the picture's contrast, as a phase | the spectrum's largest coefficients
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from semlink.core.arrays import Array
from semlink.link.framing.slots import Observation
from semlink.schemes.picture import values
from semlink.schemes.picture.detail import LEAST_SQUARED_ERROR
from semlink.schemes.picture.spectrum import Spectrum
from semlink.schemes.picture.transform import AXES, BLOCK
from semlink.schemes.picture.values import BitCounts, Estimate, Received
from semlink.sources.image.images import MID_GREY

MIDDLE_CONTRAST, CONTRAST_OCTAVES = 2.0, 2.5
"""Against a usual photograph's, the contrast goes as a phase from so many octaves below the middle to as many above."""
RADIANS_AN_OCTAVE = 0.8 * math.pi / CONTRAST_OCTAVES
"""The rest of the circle keeps noise from turning the least contrast into the most."""
USUAL_OCTAVES, OCTAVES_DEVIATION = -0.4, 0.5
"""Over small training photos."""
ERROR_SHARE = 0.7
"""The filter does best when it is told this share of the expected RMS error, as measured on training photos."""


@dataclass(frozen=True)
class PlainCodec:
    height: int
    width: int
    num_uses: int
    snr: float
    """The linear SNR for which power is shared out."""
    strip: bool = False
    least_phase_uses: int = 0

    def encode(self, picture: Image.Image) -> Array:
        """complex64 [num_uses], of mean energy at most 1."""
        sent = self._spectrum.values((np.asarray(picture, np.float32) - MID_GREY) @ AXES.T)
        contrast = math.sqrt(values.energy(sent) / self._spectrum.usual_sizes.sum()) + values.TINY
        reach = CONTRAST_OCTAVES * bool(self.phase_uses)
        octaves = min(max(math.log2(contrast / MIDDLE_CONTRAST), -reach), reach)
        phase = np.full(self.phase_uses, np.exp(1j * RADIANS_AN_OCTAVE * octaves))
        sent = values.amplified(sent, self._gain(octaves), self._num_values)
        return np.concatenate([phase, values.to_symbols(sent, self._num_values)], dtype=np.complex64)

    def bit_counts(self, picture: Image.Image) -> BitCounts:
        return BitCounts()

    def decode(self, observation: Observation) -> Estimate:
        octaves = _likeliest_octaves(observation[: self.phase_uses])
        received = Received.of(observation[self.phase_uses :]).part(0, len(self._spectrum.usual_sizes))
        planes, squared_error = self._spectrum.estimate(received, self._gain(octaves))
        error = ERROR_SHARE * math.sqrt(max(squared_error, LEAST_SQUARED_ERROR))
        return Estimate(MID_GREY + planes @ AXES, np.full(planes.shape[:2], error, np.float32))

    @property
    def phase_uses(self) -> int:
        """This balances the error in the contrast against the coefficients that its slots could have carried."""
        return max(math.isqrt(self.num_uses) // 2, self.least_phase_uses)

    @property
    def _num_values(self) -> int:
        return 2 * (self.num_uses - self.phase_uses)

    @cached_property
    def _spectrum(self) -> Spectrum:
        return Spectrum(self.height, self.width, self._num_values, BLOCK, self.snr, self.strip)

    def _gain(self, octaves: float) -> float:
        usual = math.sqrt(self._num_values / self._spectrum.usual_sizes.sum())
        return usual / (MIDDLE_CONTRAST * 2**octaves)


def _likeliest_octaves(slots: Observation) -> float:
    """The weaker the slots, the nearer to the usual contrast. With none, tx took the middle one."""
    if not len(slots.symbols):
        return 0
    sureness = 2 * float(slots.snr.sum()) * (RADIANS_AN_OCTAVE * OCTAVES_DEVIATION) ** 2
    return (sureness * values.phase_of(slots) / RADIANS_AN_OCTAVE + USUAL_OCTAVES) / (sureness + 1)
