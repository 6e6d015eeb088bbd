"""In CI, only a test that needs the outside data may skip, and only when that is missing."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

TESTS = """
import pytest

def test_data(data_dir): pass
def test_program(): pytest.skip("no such program")
@pytest.mark.skipif(True, reason="not this platform")
def test_platform(): pass
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("switch", "outcome"), [("", "4 skipped in"), ("1", "1 failed, 1 skipped, 2 errors in")]
)
def test_fail_on_skip(tmp_path, switch, outcome):
    shutil.copy(Path(__file__).parents[1] / "conftest.py", tmp_path)
    (tmp_path / "test_some.py").write_text(TESTS)
    (tmp_path / "test_module.py").write_text("import pytest\npytest.importorskip('no_such_package')\n")
    environment = os.environ | {"FAIL_ON_SKIP": switch, "SEMLINK_TEST_DATA": str(tmp_path / "absent")}
    command = [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors"]
    run = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert run.stdout.splitlines()[-1].startswith(outcome), run.stdout
    assert bool(run.returncode) == bool(switch)
