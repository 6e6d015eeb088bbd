"""Starting trials and keeping data sets, in Chromium against the real stack."""

import numpy as np
import pytest
from playwright.sync_api import expect

from console.driver import MARKUP, add_setting, rows_of
from semlink.sources.image.images import to_png

pytestmark = pytest.mark.slow

PETS = '=<b>"pets"'


@pytest.fixture
def trials(visit, url):
    """The Trials page, at its narrowest."""
    return visit(url, "/#trials", width=360)


def started(console):
    """Start the trial, and give it as tx took it."""
    with console.page.expect_response(lambda response: response.request.url.endswith("/trials")) as answer:
        console.button("Start trial").click()
    assert answer.value.status == 202, answer.value.text()
    return answer.value.json()


def test_each_curve_has_its_own_settings_and_the_trial_runs_again_with_one_change(trials):
    page = trials.page
    trials.draw("bits tuned", "bits tuned")
    add_setting(trials.curve(1), "code", "ldpc-648-1/2")
    add_setting(trials.curve(2), "code", "none")
    for label, value in {
        "Name": MARKUP,
        "Values": "−4:4:4",
        "channel": "awgn",
        "Frames a point": "2",
    }.items():
        trials.set(label, value)
    page.reload()
    first = started(trials)
    assert [(p["x"], p["settings"]["code"], p["fields"]["channel"]) for p in first["results"]["points"]] == [
        (snr_db, code, "awgn") for code in ("ldpc-648-1/2", "none") for snr_db in (-4, 0, 4)
    ]
    expect(page.locator("#trial-title")).to_have_text(MARKUP)
    expect(page.locator("#trial-list button").first).to_contain_text(MARKUP)
    expect(page.locator("#trials-page :is(b, img)")).to_have_count(0)
    for fact in (
        "channel=awgn",
        "code=none",
        "snr_db=-4, 0, 4",
        "seed 1",
        "no data set",
        "payload_bits=1888",
    ):
        expect(page.locator("#trial-conditions")).to_contain_text(fact)

    trials.draw("label tuned")
    trials.button("Run again…").click()
    expect(trials.curve(2)).to_be_visible()
    trials.set("channel", "rayleigh")
    assert started(trials)["spec"] == first["spec"] | {
        "fields": first["spec"]["fields"] | {"channel": "rayleigh"}
    }
    page.locator("details").evaluate_all("all => all.forEach(details => details.open = true)")
    assert not trials.overflows()
    assert trials.broken_words() == []


def test_any_field_is_swept_or_fixed_and_a_curve_gets_only_what_it_honours(trials):
    trials.draw("bits tuned", "label tuned")
    trials.set("Sweep", "modulation")
    trials.set("channel", "several…")
    for label, value in {
        "channel": "awgn",
        "Values": "qpsk, 16-QAM",
        "snr_db": "3; 6",
        "Frames a point": "1",
    }.items():
        trials.set(label, value)
    expect(trials.curve(2)).to_contain_text("It runs without payload_bits, modulation.")
    points = started(trials)["results"]["points"]
    assert [(p["fields"]["snr_db"], p["fields"].get("modulation")) for p in points] == [
        *[(3, "qpsk"), (3, "16qam"), (6, "qpsk"), (6, "16qam")],
        *[(3, None), (3, None), (6, None), (6, None)],
    ]


def test_a_trial_from_the_api_runs_again_as_it_was(visit, url, post_trial):
    first = post_trial(
        fields={"payload_bits": 8, "csi": "perfect", "channel": "custom", "taps": "0:0,2:-3"},
        series=[{"profile": "paper", "csi": None}, {"name": "plain", "code": "none"}],
        grid={"snr_db": [0.1, 20], "num_rx": [1, 2]},
        stop={"errors": 5},
        seed=2**63 - 1,
    )
    console = visit(url, f"/#trials?trial={first['id']}")
    console.button("Run again…").click()
    expect(console.field("Trial seed")).to_have_value(str(2**63 - 1))
    again = started(console)
    assert [again["spec"][key] for key in ("seed", "stop")] == [
        first["spec"][key] for key in ("seed", "stop")
    ]
    for old, new in zip(first["results"]["points"], again["results"]["points"], strict=True):
        assert old["settings"] == new["settings"]
        assert old["fields"].items() <= new["fields"].items()


def test_errors_are_in_the_words_of_the_form(trials):
    trials.allowed_errors.append("422")
    error = trials.page.locator("#trial-form-error")
    trials.draw("bits tuned")
    for values, message in {
        "0, ten": "Values: “ten” is not a number",
        "0:20:-5": "Values: the range 0:20:-5 must be",
        "": "Values: give those of snr_db",
        "0:49:0.1, -49:-1:0.1": "snr_db: must have at most 512",
        "5, 5": "snr_db: give each value only once",
        "0, 500": "snr_db: must be less than or equal to 100",
    }.items():
        trials.set("Values", values)
        trials.button("Start trial").click()
        expect(error).to_contain_text(message)
        expect(error).not_to_contain_text("body")
        expect(error).to_be_in_viewport()

    trials.set("Values", "0")
    trials.page.get_by_text("Stop early").click()
    for label, wrong, right, message in [
        ("Trial seed", "x", "1", "Trial seed: Give a whole number"),
        ("Width of", "ber", "", "“Width of” needs a value in “Stop at width”"),
        ("payload_bits", "", "8", "needs payload_bits, or a data set"),
    ]:
        trials.set(label, wrong)
        trials.button("Start trial").click()
        expect(error).to_contain_text(message)
        trials.set(label, right)
    trials.button("Copy").click()
    trials.button("Start trial").click()
    expect(error).to_contain_text("give each curve its own name")


def test_a_folder_of_class_folders_is_labelled_used_whole_listed_and_deleted(trials, tmp_path):
    page, rng = trials.page, np.random.default_rng(1)
    for number in range(34):
        (folder := tmp_path / PETS / ("cat", "dog")[number % 2]).mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.png").write_bytes(to_png(rng.integers(0, 256, (8, 8, 3), np.uint8)))
    trials.draw("label tuned")
    trials.set("Values", "10")
    trials.field("Upload a folder").set_input_files(tmp_path / PETS)
    expect(page.locator("#trial-note")).to_have_text("Uploaded 34 images, labelled by the folders cat, dog.")
    trials.set("Frames a point", "5")
    expect(page.locator("#frames-note")).to_have_text("Only 5 of the 34 images will be used.")
    trials.set("Frames a point", "")
    started(trials)
    expect(page.locator("#trial-facts")).to_have_text("34 of 34 transmissions")
    expect(page.locator("#trial-state")).to_have_text("done")
    expect(trials.field("Metric")).to_have_value("accuracy")
    expect(page.locator("#trial-conditions")).to_contain_text(f"data set {PETS}")
    assert rows_of(trials.saved("Points CSV"))[0]["dataset_title"] == f"'{PETS}"

    page.locator("#uploads-title").click()
    row = page.locator("#upload-list li", has_text=PETS)
    expect(row).to_contain_text("34 images · 2 folders · ")
    page.once("dialog", lambda dialog: dialog.accept())
    trials.button(f"Delete {PETS}").click()
    expect(row).to_have_count(0)
    expect(trials.field("Data set")).not_to_contain_text(PETS)


def test_the_link_pages_setup_is_taken_only_when_asked_for(visit, url):
    console = visit(url, "/#link?scheme=bits+paper&channel=rayleigh&snr_db=-7&num_rx=2")
    console.page.get_by_role("link", name="Trials").click()
    expect(console.field("channel")).to_have_value("sui5")
    console.button("Copy the Link page's setup").click()
    console.set("Frames a point", "1")
    assert started(console)["spec"]["fields"] == {"channel": "rayleigh", "num_rx": 2, "payload_bits": 96}


def test_two_codes_are_compared_alone_and_in_plain_view(trials):
    trials.draw("bits tuned", "bits tuned")
    expect(trials.curve(1)).to_contain_text("By default, modulation=auto, code=auto, max_retransmissions=4.")
    add_setting(trials.curve(1), "code", "ldpc-648-1/2")
    add_setting(trials.curve(2), "code", "ldpc-1944-1/2")
    fixed = {"channel": "awgn", "payload_bits": 1888, "modulation": "qpsk", "max_retransmissions": 0}
    for name, value in fixed.items():
        expect(trials.field(name)).to_have_value(str(value))
        expect(trials.page.locator("#codes-note")).to_contain_text(f"{name}={value}")
    trials.set("Values", "0, 20")
    trials.set("Frames a point", "2")
    trial = started(trials)
    assert trial["spec"]["fields"] == fixed
    expect(trials.page.locator("#trial-title")).to_contain_text(trial["id"])
    expect(trials.page.locator("#trial-state")).to_have_text("done")
    rows = rows_of(trials.saved("Points CSV"))
    assert [float(row["fer"]) for row in rows] == [1, 0, 1, 0], "no retry saves a frame below the waterfall"
    assert [row["channel_uses"] for row in rows[:2]] == [row["channel_uses"] for row in rows[2:]]

    trials.button("Remove max_retransmissions").click()
    expect(trials.field("max_retransmissions")).to_have_count(0)
    expect(trials.curve(2)).to_contain_text("By default, max_retransmissions=4.")


def test_a_sweep_of_codes_keeps_what_the_user_set(trials):
    trials.draw("bits tuned")
    trials.set("channel", "epa")
    add_setting(trials.page.locator("#shared"), "modulation", "16qam")
    trials.set("Sweep", "code")
    trials.set("Values", "auto, capacity")
    expect(trials.field("max_retransmissions")).to_have_count(0)
    trials.set("Values", "polar-1/2, none")
    for name, value in {"channel": "epa", "modulation": "16qam", "max_retransmissions": "0"}.items():
        expect(trials.field(name)).to_have_value(value)


def test_a_setting_that_is_typed_waits_for_enter_or_its_button(trials):
    curve, keyboard = trials.curve(1), trials.page.keyboard
    adder, names = curve.get_by_label("Add a setting"), curve.locator("code")
    adder.press_sequentially("count")
    expect(adder).to_have_value("count_pilots")
    expect(names).to_have_count(0)
    keyboard.press("Enter")
    expect(names).to_have_text(["count_pilots"])
    expect(curve.get_by_label("count_pilots", exact=True)).to_be_focused()

    adder.press("ArrowDown")
    keyboard.press("ArrowDown")
    expect(names).to_have_count(1)
    second = adder.input_value()
    trials.button("Add").click()
    expect(names).to_have_text(["count_pilots", second])
    expect(trials.button("Add")).to_be_hidden()


def test_a_sweep_that_only_passes_a_setting_gives_it_back(trials):
    trials.set("channel", "epa")
    trials.set("Sweep", "channel")
    expect(trials.field("channel")).to_have_count(0)
    trials.set("Sweep", "count_pilots")
    expect(trials.field("channel")).to_have_value("epa")
    expect(trials.field("Values")).to_have_value("true, false")


def test_the_sir_is_swept_beside_a_curve_with_no_interferer(trials):
    trials.draw("bits tuned", "bits tuned")
    trials.set("Sweep", "sir_db")
    trials.set("Frames a point", "1")
    trials.button("Start trial").click()
    expect(trials.page.locator("#trial-form-error")).to_contain_text("sir_db needs interference=tone, band,")
    add_setting(trials.curve(2), "interference", "tone")
    expect(trials.curve(1)).to_contain_text("It runs without sir_db.")
    points = started(trials)["results"]["points"]
    assert [point["fields"].get("sir_db") for point in points] == [None] * 6 + [-5, 0, 5, 10, 15, 20]
