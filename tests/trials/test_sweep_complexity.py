"""A sweep's complexity: in Python, from the command, and on a stack."""

import json

import pytest
from typer.testing import CliRunner

import semlink
from semlink.errors import InvalidInputError
from semlink_lab.cli import make_app

KEYS = {
    "fields": {"channel": "awgn"},
    "series": [
        {"name": "learned", "scheme": "jscc"},
        {"name": "jpeg", "scheme": "separate", "codec": "jpeg", "payload_bits": 9},
    ],
    "grid": {"bandwidth_ratio": ["1/128", "1/12", "1/6"]},
    "frames": 1,
    "seed": 1,
}


def counts(found):
    return [(each.name, each.size, each.tx.multiply_adds, each.rx.parameters) for each in found.methods]


@pytest.fixture(scope="module")
def result(pets):
    return semlink.sweep(dataset=pets, **KEYS)


def test_each_curve_is_measured_at_the_middle_value_and_the_trial_stays_as_it_was(result):
    before, found = result.trial.model_dump_json(), result.complexity(repeats=1)
    learned, jpeg = counts(found)
    assert found.at == "bandwidth_ratio=1/12" and jpeg == ("jpeg", "64×64", 0, 0) and learned[3] == 1_707_056
    assert result.trial.model_dump_json() == before


def test_another_value_can_be_named(result):
    least, middle = (result.complexity(at, 1).methods[0].tx.multiply_adds for at in ("1/128", 1 / 12))
    assert least < middle
    with pytest.raises(InvalidInputError, match="at must be one of 1/128, 1/12, 1/6"):
        result.complexity(at=7)


@pytest.mark.slow
def test_a_stack_gives_the_same_counts(result, pets, url, client):
    remote = semlink.sweep(dataset=pets, url=url, **KEYS)
    assert counts(remote.complexity(1 / 6, 1)) == counts(result.complexity(1 / 6, 1))
    assert "learned" in client.request("POST", f"/trials/{remote.trial.id}/complexity.tex?repeats=1").text
    client.request("DELETE", f"/trials/{remote.trial.id}")


def test_the_command_measures_only_when_asked_and_keeps_earlier_files(tmp_path):
    arguments = ["sweep", "--payload-bits=9", "--frames=1", "--json", f"--out={tmp_path}"]
    printed = CliRunner().invoke(make_app(), [*arguments, "--complexity"], catch_exceptions=False)
    assert json.loads(printed.stdout)["state"] == "done" and "rx Time (ms)" in printed.stderr
    assert json.loads((tmp_path / "complexity.json").read_text())["methods"][0]["rx"]["total_ms"] > 0
    CliRunner().invoke(make_app(), arguments, catch_exceptions=False)
    assert [path.parent.name for path in tmp_path.rglob("complexity.tex")] == ["earlier-1"]
