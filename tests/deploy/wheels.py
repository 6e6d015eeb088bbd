"""Checks that everything serving needs has a wheel for each platform and Python, at the pinned versions.

pip evaluates environment markers for the machine that it runs on, whatever `--platform` says. So pip is asked
for wheels without their dependencies, and those are followed here, with the target's markers.
"""

import json
import os
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.tags import Tag, compatible_tags, cpython_tags, mac_platforms
from packaging.utils import canonicalize_name, parse_wheel_filename

ROOT = Path(__file__).parents[2]
PYTHONS = ("3.11", "3.12", "3.13")
OLDEST_GLIBC, OLDEST_MACOS = 28, 14


class Platform(NamedTuple):
    tags: list[str]
    sys_platform: str
    system: str
    machine: str


def linux(machine):
    tags = [f"manylinux_2_{minor}_{machine}" for minor in range(OLDEST_GLIBC, 16, -1)]
    return Platform([*tags, f"manylinux2014_{machine}"], "linux", "Linux", machine)


PLATFORMS = [
    linux("x86_64"),
    linux("aarch64"),
    Platform(list(mac_platforms((OLDEST_MACOS, 0), "arm64")), "darwin", "Darwin", "arm64"),
    Platform(["win_amd64"], "win32", "Windows", "AMD64"),
]


class Wheel(NamedTuple):
    name: str
    tags: frozenset[Tag]
    pythons: SpecifierSet
    requirements: list[str]


class MissingWheelError(Exception):
    pass


def ask_pip(requirements, platform, python):
    """The wheels that pip would install there."""
    with tempfile.TemporaryDirectory() as unused:
        command = [sys.executable, "-m", "pip", "install", "--dry-run", "--quiet", "--report=-", "--no-deps"]
        command += ["--only-binary=:all:", f"--python-version={python}", f"--target={unused}"]
        command += [f"--platform={tag}" for tag in platform.tags]
        command += [f"--constraint={ROOT / 'constraints.txt'}", *requirements]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if done.returncode:
        raise MissingWheelError(done.stderr.strip())
    for found in json.loads(done.stdout)["install"]:
        metadata, file = found["metadata"], found["download_info"]["url"].rpartition("/")[2]
        name, _, _, tags = parse_wheel_filename(file)
        yield Wheel(
            name, tags, SpecifierSet(metadata.get("requires_python", "")), metadata.get("requires_dist", [])
        )


def resolve(requirements, platform, python, seen):
    """The names of all the packages needed. `seen` holds the wheels found so far, of which many fit again."""
    version = tuple(map(int, python.split(".")))
    supported = {
        *cpython_tags(version, platforms=platform.tags),
        *compatible_tags(version, None, platform.tags),
    }
    environment = {
        "os_name": "nt" if platform.sys_platform == "win32" else "posix",
        "sys_platform": platform.sys_platform,
        "platform_system": platform.system,
        "platform_machine": platform.machine,
        "python_version": python,
        "python_full_version": f"{python}.0",
    }

    def applying(lines, extra):
        listed = map(Requirement, lines)
        return [r for r in listed if r.marker is None or r.marker.evaluate(environment | {"extra": extra})]

    followed, waiting = set(), applying(requirements, "")
    while waiting:
        wheels = {wheel.name: wheel for wheel in seen if wheel.tags & supported and python in wheel.pythons}
        if unknown := {f"{r.name}{r.specifier}" for r in waiting if canonicalize_name(r.name) not in wheels}:
            seen += (found := list(ask_pip(sorted(unknown), platform, python)))
            wheels |= {wheel.name: wheel for wheel in found}
        new = {(canonicalize_name(r.name), extra) for r in waiting for extra in ("", *r.extras)} - followed
        followed |= new
        waiting = [r for name, extra in new for r in applying(wheels[name].requirements, extra)]
    return {name for name, _ in followed}


def main():
    requirements = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    seen = []

    def check(target):
        platform, python = target
        try:
            complete, verdict = True, f"{len(resolve(requirements, platform, python, seen))} wheels"
        except MissingWheelError as error:
            complete, verdict = False, f"a wheel is missing. pip says:\n{error}"
        print(f"{platform.system} {platform.machine}, Python {python}: {verdict}", flush=True)
        return complete

    first, *others = [(platform, python) for python in PYTHONS for platform in PLATFORMS]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, len(PLATFORMS))) as pool:
        # The first finds the pure-Python wheels for all the others.
        return 0 if all([check(first), *pool.map(check, others)]) else 1


if __name__ == "__main__":
    sys.exit(main())
