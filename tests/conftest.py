"""Fixtures for the whole suite."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder with stl10/, photos/, kodak224/ and formats/, which are not part of the project."""
    folder = Path(os.environ.get("SEMLINK_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the test images are missing; set SEMLINK_TEST_DATA to their folder")
    return folder


@pytest.fixture(scope="session")
def standards_dir(data_dir):
    """The standards' own vectors and the published curves, beside the images."""
    folder = data_dir.parent / "standards"
    if not folder.is_dir():
        pytest.skip("the standards' vectors are missing")
    return folder
