"""The settings: their groups, their labels, the channels' explanations, and which of them apply."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect
from pydantic import Field, create_model

import semlink
from console.driver import add_setting
from semlink.channel.explanations import explain_channel
from semlink.channel.impairment import IMPAIRMENTS
from semlink.channel.spec import CHANNELS
from semlink.session.fields import OwnedField
from semlink_tx.catalogue import catalogue
from semlink_tx.field_labels import label_of


@pytest.mark.parametrize(
    ("name", "spread_us"), [("sui1", 0.111), ("sui4", 1.257), ("sui5", 2.842), ("eva", 0.357), ("etu", 0.991)]
)
def test_a_profile_is_explained_with_its_published_delay_spread(name, spread_us):
    assert f"delay spread is {spread_us:.2g} µs" in explain_channel(name).summary


def test_each_channel_has_an_explanation_of_its_own():
    assert len({explain_channel(name).summary for name in CHANNELS}) == len(CHANNELS)


@given(st.from_regex(r"x[a-z]{0,6}(_x[a-z]{0,6}){0,2}", fullmatch=True))
def test_any_name_reads_as_words_with_its_unit(stem):
    owner = create_model("Owner", __base__=semlink.Config, **{f"{stem}_hz": (float, 0)})
    assert label_of(OwnedField(f"{stem}_hz", owner)) == f"{stem.replace('_', ' ').capitalize()} (Hz)"


def test_a_plug_in_lands_in_its_group_by_itself():
    class Hum(semlink.Impairment):
        name = "hum"

        class Config(semlink.Config):
            hum_level_db: float = 0
            hum_hz: float = Field(50, title="Mains frequency (Hz)")

        def apply(self, samples, context):
            return samples

    try:
        semlink.register(Hum)
        fields = catalogue()["fields"]
    finally:
        IMPAIRMENTS.drop_plugins()
    assert [(fields[name]["group"], fields[name]["title"]) for name in Hum.Config.model_fields] == [
        ("Impairments", "Hum level (dB)"),
        ("Impairments", "Mains frequency (Hz)"),
    ]
    assert list(fields).index("sir_db") < list(fields).index("hum_hz") < list(fields).index("csi")


@pytest.mark.slow
def test_the_schemes_own_come_first_and_each_has_both_its_names(console):
    page = console.page
    console.set("Doppler shift (Hz)", "5")
    expect(console.field("doppler_hz")).to_have_value("5")
    expect(page.locator("#settings code:visible").first).to_have_text("codec")
    expect(page.locator("#settings legend:visible")).to_contain_text(
        ["Scheme", "Coding", "Channel and motion", "Interference", "Impairments", "Radio", "Numerology"]
    )
    meaning = page.get_by_text("The largest Doppler shift.")
    expect(meaning).to_be_hidden()
    console.field("Explain each setting").check()
    expect(meaning).to_be_visible()


@pytest.mark.slow
def test_both_pages_explain_the_channel(console):
    page = console.page
    expect(page.locator("#channel option:checked")).to_have_text("sui5 · hills, dense trees")
    page.locator("#channel").select_option("eva")
    expect(page.locator("#channel")).to_have_accessible_description(explain_channel("eva").summary)
    page.get_by_role("link", name="Trials").click()
    console.set("channel", "bsc")
    expect(page.locator("#shared")).to_contain_text(explain_channel("bsc").summary)


@pytest.mark.slow
def test_an_interferer_shows_and_sends_only_its_own_fields(visit, url):
    """Any 422 would be an error in the browser's console, and fail the test."""
    console = visit(url, "/#link?scheme=bits+tuned&sent=1")
    card = console.card("bits tuned")
    console.set("interference", "band")
    expect(console.field("sir_db")).to_have_attribute("placeholder", "10")
    console.set("sir_db", "20")
    console.set("interference_share", "0.2")
    expect(card).to_contain_text("interference=band, sir_db=20, interference_share=0.2")
    console.set("interference", "tone")
    expect(console.field("interference_share")).to_be_hidden()
    expect(card.locator(".conditions")).to_have_text("sui5 · 10 dB · seed 1 · interference=tone, sir_db=20")
    console.set("interference", "")
    expect(console.field("sir_db")).to_be_hidden()
    expect(card.locator(".conditions")).to_have_text("sui5 · 10 dB · seed 1")


@pytest.mark.slow
def test_a_switch_may_narrow_the_channels_and_set_their_default(console):
    def with_another_switch(route):
        offer = route.fetch().json()
        narrow = {"refused": ["num_rx"], "channels": ["awgn", "rayleigh"], "defaults": {"channel": "awgn"}}
        offer["switches"]["sync"] = {"estimated": {"refused": []}, "ideal": narrow}
        route.fulfill(json=offer)

    page = console.page
    page.route("**/console/catalogue", with_another_switch)
    page.reload()
    page.locator("#channel").select_option("epa")
    console.set("sync", "ideal")
    expect(page.locator("#channel option")).to_contain_text(["awgn", "rayleigh"])
    expect(page.locator("#channel option")).to_have_count(2)
    expect(page.locator("#channel")).to_have_value("awgn")
    expect(console.field("num_rx")).to_be_hidden()
    console.set("sync", "")
    expect(page.locator("#channel")).to_have_value("sui5")

    page.get_by_role("link", name="Trials").click()
    add_setting(page.locator("#shared"), "sync", "ideal")
    expect(console.field("channel")).to_have_value("awgn")
    expect(console.curve(1).locator("option[value=num_rx]")).to_have_count(0)
