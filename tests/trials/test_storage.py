"""The store, uploads and the worker, without a web server."""

import io
import sqlite3
import subprocess
import sys
import time
import zipfile

import pytest
from prometheus_client import CollectorRegistry

from semlink.core.settings import Settings
from semlink.errors import ConflictError, InvalidInputError, TooLargeError
from semlink.session.route import LocalRoute
from semlink.trials.spec import TrialSpec
from semlink_tx.metrics import LinkMetrics
from semlink_tx.trials import store, unpacking
from semlink_tx.trials.datasets import DatasetStore
from semlink_tx.trials.worker import Worker

SMALL = {"fields": {"payload_bits": 8, "channel": "bsc"}, "frames": 20, "seed": 1}


def zipped(members, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return [("set.zip", file)]


def reach(worker, trial_id, state):
    deadline = time.monotonic() + 120
    while (trial := worker.report(trial_id)).state != state:
        assert time.monotonic() < deadline, trial.detail
        time.sleep(0.05)
    return trial


@pytest.fixture
def worker(tmp_path):
    return Worker(Settings(state_dir=tmp_path / "state", data_dir=tmp_path), LocalRoute())


def test_an_archive_is_never_unpacked_under_its_own_names(tmp_path, cat_png):
    strays = {"__MACOSX/set/cat/._a.png": "x", "set/.DS_Store": "x", "set/notes.txt": "x"}
    outside = {"../up.png": cat_png, f"{tmp_path}/absolute.png": cat_png}
    files = zipped({"set/cat/a.png": cat_png, "set\\=1+1\\b": cat_png} | strays | outside)
    datasets = DatasetStore(tmp_path / "uploads", None)
    upload = datasets.add(files)
    assert (upload.images, upload.classes) == (2, ["=1+1", "cat"])
    assert upload.skipped == sorted([*outside, "set/notes.txt"])
    assert datasets.add(files) == upload
    assert {path.parent.name for path in tmp_path.rglob("*") if path.is_file()} == {upload.name}
    assert [entry.read().width for entry in datasets.open(upload.name).entries] == [300, 300]


def test_an_upload_past_a_limit_or_damaged_leaves_nothing(tmp_path, cat_png, monkeypatch):
    monkeypatch.setattr(unpacking, "MAX_UNPACKED_BYTES", 1 << 20)
    monkeypatch.setattr(unpacking, "MAX_FILES", 10)
    whole = zipped({"a.png": cat_png})[0][1].getvalue()
    cases = [
        (zipped({"zeros.bmp": bytes(2 << 20)}), TooLargeError, "unpack to at most"),
        (zipped({f"{i}.png": "x" for i in range(11)}), TooLargeError, "at most 10 files"),
        (zipped({"a.png": cat_png}, zipfile.ZIP_BZIP2), InvalidInputError, "deflate"),
        ([("cut.zip", io.BytesIO(whole[:5000]))], InvalidInputError, "damaged"),
        ([("holed.zip", io.BytesIO(whole[:100] + bytes(50) + whole[150:]))], InvalidInputError, "damaged"),
        ([("notes.md", io.BytesIO(b"hello"))], InvalidInputError, "no images"),
    ]
    for files, kind, message in cases:
        with pytest.raises(kind, match=message):
            DatasetStore(tmp_path, None).add(files)
    assert not list(tmp_path.iterdir())


def test_a_newer_schema_is_refused(tmp_path):
    db = sqlite3.connect(store.Store(tmp_path).path)
    db.execute(f"PRAGMA user_version = {store.SCHEMA_VERSION + 1}")
    db.close()
    with pytest.raises(ConflictError, match="newer semlink"):
        store.Store(tmp_path)


def test_the_queue_is_bounded(worker, monkeypatch):
    monkeypatch.setattr(store, "MAX_ACTIVE", 2)
    first, _ = (worker.submit(TrialSpec(**SMALL)) for _ in range(2))
    with pytest.raises(InvalidInputError, match="2 trials are queued"):
        worker.submit(TrialSpec(**SMALL))
    worker.store.mark(first, "cancelled")
    worker.submit(TrialSpec(**SMALL))


@pytest.mark.slow
def test_a_trial_that_another_process_holds_is_run_only_once_that_has_gone(worker, tmp_path):
    held, free = (worker.submit(TrialSpec(**SMALL)) for _ in range(2))
    worker._claims.keep_only(set())  # as if another process had taken them in
    script = (
        "import pathlib, sys; from semlink_tx.trials.claims import Claims;"
        "claims = Claims(pathlib.Path(sys.argv[1])); print(claims.take(sys.argv[2]), flush=True); input()"
    )
    command = [sys.executable, "-c", script, tmp_path / "state", held]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        assert other.stdout.readline().strip() == b"True"
        with worker.running(LinkMetrics(CollectorRegistry())):
            reach(worker, free, "done")
            assert worker.report(held).state == "queued"
            other.kill()
            reach(worker, held, "done")


def test_a_full_disk_makes_a_trial_wait(worker, run, monkeypatch):
    trial_id, connect = worker.submit(TrialSpec(**SMALL)), sqlite3.connect

    def full(*arguments, **options):
        db = connect(*arguments, **options)
        db.execute("PRAGMA max_page_count = 1")
        return db

    monkeypatch.setattr(
        store.Tally, "to_bytes", lambda tally, save=store.Tally.to_bytes: save(tally) + bytes(9000)
    )
    monkeypatch.setattr(sqlite3, "connect", full)
    with worker.running(LinkMetrics(CollectorRegistry())):
        assert "disk is full" in reach(worker, trial_id, "waiting").detail
        monkeypatch.undo()
        assert reach(worker, trial_id, "done").results == run(**SMALL)


def test_a_changed_data_set_fails_the_trial_until_it_is_restored(worker, tmp_path, cat_png):
    (tmp_path / "set").mkdir()
    (tmp_path / "set" / "a.png").write_bytes(cat_png)
    trial_id = worker.submit(TrialSpec(dataset="set"))
    (tmp_path / "set" / "b.png").write_bytes(cat_png)
    with worker.running(LinkMetrics(CollectorRegistry())):
        failed = reach(worker, trial_id, "failed")
        assert (failed.progress.done, failed.detail[:20]) == (0, "the data set changed")
        (tmp_path / "set" / "b.png").unlink()
        worker.resume(trial_id)
        assert reach(worker, trial_id, "done").progress.done == 1
