"""Fixtures for the whole suite."""

import os
import signal
from contextlib import ExitStack
from pathlib import Path

import pytest
import skimage.data
from hypothesis import settings
from threadpoolctl import threadpool_limits

from semlink.client import Client
from semlink.sources.image.images import to_png
from semlink_lab.stack import Stack, free_ports

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
# A shell starts a background job with SIGINT ignored, which the tests of Ctrl-C and their children would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
# With a worker on every core, the idle threads of BLAS and torch spin, and make some tests ten times slower.
os.environ.setdefault("OMP_NUM_THREADS", "1")
threadpool_limits(1)

NO_DATA = "the test data is missing; set SEMLINK_TEST_DATA to its folder"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With FAIL_ON_SKIP set, as in CI, a test or a module may skip only for want of the outside data."""
    report = yield
    if os.environ.get("FAIL_ON_SKIP") and report.skipped and NO_DATA not in str(report.longrepr):
        report.outcome = "failed"
        report.longrepr = f"FAIL_ON_SKIP is set, and this skipped: {report.longrepr}"
    return report


pytest_make_collect_report = pytest_runtest_makereport


@pytest.fixture(scope="session")
def data_dir():
    """The folder with stl10/, photos/, kodak224/ and formats/, which are not part of the project."""
    folder = Path(os.environ.get("SEMLINK_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(NO_DATA)
    return folder


@pytest.fixture(scope="session")
def standards_dir():
    """The standards' own tables and vectors."""
    return Path(__file__).parent / "standards"


@pytest.fixture(scope="session")
def new_stack(tmp_path_factory):
    """Makes a stack of three real processes, with its own ports and state, to be entered with `with`."""

    def make(**settings):
        folder = tmp_path_factory.mktemp("stack")
        variables = {"state_dir": folder / "state", "tasks_dir": folder / "tasks"} | settings
        environment = {f"SEMLINK_{name.upper()}": str(value) for name, value in variables.items()}
        stack = Stack(free_ports(), settings=environment, log=logs.enter_context((folder / "log").open("ab")))
        stack.folder = folder
        return stack

    with ExitStack() as logs:
        yield make


@pytest.fixture(scope="session")
def stack(new_stack):
    """One stack for every test that leaves it as it was."""
    with new_stack() as running:
        yield running


@pytest.fixture(scope="session")
def url(request):
    """tx's address: SEMLINK_URL if that is set, else the shared stack's."""
    return os.environ.get("SEMLINK_URL") or request.getfixturevalue("stack").url


@pytest.fixture(scope="session")
def client(url):
    with Client(url) as connected:
        yield connected


@pytest.fixture(scope="session")
def cat_png():
    return to_png(skimage.data.chelsea())
