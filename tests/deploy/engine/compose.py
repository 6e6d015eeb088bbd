"""A copy of the checkout under Compose, driven as a user drives it, and inspected through the engine's API."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import httpx
import pytest

from semlink_lab.stack import free_ports

PROXY = "http://proxy:3128"
COMMAND_TIMEOUT_S = 1200
PATIENCE_S = 300
"""How long a test waits for what takes seconds on an idle machine."""


def until(condition):
    """The first true value of `condition()`. While tx does not answer, there is none."""
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        try:
            if found := condition():
                return found
        except httpx.TransportError:
            pass
        time.sleep(0.2)
    raise TimeoutError(f"this did not happen within {PATIENCE_S} s")


def compose_program():
    """Compose v2 or later, as Docker's plug-in or by itself."""
    for program in (["docker", "compose"], ["docker-compose"]):
        if shutil.which(program[0]):
            version = subprocess.run([*program, "version"], capture_output=True, text=True).stdout
            if version.startswith("Docker Compose"):
                return program
    return pytest.exit("make test-docker needs Compose v2 or later, and found none", 1)


class Compose:
    def __init__(self, engine, checkout, name, base):
        self.engine, self.checkout, self.name = engine, checkout, name
        self.network, self.port = f"{name}_default", free_ports()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=PATIENCE_S, trust_env=False)
        self._program, self._running = compose_program(), None
        configuration = {
            "proxies": {"default": {"httpProxy": PROXY, "httpsProxy": PROXY}},
            "cliPluginsExtraDirs": [str(Path.home() / ".docker/cli-plugins")],
        }
        (checkout / "config.json").write_text(json.dumps(configuration))
        self._environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("SEMLINK_", "HF_", "COMPOSE_"))
        } | {
            "DOCKER_CONFIG": str(checkout),
            "COMPOSE_PROJECT_NAME": name,
            "COMPOSE_FILE": f"docker-compose.yml{os.pathsep}proxy.yml",
            "SEMLINK_IMAGE": name,
            "SEMLINK_BASE_IMAGE": base,
            "SEMLINK_PORT": str(self.port),
            "HF_ENDPOINT": "http://hub.invalid",
        }

    def run(self, *arguments, **variables):
        """`docker compose ARGUMENTS`, with these variables in the shell."""
        subprocess.run(
            [*self._program, *arguments],
            cwd=self.checkout,
            env=self._environment | variables,
            stdin=subprocess.DEVNULL,
            timeout=COMMAND_TIMEOUT_S,
            check=True,
        )

    def up(self, *options, profile="", **variables):
        """Start the stack or change it, unless it is already running just so."""
        wanted = (options, profile, variables)
        if wanted != self._running or not self.is_ready():
            self._running = None
            self.run("up", "--wait", *options, COMPOSE_PROFILES=profile, **variables)
            self._running = wanted
        self.http.headers.pop("x-api-key", None)
        if key := variables.get("SEMLINK_API_KEY"):
            self.http.headers["x-api-key"] = key

    def down(self, *options):
        self._running = None
        self.run("--profile=cluster", "down", *options)

    def is_ready(self):
        try:
            return self.http.get("/readyz").is_success
        except httpx.TransportError:
            return False

    def containers(self, service=None):
        labels = [f"com.docker.compose.project={self.name}"]
        labels += [f"com.docker.compose.service={service}"] if service else []
        return self.engine.containers.list(all=True, filters={"label": labels})

    def container(self, service):
        (only,) = self.containers(service)
        return only
