"""The baseline Opus (RFC 6716) by libopus: VBR at full complexity, in frames of 60 ms, with no container.

packet:  the clip's packets − 1 (12 bits) | w (4) | its frames
frame:   its bytes after the TOC byte (w bits) | 1 and a new TOC byte, or 0 for the same | those bytes
"""

import math
from functools import cached_property
from types import ModuleType

import numpy as np

from semlink.core.arrays import Array, Bits, from_bits, pack, to_bits, unpack
from semlink.core.cancellation import stop_if_abandoned
from semlink.core.decoded import Decoded
from semlink.core.memo import Remembered
from semlink.errors import UnavailableError
from semlink.link.framing.packets import INDEX_BITS, Packet
from semlink.link.framing.readout import MAX_PACKET_BITS
from semlink.schemes.speech.codec import Arrival, SpeechCodec, budget_of, frames_of
from semlink.sources.audio.resampling import resample

RATES_HZ = (8000, 12_000, 16_000, 24_000, 48_000)
FRAME_MS = 60
"""The longest that SILK codes as one. Longer ones are these joined, and do worse at low rates."""
DELAY_MS = 6.5
LEAST_BIT_RATE, BIT_RATE_STEP, NUM_STEPS = 4000, 1.01, 419
"""The targets that are tried, up to 256 kb/s. A lower one saves no bits, until libopus sends only empty frames."""
MAX_VOIP_BIT_RATE = 12_000
"""Up to here, speech scores best in libopus's VoIP mode; above, in its audio mode, which has no high-pass filter."""
WIDTH_BITS = 4


class Opus(SpeechCodec):
    @cached_property
    def rate_hz(self) -> int:
        return next(rate_hz for rate_hz in RATES_HZ if rate_hz >= self.size.sample_rate_hz)

    @property
    def frame_samples(self) -> int:
        return self.rate_hz * FRAME_MS // 1000

    @property
    def delay(self) -> int:
        return round(self.rate_hz * DELAY_MS / 1000)

    @property
    def num_frames(self) -> int:
        return math.ceil((self.num_samples(self.rate_hz) + self.delay) / self.frame_samples)

    def encode(self, clip: Array, budget_bits: int) -> list[Packet]:
        """Search the target bit rates for the highest that fits, in few passes of the encoder.

        Each try moves by as many steps as the last one missed the budget, and at least by `stride`, which doubles
        until one target is known to fit and another to be too long. A try that would leave those bounds bisects them.
        """
        fits, too_long, best = -1, NUM_STEPS, []
        step = _steps_in(budget_bits / self.size.duration_s / LEAST_BIT_RATE)
        stride = 1
        while fits + 1 < too_long:
            step = min(max(step, fits + 1), too_long - 1)
            packets = _packets(clip, self, step)
            miss = _steps_in(budget_bits / budget_of(packets))
            if miss >= 0:
                fits, best, step = step, packets, step + max(miss, stride)
            else:
                too_long, step = step, step + min(miss, -stride)
            if fits >= 0 and too_long < NUM_STEPS and not fits < step < too_long:
                step = (fits + too_long) // 2
            stride *= 2 if fits < 0 or too_long == NUM_STEPS else 1
        return list(best)

    def compress(self, clip: Array, bit_rate: int) -> list[bytes]:
        """libopus's packet for each frame."""
        opus, is_voip = _library(), bit_rate <= MAX_VOIP_BIT_RATE
        encoder = opus.Encoder(self.rate_hz, 1, opus.APPLICATION_VOIP if is_voip else opus.APPLICATION_AUDIO)
        encoder.bitrate, encoder.complexity, encoder.signal = bit_rate, 10, opus.SIGNAL_VOICE
        encoder.vbr, encoder.vbr_constraint, encoder.dtx = 1, 0, int(is_voip)
        encoder.packet_loss_perc = math.ceil(100 * self.config.expected_loss)
        encoder.inband_fec = int(self.config.expected_loss > 0)
        samples, frames = resample(clip, self.size.sample_rate_hz, self.rate_hz), []
        samples.resize((self.num_frames, self.frame_samples), refcheck=False)
        for frame in samples:
            stop_if_abandoned()
            frames.append(encoder.encode_float(frame.tobytes(), self.frame_samples))
        return frames

    def decode(self, packets: dict[int, tuple[Bits, bool]]) -> Decoded:
        frames: dict[int, bytes] = {}
        for index, (bits, intact) in packets.items():
            if intact:
                frames |= read_packet(bits, index, self.num_frames)
        if not frames:
            return Decoded()
        arrival = Arrival(concealed=1 - len(frames) / self.num_frames)
        return self.as_decoded(self.decompress(frames), self.rate_hz, arrival)

    def decompress(self, frames: dict[int, bytes]) -> Array:
        """libopus rebuilds a missing frame from the next one's in-band FEC, if it has any, and else conceals it."""
        opus = _library()
        decoder = opus.Decoder(self.rate_hz, 1)
        samples = np.zeros((self.num_frames, self.frame_samples), np.float32)
        for number, row in enumerate(samples):
            stop_if_abandoned()
            data = frames.get(number) or frames.get(number + 1, b"")
            try:
                decoded = decoder.decode_float(data, self.frame_samples, number not in frames)
            except opus.OpusError:  # it passed the CRC, and is no Opus
                continue
            row[: len(decoded) // row.itemsize] = np.frombuffer(decoded, np.float32)
        return samples.ravel()[self.delay :]


def write_packet(frames: list[bytes], num_packets: int) -> Packet:
    width = (max(map(len, frames)) - 1).bit_length()
    parts, last_toc = [to_bits(num_packets - 1, INDEX_BITS), to_bits(width, WIDTH_BITS)], None
    for frame in frames:
        is_new, last_toc = frame[0] != last_toc, frame[0]
        parts += [to_bits((len(frame) - 1) << 1 | is_new, width + 1), unpack(frame if is_new else frame[1:])]
    bits = np.concatenate(parts)
    return Packet(bits, side_bits=len(bits) - 8 * sum(len(frame) - 1 for frame in frames))


def read_packet(bits: Bits, index: int, num_frames: int) -> dict[int, bytes]:
    """Its frames by their numbers; none if `write_packet` cannot have made it."""
    position = 0

    def take(count: int) -> Bits:
        nonlocal position
        position += count
        return bits[position - count : position]

    def number(width: int) -> int:
        return int(from_bits(field, width)[0]) if len(field := take(width)) == width > 0 else 0

    num_packets, width, frames, toc = number(INDEX_BITS) + 1, number(WIDTH_BITS), {}, b"\0"
    for place in range(num_frames)[frames_of(index, num_packets)]:
        length = number(width)
        toc = pack(take(8)) if number(1) else toc
        frames[place] = toc + pack(take(8 * length))
    return frames if position == len(bits) and index < num_packets else {}


@Remembered
def _frames(clip: Array, codec: Opus, step: int) -> list[bytes]:
    return codec.compress(clip, round(LEAST_BIT_RATE * BIT_RATE_STEP**step))


def _packets(clip: Array, codec: Opus, step: int) -> list[Packet]:
    frames, count = _frames(clip, codec, step), codec.num_packets(codec.num_frames)
    count = max(count, math.ceil(8 * sum(map(len, frames)) / MAX_PACKET_BITS))
    while True:
        packets = [write_packet(frames[frames_of(index, count)], count) for index in range(count)]
        if (longest := max(len(packet.bits) for packet in packets)) <= MAX_PACKET_BITS:
            return packets
        count = min(math.ceil(count * longest / MAX_PACKET_BITS), len(frames))


def _steps_in(ratio: float) -> int:
    return math.floor(math.log(ratio, BIT_RATE_STEP))


def _library() -> ModuleType:
    try:
        import opuslib_next
    except ImportError as error:
        raise UnavailableError("codec=opus needs libopus: pip install opuslib-next-bundled") from error
    return opuslib_next
