"""The benchmarks' way of running another release."""

import pytest

import semlink
from semlink.errors import InvalidInputError, UnavailableError
from semlink_lab.benchmarks.baseline import PACKAGE_ROOTS, Release


@pytest.fixture
def release(tmp_path):
    for root in PACKAGE_ROOTS:
        (tmp_path / root).mkdir(parents=True)
    (tmp_path / "shared" / "semlink").mkdir()
    (tmp_path / "shared" / "semlink" / "__init__.py").write_text("AGE = 'old'")
    (tmp_path / "pyproject.toml").write_text('project.version = "0.0.1"')
    return Release(tmp_path)


def test_a_release_imports_its_own_code(release):
    assert release.run("-c", "import semlink; print(semlink.AGE)").output == "old\n"
    assert (release.version, Release().version) == ("0.0.1", semlink.__version__)


def test_a_run_gets_its_settings_and_counts_only_its_own_cpu_time(release):
    script = "import os, time\nwhile time.process_time() < 0.1: pass\nprint(os.environ['WORD'], time.process_time())"
    for _ in range(2):
        finished = release.run("-c", script, settings={"WORD": "hello"})
        word, own_seconds = finished.output.split()
        assert word == "hello" and finished.cpu_seconds == pytest.approx(float(own_seconds), abs=0.08)


def test_a_failed_run_and_a_wrong_folder_are_errors(release, tmp_path):
    with pytest.raises(UnavailableError, match="failed"):
        release.run("-c", "raise SystemExit(1)")
    with pytest.raises(InvalidInputError, match="unpacked release"):
        Release(tmp_path / "shared")
