"""Models on first use, from a hub on loopback whose answers the tests hold back."""

import hashlib
import os
import runpy
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import numpy as np
import pytest
from typer.testing import CliRunner

from helpers import until
from semlink.client import Client
from semlink.errors import DownloadingError, InvalidInputError, UnavailableError
from semlink.models import checkpoints
from semlink.sources.array import npy
from semlink_lab.cli import make_app, services

WEIGHTS = bytes(12_000_000)
"""Longer than the 10 MiB that the hub's client takes at a time."""
ARRAY = npy.write(np.ones(8, np.float32))
PLUG_IN = f"""
import semlink
from semlink.models.checkpoints import Checkpoint, fetch

@semlink.register
class Needy(semlink.ArrayCodec):
    name = "needy"
    class Config(semlink.Config):
        at_tx: str = ""
        at_rx: str = ""
    def need(self, name):
        if name:
            fetch(Checkpoint("own/" + name, "a" * 40, "{hashlib.sha256(WEIGHTS).hexdigest()}", "text"))
    def encode(self, values, context):
        self.need(self.config.at_tx)
        return values.astype(complex)
    def decode(self, symbols, snr, context):
        self.need(self.config.at_rx)
        return symbols.real
"""
FIELDS = {"scheme": "needy", "max_channel_uses": 8, "waveform": "none", "seed": 1}


class Hub(BaseHTTPRequestHandler):
    """It has every model but `own/gone`. The last byte of a file waits for the server's `gate`."""

    def do_HEAD(self):
        self.send_response(404 if "/gone/" in self.path else 200)
        self.send_header("X-Repo-Commit", "a" * 40)
        self.send_header("ETag", hashlib.sha256(WEIGHTS).hexdigest())
        self.send_header("Content-Length", len(WEIGHTS))
        self.end_headers()

    def do_GET(self):
        if "/resolve/" not in self.path:
            return self.send_error(404)
        self.server.downloaded.append(self.path.split("/")[2])
        self.do_HEAD()
        self.wfile.write(WEIGHTS[:-1])
        self.server.gate.wait()
        return self.wfile.write(WEIGHTS[-1:])

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    """With the variables that point a process at it, and at a cache with only what the services start with."""
    cache = tmp_path_factory.mktemp("hub")
    for checkpoint in checkpoints.CHECKPOINTS:
        folder = cache / f"models--{checkpoint.repo.replace('/', '--')}" / "snapshots" / checkpoint.revision
        folder.mkdir(parents=True)
        (folder / checkpoint.file).symlink_to(checkpoints.fetch(checkpoint))
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.gate, server.downloaded = threading.Event(), []
        server.variables = {
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HUB_CACHE": str(cache),
            "HF_HUB_OFFLINE": "0",
            "SEMLINK_MODELS_DIR": "",
            "no_proxy": "127.0.0.1",
        }
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.gate.set()
        server.shutdown()


@pytest.fixture(scope="module")
def plugins(tmp_path_factory):
    (folder := tmp_path_factory.mktemp("plugins")).joinpath("needy.py").write_text(PLUG_IN)
    return folder


@pytest.fixture(scope="module")
def served(new_stack, hub, plugins):
    stack = new_stack(plugins_dir=plugins)
    stack.environment |= hub.variables
    with stack, Client(stack.url) as client:
        yield stack, client


def post(stack, headers=None, **fields):
    url, files = f"{stack.url}/transmit", {"array": ARRAY}
    return httpx.post(url, data=FIELDS | fields, files=files, headers=headers, timeout=600, trust_env=False)


def progress_of(stack, **fields):
    answer = post(stack, {"Prefer": "respond-async"}, **fields)
    assert (answer.status_code, answer.json()["type"]) == (503, DownloadingError.problem_type)
    return answer.json()["detail"]


@pytest.mark.slow
def test_callers_wait_for_one_download_and_hold_up_no_other_request(served, hub, capsys):
    (stack, client), both = served, {"at_tx": "first", "at_rx": "first"}
    hub.gate.clear()
    until(lambda: progress_of(stack, at_rx="first") == "downloading the model own/first: 10 of 12 MB")
    with ThreadPoolExecutor(8) as pool:  # more than tx's workers, and than rx's
        try:
            plain = [pool.submit(post, stack, **both) for _ in range(7)]
            own = pool.submit(client.transmit, array=ARRAY, **FIELDS, **both)
            until(lambda: "the stack is downloading the model own/first" in capsys.readouterr().err)
            assert post(stack).is_success and client.request("GET", "/readyz").json() == {"status": "ready"}
            assert not any(waiting.done() for waiting in (*plain, own))
        finally:
            hub.gate.set()
        expected = client.transmit(array=ARRAY, **FIELDS).array.nmse_db
        assert {answer.result().json()["array"]["nmse_db"] for answer in plain} == {expected}
        assert own.result().array.nmse_db == expected
    assert hub.downloaded.count("first") == 1
    assert "downloading the model own/first: 0 of 12 MB" in (stack.folder / "log").read_text()


@pytest.mark.slow
def test_a_metrics_model_is_awaited_before_the_source_is_even_read(served, hub):
    hub.gate.clear()
    try:
        answer = httpx.post(
            f"{served[0].url}/transmit",
            data={"scheme": "picture", "metrics": "lpips"},
            files={"image": b"no picture"},
            headers={"Prefer": "respond-async"},
            trust_env=False,
        )
    finally:
        hub.gate.set()
    assert answer.status_code == 503 and "vgg16" in answer.json()["detail"]


@pytest.mark.slow
def test_a_trial_waits_with_the_progress_as_its_cause(served, hub):
    _, client = served
    hub.gate.clear()
    files = [("files", (f"{name}.npy", ARRAY)) for name in "ab"]
    dataset = client.request("POST", "/datasets", files=files).json()["name"]
    fields = {name: value for name, value in FIELDS.items() if name != "seed"} | {"at_rx": "second"}
    path = (
        "/trials/"
        + client.request("POST", "/trials", json={"dataset": dataset, "fields": fields}).json()["id"]
    )
    until(lambda: "own/second: 10 of 12 MB" in str(client.request("GET", path).json()["detail"]))
    hub.gate.set()
    until(lambda: client.request("GET", path).json()["state"] == "done")


@pytest.mark.slow
@pytest.mark.parametrize("end", ["at_tx", "at_rx"])
def test_a_download_that_fails_is_a_503_that_names_the_command(served, end):
    with pytest.raises(
        UnavailableError, match=r"own/gone cannot be downloaded.*`semlink models pull --text`"
    ):
        served[1].transmit(array=ARRAY, **FIELDS, **{end: "gone"})


@pytest.mark.slow
def test_a_sweep_in_one_process_downloads_once_and_says_so(hub, plugins, tmp_path):
    hub.gate.set()
    np.save(tmp_path / "set.npy", np.ones((40, 8), np.float32))
    fields = FIELDS | {"at_tx": "third", "at_rx": "third"}
    del fields["seed"]
    program = f"import semlink; semlink.sweep(dataset='set.npy', fields={fields}, grid={{'snr_db': [0, 9]}})"
    environment = os.environ | hub.variables | {"SEMLINK_PLUGINS_DIR": str(plugins), "SEMLINK_THREADS": "2"}
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0 and done.stderr.count("downloading the model own/third") == 1, done.stderr
    assert hub.downloaded.count("third") == 1


@pytest.mark.parametrize(
    ("options", "repos"),
    [
        ([], []),
        (["--text"], ["SmolLM2-135M", "all-MiniLM-L6-v2"]),
        (["--speech"], ["mimi", "whisper-tiny"]),
        (["--generative"], ["sd-vae-ft-mse"]),
        (
            ["--all"],
            ["SmolLM2-135M", "all-MiniLM-L6-v2", "mimi", "whisper-tiny", "vgg16.tv_in1k", "sd-vae-ft-mse"],
        ),
    ],
)
def test_pull_fetches_only_what_is_asked_for(monkeypatch, options, repos):
    pulled = set()
    monkeypatch.setattr(services, "download", lambda one, _: pulled.add(one.repo.split("/")[1]))
    CliRunner().invoke(make_app(), ["models", "pull", *options], catch_exceptions=False)
    assert pulled == {"resnet18.a1_in1k", "vit-mae-base", *repos}


def test_every_checkpoint_is_pulled_by_the_command_that_its_error_names():
    pinned = [one for one in vars(checkpoints).values() if isinstance(one, checkpoints.Checkpoint)]
    assert all(one in checkpoints.in_groups([one.group] if one.group else []) for one in pinned)


@pytest.mark.parametrize(
    ("compose", "command"),
    [("", "semlink models pull --speech"), ("true", "SEMLINK_PULL=speech docker compose up --wait")],
)
def test_a_folder_that_lacks_a_model_names_the_way_to_fetch_it(monkeypatch, tmp_path, compose, command):
    monkeypatch.setenv("SEMLINK_MODELS_DIR", str(tmp_path))
    monkeypatch.setenv("SEMLINK_UNDER_COMPOSE", compose)
    with pytest.raises(UnavailableError, match=f"mimi.model.safetensors is missing or altered; `{command}`"):
        checkpoints.fetch.__wrapped__(checkpoints.MIMI)


def test_the_job_of_compose_reads_its_variable_as_people_type_it(monkeypatch):
    wanted = runpy.run_path(str(Path(__file__).parents[2] / "deploy" / "prepare.py"))["wanted"]
    for typed, groups in {"": [], "Speech, text,": ["text", "speech"], "lpips all": ["all"]}.items():
        monkeypatch.setenv("SEMLINK_PULL", typed)
        assert wanted() == checkpoints.in_groups(groups)
    monkeypatch.setenv("SEMLINK_PULL", "text,audio")
    with pytest.raises(
        InvalidInputError, match=r"SEMLINK_PULL is wrong: audio .* lpips, text, speech and generative, or all"
    ):
        wanted()
