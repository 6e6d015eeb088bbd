"""Gains, the table and quoted curves, as Python and the command give them."""

import re

import pytest
from typer.testing import CliRunner

import semlink
from semlink.errors import PluginError
from semlink_lab.cli import make_app

FIELDS = {"scheme": "separate", "channel": "awgn", "snr_db": 10}
GRID = {"bandwidth_ratio": ["1/16", "1/10", "1/6"], "codec": ["jpeg", "webp"]}


@pytest.fixture(scope="module")
def codecs(pets):
    return semlink.sweep(dataset=pets / "Cat", fields=FIELDS, grid=GRID, frames=2, seed=1)


@pytest.fixture(scope="module")
def uncoded():
    fields = {"payload_bits": 2000, "channel": "awgn", "code": "none", "max_retransmissions": 0}
    grid = {"snr_db": range(0, 17, 2), "modulation": ["16qam", "qpsk"]}
    return semlink.sweep(fields=fields, grid=grid, frames=10, seed=1)


@pytest.mark.filterwarnings("error")
def test_webp_saves_bandwidth_on_jpeg_and_the_summary_says_how_much(codecs):
    saving, back = codecs.bd_rate("psnr_db", baseline="jpeg")["codec=webp"], codecs.bd_rate(baseline="webp")
    assert saving < codecs.bd_rate(with_pilots=True)["codec=webp"] < 0
    assert (1 + saving / 100) * (1 + back["codec=jpeg"] / 100) == pytest.approx(1)
    for summary in (repr(codecs), codecs._repr_html_()):
        assert f"BD-rate of codec=webp against codec=jpeg: {saving:+.1f}%" in summary


def test_a_caution_or_a_missing_figure_comes_with_a_warning(codecs, uncoded):
    with pytest.warns(UserWarning, match="qpsk needs care: it uses .* times the baseline's bandwidth"):
        assert 6 < uncoded.snr_gain("ber")["modulation=qpsk"] < 7
    with pytest.warns(UserWarning, match="webp has no figure: 3 points are needed"):
        assert codecs.bd_rate("fer") == {"codec=webp": None}


def test_the_best_is_bold_whichever_way_is_better(codecs, uncoded):
    for result, metric, winner in ((codecs, "psnr_db", "webp"), (uncoded, "ber", "qpsk")):
        table = result.to_latex(metric, intervals=False, costs=False)
        assert set(re.findall(r"^(\w+) & .*textbf", table, re.MULTILINE)) == {winner}
    assert "textbf" not in codecs.to_latex(["channel_uses", "fer"])
    with pytest.raises(PluginError, match="`better` among"):
        semlink.register(type("Odd", (semlink.Metric,), {"name": "odd", "better": "less", "measure": print}))


def test_a_plot_takes_a_quoted_curve_and_names_the_data_set(codecs):
    figure = codecs.plot(quoted="NTSCC++ at 10 dB", intervals=False)
    own, _, quoted = (" ".join(text.get_text().split()) for text in figure.legends[0].get_texts())
    assert "Cat at 64×64" in own and quoted.startswith("NTSCC++ at 10 dB (quoted")
    assert not figure.axes[0].containers[0].has_yerr


def test_the_command_compares_with_a_quoted_curve(pets, tmp_path):
    flags = [
        "sweep",
        f"--dataset={pets}",
        "--scheme=separate",
        "--codec=webp",
        "--channel=awgn",
        "--frames=2",
    ]
    flags += ["--seed=1", "--max-channel-uses=600,1200,2400", f"--out={tmp_path}", "--no-intervals"]
    wrong = CliRunner().invoke(make_app(), [*flags, "--quoted=NTSCC"])
    assert "the methods are SwinJSCC" in str(wrong.exception) and not any(tmp_path.iterdir())
    done = CliRunner().invoke(make_app(), [*flags, "--quoted=BPG + 5G LDPC at 10 dB"])
    assert re.search(r"against BPG \+ 5G LDPC at 10 dB: \+\d+.*not like for like.*0.5 dB", done.stderr)
    assert "Bandwidth ratio, measured" in (tmp_path / "psnr_db-quoted.svg").read_text()
    assert "Brackets" not in (tmp_path / "table.tex").read_text()
