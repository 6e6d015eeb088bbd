"""One image and one stack for all the tests, built in a copy of the checkout and removed at the end.

Each test asks for the stack in the shape that it needs. The files are numbered so that the shape seldom changes.
"""

import json
import shutil
import uuid
from pathlib import Path

import docker
import pytest
import skimage.data
from PIL import Image

from deploy.engine.base_image import base_image, download_wheels
from deploy.engine.compose import Compose
from deploy.engine.trial import Trial
from semlink.models import checkpoints
from semlink.sources.image import tasks

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
MOUNTED = ("tasks", "data", "plugins", "bundles")
LOG_LINES = 30


@pytest.fixture(scope="session")
def engine():
    try:
        connected = docker.from_env(timeout=600)
        connected.ping()
    except docker.errors.DockerException:
        pytest.exit("make test-docker needs a running Docker engine, and found none", 1)
    yield connected
    connected.close()


@pytest.fixture(scope="session")
def checkout(tmp_path_factory):
    """What the build reads, with a user's own files in the mounted folders."""
    folder = tmp_path_factory.mktemp("docker") / "semlink"
    for name in MOUNTED:
        (folder / name).mkdir(parents=True)
    built_from = [line[1:] for line in (ROOT / ".dockerignore").read_text().split() if line[0] == "!"]
    for name in (*built_from, ".dockerignore", "Dockerfile", "docker-compose.yml"):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, folder / name)
    for name in ("proxy.py", "proxy.yml"):
        shutil.copy(HERE / name, folder)
    shutil.copytree(ROOT / "examples", folder / "examples")
    add_weights(folder / "weights")
    add_task(folder / "tasks" / "mine")
    add_dataset(folder / "data" / "pets")
    yield folder
    shutil.rmtree(folder.parent)


def add_weights(folder):
    for checkpoint in checkpoints.CHECKPOINTS:
        (folder / checkpoint.repo).mkdir(parents=True)
        shutil.copyfile(checkpoints.fetch(checkpoint), folder / checkpoint.repo / checkpoints.WEIGHTS_FILE)


def add_task(folder):
    """stl10, with class names that no shipped task has."""
    shutil.copytree(tasks.SHIPPED / "stl10", folder)
    manifest = json.loads((folder / "task.json").read_text())
    manifest["classes"] = [f"my-{name}" for name in manifest["classes"]]
    (folder / "task.json").write_text(json.dumps(manifest))


def add_dataset(folder):
    for name, photo in {"my-cat": skimage.data.chelsea(), "my-ship": skimage.data.rocket()}.items():
        (folder / name).mkdir(parents=True)
        for left in (0, 50, 100):
            Image.fromarray(photo[:256, left : left + 256]).save(folder / name / f"{left}.png")


@pytest.fixture(scope="session")
def project(engine, checkout):
    name = f"semlink-test-{uuid.uuid4().hex[:8]}"
    with base_image(engine, checkout.parent, f"{name}-base") as base:
        download_wheels(engine, base, checkout)
        compose = Compose(engine, checkout, name, base)
        try:
            yield compose
        finally:
            compose.http.close()
            compose.down("--volumes", "--timeout=0")
            for image in engine.images.list(name):
                image.remove(force=True)


@pytest.fixture
def compose(project):
    """The project as the last test left it. pytest shows the ends of its logs if the test fails."""
    yield project
    for container in project.containers():
        print(f"--- {container.name}: {container.status}\n{container.logs(tail=LOG_LINES).decode()}")


@pytest.fixture
def stack(compose):
    """Running, with the default settings."""
    compose.up()
    return compose


@pytest.fixture(scope="session")
def own_settings(checkout):
    """Those of a user with a key, plug-ins, and the weights in a folder that the containers cannot write to."""
    return {
        "SEMLINK_API_KEY": "open-sesame",
        "SEMLINK_MODELS_DIR": str(checkout / "weights"),
        "SEMLINK_PLUGINS_DIR": "examples",
        "SEMLINK_LOG_LEVEL": "debug",
    }


@pytest.fixture(scope="session")
def undisturbed(project):
    """The trial's results when nothing goes wrong."""
    project.up()
    return Trial(project).results()
