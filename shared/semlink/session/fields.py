"""The table of /transmit's fields, derived from their owners. The commands, OpenAPI and the console read it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import Field, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from semlink.channel.impairment import IMPAIRMENTS
from semlink.channel.motion import MotionFields
from semlink.channel.spec import CHANNELS, CHANNELS_BY_WAVEFORM, PLAIN_CHANNELS, ChannelFields
from semlink.core.config import Config, Neutral, plain
from semlink.errors import InvalidInputError, explain
from semlink.plugins import loading
from semlink.plugins.registry import Registry
from semlink.radio.config import Radio
from semlink.radio.numerology import Numerology
from semlink.schemes.base.link_config import LINK_OWNERS, LinkConfig
from semlink.schemes.base.scheme import OPTIONAL_FIELDS, SCHEMES, Scheme
from semlink.sources.kind import KINDS

MINUS_SIGNS = str.maketrans("\N{MINUS SIGN}\N{EN DASH}", "--")
"""What a number brings along when it is copied from a paper."""
OFDM_RADIO_FIELDS = {"sync", "estimator"}


class RequestFields(Config):
    """What chooses the scheme, and what the reply holds."""

    scheme: str | None = Field(
        None, description="By default semantic, carrier, bits, array or speech, by what is sent."
    )
    profile: str | None = Field(
        None, description="tuned is semlink's best; paper is the scheme as published."
    )
    seed: int | None = Field(None, ge=0, lt=1 << 63, description="Fixes the result; fresh when not given.")
    metrics: str = Field(
        "", max_length=500, description="Costly metrics to measure too, with commas between them."
    )
    probe: bool = Field(False, description="Add the constellation and the channel's response to the reply.")
    record: bool = Field(False, description="Add the sent and received waveforms to the reply, as SigMF.")


FIXED_OWNERS = (RequestFields, ChannelFields, MotionFields, *LINK_OWNERS)
REGISTRIES_WITH_FIELDS: tuple[Registry[Any], ...] = (KINDS, IMPAIRMENTS, SCHEMES)
"""Each of their classes owns the fields of its `Config`."""


@dataclass(frozen=True, eq=False)
class OwnedField:
    name: str
    owner: type[Config]
    choices: tuple[str, ...] = ()
    """The values, for a field whose type does not list them."""

    @property
    def info(self) -> FieldInfo:
        return self.owner.model_fields[self.name]

    @cached_property
    def schema(self) -> dict[str, Any]:
        """Its JSON schema, as that of a value that is given."""
        whole = _schema_of(self.owner)
        schema = dict(whole["properties"][self.name])
        schema |= schema.pop("anyOf", [{}])[0]
        schema |= whole.get("$defs", {}).get(schema.pop("$ref", "").rpartition("/")[2], {})
        return {"default": None} | schema | ({"enum": list(self.choices)} if self.choices else {})

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        annotation: Any = Annotated[self.info.annotation, *self.info.metadata, None]
        return TypeAdapter(annotation, config={"allow_inf_nan": False})

    @cached_property
    def _names(self) -> dict[str, str]:
        return {plain(name): name for name in self.choices or _literals(self.info.annotation)}

    def read(self, value: Any) -> Any:
        """The value as its owner takes it: `64-QAM` is 64qam, and `−5` is -5."""
        if isinstance(value, str):
            value = self._names.get(plain(value), value)
            if self.schema.get("type") in ("integer", "number"):
                value = value.strip().translate(MINUS_SIGNS)
        if self._names and value not in list(self._names.values()):
            failures = "".join(f"; {failure}" for failure in loading.failures) * (self.name == "scheme")
            raise InvalidInputError(
                f"{self.name}: must be one of {', '.join(self._names.values())}{failures}"
            )
        try:
            return self._adapter.validate_python(value)
        except ValidationError as error:
            raise InvalidInputError(
                explain([fault | {"loc": [self.name]} for fault in error.errors()])
            ) from error

    def is_neutral(self, value: Any) -> bool:
        """Whether the value asks for nothing, so that it can be honoured everywhere."""
        marks = [mark.value for mark in self.info.metadata if isinstance(mark, Neutral)]
        return value in marks or (self.info.default == 0 and value == 0)


@lru_cache(maxsize=256)
def _schema_of(owner: type[Config]) -> dict[str, Any]:
    return owner.model_json_schema()


def _literals(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return (
            list(get_args(annotation)) if all(isinstance(name, str) for name in get_args(annotation)) else []
        )
    return [name for part in get_args(annotation) for name in _literals(part)]


def table() -> Mapping[str, list[OwnedField]]:
    """Every field by name. Only a name that schemes share has more than one owner."""
    for registry in REGISTRIES_WITH_FIELDS:
        registry.all()  # the first call registers the classes
    return _table(Registry.revision)


@lru_cache(maxsize=1)
def _table(_revision: int) -> dict[str, list[OwnedField]]:
    schemes = SCHEMES.all().values()
    choices = {
        "scheme": tuple(dict.fromkeys(scheme.name for scheme in schemes)),
        "profile": tuple(dict.fromkeys(["tuned", *(scheme.profile for scheme in schemes)])),
    }
    fields: dict[str, list[OwnedField]] = {}
    owners: list[type[Config]] = [*FIXED_OWNERS, *(kind.Config for kind in _classes_with_fields())]
    for owner in dict.fromkeys(owners):
        for name in owner.model_fields:
            fields.setdefault(name, []).append(OwnedField(name, owner, choices.get(name, ())))
    return fields


def _classes_with_fields() -> list[Any]:
    return [kind for registry in REGISTRIES_WITH_FIELDS for kind in registry.all().values()]


def schemas() -> dict[str, dict[str, Any]]:
    """Each field's JSON schema. Where schemes share a name, it is the first one's, with the choices of all."""
    return {name: owned[0].schema | _all_choices(owned) for name, owned in table().items()}


def _all_choices(owned: list[OwnedField]) -> dict[str, Any]:
    menus = [field.schema.get("enum") for field in owned]
    if not all(menus) or all(menu == menus[0] for menu in menus):
        return {}
    names = {scheme.Config: scheme.name for scheme in SCHEMES.all().values()}
    by_scheme = {names[field.owner]: field.schema for field in owned}
    each = (f"for {name}: {', '.join(map(str, schema['enum']))}" for name, schema in by_scheme.items())
    return {
        "enum": list(dict.fromkeys(value for field in owned for value in field.schema["enum"])),
        "default": None,
        "description": f"Its choices and default depend on the scheme; {'; '.join(each)}.",
    }


def read_fields(fields: Mapping[str, Any], owner: type[Config] | None = None) -> dict[str, Any]:
    """The fields that are given, each checked by itself. An empty one is not given.

    A name that schemes share is read as `owner` reads it or, failing that, as the first that takes the value.
    """
    known, values = table(), {}
    if unknown := [str(name)[:40] for name in fields if name not in known]:
        causes = [f"{name}: is not a known field" for name in unknown[:5]]
        raise InvalidInputError("; ".join(causes + loading.failures))
    for name, value in fields.items():
        if value is not None and str(value).strip():
            values[name] = _read_as_any(
                [field for field in known[name] if field.owner is owner] or known[name], value
            )
    return values


def _read_as_any(candidates: list[OwnedField], value: Any) -> Any:
    try:
        return candidates[0].read(value)
    except InvalidInputError:
        if len(candidates) == 1:
            raise
    return _read_as_any(candidates[1:], value)


def _names_of(kinds: Iterable[Any]) -> set[str]:
    return {name for kind in kinds for name in kind.Config.model_fields}


def refused_by_scheme(scheme: type[Scheme]) -> set[str]:
    others = OPTIONAL_FIELDS | _names_of([*SCHEMES.all().values(), *KINDS.all().values()]) | {"packet_loss"}
    of_its_kind = _names_of(scheme.kinds()) - OPTIONAL_FIELDS
    own = {*scheme.defaults, *_names_of([scheme]), *of_its_kind, *["packet_loss"] * scheme.erasable}
    return others - own


def refused_by_channel(paths: ChannelFields) -> set[str]:
    """It depends on the channel's name and on `waveform`."""
    known = set().union(*CHANNELS.values(), *PLAIN_CHANNELS.values())
    refused = known - CHANNELS_BY_WAVEFORM[paths.waveform][paths.channel]
    if paths.has_waveform:
        return refused
    refused |= {*Numerology.model_fields, "probe", "record", *_names_of(IMPAIRMENTS.all().values())}
    return refused | ({*Radio.model_fields, "modulation"} if paths.medium == "bits" else OFDM_RADIO_FIELDS)


def names_taken_for(plugin: Any) -> set[str]:
    """The names that a new plug-in's fields may not have. Only schemes may share a name."""
    rivals = [
        kind
        for kind in _classes_with_fields()
        if kind.title() != plugin.title() and not (kind.registry is plugin.registry is SCHEMES)
    ]
    return {name for owner in (*FIXED_OWNERS, LinkConfig) for name in owner.model_fields} | _names_of(rivals)
