"""Text and speech through the commands, the OpenAPI page and Prometheus."""

import pytest
import soundfile
from typer.testing import CliRunner

from semlink.errors import InvalidInputError, SemlinkError
from semlink.sources.audio.synthetic import voice
from semlink.sources.text.kind import TextKind
from semlink_lab.cli import demo, make_app
from semlink_lab.cli.link import summarise
from services.test_link_metrics import added_by

TEXT = {"scheme": "text", "codec": "huffman", "channel": "awgn", "snr_db": 15, "seed": 1}
SPEECH = {"codec": "g711", "uses_per_second": 32000, "channel": "awgn", "snr_db": 20, "seed": 1}


@pytest.fixture
def semlink(url):
    def run(*arguments, **fields):
        options = [f"--{name.replace('_', '-')}={value}" for name, value in fields.items()]
        result = CliRunner().invoke(
            make_app(), [*map(str, arguments), *options, "--url", url], catch_exceptions=False
        )
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


def test_a_text_is_sent_recorded_and_received_with_its_controls_escaped(semlink, tmp_path):
    text, saved = "clear \x1b[2J the\r\nscreen \u202e 猫", tmp_path / "out.txt"
    printed = semlink("send", text=text, output=saved, record=tmp_path / "a", **TEXT)
    assert "“clear \\u001b[2J the\\r\\nscreen \\u202e 猫”, exact" in printed and "bleu_1 1," in printed
    assert saved.read_bytes() == text.encode()
    saved.unlink()
    assert "\x1b" not in semlink("receive", tmp_path / "a-received.sigmf-data", output=saved)
    assert saved.read_bytes() == text.encode()


def test_a_text_file_is_read_as_editors_save_it_and_is_never_overwritten(semlink, tmp_path):
    (note := tmp_path / "Note.TXT").write_text("the café is open", "utf-8-sig")
    assert "“the café is open”, exact" in semlink("send", note, **TEXT)
    with pytest.raises(InvalidInputError, match="would overwrite"):
        semlink("send", note, output=note, **TEXT)
    with pytest.raises(SemlinkError, match="no text arrived"):
        semlink("send", note, output=tmp_path / "out.txt", **TEXT | {"snr_db": -40})
    note.write_text("the café is open", "cp1252")
    with pytest.raises(InvalidInputError, match="is not UTF-8"):
        semlink("send", note, **TEXT)


def test_a_text_file_needs_no_scheme(semlink, tmp_path):
    (note := tmp_path / "note.txt").write_text("the vote is today")
    fields = {name: value for name, value in TEXT.items() if name != "scheme"}
    assert "text (tuned)" in semlink("send", note, output=tmp_path / "out.txt", uses_per_word=50, **fields)
    assert (tmp_path / "out.txt").read_text() == "the vote is today"
    assert "bits (tuned)" in semlink("send", note, scheme="bits")
    note.write_text("")
    with pytest.raises(InvalidInputError, match=r"note\.txt is empty"):
        semlink("send", note)


def test_a_text_that_went_as_a_payload_is_not_called_lost(semlink, tmp_path):
    with pytest.raises(SemlinkError, match=r"sent only a payload.*--scheme text"):
        semlink("send", text="the vote is today", output=tmp_path / "out.txt", snr_db=20, seed=1)


def test_a_file_of_no_known_kind_is_not_taken_for_a_picture(semlink, cat_png, tmp_path):
    (memo := tmp_path / "memo.m4a").write_bytes(b"\0\0\0\x20ftypM4A " + bytes(100))
    with pytest.raises(InvalidInputError, match=r"memo\.m4a is not known; .*--audio"):
        semlink("send", memo)
    (photo := tmp_path / "photo").write_bytes(cat_png)
    assert "class " in semlink("send", photo)


def test_guesses_and_gaps_are_shown_and_explained(client):
    spans = {"the vote ": "received", "is": "guessed", "": "gap", " tomorrow": "received"}
    reply = client.transmit(text="the vote is not tomorrow", **TEXT)
    assert "marks" not in summarise(reply)
    decoded = {"spans": [{"text": text, "origin": origin} for text, origin in spans.items()]}
    reply.text = TextKind.create({}).report(None, decoded, brief=True)
    assert "“the vote [is] […] tomorrow”\nmarks     [word] is rx's guess" in summarise(reply)


def test_a_clip_is_sent_recorded_and_received(semlink, tmp_path):
    soundfile.write(clip := tmp_path / "call.flac", voice(1, 22_050), 22_050)
    printed = semlink("send", clip, output=tmp_path / "sent.wav", record=tmp_path / "a", **SPEECH)
    assert "clip      1 s at 16,000 Hz\nscores    stoi 0.9" in printed
    again = semlink("receive", tmp_path / "a-received.sigmf-data", audio=clip, output=tmp_path / "again.wav")
    assert "stoi 0.9" in again and soundfile.info(tmp_path / "again.wav").frames == 16_000
    assert (tmp_path / "again.wav").read_bytes() == (tmp_path / "sent.wav").read_bytes()


def test_the_share_of_a_clip_that_was_concealed_is_shown(client):
    fields = SPEECH | {"audio": (voice(1), 16_000), "packet_ms": 100}
    assert "concealed" not in summarise(client.transmit(**fields))
    reply = client.transmit(packet_loss=0.5, **fields)
    assert 0 < reply.speech["concealed"] < 1
    assert f"concealed {reply.speech['concealed']:.1%} of" in summarise(reply)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"scheme": "speech"}, "scheme=speech needs a clip \\(as audio\\)$"),
        ({}, r"an array, a clip \(as audio\) or a text$"),
        ({"text": "we vote", "uses_per_word": 8}, "; uses_per_word is for sentences, as with scheme=text$"),
    ],
)
def test_a_refusal_says_what_to_send(client, given, message):
    with pytest.raises(InvalidInputError, match=message):
        client.transmit(**given)


@pytest.mark.parametrize("scheme", ["semantic", "separate", "speech"])
def test_a_trial_of_sentences_by_another_kinds_scheme_says_so(client, scheme):
    files = {"files": ("own.txt", b"the vote is today")}
    dataset = client.request("POST", "/datasets", files=files).json()["name"]
    with pytest.raises(
        InvalidInputError, match=r"takes no sentences, which the data set holds; .*scheme=text"
    ):
        client.request("POST", "/trials", json={"dataset": dataset, "fields": {"scheme": scheme}})
    client.request("DELETE", f"/datasets/{dataset}")


def test_an_upload_of_sentences_under_too_long_a_name_is_refused(client):
    with pytest.raises(InvalidInputError, match="rename it"):
        client.request("POST", "/datasets", files={"files": ("猫" * 90 + ".txt", b"the vote is today")})


def test_the_demo_asks_for_no_model_that_this_machine_lacks(monkeypatch, stack, tmp_path):
    monkeypatch.setenv("SEMLINK_MODELS_DIR", str(tmp_path))
    monkeypatch.setattr(demo, "_start_stack", lambda _: stack.url)
    monkeypatch.setattr(demo, "_send_pictures", lambda *_: None)
    printed = CliRunner().invoke(make_app(), ["demo"], catch_exceptions=False).stdout
    assert "Huffman" in printed and "Opus" in printed and "semlink demo --models" in printed
    assert "language model" not in printed and "Mimi" not in printed and "failed" not in printed


def test_the_openapi_page_offers_both_with_every_codec(client):
    document = client.request("GET", "/openapi.json").json()
    form = document["paths"]["/transmit"]["post"]["requestBody"]["content"]["multipart/form-data"]
    fields = form["schema"]["properties"]
    assert {"jpeg", "lm", "huffman", "mimi", "g711"} <= set(fields["codec"]["enum"])
    assert "for speech: mimi, opus, g711" in fields["codec"]["description"]
    assert fields["audio"]["format"] == "binary" and {"uses_per_word", "uses_per_second"} <= fields.keys()
    assert {"ReceivedText", "ReceivedAudio"} <= document["components"]["schemas"].keys()


def test_prometheus_counts_exact_texts_and_scores_both(client):
    def send_texts():
        return [
            client.transmit(text="the vote is today", **TEXT | {"snr_db": snr_db}) for snr_db in (-40, 15)
        ]

    _, added = added_by(client, "text", send_texts)
    names = ("texts_total", "exact_texts_total", "frame_errors_total", "bleu_1_count", "bleu_1_sum")
    assert [added[f"semlink_{name}", None] for name in names] == [2, 1, 1, 2, 1]
    reply, added = added_by(client, "speech", lambda: client.transmit(audio=(voice(1), 16_000), **SPEECH))
    assert added["semlink_stoi_sum", None] == pytest.approx(reply.metrics["stoi"])
