"""Payloads, packets and retransmission."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import random_bits, repeat, tapped
from semlink.core.arrays import pack
from semlink.core.randomness import complex_normal
from semlink.link.framing import packets
from semlink.link.framing.plan import Plan
from semlink.link.framing.slots import Observation
from semlink.phy.codes import CODES
from semlink.phy.qam import MODULATIONS
from semlink.schemes import erasure
from semlink.session.transmission import transmit
from semlink.sources.source import Source


@pytest.mark.parametrize("count", [1, 7, 1100])
def test_the_exact_length_comes_back_on_64qam_and_padding_is_counted(count):
    bits = random_bits(count)
    reply = transmit(Source(payload=bits), channel="ideal", modulation="64qam", code="none")
    assert (reply.payload.ok, reply.payload.num_bits, reply.payload.base64) == (True, count, pack(bits))
    assert (reply.cost.source_bits, reply.cost.side_bits) == (count, 32 + packets.PACKET_OVERHEAD_BITS)
    assert reply.cost.coded_bits > count + reply.cost.side_bits


@pytest.mark.parametrize("code", CODES)
def test_a_random_block_passes_every_code_through_the_soft_demapper(code):
    reply = transmit(
        Source(payload=random_bits(3000)), seed=1, channel="awgn", snr_db=28, modulation="64qam", code=code
    )
    assert reply.payload.ok and reply.payload.bit_errors == 0 and reply.link.code == code


@pytest.mark.parametrize("value", [0, 1])
@pytest.mark.parametrize("count", [32_735, 32_736, 32_737, 32_768])
def test_constant_payloads_arrive_around_a_segments_end(value, count):
    bits = np.full(count, value, np.uint8)
    assert transmit(Source(payload=bits), seed=1, snr_db=20).payload.base64 == pack(bits)


def test_a_mebibyte_arrives_in_bounded_frames():
    bits = random_bits(8 << 20)
    reply, tap = tapped(Source(payload=bits), snr_db=20)
    assert reply.payload.base64 == pack(bits)
    assert (
        max(sum(bursts.samples.nbytes for bursts in request.frame.batches) for request in tap.sent) < 5 << 20
    )


@pytest.mark.parametrize("profile", ["tuned", "paper"])
def test_tx_gives_up_early_on_a_dead_link(profile):
    reply, tap = tapped(Source(payload=random_bits(8 << 20)), snr_db=-40, profile=profile)
    assert reply.failed and reply.payload.bit_errors == 4 << 20
    assert reply.cost.channel_uses < 1_600_000 and len(tap.sent) <= 5


def test_only_failed_segments_are_sent_again():
    fields = {
        "channel": "awgn",
        "snr_db": 12.5,
        "modulation": "qpsk",
        "code": "none",
        "max_retransmissions": 8,
    }
    reply, tap = tapped(Source(payload=random_bits(16 * 32_768 - 32)), **fields)
    rounds = [{key.number for keys in request.keys for key in keys} for request in tap.sent]
    assert reply.payload.ok
    assert 0 < len(rounds[1]) < len(rounds[0]) and rounds[1] < rounds[0]


@pytest.mark.slow
def test_none_of_10000_payloads_near_the_threshold_is_wrong_while_ok():
    source, replies = Source(payload=random_bits(200)), []
    fields = {
        "channel": "awgn",
        "modulation": "qpsk",
        "code": "ldpc-648-1/2",
        "max_retransmissions": 0,
        "csi": "none",
    }
    for seed, snr_db in enumerate([-0.5, 0, 0.5, 1]):
        replies += repeat(source, 2500, seed=seed, snr_db=snr_db, **fields)
    assert 0.1 < np.mean([reply.payload.ok for reply in replies]) < 0.9
    assert all(reply.payload.bit_errors == 0 for reply in replies if reply.payload.ok)


@pytest.mark.slow
@pytest.mark.parametrize("count", [64, 20_000])
def test_the_tuned_format_follows_the_channel_and_rarely_needs_a_retry(count):
    """tx plans to retry a tenth. Over 300 draws, 0.15 is three standard errors above that."""
    source, uses = Source(payload=random_bits(count)), []
    for snr_db in (0, 10, 20):
        replies = repeat(source, 300, snr_db=snr_db)
        assert np.mean([reply.payload.ok for reply in replies]) >= 0.95
        assert np.mean([reply.link.retransmissions > 0 for reply in replies]) <= 0.15
        uses.append(np.median([reply.cost.channel_uses for reply in replies]))
    assert uses[0] > 2 * uses[1] > 3 * uses[2]


def test_max_channel_uses_bounds_retransmissions_and_refuses_what_cannot_fit():
    source, hopeless = (
        Source(payload=random_bits(4000)),
        {"snr_db": 5, "modulation": "256qam", "code": "none"},
    )
    assert 500 < transmit(source, seed=1, max_channel_uses=1500, **hopeless).cost.channel_uses <= 1500
    reply = transmit(source, seed=1, max_channel_uses=100)
    assert reply.failed and reply.cost.channel_uses == 0


@given(st.integers(0, 2**32 - 1), st.integers(0, 3000), st.sampled_from(list(MODULATIONS)))
def test_any_header_that_passes_its_crc_is_parsed_without_harm(word, slots, modulation):
    plan = Plan(modulation=modulation)
    header = packets.encode_block(np.unpackbits(np.frombuffer(word.to_bytes(4), np.uint8)), plan)
    symbols = np.concatenate([header, complex_normal(np.random.default_rng(word), (slots,))])
    packet, _ = packets.decode_packet(Observation(symbols, np.full(len(symbols), 10.0), None), plan)
    assert packet is None or not packet.intact


@given(st.binary(min_size=1, max_size=3000), st.randoms())
def test_a_file_survives_losses_up_to_its_parity(file, random):
    layout = erasure.Layout(128, 24, 8)
    sent = layout.split(file)
    assert sum(len(packet.bits) - packet.side_bits for packet in sent) == 8 * len(file)
    kept = [packet.bits for packet in random.sample(sent, len(sent) - 6)]
    assert erasure.join(kept) == file
    assert erasure.join(kept[: (len(file) - 1) // 128]) is None


@given(
    st.binary(min_size=3, max_size=3),
    st.sampled_from([0, 2, 10, 66]),
    st.lists(st.integers(0, 999), max_size=9),
)
def test_garbage_packets_give_a_file_or_none(size, length, seeds):
    contents = [bytes([0, 0, size[2]]) + np.random.default_rng(seed).bytes(length) for seed in seeds]
    file = erasure.join([np.unpackbits(np.frombuffer(content, np.uint8)) for content in contents])
    assert file is None or len(file) == size[2]
