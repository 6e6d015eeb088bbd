"""`docker compose up --wait` with the default settings, behind a proxy, used through the published port."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from deploy.engine.compose import PROXY
from semlink.client import Client
from semlink.models.checkpoints import CHECKPOINTS

SERVICES = ("tx", "channel", "rx")


def test_the_first_start_builds_downloads_and_classifies_a_photo(stack, cat_png, tmp_path):
    (tmp_path / "cat.png").write_bytes(cat_png)
    command = (
        f"curl --noproxy localhost -F image=@cat.png -F snr_db=5 -F seed=1 localhost:{stack.port}/transmit"
    )
    reply = json.loads(subprocess.check_output(command.split(), cwd=tmp_path))
    assert reply["prediction"]["label"] == "cat"
    assert all(reply["id"].encode() in stack.container(name).logs() for name in SERVICES)


def test_the_download_goes_through_the_proxy_and_nothing_else_does(stack):
    assert f"HTTP_PROXY={PROXY}" in stack.container("tx").attrs["Config"]["Env"]
    assert stack.http.post("/transmit", data={"text": "hello"}).is_success
    assert (
        stack.container("tx").exec_run("semlink send --text hello --url http://127.0.0.1:8000").exit_code == 0
    )
    seen = stack.container("proxy").logs().decode()
    assert all(f"GET http://hub.invalid/{checkpoint.repo}/" in seen for checkpoint in CHECKPOINTS)
    assert set(re.findall(r'"[A-Z]+ (?:http://)?([^/ ]+)', seen)) == {"hub.invalid"}


def test_both_papers_schemes(stack, cat_png):
    with Client(stack.url) as client:
        paper_a = client.transmit(cat_png, allocator="dppo", snr_db=20, seed=1)
        paper_b = client.transmit(
            cat_png, text="meet at noon", scheme="carrier", profile="paper", snr_db=30, seed=1
        )
    assert (paper_a.profile, paper_a.prediction.label) == ("paper", "cat")
    assert (paper_b.profile, paper_b.payload.base64) == ("paper", b"meet at noon")


def test_a_missing_model_is_refused_with_the_way_to_ask_for_it(stack, cat_png):
    fields = {"scheme": "separate", "max_side": 64, "bandwidth_ratio": "1/2", "metrics": "lpips"}
    answer = stack.http.post("/transmit", files={"image": cat_png}, data=fields)
    assert answer.status_code == 503 and "`SEMLINK_PULL=lpips docker compose up --wait`" in answer.text


def test_the_api_tests_pass(stack):
    folder = Path(__file__).parents[2] / "services"
    files = [folder / "test_transmit.py", folder / "test_recordings.py"]
    # Some compare a reply with their own process's to the last bit, so BLAS must pick the containers' kernels.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS_")}
    environment["SEMLINK_URL"] = stack.url
    subprocess.run([sys.executable, "-m", "pytest", "-q", *files], env=environment, check=True)


def test_the_console_and_its_script_are_in_the_image(stack):
    assert "<html" in stack.http.get("/").text.lower()
    assert stack.http.get("/static/main.js").is_success


def test_a_trial_on_the_mounted_task_and_data_set(stack, undisturbed):
    assert "mine" in stack.http.get("/tasks").json()
    assert [point["finished"] for point in undisturbed["points"]] == [True, True]
    assert all(point["metrics"]["accuracy"]["mean"] > 0.3 for point in undisturbed["points"])


def test_one_image_without_torch_serves_all(stack):
    assert len({container.image.id for container in stack.containers()}) == 1
    installed = stack.container("rx").exec_run("pip list --format=freeze").output
    assert b"numba==" in installed and b"torch==" not in installed


def test_only_tx_is_published_and_nothing_runs_as_root(stack):
    published = {
        container.name: [binding for bindings in container.ports.values() for binding in bindings or []]
        for container in stack.containers()
    }
    assert published.pop(stack.container("tx").name) == [{"HostIp": "127.0.0.1", "HostPort": str(stack.port)}]
    assert not any(published.values())
    for name in SERVICES:
        processes = stack.container(name).top(ps_args="-o pid,uid,args")["Processes"]
        assert {uid for _, uid, command in processes if "serve" in command} == {"10001"}
    assert stack.container("prepare").attrs["Config"]["User"] == "10001"


def test_the_job_has_compiled_the_kernels(stack):
    older = "find /opt/semlink/kernels/ -name *.nbc -not -newer /opt/semlink/kernels/compiled"
    assert b"ldpc" in stack.container("rx").exec_run(older).output
