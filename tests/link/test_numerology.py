"""Every scheme under other numerologies, and the limits that follow from each."""

import numpy as np
import pytest
import scipy.special

import semlink
from helpers import CAT, random_bits, repeat, setup_for, tapped
from semlink.channel.spec import profile_of
from semlink.errors import InvalidInputError
from semlink.link.csi.sounding import sounding_samples
from semlink.session.transmission import transmit
from semlink.sources.source import Source
from slots_through import slots_through

PAYLOAD = Source(payload=random_bits(3000))
NUMEROLOGIES = [
    {"numerology": "802.11a", "channel": "awgn"},
    {"numerology": "5g-30khz", "channel": "awgn"},
    {"num_subcarriers": 16, "channel": "awgn"},
    {"num_subcarriers": 4096, "guard_subcarriers": 410, "dc_null": True, "channel": "awgn"},
]


@pytest.mark.parametrize("numerology", NUMEROLOGIES, ids=str)
@pytest.mark.parametrize(
    "fields",
    [{}, {"profile": "paper"}, {"scheme": "analog"}, {"scheme": "analog", "profile": "paper"}],
    ids=str,
)
def test_an_image_gives_its_class(numerology, fields):
    assert repeat(CAT, 1, snr_db=30, **numerology, **fields)[0].prediction.label == "cat"


@pytest.mark.parametrize("numerology", NUMEROLOGIES, ids=str)
def test_only_used_subcarriers_carry_energy_and_all_of_them_are_counted(numerology):
    reply, tap = tapped(PAYLOAD, snr_db=20, **numerology)
    link, bursts = tap.sent[0].frame.link, [sent.frame.batches[0].samples[0, 0] for sent in tap.sent]
    ofdm = link.ofdm
    grid = np.vstack(
        [ofdm.to_grid(samples) for samples in (*[sounding_samples(link)[0]] * len(tap.soundings), *bursts)]
    )
    assert reply.payload.ok and reply.link.estimated_snr_db == pytest.approx(20, abs=2)
    assert np.abs(grid[:, ~ofdm.occupied]).max(initial=0) < 1e-5
    assert reply.cost.channel_uses + reply.cost.pilot_uses == np.count_nonzero(np.abs(grid) > 1e-5)
    assert reply.cost.samples == len(grid) * ofdm.symbol_samples


@pytest.mark.parametrize("numerology", NUMEROLOGIES, ids=str)
def test_a_recording_decodes(numerology):
    recording = transmit(PAYLOAD, seed=1, snr_db=20, record=True, **numerology).recordings.received
    assert semlink.receive(recording).payload.ok


def test_a_preset_gives_way_to_the_fields_that_are_given():
    setup = setup_for(PAYLOAD, numerology="802.11A", channel="awgn", cyclic_prefix=8, dc_null=False)
    assert (setup.link.ofdm.symbol_samples, len(setup.link.ofdm.used), setup.channel.sample_rate_hz) == (
        72,
        53,
        20e6,
    )
    assert len(setup_for(PAYLOAD, guard_subcarriers=10, dc_null=True).link.ofdm.used) == 272 - 2 * 10 - 1


PRESETS = ["paper-a", "802.11a", "5g-30khz"]


@pytest.mark.parametrize("channel", [None, "tdl-a", "tdl-b", "tdl-c"])
@pytest.mark.parametrize("numerology", PRESETS)
def test_a_presets_default_channel_and_delay_spread_cause_no_isi(numerology, channel):
    setup = setup_for(PAYLOAD, numerology=numerology, channel=channel)
    assert profile_of(setup.channel, setup.link.ofdm).filters.shape[1] - 1 <= setup.link.ofdm.prefix


@pytest.mark.slow
@pytest.mark.parametrize("snr_db", [10, 30, 50])
@pytest.mark.parametrize("numerology", PRESETS)
def test_on_a_presets_default_channel_the_snr_is_the_one_asked_for(numerology, snr_db):
    """On Rayleigh fading at a mean SNR s, a slot carries exp(1/s)·E1(1/s) nats. 1 dB allows for 200 fades."""
    inverse = 10 ** (-snr_db / 10)
    theory_db = 10 * np.log10(np.expm1(np.exp(inverse) * scipy.special.exp1(inverse)))
    outcome = slots_through(2304, 200, numerology=numerology, snr_db=snr_db, matching="off")
    assert outcome.effective_snr_db == pytest.approx(theory_db, abs=1)


@pytest.mark.parametrize(
    ("fields", "channel", "delay_spread_ns"),
    [
        ({}, "sui5", 1000),
        ({"channel": "tdl-b"}, "tdl-b", 1000),
        ({"numerology": "802.11a"}, "tdl-a", 30),
        ({"numerology": "5g-30khz", "delay_spread_ns": 300}, "tdl-c", 300),
        ({"numerology": "5g-30khz", "channel": "sui5"}, "sui5", 100),
        ({"numerology": "5g-30khz", "channel": "tdl-a", "delay_spread_ns": 1000}, "tdl-a", 1000),
    ],
)
def test_a_channel_or_delay_spread_that_is_given_is_honoured(fields, channel, delay_spread_ns):
    spec = setup_for(PAYLOAD, **fields).channel
    assert (spec.channel, spec.delay_spread_ns) == (channel, delay_spread_ns)


def test_sui5_at_20_megasamples_has_no_floor_under_a_long_enough_prefix():
    fields = {"sample_rate_hz": 20e6, "num_subcarriers": 1024, "snr_db": 40}
    long, short = (repeat(PAYLOAD, 6, cyclic_prefix=prefix, **fields) for prefix in (256, 72))
    assert not any(reply.failed for reply in long + short)
    assert (
        np.mean([r.link.estimated_snr_db for r in long])
        > 35
        > 25
        > np.mean([r.link.estimated_snr_db for r in short])
    )


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"numerology": "802.11a", "channel": "sui5"}, "delay of 200 samples at 20 MS/s"),
        ({"num_subcarriers": 64, "cyclic_prefix": 65}, "at most num_subcarriers"),
        ({"guard_subcarriers": 133}, "at least 8"),
        ({"num_subcarriers": 64, "num_pilots": 33}, "at most 32"),
        ({"num_subcarriers": 4096, "doppler_hz": 100}, "at most 73"),
        ({"num_subcarriers": 64, "channel": "bsc"}, "cannot be used with channel=bsc"),
        ({"assumed_snr_db": 5}, "needs csi=none"),
        ({"feedback_ber": 0.1, "csi": "none"}, "cannot be used with csi=none"),
    ],
)
def test_what_does_not_fit_is_refused_with_its_limit(fields, cause):
    with pytest.raises(InvalidInputError, match=cause):
        setup_for(PAYLOAD, **fields)


def test_a_burst_that_no_frame_holds_is_refused_before_it_is_made():
    fields = {"num_subcarriers": 4096, "guard_subcarriers": 2040, "modulation": "bpsk", "code": "polar-1/32"}
    with pytest.raises(InvalidInputError, match="the limit is 4,194,304"):
        transmit(PAYLOAD, **fields)
