"""The console's channel follows the numerology, unless the user chose another."""

import pytest
from playwright.sync_api import expect

from console.driver import add_setting, enter

pytestmark = pytest.mark.slow


def test_the_link_page(visit, url):
    console = visit(url, "/#link?scheme=bits+tuned&numerology=802.11a")
    channel = console.page.locator("#channel")
    expect(channel).to_have_value("tdl-a")
    console.set("numerology", "5g-30khz")
    expect(channel).to_have_value("tdl-c")
    expect(console.field("delay_spread_ns")).to_have_attribute("placeholder", "100")
    channel.select_option("epa")
    console.set("numerology", "paper-a")
    expect(channel).to_have_value("epa")


def test_the_trial_form(visit, url):
    console = visit(url, "/#trials")
    shared = console.page.locator("#shared")
    add_setting(shared, "numerology", "5g-30khz")
    expect(console.field("channel")).to_have_value("tdl-c")
    enter(console.field("numerology"), "several…")
    expect(console.field("channel")).to_have_count(0)
