"""The hash of a plug-in's code and weights, by which services compare theirs and a trial records them."""

import hashlib
import marshal
import sys
from collections.abc import Mapping
from pathlib import Path
from types import FunctionType

from semlink.core.hashing import file_hash
from semlink.core.settings import current_settings
from semlink.errors import ConflictError, PluginError
from semlink.plugins.loading import plugin_files


def source_file(plugin: type) -> Path | None:
    """The file that defines the class, or None for a class from a notebook or a prompt."""
    name = getattr(sys.modules.get(plugin.__module__), "__file__", None)
    return Path(name).resolve() if name and Path(name).is_file() else None


def companions(file: Path) -> list[Path]:
    """For a file of SEMLINK_PLUGINS_DIR, what it may read: everything there but the other plug-ins."""
    plugins = plugin_files(current_settings().plugins_dir)
    if file not in plugins:
        return []
    return [
        path
        for path in sorted(file.parent.rglob("*"))
        if path.is_file()
        and path not in plugins
        and not any(part.startswith((".", "__pycache__")) for part in path.relative_to(file.parent).parts)
    ]


def fingerprint(plugin: type, weights: tuple[str | Path, ...]) -> str:
    """The SHA-256 of the class's file, its companions, and its `weights`, which are relative to that file."""
    file = source_file(plugin)
    paths = [(file.parent if file else Path()) / name for name in weights]
    if missing := [str(path) for path in paths if not path.is_file()]:
        raise PluginError(f"the weights of {plugin.__name__} are missing: {', '.join(missing)}")
    if file:
        code, paths = b"", [file, *companions(file), *paths]
    else:
        code = marshal.dumps(
            [item.__code__ for item in vars(plugin).values() if isinstance(item, FunctionType)]
        )
    return hashlib.sha256(code + "".join(map(file_hash, dict.fromkeys(paths))).encode()).hexdigest()


def require_same(theirs: Mapping[str, str], ours: Mapping[str, str], peer: str) -> None:
    """Refuse a frame whose sender holds another task, model or plug-in than `peer` does. Keys are `kind:name`."""
    for key in sorted({key for key, _ in theirs.items() ^ ours.items()}):
        kind, _, name = key[:80].partition(":")
        hashes = " and ".join(side.get(key, "none")[:12] for side in (theirs, ours))
        raise ConflictError(
            f"the sender and {peer} hold different versions of the {kind} {name} ({hashes}); "
            "give both the same files, and start a service again after its plug-ins change"
        )
