"""The image to build on, and the wheels for it, on a machine that may be unable to pull any image."""

import os
import platform
import shutil
import subprocess
import sys
import tomllib
from contextlib import contextmanager

REAL_BASE = "python:3.11-slim"


@contextmanager
def base_image(engine, folder, stand_in):
    """SEMLINK_BASE_IMAGE, or the real base. Where that needs a pull, Debian's root builds the tag `stand_in`."""
    name = os.environ.get("SEMLINK_BASE_IMAGE")
    if name or engine.images.list(REAL_BASE) or not (shutil.which("debootstrap") and os.geteuid() == 0):
        yield name or REAL_BASE
        return
    image = bootstrap(engine, folder / "debian", stand_in)
    try:
        yield stand_in
    finally:
        remove_with_descendants(engine, image)


def bootstrap(engine, root, tag):
    """This machine's release of Debian, with Python, from the source that apt is set to."""
    release = platform.freedesktop_os_release()["VERSION_CODENAME"]
    query = ["apt-get", "indextargets", "--no-release-info", "--format=$(REPO_URI)", f"Release: {release}"]
    source = subprocess.check_output(query, text=True).split()[0]
    packages = "--include=ca-certificates,python3-venv,python-is-python3"
    subprocess.run(["debootstrap", "--variant=minbase", packages, release, root, source], check=True)
    archive = root.with_suffix(".tar")
    subprocess.run(["tar", "--exclude=*.deb", "-C", root, "-cf", archive, "."], check=True)
    engine.api.import_image_from_file(str(archive), repository=tag)
    return engine.images.get(tag).id


def remove_with_descendants(engine, image):
    """The classic builder keeps each stage of a build as an image with no name."""
    images = engine.api.images(all=True)
    family = [image]
    for member in family:
        family += [other["Id"] for other in images if other["ParentId"] == member]
    for member in reversed(family):
        engine.api.remove_image(member, force=True, noprune=True)


def download_wheels(engine, base, checkout):
    """Fill wheels/ as the manual says, unless it is filled, so that the build needs no network."""
    if any((checkout / "wheels").glob("*.whl")):
        return
    probe = "import platform as p; print('.'.join(p.python_version_tuple()[:2]), p.machine())"
    python, machine = engine.containers.run(base, ["python", "-c", probe], remove=True).decode().split()
    backend = tomllib.loads((checkout / "pyproject.toml").read_text())["build-system"]["requires"]
    platforms = [f"--platform=manylinux_2_28_{machine}", f"--platform=manylinux2014_{machine}"]
    command = ["download", "-q", "-c", "constraints.txt", "-d", "wheels", "--only-binary=:all:", ".[dask]"]
    subprocess.run(
        [sys.executable, "-m", "pip", *command, *backend, f"--python-version={python}", *platforms],
        cwd=checkout,
        check=True,
    )
