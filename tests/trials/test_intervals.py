"""The intervals, against known truths and against scipy's own."""

import numpy as np
import pytest
from scipy import stats

from semlink.trials.measures import COLUMNS, METRICS
from semlink.trials.tally import Tally

REPEATS = 300


def tally_of(metric, *curves, weight=1, images=0):
    tally = Tally.empty(len(curves), images)
    for point, totals in enumerate(curves):
        measures = np.zeros((len(totals), len(METRICS), 2))
        measures[:, COLUMNS["fer"], 1] = 1
        measures[:, COLUMNS[metric], 0], measures[:, COLUMNS[metric], 1] = totals, weight
        tally.add(point, list(range(len(totals))), measures)
    return tally


def coverage(truth, draw):
    rng = np.random.default_rng(1)
    return np.mean([found.low <= truth <= found.high for found in (draw(rng) for _ in range(REPEATS))])


@pytest.mark.parametrize(("hits", "count"), [(0, 50), (7, 50), (50, 50), (1800, 2000)])
def test_a_share_has_the_exact_binomial_interval(hits, count):
    found = tally_of("accuracy", np.arange(count) < hits).estimate(0, "accuracy")
    assert (found.low, found.high) == pytest.approx(tuple(stats.binomtest(hits, count).proportion_ci()))


def test_a_mean_and_a_paired_difference_have_students_interval():
    first, noise = np.random.default_rng(0).normal(30, 5, (2, 40))
    tally = tally_of("psnr_db", first, second := first + noise / 10)
    mean, paired = tally.estimate(0, "psnr_db"), tally.difference(1, 0, "psnr_db")
    assert (mean.low, mean.high) == pytest.approx(tuple(stats.ttest_1samp(first, 0).confidence_interval()))
    assert (paired.low, paired.high) == pytest.approx(
        tuple(stats.ttest_rel(second, first).confidence_interval())
    )


def test_bits_that_share_a_fade_are_not_independent():
    def draw(rng):
        errors = rng.binomial(1000, np.where(rng.random(400) < 0.1, 0.3, 0.001))
        return tally_of("ber", errors, weight=1000).estimate(0, "ber")

    assert 0.92 <= coverage(0.1 * 0.3 + 0.9 * 0.001, draw) <= 0.99


def test_repeats_of_an_image_are_not_independent():
    def draw(rng):
        hits = rng.random(600) < np.tile(rng.beta(0.7, 0.3, 30), 20)
        return tally_of("accuracy", hits, images=30).estimate(0, "accuracy")

    assert 0.92 <= coverage(0.7, draw) <= 0.995


def test_a_paired_interval_covers_and_is_narrower():
    def pair(rng):
        ease = rng.random(600)
        return tally_of("accuracy", ease < 0.6, ease < 0.65)

    assert 0.92 <= coverage(0.05, lambda rng: pair(rng).difference(1, 0, "accuracy")) <= 0.99
    tally = pair(np.random.default_rng(0))
    paired, alone = tally.difference(1, 0, "accuracy"), tally.estimate(0, "accuracy")
    assert paired.high - paired.low < 0.6 * (alone.high - alone.low)


def test_seeing_no_error_or_no_difference_proves_little():
    tally = tally_of("ber", np.zeros(100), np.zeros(100), weight=10_000)
    found = tally.estimate(0, "ber")
    assert (found.mean, found.low, found.high) == pytest.approx((0, 0, 1 - 0.025 ** (1 / 100)))
    assert tally.difference(1, 0, "ber").high > 0.02


def test_one_transmission_has_no_interval():
    assert tally_of("psnr_db", [30]).estimate(0, "psnr_db").model_dump() == {
        "mean": 30,
        "low": None,
        "high": None,
    }


def test_the_real_link_is_within_its_interval_of_theory(run):
    fields = {"payload_bits": 500, "modulation": "qpsk", "code": "none", "max_retransmissions": 0}
    fields |= {"csi": "perfect", "snr_db": 8}
    awgn, rayleigh = run(fields=fields, grid={"channel": ["awgn", "rayleigh"]}, frames=384).points
    bit_snr = 10**0.8 / 2
    for point, truth in (
        (awgn, stats.norm.sf((2 * bit_snr) ** 0.5)),
        (rayleigh, (1 - (bit_snr / (1 + bit_snr)) ** 0.5) / 2),
    ):
        found = point.metrics["raw_ber"]
        assert 0.7 * truth < found.low < truth < found.high < 1.4 * truth
        assert point.idealised == ["csi=perfect"]
