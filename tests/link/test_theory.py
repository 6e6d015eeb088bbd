"""The whole link, in time-domain samples, against closed forms."""

from math import comb

import numpy as np
import pytest
from scipy.special import ndtr

from helpers import mean_and_margin, random_bits, repeat
from semlink.channel.fading import ebn0_to_snr_db
from semlink.sources.source import Source

PAYLOAD = Source(payload=random_bits(1500))


def raw_ber(count, **fields):
    replies = repeat(PAYLOAD, count, code="none", max_retransmissions=0, **fields)
    return mean_and_margin([reply.link.raw_ber for reply in replies])


def rayleigh_ber(snr, branches):
    """BPSK with maximal-ratio combining, at this mean SNR a branch (Proakis)."""
    wrong = (1 - np.sqrt(snr / (1 + snr))) / 2
    return wrong**branches * sum(comb(branches - 1 + k, k) * (1 - wrong) ** k for k in range(branches))


@pytest.mark.parametrize(
    ("modulation", "snr_db", "expected"),
    [
        ("bpsk", 3, ndtr(-np.sqrt(2 * 10**0.3))),
        ("qpsk", 6, ndtr(-np.sqrt(10**0.6))),
        ("16qam", 12, 3 / 4 * ndtr(-np.sqrt(10**1.2 / 5))),
        ("64qam", ebn0_to_snr_db(10, 6), 2.65e-2),
        ("256qam", 25, 15 / 32 * ndtr(-np.sqrt(10**2.5 / 85))),
    ],
)
def test_uncoded_ber_on_awgn(modulation, snr_db, expected):
    ber, margin = raw_ber(100, channel="awgn", modulation=modulation, snr_db=snr_db, csi="perfect")
    assert ber == pytest.approx(expected, abs=margin)
    assert margin < 0.12 * expected


@pytest.mark.slow
@pytest.mark.parametrize(("num_tx", "num_rx", "snr_db"), [(1, 1, 5), (1, 2, 0), (2, 1, 3), (2, 2, 0)])
def test_uncoded_ber_on_rayleigh_has_the_antennas_diversity(num_tx, num_rx, snr_db):
    fields = {
        "channel": "rayleigh",
        "modulation": "bpsk",
        "snr_db": snr_db,
        "num_tx": num_tx,
        "num_rx": num_rx,
        "precoding": "alamouti",
    }
    expected = rayleigh_ber(10 ** (snr_db / 10) / num_tx, num_tx * num_rx)
    ber, margin = raw_ber(800, csi="perfect", **fields)
    assert ber == pytest.approx(expected, abs=margin)
    assert margin < 0.25 * expected
    assert ber < raw_ber(800, **fields)[0] < 1.15 * ber


def test_the_bsc_flips_at_its_crossover():
    ber, margin = raw_ber(50, channel="bsc", crossover=0.03)
    assert ber == pytest.approx(0.03, abs=margin)


def test_the_reported_snr_is_the_true_one():
    for snr_db in (-5, 10, 40):
        replies = repeat(PAYLOAD, 30, channel="awgn", snr_db=snr_db)
        assert np.mean([reply.link.estimated_snr_db for reply in replies]) == pytest.approx(snr_db, abs=0.3)


@pytest.mark.slow
def test_under_doppler_the_pilots_track_the_channel_and_the_report_ages():
    """After 2.5 Doppler periods the report is no guide to the best subcarriers, so the BER is plain Rayleigh's.

    The ratio to a fresh report's BER is about 1.56. Its standard error is 0.1 over 300 draws, and 0.04 over 2,000.
    """
    short = Source(payload=random_bits(100))

    def ber(**fields):
        fields |= {"snr_db": 10, "modulation": "16qam", "code": "none", "max_retransmissions": 0}
        return mean_and_margin([reply.link.raw_ber for reply in repeat(short, 2000, **fields)])

    (stale, margin), (fresh, _) = ber(doppler_hz=50, feedback_delay_ms=50), ber()
    gray_16qam = (3 * rayleigh_ber(1, 1) + 2 * rayleigh_ber(9, 1) - rayleigh_ber(25, 1)) / 4
    assert gray_16qam - margin < stale < 1.15 * gray_16qam
    assert stale > 1.5 * fresh
    moving = repeat(Source(payload=random_bits(20_000)), 20, snr_db=20, doppler_hz=50)
    assert np.mean([reply.link.estimation_mse for reply in moving]) < 0.01


def test_a_frequency_offset_is_removed():
    assert all(reply.payload.ok for reply in repeat(PAYLOAD, 30, snr_db=15, cfo_hz=1400))


@pytest.mark.parametrize(
    "numerology",
    [
        {"numerology": "802.11a"},
        {"numerology": "5g-30khz"},
        {"num_subcarriers": 16},
        {"num_subcarriers": 75, "cyclic_prefix": 0, "guard_subcarriers": 9, "dc_null": True},
    ],
    ids=str,
)
def test_uncoded_ber_is_the_same_under_every_numerology(numerology):
    fields = {"modulation": "qpsk", "snr_db": 6} | numerology
    ber, margin = raw_ber(40, channel="awgn", csi="perfect", **fields)
    assert ber == pytest.approx(ndtr(-np.sqrt(10**0.6)), abs=margin)
    assert 0.98 * ber < raw_ber(40, channel="awgn", **fields)[0] < 1.25 * ber
    ber, margin = raw_ber(300, channel="rayleigh", csi="perfect", **fields)
    assert ber == pytest.approx(rayleigh_ber(10**0.6 / 2, 1), abs=margin)
