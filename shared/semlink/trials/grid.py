"""From a specification's fields, series and grid to its points."""

import math
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from pydantic import Field

from semlink.core.config import Config
from semlink.errors import InvalidInputError, validated
from semlink.session.fields import read_fields, refused_by_channel, schemas
from semlink.session.router import channel_fields
from semlink.sources.bits.kind import MAX_PAYLOAD_BYTES
from semlink.trials.labels import place_label
from semlink.trials.spec import MAX_CURVES, MAX_POINTS, Series, TrialSpec

SINGLE_FIELDS = {"seed", "probe", "record", "show_mask"}
"""These belong to one transmission. A trial has one seed, so that its curves meet the same fading."""


class PayloadLength(Config):
    payload_bits: int | None = Field(None, ge=1, le=8 * MAX_PAYLOAD_BYTES)


@dataclass(frozen=True)
class Place:
    curve: str
    x: Any
    fields: dict[str, Any]


def describe(fields: dict[str, Any]) -> str:
    return ", ".join(f"{name}={place_label(name, value)}" for name, value in fields.items())


def expand(spec: TrialSpec) -> tuple[str | None, list[Place]]:
    """The field along the axis, and every point, curve by curve."""
    series = spec.series or [Series()]
    if (count := len(series) * math.prod(map(len, spec.grid.values()))) > MAX_POINTS:
        raise InvalidInputError(f"the series and the grid make {count:,} points; the limit is {MAX_POINTS}")
    shared, defaults = _canonical(spec.fields), _canonical(spec.defaults)
    grid = {name: _axis(name, values) for name, values in spec.grid.items()}
    for name in grid.keys() & shared.keys():
        raise InvalidInputError(f"{name} is in both fields and grid")
    x = _choose_x(spec, grid)
    curves: dict[str, list[Place]] = {}
    for variant in series:
        own = _canonical(variant.model_extra or {})
        for name in grid.keys() & own.keys():
            raise InvalidInputError(f"{name} is in both a series and the grid")
        dropped = (variant.model_extra or {}).keys() - own.keys()
        crossed = [name for name in grid if name != x and name not in dropped]
        for values in product(*(grid[name] for name in crossed)):
            chosen = dict(zip(crossed, values, strict=True))
            curve = ", ".join(filter(None, [variant.name or describe(own), describe(chosen)])) or "default"
            if curve in curves:
                raise InvalidInputError(f"two curves are both called {curve}; give each series its own name")
            curves[curve] = []
            for at in grid[x] if x else [None]:
                fields = shared | own | chosen | ({x: at} if x else {})
                fields = {name: value for name, value in fields.items() if name not in dropped}
                curves[curve].append(Place(curve, at, fields))
    if len(curves) > MAX_CURVES:
        raise InvalidInputError(f"the trial has {len(curves)} curves; the limit is {MAX_CURVES}")
    places = [place for places in curves.values() for place in places]
    defaults = _one_channel([defaults | place.fields for place in places]) | defaults
    return x, [replace(place, fields=_with_defaults(place.fields, defaults)) for place in places]


def _one_channel(points: list[dict[str, Any]]) -> dict[str, Any]:
    """Each waveform has its own default channel, whose effect would pass for the waveform's."""
    waveforms = {fields.get("waveform", "ofdm") for fields in points}
    return {"channel": channel_fields({"waveform": "none"}).channel} if len(waveforms) > 1 else {}


def _with_defaults(fields: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    unwanted = defaults and refused_by_channel(channel_fields(defaults | fields))
    return {name: value for name, value in defaults.items() if name not in unwanted} | fields


def _canonical(fields: dict[str, Any]) -> dict[str, Any]:
    """The fields as /transmit reads them: `64-QAM` is 64qam, and an empty one is not given."""
    for name in sorted(SINGLE_FIELDS & fields.keys()):
        advice = "; give the trial's own seed" if name == "seed" else ""
        raise InvalidInputError(f"{name} cannot be among the fields of a trial{advice}")
    # TOML and YAML have no other way to read an unquoted switch.
    switches = {name for name, schema in schemas().items() if "on" in schema.get("enum", ())}
    fields = {
        k: ("on" if v else "off") if isinstance(v, bool) and k in switches else v for k, v in fields.items()
    }
    values = read_fields({name: value for name, value in fields.items() if name != "payload_bits"})
    if (length := fields.get("payload_bits")) not in (None, ""):
        values |= validated(PayloadLength, {"payload_bits": length}).model_dump()
    return {name: tidy(values[name]) for name in fields if name in values}


def tidy(value: Any) -> Any:
    """5.0 is 5, as a user would write it."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value


def _axis(name: str, given: list[Any]) -> list[Any]:
    values = [_canonical({name: value}).get(name) for value in given]
    if None in values or len(set(values)) < len(values):
        raise InvalidInputError(f"the grid's {name} has an empty or repeated value")
    return values


def _choose_x(spec: TrialSpec, grid: dict[str, list[Any]]) -> str | None:
    if spec.x is not None and spec.x not in grid:
        raise InvalidInputError("x must be one of the grid's fields")
    preference = {
        name: (len(values) > 1, name == "snr_db", not isinstance(values[0], str))
        for name, values in grid.items()
    }
    return spec.x or max(preference, key=preference.__getitem__, default=None)
