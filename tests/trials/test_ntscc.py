"""`semlink reproduce kodak-ntscc`."""

import csv

import bjontegaard
import pytest

from semlink.sources.datasets import read_folder
from semlink_lab.reproduce import bench, kodak


@pytest.mark.slow
def test_picture_is_set_beside_ntscc_at_its_own_ratios(data_dir, tmp_path, monkeypatch):
    monkeypatch.setattr(kodak, "KODAK_PHOTOS", bench.QUICK.pictures)
    kodak.against_ntscc(
        bench.Bench({"photos": read_folder(data_dir / "kodak")}, bench.QUICK, 1, tmp_path), "n"
    )
    both = list(csv.DictReader((tmp_path / "n.csv").read_text().splitlines()))
    rows, plain = both[:5], both[5:]
    assert [row["lead_with_pilots_and_prefix_db"] for row in plain] == [row["lead_db"] for row in plain]
    ratios, used, ours, theirs, leads = (
        [float(row[key]) for row in rows]
        for key in ("bandwidth_ratio", "measured_bandwidth_ratio", "psnr_db", "ntscc_quoted_db", "lead_db")
    )
    assert (ratios[0], theirs[0], ratios[4], theirs[4]) == (0.0162, 29.45, 0.0914, 36.68)
    assert leads == pytest.approx([a - b for a, b in zip(ours, theirs, strict=True)], abs=1e-4)
    expected = bjontegaard.bd_rate(ratios, theirs, used, ours, "pchip", min_overlap=0)
    assert float(rows[0]["bd_rate_percent"]) == pytest.approx(expected, abs=0.01)
