"""Fields and their values, as axes and tables name them."""

import math
from fractions import Fraction

from semlink.trials.results import Coordinate

AXIS_TITLES = {
    "snr_db": "SNR (dB)",
    "bandwidth_ratio": "Bandwidth ratio",
    "crossover": "Crossover probability",
    "budget_bits": "Source bits",
    "num_paths": "Paths",
    "num_pilots": "Pilots",
    "payload_bits": "Payload bits",
    "max_channel_uses": "Channel uses, at most",
}
FRACTIONS = {"bandwidth_ratio"}
"""The fields that papers write as 1/16."""
MAX_DENOMINATOR = 1000


def axis_title(field: str | None) -> str:
    return AXIS_TITLES.get(field or "", field or "")


def place_label(field: str | None, value: Coordinate) -> str:
    if field in FRACTIONS and isinstance(value, float):
        fraction = Fraction(value).limit_denominator(MAX_DENOMINATOR)
        if math.isclose(fraction, value, rel_tol=1e-12) and (fraction.numerator == 1 or len(str(value)) > 8):
            return str(fraction)
    return "" if value is None else str(value)
