"""The marker that goes before each burst of a recording, so that rx can find the burst and learn its length.

    chirp | header | training, which ends in the link's sounding

All of it is OFDM symbols of the link's numerology. A frequency offset only moves a chirp's correlation peak, so one
filter finds it at any offset. The training then tells the offset from the delay. The header is an ordinary burst of
one polar codeword in QPSK:

    the burst's blocks (18 bits) | its order (20) | its plan's id (24) | CRC-16
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from semlink.core.arrays import Array, from_bits, to_bits
from semlink.link.csi import sounding
from semlink.link.csi.state import read_reports
from semlink.link.framing.plan import Plan
from semlink.link.framing.slots import to_symbols
from semlink.link.ofdm import streams
from semlink.phy.codes.crc import crc
from semlink.phy.codes.polar import decode_codewords, encode_codewords
from semlink.phy.qam import MODULATIONS
from semlink.phy.scrambling import deinterleave, descramble, interleave, pseudo_random_bits
from semlink.radio.config import RadioConfig

CHIRP_SLOTS, HEADER_SLOTS, TRAINING_SLOTS = 1024, 1536, 1024
"""With these the marker is heard down to about −9 dB."""
LONG_PART_SAMPLES, LEAST_SLOTS = 1 << 14, 128
"""Between very wide guards, a part that has `LEAST_SLOTS` grows no longer than this."""
LEAST_CHIRP_BLOCKS, LEAST_TRAINING_BLOCKS = 2, 4
WIDTHS = (18, 20, 24)
ORDERS, PLAN_IDS = 1 << WIDTHS[1], 1 << WIDTHS[2]
CHECK_BITS = 16
QPSK = MODULATIONS["qpsk"]


@dataclass(frozen=True)
class Header:
    num_blocks: int
    """Of the burst, with its preamble."""
    order: int
    """Rises from each burst of a transmission to the next."""
    plan_id: int


class Marker:
    """The marker of one numerology and number of transmit antennas. Lengths and places are in samples."""

    def __init__(self, link: RadioConfig) -> None:
        self.link = link.model_copy(update={"single_carrier": False, "estimator": "preamble"})
        self.ofdm = ofdm = link.ofdm
        (self.state,), self.plan = read_reports([b""], self.link, 1), Plan(depth=link.block_symbols)
        """The header goes on one stream, without CSI."""
        self.chirp_length = self._blocks(CHIRP_SLOTS, len(ofdm.used), LEAST_CHIRP_BLOCKS) * link.block_samples
        self._header_blocks = self._blocks(HEADER_SLOTS, len(ofdm.data), 1)
        self._training_blocks = self._blocks(TRAINING_SLOTS, len(ofdm.used), LEAST_TRAINING_BLOCKS)
        self.training_start = self.chirp_length + (1 + self._header_blocks) * link.block_samples
        self.length = self.training_start + self._training_blocks * link.block_samples

    def _blocks(self, slots: int, width: int, least: int) -> int:
        link = self.link
        wanted, needed = (-(-count // (width * link.block_symbols)) for count in (slots, LEAST_SLOTS))
        return max(min(wanted, LONG_PART_SAMPLES // link.block_samples), needed, least)

    @cached_property
    def chirp(self) -> Array:
        """Sweeps the used band once, upwards. What is sent is the nearest OFDM signal, as `_chirp_grid` has it."""
        times, ofdm = np.arange(self.chirp_length), self.ofdm
        lowest, highest = np.sort(ofdm.frequencies[ofdm.used])[[0, -1]] + [-0.5, 0.5]
        cycles = (lowest + (highest - lowest) * times / (2 * self.chirp_length)) * times / ofdm.size
        return np.exp(2j * np.pi * cycles).astype(np.complex64)

    @cached_property
    def _chirp_grid(self) -> Array:
        """Each further antenna's is late by two more resolvable delays, so that they cannot cancel."""
        ofdm, num_tx = self.ofdm, self.link.num_tx
        delayed = [
            np.roll(self.chirp, 2 * antenna * ofdm.size // len(ofdm.used)) for antenna in range(num_tx)
        ]
        return ofdm.to_grid(np.stack(delayed)) * ofdm.occupied * (len(ofdm.used) / ofdm.size / num_tx) ** 0.5

    @cached_property
    def training(self) -> Array:
        """The known values of each block: [blocks, size]."""
        ofdm, count = self.ofdm, self._training_blocks - sounding.SOUNDING_BLOCKS
        values = QPSK.modulate(pseudo_random_bits(2 * count * ofdm.size, "training").copy())
        return np.vstack([values.reshape(count, -1) * ofdm.occupied, sounding.known_symbols(ofdm)])

    @cached_property
    def training_samples(self) -> Array:
        """[tx, n]"""
        return self.ofdm.to_samples(sounding.spread(self.training, self.link.num_tx))

    def samples(self, header: Header) -> Array:
        """complex64 [tx, length]"""
        values = (header.num_blocks, header.order, header.plan_id)
        fields = np.concatenate([to_bits(value, width) for value, width in zip(values, WIDTHS, strict=True)])
        link, data = self.link, self.ofdm.data
        num_bits = QPSK.bits * self._header_blocks * link.block_symbols * len(data)
        coded = encode_codewords(np.append(fields, crc(fields, "crc16"))[None], num_bits)[0]
        slots = to_symbols(interleave(coded), QPSK)
        burst = streams.modulate(slots[None], [self.state], self.plan, link)[0]
        parts = [self.ofdm.to_samples(self._chirp_grid), burst, self.training_samples]
        return np.hstack(parts).astype(np.complex64)

    def before(self, burst: Array, order: int, plan_id: int) -> Array:
        """The marker for a burst's [tx, n] samples."""
        return self.samples(Header(burst.shape[1] // self.link.block_samples, order, plan_id))


def read_header(symbols: Array, snr: Array) -> Header | None:
    """From the header's equalised slots. None if its CRC fails."""
    llr = descramble(QPSK.demap(symbols, snr))
    bits = decode_codewords(deinterleave(llr, len(llr))[None], sum(WIDTHS) + CHECK_BITS)[0]
    *fields, check = np.split(bits, np.cumsum(WIDTHS))
    if not np.array_equal(crc(bits[:-CHECK_BITS], "crc16"), check):
        return None
    return Header(*(int(from_bits(field, len(field))[0]) for field in fields))


@lru_cache(maxsize=8)
def marker_of(link: RadioConfig) -> Marker:
    return Marker(link)
