"""Tables and plots: what they say, and that a user's name stays text in each."""

import csv
import io
import re
from xml.etree import ElementTree

import pytest

import semlink
from semlink.errors import InvalidInputError
from semlink.trials import plots, tables

BSC = {"payload_bits": 64, "channel": "bsc", "code": "none", "max_retransmissions": 0}
NAMES = ["=1+1", "<b>x</b>", r"$\frac{$", "[50%] a&b_c", "_猫"]


@pytest.fixture(scope="module")
def named():
    series = [{"name": name} for name in NAMES]
    return semlink.sweep(name="@$x^$ <i>", series=series, fields=BSC, grid={"crossover": [0, 0.1]}, frames=2)


@pytest.fixture(scope="module")
def mixed(pets):
    """A curve with pictures, and an idealised one without."""
    series = [
        {"scheme": "separate", "profile": "paper"},
        {"name": "class", "scheme": "label", "csi": "perfect"},
    ]
    return semlink.sweep(dataset=pets, series=series, grid={"snr_db": [-20, 40]}, frames=2, seed=1)


def legend(figure):
    return [text.get_text().partition("  (")[0] for text in figure.legends[0].get_texts()]


def test_names_stay_text_in_csv_and_plots(named):
    trial = named.trial
    row = next(csv.DictReader(io.StringIO(tables.points_csv(trial))))
    assert (row["trial"], row["curve"], row["crossover"]) == ("'@$x^$ <i>", "'=1+1", "0")
    assert next(csv.DictReader(io.StringIO(tables.differences_csv(trial))))["baseline"] == "'=1+1"
    svg = ElementTree.fromstring(plots.plot(trial.results, None, trial.name, "svg"))
    assert {trial.name, *NAMES} <= {text.partition("  (")[0] for text in svg.itertext()}
    assert named.plot("channel_uses")._repr_png_().startswith(b"\x89PNG")


def test_names_stay_text_in_a_notebook_and_in_latex(named):
    page = ElementTree.fromstring(named._repr_html_())
    assert {element.tag for element in page.iter()} == {"div", "table", "caption", "tr", "th", "td", "p"}
    assert {named.trial.name, *NAMES} <= set(page.itertext())
    lines = named.to_latex("ber", intervals=False, costs=False).splitlines()
    rows = [line for line in lines if line.endswith(r"\\") and "makebox" not in line]
    assert [row.partition(" & ")[0] for row in rows[2:5]] == [
        r"\textless{}b\textgreater{}x\textless{}/b\textgreater{}",
        r"\$\textbackslash{}frac\{\$",
        r"{}[50\%] a\&b\_c",
    ]
    assert {len(re.findall(r"(?<!\\)&", row)) for row in rows} == {2}


def test_a_pdf_is_one_column_wide_with_embedded_truetype_fonts(mixed):
    mixed.plot().savefig(own := io.BytesIO(), format="pdf")
    pdf = plots.plot(mixed.trial.results, None, "", "pdf")
    assert re.search(rb"/MediaBox \[ 0 0 (\d+) ", pdf).group(1) == b"252"
    assert all(b"/FontFile2" in file and b"/Type3" not in file for file in (pdf, own.getvalue()))
    assert legend(mixed.plot(column=True)) == ["separate, paper", "class (idealised: csi=perfect)"]


def test_a_legend_has_only_what_is_drawn(mixed):
    pictures, errors = mixed.plot("psnr_db"), mixed.plot("fer")
    assert legend(pictures) == ["scheme=separate, profile=paper"]
    assert pictures.legends[0].get_title().get_text() == f"Pictures: {mixed.points[0].picture_sizes[0]}"
    assert legend(errors)[1:] == ["class", plots.NO_ERRORS]
    triangle = next(line for line in errors.axes[0].lines if line.get_marker() == "v")
    assert list(triangle.get_ydata()) == [mixed.points[1].metrics["fer"].high]


def test_a_plot_can_draw_the_paired_difference(mixed):
    figure = mixed.plot("channel_uses", paired=True)
    (bars,) = figure.axes[0].containers
    assert list(bars.lines[0].get_ydata()) == [
        pair.metrics["channel_uses"].mean for pair in mixed.differences
    ]
    assert legend(figure) == ["class"] and "less scheme=separate" in figure.axes[0].get_ylabel()
    with pytest.raises(InvalidInputError, match="needs two curves"):
        semlink.sweep(fields=BSC, frames=1).plot(paired=True)


def test_an_unfinished_trial_and_scaled_pictures_are_marked(mixed):
    trial = mixed.trial.model_copy(deep=True, update={"state": "cancelled"})
    trial.results.points[0].finished, trial.results.points[0].scaled_down = False, True
    result = type(mixed)(trial)
    for column in (False, True):
        figure = result.plot("psnr_db", column=column)
        assert plots.UNFINISHED in figure.axes[0].get_title()
        assert figure.legends[0].get_title().get_text().endswith(", scaled down")
    for table in (repr(result), result._repr_html_(), result.to_latex()):
        assert "unfinished (cancelled)" in table and "scaled down" in table
    assert next(csv.DictReader(io.StringIO(tables.differences_csv(trial))))["finished"] == "False"
    assert "nfinished" not in repr(mixed) + mixed.plot().axes[0].get_title()
