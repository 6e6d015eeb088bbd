"""Real GNU Radio, on loopback, with its noise, offsets and taps on: in the loop, and from file to file."""

import subprocess
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest

import semlink
from helpers import CAT
from radios import PAYLOAD, sent_cat, sent_payload
from semlink.capture import recordings
from semlink.errors import PeerError
from semlink_lab.stack import free_ports, listen

pytestmark = pytest.mark.slow

PYTHON = "/usr/bin/python3"
FLOWGRAPH = [PYTHON, Path(__file__).parents[2] / "examples" / "gnuradio" / "channel_model.py"]
CFO_HZ = 3 * 1e6 / 272
IMPAIRED = ["--snr-db=20", f"--cfo-hz={CFO_HZ}", "--clock-offset-ppm=20", "--taps", "1", "0.5", "0.25"]


@pytest.fixture(scope="module", autouse=True)
def gnuradio():
    if not Path(PYTHON).exists() or subprocess.run([PYTHON, "-c", "import gnuradio"], check=False).returncode:
        pytest.skip("GNU Radio is not installed; on Debian, apt-get install gnuradio")


@contextmanager
def flowgraph(send, receive):
    command = [*FLOWGRAPH, *IMPAIRED, "--source", send, "--sink", receive]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert "running\n" in process.stdout
            yield
        finally:
            process.kill()


@pytest.mark.parametrize("options", [["--snr-db=300"], IMPAIRED], ids=["default", "impaired"])
def test_the_file_route(tmp_path, options):
    payload = 100 * PAYLOAD
    for name, sent in {"text": sent_payload(payload, assumed_snr_db=10), "cat": sent_cat()}.items():
        recordings.save(sent, tmp_path / name)
        files = ["--source", tmp_path / f"{name}.sigmf-data", "--sink", tmp_path / f"{name}.cf32"]
        subprocess.run([*FLOWGRAPH, *options, *files], check=True, capture_output=True)
    assert semlink.receive(tmp_path / "cat.cf32").prediction.label == "cat"
    reply = semlink.receive(tmp_path / "text.cf32", payload=payload)
    assert reply.payload.ok and reply.metrics["ber"] == 0
    if options is IMPAIRED:
        assert reply.capture.cfo_hz == pytest.approx(CFO_HZ, abs=5)
        assert reply.capture.clock_offset_ppm == pytest.approx(20, abs=1)


def test_transmit_and_trials_run_through_the_flowgraph(new_stack):
    port = free_ports()
    send, receive = f"tcp://127.0.0.1:{port}", f"tcp://127.0.0.1:{port + 1}"
    with listen("127.0.0.1", port):  # so that the stack takes other ports
        stack = new_stack(external_send=send, external_receive=receive)
    with stack, semlink.Client(stack.url) as client, ExitStack() as later:
        with pytest.raises(PeerError, match="no flowgraph connected") as silent:
            client.transmit(text="hello", channel="external")
        assert silent.value.status == 502
        later.enter_context(flowgraph(send, receive))
        reply = client.transmit(payload=20 * PAYLOAD, channel="external", probe=True, record=True)
        assert reply.payload.base64 == 20 * PAYLOAD and reply.cost.feedback_bits > 0
        assert reply.link.estimated_snr_db == pytest.approx(20, abs=2)
        assert reply.cost.channel_uses < 8 * 20 * len(PAYLOAD) / 3.5, "the rate follows the report"
        gain_db = np.array(reply.probe.estimated_gain_db)
        assert gain_db[0] - gain_db[68] == pytest.approx(20 * np.log10(1.75 / abs(0.75 - 0.5j)), abs=1)
        assert client.receive(reply.recordings.received).capture.cfo_hz == pytest.approx(CFO_HZ, abs=10)
        assert client.transmit(CAT.image, channel="external").prediction.label == "cat"
        trial = {"fields": {"channel": "external", "payload_bits": 1600}, "frames": 100, "progress": False}
        (point,) = semlink.sweep(**trial, url=stack.url).to_pandas().itertuples()
        assert (point.frames, point.fer) == (100, 0)
