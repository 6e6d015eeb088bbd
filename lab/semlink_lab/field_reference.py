"""Writes docs/fields.md from the owners of the fields: `make docs`."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any

from semlink.channel.impairment import IMPAIRMENTS
from semlink.channel.spec import CHANNELS
from semlink.core.config import Config
from semlink.schemes.base.scheme import SCHEMES, Scheme
from semlink.session.fields import FIXED_OWNERS, table
from semlink.sources.inputs import ranked

INTRODUCTION = """# Fields

The fields of [`/transmit`](api.md), `semlink.transmit`, the commands and trials.
`make docs` writes this page from the code.
"""
IMPAIRMENTS_INTRODUCTION = """## Impairments

Each is off when not given. [Their formulas](radio.md#impairments) fix the signs.
[Interference](radio.md#interference) has a section of its own.
"""
SCHEMES_INTRODUCTION = """## Schemes

Of the Coding, Budget and Content fields, a scheme takes only those named here, with its default in brackets.
"""


def _value(value: Any) -> str:
    if isinstance(value, bool):
        return f"`{str(value).lower()}`"
    if isinstance(value, int | float):
        return f"{int(value):,}" if value == int(value) else f"{value:g}"
    return "" if value in (None, "") else f"`{value}`"


def _values(schema: dict[str, Any]) -> str:
    if names := schema.get("enum"):
        return ", ".join(map(_value, names))
    if schema.get("type") == "boolean":
        return "`true`, `false`"
    bounds = {"minimum": "from", "exclusiveMinimum": "above", "maximum": "up to", "exclusiveMaximum": "below"}
    return ", ".join(f"{word} {_value(schema[key])}" for key, word in bounds.items() if key in schema)


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _fields(owners: Iterable[type[Config]]) -> str:
    schemas = {
        field.name: field.schema
        for owner in owners
        for owned in table().values()
        for field in owned
        if field.owner is owner
    }
    rows = (
        [f"`{name}`", _values(s), _value(s["default"]), s.get("description", "")]
        for name, s in schemas.items()
    )
    return _table(["Field", "Values", "Default", "Meaning"], rows)


def _scheme(scheme: type[Scheme]) -> str:
    def default(name: str, value: Any) -> str:
        shown = (
            str(Fraction(value).limit_denominator()) if name == "bandwidth_ratio" and value else _value(value)
        )
        return f"`{name}`" + (f" ({shown})" if shown else "")

    honoured = [default(*pair) for pair in scheme.defaults.items()] + ["`packet_loss`"] * scheme.erasable
    text = f"### `{scheme.name}`, `profile={scheme.profile}`\n\n{scheme.summary()} It honours {', '.join(honoured)}.\n"
    return text + (f"\n{_fields([scheme.Config])}" if scheme.Config.model_fields else "")


def page() -> str:
    sections = [INTRODUCTION]
    owners: list[type[Config]] = [*FIXED_OWNERS, *(kind.Config for kind in ranked())]
    for owner in (owner for owner in dict.fromkeys(owners) if owner.model_fields):
        title, summary = owner.__name__.removesuffix("Fields"), (owner.__doc__ or "").partition("\n")[0]
        sections.append(f"## {title}\n\n{summary}\n\n{_fields([owner])}")
    by_fields: dict[str, list[str]] = {}
    for name, honoured in CHANNELS.items():
        by_fields.setdefault(", ".join(map(_value, sorted(honoured))), []).append(_value(name))
    rows = ([", ".join(names), honoured] for honoured, names in by_fields.items())
    sections.append(f"## What each channel honours\n\n{_table(['Channel', 'Fields'], rows)}")
    impairments = _fields(kind.Config for _, kind in sorted(IMPAIRMENTS.all().items()))
    sections += [IMPAIRMENTS_INTRODUCTION, impairments, SCHEMES_INTRODUCTION]
    return "\n".join(sections + [_scheme(scheme) for _, scheme in sorted(SCHEMES.all().items())])


if __name__ == "__main__":
    print(page(), end="")
