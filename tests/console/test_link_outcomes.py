"""The Link page shows what happened to a transmission, and nothing that did not."""

import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from console.driver import as_file
from semlink.sources.image.images import to_png

pytestmark = pytest.mark.slow

SMALL = "/#link?scheme=jscc+tuned&scheme=separate+paper&max_side=96&channel=awgn&snr_db=30&sent=1"


def pixels(png):
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"), float)


def test_a_carrier_that_is_not_sent_or_is_lost_shows_no_picture(visit, url):
    console = visit(url, "/#link?scheme=carrier+tuned&tiles=1&max_channel_uses=184&sent=1")
    card, picture = console.card("carrier tuned"), console.picture("carrier tuned")
    expect(card).to_contain_text("Nothing was sent, as this source needs at least")
    expect(picture).to_contain_text("Nothing was sent")
    expect(console.page.locator("#status")).to_contain_text("carrier tuned sent nothing")
    for untrue in ("CRC", "Modulation", "Lost"):
        expect(card).not_to_contain_text(untrue)

    console.page.goto(
        f"{url}/#link?scheme=carrier+tuned&tiles=1&budget_bits=9000&code=ldpc-648-1/2&snr_db=-10"
    )
    expect(picture.locator(".frame")).to_have_text("Lost")
    expect(picture).not_to_contain_text("PSNR")
    expect(console.page.locator("#results img:not(.mask)")).to_have_count(0)
    expect(card).to_contain_text("The picture and the payload were lost")


def test_a_wrong_class_is_named_and_so_is_what_the_task_knows(visit, url, client, cat_png):
    replies = ((seed, client.transmit(cat_png, snr_db=-50, seed=seed).prediction) for seed in range(20))
    seed, wrong = next((seed, found.label) for seed, found in replies if found.label not in (None, "cat"))
    console = visit(url, f"/#link?scheme=semantic+tuned&snr_db=-50&seed={seed}&sent=1")
    expect(console.page.locator("#status")).to_contain_text(f"gave the wrong class, “{wrong}” for “cat”")
    expect(console.card("semantic tuned")).to_contain_text("The task stl10 knows 10 classes")


def test_a_picture_that_is_all_noise_is_not_called_arrived(visit, url):
    console = visit(url, "/#link?scheme=carrier+paper&snr_db=-10&sent=1")
    status, card = console.page.locator("#status"), console.card("carrier paper")
    expect(status).to_contain_text("little or no better than plain grey")
    expect(card.locator(".badge")).to_have_text("poor picture")
    expect(card).to_contain_text("Est. SNR")
    console.set("SNR in dB", "30")
    expect(status).to_have_text("Up to date. Nothing failed.")


def test_a_mask_that_is_shown_in_part_says_so(visit, url):
    console = visit(url, "/#link?scheme=carrier+tuned&max_side=64&budget_bits=4000&channel=awgn&sent=1")
    expect(console.card("carrier tuned")).to_contain_text("the pattern goes on beyond what is shown")


def test_pictures_are_large_and_can_be_divided_zoomed_and_saved(visit, url):
    console = visit(url, SMALL)
    page, picture = console.page, console.picture("jscc tuned")
    expect(page.locator("#status")).to_contain_text("Up to date")
    expect(picture).to_contain_text("Size96×64")
    expect(picture).to_contain_text("Scaled down from 451×300")
    expect(picture).to_contain_text("Bandwidth ratio0.")
    expect(page.locator("#differences")).to_contain_text("jscc tuned 96×64, separate paper 224×224")
    expect(page.locator("#differences")).to_contain_text("The costs differ")
    frame = picture.locator(".frame")
    assert frame.bounding_box()["width"] > 400

    def on_screen():
        """The frame at the picture's own size."""
        shot = Image.open(io.BytesIO(frame.screenshot()))
        return np.asarray(shot.convert("RGB").resize((96, 64), Image.Resampling.BOX), float)

    received = pixels(console.saved("Save the picture of jscc tuned"))
    picture.get_by_alt_text("The sent picture").evaluate("image => image.style.filter = 'brightness(0)'")
    frame.locator("span").evaluate_all("labels => labels.forEach(label => label.remove())")
    frame.scroll_into_view_if_needed()
    frame.hover(position={"x": 9, "y": 99})
    page.mouse.down()
    frame.hover()
    page.mouse.up()
    halves = on_screen()
    assert halves[4:-4, 4:44].max() < 5
    assert np.abs(halves - received)[4:-4, 52:-4].mean() < 5

    divider = console.field("Share of the sent picture, in per cent")
    expect(divider.locator("..").locator("span")).to_have_text(["Sent", "Received"])  # as the halves lie
    divider.fill("0")
    console.field("Zoom").fill("1")
    frame.focus()
    for _ in range(10):
        page.keyboard.press("ArrowLeft")
    assert np.abs(on_screen()[::2, ::2] - received[16:48, :48])[2:-2, 2:-2].mean() < 5


@pytest.mark.parametrize("kind", ["file", "bits"])
def test_a_payload_of_any_kind_arrives_and_can_be_saved(visit, url, kind):
    console = visit(url, "/#link?scheme=bits+tuned&channel=awgn")
    content = bytes(range(256)) if kind == "file" else b"1011001"
    if kind == "file":
        console.drop("#payload-text", "all bytes.bin", content)
    else:
        console.set("Kind of payload", "bits")
        console.field("Payload as bits").fill("101 1001")
    console.send()
    assert console.saved("Save the payload") == content
    expect(console.page.locator("#picture-name")).to_have_text("Sample picture")


def test_a_payload_that_is_too_large_is_not_replaced_by_the_old_text(visit, url):
    console = visit(url, "/#link?scheme=bits+tuned")
    console.page.locator("#payload-file").set_input_files(as_file("huge.bin", bytes((1 << 20) + 1)))
    expect(console.page.locator("#payload-error")).to_have_text("huge.bin: it is larger than 1 MB.")
    console.send()
    expect(console.card("bits tuned")).to_contain_text("The payload is to be a file")


def test_send_waits_for_a_picture_that_is_being_read(visit, url):
    console = visit(url, "/#link?scheme=label+tuned")
    expect(console.page.locator("#picture-name")).to_have_text("Sample picture")
    held, sent = [], []
    console.page.on("request", lambda request: request.url.endswith("/transmit") and sent.append(request))
    console.page.route("**/preview", lambda route: route.continue_() if held else held.append(route))
    console.field("Choose a picture").set_input_files(
        as_file("new.png", to_png(np.zeros((9, 9, 3), np.uint8)))
    )
    console.button("Send").click()
    expect(console.page.locator("#status")).to_have_text("Waiting for new.png…")
    console.wait_for(lambda: held)[0].continue_()
    expect(console.card("label tuned")).to_contain_text("new.png")
    assert len(sent) == 1


def test_the_address_and_the_browser_keep_the_setup(visit, url, cat_png):
    console = visit(url)
    page = console.page
    console.choose("label tuned", "bits paper")
    console.field("Choose a picture").set_input_files(as_file("mine.png", cat_png))
    console.field("Payload").fill("a & b = #1?\n猫")
    console.field("Channel").last.select_option("multipath")
    for label, value in {"num_paths": "5", "csi": "perfect", "Seed": "7", "SNR in dB": "27"}.items():
        console.set(label, value)
    conditions = "multipath · 27 dB · seed 7 · num_paths=5, csi=perfect"

    def check():
        expect(console.card("label tuned")).to_contain_text(f"{conditions} · mine.png")
        expect(page.locator(".message")).to_have_js_property("textContent", "a & b = #1?\n猫")
        expect(page.locator(".card")).to_have_count(2)
        expect(console.field("SNR")).to_have_value("27")

    check()
    page.get_by_role("link", name="API").click()
    page.wait_for_url("**/docs")
    page.go_back()
    check()
    page.get_by_role("link", name="Trials").click()
    expect(console.button("Start trial")).to_be_visible()
    page.reload()
    page.get_by_role("link", name="Link").click()
    check()

    other = visit(url, page.url.removeprefix(url) + "&scheme=gone+tuned")
    expect(other.card("bits paper")).to_contain_text(conditions)
    expect(other.page.locator("#picture-error")).to_contain_text("mine.png: the address names this file")
    expect(other.card("label tuned")).to_contain_text("needs a picture")
    expect(other.page.locator("#address-error")).to_contain_text("gone tuned")
    other.page.goto(f"{url}/#link?scheme=bits+tuned")
    expect(other.page.locator("#address-error")).to_be_empty()


def test_the_cost_with_pilots_is_shown_under_motion_and_an_interferer(visit, url):
    fields = {"speed_kmh": 3, "interference": "tone", "sir_db": 30, "snr_db": 20, "seed": 1}
    query = "&".join(f"{name}={value}" for name, value in fields.items())
    card = visit(url, f"/#link?scheme=separate+paper&{query}&sent=1").card("separate paper")
    expect(card).to_contain_text("speed_kmh=3")
    expect(card).to_contain_text("interference=tone")

    def figure(name):
        return card.locator(f"dt:text-is('{name}') + dd").first.text_content()

    data, pilots, total = (
        int(figure(name).replace(",", "")) for name in ("Channel uses", "Pilot uses", "Total uses")
    )
    assert total == data + pilots and figure("Duration").endswith(" ms")


def test_with_count_pilots_the_one_ratio_says_that_it_counts_them(visit, url):
    picture = visit(url, f"{SMALL}&count_pilots=true").picture("jscc tuned")
    expect(picture.locator("dt", has_text="ratio")).to_have_text(["Bandwidth ratio with pilots"])
    expect(picture.get_by_text("With pilots", exact=True)).to_have_count(0)
