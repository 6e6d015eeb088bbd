"""A trials database of format 3 still gives its results. Never regenerate `stored-0.3.0`.

Release 0.3.0 wrote it, from three drawings, and `trial.json` is what its tx served. test_damage.py has the earlier
formats.
"""

import json
import shutil
from pathlib import Path

import pytest

import semlink

STORED = Path(__file__).parent / "stored-0.3.0"


def leaves(value, path=""):
    """Each plain value of some JSON, by its path."""
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {name: leaf for key, item in items for name, leaf in leaves(item, f"{path}/{key}").items()}


@pytest.mark.slow
def test_a_database_of_format_3_serves_the_trial_that_it_served(new_stack, tmp_path):
    released = leaves(json.loads((STORED / "trial.json").read_bytes()))
    state = shutil.copytree(STORED, tmp_path / "state")
    with new_stack(state_dir=state) as stack, semlink.Client(stack.url) as client:
        served = leaves(client.request("GET", f"/trials/{released['/id']}").json())
    assert {path: served[path] for path in released} == pytest.approx(released)
