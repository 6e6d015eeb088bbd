"""The short format: its distance from the finite-length bound, its framing, its retries, and what rx refuses."""

import base64

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError
from scipy.optimize import brentq
from scipy.stats import norm

import semlink
from helpers import Tap, as_dict, random_bits, read_changed, read_frame, repeat, setup_for, tapped
from semlink.capture.marker import marker_of
from semlink.core.arrays import pack
from semlink.core.randomness import complex_normal
from semlink.errors import InvalidInputError
from semlink.link.framing import short_header
from semlink.link.framing.packets import Packet
from semlink.link.framing.plan import BitLoading
from semlink.link.framing.readout import Readout
from semlink.link.framing.short_format import body_bytes, from_word, size_code, to_word, word_bits
from semlink.link.framing.slot_order import SlotOrder
from semlink.link.harq.budgets import delivery_for
from semlink.phy import constellations
from semlink.phy.codes import polar_kernels
from semlink.phy.codes.crc import crc
from semlink.phy.codes.thresholds import nr_threshold_db, polar_tables
from semlink.phy.polar_block import PolarBlock
from semlink.phy.qam import BPSK
from semlink.phy.scrambling import descramble
from semlink.schemes.base.packets import checked_payload, with_check
from semlink.schemes.bits import TunedBits
from semlink.session.route import LocalRoute
from semlink.session.sender import Sender
from semlink.session.transmission import transmit
from semlink.sources.source import Source

WORSE_THAN_ASSUMED = {"channel": "awgn", "snr_db": -3, "csi": "none"}


def payload(count, seed=0):
    return Source(payload=random_bits(count, seed))


def least_uses(num_bits, snr_db, loss=0.01):
    """The normal approximation for complex AWGN: k = nC − √(nV)·Q⁻¹(ε) + ½·log2(2n)."""
    snr = 10 ** (snr_db / 10)
    capacity, dispersion = np.log2(1 + snr), (1 - (1 + snr) ** -2) / np.log(2) ** 2
    return brentq(
        lambda n: n * capacity - np.sqrt(n * dispersion) * norm.isf(loss) + np.log2(2 * n) / 2 - num_bits,
        1,
        1e6,
    )


def plan_of(frame):
    return as_dict(frame)["batches"][0]["plans"][0]


def delivery(**fields):
    setup = setup_for(payload(8), **fields)
    sender = Sender(setup, LocalRoute(), [0])
    sender.sound()
    return delivery_for(sender.ledgers[0], setup.link)


@pytest.mark.parametrize("snr_db", [0, 6, 12])
@pytest.mark.parametrize(("num_bits", "most"), [(128, 1.6), (1024, 1.18)])
def test_short_payloads_are_near_the_normal_approximation(num_bits, most, snr_db):
    replies = repeat(payload(num_bits), 300, channel="awgn", snr_db=snr_db)
    assert 1 < np.mean([reply.cost.channel_uses for reply in replies]) / least_uses(num_bits, snr_db) < most
    assert sum(reply.failed for reply in replies) <= 3
    assert np.mean([reply.link.retransmissions for reply in replies]) < (0.15 if num_bits == 128 else 0.35)


@pytest.mark.parametrize("num_bits", [5, 100, 330])
def test_without_retries_under_1_percent_are_lost(num_bits):
    replies = repeat(payload(num_bits), 600, channel="awgn", snr_db=3, max_retransmissions=0)
    assert sum(reply.failed for reply in replies) <= 6


@pytest.mark.parametrize(
    "fields",
    [
        {"snr_db": 5},
        {"channel": "ideal"},
        {"channel": "awgn", "snr_db": -9},
        {"channel": "bsc", "crossover": 0.05},
        {"num_tx": 2, "num_rx": 2},
        {"modulation": "64qam", "snr_db": 5},
        {"modulation": "bpsk"},
        WORSE_THAN_ASSUMED,
    ],
    ids=str,
)
def test_every_size_arrives_on_every_radio(fields):
    for num_bits in (1, 7, 8, 9, 255, 512, 513, 1500, 2047, 2048, 2049):
        for reply in repeat(source := payload(num_bits), 3, **fields):
            assert reply.payload.base64 == pack(source.payload) and reply.payload.num_bits == num_bits


def test_the_costs_and_the_code_are_those_of_what_was_sent():
    fields = {"channel": "awgn", "snr_db": 6, "modulation": "qpsk", "max_retransmissions": 0}
    whole, padded, longer, named = (
        repeat(payload(count), 40, **fields, code=code)
        for count, code in ((128, "auto"), (125, "auto"), (2000, "auto"), (128, "nr-ldpc"))
    )
    assert [each[0].cost.side_bits for each in (whole, padded, longer)] == [41, 44, 41]
    assert [each[0].link.code for each in (whole, longer, named)] == ["polar", "nr-ldpc", "nr-ldpc"]
    assert all(reply.cost.coded_bits == 2 * reply.cost.channel_uses for reply in whole + longer)
    for replies in (whole, longer):
        assert np.mean([reply.link.raw_ber for reply in replies]) == pytest.approx(norm.sf(10**0.3), rel=0.25)


def test_a_scheme_without_a_crc_of_its_own_gets_the_links(monkeypatch):
    monkeypatch.setattr(TunedBits, "own_crc", False)
    (reply,) = repeat(payload(128), 1, channel="awgn", snr_db=6)
    assert reply.payload.ok and reply.link.code == "polar" and reply.cost.side_bits == 32 + 32 + 9


@pytest.mark.parametrize("fields", [{}, {"max_channel_uses": 2000}, {"max_retransmissions": 0}], ids=str)
def test_the_plan_does_not_tell_the_length(fields):
    frames = [
        tapped(payload(count), channel="awgn", snr_db=6, **fields)[1].at_rx[0] for count in (3, 900, 3000)
    ]
    assert plan_of(frames[0]) == plan_of(frames[1]) == plan_of(frames[2])


@given(st.integers(1, 2048), st.booleans(), st.integers(0, 10**6))
def test_any_packet_survives_its_word_and_no_damaged_one_passes(length, own_crc, seed):
    packet = with_check(random_bits(length, seed)) if own_crc else random_bits(length, seed)
    code, word = size_code(packet, own_crc), to_word(packet, own_crc)
    heard, intact = from_word(word, bool(code % 2), own_crc)
    assert len(word) == word_bits(body_bytes(code)) and intact and np.array_equal(heard, packet)
    damaged = word.copy()
    damaged[seed % len(word)] ^= 1
    for heard, intact in (
        from_word(damaged, bool(code % 2), own_crc),
        from_word(word, not code % 2, own_crc),
    ):
        assert not intact and not (own_crc and checked_payload(heard)["payload_ok"])


def test_a_packet_that_lacks_the_crc_that_its_scheme_promised_gets_a_header():
    assert size_code(random_bits(100), True) is None and size_code(random_bits(2049), False) is None


def test_the_headers_likelihoods_are_its_codewords_correlations():
    llr = np.random.default_rng(0).standard_normal(700).astype(np.float32)
    words = np.array([short_header.encode(code, 700) for code in range(512)])
    fast = short_header.likelihoods(descramble(llr), short_header.COLUMNS)
    assert fast == pytest.approx((1 - 2.0 * words) @ llr / 2, abs=1e-3)
    assert (words[1:, :24] != words[0, :24]).sum(axis=1).min() == 7


def test_a_wrong_payload_passes_less_than_once_in_a_million_by_the_count_of_words_checked():
    assert polar_kernels.PATHS * short_header.MAX_CANDIDATES * 9 / 2**32 < 1e-7
    with pytest.raises(InvalidInputError):
        setup_for(payload(8), max_retransmissions=9)


@pytest.mark.parametrize("inverted", [False, True])
def test_the_polar_code_meets_its_table_and_silence_fails_its_crc(inverted):
    rng, slots = np.random.default_rng(0), np.full(320, constellations.constellation(BPSK), np.uint8)
    block, bodies = PolarBlock(160, slots, inverted), rng.integers(0, 2, (2000, 128), np.uint8)
    words = np.hstack([bodies, crc(bodies, "crc32") ^ inverted])
    median_db, slope_db = nr_threshold_db(1, 160, 0.5, polar_tables())
    snr = 10 ** ((median_db + slope_db * norm.ppf(0.1)) / 10)
    llr = 2 * snr * (1 - 2.0 * block.encode(words)) + 2 * snr**0.5 * rng.standard_normal((2000, 320))
    assert 0.06 < (block.decode(block.soft_bits(llr)) != words).any(axis=1).mean() < 0.14
    assert not from_word(block.decode(np.zeros((1, 320)))[0], inverted, False)[1]


@given(st.integers(0, 1000), st.integers(0, 40), st.integers(1, 2))
def test_the_table_of_ends_is_the_slot_orders_own(seed, start, depth):
    rng = np.random.default_rng(seed)
    gains = np.append(rng.integers(0, 2, 11), 1).astype(np.uint8)
    plain, shaped = (rng.choice([64, 96, 128], 12).astype(np.uint8) * gains for _ in range(2))
    order = SlotOrder(BitLoading(gains, shaped, plain), depth)
    law = np.column_stack([[1, 5, 6, 20], rng.integers(40, 3000, 4), [0, 0, 2, 2]])
    lengths = np.ceil(np.interp(np.arange(1, 21), law[:, 0], law[:, 1]) - 1e-9).astype(int).tolist()
    expected = [order.end(start, length, size > 5) for size, length in enumerate(lengths, 1)]
    assert order.ends(start, law, 2).tolist() == np.maximum.accumulate(expected).tolist()


@settings(max_examples=20)
@given(st.integers(-10, 30), st.sampled_from([0, 4]), st.integers(20, 3000))
def test_a_longer_short_packet_takes_no_fewer_slots_and_the_cap_holds(snr_db, retries, cap):
    fields = {"snr_db": snr_db, "max_retransmissions": retries}
    free = delivery(**fields)
    slots = [free.refitted([Packet(np.zeros(n, np.uint8))]).num_slots() for n in range(1, 2049, 7)]
    assert slots == sorted(slots)
    for reply in repeat(payload(200), 4, max_channel_uses=cap, **fields):
        assert reply.cost.channel_uses <= cap


@pytest.mark.parametrize("num_bits", [100, 1000])
def test_a_retry_adds_to_the_soft_bits_also_over_json_and_in_a_recording(num_bits):
    source, fields = payload(num_bits), WORSE_THAN_ASSUMED | {"snr_db": -2}
    reply, tap = tapped(source, **fields)
    last = read_frame(as_dict(tap.at_rx[-1]))
    assert reply.payload.ok and plan_of(last)["loading"]["short"]["redundancy"]
    assert reply.cost.feedback_bits == 1 + 20 * reply.link.retransmissions
    assert read_changed(last)[0].packets[0].intact
    assert not any(packet.intact for packet in read_changed(last, held=[[]])[0].packets)

    recording = transmit(source, seed=1, record=True, **fields).recordings.sent
    frame, samples = tap.sent[0].frame, np.frombuffer(recording.data_base64, "<c8").copy()
    first = samples[marker_of(frame.link).length :][: frame.batches[0].samples.size]
    data = first[frame.link.block_samples :]
    data += complex_normal(np.random.default_rng(0), data.shape, 1.4)
    recording.data_base64 = samples.tobytes()
    reply = semlink.receive(recording)
    assert reply.payload.base64 == pack(source.payload) and reply.capture.num_bursts > 1


def test_a_packet_whose_size_rx_misread_goes_afresh():
    class Misreading(Tap):
        def propagate(self, request):
            outcomes = super().propagate(request)
            if len(self.sent) == 1:
                (soft,) = outcomes[0].reception.readouts[0].soft
                object.__setattr__(soft, "length", 29)
            return outcomes

    (reply,) = repeat(payload(128), 1, tap := Misreading(), **WORSE_THAN_ASSUMED)
    assert reply.payload.ok and plan_of(tap.at_rx[1])["loading"]["short"]["redundancy"]["size_code"] == 28


def test_erased_packets_are_sent_again_and_a_dead_link_gives_no_packet():
    class Erasing(Tap):
        def propagate(self, request):
            outcomes = super().propagate(request)
            if len(self.sent) == 1:
                outcomes[0].reception.readouts[0] = Readout()
            return outcomes

    (reply,) = repeat(payload(128), 1, tap := Erasing(), channel="awgn", snr_db=10)
    assert reply.payload.ok and not plan_of(tap.at_rx[1])["loading"]["short"].get("redundancy")
    frame, rng = tapped(payload(128), snr_db=10)[1].at_rx[0], np.random.default_rng(0)
    for _ in range(100):
        assert not read_changed(frame, samples=complex_normal(rng, frame.batches[0].samples.shape))[0].packets


@pytest.fixture(scope="module", params=[100, 1000])
def retry(request):
    return tapped(payload(request.param), **WORSE_THAN_ASSUMED)[1].at_rx[1], random_bits(request.param)


numbers = st.integers(-1, 600) | st.sampled_from([1 << 13, 1 << 19, 1 << 23, 1 << 70])
knots = st.tuples(
    st.sampled_from([1, 13, 64, 65, 256]), numbers, st.sampled_from(["polar", "ldpc", "shaped"])
)


@settings(max_examples=150)
@given(data=st.data())
def test_a_nonsensical_plan_or_soft_bits_are_refused_or_fail(retry, data):
    frame, sent = retry
    fields = as_dict(frame)
    (batch,) = fields["batches"]
    short, held = batch["plans"][0]["loading"]["short"], batch["held"][0][0]
    blobs = st.integers(0, 300).map(lambda n: base64.b64encode(bytes([n % 2 * 64]) * n).decode())
    owner, name, values = data.draw(
        st.sampled_from(
            [
                (short, "header_bits", numbers),
                (short, "law", st.lists(knots, max_size=3).map(sorted)),
                (short, "redundancy", st.none()),
                *((short["redundancy"], name, numbers) for name in ("size_code", "start", "coded_bits")),
                (held, "length", numbers),
                (held, "short", st.sampled_from([None, "polar", "ldpc"])),
                (held, "llr", blobs),
                (held, "constellations", blobs),
            ]
        )
    )
    owner[name] = data.draw(values)
    try:
        packets = read_changed(read_frame(fields))[0].packets
    except (InvalidInputError, ValidationError):
        return
    assert all(np.array_equal(packet.content[:-32], sent) for packet in packets if packet.intact)
