"""Plug-ins that a test registers are gone after it."""

import pytest

from semlink.session.registration import REGISTRIES


@pytest.fixture(autouse=True)
def _only_built_in_ones_remain():
    yield
    for registry in REGISTRIES:
        registry.drop_plugins()
