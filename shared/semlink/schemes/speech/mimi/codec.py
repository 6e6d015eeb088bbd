"""Mimi in packets of one length, each a stream of its own frames.

If losses are expected, each also holds a coarser copy of another packet's frames.
"""

import math

import numpy as np

from semlink.core.arrays import Array, Bits
from semlink.core.decoded import Decoded
from semlink.link.framing.packets import PACKET_OVERHEAD_BITS, Packet
from semlink.link.framing.readout import MAX_PACKET_BITS
from semlink.schemes.speech.codec import Arrival, SpeechCodec, frames_of
from semlink.schemes.speech.mimi import networks
from semlink.schemes.speech.mimi.quantiser import MISSING
from semlink.schemes.speech.mimi.stream import OWN_WEIGHT, Stream, no_codes
from semlink.schemes.speech.mimi.tokens import analyse, synthesise

MAX_COPY_WEIGHT = 1024


class Mimi(SpeechCodec):
    @property
    def num_frames(self) -> int:
        return math.ceil(self.num_samples(networks.RATE_HZ) / networks.FRAME_SAMPLES)

    def streams(self, count: int) -> list[Stream]:
        """The clip's frames, shared among so many. A copy gets about √`expected_loss` of its frame's codebooks."""
        places, loss = np.arange(self.num_frames), self.config.expected_loss
        own = [places[frames_of(index, count)] for index in range(count)]
        if not loss or count == 1:
            return list(map(Stream, own))
        weight = min(round(OWN_WEIGHT / math.sqrt(loss)), MAX_COPY_WEIGHT)
        return [Stream(frames, own[(index + count // 2) % count], weight) for index, frames in enumerate(own)]

    def encode(self, clip: Array, budget_bits: int) -> list[Packet]:
        streams = self._packet_streams()
        length = min(
            budget_bits // len(streams) - PACKET_OVERHEAD_BITS,
            max(stream.total_bits for stream in streams),
            MAX_PACKET_BITS,
        )
        if length < max(stream.num_bits(1) for stream in streams):
            return []
        tokens = analyse(clip, self.size.sample_rate_hz)
        return [
            Packet(stream.write(tokens, length), side_bits=length - stream.source_bits(tokens, length))
            for stream in streams
        ]

    def decode(self, packets: dict[int, tuple[Bits, bool]]) -> Decoded:
        streams = self._packet_streams()
        return self.play(
            [
                (streams[index], bits)
                for index, (bits, intact) in packets.items()
                if intact and index < len(streams)
            ]
        )

    def play(self, arrived: list[tuple[Stream, Bits]]) -> Decoded:
        """Decode the clip from the streams that arrived, each with as many of its first bits as did."""
        codes = no_codes(self.num_frames)
        levels = [stream.read(bits, codes) for stream, bits in arrived if stream.num_codes(len(bits)) > 0]
        if not levels:
            return Decoded()
        depths = (codes != MISSING).sum(axis=1)
        arrival = Arrival(concealed=(depths == 0).mean(), codebooks=depths.mean())
        return self.as_decoded(synthesise(codes, levels[0]), networks.RATE_HZ, arrival)

    def _packet_streams(self) -> list[Stream]:
        least = min(2, self.num_frames) if self.config.expected_loss else 1
        return self.streams(max(self.num_packets(self.num_frames), least))
