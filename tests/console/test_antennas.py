"""Several antennas in the console: their settings, each stream's constellation, and trials that sweep them."""

import pytest
from playwright.sync_api import expect

from console.driver import add_setting

pytestmark = pytest.mark.slow
DEPENDENT = ("num_streams", "precoding", "antenna_correlation", "equaliser")


def expect_only(console, *shown):
    for name in DEPENDENT:
        expect(console.field(name)).to_be_visible(visible=name in shown)


def test_a_setting_is_shown_only_where_it_is_honoured(console):
    """Any 422 would be an error in the browser's console, and fail the test."""
    console.choose("bits tuned")
    console.set("num_rx", "2")
    expect_only(console, "antenna_correlation")
    console.set("num_tx", "2")
    expect_only(console, *DEPENDENT)
    for name, value in {"num_streams": "2", "equaliser": "zf", "antenna_correlation": "0.5"}.items():
        console.set(name, value)
    console.send()
    conditions = console.card("bits tuned").locator(".conditions")
    expect(conditions).to_contain_text("equaliser=zf")
    console.set("precoding", "alamouti")
    expect_only(console, "precoding", "antenna_correlation")
    expect(conditions).to_contain_text("num_rx=2, precoding=alamouti, antenna_correlation=0.5")
    expect(conditions).not_to_contain_text("equaliser")
    console.set("precoding", "")
    console.page.locator("#channel").select_option("awgn")
    expect_only(console, "num_streams", "precoding", "equaliser")
    console.set("waveform", "none")
    console.page.locator("#channel").select_option("rayleigh")
    expect_only(console, *DEPENDENT)
    console.settle()
    expect(console.card("bits tuned").locator("dt:text-is('Streams') + dd")).to_have_text("2")
    console.set("num_tx", "")
    console.set("num_rx", "")
    expect_only(console, "equaliser")
    console.set("waveform", "")
    expect_only(console)
    console.settle()


@pytest.mark.parametrize(("count", "width"), [(2, 1280), (4, 1280), (8, 1280), (8, 360)])
def test_each_stream_has_its_constellation(visit, url, count, width):
    fields = f"channel=tdl-c&snr_db=30&num_tx={count}&num_rx={count}&num_streams={count}"
    console = visit(url, f"/#link?scheme=picture+tuned&{fields}", width)
    console.send()
    card = console.card("picture tuned")
    expect(card.locator("dt:text-is('Streams') + dd")).to_have_text(str(count))
    expect(card.locator(".streams figcaption")).to_contain_text([f"Stream {n + 1}" for n in range(count)])
    expect(card.get_by_role("img", name="Constellation of stream")).to_have_count(count)
    assert not console.overflows()


def test_a_trial_sweeps_the_streams_of_the_curves_that_have_several(visit, url, tx):
    console = visit(url, "/#trials")
    console.draw("bits tuned", "bits tuned")
    for label, value in {"Sweep": "num_streams", "Values": "1, 2, auto", "Frames a point": "1"}.items():
        console.set(label, value)
    console.button("Start trial").click()
    expect(console.page.locator("#trial-form-error")).to_contain_text("num_streams needs num_tx and num_rx")
    expect(console.curve(2).locator("option[value=equaliser]")).to_have_count(0)
    for name, value in {"num_tx": "2", "num_rx": "2", "equaliser": "zf"}.items():
        add_setting(console.curve(2), name, value)
    expect(console.curve(1)).to_contain_text("It runs without num_streams.")
    with console.page.expect_response(lambda r: r.request.method == "POST") as started:
        console.button("Start trial").click()
    trial = started.value.json()
    streams = [point["fields"].get("num_streams") for point in trial["results"]["points"]]
    assert streams == [None] * 3 + ["1", "2", "auto"]
    expect(console.page.locator("#trial svg text", has_text="Streams").first).to_be_visible()
    tx.delete(f"/trials/{trial['id']}")
