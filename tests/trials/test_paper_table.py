"""The LaTeX table: what it says, and that pdflatex sets it within one column."""

import re
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import semlink
from semlink.trials.intervals import Mean
from semlink.trials.measures import MetricInfo
from semlink.trials.paper_table import paper_table
from semlink.trials.tables import Summary

IEEE_COLUMN_PT = 252
BSC = {"payload_bits": 64, "channel": "bsc", "code": "none", "max_retransmissions": 0}
NAMES = [
    r"$\frac{$ ~^#",
    "[50%] a&b_c",
    "*<b>|!`",
    "_猫 é ą λ 😀",
    "W" * 60,
    "a name of many words " * 4,
    r"\input{x}",
]
DOCUMENT = r"""\documentclass[12pt]{article}\usepackage{booktabs}\setlength{\textwidth}{252pt}
\begin{document}%s\end{document}"""
needs_tex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")


@pytest.fixture(scope="module")
def pictures(pets):
    series = [{"codec": "jpeg"}, {"codec": "webp"}, {"name": "bound", "codec": "webp", "code": "capacity"}]
    fields = {"scheme": "separate", "channel": "awgn", "bandwidth_ratio": "1/4"}
    grid = {"snr_db": [-20, 4, 7, 10, 13]}
    return semlink.sweep(dataset=pets, fields=fields, series=series, grid=grid, frames=2, seed=1).trial


@pytest.fixture(scope="module")
def odd():
    grid = {"crossover": [number / 100 for number in range(30)]}
    series = [{"name": name} for name in NAMES]
    return semlink.sweep(
        name="%\\end{document}", fields=BSC, series=series, grid=grid, frames=2, seed=1
    ).trial


def widths_pt(tables, folder):
    """Of each `tabular*` as TeX sets it, which it must do with no box overfull."""
    measured = "\n\n".join(tables).replace(r"\begin{tabular*}", r"\setbox0\hbox{\begin{tabular*}")
    measured = measured.replace(r"\end{tabular*}", r"\end{tabular*}}\typeout{WIDTH \the\wd0}\box0")
    (folder / "paper.tex").write_text(DOCUMENT % measured, "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=120, check=False)
    log = (folder / "paper.log").read_text("latin-1")
    assert done.returncode == 0 and r"Overfull \hbox" not in log and "Missing character" not in log, log[
        -3000:
    ]
    return [float(width) for width in re.findall(r"WIDTH ([\d.]+)pt", log)]


def sections(table):
    """The rows under each title, as lists of cells, over all of the table's parts."""
    found = {}
    for title, body in re.findall(
        r"\\itshape (.*?)\\strut\}\} \\\\\n(.*?)\\(?:mid|bottom)rule", table, re.DOTALL
    ):
        for line in body.splitlines():
            name, *cells = line.removesuffix(r" \\").split(" & ")
            found.setdefault(title, {}).setdefault(name, []).extend(cells)
    return found


@needs_tex
def test_it_compiles_within_one_column(pictures, odd, tmp_path):
    unbegun = pictures.model_copy(deep=True, update={"state": "cancelled"})
    for point in unbegun.results.points:
        point.frames, point.finished, point.metrics = 0, False, {}
    named = semlink.sweep(fields={"payload_bits": 8}, grid={"channel": ["awgn", "sui5"]}, frames=1).trial
    named.results.points[0].x = NAMES[4]
    lone = semlink.sweep(fields=BSC, frames=2, seed=1).trial
    tables = [
        paper_table(t, intervals=i) for t in (pictures, odd, unbegun, named, lone) for i in (True, False)
    ]
    tables += [paper_table(trial, trial.results.metrics) for trial in (pictures, lone)]
    widths = widths_pt(tables, tmp_path)
    assert len(widths) > len(tables) and max(widths) <= IEEE_COLUMN_PT


@needs_tex
@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.text(max_size=40), st.floats(-1e12, 1e12)), min_size=15, max_size=15))
def test_any_name_and_number_fit(pictures, tmp_path_factory, drawn):
    trial = pictures.model_copy(deep=True)
    for point, (name, mean) in zip(trial.results.points, drawn, strict=True):
        point.curve, point.metrics["psnr_db"] = name, Mean(mean=mean, low=mean - 1, high=mean + 1)
    assert max(widths_pt([paper_table(trial)], tmp_path_factory.mktemp("tex"))) <= IEEE_COLUMN_PT


def test_curves_are_rows_and_places_are_columns(pictures):
    table = paper_table(pictures, "psnr_db", intervals=False)
    found = sections(re.sub(r"\\textbf\{(.*?)\}", r"\1", table))
    assert r"SNR (dB) & $-$20 & 4 & 7 & 10 & 13 \\" in table
    assert list(found["PSNR (dB)"]) == ["jpeg", "webp", r"bound\textsuperscript{a}"]
    cells = [cell for row in found["PSNR (dB)"].values() for cell in row]
    assert cells == [f"{point.metrics['psnr_db'].mean:.2f}" for point in pictures.results.points]
    assert found[r"Lost (\%)"]["jpeg"][:2] == ["100", "0"]
    assert found["PSNR (dB), if not lost"]["jpeg"][:2] == ["--", cells[1]]
    assert r"\textsuperscript{a}Idealised: code=capacity." in table and "Pictures: 64" in table
    assert "Bandwidth ratio with pilots" in found and "pilots" not in paper_table(pictures, costs=False)


def test_many_places_go_on_below_and_none_is_lost(odd):
    table = paper_table(odd, "ber", intervals=False, costs=False)
    headings = [x for line in re.findall(r"\\toprule\n(.*) \\\\", table) for x in line.split(" & ")[1:]]
    assert list(map(float, headings)) == odd.spec.grid["crossover"] and table.count(r"\toprule") > 1
    assert {len(row) for row in sections(table)["Payload bit error rate"].values()} == {30}


def test_an_interval_stands_under_its_mean_if_there_is_one(pictures):
    trial = pictures.model_copy(deep=True)
    given = [Mean(mean=30, low=28.5, high=31), Mean(mean=30), Mean(mean=30, low=30, high=30)]
    for point, mean in zip(trial.results.points, given, strict=False):
        point.metrics["psnr_db"] = mean
    row = sections(paper_table(trial, "psnr_db"))["PSNR (dB)"]["jpeg"]
    assert r"[28.50,\,31.00]" in row[0] and "[" not in row[1] + row[2]


def test_every_summary_has_a_metric_that_was_asked_for(pictures):
    trial = pictures.model_copy(deep=True)
    trial.results.metrics.insert(2, "lpips")
    trial.results.metric_info["lpips"] = MetricInfo(title="LPIPS (VGG)", rank=23)
    for point in trial.results.points:
        point.fields["metrics"], point.metrics["lpips"] = "ms_ssim_db, LPIPS", Mean(mean=0.1234)
    summary = Summary.of(trial)
    assert all("0.1234" in table for table in (summary.text(), summary.html(), paper_table(trial)))
