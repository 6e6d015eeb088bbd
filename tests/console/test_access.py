"""Who can use the console: labels, contrast, the API key, and the docs page beside it."""

import re

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

UNLABELLED = """() => [...document.querySelectorAll("input, select, textarea, img, [role=img]")]
    .filter(e => !e.labels?.length && !e.ariaLabel && !e.hasAttribute("alt")).map(e => e.outerHTML)"""
TEXT_COLOURS = """() => [...document.querySelectorAll("body *")]
    .filter(e => e.checkVisibility() && [...e.childNodes].some(n => n.nodeType === 3 && n.data.trim()))
    .map(e => {
        let behind = e;
        while (getComputedStyle(behind).backgroundColor === "rgba(0, 0, 0, 0)") behind = behind.parentElement;
        const style = getComputedStyle(e);
        return [e instanceof SVGElement ? style.fill : style.color, getComputedStyle(behind).backgroundColor];
    })"""


def contrast(*colours):
    """WCAG 2's ratio between two CSS rgb() colours."""

    def luminance(colour):
        levels = [int(level) / 255 for level in re.findall(r"\d+", colour)]
        red, green, blue = (v / 12.92 if v <= 0.04045 else ((v + 0.055) / 1.055) ** 2.4 for v in levels)
        return 0.2126 * red + 0.7152 * green + 0.0722 * blue

    darker, lighter = sorted(map(luminance, colours))
    return (lighter + 0.05) / (darker + 0.05)


def test_everything_is_labelled_and_readable_in_light_and_dark(console):
    console.choose("semantic tuned", "bits paper")
    console.set("csi", "perfect")
    console.set("SNR in dB", "-5")
    console.settle()
    assert console.page.evaluate(UNLABELLED) == []
    for theme in ("light", "dark"):
        console.page.emulate_media(color_scheme=theme)
        pairs = {tuple(pair) for pair in console.page.evaluate(TEXT_COLOURS)}
        assert len(pairs) > 5
        assert [pair for pair in pairs if contrast(*pair) < 4.5] == []


def test_the_docs_page_sends_its_prefilled_form(visit, url):
    console = visit(url, "/docs")
    console.page.locator(
        ".opblock-summary-control", has=console.page.locator("[data-path='/transmit']")
    ).click()
    console.button("Try it out").click()
    expect(console.page.get_by_placeholder("text", exact=True)).to_have_value("meet at noon")
    with console.page.expect_response("**/transmit") as sent:
        console.button("Execute").click()
    assert sent.value.status == 200
    assert sent.value.json()["scheme"] == "bits"


@pytest.fixture
def locked_url(browser, new_stack):
    with new_stack(api_key="open-sesame") as stack:
        yield stack.url


def test_the_key_is_asked_for_once(locked_url, visit):
    console = visit(locked_url)
    console.allowed_errors.append("401")
    page = console.page
    expect(console.field("API key")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.get_by_role("alert")).to_contain_text("SEMLINK_API_KEY")
    page.reload()
    console.field("API key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("tx refused that key.")
    console.field("API key").fill("open-sesame")
    page.keyboard.press("Enter")
    expect(page.get_by_role("main")).to_be_visible()
    page.reload()
    console.choose("bits tuned")
    console.send()
    expect(console.card("bits tuned")).to_contain_text("meet at noon")
