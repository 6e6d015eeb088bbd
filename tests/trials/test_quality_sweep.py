"""A sweep of a codec's `quality`, as docs/conventions.md begins with, on pictures of two sizes."""

import csv
import re
from fractions import Fraction

import pytest
import skimage.data
from PIL import Image
from typer.testing import CliRunner

import semlink
from semlink.errors import InvalidInputError
from semlink.trials import files
from semlink_lab.cli import make_app

FIELDS = {"scheme": "separate", "waveform": "none", "snr_db": 10}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two_sizes")
    for side in (48, 176):
        Image.fromarray(skimage.data.chelsea()).resize((side, side)).save(folder / f"{side}.png")
    return folder


@pytest.fixture(scope="module")
def result(folder):
    grid = {"quality": [20, 50, 80], "codec": ["jpeg", "webp"]}
    return semlink.sweep(dataset=folder, fields=FIELDS, grid=grid, x="quality", keep="received", seed=1)


@pytest.fixture
def only_svg(monkeypatch):
    monkeypatch.setattr(files, "PLOT_FORMATS", ("svg",))


def test_it_is_drawn_against_its_measured_bandwidth_ratio(result):
    axes = result.plot("psnr_db").axes[0]
    assert axes.get_xlabel() == "Bandwidth ratio, measured"
    for curve, drawn in zip(result.trial.results.curves, axes.containers, strict=True):
        own = [point for point in result.points if point.curve == curve]
        expected = [[p.metrics["bandwidth_ratio"].mean, p.metrics["psnr_db"].mean] for p in own]
        assert drawn.lines[0].get_xydata().tolist() == expected
    for figure in (result.plot(x="quality"), result.plot(paired=True), result.plot("channel_uses")):
        assert figure.axes[0].get_xlabel() == "Quality"


def test_the_saved_plot_has_that_axis(result, tmp_path, only_svg):
    result.save(tmp_path)
    assert "Bandwidth ratio, measured" in (tmp_path / "psnr_db.svg").read_text()
    assert "Bandwidth ratio, measured" not in (tmp_path / "channel_uses.svg").read_text()


def test_its_table_keeps_the_ratio_and_crowns_no_codec(result):
    table = result.to_latex("psnr_db", intervals=False, costs=False)
    assert re.findall(r"\\itshape (.*?)\\strut", table) == ["Bandwidth ratio", "PSNR (dB)"]
    assert f"{result.points[0].metrics['bandwidth_ratio'].mean:.4f}" in table and "textbf" not in table
    whole = result.to_latex(intervals=False)
    assert whole.count("Bandwidth ratio") == 1 and "(no pilots)" in whole and "+ 0 =" not in whole


def test_a_cost_has_no_bd_rate(result):
    with pytest.warns(UserWarning, match="channel_uses is a cost"):
        assert result.bd_rate("channel_uses") == {"codec=webp": None}


def test_a_mean_that_leaves_out_the_small_picture_says_so(result):
    (note,) = result.notes
    assert note.endswith("only the transmissions that have a value: MS-SSIM, MS-SSIM (dB).")
    assert note in result.to_latex().splitlines()[-3]


def test_examples_and_complexity_name_places_and_curves_alike(folder, result):
    texts = [text.get_text() for text in result.examples(x=80.0, curves="webp").texts]
    assert "webp" in texts and "jpeg" not in texts and texts[-1].startswith("Quality: 80.")
    with pytest.raises(InvalidInputError, match="curves must be among"):
        result.examples(curves="avif")
    grid = {"bandwidth_ratio": ["1/6", "1/3"]}
    budgets = semlink.sweep(dataset=folder, fields=FIELDS | {"codec": "jpeg"}, grid=grid, frames=1, seed=1)
    assert budgets.complexity(at=Fraction(1, 3), repeats=1).at == "bandwidth_ratio=1/3"


def test_a_quoted_curve_that_does_not_exist_costs_no_rows_or_files(folder, tmp_path, only_svg):
    options = "--scheme separate --waveform none --codec jpeg --quality 20,50 --keep received"
    places = ["--dataset", str(folder), "--out", str(tmp_path), "--quoted", "NTSCC++ at 7 dB"]
    ran = CliRunner().invoke(make_app(), ["sweep", *options.split(), *places])
    assert ran.exit_code and "quoted must be one of" in f"{ran.exception} {ran.output}"
    assert len(list(csv.DictReader((tmp_path / "items.csv").read_text().splitlines()))) == 4
    assert len(list((tmp_path / "kept").glob("*/*.png"))) == 6
