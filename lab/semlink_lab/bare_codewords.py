"""Error rates of bare codewords against Eb/N0: a code and a modulation over AWGN, with no OFDM, header or CRC."""

import copy
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy.stats import binomtest

from semlink.channel.fading import ebn0_to_snr_db
from semlink.core.arrays import Array, Bits
from semlink.core.randomness import complex_normal
from semlink.errors import InvalidInputError
from semlink.phy import constellations
from semlink.phy.codes import CODES, Code
from semlink.phy.codes.ldpc import LdpcCode
from semlink.phy.codes.nr_ldpc import NrLdpcCode
from semlink.phy.qam import Modulation
from semlink.phy.scrambling import interleaver

MAX_CODED_BITS = 1 << 22
BATCH_BITS = 1 << 19
"""About how many coded bits are simulated at once."""


@dataclass(frozen=True)
class ErrorRates:
    ebn0_db: float
    snr_db: float
    """Es/N0, of a complex symbol."""
    frames: int
    frame_errors: int
    fer: float
    fer_low: float
    fer_high: float
    """The 95% interval, by Clopper and Pearson's rule."""
    bit_errors: int
    ber: float


def find_code(name: str, iterations: int | None = None, min_sum: bool = False) -> Code:
    """A code of `CODES`, or `nr-ldpc-R` for any rate R, such as 1/2, 0.85 or 948/1024."""
    name = name.strip().lower()
    if name.startswith("nr-ldpc-"):
        try:
            code: Code = NrLdpcCode(Fraction(name.removeprefix("nr-ldpc-")))
        except (ValueError, ZeroDivisionError) as error:
            raise InvalidInputError(f"{name} needs a rate between 0 and 1, as in nr-ldpc-1/2") from error
    elif name in CODES:
        code = copy.copy(CODES[name])
    else:
        raise InvalidInputError(f"the code must be nr-ldpc-RATE or one of {', '.join(CODES)}, not {name}")
    if iterations is not None:
        if not isinstance(code, LdpcCode | NrLdpcCode):
            raise InvalidInputError(f"iterations are for LDPC codes, not {name}")
        code.max_iterations = iterations
    if min_sum:
        if not isinstance(code, LdpcCode):
            raise InvalidInputError(f"min-sum is for the 802.11n codes, not {name}")
        code.min_sum = True
    return code


def measure(
    code: Code, num_bits: int, modulation: Modulation, ebn0_db: float, errors: int, max_frames: int, seed: int
) -> ErrorRates:
    """Send random blocks of `num_bits`, in batches, until `errors` of them have failed or `max_frames` are sent."""
    if (length := code.coded_length(num_bits)) > MAX_CODED_BITS:
        raise InvalidInputError(
            f"a block may have up to {MAX_CODED_BITS:,} coded bits, and this has {length:,}"
        )
    snr_db = float(ebn0_to_snr_db(ebn0_db, modulation.bits * num_bits / length))
    rng = np.random.Generator(np.random.SFC64(seed))
    frames = frame_errors = bit_errors = 0
    while frames < max_frames and frame_errors < errors:
        count = min(-(-BATCH_BITS // length), max_frames - frames)
        bits = np.unpackbits(
            rng.integers(0, 256, (count, -(-num_bits // 8)), np.uint8), axis=1, count=num_bits
        )
        wrong = np.count_nonzero(
            code.decode(_llrs(code.encode(bits), modulation, snr_db, rng), num_bits) != bits, 1
        )
        frames, frame_errors = frames + count, frame_errors + int(np.count_nonzero(wrong))
        bit_errors += int(wrong.sum())
    low, high = binomtest(frame_errors, frames).proportion_ci()
    ber = bit_errors / (frames * num_bits)
    return ErrorRates(
        ebn0_db, snr_db, frames, frame_errors, frame_errors / frames, low, high, bit_errors, ber
    )


def _llrs(coded: Bits, modulation: Modulation, snr_db: float, rng: np.random.Generator) -> Array:
    """Exact LLRs after interleaving, mapping and noise. Symbols run on from one block to the next."""
    snr = 10 ** (snr_db / 10)
    if modulation.bits <= 2:  # each bit has an axis to itself, and so needs no interleaver or constellation
        mean = np.float32(4 * snr / modulation.bits)
        return mean * (1 - 2 * coded.view(np.int8)) + (2 * mean) ** 0.5 * rng.standard_normal(
            coded.shape, np.float32
        )
    order = interleaver(coded.shape[1])
    bits = np.resize(coded.take(order, axis=1), (1, modulation.num_symbols(coded.size) * modulation.bits))
    slots = np.full(bits.size // modulation.bits, constellations.constellation(modulation), np.uint8)
    symbols = constellations.modulate(bits, slots) + complex_normal(rng, (1, len(slots)), 1 / snr)
    llr = constellations.demap(symbols, np.array(snr), slots)[0, : coded.size].reshape(coded.shape)
    return llr.take(np.argsort(order), axis=1)
