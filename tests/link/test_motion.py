"""The link measures how fast its channel moves, and chooses its rate, interleaving and retries to suit."""

import re
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import semlink
from helpers import CAT, Tap, comparable, random_bits, repeat, setup_for
from semlink.channel.emulator import Emulator
from semlink.link.csi.state import read_reports
from semlink.link.ofdm import modem
from semlink.phy.estimation import Estimate
from semlink.schemes.base import files
from semlink.session.registration import REGISTRIES
from semlink.session.transmission import transmit_batch
from semlink.sources.source import Source

KODAK_USES = 98_304
"""A Kodak picture's budget at a bandwidth ratio of 1/12."""
NR = {"numerology": "5g-30khz", "channel": "tdl-c", "delay_spread_ns": 300}
BLANK, PAYLOAD = Source(Image.new("RGB", (8, 8))), Source(payload=random_bits(30_000))


@pytest.fixture(scope="module", autouse=True)
def _fill():
    @semlink.register
    class Fill(semlink.PacketScheme):
        """Fills its budget and needs every packet, as `separate` does, but spends no time in a codec."""

        name = "fill"
        all_or_nothing = True

        def encode(self, source, context):
            count = files.capacity(context.budget_bits, 0)
            return files.split(np.random.default_rng(0).bytes(count)) if count > 0 else []

        def decode(self, packets, context):
            return semlink.Decoded(image=np.zeros((8, 8, 3), np.uint8) if files.join(packets) else None)

    yield
    for registry in REGISTRIES:
        registry.drop_plugins()


def fill_fields(cap=KODAK_USES, **fields):
    return {"scheme": "fill", "max_channel_uses": cap, "snr_db": 10} | fields


@cache
def filled(count, **fields):
    setup = setup_for(BLANK, **fill_fields(**fields))
    batches = (range(count)[first : first + 8] for first in range(0, count, 8))
    return [reply for items in batches for reply in transmit_batch(setup, [BLANK] * len(items), items)]


def delivered_bits(replies):
    return sum(reply.cost.source_bits for reply in replies if not reply.failed)


def waits_too_long(replies, sample_rate_hz=1e6):
    """The duration and the air time, in ms, of those that took over twice their air time and 20 ms."""
    times = [(reply.cost.duration_ms, 1e3 * reply.cost.samples / sample_rate_hz) for reply in replies]
    assert all(duration >= air - 1e-6 for duration, air in times)
    return [(duration, air) for duration, air in times if duration > 2 * air + 20]


@pytest.mark.parametrize(
    ("fields", "doppler_hz"),
    [
        ({"channel": "tdl-c", "doppler_hz": 2}, 2),
        ({"channel": "sui5", "doppler_hz": 10}, 10),
        ({"channel": "tdl-c", "doppler_hz": 50}, 50),
        ({"channel": "sui5", "doppler_hz": 200}, 200),
        (NR | {"speed_kmh": 60, "carrier_hz": 3.5e9}, 60 / 3.6 * 3.5e9 / 299_792_458),
    ],
)
def test_the_estimated_doppler_is_near_the_true_one(fields, doppler_hz):
    estimates = [reply.link.estimated_doppler_hz for reply in filled(5, cap=30_000, **fields)]
    assert None not in estimates
    assert 1 / 1.6 < np.median(estimates) / doppler_hz < 1.6


@pytest.mark.parametrize("fields", [{"channel": "awgn"}, {"channel": "tdl-c"}, {"cfo_hz": 700}])
def test_a_still_channel_has_no_doppler_and_is_sounded_little(fields):
    replies = filled(16, cap=10_000, **fields)
    assert sum(reply.link.estimated_doppler_hz is not None for reply in replies) <= 1
    assert not any(reply.failed for reply in replies)
    three_soundings_a_preamble_and_pilots = 7 * 272 + 16 * 40
    assert np.median([reply.cost.pilot_uses for reply in replies]) <= three_soundings_a_preamble_and_pilots


MOTIONS = [
    ({"channel": "sui5"}, {"doppler_hz": 0.5}),
    ({"channel": "tdl-c"}, {"doppler_hz": 2}),
    ({"channel": "sui5"}, {"doppler_hz": 10}),
    ({"channel": "tdl-c"}, {"doppler_hz": 50}),
    ({"channel": "sui5"}, {"doppler_hz": 200}),
    (NR, {"speed_kmh": 60, "carrier_hz": 3.5e9}),
]


@pytest.mark.slow
@pytest.mark.parametrize(("channel", "motion"), MOTIONS)
def test_a_moving_channel_loses_few_and_keeps_half_the_rate_without_waiting(channel, motion):
    """Halving a Kodak picture's bits costs about 3.3 dB."""
    moving, still = filled(40, **channel, **motion), filled(40, **channel)
    assert sum(reply.failed for reply in moving) <= 3
    assert delivered_bits(moving) > 0.5 * delivered_bits(still)
    assert max(reply.cost.channel_uses for reply in moving) <= KODAK_USES
    assert not waits_too_long(moving + still, setup_for(PAYLOAD, **channel).channel.sample_rate_hz)


@pytest.mark.slow
def test_at_most_3_percent_of_240_are_lost_over_all_the_speeds():
    assert sum(reply.failed for channel, motion in MOTIONS for reply in filled(40, **channel, **motion)) <= 7


@pytest.mark.parametrize("doppler_hz", [0, 30])
@pytest.mark.parametrize(
    ("source", "fields"),
    [
        (BLANK, fill_fields(2000)),
        (BLANK, fill_fields(30_000, count_pilots=True)),
        (BLANK, fill_fields(30_000, max_retransmissions=4, num_tx=2)),
        (Source(payload=random_bits(128)), {}),
        (PAYLOAD, {}),
        (PAYLOAD, {"max_retransmissions": 0, "snr_db": 25}),
        (PAYLOAD, {"max_retransmissions": 0, "max_channel_uses": 1_000_000}),
    ],
    ids=["short", "counted", "retried", "128-bits", "harq", "one-try", "loose-cap"],
)
def test_no_transmission_lasts_over_twice_its_air_time_and_20_ms(source, fields, doppler_hz):
    assert not waits_too_long(repeat(source, 2, channel="tdl-c", doppler_hz=doppler_hz, **fields))


def test_nor_does_a_picture_that_needs_far_less_than_its_cap():
    small, fields = Source(CAT.image.resize((64, 64))), {"scheme": "separate", "snr_db": 25}
    assert not waits_too_long(repeat(small, 1, max_channel_uses=KODAK_USES, **fields))


@pytest.mark.slow
@pytest.mark.parametrize(("channel", "doppler_hz"), [("sui5", 3), ("rayleigh", 20)])
def test_the_forecast_is_calibrated_against_the_true_fades_capacity(channel, doppler_hz):
    """Its median allows for rx's estimation error too, so it lies a little below the true one."""
    fields, tap = fill_fields(20_000, channel=channel, doppler_hz=doppler_hz, max_retransmissions=0), Tap()
    repeat(BLANK, 120, tap, **fields)
    likely, sure = [], []
    for request in tap.sent:
        radio = request.frame.link.radio
        emulator = Emulator(request.channel, radio, request.seed)
        for bursts, keys in zip(request.frame.batches, request.keys, strict=True):
            blocks = np.arange(1, bursts.samples.shape[2] // radio.block_samples)
            snr = 10 * np.abs(emulator.response(keys, blocks)[..., radio.ofdm.data]) ** 2
            true_db = 10 * np.log10(np.expm1(np.log1p(snr).mean(axis=(1, 2, 3, 4))))
            for truth, state in zip(true_db, read_reports(bursts.rx_state.reports, radio), strict=True):
                if motion := state.motion:
                    likely.append(truth - motion.likely_snr_db)
                    sure.append(truth - motion.likely_snr_db + motion.fade_margin_db)
    assert len(likely) >= 100
    assert -0.5 < np.median(likely) < 1.2
    assert np.mean(np.less(sure, 0)) <= 0.04
    assert np.median(np.subtract(sure, likely)) < 4 * np.std(likely) + 0.5, "the margin is wasteful"


@pytest.mark.parametrize("count_pilots", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_retries_are_sent_under_a_cap_on_a_moving_channel_and_stay_within_it(count_pilots):
    replies = filled(16, cap=20_000, doppler_hz=30, max_retransmissions=3, count_pilots=count_pilots)
    assert sum(reply.link.retransmissions > 0 and not reply.failed for reply in replies) >= 2
    assert sum(reply.failed for reply in replies) <= 1
    assert max(r.cost.total_uses if count_pilots else r.cost.channel_uses for r in replies) <= 20_000


@pytest.mark.parametrize("doppler_hz", [0, 50])
def test_a_failed_replys_reason_names_the_motion_if_there_was_any(doppler_hz):
    (reply,) = repeat(PAYLOAD, 1, max_channel_uses=3000, snr_db=20, doppler_hz=doppler_hz)
    named = re.search(r"moving, with a Doppler of about ([\d.]+) Hz", reply.reason)
    assert reply.failed and bool(named) == bool(doppler_hz)
    assert not named or float(named[1]) == pytest.approx(reply.link.estimated_doppler_hz, rel=0.05)


def places(num_symbols, link):
    """Of each slot of an interleaved burst: the data symbol and the subcarrier that carry it."""
    data = link.ofdm.data
    numbers = np.arange(1.0, num_symbols * len(data) + 1)
    samples = modem.modulate(numbers[None].astype(np.complex64), data[None], 1, link, interleaved=True)
    grid = np.rint(link.ofdm.to_grid(samples)[0, 0, 1:][:, data].real)
    assert np.array_equal(np.sort(grid, axis=None), numbers)
    return np.unravel_index(np.argsort(grid, axis=None), grid.shape)


@pytest.mark.parametrize("num_symbols", [1, 2, 7, 64, 233, 384])
def test_the_interleaver_moves_slots_only_in_time_and_spreads_any_run_over_the_burst(num_symbols):
    link = setup_for(PAYLOAD).link.radio
    symbols, columns = places(num_symbols, link)
    assert np.array_equal(columns, np.arange(len(columns)) % len(link.ofdm.data))
    runs = np.sort(np.lib.stride_tricks.sliding_window_view(symbols, 64)[::13], axis=1)
    gaps = np.diff(runs, append=runs[:, :1] + num_symbols)
    assert gaps.max() <= num_symbols / 8 + 1


@given(st.integers(1, 40), st.sampled_from([1, 2]), st.sampled_from([{}, {"guard_subcarriers": 40}]))
def test_rx_undoes_the_interleaver_for_the_slots_and_for_their_snrs(num_blocks, num_tx, numerology):
    link, rng = setup_for(PAYLOAD, num_tx=num_tx, **numerology).link.radio, np.random.default_rng(num_blocks)
    ofdm, subcarriers = link.ofdm, rng.permutation(link.ofdm.data)[None]
    slots = np.exp(2j * np.pi * rng.random((1, num_blocks * num_tx * len(ofdm.data)))).astype(np.complex64)
    grid = ofdm.to_grid(modem.modulate(slots, subcarriers, num_tx, link, interleaved=True))
    gains = 1 + np.arange(num_blocks, dtype=np.float32)[:, None]
    faded = grid.sum(axis=1, keepdims=True) * np.vstack([gains[:1], gains]).repeat(num_tx, axis=0)
    response = np.full((1, 1, num_tx, num_blocks, ofdm.size), num_tx**-0.5, np.complex64)
    unit, true = (
        modem.equalise(faded, Estimate(each, np.ones((1, 1, 1))), subcarriers, num_tx, link, interleaved=True)
        for each in (response, response * gains)
    )
    scale = np.abs(true.symbols).mean()
    np.testing.assert_allclose(true.symbols / scale, slots, atol=1e-3)
    np.testing.assert_allclose(true.snr / unit.snr, np.abs(unit.symbols / scale) ** 2, rtol=1e-3)


@pytest.mark.parametrize(
    "fields",
    [
        {"doppler_hz": 0.3},
        {"doppler_hz": 40, "max_retransmissions": 2},
        {"doppler_hz": 1, "count_pilots": True},
        {"doppler_hz": 5, "interference": "pulse", "sir_db": 3},
    ],
)
def test_a_result_does_not_depend_on_its_batch(fields):
    setup = setup_for(BLANK, **fill_fields(10_000, **fields))
    together = transmit_batch(setup, [BLANK] * 3, range(3))
    alone = [transmit_batch(setup, [BLANK], [item])[0] for item in range(3)]
    assert list(map(comparable, alone)) == list(map(comparable, together))
