"""Plug-ins that a test registers are gone after it."""

import pytest

from semlink.channel.impairment import IMPAIRMENTS
from semlink.schemes.base.scheme import SCHEMES


@pytest.fixture(autouse=True)
def _only_built_in_ones_remain():
    yield
    SCHEMES.drop_plugins()
    IMPAIRMENTS.drop_plugins()
