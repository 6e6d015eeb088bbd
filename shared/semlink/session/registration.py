"""Registering a plug-in, whose own fields must be able to stand in the table beside the others."""

from typing import Any

from semlink.core.config import Config
from semlink.errors import PluginError
from semlink.metrics.base import Metric
from semlink.plugins import registry
from semlink.plugins.registry import E, Registry
from semlink.session.fields import REGISTRIES_WITH_FIELDS, names_taken_for
from semlink.sources.inputs import input_kinds
from semlink.sources.kind import KINDS

REGISTRIES: tuple[Registry[Any], ...] = (*REGISTRIES_WITH_FIELDS, Metric.registry)
RESERVED = {
    *("payload_bits", "save_payload", "session", "wait_ms"),
    *("name", "dataset", "series", "frames", "errors", "width", "baseline", "x"),
    *("url", "scheduler", "output", "out", "file", "help", "json"),
}
"""The keys of a trial and of a session, and the commands' own options."""
RECEIVE_NAMES = {"recording", "sent", "data", "meta", "archive", "offset_hz"}
"""These stand beside the inputs of /receive."""
OTHER_PARTS = {"prediction", "features", "link"}
"""What a metric may need of a reply, besides a kind of source."""


def register(extension: type[E]) -> type[E]:
    """Make a scheme, a kind of source, an impairment or a metric known by its `name`. `ImageCodec` has an example."""
    return registry.register(extension, _check)


def _check(plugin: Any) -> None:
    if plugin.registry in REGISTRIES_WITH_FIELDS:
        _check_fields(plugin)
    elif plugin.needs not in (parts := OTHER_PARTS | KINDS.all().keys()):
        raise PluginError(f"{plugin.title()} must have `needs` among {', '.join(sorted(parts))}")


def _check_fields(plugin: Any) -> None:
    """Every field needs a default, and a name that no other owner has. Two schemes may share a name."""
    if not (isinstance(plugin.Config, type) and issubclass(plugin.Config, Config)):
        raise PluginError(f"the Config of {plugin.title()} must be a subclass of semlink.Config")
    taken = RESERVED | names_taken_for(plugin)
    if plugin.registry is KINDS:
        for name in plugin.inputs.keys() & (taken | RECEIVE_NAMES):
            raise PluginError(f"{plugin.title()} cannot have an input {name}: that name is in use")
        taken |= plugin.inputs.keys()
    taken |= input_kinds().keys()
    for name, field in plugin.Config.model_fields.items():
        if name in taken:
            raise PluginError(f"{plugin.title()} cannot have a field {name}: that name is in use")
        if field.is_required():
            raise PluginError(f"{plugin.title()} must give its field {name} a default")
