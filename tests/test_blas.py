"""BLAS's thread limit belongs to the user's process."""

import subprocess
import sys

import numpy  # noqa: F401 (loads BLAS)
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from semlink.core.blas import one_blas_thread

USERS_PROGRAM = """
import importlib, os, pkgutil
import numpy, scipy.linalg
from threadpoolctl import threadpool_info, threadpool_limits

def state():
    return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"], dict(os.environ)

threadpool_limits(3, "blas")
before = state()
assert set(before[0]) == {3}
import semlink
for name in semlink.__all__:
    getattr(semlink, name)
assert state() == before, "importing"
semlink.transmit(text="hello")
assert state() == before, "transmit"
semlink.sweep(fields={"payload_bits": 8}, frames=2)
assert state() == before, "sweep"
"""


def limits():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


@pytest.mark.slow
def test_importing_transmitting_and_sweeping_leave_the_limit_as_it_was():
    subprocess.run([sys.executable, "-c", USERS_PROGRAM], check=True)


def test_sweeps_that_overlap_restore_the_limit_when_the_last_ends():
    first, second = one_blas_thread(), one_blas_thread()
    with threadpool_limits(3, "blas"):
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert limits() == {1}
        second.__exit__(None, None, None)
        assert limits() == {3}
