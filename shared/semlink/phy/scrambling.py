"""Scrambling, which gives any message unit mean energy, and interleaving, which spreads it over the band."""

import hashlib
import math
from functools import lru_cache

import numba
import numpy as np

from semlink.core.arrays import Array, Bits, unpack
from semlink.phy.kernel_inputs import kernel_input


def pseudo_random_bits(count: int, name: str = "scrambler") -> Bits:
    """The first `count` bits of SHAKE-128 of the name: the same on every machine and in every release."""
    return _shake(int(count).bit_length(), name)[:count]


@lru_cache(maxsize=32)
def _shake(log_count: int, name: str) -> Bits:
    """Only powers of two are kept, as bursts come in all lengths."""
    bits = unpack(hashlib.shake_128(name.encode()).digest(-(-(1 << log_count) // 8)))
    bits.flags.writeable = False
    return bits


def scramble(bits: Bits) -> Bits:
    return bits ^ pseudo_random_bits(len(bits))


def descramble(llr: Array) -> Array:
    return _negate_where(pseudo_random_bits(len(llr)), kernel_input(llr))


@numba.njit(cache=True, nogil=True)
def _negate_where(bits: Bits, values: Array) -> Array:
    result = np.empty_like(values)
    for i in range(len(values)):
        result[i] = -values[i] if bits[i] else values[i]
    return result


@lru_cache(maxsize=1024)
def golden_stride(count: int) -> int:
    """A step of about `count` over the golden ratio that visits every position modulo `count`."""
    stride = int(count * 0.6180339887) | 1
    while math.gcd(stride, count) != 1:
        stride += 2
    return stride


@lru_cache(maxsize=16)
def interleaver(count: int) -> Array:
    """A permutation of `count` positions, in steps of `golden_stride`."""
    return np.arange(count) * golden_stride(count) % count


def interleave(bits: Bits) -> Bits:
    """Bit i goes to position `interleaver(len(bits))[i]`."""
    return _gather(kernel_input(bits), _steps(len(bits), -1))


def deinterleave(llr: Array, count: int) -> Array:
    """The inverse of `interleave`, on the first `count` values."""
    if len(llr) < count:
        raise ValueError(f"{len(llr)} values are too few to deinterleave {count}")
    return _gather(kernel_input(llr), _steps(count, 1))


@lru_cache(maxsize=32)
def _steps(count: int, exponent: int) -> Array:
    """The interleaver, or with an exponent of −1 its inverse."""
    return (np.arange(count) * pow(golden_stride(count), exponent, max(count, 1)) % count).astype(np.uint32)


@numba.njit(cache=True, nogil=True)
def _gather(values: Array, positions: Array) -> Array:
    gathered = np.empty(len(positions), values.dtype)
    for i in range(len(positions)):
        gathered[i] = values[positions[i]]
    return gathered
