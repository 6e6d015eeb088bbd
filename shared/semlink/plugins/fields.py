"""Whether a plug-in's own fields can stand beside the built-in ones."""

from typing import Any

from semlink.core.config import Config
from semlink.errors import PluginError

RESERVED = {
    *(
        "image",
        "payload",
        "text",
        "bits",
        "payload_bits",
        "url",
        "scheduler",
        "output",
        "out",
        "file",
        "help",
    ),
    *("json", "name", "dataset", "series", "frames", "errors", "width", "baseline", "x", "save_payload"),
}
"""The sources of /transmit, the keys of a trial, and the commands' own options."""


def check_fields(plugin: Any) -> None:
    """Every field needs a default, and a name that no other owner has. Two schemes may share a name."""
    from semlink.session.fields import names_taken_for  # the table of fields is built from the plug-ins

    if not (isinstance(plugin.Config, type) and issubclass(plugin.Config, Config)):
        raise PluginError(f"the Config of {plugin.title()} must be a subclass of semlink.Config")
    taken = RESERVED | names_taken_for(plugin)
    for name, field in plugin.Config.model_fields.items():
        if name in taken:
            raise PluginError(f"{plugin.title()} cannot have a field {name}: that name is in use")
        if field.is_required():
            raise PluginError(f"{plugin.title()} must give its field {name} a default")
