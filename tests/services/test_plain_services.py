"""`waveform=none` over real sockets, and the checks on its frames."""

import numpy as np
import pytest

import semlink
from helpers import CAT, as_dict, comparable, random_bits, read_frame, tapped
from semlink.errors import InvalidInputError
from semlink.session import receiver
from semlink.sources.source import Source

PICTURE = np.asarray(CAT.picture.resize((64, 48)))
FAST = {"channel": "rayleigh", "fading": "fast"}


@pytest.mark.parametrize(
    "fields",
    [
        {"text": "hello"},
        {"text": "hello" * 30, "csi": "none", "assumed_snr_db": 20},
        {"payload": bytes(9000), **FAST, "csi": "perfect"},
        {"payload": bytes(9000), "channel": "rician", "code": "capacity"},
        {"payload": bytes(900), "profile": "paper", "channel": "ideal"},
        {"array": np.arange(99.0), **FAST},
        {"image": PICTURE, "channel": "rayleigh"},
        {"image": PICTURE, "scheme": "jscc", **FAST, "equaliser": "mmse"},
        {"image": PICTURE, "scheme": "picture", "channel": "rician", "k_factor": 4},
        {"image": PICTURE, "scheme": "separate", "codec": "hevc", "quality": 30, "code_rate": "2/3"},
    ],
)
def test_the_services_give_the_same_numbers_as_one_process(client, fields):
    fields = fields | {"waveform": "none", "seed": 1}
    reply = client.transmit(**fields)
    assert not reply.failed and "waveform=none" in reply.idealised
    assert comparable(reply) == comparable(semlink.transmit(**fields))


def test_a_session_keeps_its_block_and_draws_new_noise(client):
    link = client.session(waveform="none", channel="rayleigh", csi="perfect", seed=1)
    first, second = (link.transmit(array=np.arange(50.0)) for _ in range(2))
    assert first.link.estimated_snr_db == second.link.estimated_snr_db != 10
    assert first.metrics["nmse_db"] != second.metrics["nmse_db"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda batch, _: {"genie": None}, "must bring its h"),
        (lambda batch, other: {"genie": other["genie"]}, "one h, or one for each symbol"),
        (lambda batch, _: {"rx_state": {"reports": ["AAAA"]}}, "not one of waveform=none"),
    ],
)
def test_rx_refuses_a_frame_that_it_cannot_read(change, message):
    frame, other = (
        as_dict(tapped(Source(payload=random_bits(count)), waveform="none", **FAST)[1].at_rx[0])
        for count in (100, 3000)
    )
    (batch,) = frame["batches"]
    with pytest.raises(InvalidInputError, match=message):
        receiver.receive(read_frame(frame | {"batches": [batch | change(batch, other["batches"][0])]}))
