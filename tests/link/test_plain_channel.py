"""`waveform=none` against closed forms, and every scheme on it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, stats
from scipy.special import exp1, ndtr

import semlink
from helpers import CAT, comparable, mean_and_margin, random_bits, repeat, setup_for, tapped
from semlink.errors import InvalidInputError
from semlink.schemes.base.scheme import SCHEMES
from semlink.session.rules import check_rules
from semlink.session.transmission import transmit_batch
from semlink.sources.source import Source

PLAIN = {"waveform": "none", "seed": 1}
PAYLOAD, LONG = Source(payload=random_bits(1500)), Source(payload=random_bits(30_000))
SMALL = np.asarray(CAT.picture.resize((32, 32)))
FADES = [
    {"channel": "awgn"},
    {"channel": "rayleigh"},
    {"channel": "rayleigh", "csi": "perfect"},
    {"channel": "rician", "k_factor": 3, "fading": "fast"},
    {"channel": "rayleigh", "fading": "fast", "csi": "perfect"},
    {"channel": "rician", "csi": "none"},
]


def named(fields):
    return " ".join(map(str, fields.values()))


def over_fades(function, k_factor):
    """The mean of a function of |h|², where |h| has Rice's law."""
    deviation = np.sqrt(0.5 / (1 + k_factor))
    law = stats.rice(np.sqrt(2 * k_factor), scale=deviation)
    return integrate.quad(lambda amplitude: function(amplitude**2) * law.pdf(amplitude), 0, 6, limit=200)[0]


def gray_ber(modulation, snr):
    if modulation == "16qam":
        distance = np.sqrt(snr / 5)
        return (3 * ndtr(-distance) + 2 * ndtr(-3 * distance) - ndtr(-5 * distance)) / 4
    return ndtr(-np.sqrt(snr * {"bpsk": 2, "qpsk": 1}[modulation]))


@pytest.mark.parametrize("fading", ["block", "fast"])
@pytest.mark.parametrize(("modulation", "snr_db"), [("bpsk", 2), ("qpsk", 6), ("16qam", 10)])
@pytest.mark.parametrize(
    ("channel", "k_factor"),
    [
        ({"channel": "awgn"}, None),
        ({"channel": "rayleigh"}, 0),
        ({"channel": "rician"}, 1),
        ({"channel": "rician", "k_factor": 6}, 6),
    ],
)
def test_uncoded_ber_agrees_with_theory(channel, k_factor, modulation, snr_db, fading):
    snr, is_slow = 10 ** (snr_db / 10), fading == "block" and k_factor is not None
    source, count = (Source(payload=random_bits(200)), 2000) if is_slow else (PAYLOAD, 150)
    fields = channel | {"modulation": modulation, "snr_db": snr_db, "fading": fading}
    replies = repeat(source, count, **PLAIN, code="none", max_retransmissions=0, **fields)
    ber, margin = mean_and_margin([reply.link.raw_ber for reply in replies])
    expected = gray_ber(modulation, snr)
    if k_factor is not None:
        expected = over_fades(lambda gain: gray_ber(modulation, snr * gain), k_factor)
    assert ber == pytest.approx(expected, abs=margin)
    assert margin < 0.13 * expected


def test_a_tx_that_sorts_fast_fades_gets_no_better_ones():
    fields = PLAIN | {"channel": "rayleigh", "fading": "fast", "csi": "perfect", "snr_db": 5}
    replies = repeat(
        Source(payload=random_bits(10)), 2000, **fields, code="none", modulation="bpsk", max_retransmissions=0
    )
    ber, margin = mean_and_margin([reply.link.raw_ber for reply in replies])
    assert ber == pytest.approx((1 - np.sqrt(10**0.5 / (1 + 10**0.5))) / 2, abs=margin)


def bits_a_use(replies):
    return np.array(
        [(each.cost.source_bits + each.cost.side_bits) / each.cost.channel_uses for each in replies]
    )


def test_capacity_on_awgn_and_under_fast_fading():
    def capacity(**fields):
        (reply,) = repeat(LONG, 1, **PLAIN, code="capacity", snr_db=10, **fields)
        assert reply.payload.ok and reply.idealised[0] == "waveform=none"
        return bits_a_use([reply])[0]

    assert capacity() == pytest.approx(np.log2(11), rel=2e-4)
    fast = {"channel": "rayleigh", "fading": "fast"}
    assert capacity(**fast) == pytest.approx(np.exp(0.1) * exp1(0.1) / np.log(2), rel=2e-4)
    # Goldsmith and Varaiya's water-filling in time: nothing is sent below a cut-off of |h|².
    cut_off = optimize.brentq(lambda gain: np.exp(-gain) / gain - exp1(gain) - 10, 1e-3, 1)
    assert capacity(**fast, csi="perfect") == pytest.approx(exp1(cut_off) / np.log(2), rel=2e-4)
    assert capacity(**fast, csi="perfect", matching="off") == capacity(**fast)
    rician = over_fades(lambda gain: np.log2(1 + 10 * gain), 4)
    assert capacity(channel="rician", k_factor=4, fading="fast") == pytest.approx(rician, rel=2e-4)


def test_capacity_under_block_fading_follows_the_fade_only_if_tx_knows_it():
    fields = PLAIN | {"channel": "rayleigh", "code": "capacity", "snr_db": 10, "max_retransmissions": 0}
    informed, blind = (repeat(LONG, 1000, **fields, csi=csi) for csi in ("perfect", "estimated"))
    mean, margin = mean_and_margin(bits_a_use(informed))
    assert mean == pytest.approx(np.exp(0.1) * exp1(0.1) / np.log(2), abs=margin)
    assert not any(reply.failed for reply in informed)
    planned = np.log2(1 - 10 * np.log(0.9))
    np.testing.assert_allclose(bits_a_use(blind), planned, rtol=1e-3)
    assert [reply.failed for reply in blind] == (bits_a_use(informed) < planned).tolist()
    retried = repeat(LONG, 1000, **fields | {"max_retransmissions": 1})
    assert not any(reply.failed for reply in retried)
    np.testing.assert_allclose(bits_a_use(retried), np.minimum(bits_a_use(informed), planned), rtol=1e-3)


def test_capacity_without_csi_has_a_cliff_at_the_assumed_snr():
    result = semlink.sweep(
        fields={
            "waveform": "none",
            "payload_bits": 1000,
            "code": "capacity",
            "csi": "none",
            "assumed_snr_db": 7,
            "max_retransmissions": 0,
        },
        grid={"snr_db": [6.9, 7, 20]},
        frames=4,
        seed=1,
    ).to_pandas()
    assert result.fer.tolist() == [1, 0, 0]
    assert set(result.channel_uses) == {np.ceil(1032 / np.log2(1 + 10**0.7))}


@pytest.mark.parametrize(
    ("fields", "least_share"),
    [
        ({}, 0.88),
        ({"channel": "rayleigh", "fading": "fast"}, 0.78),
        ({"channel": "rayleigh", "fading": "fast", "csi": "perfect"}, 0.87),
        ({"channel": "rayleigh", "csi": "perfect"}, 0.8),
    ],
)
def test_the_adaptive_link_comes_near_capacity_with_one_try(fields, least_share):
    fields = PLAIN | fields | {"snr_db": 10, "max_retransmissions": 0}
    real, ideal = repeat(LONG, 20, **fields), repeat(LONG, 20, **fields, code="capacity")
    assert not any(reply.failed for reply in real)
    assert least_share < np.mean(bits_a_use(real) / bits_a_use(ideal)) < 1


def test_block_fading_loses_a_tenth_unless_harq_mends_it():
    fields = PLAIN | {"channel": "rayleigh", "snr_db": 15}
    lost, margin = mean_and_margin([r.failed for r in repeat(PAYLOAD, 600, **fields, max_retransmissions=0)])
    assert 0.08 - margin < lost < 0.1 + margin
    assert np.mean([reply.failed for reply in repeat(PAYLOAD, 200, **fields)]) <= 0.01


def test_a_block_has_the_fade_that_ofdm_has_for_its_seed():
    fields = {"channel": "rician", "csi": "perfect", "snr_db": 20}
    plain, ofdm = (repeat(PAYLOAD, 10, waveform=waveform, **fields) for waveform in ("none", "ofdm"))
    levels = [[reply.link.estimated_snr_db for reply in replies] for replies in (plain, ofdm)]
    np.testing.assert_allclose(*levels, atol=0.3)
    assert np.std(levels[0]) > 1


@pytest.mark.parametrize("channel", ["awgn", "rayleigh"])
def test_tx_is_told_the_snr_and_not_the_fade(channel):
    assert {r.link.estimated_snr_db for r in repeat(PAYLOAD, 5, **PLAIN, channel=channel, snr_db=7)} == {7}


def test_nothing_but_the_coded_bits_is_sent():
    reply, tap = tapped(PAYLOAD, **PLAIN, code="none", modulation="qpsk", max_retransmissions=0, snr_db=20)
    cost, uses = reply.cost, (1500 + 32 + 24) // 2
    assert (cost.channel_uses, cost.total_uses, cost.feedback_bits, cost.duration_ms) == (uses, uses, 0, None)
    assert not tap.soundings and tap.sent[0].frame.batches[0].samples.shape == (1, 1, uses)


@pytest.mark.parametrize("model", ["deepjscc-v", "swinjscc-mini"])
@pytest.mark.parametrize(("ratio", "uses"), [("1/12", 256), ("1/8", 384)])
def test_a_codecs_ratio_is_exact(model, ratio, uses):
    reply = semlink.transmit(SMALL, scheme="jscc", model=model, bandwidth_ratio=ratio, **PLAIN, snr_db=-5)
    assert (reply.cost.channel_uses, reply.cost.total_uses, reply.failed) == (uses, uses, False)


@given(
    num_bits=st.integers(1, 5000),
    fade=st.sampled_from(FADES),
    coding=st.sampled_from([{}, {"code": "nr-ldpc"}, {"code": "polar-1/2"}, {"code_rate": "3/4"}]),
)
def test_any_payload_arrives_at_a_high_snr(num_bits, fade, coding):
    bits = random_bits(num_bits)
    (reply,) = repeat(Source(payload=bits), 1, **PLAIN | fade | coding, snr_db=40)
    assert reply.payload.ok and (reply.payload.num_bits, reply.payload.bit_errors) == (num_bits, 0)


@pytest.mark.parametrize("num_bits", [100, 3000, 80_000])
def test_harq_mends_a_rate_that_was_too_high(num_bits):
    source = Source(payload=random_bits(num_bits))
    replies = repeat(source, 5, **PLAIN, csi="none", assumed_snr_db=10, snr_db=4)
    assert all(reply.payload.ok and reply.link.retransmissions for reply in replies)


PICTURE_SCHEMES = [
    {"scheme": "semantic"},
    {"scheme": "semantic", "allocator": "eam", "importance": "per-image"},
    {"scheme": "analog"},
    {"scheme": "analog", "profile": "paper"},
    {"scheme": "label"},
    {"scheme": "picture"},
    {"scheme": "picture", "bandwidth_ratio": "1/48"},
    {"scheme": "separate", "bandwidth_ratio": "1/6"},
    {"scheme": "separate", "profile": "paper", "modulation": "qpsk"},
    {"scheme": "jscc"},
]


@pytest.mark.parametrize("fade", FADES, ids=named)
@pytest.mark.parametrize("fields", PICTURE_SCHEMES, ids=named)
def test_every_scheme_runs(fields, fade):
    reply = semlink.transmit(SMALL, **PLAIN | fields | fade, snr_db=35)
    assert not reply.failed and "waveform=none" in reply.idealised and not reply.cost.pilot_uses
    assert reply.image.psnr_db > 17 if reply.image else reply.prediction.label


@pytest.mark.slow
@pytest.mark.parametrize("profile", ["tuned", "paper"])
def test_the_carrier_runs(profile):
    fields = {"channel": "rician", "fading": "fast", "snr_db": 25, "tiles": 1, "profile": profile}
    reply = semlink.transmit(np.asarray(CAT.picture), text="hello", scheme="carrier", **PLAIN | fields)
    assert reply.payload.ok and reply.image.psnr_db > 22


@pytest.mark.parametrize("key", ["bits/tuned", "array/tuned", "jscc/tuned"])
def test_the_rules_hold(key):
    assert all(verdict.holds for verdict in check_rules(SCHEMES.all()[key], {"waveform": "none"}))


def test_picture_goes_analog_where_tx_does_not_know_the_block():
    fields = PLAIN | {"scheme": "picture", "channel": "rayleigh", "max_side": 96}
    codes = [
        repeat(CAT, 1, **fields | more)[0].link.code for more in ({}, {"csi": "perfect"}, {"fading": "fast"})
    ]
    assert codes == ["analog", "nr-ldpc", "nr-ldpc"]


@pytest.mark.parametrize("equaliser", ["zf", "mmse", "none"])
def test_the_equaliser_changes_nothing_where_rx_weighs_by_the_snr_itself(equaliser):
    fields = PLAIN | {"channel": "rayleigh", "fading": "fast", "snr_db": 5}
    for source in ({"text": "hello" * 50}, {"array": np.arange(40.0)}):
        chosen, default = (semlink.transmit(**source, **fields, equaliser=each) for each in (equaliser, None))
        assert chosen.metrics == default.metrics


@pytest.mark.parametrize("fade", FADES, ids=named)
def test_a_result_does_not_depend_on_its_batch(fade):
    sources = [Source(payload=random_bits(count)) for count in (700, 5000, 700)]
    setup = setup_for(sources[0], waveform="none", snr_db=3, **fade)
    alone = [transmit_batch(setup, [source], [item])[0] for item, source in enumerate(sources)]
    assert list(map(comparable, transmit_batch(setup, sources, range(3)))) == list(map(comparable, alone))


def test_erased_packets_are_lost_and_parity_mends_them():
    fields = PLAIN | {
        "scheme": "separate",
        "codec": "jpeg",
        "task": "imagenet",
        "packet_loss": 0.2,
        "max_side": 224,
    }
    assert not any(reply.failed for reply in repeat(CAT, 5, **fields))
    for coding in ({}, {"code": "ldpc-1944-1/2"}):
        assert all(reply.failed for reply in repeat(CAT, 5, **fields | coding, parity=0))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"channel": "sui5"}, "waveform=none has the channels awgn, rayleigh, rician and ideal"),
        ({"channel": "bsc"}, "and not channel=bsc"),
        ({"channel": "rayleigh", "doppler_hz": 5}, "doppler_hz cannot be used with waveform=none"),
        ({"k_factor": 2}, "k_factor cannot be used with waveform=none and channel=awgn"),
        ({"num_rx": 2, "equaliser": "none"}, "equaliser=none needs one antenna"),
        ({"numerology": "802.11a"}, "numerology cannot be used"),
        ({"cfo_hz": 10}, "cfo_hz cannot be used"),
        ({"record": True}, "record cannot be used"),
        (
            {"waveform": "ofdm", "fading": "fast"},
            "fading cannot be used with waveform=ofdm; give waveform=none",
        ),
        ({"waveform": None, "equaliser": "mmse"}, "equaliser cannot be used with waveform=ofdm"),
    ],
)
def test_what_cannot_be_honoured_is_refused(fields, message):
    with pytest.raises(InvalidInputError, match=message):
        semlink.transmit(text="hello", **PLAIN | fields)


def test_one_changed_field_gives_the_real_waveform():
    fields = {
        "channel": "rayleigh",
        "fading": "block",
        "equaliser": "zf",
        "count_pilots": True,
        "payload_bits": 500,
    }
    table = semlink.sweep(fields=fields, grid={"waveform": ["none", "ofdm"]}, frames=8, seed=1).to_pandas()
    assert (table.pilot_uses > 0).tolist() == [False, True]


def test_a_trial_of_both_waveforms_has_one_default_channel():
    result = semlink.sweep(
        fields={"payload_bits": 100}, grid={"waveform": ["none", "ofdm"]}, frames=1, seed=1
    )
    assert [point.settings["channel"] for point in result.points] == ["awgn", "awgn"]


@pytest.mark.parametrize("fields", [{"channel": "rayleigh"}, {"csi": "none", "assumed_snr_db": 90}])
def test_capacity_loses_no_more_at_the_highest_snrs(fields):
    """No rate is planned for more than 70 dB, and 1% of the fades lie 20 dB down."""
    replies = repeat(PAYLOAD, 100, **PLAIN, code="capacity", snr_db=90, max_retransmissions=0, **fields)
    assert sum(reply.failed for reply in replies) <= 4


def test_a_free_header_that_could_hold_the_source_is_named():
    replies = [
        semlink.transmit(SMALL, **PLAIN, **fields)
        for fields in ({"scheme": "jscc"}, {"allocator": "eam", "importance": "per-image"})
    ]
    assert [each.idealised[1:] for each in replies] == [[], ["a free header of over 512 bits"]]
