"""What a trial needs of the user's own: tasks, models and plug-ins."""

import hashlib
import os
import pickle
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from semlink.core.settings import current_settings
from semlink.models.bundles import bundle_folders
from semlink.models.graphs import ARTEFACTS
from semlink.plugins.fingerprints import companions, source_file
from semlink.plugins.loading import plugin_files
from semlink.plugins.registry import Extension
from semlink.session import measuring
from semlink.session.registration import REGISTRIES
from semlink.session.setup import Setup
from semlink.sources.image.tasks import task_folders
from semlink.trials.cluster.classes import pack_class

DIGEST_LENGTH = 16
_IMPORT = uuid.uuid4().hex


def this_process() -> tuple[str, int]:
    return _IMPORT, os.getpid()


@dataclass
class Kit:
    files: dict[str, bytes] = field(default_factory=dict)
    """By their paths under `tasks/`, `bundles/` and `weights/`."""
    plugin_folder: dict[str, bytes] = field(default_factory=dict)
    """The files of SEMLINK_PLUGINS_DIR, by their paths in it."""
    plugins: set[str] = field(default_factory=set)
    """The files to import from that folder."""
    classes: list[tuple[str, bytes]] = field(default_factory=list)
    """The title and the pickle of each plug-in that is not in SEMLINK_PLUGINS_DIR."""
    origin: tuple[str, int] = field(default_factory=this_process)
    """The process that packed it, which has its plug-ins already."""

    @cached_property
    def digest(self) -> str:
        return _digest(self.files, self.plugins_digest, self.classes)

    @cached_property
    def plugins_digest(self) -> str:
        return _digest(self.plugin_folder, sorted(self.plugins))

    def add_plugin(self, plugin: type[Extension]) -> None:
        file, files = source_file(plugin), plugin_files(current_settings().plugins_dir)
        if file and file in files:
            if not self.plugins:  # all of them, since one may import another
                self.plugin_folder = _read(file.parent, [*files, *companions(file)])
            self.plugins.add(file.name)
        else:
            pickled, weights = pack_class(plugin, f"weights/{len(self.classes)}")
            self.classes.append((plugin.title(), pickled))
            self.files |= weights


def _digest(files: dict[str, bytes], *more: object) -> str:
    hashes = {path: hashlib.sha256(data).digest() for path, data in files.items()}
    return hashlib.sha256(pickle.dumps((hashes, more))).hexdigest()[:DIGEST_LENGTH]


def _read(folder: Path, paths: Iterable[Path], prefix: str = "") -> dict[str, bytes]:
    return {prefix + path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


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
                kit.files |= _read(
                    folder, filter(Path.is_file, sorted(folder.glob("[!.]*"))), f"{prefix}/{name}/"
                )
    for registry in REGISTRIES:
        for plugin in registry.plugins():
            if used & plugin.own_fingerprint().keys():
                kit.add_plugin(plugin)
    return kit
