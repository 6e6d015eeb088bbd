"""Channel codes. Each takes blocks of any length, in batches, through the interface of `Code`."""

from fractions import Fraction

import numpy as np

from semlink.phy.codes.base import Code, Uncoded
from semlink.phy.codes.crc import crc as _crc
from semlink.phy.codes.ldpc import LdpcCode
from semlink.phy.codes.neural import NeuralCode
from semlink.phy.codes.nr_ldpc import NrLdpcCode
from semlink.phy.codes.polar import PolarCode
from semlink.phy.codes.thresholds import nr_required_information

__all__ = ["CODES", "Code", "warm_up"]

_LDPC_RATES = ("1/2", "2/3", "3/4", "5/6")
_POLAR_RATES = ("1/32", "1/16", "1/8", "1/6", "1/4", "1/3", *_LDPC_RATES)

CODES: dict[str, Code] = {
    code.name: code
    for code in (
        Uncoded(),
        *(LdpcCode(length, Fraction(rate)) for length in (648, 1296, 1944) for rate in _LDPC_RATES),
        *(PolarCode(Fraction(rate)) for rate in _POLAR_RATES),
        NeuralCode(),
    )
}
"""Headers send a code's position in this table, so new codes go at the end."""


def warm_up() -> None:
    """Compile or load every kernel and graph, so that no request waits for one."""
    bits = np.zeros((1, 32), np.uint8)
    _crc(bits, "crc32")
    for name in ("ldpc-648-1/2", "polar-1/2", "neural"):
        code = CODES[name]
        code.decode(code.encode(bits).astype(np.float32), 32)
        code.required_information(32)
    nr_required_information(2, 32, 0.5, 0.01)
    nr = NrLdpcCode(Fraction(1, 2))
    nr.decode(nr.encode(bits).astype(np.float32), 32)
