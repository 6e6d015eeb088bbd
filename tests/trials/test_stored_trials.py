"""A trials database of format 3 or 4 still gives its results. Never regenerate a `stored-*` folder.

Release 0.3.0 wrote one from three drawings, 0.4.0 one from three arrays, and 0.5.0 one with lost drawings.
0.6.0 wrote one of format 4 from two drawings, which it kept, with their upload. Each `trial.json` is what that
release's tx served, and so are the rows and the archive beside the last. test_damage.py has the earlier formats.
"""

import io
import json
import shutil
import tarfile
from pathlib import Path

import pytest

import semlink
from semlink.errors import ConflictError, InvalidInputError
from semlink.trials import files

FOLDERS = {release: Path(__file__).parent / f"stored-{release}" for release in ("0.3.0", "0.4.0", "0.5.0")}


def leaves(value, path=""):
    """Each plain value of some JSON, by its path."""
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {name: leaf for key, item in items for name, leaf in leaves(item, f"{path}/{key}").items()}


@pytest.mark.slow
@pytest.mark.parametrize("release", FOLDERS)
def test_a_database_of_format_3_serves_the_trial_that_it_served(new_stack, tmp_path, release):
    released = leaves(json.loads((FOLDERS[release] / "trial.json").read_bytes()))
    state = shutil.copytree(FOLDERS[release], tmp_path / "state")
    with new_stack(state_dir=state) as stack, semlink.Client(stack.url) as client:
        served = leaves(client.request("GET", f"/trials/{released['/id']}").json())
        for file in (
            "points.csv",
            "table.tex",
            "plot.svg?x=total_uses",
            "plot.svg?x=bandwidth_ratio_with_pilots",
        ):
            assert "pilot" in client.request("GET", f"/trials/{released['/id']}/{file}").text
        with pytest.raises(
            ConflictError, match=r"no row for each transmission: it was stored by semlink 0\.5\.0"
        ):
            client.request("GET", f"/trials/{released['/id']}/items.csv")
    assert {path: served[path] for path in released} == pytest.approx(released)


def files_in(archive):
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


@pytest.mark.slow
def test_a_database_of_format_4_serves_its_rows_and_kept_files_too(new_stack, tmp_path):
    state = shutil.copytree(Path(__file__).parent / "stored-0.6.0", tmp_path / "state")
    released = leaves(json.loads((state / "trial.json").read_bytes()))
    with new_stack(state_dir=state) as stack, semlink.Client(stack.url) as client:

        def get(file):
            return client.request("GET", f"/trials/{released['/id']}{file}")

        served = leaves(get("").json())
        assert {path: served[path] for path in released} == pytest.approx(released)
        for file in ("items.csv", "items.jsonl"):
            assert get(f"/{file}").content == (state / file).read_bytes()
        assert files_in(get("/kept.tar").content) == files_in((state / "kept.tar").read_bytes())
        assert get("/examples.png").content.startswith(b"\x89PNG")
        (upload,) = client.request("GET", "/datasets").json()
        assert (upload["name"], upload["title"], upload["images"]) == (
            released["/spec/dataset"],
            "drawings",
            2,
        )


@pytest.mark.parametrize("release", ["0.2.1", "0.3.0", "0.4.0"])
def test_a_saved_trial_without_total_uses_still_gives_the_cost_with_pilots(release):
    _, trial = files.read_start(Path(__file__).parent / f"stored-{release}" / "trial.json")
    result, metrics = semlink.SweepResult(trial), trial.results.points[0].metrics
    total = metrics["channel_uses"].mean + metrics["pilot_uses"].mean
    assert "total_uses" not in trial.results.metrics and " = " in repr(result).splitlines()[1]
    assert total in result.plot("fer", x="total_uses").axes[0].containers[0].lines[0].get_xdata()


def test_a_saved_trial_says_that_it_has_no_rows_and_still_saves_the_rest(tmp_path, monkeypatch):
    monkeypatch.setattr("semlink.trials.plots.plot", lambda *_: b"")
    result = semlink.SweepResult(files.read_start(FOLDERS["0.5.0"] / "trial.json")[1])
    with pytest.raises(InvalidInputError, match="holds no row or file for each transmission"):
        result.to_pandas(items=True)
    result.save(tmp_path)
    assert (tmp_path / "points.csv").exists() and not (tmp_path / "items.csv").exists()
