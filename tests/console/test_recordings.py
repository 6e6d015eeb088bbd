"""What the console saves is SigMF, and every way of receiving opens it."""

import json
import subprocess
import sys
import tarfile

import numpy as np
import pytest
import sigmf
from playwright.sync_api import expect

from console.driver import as_file

pytestmark = pytest.mark.slow

RECORDED = "/#link?scheme=bits+tuned&channel=awgn&record=true&sent=1"


def test_a_recording_is_one_archive_that_others_open(visit, url, client, tmp_path):
    console = visit(url, RECORDED)
    sent, received = tmp_path / "sent.sigmf", tmp_path / "received.sigmf"
    for path in (sent, received):
        path.write_bytes(console.saved(path.name))
    own = client.transmit(text="meet at noon", channel="awgn", record=True, seed=1).recordings.received
    assert np.array_equal(sigmf.fromfile(received).read_samples(), np.frombuffer(own.data_base64, "<c8"))
    assert not client.receive(received, text="meet at noon").failed
    (tmp_path / "air.cf32").write_bytes(own.data_base64)
    assert not client.receive(tmp_path / "air.cf32", sent=sent, text="meet at noon").failed
    command = [sys.executable, "-m", "semlink_lab", "receive", received, "--url", url]
    assert "meet at noon" in subprocess.check_output(command, text=True, timeout=600)


def test_the_console_decodes_an_archive_or_its_two_files(visit, url):
    console = visit(url, RECORDED)
    console.allowed_errors.append("422")
    with console.page.expect_download() as download:
        console.button("received.sigmf").click()
    assert download.value.suggested_filename == "bits-tuned-received.sigmf"
    with tarfile.open(download.value.path()) as archive:
        pair = [as_file(each.name.partition("/")[2], archive.extractfile(each).read()) for each in archive]
    assert json.loads(pair[0]["buffer"])["global"]["core:datatype"] == "cf32_le"

    chooser, decoded = console.field("Choose a recording"), console.field("The decoded recording")
    for files, text in [
        (pair[:1], "two files together"),
        (pair, "meet at noon"),
        ([as_file("notes.txt", b"words")], "not a readable .sigmf file"),
        ([as_file("whole.sigmf", download.value.path().read_bytes())], "meet at noon"),
    ]:
        chooser.set_input_files(files)
        expect(decoded).to_contain_text(text)
