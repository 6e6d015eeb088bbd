"""One end of the link, built from the link configuration. tx and rx never share a scheme's object."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from semlink.core.config import Config
from semlink.errors import ConflictError, InvalidInputError, PluginError, validated
from semlink.link.segments import SegmentError
from semlink.plugins.fingerprints import require_same
from semlink.schemes.base.context import Context
from semlink.schemes.base.link_config import Budget, LinkConfig
from semlink.schemes.base.scheme import SCHEMES, Scheme, returns_of
from semlink.sources.image.tasks import Task, load_task

Side = Literal["tx", "rx"]
KEPT_SCHEMES = 32
MAY_BE_UNSET = {*Budget.model_fields, "max_side"}
"""One budget displaces the others' defaults, and `tiles` that of `max_side`."""


@dataclass(frozen=True)
class End:
    scheme: Scheme
    link: LinkConfig
    task: Task | None

    @property
    def returns(self) -> tuple[str, ...]:
        return returns_of(self.scheme, self.link)

    @property
    def idealisations(self) -> list[str]:
        return self.link.idealisations() + self.scheme.config.idealisations()

    def context(self, **known: Any) -> Context:
        return Context(self.link, channel_uses=self.link.max_channel_uses, chosen_task=self.task, **known)

    @contextmanager
    def running(self, action: str) -> Iterator[None]:
        """Name the scheme in whatever goes wrong with it during `action`."""
        with self.scheme.blamed(action):
            try:
                yield
            except SegmentError as error:
                raise PluginError(f"{self.scheme.title()} {error}") from error


def scheme_class(name: str, profile: str) -> type[Scheme]:
    schemes = SCHEMES.all()
    if (key := f"{name}/{profile}") in schemes:
        return schemes[key]
    if any(scheme.name == name for scheme in schemes.values()):
        raise InvalidInputError(f"scheme={name} has no profile={profile}")
    raise ConflictError(f"a service has no scheme {name}; give tx and rx the same plug-ins")


def fingerprints_of(scheme: type[Scheme], values: Config, task: Task | None) -> dict[str, str]:
    """The hash of everything that a user may have changed, and that both ends must share."""
    with scheme.blamed("model_hashes"):
        models = scheme.model_hashes(values)
    return scheme.own_fingerprint() | models | ({f"task:{task.name}": task.hash} if task else {})


def open_end(link: LinkConfig, side: Side) -> End:
    """Raises if this process cannot honour the link configuration, or holds other files than its sender."""
    kind = scheme_class(link.scheme, link.profile)
    for name, default in kind.defaults.items():
        if default is not None and name not in MAY_BE_UNSET and getattr(link, name) is None:
            raise InvalidInputError(f"the link configuration lacks {name}")
    plugins = {key: value for key, value in link.fingerprints.items() if key.startswith("scheme:")}
    require_same(plugins, kind.own_fingerprint(), side)  # before its fields, which other code may not know
    values = validated(kind.Config, link.scheme_fields)
    task = load_task(link.task) if link.task else None
    require_same(link.fingerprints, fingerprints_of(kind, values, task), side)
    models = {key: value for key, value in link.fingerprints.items() if not key.startswith("task:")}
    end = End(_scheme(kind, json.dumps([link.scheme_fields, models]), side), link, task)
    with end.running("check"):
        end.scheme.check(link)
    return end


@lru_cache(maxsize=KEPT_SCHEMES)
def _scheme(kind: type[Scheme], fields_and_models: str, _side: Side) -> Scheme:
    return kind.create(validated(kind.Config, json.loads(fields_and_models)[0]))
