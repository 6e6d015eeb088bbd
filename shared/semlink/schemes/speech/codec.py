"""What the scheme asks of a speech codec, and how all of them share a clip's frames among packets."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from semlink.core.arrays import Array, Bits
from semlink.core.decoded import Decoded
from semlink.link.framing.packets import PACKET_OVERHEAD_BITS, Packet
from semlink.link.framing.readout import MAX_PACKETS
from semlink.phy.scrambling import golden_stride
from semlink.schemes.speech.config import SpeechConfig
from semlink.sources.audio.kind import AudioSize
from semlink.sources.audio.resampling import resample, resampled_length


@dataclass(frozen=True)
class SpeechCodec(ABC):
    """A codec for clips of one size."""

    config: SpeechConfig
    size: AudioSize

    @abstractmethod
    def encode(self, clip: Array, budget_bits: int) -> list[Packet]:
        """The best that fits, by `budget_of`; nothing if its least rate does not."""

    @abstractmethod
    def decode(self, packets: dict[int, tuple[Bits, bool]]) -> Decoded:
        """By way of `played`, unless nothing can be."""

    def num_samples(self, rate_hz: int) -> int:
        return resampled_length(self.size.shape[0], self.size.sample_rate_hz, rate_hz)

    def num_packets(self, num_frames: int) -> int:
        """The fewest that hold about `packet_ms` each at most."""
        return min(math.ceil(1000 * self.size.duration_s / self.config.packet_ms), num_frames, MAX_PACKETS)

    def played(self, samples: Array, rate_hz: int, concealed: float, codebooks: float = 0) -> Decoded:
        """The clip at its own rate and length. Its `features` hold the other two, for the reply."""
        clip = resample(samples, rate_hz, self.size.sample_rate_hz)[: self.size.shape[0]]
        return Decoded(audio=clip, features=np.array([concealed, codebooks]))


def frames_of(index: int, num_packets: int) -> slice:
    """The frames of one packet. They lie apart, and so do those of packets that follow each other."""
    return slice(index * golden_stride(num_packets) % num_packets, None, num_packets)


def budget_of(packets: list[Packet]) -> int:
    return sum(len(packet.bits) + PACKET_OVERHEAD_BITS for packet in packets)
