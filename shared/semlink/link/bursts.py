"""Checks on the bursts of a frame, which the channel and rx both make before they trust one."""

from semlink.core.arrays import Array, Bits
from semlink.core.blobs import read_array
from semlink.errors import InvalidInputError, TooLargeError
from semlink.link.frames import MAX_FRAME_BYTES, Burst, Frame
from semlink.radio.config import RadioConfig


def burst_bytes(burst: Burst) -> int:
    """The memory that a burst's slots take as complex values, and its soft bits."""
    held = sum(len(soft.llr) + len(soft.constellations) for soft in burst.held)
    return len(burst.samples or b"") + (8 * burst.bits.num_bits if burst.bits else 0) + held


def check_size(frame: Frame) -> None:
    if sum(map(burst_bytes, frame.bursts)) > MAX_FRAME_BYTES:
        raise TooLargeError(f"a frame holds at most {MAX_FRAME_BYTES // 8:,} samples or bits")


def check_length(num_slots: int, depth: int, link: RadioConfig) -> None:
    """Refuse a burst, before it is made, if it would not fit a frame at tx or at rx."""
    symbols = -(-num_slots // (len(link.ofdm.data) * depth)) * depth + 2 * link.num_tx
    samples = symbols * link.ofdm.symbol_samples * max(link.num_tx, link.num_rx)
    if samples > MAX_FRAME_BYTES // 8:
        raise InvalidInputError(
            f"a burst of {num_slots:,} channel uses takes {samples:,} samples with this numerology and these "
            f"antennas, and the limit is {MAX_FRAME_BYTES // 8:,}; send less, or at a higher rate"
        )


def check_depth(num_blocks: int, depth: int, link: RadioConfig) -> None:
    if (num_blocks - 1) * link.num_tx % depth or depth % link.num_tx:
        raise InvalidInputError("a burst's length does not fit its plan's depth")


def read_samples(burst: Burst, num_antennas: int, link: RadioConfig) -> Array:
    """complex64 [antennas, n]: a preamble, at least one more block of OFDM symbols, and a tail of less than one."""
    samples = read_array(burst.samples, "<c8", "a burst's samples")
    length, rest = divmod(len(samples), num_antennas)
    if rest or length < 2 * link.block_samples or length % link.block_samples >= link.ofdm.symbol_samples:
        raise InvalidInputError(
            f"a burst must be a preamble and whole OFDM symbols of {link.ofdm.symbol_samples} samples"
        )
    return samples.reshape(num_antennas, -1)


def read_bits(burst: Burst) -> Bits:
    if burst.bits is None or not burst.bits.num_bits:
        raise InvalidInputError("each burst of a frame of bits must hold bits")
    return burst.bits.unpack()
