"""Sentences and clips on both pages, in Chromium against the real stack."""

import io

import numpy as np
import pytest
import soundfile
from playwright.sync_api import expect

from console.driver import MARKUP, add_setting, as_file, rows_of
from semlink.capture.recordings import save
from semlink.errors import DownloadingError
from semlink.sources.audio.synthetic import voice
from semlink.sources.text.kind import TextKind

pytestmark = pytest.mark.slow

TEXT = "/#link?scheme=text+tuned&text.codec=huffman&channel=awgn&snr_db=15&sent=1"
SPEECH = "/#link?scheme=speech+tuned&speech.codec=g711&uses_per_second=32000&channel=awgn&snr_db=20&sent=1"
PLAYED = "async audio => { await audio.play(); return audio.duration; }"


def stereo_flac(seed=0):
    """One second at 44.1 kHz."""
    soundfile.write(file := io.BytesIO(), np.tile(voice(1, 44_100, seed), (2, 1)).T, 44_100, format="FLAC")
    return file.getvalue()


def shown(card, side):
    return card.get_by_role("region", name=f"{side} text")


def test_a_typed_sentence_arrives_as_text_and_survives_a_reload(visit, url):
    console = visit(url, TEXT, width=360)
    card, sentence = console.card("text tuned"), f"{MARKUP}\nשלום 猫 {'long' * 40}"
    console.set("Sentence", sentence)
    expect(shown(card, "Received")).to_have_text(sentence)
    console.page.reload()
    expect(shown(card, "Sent")).to_have_text(sentence)
    expect(card.locator(".badge")).to_have_text("exact")
    expect(card).to_contain_text("BLEU-1")
    expect(card.locator("b, img, .mark")).to_have_count(0)
    assert console.saved("Save the text").decode() == sentence and not console.overflows()
    console.set("SNR in dB", "-20")
    expect(console.page.locator("#status")).to_contain_text("text tuned")
    expect(shown(card, "Received")).to_have_count(0)
    console.set("Sentence", "")
    expect(card).to_contain_text("needs a sentence")


@pytest.mark.parametrize(
    ("sent", "spans", "direction", "marks"),
    [
        (
            "the vote on the <b> is not tomorrow",
            {"the vote ": "received", "of the": "guessed", "": "gap", " not  tomorrow": "received"},
            "ltr",
            {"missing": ["on", "<b> is"], "guessed": ["of the"], "wrong": ["of"], "gap": ["…"]},
        ),
        (
            "the vote is today",
            {"the vote": "received", "": "gap"},
            "ltr",
            {"missing": ["is today"], "guessed": [], "wrong": [], "gap": ["…"]},
        ),
        (
            "ההצבעה לא מחר 🐈 猫が来る",
            {"ההצבעה לא ": "received", "היום": "guessed", " 🐈 犬も来る": "received"},
            "rtl",
            {"missing": ["מחר", "猫が"], "guessed": ["היום"], "wrong": ["היום", "犬も"], "gap": []},
        ),
    ],
)
def test_differences_guesses_and_gaps_are_marked(visit, url, sent, spans, direction, marks):
    """The reply is the stack's, with the part that the kind reports for these spans."""
    decoded = {"spans": [{"text": text, "origin": origin} for text, origin in spans.items()]}
    part = TextKind.create({}).report(sent, decoded, brief=False).model_dump()
    console = visit(url, TEXT.removesuffix("&sent=1"))
    console.set("Sentence", sent)

    def with_that_part(route):
        fields = {"text": sent, "scheme": "text", "codec": "huffman", "channel": "ideal"}
        route.fulfill(json=console.page.request.post(f"{url}/transmit", form=fields).json() | {"text": part})

    console.page.route("**/transmit", with_that_part)
    console.send()
    card = console.card("text tuned")
    expect(card.locator(".badge")).to_have_text("not exact")
    assert {name: card.locator(f".sentence .{name}").all_text_contents() for name in marks} == marks
    assert shown(card, "Sent").text_content() == sent
    assert shown(card, "Received").text_content().replace("…", "") == part["received"]
    for gap in card.locator(".sentence .gap").all():
        expect(gap).not_to_have_css("margin-inline-start", "0px")
    expect(shown(card, "Received")).to_have_css("direction", direction)
    expect(card.get_by_label("The marks").get_by_role("listitem")).to_have_count(
        sum(map(bool, marks.values()))
    )


def test_a_chosen_clip_plays_as_sent_and_as_it_arrived(visit, url):
    console = visit(url, SPEECH)
    card = console.card("speech tuned")
    expect(card).to_contain_text("Synthetic voice")
    console.field("Choose a clip").set_input_files(as_file(f"{MARKUP}.flac", stereo_flac()))
    console.set("audio_rate_hz", "8000")
    expect(card).to_contain_text("1 s, in one channel at 8,000 Hz")
    console.settle()
    expect(card).to_contain_text("STOI")
    assert [card.get_by_label(f"{side} clip").evaluate(PLAYED) for side in ("Sent", "Received")] == [1, 1]
    assert card.get_by_label("Sent clip").evaluate("audio => audio.paused")
    received, rate_hz = soundfile.read(io.BytesIO(console.saved("Save the clip")))
    assert (len(received), rate_hz) == (8000, 8000) and np.abs(received).max() > 0.1
    console.allowed_errors.append("422")
    console.drop("#clip-zone", "notes.wav", b"not a sound")
    expect(card.locator(".error")).to_contain_text("audio")
    expect(console.page.locator("#picture-name")).to_have_text("Sample picture")


def test_a_clip_with_lost_packets_is_not_said_to_have_arrived(visit, url):
    console = visit(url, f"{SPEECH}&packet_loss=0.5&packet_ms=100")
    expect(console.card("speech tuned").locator(".badge")).to_have_text("partly concealed")
    expect(console.page.locator("#status")).to_contain_text("% of the codec's frames")


def test_closing_a_decoded_recording_stops_its_clip(visit, url, client, tmp_path):
    fields = {"codec": "g711", "uses_per_second": 32000, "channel": "awgn", "snr_db": 20, "seed": 1}
    save(client.transmit(audio=stereo_flac(), record=True, **fields).recordings.received, tmp_path / "call")
    console = visit(url)
    expect(console.page.get_by_role("main")).to_be_visible()
    console.page.locator("#recording-files").set_input_files(list(tmp_path.iterdir()))
    player = console.page.locator("#decoded audio")
    player.evaluate("audio => Object.assign(audio, { loop: true }).play()")
    console.button("Close").click()
    assert player.evaluate("audio => audio.paused")


def test_each_scheme_has_its_own_codecs_and_budget(visit, url):
    console = visit(url, "/#link?scheme=text+tuned&scheme=speech+tuned&scheme=separate+tuned")
    for label, choices in {"Text codec": "lm huffman brotli", "Speech codec": "mimi opus g711"}.items():
        expect(console.field(label).locator("option:not([value=''])")).to_have_text(choices.split())
    expect(console.field("Image codec").locator("option[value=opus]")).to_have_count(0)
    budget = console.page.get_by_role("group", name="Budget")
    expect(budget.get_by_label("Channel uses a word")).to_be_visible()
    expect(budget.get_by_label("Channel uses a second")).to_have_attribute("placeholder", "1000")
    console.choose("separate tuned")
    expect(budget.get_by_label("Channel uses a word")).to_be_hidden()


def test_a_download_shows_its_progress_and_holds_up_no_other_scheme(visit, url):
    console = visit(url, TEXT.replace("&sent=1", "&scheme=bits+tuned"))
    console.allowed_errors.append("503")
    detail = "downloading the model own/one: 10 of 12 MB"

    def downloading(route):
        if b"huffman" not in (route.request.post_data_buffer or b"huffman"):
            return route.continue_()
        assert route.request.headers["prefer"] == "respond-async"
        return route.fulfill(status=503, json={"type": DownloadingError.problem_type, "detail": detail})

    console.page.route("**/transmit", downloading)
    console.button("Send").click()
    expect(console.card("text tuned")).to_contain_text("own/one: 10 of 12 MB")
    expect(console.card("bits tuned")).to_contain_text("meet at noon")
    console.page.unroute("**/transmit")
    expect(console.card("text tuned").locator(".badge")).to_have_text("exact")


def run_trial(console, tx):
    """Its points, once it is done. The trial and its upload are then deleted."""
    with console.page.expect_response(lambda response: response.request.url.endswith("/trials")) as answer:
        console.button("Start trial").click()
    assert answer.value.status == 202, answer.value.text()
    trial = answer.value.json()
    expect(console.page.locator("#trial-conditions")).to_contain_text(trial["id"])
    expect(console.page.locator("#trial-state")).to_have_text("done")
    rows = rows_of(console.saved("Points CSV"))
    metrics = console.field("Metric").locator("option").all_text_contents()
    console.page.goto("about:blank")
    tx.delete(f"/trials/{trial['id']}")
    tx.delete(f"/datasets/{trial['spec']['dataset']}")
    return rows, " ".join(metrics)


def test_a_trial_of_an_uploaded_file_of_sentences(visit, url, tx):
    console = visit(url, "/#trials")
    console.draw("text tuned", "text tuned")
    for number, codec in enumerate(("huffman", "brotli"), 1):
        add_setting(console.curve(number), "codec", codec)
    expect(console.field("Data set").locator("option:checked")).to_have_text("The Link page's sentence")
    console.field("Upload files or zips").set_input_files(
        as_file("own.txt", b"the vote is today\nit is not\n")
    )
    expect(console.page.locator("#trial-note")).to_have_text("Uploaded 2 sentences.")
    console.set("Values", "20")
    rows, metrics = run_trial(console, tx)
    assert [float(row["bleu_1"]) for row in rows] == [1, 1] and "BLEU-4" in metrics


def test_a_trial_of_the_link_pages_clip_over_the_baselines(visit, url, tx):
    console = visit(url, "/#trials")
    console.set("Sweep", "codec")
    console.draw("speech tuned")
    expect(console.field("Values")).to_have_value("mimi, opus, g711")
    for name, value in {"uses_per_second": "32000", "snr_db": "25"}.items():
        if not console.page.locator("#shared").get_by_label(name, exact=True).count():
            add_setting(console.page.locator("#shared"), name, value)
        console.set(name, value)
    console.set("Values", "opus, g711")
    console.set("Frames a point", "1")
    rows, metrics = run_trial(console, tx)
    assert [float(row["stoi"]) > 0.7 for row in rows] == [True, True] and "SDR" in metrics
