"""Fields and their values, as axes and tables name them."""

import math
import re
from collections.abc import Collection, Iterable
from fractions import Fraction

from semlink.errors import InvalidInputError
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
    "num_tx": "Transmit antennas",
    "num_rx": "Receive antennas",
    "num_streams": "Streams",
    "antenna_correlation": "Antenna correlation",
    "payload_bits": "Payload bits",
    "max_channel_uses": "Channel uses, at most",
    "uses_per_word": "Channel uses a word",
    "uses_per_second": "Channel uses a second",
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


def find_curve(curves: Collection[str], name: str) -> str | None:
    """By its name, or by its plain name if no other has that."""
    named = [name] if name in curves else [curve for curve in curves if plain_name(curve) == name]
    return named[0] if len(named) == 1 else None


def axis_title(field: str | None) -> str:
    return AXIS_TITLES.get(field or "", field or "")


def place_label(field: str | None, value: Coordinate) -> str:
    if field in FRACTIONS and isinstance(value, float):
        fraction = Fraction(value).limit_denominator(MAX_DENOMINATOR)
        if math.isclose(fraction, value, rel_tol=1e-12) and (fraction.numerator == 1 or len(str(value)) > 8):
            return str(fraction)
    return "" if value is None else str(value)


def choose_place(
    field: str | None, swept: Iterable[Coordinate], given: str | None, argument: str
) -> Coordinate:
    """The swept value that is `given`, by its label or as a number; by default the middle one."""
    places = list(dict.fromkeys(swept))
    if given is None:
        return places[(len(places) - 1) // 2]
    for place in places:
        if given in (place_label(field, place), str(place)) or (
            isinstance(place, int) and given == f"{place}.0"
        ):
            return place
    labels = ", ".join(place_label(field, place) for place in places)
    raise InvalidInputError(
        f"{argument} must be one of {labels}" if field else f"{argument} needs a swept field"
    )
