"""The baseline G.711: μ-law samples of 8 bits at 8 kHz. Each sample is a frame, so a lost one is interpolated."""

import math

import numpy as np

from semlink.core.arrays import Array, Bits, pack, unpack
from semlink.core.decoded import Decoded
from semlink.core.memo import Remembered
from semlink.link.framing.packets import PACKET_OVERHEAD_BITS, Packet
from semlink.link.framing.readout import MAX_PACKET_BITS
from semlink.schemes.speech.codec import Arrival, SpeechCodec, frames_of
from semlink.sources.audio.resampling import resample

RATE_HZ, SAMPLE_BITS = 8000, 8
FULL_SCALE, BIAS = 1 << 13, 33
"""Of the standard's linear samples. With the bias, each segment spans an octave."""
MAX_DURATION_S = 260
"""A longer clip takes more than the 2²⁴ bits that one transmission holds."""
LEAST_CORRELATION = 0.1
"""Of neighbouring samples' magnitudes. Damaged packets with less are taken for noise."""


def compress(samples: Array) -> Array:
    """Samples of full scale 1 to μ-law bytes: the inverse of sign | segment (3 bits) | step (4)."""
    biased = np.minimum(np.abs(samples).clip(max=1) * FULL_SCALE + BIAS, FULL_SCALE - 1).astype(np.int16)
    segment = np.frexp(biased)[1] - 6
    return ~((samples < 0) << 7 | segment << 4 | biased >> segment + 1 & 15).astype(np.uint8)


def expand(codes: Array) -> Array:
    """μ-law bytes to samples, float32."""
    word = np.arange(255, -1, -1)
    magnitude = ((2 * (word & 15) + BIAS) << (word >> 4 & 7)) - BIAS
    return (np.where(word >> 7, -magnitude, magnitude) / FULL_SCALE).astype(np.float32)[codes]


class G711(SpeechCodec):
    @property
    def _count(self) -> int:
        length = self.num_samples(RATE_HZ)
        return max(self.num_packets(length), math.ceil(length * SAMPLE_BITS / MAX_PACKET_BITS))

    @property
    def _padded_length(self) -> int:
        """Packets of one length share an entry in the link's header."""
        return math.ceil(self.num_samples(RATE_HZ) / self._count) * self._count

    def encode(self, clip: Array, budget_bits: int) -> list[Packet]:
        count, length = self._count, self._padded_length
        if length * SAMPLE_BITS + count * PACKET_OVERHEAD_BITS > budget_bits:
            return []
        codes = _codes(clip, self.size.sample_rate_hz, length)
        return [Packet(unpack(codes[frames_of(index, count)].tobytes())) for index in range(count)]

    def decode(self, packets: dict[int, tuple[Bits, bool]]) -> Decoded:
        """If most packets are damaged, they are played with their bit errors."""
        count, length = self._count, self._padded_length
        codes, (heard, intact) = np.zeros(length, np.uint8), np.zeros((2, length), bool)
        for index, (bits, is_intact) in packets.items():
            if index < count and len(bits) == length // count * SAMPLE_BITS:
                places = frames_of(index, count)
                codes[places], heard[places], intact[places] = list(pack(bits)), True, is_intact
        usable = heard if intact.mean() < 0.5 and _is_like_speech(codes[heard]) else intact
        if not usable.any():
            return Decoded()
        samples = np.interp(np.arange(length), np.flatnonzero(usable), expand(codes[usable]))
        return self.as_decoded(samples, RATE_HZ, Arrival(concealed=1 - intact.mean()))


@Remembered
def _codes(clip: Array, rate_hz: int, length: int) -> Array:
    samples = resample(clip, rate_hz, RATE_HZ)
    return compress(np.pad(samples, (0, length - len(samples))))


def _is_like_speech(codes: Array) -> bool:
    """A failed decoder leaves a few bit errors, or under shaping nothing but noise."""
    if len(codes) < 2:
        return False
    magnitudes = (codes & 127) - (codes & 127).mean()
    return bool(magnitudes[1:] @ magnitudes[:-1] > LEAST_CORRELATION * (magnitudes @ magnitudes))
