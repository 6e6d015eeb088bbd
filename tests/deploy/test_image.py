"""The Dockerfile and the compose file, without a Docker engine.

Just what the Dockerfile copies is built into a wheel and installed into a clean environment. Each service then
starts with the compose file's own command, settings and health check. Only addresses and paths are changed.
"""

import os
import re
import shlex
import shutil
import subprocess
import time
import venv
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from semlink.client import Client
from semlink.models import checkpoints
from semlink_lab.stack import free_ports

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
DOCKERFILE = (ROOT / "Dockerfile").read_text()


def test_compose_accepts_the_file():
    if not shutil.which("docker-compose"):
        pytest.skip("docker-compose is not installed")
    config = subprocess.run(["docker-compose", "config"], cwd=ROOT, capture_output=True, check=True).stdout
    assert set(yaml.safe_load(config)["services"]) == {"models", "tx", "channel", "rx"}


def test_only_tx_is_published_and_only_on_loopback():
    assert {name: service["ports"] for name, service in SERVICES.items() if "ports" in service} == {
        "tx": ["127.0.0.1:${SEMLINK_PORT:-8000}:8000"]
    }
    assert re.search(r"^USER semlink$", DOCKERFILE, re.MULTILINE)


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    """The folder that stands for the container, and the environment of a process in it."""
    root = tmp_path_factory.mktemp("image")
    (source := root / "src").mkdir()
    for *names, target in map(str.split, re.findall(r"^COPY (.+)$", DOCKERFILE, re.MULTILINE)):
        for name in names:
            if (ROOT / name).is_dir():
                shutil.copytree(ROOT / name, source / target, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                shutil.copy(ROOT / name, source / target)
    venv.create(root / "env", with_pip=True)
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("SEMLINK", "PYTHON"))
    }
    environment["PATH"] = f"{root / 'env' / 'bin'}{os.pathsep}{os.environ['PATH']}"
    install = shlex.split(re.search(r"^RUN (pip install .+)$", DOCKERFILE, re.MULTILINE).group(1))
    subprocess.run([*install, "--quiet", "--no-compile"], cwd=source, env=environment, check=True)
    shutil.rmtree(source)
    yield root, environment
    shutil.rmtree(root)


def test_the_stack_runs_from_the_installed_wheel_without_torch(image, cat_png):
    root, environment = image
    assert (
        subprocess.run(["python", "-c", "import torch"], env=environment, capture_output=True).returncode == 1
    )
    port = free_ports()

    def local(text):
        text = re.sub(r"\$\{\w+:-(.*?)\}", r"\1", text)
        text = re.sub(r"\b800([012])\b", lambda match: str(port + int(match.group(1))), text)
        text = re.sub(r"0\.0\.0\.0|(?<=//)(rx|channel)", "127.0.0.1", text)
        return f"{root}{text}" if text.startswith("/") else text

    def start(name, command):
        variables = environment | {key: local(value) for key, value in SERVICES[name]["environment"].items()}
        return subprocess.Popen([local(word) for word in command], env=variables, cwd=root)

    assert start("models", SERVICES["models"]["command"]).wait() == 0
    assert len(list(root.glob(f"var/lib/semlink/models/*/*/{checkpoints.WEIGHTS_FILE}"))) == 2
    with ExitStack() as running:
        for name in (
            "rx",
            "channel",
            "tx",
        ):  # one at a time, so that each finds the kernels of the one before
            process = running.enter_context(start(name, SERVICES[name]["command"]))
            running.callback(process.terminate)
            kind, *check = SERVICES[name]["healthcheck"]["test"]
            while start(name, check).wait():
                assert kind == "CMD" and process.poll() is None
                time.sleep(2)
        url = local("http://127.0.0.1:8000")
        with Client(url) as client:
            assert client.transmit(cat_png, snr_db=5, seed=1).prediction.label == "cat"
            assert "<html" in client.request("GET", "/").text.lower()
        demo = subprocess.run(
            ["semlink", "demo", "--url", url], env=environment, cwd=root, capture_output=True, text=True
        )
        assert demo.stdout.count("class     cat") == demo.stdout.count("'meet at noon'") == 2
