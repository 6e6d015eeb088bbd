"""rx under every kind of channel: its SNRs are true, its report is what the data meets, and more SNR never hurts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import semlink
from helpers import CAT, random_bits, repeat, setup_for, tapped
from semlink.session.transmission import transmit
from semlink.sources.source import Source
from slots_through import slots_through

PAYLOAD = Source(payload=random_bits(2000))
MANY_PATHS = {"channel": "multipath", "num_paths": 32}
WITH_A_FLOOR = [
    {"estimator": "ls"},
    {"estimator": "lmmse"} | MANY_PATHS,
    MANY_PATHS | {"doppler_hz": 5},
    MANY_PATHS | {"cfo_hz": 100},
    {"num_pilots": 4, "doppler_hz": 5},
    {"num_tx": 2, "doppler_hz": 100},
    {"channel": "etu", "sample_rate_hz": 15.36e6, "doppler_hz": 70},
    {"doppler_hz": 50, "csi": "perfect"},
    {"doppler_hz": 50},
    {"channel": "multipath", "num_paths": 128},
    {"channel": "multipath", "num_paths": 128, "csi": "perfect"},
    {"numerology": "802.11a", "channel": "tdl-a", "delay_spread_ns": 100, "doppler_hz": 2000},
    {"numerology": "5g-30khz", "channel": "sui5"},
]


@pytest.mark.slow
@pytest.mark.parametrize("fields", WITH_A_FLOOR, ids=str)
def test_no_payload_is_lost_as_the_snr_rises(fields):
    for snr_db in (20, 40, 100):
        assert not any(reply.failed for reply in repeat(PAYLOAD, 8, snr_db=snr_db, **fields))


@pytest.mark.parametrize("fields", WITH_A_FLOOR, ids=str)
def test_each_slots_snr_counts_estimation_error_ageing_and_interference(fields):
    assert abs(slots_through(2448, 12, snr_db=60, **fields).overconfidence_db) < 4


@pytest.mark.slow
@pytest.mark.parametrize("fields", WITH_A_FLOOR, ids=str)
def test_so_does_the_report(fields):
    outcome = slots_through(2448, 12, snr_db=60, **fields)
    margin_db = 1 + np.mean([state.error_db for state in outcome.states])
    assert outcome.reported_snr_db < outcome.effective_snr_db + margin_db + 4 * ("doppler_hz" in fields)


@pytest.mark.parametrize(
    "fields", [{"channel": "multipath", "num_paths": 100}, {"phase_noise_hz": 10}], ids=str
)
def test_the_report_is_less_sure_of_noise_that_the_signal_makes(fields):
    assert min(state.error_db for state in slots_through(256, 8, snr_db=50, **fields).states) > 0.6
    assert np.median([state.error_db for state in slots_through(256, 8, snr_db=50).states]) < 0.25


def test_under_doppler_perfect_csi_loses_no_more_than_estimated_csi_or_at_a_higher_snr():
    def lost(csi, snr_db):
        return sum(reply.failed for reply in repeat(PAYLOAD, 30, doppler_hz=50, csi=csi, snr_db=snr_db))

    assert lost("perfect", 100) <= lost("perfect", 40) <= lost("estimated", 40)
    assert lost("perfect", 100) <= lost("estimated", 100)


@pytest.mark.parametrize("csi", ["perfect", "estimated"])
def test_without_retries_doppler_loses_no_more_at_100_db_than_at_40(csi):
    fields = {"doppler_hz": 50, "csi": csi, "max_retransmissions": 0}
    lost = [
        sum(reply.failed for reply in repeat(PAYLOAD, 30, snr_db=snr_db, **fields)) for snr_db in (40, 100)
    ]
    assert lost[1] <= lost[0] + 1 <= 4


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("fields", [MANY_PATHS | {"snr_db": 40}, {"channel": "tdl-c", "snr_db": 15}], ids=str)
def test_a_recording_decodes_as_the_live_link_did(fields, seed):
    reply = transmit(PAYLOAD, seed=seed, record=True, **fields)
    recording = reply.recordings.received
    assert reply.payload.ok
    assert semlink.receive(recording).payload.ok


@pytest.mark.parametrize("channel", ["awgn", "sui5", "tdl-c"])
@pytest.mark.parametrize("snr_db", [0, 20])
def test_on_a_long_still_burst_estimation_and_sync_cost_under_a_tenth_of_a_db(channel, snr_db):
    perfect, estimated = (
        slots_through(51_200, 6, channel=channel, snr_db=snr_db, matching="off", **fields)
        for fields in ({"csi": "perfect"}, {})
    )
    assert estimated.effective_snr_db > perfect.effective_snr_db - 0.1
    assert abs(estimated.overconfidence_db) < 0.15


def test_pilots_are_under_8_percent_of_a_long_transmission():
    cost = transmit(Source(payload=random_bits(200_000)), channel="awgn", snr_db=4, seed=1).cost
    assert cost.pilot_uses < 0.08 * cost.channel_uses


@pytest.mark.parametrize(
    "fields", [{"cfo_hz": 1e-6}, {"cfo_hz": 400}, {"clock_offset_ppm": 9}, {"doppler_hz": 9}]
)
def test_the_link_configuration_does_not_depend_on_the_channel(fields):
    assert (
        setup_for(CAT, **fields).link == setup_for(CAT).link == setup_for(CAT, channel="awgn", snr_db=0).link
    )


def test_sync_costs_a_short_burst_little_at_a_low_snr():
    ideal = slots_through(184, 150, snr_db=-4, sync="ideal").effective_snr_db
    for cfo_hz in (0, 400):
        assert slots_through(184, 150, snr_db=-4, cfo_hz=cfo_hz).effective_snr_db > ideal - 0.2


def test_ideal_sync_removes_the_offsets_and_is_listed():
    clean, offset = (
        transmit(CAT, seed=1, sync="ideal", **fields)
        for fields in ({}, {"cfo_hz": 900, "clock_offset_ppm": 50})
    )
    assert offset.idealised == ["sync=ideal"] and offset.features == clean.features


@pytest.mark.parametrize(
    "fields",
    [
        {"cfo_hz": -29_400},
        {"cfo_hz": 2900, "csi": "none"},
        {"cfo_hz": 9000, "csi": "none", "num_tx": 2, "num_rx": 2},
        {"cfo_hz": 2e6, "numerology": "802.11a", "channel": "epa", "num_rx": 2},
        {"cfo_hz": -1e5, "numerology": "5g-30khz", "channel": "epa"},
    ],
    ids=str,
)
def test_rx_pulls_in_eight_spacings(fields):
    ideal, estimated = (
        slots_through(1000, 12, snr_db=20, sync=sync, **fields) for sync in ("ideal", "estimated")
    )
    assert estimated.effective_snr_db > ideal.effective_snr_db - 0.3


@given(
    st.floats(-2, 2),
    st.sampled_from([16, 64, 272]),
    st.sampled_from([0, 0.25, 1]),
    st.integers(1, 2),
    st.sampled_from(["estimated", "none"]),
)
def test_any_offset_is_found_under_any_numerology(spacings, size, prefix_share, num_tx, csi):
    fields = {
        "num_subcarriers": size,
        "cyclic_prefix": int(prefix_share * size),
        "num_tx": num_tx,
        "csi": csi,
    }
    outcome = slots_through(4 * size, 2, channel="awgn", snr_db=30, cfo_hz=spacings * 1e6 / size, **fields)
    assert outcome.effective_snr_db > 27


def test_without_a_report_tx_plans_for_the_assumed_snr():
    cautious, bold = (
        tapped(PAYLOAD, channel="awgn", snr_db=20, csi="none", **fields)[0]
        for fields in ({}, {"assumed_snr_db": 18})
    )
    assert cautious.payload.ok and bold.payload.ok
    assert bold.cost.channel_uses < 0.4 * cautious.cost.channel_uses
