"""Superposition coding (Cover, 1972): layers of NR LDPC and QAM share the same slots, at falling powers.

rx decodes the strongest layer with the others as noise, subtracts it, and goes on until a CRC fails. Layer l needs
the SINR γ_l, and is to arrive down to the noise N_l, so from the weakest up its power is P_l = γ_l (N_l + Σ_{j>l} P_j).
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from functools import cache

import numpy as np
from pydantic import Field

from semlink.core.arrays import Array, Bits
from semlink.core.config import Config
from semlink.link.adaptation.rates import FINAL_LOSS, MAX_RATES
from semlink.phy.codes.nr_transport import TransportBlock
from semlink.phy.codes.thresholds import nr_required_information
from semlink.phy.qam import MODULATIONS, SNR_GRID_DB
from semlink.phy.scrambling import pseudo_random_bits
from semlink.radio.config import ModulationName

STEPS = ((18.0, 0.07), (14.5, 0.12), (11.2, 0.2), (9.1, 0.345), (5.0, 0.53), (0.2, 1.0))
"""For each layer: how many dB below the planned SNR it still arrives, and the share of all bits that it completes."""
MAX_BITS = 1 << 17
SHIFT_STEP_DB, NUM_SHIFTS = 0.05, 2000


class Layer(Config):
    num_bits: int = Field(ge=1, le=MAX_BITS)
    modulation: ModulationName
    power: float = Field(gt=0, le=1)

    def coded_bits(self, num_slots: int) -> int:
        return num_slots * MODULATIONS[self.modulation].bits

    def code(self, num_slots: int) -> TransportBlock:
        rate = self.num_bits / self.coded_bits(num_slots)
        return TransportBlock(self.num_bits, rate, MODULATIONS[self.modulation].bits)


def design(num_slots: int, snr_db: float, least_bits: int, useful_bits: int, most_bits: int) -> list[Layer]:
    """The layers that carry the most bits, up to `most_bits`; none if not even `least_bits` fit.

    A first layer of under `useful_bits` is given up. If all the bits fit, the spare power lowers every threshold.
    """
    for first in range(len(STEPS)):
        steps = STEPS[first:]
        least = math.ceil(useful_bits / steps[0][1]) if steps[1:] else least_bits
        if least <= most_bits and _layers(num_slots, snr_db, least, steps):
            return _fullest(num_slots, snr_db, range(least, most_bits + 1), steps)
    return []


def superpose(bits: Bits, layers: Sequence[Layer], num_slots: int) -> Array:
    """The layers' bits, end to end, as complex64 [num_slots] of mean energy about 1."""
    parts = np.split(bits, np.cumsum([layer.num_bits for layer in layers[:-1]], dtype=int))
    return np.sum([_symbols(part, layers, depth, num_slots) for depth, part in enumerate(parts)], axis=0)


def peel(symbols: Array, snr: Array, layers: Sequence[Layer]) -> Bits:
    """The bits of the layers up to the first that fails, by successive interference cancellation."""
    parts, num_slots = [np.empty(0, np.uint8)], len(symbols)
    for depth, layer in enumerate(layers):
        sinr = snr * layer.power / (1 + snr * sum(weaker.power for weaker in layers[depth + 1 :]))
        llr = MODULATIONS[layer.modulation].demap(symbols / math.sqrt(layer.power), sinr)
        bits, intact = layer.code(num_slots).decode([(0, np.where(_scrambler(depth, len(llr)), -llr, llr))])
        if not intact:
            break
        parts.append(bits)
        symbols = symbols - _symbols(bits, layers, depth, num_slots)
    return np.concatenate(parts)


def _symbols(bits: Bits, layers: Sequence[Layer], depth: int, num_slots: int) -> Array:
    layer = layers[depth]
    coded = layer.code(num_slots).encode(bits, layer.coded_bits(num_slots))
    return MODULATIONS[layer.modulation].modulate(coded ^ _scrambler(depth, len(coded))) * math.sqrt(
        layer.power
    )


def _scrambler(depth: int, count: int) -> Bits:
    """Each layer has its own, so that the layers are uncorrelated even where their bits are alike."""
    return pseudo_random_bits(count, f"layer {depth}")


def _fullest(
    num_slots: int, snr_db: float, totals: range, steps: Sequence[tuple[float, float]]
) -> list[Layer]:
    """The first of `totals` must fit."""
    total = totals[bisect_left(totals, True, 1, key=lambda n: not _layers(num_slots, snr_db, n, steps)) - 1]

    def shifted(count: int) -> list[Layer]:
        return _layers(num_slots, snr_db - count * SHIFT_STEP_DB, total, steps)

    layers = shifted(bisect_left(range(NUM_SHIFTS), True, 1, key=lambda count: not shifted(count)) - 1)
    power = sum(layer.power for layer in layers)
    return [layer.model_copy(update={"power": layer.power / power}) for layer in layers]


def _layers(num_slots: int, snr_db: float, total: int, steps: Sequence[tuple[float, float]]) -> list[Layer]:
    """At the least powers that carry `total` bits; none if those add up to more than 1."""
    sizes = np.diff([0, *(round(share * total) for _, share in steps)]).tolist()
    layers: list[Layer] = []
    weaker = 0.0
    for (margin_db, _), num_bits in reversed(list(zip(steps, sizes, strict=True))):
        sinr_db, modulation = min((_required_db(num_bits, num_slots, name), name) for name in MODULATIONS)
        power = 10 ** (sinr_db / 10) * (10 ** ((margin_db - snr_db) / 10) + weaker)
        if (weaker := weaker + power) > 1:
            return []
        layers.insert(0, Layer(num_bits=num_bits, modulation=modulation, power=power))
    return layers


def _required_db(num_bits: int, num_slots: int, modulation: str) -> float:
    """The SNR at which such a block is lost with the chance `FINAL_LOSS`."""
    length = num_slots * MODULATIONS[modulation].bits
    block = TransportBlock(num_bits, num_bits / length)
    graph, size, count = block.codeword.graph, block.codeword.size, block.num_codewords
    if (rate := size * count / length) > MAX_RATES[graph]:
        return math.inf
    information = nr_required_information(graph, size, rate, FINAL_LOSS / count)
    return float(np.interp(information, _information(modulation), SNR_GRID_DB))


@cache
def _information(modulation: str) -> Array:
    return MODULATIONS[modulation].information(SNR_GRID_DB).mean(axis=1)
