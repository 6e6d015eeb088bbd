"""Trials, in Chromium against the real stack."""

import csv
import io
import zipfile

import pytest
from playwright.sync_api import expect

from console.driver import MARKUP


@pytest.fixture
def trials(visit, url):
    """The Trials page, at its narrowest."""
    return visit(url, "/#trials", width=360)


def start(console, name, values, frames):
    console.field("Name").fill(name)
    console.field("Values").fill(values)
    console.field("Frames a point").fill(str(frames))
    console.page.keyboard.press("Enter")


def downloaded(console, button):
    with console.page.expect_download() as download:
        console.button(button).click()
    return download.value.path().read_bytes()


def test_a_trial_draws_its_curves_and_gives_its_files(trials):
    page = trials.page
    trials.choose("semantic tuned", "semantic paper", "bits tuned")
    trials.set("allocator", "eam")
    start(trials, MARKUP, "−8, 0; 8", 8)
    expect(page.locator("#trial-title")).to_have_text(MARKUP)
    expect(page.locator("#trial-state")).to_have_text("done")
    expect(page.locator("#trial-list button").first).to_contain_text(MARKUP)
    expect(page.locator("#trials-page :is(b, img)")).to_have_count(0)

    trials.field("Metric").select_option("distortion")
    expect(page.locator("#curves .point")).to_have_count(6)
    expect(page.locator("#curves .interval")).to_have_count(6)
    expect(page.locator("#curves")).to_contain_text("distortion does not apply to bits tuned")
    page.get_by_text("The numbers", exact=True).click()
    shown = [float(cell) for cell in page.locator("#points tbody td:nth-child(4)").all_inner_texts()]
    rows = csv.DictReader(io.StringIO(downloaded(trials, "Points CSV").decode("utf-8-sig")))
    assert shown == pytest.approx([float(row["distortion"]) for row in rows if row["distortion"]], rel=1e-3)
    assert not trials.overflows()

    trials.field("Subtract").select_option("semantic paper")
    expect(page.locator("#curves .legend li")).to_have_text(["semantic tuned"])
    assert b"semantic paper" in downloaded(trials, "Differences CSV")
    assert b"<svg" in downloaded(trials, "SVG")
    assert downloaded(trials, "PNG").startswith(b"\x89PNG")


def test_a_long_trial_fills_in_and_can_be_cancelled_resumed_and_deleted(trials):
    page, state = trials.page, trials.page.locator("#trial-state")
    trials.choose("bits tuned")
    start(trials, "endless", "10", 1_000_000)
    expect(page.locator("#trial-title")).to_have_text("endless")
    try:
        expect(page.locator("#curves .point.hollow")).to_have_count(1)
        trials.tab_to(trials.button("Cancel"))
        page.keyboard.press("Enter")
        expect(state).to_have_text("cancelled")
        expect(page.locator("#trial-title")).to_be_focused()
        page.reload()
        expect(page.locator("#curves .point")).to_have_count(1)
        trials.button("Resume").click()
        expect(state).to_have_text("running")
    finally:
        trials.allowed_errors.append("404")  # a poll may ask for the trial just as it goes
        page.once("dialog", lambda dialog: dialog.accept())
        trials.button("Delete").click()
        expect(page.locator("#trial-list button:visible", has_text="endless")).to_have_count(0)


def test_the_form_shows_its_errors_and_keeps_class_names_as_text(trials, cat_png):
    trials.allowed_errors.append("422")
    error = trials.page.locator("#trial-form-error")
    trials.choose("label tuned")
    start(trials, "", "0, ten", 2)
    expect(error).to_contain_text("“ten” is not a number")
    start(trials, "", "0, 500", 2)
    expect(error).to_contain_text("snr_db")
    expect(error).to_be_in_viewport()

    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        zipped.writestr("<b>x/cat.png", cat_png)
    upload = {"name": "set.zip", "mimeType": "application/zip", "buffer": archive.getvalue()}
    trials.page.get_by_label("Upload").set_input_files(upload)
    expect(trials.page.locator("#trial-note")).to_have_text("Uploaded 1 image, in the classes <b>x.")
    assert trials.field("Data set").input_value().startswith("upload-")
    expect(error).to_be_hidden()
