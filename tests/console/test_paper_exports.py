"""What a paper needs from one trial, in Chromium against a real stack that has the example plug-ins."""

import io
import re
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from playwright.sync_api import expect

import semlink
from console.driver import MARKUP, add_setting, as_file, enter, rows_of
from semlink.sources.image.images import to_png
from semlink.trials.record import Trial

pytestmark = pytest.mark.slow

TESTS = Path(__file__).parents[1]
OLD = TESTS / "trials" / "stored-0.5.0"
PHOTOS = {
    f"{name}.png": getattr(skimage.data, name)()[100:228:2, 150:342:2] for name in ("chelsea", "coffee")
}
QUALITIES = {
    "fields": {"scheme": "separate", "waveform": "none", "codec": "hevc", "snr_db": 10},
    "series": [
        {"name": "LDPC", "modulation": "16qam", "code_rate": "2/3"},
        {"name": MARKUP, "code": "capacity"},
    ],
    "grid": {"quality": [27, 32, 37, 42]},
    "frames": 2,
}


@pytest.fixture(scope="module")
def url(new_stack, tmp_path_factory):
    """It starts with the trials of release 0.5.0."""
    state = shutil.copytree(OLD, tmp_path_factory.mktemp("paper") / "state")
    with new_stack(state_dir=state, plugins_dir=TESTS.parent / "examples") as stack:
        yield stack.url


@pytest.fixture
def photos(tx):
    files = [("files", (name, to_png(pixels))) for name, pixels in PHOTOS.items()]
    return tx.post("/datasets", files=files).json()["name"]


@pytest.fixture
def watch(visit, url):
    def open_trial(trial_id, query="", width=1280):
        console = visit(url, f"/#trials?trial={trial_id}{query}", width)
        expect(console.page.locator("#trial-state")).to_have_text("done")
        return console

    return open_trial


def result_of(tx, trial):
    return semlink.SweepResult(Trial.model_validate_json(tx.get(f"/trials/{trial['id']}").content))


def test_a_trial_keeps_what_arrived_and_shows_its_examples(visit, url):
    console = visit(url, "/#trials", width=360)
    page = console.page
    console.draw("separate tuned")
    add_setting(console.curve(1), "waveform", "none")
    console.field("Upload files or zips").set_input_files([as_file(n, to_png(p)) for n, p in PHOTOS.items()])
    expect(console.field("Frames a point")).to_have_attribute("placeholder", "2 images")
    console.set("Values", "5, 10, 15")
    console.field("Keep what arrived").check()
    with page.expect_request("**/examples.png?x=10"):
        console.button("Start trial").click()
    picture = page.locator("#examples img")
    middle = picture.get_attribute("src")
    page.locator("#examples-at").select_option("15")
    page.reload()
    assert picture.get_attribute("src") != middle and picture.evaluate("image => image.naturalWidth") > 500
    assert not console.overflows()
    with page.expect_request("**/examples.pdf?x=15"):
        assert console.saved("Examples PDF").startswith(b"%PDF")

    rows = rows_of(console.saved("Transmissions CSV"))
    assert sorted((int(row["snr_db"]), row["source"]) for row in rows) == [
        (snr_db, name) for snr_db in (5, 10, 15) for name in PHOTOS
    ]
    with tarfile.open(fileobj=io.BytesIO(console.saved("Kept files"))) as archive:
        assert sum(name.endswith(rows[0]["file"]) for name in archive.getnames()) == 4

    console.field("Keep what arrived").uncheck()
    console.button("Run again…").click()
    expect(console.field("Keep what arrived")).to_be_checked()


def test_a_trial_offers_only_what_it_has(watch, post_trial, tx):
    file = io.BytesIO()
    np.save(file, np.random.default_rng(1).normal(size=(2, 16)))
    arrays = tx.post("/datasets", files={"files": ("values.npy", file.getvalue())}).json()["name"]
    offered = {
        Trial.model_validate_json((OLD / "trial.json").read_bytes()).id: [],
        post_trial(fields={"payload_bits": 8})["id"]: ["Transmissions CSV"],
        post_trial(dataset=arrays, keep="received")["id"]: ["Transmissions CSV", "Kept files"],
    }
    for trial_id, buttons in offered.items():
        page = watch(trial_id).page
        expect(page.locator("[data-file='items.csv']:visible, [data-file='kept.tar']:visible")).to_have_text(
            buttons
        )
        expect(page.locator("#examples")).to_be_hidden()


def test_a_sweep_over_quality_has_a_bd_rate_and_takes_a_published_curve(watch, post_trial, photos, tx):
    trial = post_trial(dataset=photos, **QUALITIES)
    console = watch(trial["id"])
    page, cells = console.page, console.page.locator("#gains tbody :is(th, td)")
    saving = tx.get(f"/trials/{trial['id']}/gains").json()[MARKUP]["value"]
    # The same files at 8/3 bits a use, and at log2(1 + 10). Short ones pay a little more for their CRCs and padding.
    assert -40 < saving < 100 * (8 / 3 / np.log2(11) - 1) + 1
    expect(page.locator("#trial-conditions")).to_contain_text("code_rate=2/3 ")
    expect(page.locator("#gains-title")).to_have_text("BD-rate")
    expect(cells.nth(0)).to_have_text(MARKUP)
    expect(cells.nth(1)).to_have_text(f"−{-saving:.1f}%")
    expect(cells.nth(3)).to_have_text("only one curve is idealised by code=capacity")
    console.field("Baseline").select_option(MARKUP)
    expect(cells.nth(1)).to_have_text(f"+{100 * (1 / (1 + saving / 100) - 1):.1f}%")

    console.field("Add a published curve").select_option("BPG + 5G LDPC at 10 dB")
    expect(console.field("Against")).to_have_value("bandwidth_ratio")
    expect(page.locator("#curves")).not_to_contain_text("0.5 dB more")
    console.field("Baseline").select_option("BPG + 5G LDPC at 10 dB")
    page.reload()
    expect(page.locator("#gains tbody th")).to_have_text(["LDPC", MARKUP])
    expect(cells.nth(3)).to_contain_text(re.compile("not like for like, as the curves differ in .*data set"))
    assert "BPG + 5G LDPC at 10 dB (quoted" in console.saved("SVG").decode()
    console.field("Metric").select_option("channel_uses")
    expect(page.locator("#gains")).to_be_hidden()


def test_the_snr_gain_is_that_of_python_or_has_a_reason(watch, post_trial, tx):
    fields = {"payload_bits": 2000, "waveform": "none", "code": "none", "max_retransmissions": 0}
    series = [{"name": "16-QAM", "modulation": "16qam"}, {"name": "QPSK", "modulation": "qpsk"}]
    trial = post_trial(fields=fields, series=series, grid={"snr_db": [0, 3, 6, 9, 12, 15]}, frames=4)
    console = watch(trial["id"], "&metric=ber")
    with pytest.warns(match="times the baseline's bandwidth"):
        gain = result_of(tx, trial).snr_gain("ber")["QPSK"]
    cells = console.page.locator("#gains tbody td")
    expect(cells.first).to_have_text(f"+{gain:.2f} dB")
    assert 5.5 < gain < 7, "in theory, it rises towards 7 dB as errors get rare"
    console.field("Metric").select_option("fer")
    expect(cells.first).to_have_text("none")
    expect(cells.last).to_contain_text("3 points of rising quality are needed")
    for query in ("baseline=nobody", "metric=psnr_db"):
        assert tx.get(f"/trials/{trial['id']}/gains?{query}").status_code == 422


def test_intervals_can_be_left_out_and_a_metric_of_the_set_has_none(watch, post_trial, photos):
    keys = QUALITIES | {"fields": QUALITIES["fields"] | {"metrics": "frechet"}, "grid": {"quality": [32, 42]}}
    console = watch(post_trial(dataset=photos, **keys)["id"], "&metric=pooled_psnr_db")
    page, bars = console.page, console.page.locator("#curves .interval")
    expect(bars).to_have_count(4)
    table, plot = console.saved("LaTeX table"), console.saved("SVG")
    console.field("Intervals").uncheck()
    page.reload()
    expect(page.locator("#curves .point")).to_have_count(4)
    expect(bars).to_have_count(0)
    assert b"95\\%" in table and b"95\\%" not in console.saved("LaTeX table")
    assert b"LineCollection" in plot and b"LineCollection" not in console.saved("SVG")
    assert b"chet distance" in console.saved("LaTeX table of main metrics")

    console.field("Intervals").check()
    console.field("Metric").select_option("frechet")
    expect(page.locator("#curves")).to_contain_text("These points have no intervals.")
    expect(page.locator("#points tbody td:nth-child(5)")).to_have_text(["no interval"] * 4)


def test_the_complexity_table_is_shown_and_saved_from_one_measurement(watch, post_trial):
    console = watch(post_trial(series=[{"name": "mine"}], grid={"payload_bits": [8, 16]})["id"])
    console.page.locator("#complexity-at").select_option("16")
    console.button("Measure complexity").click()
    expect(console.page.locator("#complexity")).to_contain_text("at payload_bits=16")
    tx_ms, rx_ms = console.page.locator("#complexity tbody td").all_text_contents()[-2:]
    latex = console.saved("Complexity as LaTeX").decode()
    assert "\nmine & " in latex and f"& {tx_ms} & {rx_ms} " in latex


def test_progress_counts_what_is_sent_and_not_yet_in_the_points(visit, url, post_trial):
    trial = post_trial(fields={"payload_bits": 8})
    console = visit(url, "/#link")
    running = trial | {"state": "running", "progress": {"done": 0, "pending": 250, "total": 1000}}
    console.page.route(f"**/trials/{trial['id']}", lambda route: route.fulfill(json=running))
    console.page.goto(f"{url}/#trials?trial={trial['id']}")
    expect(console.page.locator("#trial-facts")).to_have_text("250 of 1,000 transmissions")
    expect(console.page.locator("#trial-progress")).to_have_js_property("value", 0.25)


@pytest.mark.parametrize("where", ["curve", "shared", "sweep"])
def test_the_two_waveforms_are_compared_on_one_channel(visit, url, where):
    console = visit(url, "/#trials")
    console.draw(*["bits tuned"] * (2 if where == "curve" else 1))
    console.set("Frames a point", "1")
    console.set("Values", "10")
    if where == "curve":
        add_setting(console.curve(2), "waveform", "none")
    elif where == "shared":
        add_setting(console.page.locator("#shared"), "waveform", "several…")
    else:
        enter(console.field("Sweep"), "waveform")
    expect(console.field("channel")).to_have_value("awgn")
    with console.page.expect_response("**/trials") as answer:
        console.button("Start trial").click()
    points = answer.value.json()["results"]["points"]
    assert [(p["fields"].get("waveform", "ofdm"), p["settings"]["channel"]) for p in points] == [
        ("ofdm", "awgn"),
        ("none", "awgn"),
    ]
