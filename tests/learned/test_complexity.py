"""A scheme's complexity: against torch's counts of the same models, and its tables."""

import json
import shutil
import subprocess

import pytest
import skimage.data
import torch
import torchvision
from torch import nn
from typer.testing import CliRunner

import semlink
import semlink.torch
from semlink.errors import InvalidInputError
from semlink.trials.complexity import measure_complexity
from semlink.trials.complexity_table import Complexity, EndComplexity, MethodComplexity
from semlink_lab.cli import make_app
from semlink_lab.training.jscc import fit
from torch_counts import by_torch

CAT = skimage.data.chelsea()
SMALL = {"image": CAT[:64, :96], "channel": "awgn"}
COLUMN_PT = 252
"""IEEEtran's."""


def measured(**given):
    return measure_complexity({"method": given}, repeats=1).methods[0]


def counts(end):
    return end.parameters, end.multiply_adds


@pytest.mark.parametrize(
    ("name", "architecture"), [("deepjscc-v", "deepjscc-v"), ("swinjscc-mini", "swinjscc")]
)
def test_the_shipped_models_count_as_in_torch(name, architecture):
    model = fit.build(architecture, fit.COMPACT_WIDTHS[architecture])
    is_swin = architecture == "swinjscc"
    snr_db, latent = torch.tensor([10.0]), torch.ones(1, 256, 8, 16)
    found = measured(image=CAT[:128, :256], scheme="jscc", model=name, channel="awgn")
    assert counts(found.tx) == by_torch(model.encoder, torch.ones(1, 3, 128, 256), snr_db, snr_db)
    assert counts(found.rx) == by_torch(model.decoder, latent, latent, snr_db, *[snr_db] * (not is_swin))
    assert found.size == "256×128"
    assert all(0 < end.networks_ms < end.total_ms for end in (found.tx, found.rx))


def test_an_own_bundle_counts_as_in_torch_though_its_latent_is_the_same_each_time(tmp_path, monkeypatch):
    monkeypatch.setenv("SEMLINK_BUNDLES_DIR", str(tmp_path))
    torch.manual_seed(0)
    encoder = nn.Sequential(nn.Conv2d(3, 8, 4, 2, 1), nn.PReLU(), nn.Conv2d(8, 4, 4, 2, 1))
    decoder = nn.Sequential(nn.ConvTranspose2d(4, 3, 8, 4, 2), nn.Sigmoid())
    semlink.torch.export("mine", encoder, decoder)
    found = measured(scheme="jscc", model="mine", **SMALL)
    assert counts(found.tx) == by_torch(encoder, torch.ones(1, 3, 64, 96)) and found.tx.networks_ms > 0
    assert counts(found.rx) == by_torch(decoder, torch.ones(1, 4, 16, 24))


def test_a_ratio_that_scales_the_picture_down_takes_fewer_multiply_adds():
    full, least = (measured(scheme="jscc", bandwidth_ratio=ratio, **SMALL) for ratio in ("1/12", "1/200"))
    assert least.tx.parameters == full.tx.parameters and least.tx.multiply_adds < full.tx.multiply_adds / 3


def test_semantic_has_resnet_18_at_tx_and_its_head_at_rx():
    resnet = torchvision.models.resnet18()
    resnet.fc = nn.Identity()
    found = measured(scheme="semantic", **SMALL)
    assert counts(found.tx) == by_torch(resnet, torch.ones(1, 3, 224, 224))
    assert counts(found.rx) == by_torch(nn.Linear(512, 10), torch.ones(1, 512))


def test_a_classifier_that_only_scores_a_picture_is_left_out():
    found = measured(scheme="separate", codec="jpeg", task="stl10", **SMALL)
    assert counts(found.tx) == counts(found.rx) == (0, 0) and found.rx.total_ms > 0


def test_pictures_filter_counts_at_rx_though_tx_has_tried_it():
    found = measured(image=CAT[:128, 100:292], scheme="picture", mode="digital", channel="awgn")
    assert found.rx.parameters == found.tx.parameters == 391_052 and found.rx.networks_ms > 0


def test_a_lost_source_gives_no_figures_in_place_of_wrong_ones():
    found = measure_complexity({"mine": SMALL | {"scheme": "jscc", "snr_db": -40}}, 1)
    assert found.methods[0].rx is None and "mine lacks figures, as the picture was lost" in str(found)


def test_bad_input_is_named():
    with pytest.raises(InvalidInputError, match=r"mine: .*no model absent"):
        measure_complexity({"mine": SMALL | {"scheme": "jscc", "model": "absent"}})
    with pytest.raises(InvalidInputError, match="repeats"):
        measure_complexity({}, 0)


def test_the_command_measures_every_model_at_a_size(tmp_path, monkeypatch):
    monkeypatch.setenv("SEMLINK_BUNDLES_DIR", str(tmp_path))

    def run(*arguments):
        return CliRunner().invoke(make_app(), ["models", "complexity", "--repeats=1", *arguments])

    methods = json.loads(run("--size=48x32", "--json").stdout)["methods"]
    shipped = "deepjscc-v", "deepjscc-v-0.2", "deepjscc-v-0.7", "swinjscc-mini", "swinjscc-mini-0.2"
    assert [(each["name"], each["size"]) for each in methods] == [(name, "48×32") for name in shipped]
    assert r"\toprule" in run("--scheme=bits", "--text=hello", "--latex").stdout
    assert "--size must be like" in str(run("--size=0x9").exception)


@pytest.fixture
def awkward():
    def end(scale):
        figures = {"parameters": int(112e6 * scale), "multiply_adds": int(1234e9 * scale**2)}
        return EndComplexity(**figures, uncounted=["DFT"], networks_ms=scale, total_ms=12_345 * scale)

    names = ["[50%] a&b_c $x^2$ \\input{x}\n", "<b>x</b>", "scheme=jscc, model=swinjscc-mini, channel=awgn"]
    ends = [(end(1), end(1)), (end(1e-8), end(1e-8)), (end(0), None)]
    methods = [
        MethodComplexity(name=name, size="768×512", tx=tx, rx=rx, reason="it was\nlost")
        for name, (tx, rx) in zip(names, ends, strict=True)
    ]
    return Complexity(methods=methods, cpu="Some CPU", provider="CPUExecutionProvider", threads=3, repeats=5)


def test_each_table_states_its_conditions_and_keeps_names_as_text(awkward):
    for table in (repr(awkward), awkward._repr_html_(), awkward.to_latex()):
        assert all(fact in table for fact in ("768×512", "Some CPU", "3 threads", "DFT", "1,234", "12,345"))
    assert "<b>" not in awkward._repr_html_() and "\nlost" not in awkward.to_latex()


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles_and_fits_one_column(awkward, tmp_path):
    (tmp_path / "table.tex").write_text(awkward.to_latex(), "utf-8")
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\setlength{{\textwidth}}{{{COLUMN_PT}pt}}"
        r"\begin{document}\noindent\input{table}\end{document}"
    )
    log = subprocess.check_output(
        ["pdflatex", "-halt-on-error", "paper"], cwd=tmp_path, text=True, timeout=60
    )
    assert "Overfull" not in log
