"""What the scheme asks of a speech codec, and how all of them share a clip's frames among packets."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from semlink.core.arrays import Array, Bits
from semlink.core.decoded import Decoded
from semlink.link.framing.packets import PACKET_OVERHEAD_BITS, Packet
from semlink.link.framing.readout import MAX_PACKETS
from semlink.phy.scrambling import golden_stride
from semlink.schemes.speech.config import SpeechConfig
from semlink.sources.audio.kind import AudioSize
from semlink.sources.audio.resampling import resample, resampled_length


class Arrival(NamedTuple):
    """What rx notes for the reply. It goes as `Decoded.features`, the numbers that a scheme's `reply_parts` gets.

    The defaults are those of a lost clip.
    """

    concealed: float = 1.0
    """The share of the frames that did not arrive intact."""
    codebooks: float = 0.0
    """Mimi's, on average over the frames."""

    @classmethod
    def of(cls, decoded: Decoded) -> "Arrival":
        return cls() if decoded.features is None else cls(*decoded.features.tolist())


@dataclass(frozen=True)
class SpeechCodec(ABC):
    """A codec for clips of one size."""

    config: SpeechConfig
    size: AudioSize

    @abstractmethod
    def encode(self, clip: Array, budget_bits: int) -> list[Packet]:
        """Packets at the highest rate whose `budget_of` fits; none if its least rate does not."""

    @abstractmethod
    def decode(self, packets: dict[int, tuple[Bits, bool]]) -> Decoded:
        """The result of `as_decoded`, or an empty `Decoded` if no frame arrived."""

    def num_samples(self, rate_hz: int) -> int:
        return resampled_length(self.size.shape[0], self.size.sample_rate_hz, rate_hz)

    def num_packets(self, num_frames: int) -> int:
        """The fewest that hold about `packet_ms` each at most."""
        return min(math.ceil(1000 * self.size.duration_s / self.config.packet_ms), num_frames, MAX_PACKETS)

    def as_decoded(self, samples: Array, rate_hz: int, arrival: Arrival) -> Decoded:
        """The codec's output, at the clip's own rate and length."""
        clip = resample(samples, rate_hz, self.size.sample_rate_hz)[: self.size.shape[0]]
        return Decoded(audio=clip, features=np.array(arrival))


def frames_of(index: int, num_packets: int) -> slice:
    """The frames of one packet. They lie apart, and so do those of packets that follow each other."""
    return slice(index * golden_stride(num_packets) % num_packets, None, num_packets)


def budget_of(packets: list[Packet]) -> int:
    """The bits that they take of `budget_bits`."""
    return sum(len(packet.bits) + PACKET_OVERHEAD_BITS for packet in packets)
