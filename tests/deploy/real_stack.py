"""`make test-docker`: build and start the real stack, test it, and restart a container under it."""

import os
import subprocess
import sys
import time
from pathlib import Path

import docker
import httpx

from semlink.client import Client
from semlink_lab.stack import free_ports

PROJECT = "semlink-test"
TESTS = Path(__file__).parents[1]


def wait_for(url, status):
    deadline = time.monotonic() + 300
    while httpx.get(f"{url}/readyz", timeout=30).status_code != status:
        assert time.monotonic() < deadline, f"/readyz never gave {status}"
        time.sleep(1)


def main():
    try:
        engine = docker.from_env()
        engine.ping()
    except docker.errors.DockerException:
        sys.exit("make test-docker needs a running Docker engine, and found none")
    port = free_ports()
    url = f"http://127.0.0.1:{port}"
    environment = os.environ | {"SEMLINK_PORT": str(port), "SEMLINK_URL": url}

    def run(*command):
        subprocess.run(command, cwd=TESTS.parent, env=environment, check=True)

    compose = ("docker", "compose", "--project-name", PROJECT)
    try:
        run(*compose, "up", "--build", "--wait", "tx")
        run(
            sys.executable,
            "-m",
            "pytest",
            "tests/services/test_transmit.py",
            "tests/services/test_recordings.py",
        )
        labels = [f"com.docker.compose.project={PROJECT}", "com.docker.compose.service=rx"]
        (rx,) = engine.containers.list(filters={"label": labels})
        rx.stop()
        wait_for(url, 503)
        rx.restart()
        wait_for(url, 200)
        with Client(url) as client:
            assert client.transmit(text="back again", channel="ideal").payload.ok
    finally:
        run(*compose, "down", "--volumes")


if __name__ == "__main__":
    main()
