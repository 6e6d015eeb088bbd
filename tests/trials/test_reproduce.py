"""`semlink reproduce`, at the smallest size."""

import csv

import pytest
from typer.testing import CliRunner

from semlink.errors import InvalidInputError
from semlink.sources.datasets import read_folder
from semlink.trials import runner
from semlink_lab.cli import make_app
from semlink_lab.cli.reproduce import FIGURE_HELP
from semlink_lab.reproduce import FIGURES, bench

SMALLEST = bench.Sizes(cheap=2, codec=1, pictures=1, masks=2, payloads=1)


def reproduce(*arguments):
    return CliRunner().invoke(
        make_app(), ["reproduce", "--quick", *map(str, arguments)], catch_exceptions=False
    )


@pytest.mark.slow
def test_paper_a_is_made_and_what_was_measured_is_kept(pets, tmp_path, monkeypatch):
    monkeypatch.setattr(bench, "QUICK", SMALLEST)
    reproduce("--images", pets, "--out", tmp_path, "a7", "a9", "a11", "packing")
    for name in ("a7", "a9", "a11", "packing"):
        assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "a9.pdf").read_bytes().startswith(b"%PDF")
    first = (tmp_path / "a9.csv").read_text()
    frames = {row["curve"]: row["frames"] for row in csv.DictReader(first.splitlines())}
    assert frames["dppo"] == frames["tuned semantic"] == frames["greedy"] == "2"
    monkeypatch.setattr(bench, "run_locally", None)
    reproduce("--images", pets, "--out", tmp_path, "a9")
    assert (tmp_path / "a9.csv").read_text() == first


def test_an_interrupted_figure_goes_on_from_its_last_block(pets, tmp_path, monkeypatch):
    def measure(folder):
        figures = bench.Bench({"photos": read_folder(pets)}, SMALLEST, 1, folder)
        return figures.measure("", {"label": {"scheme": "label"}}, {}, 130, "photos", channel="bsc").against()

    def run_block(block, *rest, run=runner.run_block):
        if block.items.start == refused:
            raise KeyboardInterrupt
        return run(block, *rest)

    whole, refused = measure(tmp_path / "whole"), 128
    monkeypatch.setattr(runner, "run_block", run_block)
    with pytest.raises(KeyboardInterrupt):
        measure(tmp_path)
    refused = 0
    assert measure(tmp_path) == whole


@pytest.mark.slow
def test_the_table_tells_quoted_figures_from_measured_ones(pets, tmp_path, monkeypatch):
    monkeypatch.setattr(bench, "QUICK", SMALLEST)
    reproduce("--photos", pets, "--out", tmp_path, "b-table1")
    rows = list(csv.DictReader((tmp_path / "b-table1.csv").read_text().splitlines()))
    for method in "Proposed", "DeepJSCC-V", "SwinJSCC":
        quoted, measured = (r for r in rows if r["method"].startswith(method) and r["payload_bits"] == "100")
        assert (quoted["origin"], measured["origin"]) == ("quoted", "measured")
        assert 0.98 < float(measured["bits"]) / float(quoted["bits"]) <= 1


@pytest.mark.parametrize(
    ("arguments", "message"), [([], "name the data"), (["b2"], "--photos"), (["a1"], "no figure")]
)
def test_a_wrong_request_is_refused_before_any_work(arguments, message):
    with pytest.raises(InvalidInputError, match=message):
        reproduce(*arguments)


def test_the_help_names_every_figure():
    assert all(name in FIGURE_HELP for name in FIGURES if not name[1].isdigit())
