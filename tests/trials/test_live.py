"""Trials on real processes: the routes, crashes, and the three ways to run a sweep."""

import json
import signal
import time
from datetime import datetime

import httpx
import pytest
from typer.testing import CliRunner

import semlink
from semlink.api import remote
from semlink.client import Client
from semlink.errors import ConflictError, InvalidInputError, NotFoundError
from semlink.trials.record import Trial
from semlink.trials.results import Results
from semlink.trials.spec import TrialSpec
from semlink_lab.cli import make_app

ENDLESS = TrialSpec(fields={"payload_bits": 8, "channel": "bsc"}, frames=10_000_000)
MIXED = {
    "series": [{"allocator": "dppo"}, {"name": "tuned"}, {"scheme": "bits", "payload_bits": 32}],
    "grid": {"snr_db": [0, 10]},
    "frames": 300,
    "stop": {"errors": 30},
    "seed": 1,
}


def until(condition):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def read(client, trial):
    return Trial.model_validate_json(client.request("GET", f"/trials/{trial.id}").content)


def sweep(*arguments):
    return CliRunner().invoke(make_app(), ["sweep", *map(str, arguments)], catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def in_process(run, pets):
    return run(pets, **MIXED)


def test_a_trial_from_start_to_deletion(client):
    def counted():
        lines = client.request("GET", "/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith("semlink_frames_total"))

    before = counted()
    spec = {
        "name": "=1+1\r\n<b>é</b>",
        "fields": {"payload_bits": 8},
        "grid": {"csi": ["estimated", "perfect"]},
    }
    answer = client.request("POST", "/trials", json=spec | {"frames": 5.0})
    assert answer.status_code == 202
    path = answer.headers["location"]
    trial = remote.follow(client, Trial(**answer.json()))
    assert (trial.state, trial.progress.done, trial.progress.total) == ("done", 10, 10)
    assert trial.spec.seed is not None
    assert [point.idealised for point in trial.results.points] == [[], ["csi=perfect"]]
    assert counted() >= before + 10
    assert trial.id in [listed["id"] for listed in client.request("GET", "/trials").json()]
    assert client.request("GET", f"{path}/points.csv").text.splitlines()[1].startswith("'=1+1  <b>é</b>,")
    assert "&lt;b&gt;é" in client.request("GET", f"{path}/plot.svg").text
    assert client.request("GET", f"{path}/plot.png?metric=raw_ber").content.startswith(b"\x89PNG")
    assert client.request("GET", f"{path}/plot.pdf").headers["content-type"] == "application/pdf"
    assert r"\toprule" in client.request("GET", f"{path}/table.tex?metric=FER").text
    plain = client.request("GET", f"{path}/table.tex?intervals=false&costs=false").text
    assert "Brackets" not in plain and "pilot uses" not in plain
    bare, full = (client.request("GET", f"{path}/plot.svg?intervals={on}").text for on in ("false", "true"))
    assert "LineCollection" in full and "LineCollection" not in bare
    for wrong in (
        "/plot.svg?baseline=nothing",
        "/plot.png?metric=psnr_db",
        "/differences.csv?baseline=nothing",
    ):
        with pytest.raises(InvalidInputError, match="must be one of"):
            client.request("GET", path + wrong)
    assert client.request("DELETE", path).status_code == 204
    with pytest.raises(NotFoundError):
        client.request("POST", f"{path}/cancel")


def test_every_trial_is_reached_by_paging_and_a_plot_can_subtract(client):
    spec = TrialSpec(fields={"payload_bits": 8}, series=[{"name": "a"}, {"name": "b"}], frames=2)
    ids = [remote.follow(client, remote.start(client, spec)).id for _ in range(3)]
    pages = [client.request("GET", "/trials?limit=2")]
    while "next" in pages[-1].links:
        pages.append(client.request("GET", pages[-1].links["next"]["url"]))
    listed = [trial["id"] for page in pages for trial in page.json()]
    assert (listed[:3], len(set(listed))) == (ids[::-1], int(pages[0].headers["x-total-count"]))
    assert "rate, less b" in client.request("GET", f"/trials/{ids[0]}/plot.svg?baseline=b").text


@pytest.mark.parametrize(
    "body",
    [
        b"{}",
        b"[1, 2",
        b'{"dataset": "/etc"}',
        b'{"dataset": "\\ud800"}',
        b'{"dataset": "upload-0123456789abcdef"}',
        b'{"fields": {"payload_bits": 8, "snr_db": NaN}}',
        b'{"fields": {"payload_bits": 8}, "frames": 0}',
        b'{"fields": {"payload_bits": 8}, "series": [{"snr_db": [1]}]}',
        b'{"fields": {"payload_bits": 8}, "grid": {"channel": ["awgn", "bsc"], "snr_db": [1]}}',
    ],
)
def test_a_wrong_specification_is_refused_at_once(client, body):
    with pytest.raises(InvalidInputError):
        client.request("POST", "/trials", content=body, headers={"content-type": "application/json"})


def test_cancelling_keeps_the_points_and_lets_the_next_trial_run(client, cat_png):
    upload = client.request("POST", "/datasets", files={"files": ("cat/a.png", cat_png)}).json()
    assert (upload["images"], upload["classes"]) == (1, ["cat"])
    (listed,) = (
        found for found in client.request("GET", "/datasets").json() if found["name"] == upload["name"]
    )
    assert (listed["title"], listed["images"]) == ("cat", 1)
    assert abs(datetime.fromisoformat(listed["created"]).timestamp() - time.time()) < 600
    endless = remote.start(client, ENDLESS)
    try:
        behind = remote.start(client, TrialSpec(dataset=upload["name"]))
        until(lambda: read(client, endless).progress.done)
        assert client.transmit(text="meanwhile", channel="ideal").payload.ok
        assert read(client, behind).state == "queued"
        with pytest.raises(ConflictError):
            client.request("DELETE", f"/datasets/{upload['name']}")
    finally:
        cancelled = client.request("POST", f"/trials/{endless.id}/cancel").json()
    assert remote.follow(client, behind).results.metrics[0] == "accuracy"
    assert read(client, endless) == Trial(**cancelled)
    assert (cancelled["state"], cancelled["progress"]["done"] > 0) == ("cancelled", True)
    client.request("DELETE", f"/datasets/{upload['name']}")
    assert upload["name"] not in client.request("GET", "/datasets").text
    assert read(client, behind).progress.done == 1


@pytest.mark.slow
def test_a_windows_file_gives_the_same_numbers_on_a_stack(url, pets, tmp_path, in_process):
    lines = [f"dataset = '{pets}'", "frames = 300", "seed = 7", "stop.errors = 30", "grid.snr_db = [3]"]
    lines += ["[[series]]", "allocator = 'DPPO'", "[[series]]", "name = 'tuned'"]
    lines += ["[[series]]", "scheme = 'bits'", "payload_bits = 32"]
    (tmp_path / "sweep.toml").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    printed = sweep(tmp_path / "sweep.toml", "--seed=1", "--snr-db=0:10:10", "--json", "--url", url)
    assert Results(**json.loads(printed)["results"]) == in_process


@pytest.mark.slow
def test_a_sweep_from_flags_prints_a_table_and_saves_its_files(tmp_path):
    flags = [
        "--payload-bits=8",
        "--frames=3",
        "--snr-db=-1:1,20",
        "--series=name='a b' csi=perfect",
        "--series=",
    ]
    table = sweep(*flags, "--out", tmp_path).splitlines()
    assert [row.split()[2] for row in table[1:5]] == ["-1", "0", "1", "20"]
    assert table[1].endswith("idealised: csi=perfect")
    assert {"trial.json", "points.csv", "differences.csv", "ber.svg"} <= {
        path.name for path in tmp_path.iterdir()
    }


def test_ctrl_c_cancels_a_sweep_on_a_stack_and_reaches_the_caller(url, monkeypatch):
    def watch(*given, real=remote.watch):
        for trial in real(*given):
            yield trial
            if trial.state == "running" and trial.progress.done:
                raise KeyboardInterrupt

    monkeypatch.setattr(remote, "watch", watch)
    with pytest.raises(KeyboardInterrupt) as interrupt:
        semlink.sweep(fields=ENDLESS.fields, frames=ENDLESS.frames, url=url)
    trial = interrupt.value.result.trial
    with Client(url) as client:
        assert read(client, trial).state == trial.state == "cancelled" and trial.results.points[0].frames


@pytest.mark.slow
def test_a_trial_outlives_each_service_and_ends_as_if_undisturbed(new_stack, run, pets):
    keys = {"grid": {"allocator": ["eam", "dppo"]}, "frames": 3000, "seed": 1}
    with new_stack(data_dir=pets.parent) as stack, Client(stack.url) as client:

        def restart(name):
            stack.processes[name].wait(30)
            stack.processes[name].stdin.close()
            stack.start(name)

        assert {"name": "pets", "uploaded": False} in client.request("GET", "/datasets").json()
        trial = remote.start(client, TrialSpec(dataset="pets", **keys))
        until(lambda: read(client, trial).progress.done)
        stack.processes["rx"].kill()
        assert "rx" in until(lambda: read(client, trial).detail)
        waiting = read(client, trial)
        assert (waiting.state, waiting.progress.done < 6000) == ("waiting", True)
        stack.processes["tx"].kill()
        restart("tx")
        restart("rx")
        stack.wait_ready()
        assert remote.follow(client, trial).results == run(pets, **keys)

        endless = remote.start(client, ENDLESS)
        until(lambda: read(client, endless).progress.done)
        assert httpx.get(f"{stack.url}/healthz", trust_env=False).is_success
        stack.processes["tx"].terminate()
        assert stack.processes["tx"].wait(30) in (0, -signal.SIGTERM)


@pytest.mark.slow
def test_a_second_sweep_keeps_the_first_ones_files_apart(tmp_path):
    sweep("--payload-bits", 8, "--frames", 2, "--out", tmp_path)
    first = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    sweep("--payload-bits", 8, "--frames", 3, "--channel", "bsc", "--out", tmp_path)
    assert {path.name: path.read_bytes() for path in (tmp_path / "earlier-1").iterdir()} == first
    assert "estimation_mse.png" in first and not (tmp_path / "estimation_mse.png").exists()
