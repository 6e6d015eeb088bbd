"""Choosing a modulation and a code from the CSI, by the mutual information of a coded bit."""

from functools import lru_cache

from semlink.link.csi.state import ChannelState
from semlink.phy.codes import CODES, Code
from semlink.phy.qam import BPSK, MODULATIONS, Modulation

MARGIN_DB = 0.7
"""Covers the errors of the report and of rx's estimate."""
ROBUST_MARGIN_DB = 3.5
"""For headers and masks, whose loss takes everything else with it."""
RETRY_MARGIN_DB = 2.0
"""Added for each retransmission, which meets the same fade."""


@lru_cache(maxsize=4096)
def _ladder(num_bits: int) -> list[tuple[int, float, Code]]:
    """Coded length, required information and code, shortest first. Long blocks stop at about rate 1/8."""
    codes = [code for name, code in CODES.items() if name.startswith(("ldpc", "polar"))]
    rungs = [(code.coded_length(num_bits), code.required_information(num_bits), code) for code in codes]
    return sorted((rung for rung in rungs if rung[0] <= 9 * num_bits + 2048), key=lambda rung: rung[:2])


def choose_code(information: float, num_bits: int, fixed: str | None = "auto") -> Code:
    """The shortest code that `information` supports, or failing that the strongest."""
    if fixed not in (None, "auto"):
        return CODES[str(fixed)]
    ladder = _ladder(num_bits)
    return next((rung for rung in ladder if rung[1] <= information), min(ladder, key=lambda rung: rung[1]))[2]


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
    for modulation in state.modulations:
        information = state.information(modulation, margin_db)
        chosen = choose_code(information, num_bits, code)
        slots = chosen.coded_length(num_bits) / modulation.bits
        if information >= min(chosen.required_information(num_bits), 1 - 1e-7) and slots < fewest:
            best, fewest = modulation, slots
    return best


def protect(state: ChannelState, num_bits: int, margin_db: float) -> tuple[Modulation, Code]:
    """The modulation and code for a header."""
    modulation = choose_modulation(state, num_bits, margin_db)
    return modulation, choose_code(state.information(modulation, margin_db), num_bits)
