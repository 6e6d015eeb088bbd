"""Text through three real services gives what one process gives."""

import io
import zipfile

import pytest

import semlink
from helpers import comparable
from semlink.schemes.base.scheme import SCHEMES
from semlink.session.rules import check_rules

pytestmark = pytest.mark.slow

FIELDS = {"scheme": "text", "codec": "huffman", "channel": "awgn", "snr_db": 10, "seed": 1}
SENTENCES = ["the vote is today", "we thank the council", "où est le café", "it is not agreed"]


@pytest.mark.parametrize("text", [" \r\n", "\ufeffe\u0301\0 👩\u200d👧 明日\r"], ids=["blank", "unusual"])
def test_a_text_and_its_recording_arrive_byte_for_byte(client, text):
    fields = FIELDS | {"uses_per_word": 1000, "record": True}
    live, local = (send(text=text, **fields) for send in (client.transmit, semlink.transmit))
    assert comparable(live) == comparable(local) and (live.text.received, live.text.exact) == (text, True)
    alone = client.receive(live.recordings.received).text
    assert (alone.received, alone.exact, alone.differences) == (text, True, None)
    assert client.receive(live.recordings.received, text=text).metrics["bleu_4"] == 1


def test_a_trial_of_sentences_takes_the_scheme_text_and_is_the_same_on_a_stack(client, url, tmp_path):
    files = {"a/one.TXT": "\ufeff" + "\r\n\r\n".join(SENTENCES[:2]), "two.txt": "\n".join(SENTENCES[2:])}
    (tmp_path / "a").mkdir()
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
            (tmp_path / name).write_bytes(content.encode())
    upload = client.request("POST", "/datasets", files={"files": ("talks.zip", packed.getvalue())}).json()
    assert (upload["kind"], upload["images"]) == ("text", 4)
    fields = {"codec": "huffman", "waveform": "none", "channel": "awgn", "snr_db": 10}
    keys = {"fields": fields, "grid": {"uses_per_word": [1, 100]}, "seed": 1}
    here = semlink.sweep(dataset=tmp_path, **keys)
    assert [(point.scheme, point.metrics["exact"].mean) for point in here.points] == [
        ("text", 0),
        ("text", 1),
    ]
    for dataset in (tmp_path, upload["name"]):
        there = semlink.sweep(dataset=dataset, url=url, **keys)
        assert there.points == here.points
        assert there.to_pandas(items=True).equals(here.to_pandas(items=True))
    client.request("DELETE", f"/datasets/{upload['name']}")


def test_the_scheme_text_keeps_the_rules():
    assert [verdict.detail for verdict in check_rules(SCHEMES.all()["text/tuned"]) if not verdict.holds] == []
