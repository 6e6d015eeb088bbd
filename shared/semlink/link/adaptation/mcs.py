"""Choosing the modulation and coding scheme (MCS) from the CSI, by the mutual information of a coded bit."""

from bisect import bisect_left
from functools import lru_cache

import numpy as np

from semlink.link.csi.state import ChannelState
from semlink.link.framing.plan import Plan
from semlink.phy.codes import CODES, Code
from semlink.phy.qam import BPSK, MODULATIONS, Modulation

MARGIN_DB = 0.7
"""Covers the errors of the report and of rx's estimate."""
ROBUST_MARGIN_DB = 3.5
"""For headers and masks, whose loss takes everything else with it."""
RETRY_MARGIN_DB = 2.0
"""Added for each retransmission, which meets the same fade."""
MAX_EXPANSION, SPARE_BITS = 9, 2048
"""No block has more coded bits than this many a bit, plus these: long blocks stop at about rate 1/8."""
LOSSLESS = 1 - 1e-7
"""A coded bit with this much information is enough for any code."""


@lru_cache(maxsize=4096)
def _ladder(num_bits: int, fixed: str | None) -> list[tuple[int, float, Code]]:
    """Coded length, required information and code: shortest first, and each stronger than the one before."""
    if fixed not in (None, "auto"):
        code = CODES[str(fixed)]
        return [(code.coded_length(num_bits), code.required_information(num_bits), code)]
    codes = [code for name, code in CODES.items() if name.startswith(("ldpc", "polar"))]
    rungs = [(code.coded_length(num_bits), code.required_information(num_bits), code) for code in codes]
    ladder: list[tuple[int, float, Code]] = []
    for rung in sorted(rungs, key=lambda rung: rung[:2]):
        if rung[0] <= MAX_EXPANSION * num_bits + SPARE_BITS and (not ladder or rung[1] < ladder[-1][1]):
            ladder.append(rung)
    return ladder


def _rung(information: float, ladder: list[tuple[int, float, Code]]) -> tuple[int, float, Code]:
    return ladder[bisect_left(ladder, -information, hi=len(ladder) - 1, key=lambda rung: -rung[1])]


def choose_code(information: float, num_bits: int, fixed: str | None = "auto") -> Code:
    """The shortest code that `information` supports, or failing that the strongest."""
    if fixed not in (None, "auto"):
        return CODES[str(fixed)]
    return _rung(information, _ladder(num_bits, "auto"))[2]


def choose_modulation(
    state: ChannelState,
    num_bits: int,
    margin_db: float,
    fixed: str | None = "auto",
    code: str | None = "auto",
) -> Modulation:
    """The modulation that carries a block of `num_bits` in the fewest slots, or BPSK if none can."""
    if fixed not in (None, "auto"):
        return MODULATIONS[str(fixed)]
    best, fewest = BPSK, float("inf")
    ladder = _ladder(num_bits, code)
    for modulation in state.modulations:
        information = state.information(modulation, margin_db)
        length, required, _ = _rung(information, ladder)
        slots = length / modulation.bits
        if information >= min(required, LOSSLESS) and slots < fewest:
            best, fewest = modulation, slots
    return best


def header_plan(state: ChannelState, num_bits: int, check_bits: int, margin_db: float) -> Plan:
    """With the MCS of a header. On the plain channel it needs none, and zeros stand in for its bits."""
    if state.on_plain_channel:
        return Plan(free_header=np.zeros(num_bits, np.uint8))
    modulation = choose_modulation(state, num_bits + check_bits, margin_db)
    code = choose_code(state.information(modulation, margin_db), num_bits + check_bits)
    return Plan(header_modulation=modulation.name, header_code=code.name)
