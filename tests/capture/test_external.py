"""`channel=external` against stand-ins for a radio, and for flowgraphs that are broken."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import numpy as np
import pytest
import zmq

import semlink
from helpers import CAT, setup_for
from radios import PAYLOAD, noise
from semlink.capture import external
from semlink.errors import PeerError
from semlink_lab.stack import free_ports


@pytest.fixture
def flowgraph(monkeypatch):
    """Runs a function from each message's samples, or from none while it is idle, to the bytes that go back."""
    port = free_ports()
    send, receive = f"tcp://127.0.0.1:{port}", f"tcp://127.0.0.1:{port + 1}"
    monkeypatch.setenv("SEMLINK_EXTERNAL_SEND", send)
    monkeypatch.setenv("SEMLINK_EXTERNAL_RECEIVE", receive)

    @contextmanager
    def running(block):
        stop = threading.Event()

        def run():
            with (
                zmq.Context() as context,
                context.socket(zmq.PULL) as source,
                context.socket(zmq.PUSH) as sink,
            ):
                source.linger = sink.linger = 0
                source.connect(send)
                sink.bind(receive)
                while not stop.is_set():
                    samples = np.frombuffer(source.recv() if source.poll(10) else b"", "<c8")
                    if (answer := block(samples)) and sink.poll(500, zmq.POLLOUT):
                        with suppress(zmq.Again):  # the reader may leave between the poll and the send
                            sink.send(answer, zmq.NOBLOCK)

        with ThreadPoolExecutor(1) as pool:
            work = pool.submit(run)
            try:
                yield
            finally:
                stop.set()
                work.result()

    return running


def as_bytes(samples):
    return samples.astype("<c8").tobytes()


def test_a_radio_that_streams_without_pause_and_with_a_delay(flowgraph):
    air = [np.zeros(40_000)]

    def radio(samples):
        queued = np.concatenate([air[0], samples, np.zeros(0 if len(samples) else 8000)])
        heard, air[0] = queued[:-40_000], queued[-40_000:]
        return as_bytes(1e-3 * (heard + noise(len(heard), -25, len(heard)) + 0.5))

    with flowgraph(radio), ThreadPoolExecutor(2) as pool:
        texts = ["one", "two"]
        replies = list(pool.map(lambda text: semlink.transmit(text=text, channel="external"), texts))
    assert [reply.payload.base64.decode() for reply in replies] == texts
    assert (
        replies[0].link.estimated_snr_db == pytest.approx(25, abs=2)
        and replies[0].link.estimation_mse is None
    )


def test_a_channel_that_gives_only_noise_loses_the_frame(flowgraph, monkeypatch):
    monkeypatch.setattr(external, "LATENCY_S", 0.1)
    with flowgraph(lambda samples: as_bytes(noise(len(samples), 0))):
        reply = semlink.transmit(CAT.image, channel="external", probe=True, record=True)
    assert reply.failed and reply.prediction.label is None


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        (lambda samples: b"", "gave back 0 of"),
        (lambda samples: as_bytes(samples[::4]), "keeps the sample rate"),
        (lambda samples: len(samples) and b"tag" + as_bytes(samples), "Pass Tags off"),
        (lambda samples: as_bytes(samples + np.nan), "finite"),
    ],
)
def test_a_broken_flowgraph_is_named(flowgraph, monkeypatch, block, cause):
    monkeypatch.setenv("SEMLINK_EXTERNAL_TIMEOUT_S", "1")
    with flowgraph(block), pytest.raises(PeerError, match=cause):
        semlink.transmit(payload=PAYLOAD, channel="external")


def test_a_flowgraph_that_does_not_run_is_named(flowgraph, monkeypatch):
    monkeypatch.setenv("SEMLINK_EXTERNAL_TIMEOUT_S", "0.1")
    with pytest.raises(PeerError, match="no flowgraph connected"):
        semlink.transmit(payload=PAYLOAD, channel="external")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "SEMLINK_EXTERNAL_SEND"),
        ({"external_send": "tcp://127.0.0.1:1"}, "external_send"),
        ({"snr_db": 3}, "snr_db"),
        ({"csi": "perfect"}, "csi=perfect"),
        ({"code": "capacity"}, "code=capacity"),
        ({"cfo_hz": 100}, "impairment"),
        ({"num_rx": 2}, "second antenna"),
    ],
)
def test_what_it_cannot_do_is_refused(fields, cause, monkeypatch):
    monkeypatch.delenv("SEMLINK_EXTERNAL_SEND", raising=False)
    with pytest.raises(semlink.InvalidInputError, match=cause):
        semlink.transmit(payload=PAYLOAD, channel="external", **fields)


@pytest.mark.parametrize(
    ("fields", "guards"),
    [({}, (40, 40)), ({"guard_subcarriers": 0}, (0, 0)), ({"numerology": "802.11a"}, (6, 5))],
)
def test_a_full_band_gets_guards_by_default(fields, guards):
    assert setup_for(CAT, channel="external", **fields).link.ofdm.guards == guards
