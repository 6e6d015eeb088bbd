"""What a trial needs of the user's own: tasks, models and plug-ins."""

import hashlib
import os
import pickle
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from semlink.core.settings import Settings
from semlink.metrics import measuring
from semlink.models.bundles import bundle_folders
from semlink.models.graphs import ARTEFACTS
from semlink.plugins.fingerprints import companions, source_file
from semlink.plugins.loading import plugin_files
from semlink.plugins.registry import Extension
from semlink.session.registration import REGISTRIES
from semlink.session.setup import Setup
from semlink.sources.image.tasks import task_folders
from semlink.trials.cluster.classes import pack_class

_IMPORT = uuid.uuid4().hex


def this_process() -> tuple[str, int]:
    return _IMPORT, os.getpid()


@dataclass
class Kit:
    files: dict[str, bytes] = field(default_factory=dict)
    """By their paths under `tasks/`, `bundles/`, `plugins/` and `weights/`."""
    plugins: set[str] = field(default_factory=set)
    """The files to import."""
    classes: list[tuple[str, bytes]] = field(default_factory=list)
    """The title and the pickle of each plug-in that is not in SEMLINK_PLUGINS_DIR."""
    origin: tuple[str, int] = field(default_factory=this_process)
    """The process that packed it, which has all this already."""

    @cached_property
    def digest(self) -> str:
        hashes = {path: hashlib.sha256(data).digest() for path, data in self.files.items()}
        return hashlib.sha256(pickle.dumps((hashes, sorted(self.plugins), self.classes))).hexdigest()

    def add_files(self, prefix: str, folder: Path, paths: Iterable[Path]) -> None:
        for path in paths:
            if (name := f"{prefix}/{path.relative_to(folder).as_posix()}") not in self.files:
                self.files[name] = path.read_bytes()

    def add_plugin(self, plugin: type[Extension]) -> None:
        file, files = source_file(plugin), plugin_files(Settings().plugins_dir)
        if file and file in files:
            self.add_files("plugins", file.parent, [*files, *companions(file)])  # one may import another
            self.plugins.add(f"plugins/{file.name}")
        else:
            pickled, weights = pack_class(plugin, f"weights/{len(self.classes)}")
            self.classes.append((plugin.title(), pickled))
            self.files |= weights


def pack(setups: Iterable[Setup]) -> Kit:
    """All that the setups name and semlink does not ship."""
    kit = Kit()
    used = {
        key
        for setup in setups
        for key in (
            *setup.link.fingerprints,
            *setup.channel.fingerprints,
            *measuring.fingerprints(setup.metrics),
        )
    }
    for kind, prefix, folders in (("task", "tasks", task_folders()), ("model", "bundles", bundle_folders())):
        for name, folder in folders.items():
            if f"{kind}:{name}" in used and not folder.is_relative_to(ARTEFACTS):
                kit.add_files(f"{prefix}/{name}", folder, filter(Path.is_file, sorted(folder.glob("[!.]*"))))
    for registry in REGISTRIES:
        for plugin in registry.all().values():
            if plugin.plugin_hash and used & plugin.own_fingerprint().keys():
                kit.add_plugin(plugin)
    return kit
