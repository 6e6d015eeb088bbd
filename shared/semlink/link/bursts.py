"""Checks on the bursts of a frame, which the channel and rx both make before they trust one."""

from semlink.arrays import Array, Bits
from semlink.errors import InvalidInputError, TooLargeError
from semlink.link.config import LinkConfig
from semlink.phy.ofdm import SYMBOL_SAMPLES
from semlink.wire.blobs import read_array
from semlink.wire.frames import MAX_FRAME_BYTES, Burst, Frame


def burst_bytes(burst: Burst) -> int:
    """The memory that a burst's slots take as complex values, and its soft bits."""
    held = sum(len(soft.llr) + len(soft.constellations) for soft in burst.held)
    return len(burst.samples or b"") + (8 * burst.bits.num_bits if burst.bits else 0) + held


def check_size(frame: Frame) -> None:
    if sum(map(burst_bytes, frame.bursts)) > MAX_FRAME_BYTES:
        raise TooLargeError(f"a frame holds at most {MAX_FRAME_BYTES // 8:,} samples or bits")


def read_samples(burst: Burst, num_antennas: int, link: LinkConfig) -> Array:
    """complex64 [antennas, n]: a preamble and at least one more block of OFDM symbols."""
    samples = read_array(burst.samples, "<c8", "a burst's samples")
    blocks, rest = divmod(len(samples), num_antennas * link.num_tx * SYMBOL_SAMPLES)
    if rest or blocks < 2:
        raise InvalidInputError(
            f"a burst must be a preamble and whole OFDM symbols of {SYMBOL_SAMPLES} samples"
        )
    return samples.reshape(num_antennas, -1)


def read_bits(burst: Burst) -> Bits:
    if burst.bits is None or not burst.bits.num_bits:
        raise InvalidInputError("each burst of a frame of bits must hold bits")
    return burst.bits.unpack()
