"""The environment is read at most once for each entry, and never from under it."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import semlink
from semlink.core.settings import Settings, current_settings, settings_scope, with_current_settings
from semlink.models.bundles import SHIPPED
from semlink.sources.image.images import to_png

PICTURE = np.random.default_rng(1).integers(0, 256, (32, 32, 3), np.uint8)
LEARNED = {"scheme": "jscc", "model": "mine", "channel": "ideal"}


@pytest.fixture
def readings(monkeypatch):
    """Gains an item whenever the environment is read."""
    made, initialise = [], Settings.__init__
    monkeypatch.setattr(Settings, "__init__", lambda self: made.append(initialise(self)))
    return made


@pytest.fixture
def own_model(tmp_path, monkeypatch):
    shutil.copytree(SHIPPED / "deepjscc-v", tmp_path / "bundles" / "mine")
    monkeypatch.setenv("SEMLINK_BUNDLES_DIR", str(tmp_path / "bundles"))


def test_a_call_that_needs_no_setting_reads_none(readings):
    semlink.transmit(bits="1", channel="bsc")
    readings.clear()
    semlink.transmit(bits="1", channel="bsc")
    assert not readings


def test_each_call_reads_the_environment_once(own_model, readings, tmp_path, monkeypatch):
    semlink.transmit(PICTURE, **LEARNED)
    assert len(readings) == 1
    monkeypatch.setenv("SEMLINK_BUNDLES_DIR", str(tmp_path))
    with pytest.raises(semlink.InvalidInputError, match="there is no model mine"):
        semlink.transmit(PICTURE, **LEARNED)


def test_a_sweep_and_its_threads_share_one_reading(own_model, readings, tmp_path):
    (tmp_path / "images").mkdir()
    (tmp_path / "images" / "noise.png").write_bytes(to_png(PICTURE))
    semlink.sweep(dataset=tmp_path / "images", fields=LEARNED, frames=2, seed=1)
    assert len(readings) == 1


def test_an_inner_entry_and_another_thread_keep_the_scope(tmp_path):
    with settings_scope(given := Settings(data_dir=tmp_path)), settings_scope(), ThreadPoolExecutor() as pool:
        assert current_settings() is given
        assert pool.submit(with_current_settings(current_settings)).result() is given
    assert current_settings().data_dir != tmp_path
