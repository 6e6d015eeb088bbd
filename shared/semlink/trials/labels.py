"""Fields and their values, as axes and tables name them."""

import math
import re
from fractions import Fraction

from semlink.trials.results import Coordinate

COST_AXES = {
    "channel_uses": "Channel uses",
    "total_uses": "Channel uses with pilots",
    "bandwidth_ratio": "Bandwidth ratio",
    "bandwidth_ratio_with_pilots": "Bandwidth ratio with pilots",
    "duration_ms": "Duration (ms)",
}
"""The costs that a plot can have along its x axis."""
MEASURED = "measured_"
"""This prefix tells a measured cost from a field of the same name."""
AXIS_TITLES = {
    "snr_db": "SNR (dB)",
    "bandwidth_ratio": "Bandwidth ratio",
    "crossover": "Crossover probability",
    "budget_bits": "Source bits",
    "num_paths": "Paths",
    "num_pilots": "Pilots",
    "payload_bits": "Payload bits",
    "max_channel_uses": "Channel uses, at most",
    "doppler_hz": "Doppler shift (Hz)",
    "speed_kmh": "Speed (km/h)",
    "quality": "Quality",
    "sir_db": "SIR (dB)",
} | {MEASURED + cost: f"{title}, measured" for cost, title in COST_AXES.items()}
FRACTIONS = {"bandwidth_ratio", "code_rate"}
"""The fields that papers write as 1/16."""
MAX_DENOMINATOR = 1000
SELF_EVIDENT_FIELD = re.compile(r"(?:^|(?<=, ))(?:scheme|profile|channel|modulation|codec|model|allocator)=")


def plain_name(curve: str) -> str:
    """As a paper names it: `codec=hevc` is hevc."""
    return SELF_EVIDENT_FIELD.sub("", curve)


def axis_title(field: str | None) -> str:
    return AXIS_TITLES.get(field or "", field or "")


def place_label(field: str | None, value: Coordinate) -> str:
    if field in FRACTIONS and isinstance(value, float):
        fraction = Fraction(value).limit_denominator(MAX_DENOMINATOR)
        if math.isclose(fraction, value, rel_tol=1e-12) and (fraction.numerator == 1 or len(str(value)) > 8):
            return str(fraction)
    return "" if value is None else str(value)
