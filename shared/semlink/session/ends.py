"""One end of the link, built from the link configuration. tx and rx never share a scheme's object."""

import json
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Literal

from semlink.core.config import Config
from semlink.errors import ConflictError, InvalidInputError, PluginError, validated
from semlink.link.csi.timetable import Demand
from semlink.link.framing.packets import PACKET_OVERHEAD_BITS
from semlink.link.segments import SegmentError
from semlink.phy.codes import CODES
from semlink.plugins.fingerprints import require_same
from semlink.plugins.registry import Registry
from semlink.radio.config import CAPACITY
from semlink.schemes.base.context import Context
from semlink.schemes.base.link_config import Budget, LinkConfig
from semlink.schemes.base.packets import PacketScheme
from semlink.schemes.base.scheme import OPTIONAL_FIELDS, PAYLOAD, SCHEMES, Scheme
from semlink.sources.kind import SourceKind
from semlink.sources.source import Source

Side = Literal["tx", "rx"]
KEPT_SCHEMES, KEPT_ENDS = 32, 128
MUST_BE_SET = OPTIONAL_FIELDS - {*Budget.model_fields, "max_side", "task"}
"""The others may be None despite a default: one budget clears the others, `tiles` `max_side`, and `quality` `task`."""


@dataclass(frozen=True, eq=False)
class End:
    scheme: Scheme
    link: LinkConfig
    kinds: tuple[SourceKind, ...]
    """That of the scheme's source, and then that of any payload beside it."""

    @property
    def kind(self) -> SourceKind:
        return self.kinds[0]

    @property
    def task(self) -> Any:
        return self.kind.task

    @cached_property
    def returns(self) -> tuple[str, ...]:
        """The parts of the reply that a transmission fills, but for a payload."""
        return ("prediction",) * (self.task is not None) + self.scheme.returns

    @cached_property
    def rebuilds_source(self) -> bool:
        """Whether rx returns a source, which is scored as a plain guess if it is lost."""
        return self.kind.name in self.scheme.returns

    @cached_property
    def idealisations(self) -> list[str]:
        owners = (self.link, self.kind.config, self.scheme.config)
        return [name for owner in owners for name in owner.idealisations()]

    def context(self, lean_pilots: int | None = None, **known: Any) -> Context:
        link = self.link.with_pilots(lean_pilots)
        return Context(link, channel_uses=link.max_channel_uses, kind=self.kind, **known)

    def demand(self, source: Source) -> Demand:
        """At tx: what the link may know of the source before it sounds."""
        scheme, link = self.scheme, self.link
        is_tuned = scheme.profile != "paper" and link.code != CAPACITY
        if not isinstance(scheme, PacketScheme):
            return Demand(link, False, is_tuned)
        is_adaptive = link.code not in CODES and link.code != CAPACITY
        bits = link.budget_bits and link.budget_bits * scheme.budget_scale(source)
        if scheme.finest_bits_a_pixel and link.height and link.width:
            bits = min(filter(None, (bits, scheme.finest_bits_a_pixel * link.height * link.width)))
        if self.kind.name == PAYLOAD and source.payload is not None:
            bits = len(source.payload) + PACKET_OVERHEAD_BITS
        with self.running("known_bits"):
            return Demand(link, is_adaptive, is_tuned and is_adaptive, scheme.known_bits(source) or bits)

    @contextmanager
    def running(self, action: str) -> Iterator[None]:
        """Name the scheme in whatever goes wrong with it during `action`."""
        with self.scheme.blamed(action):
            try:
                yield
            except SegmentError as error:
                raise PluginError(f"{self.scheme.title()} {error}") from error

    def prepare(self, source: Source) -> None:
        """At tx: refuse a source that the scheme cannot carry, and do what needs no CSI."""
        self.scheme.check_source(source)
        self.kind.prepare(source)

    def reference(self, source: Source) -> Any:
        """At tx: what rx should return."""
        if type(self.scheme).reference is Scheme.reference:
            return source.content(self.kind.name)
        with self.running("reference"):
            return self.scheme.reference(source)

    def size_of(self, content: Any) -> Any:
        with self.kind.blamed("size_of"):
            return self.kind.size_of(content)

    def batch_key(self, source: Source) -> Hashable:
        """Sources that agree on this share a link configuration, and so can go in one batch."""
        return self.size_of(source.parts[self.kind.name]) if self.kind.has_size else None

    def sized_for(self, source: Source) -> "End":
        """At tx: the end whose link has this source's size, and its budget in channel uses."""
        kind = self.kind
        if not (kind.has_size or self.link.bandwidth_ratio):
            return self
        size = self.size_of(self.reference(source))
        with kind.blamed("max_channel_uses"):
            cap = kind.max_channel_uses(size)
        return open_end(self.link.for_size(size, kind.has_size, cap), "tx")

    def is_current(self) -> bool:
        """Whether its task and its bundles are still the ones on disk."""
        if not self.kind.is_current():
            return False
        with self.scheme.blamed("model_hashes"):
            return self.scheme.model_hashes(self.scheme.config).items() <= self.link.fingerprints.items()


def scheme_class(name: str, profile: str) -> type[Scheme]:
    schemes = SCHEMES.all()
    if (key := f"{name}/{profile}") in schemes:
        return schemes[key]
    if any(scheme.name == name for scheme in schemes.values()):
        raise InvalidInputError(f"scheme={name} has no profile={profile}")
    raise ConflictError(f"a service has no scheme {name}; give tx and rx the same plug-ins")


def fingerprints_of(scheme: type[Scheme], values: Config, kind: SourceKind) -> dict[str, str]:
    """The hash of everything that a user may have changed, and that both ends must share."""
    with scheme.blamed("model_hashes"):
        models = scheme.model_hashes(values)
    return scheme.own_fingerprint() | models | kind.fingerprints()


def open_end(link: LinkConfig, side: Side) -> End:
    """Raises if this process cannot honour the link configuration, or holds other files than its sender."""
    if not (end := _open(link, side, Registry.revision)).is_current():
        _open.cache_clear()
        end = _open(link, side, Registry.revision)
    return end


@lru_cache(maxsize=KEPT_ENDS)
def _open(link: LinkConfig, side: Side, _revision: int) -> End:
    scheme = scheme_class(link.scheme, link.profile)
    for name, default in scheme.defaults.items():
        if default is not None and name in MUST_BE_SET and getattr(link, name) is None:
            raise InvalidInputError(f"the link configuration lacks {name}")
    main, *beside = scheme.kinds()
    plugins = {key: value for key, value in link.fingerprints.items() if key.startswith(("scheme:", "kind:"))}
    # Before their fields, which other code may not know.
    require_same(plugins, scheme.own_fingerprint() | main.own_fingerprint(), side)
    values = validated(scheme.Config, link.scheme_fields)
    kind = main.create(link.fields_of_source(main.Config), link.size_of_source(), scheme.returns_kind(main))
    require_same(link.fingerprints, fingerprints_of(scheme, values, kind), side)
    models = {key: value for key, value in link.fingerprints.items() if not key.startswith("task:")}
    kinds = (kind, *(other.create({}, None, scheme.returns_kind(other)) for other in beside))
    end = End(_scheme(scheme, json.dumps([link.scheme_fields, models]), side), link, kinds)
    with end.running("check"):
        end.scheme.check(link)
    return end


@lru_cache(maxsize=KEPT_SCHEMES)
def _scheme(scheme: type[Scheme], fields_and_models: str, _side: Side) -> Scheme:
    return scheme.create(validated(scheme.Config, json.loads(fields_and_models)[0]))
