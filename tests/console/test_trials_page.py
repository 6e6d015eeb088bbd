"""Looking at trials and exporting them, in Chromium against the real stack."""

import json
from itertools import pairwise

import numpy as np
import pytest
from playwright.sync_api import expect

from console.driver import rows_of
from semlink.sources.image.images import to_png

pytestmark = pytest.mark.slow

NO_ERRORS = "No errors seen: the 95% upper limit"
UNCODED = {"payload_bits": 100, "channel": "awgn", "code": "none", "max_retransmissions": 0}
TWO_CURVES = {
    "fields": UNCODED,
    "series": [{"name": "QPSK", "modulation": "qpsk"}, {"name": "16-QAM", "modulation": "16qam"}],
    "grid": {"snr_db": [8, 10, 30]},
    "frames": 16,
}


@pytest.fixture
def watch(visit, url):
    def open_trial(trial, query="", state="done", width=1280):
        console = visit(url, f"/#trials?trial={trial['id']}{query}", width)
        expect(console.page.locator("#trial-state")).to_have_text(state)
        return console

    return open_trial


def legend(console):
    return console.page.locator("#curves .legend li")


def test_the_exports_are_the_figure_on_screen(watch, post_trial):
    console = watch(post_trial(**TWO_CURVES), "&metric=fer")
    page = console.page
    rows = rows_of(console.saved("Points CSV"))
    assert {"channel": "awgn", "code": "none", "snr_db": "8", "seed": "1", "dataset": ""}.items() <= rows[
        0
    ].items()
    shown = page.locator("#points tbody td:nth-child(4)").all_text_contents()
    assert list(map(float, shown)) == pytest.approx([float(row["fer"]) for row in rows], rel=1e-3)

    clean = sum(row["fer"] == "0" for row in rows)
    assert 2 <= clean < 6
    expect(page.locator("#curves .no-errors")).to_have_count(clean)
    expect(legend(console)).to_have_text(["QPSK", "16-QAM", NO_ERRORS])
    ticks = page.locator("#curves text[text-anchor=end]")
    assert {"0.01", "0.1", "1"} <= set(ticks.all_text_contents()), "a logarithmic axis"
    filled = "paths => paths.filter((path) => getComputedStyle(path).fill !== 'none').length"
    assert page.locator("#curves .chart path.series-0:not(.point)").evaluate_all(filled) == 0, (
        "bars, and no band"
    )
    right = page.locator("#curves .no-errors").last.bounding_box()["x"]
    for line in page.locator("#curves .line").all():
        assert line.bounding_box()["x"] + line.bounding_box()["width"] < right / 1.2, "no error floor"
    assert NO_ERRORS in console.saved("SVG").decode()

    console.field("Subtract").select_option("16-QAM")
    expect(legend(console)).to_have_text(["QPSK"])
    page.reload()
    expect(legend(console)).to_have_text(["QPSK"])
    expect(page.locator("#curves")).to_contain_text("Frame error rate, difference")
    assert "Frame error rate, less 16-QAM" in console.saved("SVG").decode()
    assert {row["baseline"] for row in rows_of(console.saved("Differences CSV"))} == {"16-QAM"}
    assert console.saved("PDF").startswith(b"%PDF")
    assert json.loads(console.saved("JSON"))["spec"]["grid"] == TWO_CURVES["grid"]


def test_a_long_trial_is_cancelled_exported_as_unfinished_resumed_and_deleted(watch, post_trial):
    trial = post_trial(name="endless", fields=UNCODED | {"snr_db": 0}, frames=1_000_000)
    console = watch(trial, state="running")
    page, state = console.page, console.page.locator("#trial-state")
    expect(page.locator("#curves .point.hollow")).to_have_count(1)
    console.tab_to(console.button("Cancel"))
    page.keyboard.press("Enter")
    expect(state).to_have_text("cancelled")
    expect(page.locator("#trial-title")).to_be_focused()
    expect(page.locator("#curves")).to_contain_text("Unfinished")
    assert b"Unfinished" in console.saved("SVG")
    console.button("Resume").click()
    expect(state).to_have_text("running")
    console.allowed_errors.append("404")  # a poll may ask for the trial just as it goes
    address = page.url
    page.once("dialog", lambda dialog: dialog.accept())
    console.button("Delete").click()
    expect(page.locator("#trial-list button:visible", has_text="endless")).to_have_count(0)
    page.goto(address)
    expect(page.locator("#trials-error")).to_contain_text(f"Trial {trial['id']}")
    expect(page.locator("#trial")).to_be_hidden()


def test_a_published_curve_joins_any_sweep_on_its_measured_ratio(watch, post_trial, tx):
    picture = to_png(np.random.default_rng(1).integers(0, 256, (32, 32, 3), np.uint8))
    dataset = tx.post("/datasets", files={"files": ("noise.png", picture)}).json()["name"]
    fields = {"scheme": "separate", "codec": "jpeg", "channel": "awgn", "snr_db": 10}
    console = watch(post_trial(dataset=dataset, fields=fields, grid={"max_channel_uses": [400, 800]}))
    console.field("Against").select_option("bandwidth_ratio")
    console.field("Add a published curve").select_option("BPG + 5G LDPC at 10 dB")
    expect(console.page.locator("#curves")).to_contain_text("scores about 0.5 dB more")
    expect(console.page.locator("#points")).to_contain_text("ratio 0.0215")
    assert "BPG + 5G LDPC at 10 dB (quoted" in console.saved("SVG").decode()
    console.field("Against").select_option("")
    expect(legend(console)).to_have_text(["default"])


def test_other_trials_and_published_curves_share_a_plot(watch, post_trial, tx):
    picture = to_png(np.random.default_rng(1).integers(0, 256, (32, 32, 3), np.uint8))
    dataset = tx.post("/datasets", files={"files": ("noise.png", picture)}).json()["name"]
    other = post_trial(name="payloads", **TWO_CURVES)
    fields = {"scheme": "jscc", "channel": "awgn", "bandwidth_ratio": "1/12"}
    console = watch(post_trial(name="learned", dataset=dataset, fields=fields, grid={"snr_db": [4, 10]}))
    console.field("Add a published curve").select_option("SwinJSCC at 1/12")
    console.button("Compare with payloads").click()
    expect(legend(console)).to_have_text(["learned: default", "SwinJSCC at 1/12 (quoted)"])
    expect(console.page.locator("#curves")).to_contain_text("PSNR (dB) does not apply to payloads: QPSK")
    expect(console.page.locator("#points")).to_contain_text("34.41")
    expect(console.page.locator("#curves")).to_contain_text(
        "Not like for like: the curves differ in data set, waveform."
    )
    expect(console.page.locator("#points thead")).to_contain_text("LostMean if not lost")
    expect(console.page.locator("#points tbody tr").first).to_contain_text("0.0%")
    figure = console.saved("SVG").decode()
    assert "SwinJSCC at 1/12 (quoted" in figure
    assert "the curves differ in data set" in figure and "noise.png at 32×32" in figure
    assert "QPSK" not in figure

    console.field("Metric").select_option("channel_uses")
    console.page.reload()
    expect(legend(console)).to_have_text(["learned: default", "payloads: QPSK", "payloads: 16-QAM"])
    assert "payloads: QPSK" in console.saved("SVG").decode()
    assert {row["trial"] for row in rows_of(console.saved("Points CSV"))} == {"learned", "payloads"}

    console.allowed_errors.append("404")
    tx.delete(f"/trials/{other['id']}")
    console.page.reload()
    expect(console.page.locator("#trial-error")).to_contain_text("Left off the plot")
    expect(legend(console)).to_have_text(["default"])


def test_trials_of_one_name_can_be_told_apart(watch, post_trial):
    first, second = (post_trial(name="twin", fields=UNCODED, seed=seed) for seed in (1, 2))
    console = watch(second, f"&with={first['id']}")
    for trial in (first, second):
        facts = console.page.locator("#trial-conditions dd", has_text=f"id {trial['id']}")
        expect(facts).to_contain_text(f"seed {trial['spec']['seed']}")
    assert [row["trial_id"] for row in rows_of(console.saved("Points CSV"))] == [second["id"], first["id"]]


def test_the_names_along_an_axis_do_not_overlap_on_a_phone(watch, post_trial):
    codes = [f"ldpc-648-{rate}" for rate in ("1/2", "2/3", "3/4", "5/6")]
    console = watch(post_trial(fields={"payload_bits": 8}, grid={"code": codes}), width=360)
    names = console.page.locator("#curves text", has_text="ldpc")
    expect(names).to_have_text(codes)
    for left, right in pairwise(name.bounding_box() for name in names.all()):
        assert left["x"] + left["width"] <= right["x"]


def test_the_oldest_of_many_trials_is_reached_and_survives_a_reload(visit, url, tx, post_trial):
    for number in range(105):
        trial = post_trial(name=f"number {number}", fields=UNCODED)
        tx.post(f"/trials/{trial['id']}/cancel")  # the queue is short
    console = visit(url, "/#trials")
    page = console.page
    expect(page.locator("#trial-title")).to_have_text("number 104")
    for first in range(21, 102, 20):
        console.button("Older").click()
        expect(page.locator("#trial-range")).to_contain_text(f"{first} to ")
    page.locator("#trial-list .opener", has_text="number 0").click()
    expect(page.locator("#trial-title")).to_have_text("number 0")
    page.reload()
    expect(page.locator("#trial-title")).to_have_text("number 0")
    expect(page.locator("#trial-list [aria-current]")).to_contain_text("number 0")


def test_the_cost_with_pilots_can_be_either_axis(watch, post_trial):
    console = watch(post_trial(**TWO_CURVES), "&metric=fer")
    page, title = console.page, "Channel uses with pilots"
    totals = [float(row["total_uses"]) for row in rows_of(console.saved("Points CSV"))]
    expect(page.locator("#points thead th").last).to_have_text(title)
    expect(page.locator("#points tbody td:last-child")).to_have_text([f"{total:,.0f}" for total in totals])
    expect(page.locator("#against")).not_to_contain_text("Bandwidth ratio")

    console.field("Against").select_option(label=f"{title}, measured")
    page.reload()
    expect(page.locator("#curves")).to_contain_text(f"{title}, measured")
    expect(page.locator("#curves .point title").first).to_contain_text(f"QPSK at {min(totals[:3]):,.0f}:")
    assert f"{title}, measured" in console.saved("SVG").decode()

    console.field("Subtract").select_option("16-QAM")
    expect(page.locator("#against")).to_be_hidden()
    expect(page.locator("#curves")).to_contain_text("SNR (dB)")
    console.field("Metric").select_option(label=title)
    expect(page.locator("#curves")).to_contain_text(f"{title}, difference")
