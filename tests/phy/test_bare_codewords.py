"""Bare codewords against Eb/N0, beside AFF3CT's published curves, which are good to ±20%."""

import csv
import json

import pytest
from typer.testing import CliRunner

from semlink.errors import InvalidInputError
from semlink.phy.qam import BPSK
from semlink_lab.bare_codewords import find_code, measure
from semlink_lab.cli import make_app
from semlink_lab.reproduce.reference import PUBLISHED

CURVES = json.loads(PUBLISHED.read_text())


def ber(*arguments):
    return CliRunner().invoke(make_app(), ["ber", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize("ebn0_db", [3.0, 3.5, 4.0])
@pytest.mark.parametrize(
    "curve", CURVES["ldpc_648_540_bpsk_awgn"], ids=lambda c: f"{c['decoder']} {c['iterations']}"
)
def test_error_rates_follow_aff3cts(curve, ebn0_db):
    code = find_code("ldpc-648-5/6", curve["iterations"], "min-sum" in curve["decoder"])
    published = curve["fer"][curve["ebn0_db"].index(ebn0_db)]
    assert 0.7 < measure(code, 540, BPSK, ebn0_db, 150, 30_000, seed=1).fer / published < 1.5


def test_the_command_gives_uncoded_64qams_published_rates(tmp_path):
    out = tmp_path / "ber.csv"
    ber("--code=none", "--modulation=64-QAM", "--bits=6000", "--ebn0-db=0:10:5,14", "-o", out)
    measured = [float(row["ber"]) for row in csv.DictReader(out.read_text().splitlines())]
    assert measured == pytest.approx(CURVES["uncoded_64qam_awgn_ber"]["ber"], rel=0.08)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--code=nr-ldpc"], "nr-ldpc-RATE"),
        (["--code=nr-ldpc-3/2"], "between 0 and 1"),
        (["--code=polar-1/2", "--iterations=5"], "for LDPC"),
        (["--code=none", "--ebn0-db=nan"], "takes numbers"),
        (["--code=nr-ldpc-1e-9"], "coded bits"),
    ],
)
def test_a_wrong_request_names_its_cause(arguments, cause):
    with pytest.raises(InvalidInputError, match=cause):
        ber("--ebn0-db=1", *arguments)
