"""The CSI report: the band's SNR, and the channel's taps, from which tx works out each subcarrier's.

    mean SNR (10 bits) | its error (5) | decorrelation (3) | moving (1) | the taps' Golomb order (4)
    the number of paths | for each: the gap in delay since the last, then I and Q for each antenna pair
    padding to a whole byte | the outlook, if the channel is not still and clean | CRC-16

Numbers without a width are exp-Golomb codes. The taps have a total energy of 1, in steps of 1/64.

Where tx precodes streams, it needs the weak eigenmodes too. The steps are then finer with more antennas and at a higher
SNR, and the decorrelation goes as its square root.
"""

import binascii
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numba import njit

from semlink.core.arrays import Array
from semlink.link.csi.outlook import LOWEST_SNR_DB, SNR_STEP_DB, Outlook
from semlink.phy.batches import TINY, item_sum, power

LEAST_ERROR_DB, ERROR_STEPS_PER_OCTAVE = 0.05, 4
DECORRELATION_STEPS = 8
TAP_STEPS = 64
LEAST_MATRIX_STEPS, MAX_MATRIX_STEPS = 16, 128
"""Of one antenna pair's mean amplitude, at 0 dB and from 18 dB up."""
WIDTHS = (10, 5, 3, 1)
ORDER_BITS, NUM_ORDERS = 4, 8
MAX_CODE_ZEROS = 24
"""An exp-Golomb code that opens with so many zeros is damage."""
CRC_BYTES = 2
_HIGHEST = np.array([2**width - 1 for width in WIDTHS])
_ERRORS_DB = np.array([LEAST_ERROR_DB * 2 ** (n / ERROR_STEPS_PER_OCTAVE) for n in range(2 ** WIDTHS[1])])


@dataclass(frozen=True)
class Reports:
    """What a batch's reports say. Every array but `taps` is [batch]."""

    mean_snr_db: Array
    """Over the used subcarriers, with interference, estimation error and ageing counted as noise."""
    error_db: Array
    """One standard deviation of the difference between that and the level which the data will meet."""
    decorrelation: Array
    """The share of the response that is expected to be new by then, from 0 to 1."""
    moving: Array
    taps: Array
    """Complex, at any scale: [batch, antenna pairs, size]."""
    outlooks: dict[int, Outlook] = field(default_factory=dict)
    """By item, for those that have one."""
    for_streams: bool = False

    def to_bytes(self) -> list[bytes]:
        """Quantise and pack each item's report."""
        fields = np.empty((len(self.taps), len(WIDTHS)))
        fields.T[:] = self.mean_snr_db, self.error_db, self.decorrelation, self.moving
        fields[:, 0] = (fields[:, 0] - LOWEST_SNR_DB) / SNR_STEP_DB
        fields[:, 1] = np.log2(np.maximum(fields[:, 1] / LEAST_ERROR_DB, 1)) * ERROR_STEPS_PER_OCTAVE
        fields[:, 2] = (
            np.sqrt(fields[:, 2]) * _HIGHEST[2] if self.for_streams else fields[:, 2] * DECORRELATION_STEPS
        )
        levels = np.fmin(np.fmax(np.rint(fields), 0), _HIGHEST).astype(np.int64)
        step = np.sqrt(item_sum(power(self.taps)) + TINY) / self._tap_steps()
        scaled = np.ascontiguousarray(self.taps / step[:, None, None])
        steps = np.rint(scaled.view(scaled.real.dtype)).astype(np.int16).reshape(*scaled.shape, 2)
        rows, lengths = _pack(levels, steps)
        contents = [row[:length].tobytes() for row, length in zip(rows, lengths.tolist(), strict=True)]
        for item, outlook in self.outlooks.items():
            contents[item] += outlook.to_bytes()
        return [content + _crc(content) for content in contents]

    def _tap_steps(self) -> Array | int:
        if not self.for_streams:
            return TAP_STEPS
        steps = LEAST_MATRIX_STEPS * 10 ** (self.mean_snr_db.clip(0, 100) / 20)
        return np.minimum(steps, MAX_MATRIX_STEPS) * self.taps.shape[1] ** 0.5

    @classmethod
    def from_bytes(
        cls, blobs: Sequence[bytes], pairs: int, size: int, for_streams: bool = False
    ) -> tuple["Reports", Array]:
        """The reports, with their taps in quantiser steps, and which of them are intact: bool [batch]."""
        contents = [b[:-CRC_BYTES] if _crc(b[:-CRC_BYTES]) == b[-CRC_BYTES:] else b"" for b in blobs]
        lengths = np.array([len(content) for content in contents], np.int64)
        levels, taps, ends = _unpack(np.frombuffer(b"".join(contents), np.uint8), lengths, pairs, size)
        intact, outlooks = ends <= lengths, {}
        for item in np.flatnonzero(ends < lengths).tolist():
            if outlook := Outlook.from_bytes(contents[item][ends[item] :], size):
                outlooks[item] = outlook
            intact[item] = outlook is not None
        snr, error, decorrelation, moving = levels.T
        snr_db = LOWEST_SNR_DB + snr * SNR_STEP_DB
        decorrelation = (
            (decorrelation / _HIGHEST[2]) ** 2 if for_streams else decorrelation / DECORRELATION_STEPS
        )
        return cls(snr_db, _ERRORS_DB[error], decorrelation, moving > 0, taps, outlooks, for_streams), intact


def _crc(content: bytes) -> bytes:
    return binascii.crc_hqx(content, 0xFFFF).to_bytes(CRC_BYTES)


@njit(cache=True, nogil=True)
def _pack(levels: Array, steps: Array) -> tuple[Array, Array]:
    """int64 [batch, 4] and int16 [batch, pairs, size, I/Q] → each item's bytes as a row, and how many they are."""
    batch, pairs, size, _ = steps.shape
    # A tap's code has at most 23 bits, and a count's or a gap's under 64.
    rows = np.empty((batch, 16 + size * (8 + 6 * pairs)), np.uint8)
    lengths, delays = np.empty(batch, np.int64), np.empty(size, np.int64)
    unsigned = np.empty((size, 2 * pairs), np.int64)
    for item in range(batch):
        row, count = rows[item], 0
        for delay in range(size):
            nonzero = 0
            for column in range(2 * pairs):
                value = np.int64(steps[item, column >> 1, delay, column & 1])
                unsigned[count, column] = 2 * abs(value) - (value > 0)
                nonzero += value != 0
            delays[count] = delay
            count += nonzero != 0
        costs = np.zeros(NUM_ORDERS, np.int64)
        for value in unsigned[:count].ravel():
            for order in range(NUM_ORDERS):
                costs[order] += _golomb_bits(value, order)
        order, place = int(costs.argmin()), 0
        for column, width in enumerate(WIDTHS):
            place = _put(row, place, levels[item, column], width)
        place = _put_golomb(row, _put(row, place, order, ORDER_BITS), count, 0)
        for path in range(count):
            place = _put_golomb(row, place, delays[path] - (delays[path - 1] + 1 if path else 0), 0)
            for value in unsigned[path]:
                place = _put_golomb(row, place, value, order)
        lengths[item] = (place + 7) >> 3
    return rows, lengths


@njit(cache=True, nogil=True)
def _unpack(content: Array, lengths: Array, pairs: int, size: int) -> tuple[Array, Array, Array]:
    """The inverse of `_pack`, from the items' bytes end to end, with complex taps.

    Also returns the bytes that each item's taps end within, which is more than it has if it does not parse.
    """
    levels = np.zeros((len(lengths), len(WIDTHS)), np.int64)
    taps, ends = np.zeros((len(lengths), pairs, size), np.complex128), np.zeros(len(lengths), np.int64)
    start = 0
    for item, length in enumerate(lengths):
        row, place, delay = content[start : start + length], 0, -1
        start += length
        for column, width in enumerate(WIDTHS):
            levels[item, column], place = _get(row, place, width)
        order, place = _get(row, place, ORDER_BITS)
        count, place = _get_golomb(row, place, 0)
        for _ in range(count):
            gap, place = _get_golomb(row, place, 0)
            delay += 1 + gap
            if delay >= size or place > 8 * length:
                break
            for pair in range(pairs):
                real, place = _get_golomb(row, place, order)
                imag, place = _get_golomb(row, place, order)
                taps[item, pair, delay] = complex(_signed(real), _signed(imag))
        ends[item] = (place + 7) >> 3 if delay < size else length + 1
    return levels, taps, ends


@njit(cache=True, nogil=True)
def _put(row: Array, place: int, value: int, width: int) -> int:
    """Write `width` bits from bit `place` on, and return the place after them. A byte is cleared when begun."""
    for shift in range(width - 1, -1, -1):
        row[place >> 3] = (row[place >> 3] if place & 7 else 0) | (value >> shift & 1) << (7 - (place & 7))
        place += 1
    return place


@njit(cache=True, nogil=True)
def _get(row: Array, place: int, width: int) -> tuple[int, int]:
    """The value of `width` bits, and the place after them. Bits past the row's end read as 0."""
    value = 0
    for bit in range(place, place + width):
        value = 2 * value + (row[bit >> 3] >> (7 - (bit & 7)) & 1 if bit < 8 * len(row) else 0)
    return value, place + width


@njit(cache=True, nogil=True)
def _golomb_bits(value: int, order: int) -> int:
    zeros = 0
    while (value + (1 << order)) >> (order + zeros + 1):
        zeros += 1
    return 2 * zeros + 1 + order


@njit(cache=True, nogil=True)
def _put_golomb(row: Array, place: int, value: int, order: int) -> int:
    return _put(row, place, value + (1 << order), _golomb_bits(value, order))


@njit(cache=True, nogil=True)
def _get_golomb(row: Array, place: int, order: int) -> tuple[int, int]:
    """Like `_get`. A code that is too long gives a place past the row's end."""
    for zeros in range(MAX_CODE_ZEROS):
        if _get(row, place + zeros, 1)[0]:
            value, place = _get(row, place + zeros, zeros + 1 + order)
            return value - (1 << order), place
    return 0, 8 * len(row) + 1


@njit(cache=True, nogil=True)
def _signed(unsigned: int) -> int:
    """0, 1, 2, 3, 4 … → 0, 1, −1, 2, −2 …"""
    return (unsigned + 1) // 2 if unsigned % 2 else -unsigned // 2
