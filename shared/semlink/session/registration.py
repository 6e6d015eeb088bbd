"""Registering a plug-in, whose own fields must be able to stand in the table beside the others."""

from typing import Any

from semlink.core.config import Config
from semlink.errors import PluginError
from semlink.metrics.base import Metric
from semlink.plugins import registry
from semlink.plugins.registry import E, Registry
from semlink.session.fields import REGISTRIES_WITH_FIELDS, names_taken_for

REGISTRIES: tuple[Registry[Any], ...] = (*REGISTRIES_WITH_FIELDS, Metric.registry)
RESERVED = {
    *("image", "payload", "text", "bits", "payload_bits", "save_payload"),
    *("name", "dataset", "series", "frames", "errors", "width", "baseline", "x"),
    *("url", "scheduler", "output", "out", "file", "help", "json"),
}
"""The sources of /transmit, the keys of a trial, and the commands' own options."""


def register(extension: type[E]) -> type[E]:
    """Make a scheme, an impairment or a metric known by its `name`. `ImageCodec` has an example."""
    return registry.register(extension, _check_fields)


def _check_fields(plugin: Any) -> None:
    """Every field needs a default, and a name that no other owner has. Two schemes may share a name."""
    if plugin.registry not in REGISTRIES_WITH_FIELDS:
        return
    if not (isinstance(plugin.Config, type) and issubclass(plugin.Config, Config)):
        raise PluginError(f"the Config of {plugin.title()} must be a subclass of semlink.Config")
    taken = RESERVED | names_taken_for(plugin)
    for name, field in plugin.Config.model_fields.items():
        if name in taken:
            raise PluginError(f"{plugin.title()} cannot have a field {name}: that name is in use")
        if field.is_required():
            raise PluginError(f"{plugin.title()} must give its field {name} a default")
