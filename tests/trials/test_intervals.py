"""The intervals, against scipy's own and against simulations whose truth is known."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import ndtr

from semlink.core.reply import Cost, LinkReport, Payload, Reply
from semlink.metrics.base import Metric, Risks
from semlink.session.ends import open_end
from semlink.session.measuring import instances
from semlink.session.router import resolve
from semlink.session.transmission import transmit_batch
from semlink.sources.source import Source
from semlink.trials.blocks import random_payload
from semlink.trials.measures import Batch, Measures, describe_metric, measure_batch
from semlink.trials.risks import risks_of
from semlink.trials.spec import Stop
from semlink.trials.tally import Tally

REPEATS = 400
LEAST_COVERAGE = 0.93
FADING = Risks()
STEADY = Risks(fading=False)
SAFE = Risks(fading=False, loss_rate=0)
GREY_DB = 13.0


def add(tally, point, name, totals, bits=1, risks=FADING, first=0):
    """Transmissions with these totals, and the rare values that the metric itself declares."""
    metrics, totals = Metric.registry.all(), np.asarray(totals, float)
    reply = Reply(
        **dict.fromkeys(("id", "scheme", "profile"), ""),
        seed=0,
        link=LinkReport(code="none", raw_bits=bits),
        payload=Payload(ok=True, num_bits=bits, base64=None, bit_errors=0),
        cost=Cost(channel_uses=int(totals.max())),
    )
    metric = metrics[name]()
    extremes, rare_rate = metric.extremes(totals / bits, reply, risks), metric.rare_rate(risks)
    extremes += (GREY_DB,) if name == "psnr_db" and risks.loss_rate else ()
    ones = np.ones(len(totals))
    measures = {
        "fer": Measures(describe_metric(metrics["fer"]), np.stack([totals > 0, ones], 1), (0, 1)),
        name: Measures(
            describe_metric(metrics[name]), np.stack([totals, bits * ones], 1), extremes, rare_rate
        ),
    }
    tally.add(point, Batch(list(range(first, first + len(totals))), measures, [], {}))


def interval(name, *curves, images=0, **link):
    """Of one curve, or of the first less the second."""
    tally = Tally.empty(len(curves), images)
    for point, totals in enumerate(curves):
        add(tally, point, name, totals, **link)
    return tally.estimate(0, name) if len(curves) == 1 else tally.difference(0, 1, name)


def assert_covers(truth, draw, repeats=REPEATS, most=1):
    rng = np.random.default_rng(1)
    coverage = np.mean([found.low <= truth <= found.high for found in (draw(rng) for _ in range(repeats))])
    assert LEAST_COVERAGE <= coverage <= most


def width(found):
    return found.high - found.low


def bpsk_errors(rng, gains, snr_db):
    """Of 1,000 bits a transmission, each in a flat fade of one of these power gains."""
    return rng.binomial(1000, ndtr(-np.sqrt(2 * gains * 10 ** (snr_db / 10))))


def rayleigh_ber(snr_db):
    snr = 10 ** (snr_db / 10)
    return (1 - (snr / (1 + snr)) ** 0.5) / 2


@pytest.mark.parametrize(("hits", "count"), [(0, 50), (7, 50), (50, 50), (1800, 2000)])
def test_a_share_has_the_exact_binomial_interval(hits, count):
    found = interval("accuracy", np.arange(count) < hits)
    assert (found.low, found.high) == pytest.approx(tuple(stats.binomtest(hits, count).proportion_ci()))


def test_the_ends_are_the_quantiles_of_gaffkes_bound():
    rng = np.random.default_rng(0)
    errors = bpsk_errors(rng, rng.exponential(size=100), 12)
    weights = rng.dirichlet(np.ones(101), 40_000)
    low, high = (weights @ np.append(errors / 1000, rare) for rare in (0, 0.5))
    found = interval("ber", errors, bits=1000)
    assert (found.low, found.high) == pytest.approx((np.quantile(low, 0.025), np.quantile(high, 0.975)), 0.08)


@pytest.mark.parametrize(("snr_db", "frames"), [(20, 100), (20, 1000), (30, 100), (10, 20)])
def test_ber_under_rare_deep_fades(snr_db, frames):
    def draw(rng):
        return interval("ber", bpsk_errors(rng, rng.exponential(size=frames), snr_db), bits=1000)

    assert_covers(rayleigh_ber(snr_db), draw)


def test_a_difference_of_bers_under_rare_deep_fades():
    def draw(rng):
        gains = rng.exponential(size=100)
        return interval("ber", bpsk_errors(rng, gains, 20), bpsk_errors(rng, gains, 23), bits=1000)

    assert_covers(rayleigh_ber(20) - rayleigh_ber(23), draw)


@pytest.mark.slow
@pytest.mark.parametrize(("loss", "frames"), [(0.01, 24), (0.05, 24), (0.01, 100), (0.003, 600), (0.4, 5)])
@pytest.mark.parametrize("is_known", [False, True])
def test_psnr_and_its_difference_under_rare_grey_pictures(loss, frames, is_known):
    risks = Risks(loss_rate=loss if is_known else 1)

    def pictures(rng):
        clean = rng.normal(33, 0.5, frames)
        return np.where(rng.random(frames) < loss, rng.normal(GREY_DB, 1.5, frames), clean), clean - 1

    fall = loss * (33 - GREY_DB)
    assert_covers(33 - fall, lambda rng: interval("psnr_db", pictures(rng)[0], risks=risks))
    assert_covers(1 - fall, lambda rng: interval("psnr_db", *pictures(rng), risks=risks))


@pytest.mark.parametrize("loss", [0, 0.002, 0.05])
@pytest.mark.parametrize("frames", [2, 3, 8, 24, 200])
def test_no_interval_is_wider_than_one_and_a_half_of_students_and_the_links_losses(loss, frames):
    rng = np.random.default_rng(0)
    for _ in range(50):
        psnr = np.where(rng.random(frames) < loss, GREY_DB, 25 + rng.lognormal(0, 1.5, frames))
        student = 2 * stats.t.ppf(0.975, frames - 1) * stats.sem(psnr)
        found = interval("psnr_db", psnr, risks=Risks(loss_rate=loss))
        assert width(found) <= 1.5 * student + loss * (psnr.mean() - GREY_DB) + 1e-9


@pytest.mark.parametrize("frames", [3, 12, 24, 100])
def test_one_photo_in_forty_that_is_unlike_the_rest(frames):
    """Student's interval covers 87% of these trials of 24."""
    photos = np.append(31.3 + 1.6 * stats.norm.ppf((np.arange(39) + 0.5) / 39), 17)
    assert_covers(
        photos.mean(), lambda rng: interval("psnr_db", rng.choice(photos, frames), risks=SAFE), 1000
    )


@pytest.mark.parametrize("chance", [0.003, 0.02, 0.1])
def test_costs_under_rare_retries(chance):
    """A fade that defeats the first attempt defeats the other three too."""
    risks = Risks(max_retransmissions=3)

    def retries(rng):
        return 3 * (rng.random(50) < chance)

    assert_covers(3 * chance, lambda rng: interval("retransmissions", retries(rng), risks=risks))
    assert_covers(
        500 + 1500 * chance, lambda rng: interval("channel_uses", 500 + 500 * retries(rng), risks=risks)
    )


@pytest.mark.parametrize(("snr_db", "frames"), [(10, 30), (20, 30), (20, 300), (35, 100)])
def test_the_cost_of_a_rate_that_follows_a_rayleigh_fade(snr_db, frames):
    def uses(gains):
        return 1000 / np.clip(np.log2(1 + gains * 10 ** (snr_db / 10) / 2), 1 / 128, 7)

    def draw(rng):
        return interval("channel_uses", uses(rng.exponential(size=frames)), risks=Risks(adapts=True))

    assert_covers(uses(-np.log((np.arange(1_000_000) + 0.5) / 1_000_000)).mean(), draw)


@pytest.mark.parametrize("count", [2, 4, 24])
def test_a_small_or_skewed_sample_of_a_plain_mean(count):
    assert_covers(30, lambda rng: interval("psnr_db", rng.normal(30, 3, count), risks=SAFE))
    assert_covers(1, lambda rng: interval("estimation_mse", rng.exponential(size=5 * count)))


def test_repeats_of_an_image_are_not_independent():
    def draw(ease):
        return lambda rng: interval("accuracy", rng.random(600) < np.tile(ease(rng), 20), images=30)

    assert_covers(0.7, draw(lambda rng: rng.beta(0.7, 0.3, 30)), most=0.995)
    assert_covers(0.95, draw(lambda rng: rng.random(30) < 0.95))


def test_a_paired_interval_covers_and_is_narrower():
    def pair(rng):
        ease = rng.random(600)
        return ease < 0.65, ease < 0.6

    assert_covers(0.05, lambda rng: interval("accuracy", *pair(rng)), most=0.995)
    curves = pair(np.random.default_rng(0))
    assert width(interval("accuracy", *curves)) < 0.6 * width(interval("accuracy", curves[0]))


def test_no_error_and_one_wrong_bit_prove_equally_little():
    none, one = (interval("ber", np.arange(100) < errors, bits=10_000) for errors in (0, 1))
    assert (none.mean, none.low, none.high) == pytest.approx((0, 0, (1 - 0.025 ** (1 / 100)) / 2), rel=0.02)
    assert none.high <= one.high < 1.01 * none.high
    assert interval("ber", np.zeros(100), np.zeros(100), bits=10_000).high > 0.9 * none.high


def test_where_nothing_rare_can_happen_an_interval_is_near_the_textbooks():
    rng = np.random.default_rng(0)
    first, noise = rng.normal(30, 5, (2, 40))
    second = first + noise / 10
    for found, textbook in (
        (interval("psnr_db", first, risks=SAFE), stats.ttest_1samp(first, 0)),
        (interval("psnr_db", second, first, risks=SAFE), stats.ttest_rel(second, first)),
    ):
        assert 0.999 <= width(found) / np.ptp(textbook.confidence_interval()) < 1.25
    for rate in (0, 1e-4, 1e-2):
        errors = rng.binomial(10_000, rate, 100)
        exact = np.ptp(stats.binomtest(int(errors.sum()), 1_000_000).proportion_ci())
        assert 0.8 < width(interval("raw_ber", errors, bits=10_000, risks=STEADY)) / exact < 1.3
        assert 0.8 < width(interval("ber", errors, bits=10_000, risks=STEADY)) / exact < 5
    assert width(interval("channel_uses", [184] * 10)) == 0


@pytest.mark.parametrize(
    "stop", [{"errors": 3}, {"width": 0.01, "metric": "ber"}, {"width": 0.05, "metric": "ber"}]
)
def test_the_interval_on_which_a_stopping_rule_fires_covers(stop):
    def draw(rng):
        tally = Tally.empty(1, 0)
        while not tally.meets(0, Stop(**stop)):
            add(
                tally,
                0,
                "ber",
                bpsk_errors(rng, rng.exponential(size=64), 20),
                1000,
                first=tally.transmissions(0),
            )
        return tally.estimate(0, "ber")

    assert_covers(rayleigh_ber(20), draw, 200)


def test_one_transmission_has_no_interval():
    assert interval("psnr_db", [30]).model_dump() == {"mean": 30, "low": None, "high": None}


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


def test_every_metric_of_the_real_link_covers_under_flat_fading():
    """Trials of 30 are drawn from 768 transmissions, whose means are the truth."""
    setup = resolve({"channel": "rayleigh", "snr_db": 20, "seed": 1}, "payload")
    sources = [Source(None, random_payload(1, item, 200)) for item in range(768)]
    pool = transmit_batch(setup, sources, range(len(sources)))
    metrics, risks = instances(setup.metrics), risks_of(setup, pool)

    def intervals(drawn):
        tally = Tally.empty(1, 0)
        batch = dict(enumerate(sources[i] for i in drawn)), [pool[i] for i in drawn]
        tally.add(0, measure_batch(*batch, metrics, lambda _: risks, open_end(setup.link, "tx").kind))
        return {name: tally.estimate(0, name) for name in tally.applying(0)}

    rng = np.random.default_rng(1)
    trials = [intervals(rng.integers(len(pool), size=30)) for _ in range(200)]
    coverage = {
        name: np.mean([trial[name].low <= truth.mean <= trial[name].high for trial in trials])
        for name, truth in intervals(range(len(pool))).items()
    }
    assert min(coverage.values()) >= LEAST_COVERAGE, coverage
