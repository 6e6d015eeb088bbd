"""Trials on a Dask cluster whose workers cannot open the caller's files."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from prometheus_client import CollectorRegistry

import semlink
from helpers import until
from semlink.core.settings import Settings
from semlink.errors import UnavailableError
from semlink.models import bundles
from semlink.session.route import LocalRoute
from semlink.sources.datasets import read_folder
from semlink.sources.image import tasks
from semlink.trials.cluster import cluster
from semlink.trials.plan import make_plan
from semlink.trials.results import summarise
from semlink.trials.runner import run_plan
from semlink.trials.spec import TrialSpec
from semlink_lab.stack import free_ports
from semlink_tx.metrics import LinkMetrics
from semlink_tx.trials.worker import Worker

pytestmark = pytest.mark.slow

distributed = pytest.importorskip("distributed")
session = pytest.importorskip("semlink.trials.cluster.session")

STORED_TASK = Path(__file__).parents[1] / "services" / "stored-v1" / "tasks" / "colours"
SMALL = {"fields": {"payload_bits": 8, "channel": "bsc"}, "frames": 300, "seed": 1}
FENCED_WORKER = """
import os, runpy, sys

def refuse(event, arguments):
    if event == "open" and str(arguments[0]).startswith(os.environ["FENCED"]):
        if not str(arguments[0]).startswith(os.getcwd()):
            raise PermissionError(f"{arguments[0]} is on the caller's machine")

sys.addaudithook(refuse)
runpy.run_module("distributed.cli.dask_worker", run_name="__main__")
"""
CODEC = """
class {name}(semlink.ImageCodec):
    name = "{name}".lower()
    weights = {weights}

    class Config(semlink.Config):
        lift: int = 0

    def __init__(self):
        self.grey = {grey}

    def encode(self, image, context):
        return np.ones(8, complex)

    def decode(self, symbols, snr, context):
        return np.full((context.height, context.width, 3), self.grey + self.config.lift, np.uint8)
"""
IMPORTS = "from pathlib import Path\nimport numpy as np\nimport semlink\n"
USERS_FILES = {
    "plugins/filed.py": IMPORTS
    + "import _parts\n@semlink.register"
    + CODEC.format(name="Filed", weights=(), grey="_parts.read(Path(__file__).parent / 'weights' / 'grey')"),
    "plugins/_parts.py": "def read(path):\n    return int(path.read_text())",
    "plugins/weights/grey": "10",
    "imported.py": IMPORTS
    + "import sibling\nHERE = Path(__file__).parent\n@semlink.register"
    + CODEC.format(name="Imported", weights=("grey.txt",), grey="sibling.read(HERE / 'grey.txt')"),
    "sibling.py": "def read(path):\n    return int(path.read_text()) + 5",
    "grey.txt": "100",
    "clouds.py": (Path(__file__).parents[2] / "examples" / "point_clouds.py").read_text(),
    "script.py": IMPORTS
    + "import sys, threading, imported, pytest\n@semlink.register"
    + CODEC.format(name="Scripted", weights=("grey.txt",), grey="int(open('grey.txt').read()) + LIFT")
    + """
@semlink.register
class Brightness(semlink.Metric):
    name = "brightness"

    def measure(self, sent, received, reply):
        return received.mean()

@semlink.register
class Attenuator(semlink.Impairment):
    name = "attenuator"

    class Config(semlink.Config):
        attenuation_db: float = 0

    def apply(self, samples, context):
        return samples * 10 ** (-self.config.attenuation_db / 20)

def psnr(scheduler, *series):
    keys = {"dataset": sys.argv[2], "frames": 8, "seed": 1, "fields": {"attenuation_db": 3}, "series": series}
    points = semlink.sweep(scheduler=scheduler, **keys).points
    assert all(point.metrics["brightness"].mean for point in points)
    return [point.metrics["psnr_db"] for point in points]

LIFT = 50
series = [{"scheme": "filed"}, {"scheme": "imported", "lift": 1}, {"scheme": "scripted"}]
first = psnr(sys.argv[1], *series)
assert first == psnr(None, *series) and len(set(map(str, first))) == 3

@semlink.register
class Again(Scripted):  # as when a notebook's cell runs again
    def __init__(self):
        self.grey = 106

assert psnr(sys.argv[1], {"scheme": "scripted"}) == [first[1]]

import clouds, os  # a kind of source, with its scheme and its metric

rng = np.random.default_rng(1)
np.save("stack.npy", rng.standard_normal((9, 4, 5)) * 1j)
os.mkdir("scans")
for name in "abc":
    np.savetxt(f"scans/{name}.xyz", rng.standard_normal((20, 3)))
for dataset, metric in (("stack.npy", "nmse_db"), ("scans", "chamfer")):
    there, here = (semlink.sweep(dataset=dataset, seed=1, scheduler=at).points for at in (sys.argv[1], None))
    assert there == here and metric in here[0].metrics

Again.lock = threading.Lock()
with pytest.raises(semlink.PluginError, match="the scheme scripted cannot be sent to the cluster"):
    psnr(sys.argv[1], {"scheme": "scripted"})
""",
}


def new_scheduler(port=0):
    listening = {"host": "127.0.0.1", "scheduler_port": port, "dashboard_address": "127.0.0.1:0"}
    return distributed.LocalCluster(n_workers=0, processes=False, protocol="tcp", **listening)


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """A scheduler, with two worker processes in `processes`. The last test to use it kills one."""
    folder = tmp_path_factory.mktemp("workers")
    environment = os.environ | {"FENCED": str(tmp_path_factory.getbasetemp()), "SEMLINK_THREADS": "1"}
    with ExitStack() as running:
        local = running.enter_context(new_scheduler())
        local.children = []
        for number in range(2):
            command = [sys.executable, "-c", FENCED_WORKER, local.scheduler_address, f"--name={number}"]
            command += ["--host=127.0.0.1", "--nthreads=1", "--no-nanny", "--no-dashboard"]
            child = subprocess.Popen([*command, f"--local-directory={folder}"], cwd=folder, env=environment)
            local.children.append(running.enter_context(child))
            running.callback(child.kill)
        local.wait_for_workers(2, 300)
        yield local


@pytest.fixture
def own_tasks(tmp_path, monkeypatch):
    monkeypatch.setenv("SEMLINK_TASKS_DIR", str(tmp_path / "tasks"))
    return tmp_path / "tasks"


def on_cluster(dask, folder=None, after_block=lambda: None, **keys):
    plan = make_plan(TrialSpec.model_validate({"seed": 1} | keys), folder and read_folder(folder))
    tally = plan.outline.empty_tally()
    with cluster(dask.scheduler_address) as workers:
        run_plan(plan, tally, workers, after_block)
    return summarise(plan.outline, tally)


@contextmanager
def tx(folder, **settings):
    """tx's worker, with no way to the channel and rx but in this process."""
    worker = Worker(Settings(state_dir=folder / "state", **settings), LocalRoute())
    worker.registry = CollectorRegistry()
    with worker.running(LinkMetrics(worker.registry)):
        yield worker


def reach(worker, trial_id, state):
    until(lambda: worker.report(trial_id).state in (state, "failed"))
    trial = worker.report(trial_id)
    assert trial.state == state, trial.detail
    return trial


def executing(dask):
    workers = list(dask.scheduler.workers.values())
    return [
        worker
        for worker in workers
        if any(str(task.key).startswith("block") for task in list(worker.executing))
    ]


def test_rows_files_and_a_metric_of_the_set_come_back_from_the_workers(dask, pets, tmp_path, frechet):
    keys = {"dataset": pets, "fields": {"scheme": "separate", "codec": "jpeg", "metrics": "frechet"}}
    keys |= {"grid": {"snr_db": [-30, 10]}, "frames": 16, "seed": 1, "keep": "received"}
    here, there = semlink.sweep(**keys), semlink.sweep(**keys, scheduler=dask.scheduler_address)
    assert there.points == here.points and there.points[1].metrics["frechet"].mean > 0
    assert there.to_pandas(items=True).equals(here.to_pandas(items=True))
    assert list(there._items.files(there.trial)) == list(here._items.files(here.trial))


def test_the_images_and_each_version_of_a_task_reach_the_workers(dask, run, pets, own_tasks):
    keys, seen = {"fields": {"task": "mine", "snr_db": 0}}, []
    for original in (STORED_TASK, tasks.SHIPPED / "stl10"):
        shutil.copytree(original, own_tasks / "mine", dirs_exist_ok=True, copy_function=shutil.copy)
        seen.append(run(pets, **keys))
        assert on_cluster(dask, pets, **keys) == seen[-1]
    assert seen[0] != seen[1]


def test_a_users_learned_codec_reaches_the_workers(dask, run, pets, tmp_path, monkeypatch):
    shutil.copytree(bundles.SHIPPED / "deepjscc-v", tmp_path / "mine")
    monkeypatch.setenv("SEMLINK_BUNDLES_DIR", str(tmp_path))
    keys = {"fields": {"scheme": "jscc", "model": "mine"}, "frames": 2}
    assert on_cluster(dask, pets, **keys) == run(pets, **keys)


def test_a_users_own_classes_and_plugin_files_reach_the_workers(dask, pets, tmp_path):
    for name, text in USERS_FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    environment = os.environ | {"SEMLINK_PLUGINS_DIR": str(tmp_path / "plugins")}
    command = [sys.executable, "script.py", dask.scheduler_address, pets]
    subprocess.run(command, cwd=tmp_path, env=environment, check=True)


def test_tx_runs_its_trials_there_and_counts_them(dask, run, tmp_path, monkeypatch):
    expected = run(**SMALL)
    monkeypatch.delattr(LocalRoute, "propagate")
    monkeypatch.setattr("semlink.trials.plan._rehearse", lambda *_: None)
    with tx(tmp_path, scheduler=dask.scheduler_address) as worker:
        assert reach(worker, worker.submit(TrialSpec(**SMALL)), "done").results == expected
    labels = {"scheme": "bits", "profile": "tuned"}
    assert worker.registry.get_sample_value("semlink_frames_total", labels) == 300


def test_a_cancelled_trial_leaves_the_cluster_idle(dask, tmp_path):
    with tx(tmp_path, scheduler_if_present=dask.scheduler_address) as worker:
        trial_id = worker.submit(TrialSpec(**SMALL | {"frames": 10_000_000}))
        until(lambda: executing(dask))
        worker.store.mark(trial_id, "cancelled")
        until(lambda: not dask.scheduler.tasks)


def test_killing_a_worker_changes_no_number(dask, run, pets, monkeypatch):
    def kill_a_busy_worker():
        if all(child.poll() is None for child in dask.children) and (busy := executing(dask)):
            dask.children[int(busy[0].name)].kill()
            dask.children[int(busy[0].name)].wait()

    monkeypatch.setattr(session, "PARCEL_BYTES", 30_000)  # so that the worker takes images with it
    series = [{"allocator": "dppo"}, {"name": "tuned"}, {"scheme": "bits", "payload_bits": 32}]
    keys = {"series": series, "grid": {"snr_db": [0, 10]}, "frames": 520, "stop": {"errors": 30}}
    assert on_cluster(dask, pets, kill_a_busy_worker, **keys) == run(pets, **keys)
    assert sum(child.poll() is not None for child in dask.children) == 1


def test_a_trial_waits_for_the_scheduler_and_then_for_a_worker(run, tmp_path, monkeypatch):
    monkeypatch.setattr(session, "CONNECT_TIMEOUT_S", 1)
    monkeypatch.setattr("semlink_tx.trials.run.WORKER_TIMEOUT_S", 0)
    address = f"tcp://127.0.0.1:{(port := free_ports())}"
    with pytest.raises(UnavailableError, match=f"{address} does not answer"), cluster(address):
        pass
    with tx(tmp_path, scheduler=address) as worker:
        trial_id = worker.submit(TrialSpec(**SMALL))
        assert reach(worker, trial_id, "waiting").detail.endswith("does not answer")
        with new_scheduler(port) as local:
            until(lambda: worker.report(trial_id).detail.endswith("has no workers"))
            local.scale(1)
            assert reach(worker, trial_id, "done").results == run(**SMALL)


def test_an_optional_scheduler_without_an_address_is_not_waited_for(run, tmp_path, monkeypatch):
    monkeypatch.setattr("semlink.service.replicas.resolve", lambda _: [])
    with tx(tmp_path, scheduler_if_present="tcp://scheduler:8786") as worker:
        assert reach(worker, worker.submit(TrialSpec(**SMALL)), "done").results == run(**SMALL)
