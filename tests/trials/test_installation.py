"""What a Dask worker does with the kits of trials that take turns, with no cluster."""

import os
import sys

import pytest

import semlink
from semlink.core.settings import current_settings
from semlink.errors import ConflictError, PluginError
from semlink.trials.cluster.installation import Installation
from semlink.trials.cluster.kit import Kit

METRIC = """
import importlib, pickle, sys
from pathlib import Path
import semlink
sys.path.append(str(Path(__file__).parent / "vendor"))

@semlink.register
class Version(semlink.Metric):
    name, needs = "version", "link"

    def measure(self, sent, received, reply):
        {statement}
        return VALUE
"""


def kit_of(statement, value, helper="_helper.py", plugin="version.py"):
    """Its plug-in's own file is the same for every `value`."""
    files = {
        plugin: METRIC.format(statement=statement),
        "_package/__init__.py": "from . import inner",
        "_package/inner.py": "from _helper import VALUE",
        "numpy.py": "raise SystemExit('an installed package comes first')",
        helper: f"VALUE = {value}",
    }
    folder = {path: text.encode() for path, text in files.items()}
    return Kit(plugin_folder=folder, plugins={plugin}, origin=("another machine", 0))


@pytest.fixture
def measure(tmp_path, monkeypatch):
    """Installs a kit, and returns its metric's value."""
    installation = Installation()
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setattr(sys, "meta_path", [*sys.meta_path])

    def measure(kit):
        with installation.of(kit, tmp_path):
            return semlink.transmit(bits="1", channel="bsc").metrics.get("version")

    yield measure
    assert measure(Kit(origin=("another machine", 0))) is None
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("statement", "files"),
    [
        ("import numpy, _helper as helper; VALUE = helper.VALUE", {}),
        ("import _package.inner; VALUE = _package.inner.VALUE", {}),
        ("from _package.inner import VALUE", {"plugin": "version.2.py"}),
        ("from _loose.helper import VALUE", {"helper": "_loose/helper.py"}),
        ("from other_plugin import VALUE", {"helper": "other_plugin.py"}),
        ("from vendored import VALUE", {"helper": "vendor/vendored.py"}),
    ],
)
def test_versions_of_a_plugin_take_turns_and_each_imports_its_own_files(measure, statement, files):
    environment, modules = dict(os.environ), dict(sys.modules)
    assert [measure(kit_of(statement, value, **files)) for value in (1, 2, 1, 2)] == [1, 2, 1, 2]
    assert os.environ == environment
    assert all(sys.modules[name] is module for name, module in modules.items())


@pytest.mark.parametrize(
    ("statement", "name"),
    [
        ("VALUE = importlib.import_module('_by_name').VALUE", "_by_name"),
        (r"VALUE = pickle.loads(b'c_pickled\nVALUE\n.')", "_pickled"),
    ],
)
def test_a_file_imported_under_its_plain_name_never_stands_in_for_a_later_version(measure, statement, name):
    assert measure(kit_of(statement, 1, f"{name}.py")) == 1
    with pytest.raises(ConflictError, match=f"{name}.py of an earlier trial.*start the workers again"):
        measure(kit_of(statement, 2, f"{name}.py"))
    assert measure(kit_of(statement, 1, f"{name}.py")) == 1


def test_a_plugin_that_fails_to_load_fails_each_time_and_harms_no_other(measure):
    for _ in range(2):
        with pytest.raises(PluginError, match=r"the plug-in version\.py failed in its import.*SyntaxError"):
            measure(kit_of("from", 1))
    assert measure(kit_of("from _helper import VALUE", 3)) == 3


def test_a_worker_keeps_its_own_settings_but_for_the_trials_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("SEMLINK_THREADS", "3")
    with Installation().of(Kit(files={"bundles/mine/file": b"sent"}), tmp_path):
        assert current_settings().threads == 3
        assert (current_settings().bundles_dir / "mine" / "file").read_bytes() == b"sent"
