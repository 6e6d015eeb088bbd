"""Single transmissions, in Chromium against the real stack."""

import numpy as np
import pytest
from playwright.sync_api import expect

from console.driver import MARKUP, as_file
from semlink.sources.image.images import to_png

pytestmark = pytest.mark.slow


def test_one_click_shows_everything_and_agrees_with_the_api(console):
    replies = {}
    console.page.on(
        "response", lambda r: r.url.endswith("/transmit") and replies.update({r.json()["scheme"]: r.json()})
    )
    console.send()
    semantic, carrier = console.card("semantic tuned"), console.card("carrier tuned")
    expect(semantic.locator(".classes li").first).to_contain_text("cat")
    for name in (
        "The sent picture",
        "Constellation of",
        "what each carries",
        "The spectrum",
        "Importance of",
    ):
        expect(semantic.get_by_role("img", name=name)).to_be_visible()
    expect(carrier.get_by_alt_text("The mask")).to_be_visible()
    for name in ("The sent picture", "The received picture"):
        shown = console.picture("carrier tuned").get_by_alt_text(name)
        expect(shown).to_have_js_property("naturalWidth", replies["carrier"]["image"]["width"])
    expect(carrier).to_contain_text("meet at noon")
    assert len(replies) == 3
    expect(
        console.page.locator(":is(.notice, .error, .problem, .badge.warn, .badge.bad):visible")
    ).to_have_count(0)
    for name, reply in replies.items():
        uses = [f"{reply['cost'][kind]:,}" for kind in ("channel_uses", "pilot_uses")]
        expect(console.card(f"{name} tuned").locator(".headline dd")).to_have_text(uses)
        assert reply["probe"]["gain_db"] == replies["semantic"]["probe"]["gain_db"], "the same fading"


def test_each_scheme_gets_only_what_it_honours(console):
    """Any 422 would be an error in the browser's console, and fail the test."""
    console.choose("semantic paper", "analog paper", "label tuned", "bits tuned")
    console.set("allocator", "eam")
    console.set("doppler_hz", "5")
    console.send()
    expect(console.card("semantic paper")).to_contain_text("allocator=eam")
    expect(console.card("bits tuned")).not_to_contain_text("allocator")
    expect(console.card("analog paper")).not_to_contain_text("data, first to last")
    console.field("Channel").last.select_option("ideal")
    console.settle()
    expect(console.field("SNR")).to_be_hidden()
    console.field("Channel").last.select_option("bsc")
    console.settle()
    expect(console.field("Crossover")).to_be_visible()
    expect(console.card("bits tuned")).to_contain_text("bsc · crossover 0.01")
    expect(console.card("analog paper")).to_contain_text("needs a waveform")


def test_the_slider_keeps_one_request_in_flight_and_ends_on_its_last_value(console):
    console.choose("bits tuned")
    held, sent = [], []
    console.page.on("request", lambda request: request.url.endswith("/transmit") and sent.append(request))
    console.page.route("**/transmit", lambda route: route.continue_() if held else held.append(route))
    for value in ("9", "5", "1", "-3"):
        console.field("SNR").fill(value)
    expect(console.card("bits tuned")).to_have_attribute("aria-busy", "true")
    assert len(sent) == 1
    held[0].continue_()
    console.settle()
    expect(console.card("bits tuned")).to_contain_text("sui5 · −3 dB")
    assert len(sent) == 2


def test_every_card_follows_a_slider_that_never_rests(console):
    console.choose("bits tuned", "bits paper")
    held = []
    console.page.route("**/transmit", lambda route: held.append(route))
    console.field("SNR").fill("9")
    for value in ("8", "7"):
        console.wait_for(lambda: held)
        console.field("SNR").fill(value)  # the slider moves on before each reply
        held.pop().continue_()
    expect(console.card("bits tuned")).to_contain_text("9 dB")
    expect(console.card("bits paper")).to_contain_text("8 dB")
    console.wait_for(lambda: held).pop().continue_()


def test_a_new_seed_draws_a_new_fading_and_the_old_one_comes_back(console):
    console.choose("bits tuned")
    console.send()
    trace = console.page.locator(".chart .trace.ink")
    first = trace.get_attribute("d")
    console.button("New fading").click()
    expect(trace).not_to_have_attribute("d", first)
    expect(console.card("bits tuned")).to_contain_text(f"seed {console.field('Seed').input_value()}")
    console.set("Seed", "1")
    expect(trace).to_have_attribute("d", first)


def test_failure_and_idealisation_are_plain(console):
    console.choose("bits paper")
    console.set("csi", "perfect")
    console.set("SNR in dB", "-50")
    expect(console.card("bits paper").locator(".badge")).to_have_text(["lost", "idealised: csi=perfect"])
    expect(console.page.locator("#status")).to_have_text("Up to date. bits paper lost the payload.")


def test_user_text_stays_text_and_arrives_exactly(console, cat_png):
    console.choose("bits tuned")
    text = f"{MARKUP}\nשלום 猫 🐈"
    console.field("Payload").fill(text)
    console.field("Choose a picture").set_input_files(as_file("<b>x.png", cat_png))
    expect(console.page.locator("#picture-name")).to_have_text("<b>x.png")
    console.send()
    assert console.page.locator(".message").text_content() == text
    expect(console.page.locator(".message *, #picture-name *")).to_have_count(0)


def test_a_class_name_stays_text(console):
    def rename_the_cat(route):
        reply = route.fetch()
        route.fulfill(response=reply, body=reply.text().replace('"cat"', f'"{MARKUP}"'))

    console.choose("label tuned")
    console.page.route("**/transmit", rename_the_cat)
    console.send()
    expect(console.page.locator(".verdict b")).to_have_text(MARKUP)
    expect(console.page.locator(".classes span").first).to_have_text(MARKUP)


def test_a_dropped_picture_is_sent(console):
    console.choose("label tuned")
    console.send()
    sent = console.page.get_by_alt_text("The sent picture")
    cat = sent.get_attribute("src")
    console.drop("#cards", "black.png", to_png(np.zeros((40, 60, 3), np.uint8)))
    expect(sent).not_to_have_attribute("src", cat)


@pytest.mark.parametrize("width", [360, 1280])
def test_errors_show_where_the_user_is_looking(visit, url, width):
    console = visit(url, width=width)
    console.allowed_errors += ["422", "ERR_FAILED"]
    page, status = console.page, console.page.locator("#status")
    console.choose("semantic paper")
    console.field("Choose a picture").set_input_files(
        {"name": "notes.png", "mimeType": "", "buffer": b"words"}
    )
    expect(page.get_by_role("alert").filter(has_text="notes.png: the image is not")).to_be_in_viewport()
    console.send()
    expect(status).to_contain_text("needs a picture")
    console.button("Use the sample").click()

    console.set("budget_bits", "7")
    console.send()
    expect(console.card("semantic paper")).to_contain_text("budget_bits is 7")
    expect(status).to_contain_text("semantic paper: budget_bits is 7")
    expect(status).to_be_in_viewport()
    console.set("budget_bits", "-1")
    expect(status).to_contain_text("budget_bits: ")
    console.set("budget_bits", "")
    expect(status).to_have_text("Up to date. Nothing failed.")

    page.route("**/transmit", lambda route: route.abort())
    console.send()
    expect(status).to_contain_text("tx did not answer")
    page.unroute("**/transmit")
    console.send()
    expect(status).to_have_text("Up to date. Nothing failed.")
    console.choose()
    expect(status).to_have_text("Choose at least one scheme.")


def test_the_keyboard_is_enough(console, cat_png):
    page = console.page
    console.choose()
    expect(page.locator("#picture-name")).to_have_text("Sample picture")
    page.evaluate("document.activeElement.blur()")
    with page.expect_file_chooser() as chooser:
        console.tab_to(console.field("Choose a picture"))
        page.keyboard.press("Space")
    chooser.value.set_files({"name": "mine.png", "mimeType": "image/png", "buffer": cat_png})
    expect(page.locator("#picture-name")).to_have_text("mine.png")
    console.tab_to(console.field("bits tuned"))
    page.keyboard.press("Space")
    console.tab_to(console.field("SNR"))
    page.keyboard.press("ArrowLeft")
    expect(console.card("bits tuned")).to_contain_text("9.5 dB")
    expect(console.field("SNR")).to_be_focused()
    console.tab_to(console.button("Send"))
    with page.expect_response("**/transmit"):
        page.keyboard.press("Enter")


def test_a_narrow_screen_shows_the_result_and_does_not_scroll_sideways(visit, url):
    console = visit(url, width=360)
    console.choose("semantic tuned", "bits tuned")
    console.field("Payload").fill("w" * 300)
    expect(console.button("Send")).to_be_in_viewport()
    console.send()
    expect(console.page.get_by_alt_text("The sent picture")).to_be_in_viewport(ratio=1)
    console.choose("semantic paper", "separate tuned")
    console.settle()
    console.page.locator("details").evaluate_all("all => all.forEach(details => details.open = true)")
    assert not console.overflows()
    assert console.broken_words() == []
