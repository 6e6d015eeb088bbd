"""The CSI report: its size, what its rounding costs, and what happens when it is damaged."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import CAT, random_bits, repeat
from semlink.channel.fading import Fade, complex_normal
from semlink.channel.spec import ChannelSpec, profile_of
from semlink.link.csi.report import Report, _check
from semlink.link.csi.state import ChannelState
from semlink.schemes.base.link_config import LinkConfig
from semlink.sources.source import Source

LINK = LinkConfig(scheme="bits", profile="tuned")
PAYLOAD = Source(payload=random_bits(500))


def water_filled(snr):
    floors = np.sort(1 / snr)
    levels = (len(snr) + np.cumsum(floors)) / np.arange(1, len(snr) + 1)
    return np.maximum(levels[levels > floors][-1] - 1 / snr, 0)


@pytest.mark.parametrize(
    ("fields", "most_bits"),
    [
        ({"channel": "sui5"}, 130),
        ({"channel": "tdl-c"}, 330),
        ({"channel": "multipath", "num_paths": 32}, 480),
    ],
)
@pytest.mark.parametrize("snr_db", [-4, 10, 25])
def test_the_report_is_short_and_its_rounding_costs_next_to_nothing(fields, most_bits, snr_db):
    """A subcarrier carries the lesser of what the report promises, under its water-filling, and what it can."""
    rng, rates = np.random.default_rng(0), []
    for _ in range(30):
        response = Fade.draw(profile_of(ChannelSpec(**fields), LINK.ofdm), (1, 1), 0, rng).response(
            np.zeros(1), 272
        )
        snr = np.abs(response.ravel()) ** 2 * 10 ** (snr_db / 10)
        blob = Report(
            10 * np.log10(snr.mean()), 0.2, 0, False, np.fft.ifft(response.reshape(1, -1))
        ).to_bytes()
        assert 8 * len(blob) <= most_bits
        state = ChannelState.from_report(blob, LINK)
        true, told = snr[state.subcarriers], 10 ** (state.snr_db / 10)
        rates.append(
            np.log1p([water_filled(true) * true, water_filled(told) * np.minimum(true, told)]).mean(axis=1)
        )
    best, reached = 10 * np.log10(np.expm1(np.mean(rates, axis=0)))
    assert best - reached < 0.2


@given(st.integers(1, 4), st.integers(0, 16), st.floats(-50, 77), st.integers(0, 1000))
def test_a_report_comes_back_to_within_its_steps(pairs, num_paths, snr_db, seed):
    rng, taps = np.random.default_rng(seed), np.zeros((pairs, 16), complex)
    taps[:, rng.permutation(16)[:num_paths]] = complex_normal(rng, (pairs, num_paths))
    read = Report.from_bytes(Report(snr_db, 0.4, 0.25, True, 9 * taps).to_bytes(), pairs, 16)
    assert (read.error_db, read.decorrelation, read.moving) == (0.4, 0.25, True)
    assert read.mean_snr_db == pytest.approx(snr_db, abs=0.0626)
    assert np.abs(read.taps - 64 * taps / (np.linalg.norm(taps) or 1)).max() < 0.71


@given(st.binary(max_size=40))
def test_damage_that_passes_the_crc_still_gives_a_usable_state(content):
    state = ChannelState.from_report(content + _check(content), LINK)
    assert np.isfinite(state.snr_db).all() and sorted(state.subcarriers) == LINK.ofdm.data.tolist()


def test_the_report_is_counted_and_under_300_bits_on_sui5():
    for fields in ({"snr_db": -4}, {"snr_db": 40}, {"num_tx": 2, "num_rx": 2}):
        bits = [reply.cost.feedback_bits for reply in repeat(PAYLOAD, 30, max_retransmissions=0, **fields)]
        assert 48 <= min(bits) <= max(bits) < 300


@pytest.mark.parametrize("source", [PAYLOAD, CAT], ids=["bits", "semantic"])
def test_after_a_damaged_report_tx_sends_as_without_one(source):
    replies = repeat(source, 60, snr_db=25, feedback_ber=0.005)
    damaged = [reply.link.estimated_snr_db is None for reply in replies]
    assert np.mean(damaged) == pytest.approx(1 - 0.995**100, abs=0.2)
    assert not any(reply.failed for reply in replies)
    assert all(reply.cost.feedback_bits > 48 for reply in replies)
