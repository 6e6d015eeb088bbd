"""The CSI report: its size, what its rounding costs, and what happens when it is damaged."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from helpers import CAT, random_bits, repeat
from semlink.channel.fading import Fade
from semlink.channel.spec import ChannelSpec, profile_of
from semlink.core.randomness import complex_normal
from semlink.link.csi.report import Reports, _crc
from semlink.link.csi.state import read_reports
from semlink.schemes.base.link_config import LinkConfig
from semlink.sources.source import Source

LINK = LinkConfig(scheme="bits", profile="tuned")
PAYLOAD = Source(payload=random_bits(500))


def written(*fields):
    return Reports(*(np.array([field]) for field in fields)).to_bytes()[0]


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
        blob = written(10 * np.log10(snr.mean()), 0.2, 0, False, np.fft.ifft(response.reshape(1, -1)))
        assert 8 * len(blob) <= most_bits
        state = read_reports([blob], LINK)[0]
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
    read, intact = Reports.from_bytes([written(snr_db, 0.4, 0.25, True, 9 * taps)], pairs, 16)
    assert (intact[0], read.error_db[0], read.decorrelation[0], read.moving[0]) == (True, 0.4, 0.25, True)
    assert read.mean_snr_db[0] == pytest.approx(snr_db, abs=0.0626)
    assert np.abs(read.taps - 64 * taps / (np.linalg.norm(taps) or 1)).max() < 0.71


def test_the_bits_are_those_of_the_documented_layout():
    taps = np.array([[0, 0.6, 0, 0, -0.8j]])  # 38 and -51 steps, which are written as 75 and 102
    fields = "0111100000 01100 010 1 0000", "011", "010 0000001001100 1", "011 1 0000001100111"
    bits = "".join(fields).replace(" ", "")
    content = np.packbits([int(bit) for bit in bits]).tobytes()
    assert written(10, 0.4, 0.25, True, taps) == content + _crc(content)


@pytest.mark.parametrize("matching", ["on", "off"])
def test_a_report_is_read_alike_in_any_batch(matching):
    rng, link = np.random.default_rng(0), LinkConfig(scheme="bits", profile="tuned", matching=matching)
    taps = complex_normal(rng, (9, 1, link.ofdm.size)) * (rng.random((9, 1, link.ofdm.size)) < 0.05)
    good = Reports(rng.uniform(-5, 30, 9), rng.random(9), rng.random(9), rng.random(9) < 0.5, taps).to_bytes()
    cut = good[0][:-4]
    blobs = [b"", *good[:4], good[4][:-1], cut + _crc(cut), *good[4:]]
    together = read_reports(blobs, link)
    assert [item for item, state in enumerate(together) if state.assumed] == [0, 5, 6]
    for blob, state in zip(blobs, together, strict=True):
        np.testing.assert_equal(vars(state), vars(read_reports([blob], link)[0]))
    assert read_reports([], link) == []


@given(st.binary(max_size=40))
def test_damage_that_passes_the_crc_still_gives_a_usable_state(content):
    state = read_reports([content + _crc(content)], LINK)[0]
    assert np.isfinite(state.snr_db).all() and sorted(state.subcarriers) == LINK.ofdm.data.tolist()


def test_the_report_is_counted_and_under_300_bits_on_sui5():
    for fields in ({"snr_db": -4}, {"snr_db": 40}, {"num_tx": 2, "num_rx": 2}):
        once = {"code": "ldpc-1944-1/2", "max_retransmissions": 0}  # one report, and no acknowledgement
        bits = [reply.cost.feedback_bits for reply in repeat(PAYLOAD, 30, **once, **fields)]
        assert 48 <= min(bits) <= max(bits) < 300


@pytest.mark.parametrize("source", [PAYLOAD, CAT], ids=["bits", "semantic"])
def test_after_a_damaged_report_tx_sends_as_without_one(source):
    replies = repeat(source, 60, snr_db=25, feedback_ber=0.005)
    damaged = [reply.link.estimated_snr_db is None for reply in replies]
    assert np.mean(damaged) == pytest.approx(1 - 0.995**100, abs=0.2)
    assert not any(reply.failed for reply in replies)
    assert all(reply.cost.feedback_bits > 48 for reply in replies)
