"""The link through tones, bands and pulses, of which neither end is told."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import semlink
from helpers import CAT, Tap, random_bits, repeat, setup_for, tapped
from semlink.link.csi.outlook import Motion, Outlook
from semlink.link.csi.timetable import Demand
from semlink.link.framing.plan import Plan
from semlink.link.ledger import Outgoing
from semlink.phy.qam import MODULATIONS
from semlink.session.registration import REGISTRIES
from semlink.session.sender import Sender
from semlink.sources.source import Source
from slots_through import Outcome, _Route, slots_through

AWGN = {"channel": "awgn", "snr_db": 10}
PAYLOAD = Source(payload=random_bits(60_000))
OFDM = setup_for(PAYLOAD).link.ofdm
SPACING_HZ = 1e6 / OFDM.size


def tone(spacings, sir_db=10):
    return {"interference": "tone", "sir_db": sir_db, "interference_hz": float(spacings * SPACING_HZ)}


PILOT, DATA = OFDM.frequencies[OFDM.pilots[2]], OFDM.frequencies[OFDM.pilots[2]] + 8
TONES = {
    "on-data": tone(DATA),
    "between-data": tone(DATA + 0.5),
    "on-a-pilot": tone(PILOT),
    "beside-a-pilot": tone(PILOT + 0.5),
    "at-dc": tone(0),
}
JAMMERS = {
    "band": {"interference": "band", "sir_db": 0},
    "long-pulses": {"interference": "pulse", "sir_db": 0},
    "sub-symbol-pulses": {"interference": "pulse", "sir_db": 0, "interference_pulse_ms": 0.03},
}
OWN = {"own-comb": {"comb_power": 0.3}, "own-clicks": {"click_power": 30}}
EVERY = TONES | JAMMERS | OWN


@pytest.fixture(scope="module", autouse=True)
def _own_impairments():
    @semlink.register
    class Comb(semlink.Impairment):
        """Three spurs, off the subcarriers."""

        name = "comb"

        class Config(semlink.Config):
            comb_power: float = 0

        def apply(self, samples, context):
            times = context.start + np.arange(samples.shape[1])
            spurs = np.exp(2j * np.pi * np.outer([-0.3111, 0.0712, 0.2503], times)).sum(axis=0)
            return samples + np.sqrt(self.config.comb_power / 3) * spurs

    @semlink.register
    class Clicks(semlink.Impairment):
        """Bernoulli-Gaussian noise, on one sample in a hundred."""

        name = "clicks"

        class Config(semlink.Config):
            click_power: float = 0

        def apply(self, samples, context):
            noise = context.rng.normal(size=(*samples.shape, 2)) @ [1, 1j]
            hit = context.rng.random(samples.shape[1]) < 0.01
            return samples + np.sqrt(self.config.click_power / 2) * noise * hit

    yield
    for registry in REGISTRIES:
        registry.drop_plugins()


def surveyed_slots(num_slots, fades, **fields):
    """As `slots_through`, but after every sounding that a message with one chance would have."""
    setup = setup_for(PAYLOAD, max_channel_uses=num_slots, max_retransmissions=0, **fields)
    route, sent = _Route(setup.link), MODULATIONS["qpsk"].modulate(random_bits(2 * num_slots))
    sender = Sender(setup, route, range(fades))
    sender.sound()
    sender.settle([Demand(setup.link, is_adaptive=True, is_tuned=True)] * fades)
    sender.send([(ledger, Outgoing(sent, Plan(depth=setup.link.num_tx))) for ledger in sender.ledgers])
    symbols = np.array([slots.symbols[:num_slots] for slots in route.observed], complex)
    snr = np.array([slots.snr[:num_slots] for slots in route.observed], float)
    return Outcome(sent, symbols, snr, [ledger.state for ledger in sender.ledgers])


@cache
def one_try(count, name=None, **fields):
    return repeat(PAYLOAD, count, **AWGN | EVERY.get(name, {}) | fields, max_retransmissions=0)


def rate_kept(replies):
    return one_try(1)[0].cost.channel_uses / np.mean([reply.cost.channel_uses for reply in replies])


@pytest.mark.parametrize("name", EVERY)
def test_rxs_snrs_are_honest_and_keep_most_of_the_capacity(name):
    """Taken for white noise, a tone would leave 7 dB of the 10, and a jammer −0.4 dB."""
    outcome = surveyed_slots(25_600, 2, **AWGN, **EVERY[name])
    assert abs(outcome.overconfidence_db) < 0.5
    assert outcome.effective_snr_db > (9 if name in TONES else 6.5)


@pytest.mark.parametrize("name", [*TONES, "band", "long-pulses"])
@pytest.mark.parametrize("csi", ["estimated", "none"])
def test_they_are_nearly_honest_with_no_silence_to_listen_to(name, csi):
    outcome = slots_through(25_600, 3, csi=csi, **AWGN, **EVERY[name])
    assert abs(outcome.overconfidence_db) < 1
    assert outcome.effective_snr_db > (8 if name in TONES else 6)


@pytest.mark.parametrize("name", EVERY)
def test_a_payload_with_one_chance_arrives_at_most_of_the_clean_rate(name):
    """A Kodak picture loses 1 dB at 0.81 of its bits, and 2 dB at 0.65."""
    replies = one_try(
        8 if name == "long-pulses" else 2, name
    )  # a silence holds few of those, so the rate varies
    assert all(reply.payload.ok for reply in replies)
    assert rate_kept(replies) > (0.81 if name in TONES else 0.65)


@pytest.mark.slow
@pytest.mark.parametrize("fields", [{"interference": "tone", "sir_db": 10}, *JAMMERS.values()])
def test_wherever_the_interferer_falls_few_are_lost(fields):
    replies = one_try(48, **fields)
    assert sum(reply.failed for reply in replies) <= 2
    assert rate_kept(replies) > (0.81 if fields["interference"] == "tone" else 0.65)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["between-data", "band", "long-pulses"])
@pytest.mark.parametrize("fields", [{"num_tx": 2, "num_rx": 2}, {"doppler_hz": 20}, {"count_pilots": True}])
def test_harq_gets_through_interference_on_a_fading_channel(name, fields):
    replies = repeat(PAYLOAD, 4, channel="tdl-c", snr_db=10, **EVERY[name], **fields)
    assert all(reply.payload.ok and not reply.payload.bit_errors for reply in replies)


@pytest.mark.parametrize(
    ("fields", "centre", "half_width"),
    [(tone(DATA, 0), DATA, 0.5), (JAMMERS["band"] | {"interference_hz": 200e3}, 200e3 / SPACING_HZ, 12)],
)
def test_tx_leaves_jammed_subcarriers_empty_and_uses_the_rest(fields, centre, half_width):
    reply, tap = tapped(PAYLOAD, **AWGN, **fields)
    energy = np.mean(np.abs(OFDM.to_grid(tap.sent[0].frame.batches[0].samples)[0, 0, 1:, OFDM.data]) ** 2, 1)
    distance = np.abs(OFDM.frequencies[OFDM.data] - centre)
    assert reply.payload.ok and energy[distance < half_width].max() < 1e-8
    assert energy[distance > half_width + 10].min() > 0.5
    assert 0.95 < energy.mean() < 1.03, "their power goes to the others"


@pytest.mark.parametrize("name", ["on-data", "between-data", "on-a-pilot", "band"])
def test_without_csi_a_payload_arrives_on_its_first_try(name):
    fields = {"csi": "none", "assumed_snr_db": 5, "max_retransmissions": 0} | EVERY[name]
    assert all(reply.payload.ok for reply in repeat(Source(payload=random_bits(20_000)), 4, **AWGN, **fields))


def test_without_csi_harq_mends_what_long_pulses_erase():
    fields = {"csi": "none", "assumed_snr_db": 5} | JAMMERS["long-pulses"]
    replies = repeat(Source(payload=random_bits(20_000)), 8, **AWGN, **fields)
    assert all(reply.payload.ok for reply in replies) and any(reply.link.retransmissions for reply in replies)


@pytest.mark.parametrize("name", ["on-data", "between-data", "on-a-pilot", "band"])
@pytest.mark.parametrize("csi", ["estimated", "none"])
def test_a_single_burst_keeps_its_class(name, csi):
    replies = repeat(CAT, 4, csi=csi, **AWGN, **EVERY[name])
    assert [reply.prediction.label for reply in replies] == ["cat"] * 4


@pytest.mark.parametrize("name", ["between-data", "long-pulses"])
def test_silence_takes_time_but_no_channel_use_and_no_sample(name):
    reply, tap = tapped(PAYLOAD, **AWGN, **EVERY[name], max_retransmissions=0)
    heard, cost = [frame.soundings for frame in tap.soundings], reply.cost
    silent = sum(each.silence.size for each in heard if each.follow_up)
    sounded = sum(each.samples.size for each in heard)
    bursts = [batch.samples.size for request in tap.sent for batch in request.frame.batches]
    assert silent > cost.samples / 2 and cost.samples == sounded + sum(bursts)
    assert cost.duration_ms == pytest.approx((cost.samples + silent) / 1e3 + len(heard) + len(tap.sent))
    assert cost.duration_ms <= 2 * cost.samples / 1e3 + 20
    full_symbols = sounded // OFDM.symbol_samples + len(bursts)
    data_symbols = sum(bursts) // OFDM.symbol_samples - len(bursts)
    assert cost.pilot_uses == full_symbols * OFDM.size + data_symbols * len(OFDM.pilots)


def test_a_clean_channel_is_not_taken_for_a_jammed_one():
    states = surveyed_slots(2560, 60, channel="tdl-c", snr_db=15).states
    assert not any(state.interfered for state in states)


def test_rx_is_told_nothing_of_the_interferer():
    tap = Tap()
    repeat(PAYLOAD, 1, tap, **AWGN, **JAMMERS["band"])
    clean = setup_for(PAYLOAD, **AWGN).link
    assert all(frame.radio == clean.radio and frame.soundings.genie is None for frame in tap.soundings)
    assert all(frame.link == clean for frame in tap.at_rx)


SIZE = 24
OUTLOOKS = st.builds(
    Outlook,
    st.booleans(),
    st.booleans(),
    st.floats(0, 0.99),
    st.none() | st.builds(Motion, st.floats(1e-11, 1e-2), st.floats(-50, 75), st.floats(0, 30)),
    st.none() | st.lists(st.floats(0, 100), min_size=SIZE, max_size=SIZE).map(np.array),
)


@given(OUTLOOKS)
def test_an_outlook_survives_its_bytes_to_within_their_steps(sent):
    read = Outlook.from_bytes(sent.to_bytes(), SIZE)
    assert (read.has_moved, read.seems_jammed) == (sent.has_moved, sent.seems_jammed)
    assert 0 <= read.erased - sent.erased <= 1 / 128, "rounding must not hide a pulse"
    assert (read.motion is None, read.noise_db is None) == (sent.motion is None, sent.noise_db is None)
    if sent.motion:
        assert read.motion.doppler / sent.motion.doppler == pytest.approx(1, abs=0.06)
        assert read.motion.likely_snr_db == pytest.approx(sent.motion.likely_snr_db, abs=0.07)
        assert read.motion.fade_margin_db == pytest.approx(sent.motion.fade_margin_db, abs=0.07)
    if sent.noise_db is not None:
        np.testing.assert_allclose(read.noise_db, sent.noise_db, atol=0.5)
    assert read.to_bytes() == sent.to_bytes()


@given(OUTLOOKS)
def test_an_outlook_that_is_cut_short_is_refused(sent):
    content = sent.to_bytes()
    assert all(Outlook.from_bytes(content[:count], SIZE) is None for count in range(len(content)))


@settings(max_examples=100)
@given(st.binary(max_size=40))
def test_junk_is_refused_or_read_as_an_outlook_within_its_ranges(junk):
    if read := Outlook.from_bytes(junk, SIZE):
        assert 0 <= read.erased < 1
        assert read.motion is None or (0 < read.motion.doppler <= 1 and read.motion.fade_margin_db >= 0)
        assert read.noise_db is None or (read.noise_db.shape == (SIZE,) and 0 <= read.noise_db.min() <= 100)


@settings(max_examples=100)
@given(st.binary(max_size=40))
def test_bytes_that_no_outlook_gives_are_refused(junk):
    read = Outlook.from_bytes(junk, SIZE)
    assert read is None or read.to_bytes() == junk
