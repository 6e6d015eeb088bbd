"""pyproject.toml declares what the source imports, and constraints.txt lies within it."""

import ast
import sys
from importlib.metadata import packages_distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from deploy.floors import floor, requirements

ROOT = Path(__file__).parents[2]
DECLARED = {canonicalize_name(one.name): one for one in requirements("train", "dask", "hevc", "pesq")}
BENCHMARKS = ROOT / "lab" / "semlink_lab" / "benchmarks"
"""They run from `make bench`, with the development tools."""


def imported(file):
    for node in ast.walk(ast.parse(file.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_package_that_the_source_imports_is_declared():
    files = [file for folder in ("shared", "services", "lab") for file in (ROOT / folder).rglob("*.py")]
    modules = {module for file in files if BENCHMARKS not in file.parents for module in imported(file)}
    owners = packages_distributions()
    undeclared = [
        module
        for module in modules - sys.stdlib_module_names
        if not module.startswith("semlink")
        and not DECLARED.keys() & set(map(canonicalize_name, owners.get(module, [])))
    ]
    assert undeclared == []


def test_each_requirement_is_a_lower_bound_that_its_pin_meets():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = {
        canonicalize_name(Requirement(line).name): line.partition("==")[2] for line in lines if "==" in line
    }
    for name, requirement in DECLARED.items():
        assert str(requirement.specifier) == f">={floor(requirement)}" and pins[name] in requirement.specifier
