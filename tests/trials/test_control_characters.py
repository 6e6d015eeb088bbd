"""A name may hold a terminal's escape sequences. They reach no terminal, table or plot."""

import json
import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from PIL import Image
from typer.testing import CliRunner

import semlink
from semlink.core.reply import Prediction, Reply
from semlink.errors import InvalidInputError
from semlink.escapes import escape_controls
from semlink.trials import plots, tables
from semlink_lab.cli import make_app
from semlink_lab.cli.link import summarise

NAME = "a\x1b[2J\x07\r\x7f\x9b\u202e\nforged"
SHOWN = r"a\u001b[2J\u0007\r\u007f\u009b\u202e\nforged"


def assert_inert(text):
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]|\nforged", text)


def test_other_scripts_and_emoji_are_left_alone():
    assert escape_controls(name := "猫\u3000café\xa0👩\u200d🔬 می\u200cرود") == name


def test_the_names_of_files_and_folders_in_a_sweep(tmp_path, monkeypatch):
    monkeypatch.setattr("semlink.trials.plots.plot", lambda *_: b"")
    (folder := tmp_path / NAME / NAME).mkdir(parents=True)
    Image.new("RGB", (16, 16)).save(folder / f"{NAME}.png")
    (folder / f"{NAME}.txt").write_text("no image")
    flags = ["sweep", f"--dataset={folder.parent}", "--scheme=label", f"--out={tmp_path / 'out' / NAME}"]
    table, document = (CliRunner().invoke(make_app(), flags + more) for more in ([], ["--json"]))
    assert table.exit_code == 0 and SHOWN in table.stderr and "earlier results" in document.stderr
    assert json.loads(document.stdout)["spec"]["dataset"] == str(folder.parent)
    assert_inert(table.output + document.output)
    for name in ("trial.json", "points.csv", "differences.csv", "table.tex"):
        assert_inert((tmp_path / "out" / NAME / name).read_bytes().decode())


def test_any_text_that_a_stored_trial_holds():
    result = semlink.sweep(fields={"payload_bits": 8, "channel": "bsc"}, grid={"code": ["none"]}, frames=2)
    results, (point,) = result.trial.results, result.points
    result.trial.name = point.curve = point.x = NAME
    results.curves, results.notes, point.idealised = [NAME], [NAME], [NAME]
    results.metric_info["ber"] = results.info("ber").model_copy(update={"title": NAME})
    svg = plots.plot(results, "ber", NAME, "svg", datasets={NAME: NAME})
    texts = [repr(result), result._repr_html_(), result.to_latex(), tables.points_csv(result.trial)]
    for text in (*texts, "".join(ElementTree.fromstring(svg).itertext())):
        assert "u001b" in text
        assert_inert(text)


def test_a_class_a_reason_and_an_error():
    prediction = Prediction(label=NAME, probability=1, top=[], clean_label=NAME)
    reply = Reply(id="", scheme=NAME, profile="", seed=1, prediction=prediction, failed=True, reason=NAME)
    assert summarise(reply).count(SHOWN) == 4
    with pytest.raises(InvalidInputError, match=re.escape(SHOWN)):
        semlink.sweep(dataset=NAME)


@pytest.mark.slow
@pytest.mark.parametrize("arguments", [["sweep", NAME], ["send", "one.png", NAME], ["check", NAME], [NAME]])
def test_the_commands_errors(arguments):
    ended = subprocess.run(
        [sys.executable, "-m", "semlink_lab", *arguments], capture_output=True, check=False
    )
    assert ended.returncode and b"forged" in ended.stderr
    assert_inert(re.sub(r"\x1b\[[\d;]*m", "", ended.stderr.decode()))  # the colours of its own frame
