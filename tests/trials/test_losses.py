"""Lost pictures on the real link: the bound on their rate, what the intervals allow for, and how they are reported."""

import csv
import io
import math

import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageDraw
from scipy import stats

import semlink
from semlink.schemes.separate.tuned import TunedSeparate
from semlink.session.router import resolve
from semlink.sources.source import Source
from semlink.trials import tables
from semlink.trials.outage import bits_a_use
from semlink.trials.risks import risks_of
from semlink_lab.benchmarks.intervals import Population, draw_trials

JPEG = {"scheme": "separate", "codec": "jpeg", "budget_bits": 1000}
FIXED = JPEG | {"code": "ldpc-648-1/2", "modulation": "qpsk"}
BLIND_PICTURE = {"scheme": "picture", "csi": "none", "assumed_snr_db": 25, "bandwidth_ratio": "1/6"}


@pytest.fixture(scope="module", autouse=True)
def no_classifier():
    """It would be nine tenths of the cost."""
    defaults = {name: value for name, value in TunedSeparate.defaults.items() if name != "task"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(TunedSeparate, "defaults", defaults)
        yield


@pytest.fixture(scope="module")
def photo():
    """With one photo and a fixed budget, PSNR varies by losses alone, and Student's interval is of no use."""
    return [Source(Image.fromarray(skimage.data.coffee()).resize((32, 32)))]


def width(found):
    return found.high - found.low


@pytest.mark.parametrize(("num_tx", "num_rx"), [(1, 1), (1, 2), (2, 2)])
def test_the_outage_probability_of_flat_fading_is_the_textbooks(num_tx, num_rx):
    """The gain is a sum of exponentials, and Alamouti's code shares the power between the antennas."""
    fields = {"channel": "rayleigh", "snr_db": 5, "num_tx": num_tx, "num_rx": num_rx, "precoding": "alamouti"}
    setup = resolve(fields, "payload")
    theory = stats.gamma.cdf(num_tx * (2**2 - 1) / 10**0.5, num_tx * num_rx)
    assert np.mean(bits_a_use(setup.channel, setup.link, None, 0) < 2) == pytest.approx(theory, rel=0.08)


@pytest.mark.slow
@pytest.mark.parametrize(("channel", "snr_db"), [("rayleigh", 20), ("sui5", 12)])
def test_the_bound_and_the_coverage_under_fading(photo, channel, snr_db):
    link = {"channel": channel, "snr_db": snr_db}
    fixed, adaptive = (Population.sent(fields | link, photo, 600) for fields in (FIXED, JPEG))
    lost, bound = fixed.values["fer"].mean(), risks_of(fixed.setup, fixed.replies).loss_rate
    assert lost > 0.005 and stats.binomtest(round(600 * lost), 600).proportion_ci().low <= bound < 3 * lost
    assert risks_of(adaptive.setup, adaptive.replies).loss_rate < 0.005
    for curves, metric in (
        ([fixed], "psnr_db"),
        ([fixed, adaptive], "psnr_db"),
        ([adaptive], "channel_uses"),
    ):
        for frames in (3, 24):
            assert draw_trials(curves, metric, frames, 150).coverage >= 0.93, (metric, frames)


@pytest.mark.parametrize(
    ("fields", "least", "most"),
    [
        (JPEG | {"channel": "ideal"}, 0, 0),
        (JPEG | {"channel": "awgn"}, 0.002, 0.002),
        (JPEG | {"channel": "bsc"}, 0.002, 0.002),
        (JPEG | {"channel": "awgn", "packet_loss": 0.01, "parity": 0}, 0.01, 0.05),
        (FIXED | {"channel": "awgn", "snr_db": 4}, 0.002, 0.002),
        (JPEG | {"channel": "awgn", "code": "none", "modulation": "qpsk", "snr_db": 20}, 0.002, 0.002),
        ({"scheme": "picture", "csi": "none", "channel": "awgn", "snr_db": 0}, 0, 0),
        # Where the link may lose any share, the transmissions alone must tell.
        (FIXED | {"channel": "awgn", "snr_db": 1.5}, 1, 1),
        (JPEG | {"channel": "awgn", "code": "none", "modulation": "qpsk", "snr_db": 11}, 1, 1),
        (JPEG | {"channel": "awgn", "csi": "none", "assumed_snr_db": 10, "snr_db": 9.5}, 1, 1),
        (JPEG | {"channel": "awgn", "snr_db": -12}, 1, 1),
        (JPEG | {"doppler_hz": 5}, 1, 1),
        (JPEG | {"feedback_ber": 0.001}, 1, 1),
        (JPEG | {"channel": "custom", "taps": "0:0,100:-3"}, 1, 1),
    ],
)
def test_what_each_link_can_lose(photo, fields, least, most):
    sent = Population.sent(fields, photo, 4)
    assert least <= risks_of(sent.setup, sent.replies).loss_rate <= most


def rayleigh_outage(margin_db):
    return 1 - math.exp(-(10 ** (-margin_db / 10)))


@pytest.mark.slow
def test_an_analog_picture_allows_for_the_fades_that_take_its_base():
    """The base arrives down to 12 dB below the assumed SNR, and at its highest rate down to about 4 dB."""
    photo = [Source(Image.fromarray(skimage.data.coffee()).resize((96, 96)))]
    link = BLIND_PICTURE | {"channel": "rayleigh", "mode": "analog"}
    still = Population.sent(link | {"snr_db": 22}, photo, 60)
    moving = Population.sent(link | {"snr_db": 16, "assumed_snr_db": 13, "doppler_hz": 5}, photo, 2)
    for sent, outage in ((still, rayleigh_outage(18)), (moving, rayleigh_outage(15))):
        assert sent.replies[0].link.code == "analog" and sent.replies[0].cost.coded_bits
        assert outage < risks_of(sent.setup, sent.replies).loss_rate < 2 * outage
    assert np.ptp(still.values["psnr_db"]) > 10 and not still.values["fer"].any()
    assert draw_trials([still], "psnr_db", 24, 100).coverage >= 0.93


def test_a_coded_file_without_csi_allows_for_every_fade_below_the_assumed_snr():
    text = Image.new("RGB", (48, 48), "white")
    ImageDraw.Draw(text).text((2, 2), "Hello", fill="black")
    sent = Population.sent(BLIND_PICTURE | {"channel": "rayleigh", "snr_db": 32}, [Source(text)], 2)
    assert sent.replies[0].link.code == "nr-ldpc"
    assert risks_of(sent.setup, sent.replies).loss_rate == pytest.approx(rayleigh_outage(7), abs=0.02)


def test_retries_without_csi_lower_the_bound_to_near_what_is_lost():
    fields = {"profile": "tuned", "payload_bits": 200, "csi": "none", "max_retransmissions": 4}
    (point,) = semlink.sweep(fields=fields | {"channel": "rayleigh", "snr_db": 5}, frames=100, seed=1).points
    assert 0 < point.metrics["fer"].low < point.max_loss_rate < 0.06


@pytest.mark.slow
def test_erasure_parity_lowers_the_bound_to_near_what_is_lost(photo):
    fields = FIXED | {"channel": "ideal", "budget_bits": 2000, "packet_loss": 0.1, "parity": 0.25}
    sent = Population.sent(fields, photo, 200)
    two_of_four = stats.binom.sf(1, 4, 0.1)
    assert risks_of(sent.setup, sent.replies).loss_rate == pytest.approx(two_of_four)
    assert sent.values["fer"].mean() == pytest.approx(two_of_four, abs=0.04)


def test_a_curve_less_itself_is_zero_and_three_photos_get_a_usable_interval(pets):
    fields = {"scheme": "separate", "codec": "jpeg", "channel": "awgn", "bandwidth_ratio": "1/12"}
    series = [{"name": "one"}, {"name": "the same", "num_rx": 1}, {"name": "other", "snr_db": 10.01}]
    result = semlink.sweep(dataset=pets / "Cat", fields=fields, series=series, frames=3, seed=1)
    same, other = result.differences
    assert {(found.low, found.mean, found.high) for found in same.metrics.values()} == {(0, 0, 0)}
    assert 0 < width(other.metrics["psnr_db"]) < 1
    assert width(result.points[0].metrics["psnr_db"]) < 5


@pytest.mark.slow
def test_jpeg_is_found_worse_than_webp_on_kodak(data_dir):
    folder = data_dir / "kodak224"
    fields = {"scheme": "separate", "channel": "awgn", "bandwidth_ratio": "1/12"}
    result = semlink.sweep(
        dataset=folder, fields=fields, grid={"codec": ["webp", "jpeg"], "snr_db": [10]}, x="snr_db", seed=1
    )
    found = result.differences[0].metrics["psnr_db"]
    assert found.high < -1 and width(found) < 1


def test_the_loss_rate_and_the_mean_over_what_arrived_stand_beside_the_mean(photo, tmp_path):
    photo[0].picture.save(tmp_path / "photo.png")
    fields, grid = FIXED | {"channel": "rayleigh"}, {"snr_db": [-30, 5, 60]}
    result = semlink.sweep(dataset=tmp_path, fields=fields, grid=grid, frames=20, seed=1)
    dead, lossy, clean = result.points
    grey_db = 10 * math.log10(255**2 / np.square(photo[0].pixels - 128.0).mean())
    psnr, whole_db = lossy.metrics["psnr_db"], clean.metrics["psnr_db"].mean
    assert (dead.loss_rate, dead.metrics["psnr_db"].arrived, clean.loss_rate) == (1, None, 0)
    assert 0 < lossy.loss_rate == lossy.metrics["fer"].mean < 1 and psnr.arrived == pytest.approx(whole_db)
    assert psnr.mean == pytest.approx(whole_db - lossy.loss_rate * (whole_db - grey_db))
    assert lossy.metrics["channel_uses"].arrived is None

    row = list(csv.DictReader(io.StringIO(tables.points_csv(result.trial))))[1]
    given = [float(row[name]) for name in ("loss_rate", "max_loss_rate", "psnr_db_arrived")]
    assert given == pytest.approx([lossy.loss_rate, lossy.max_loss_rate, whole_db])
    header, _, line, *_ = repr(result).splitlines()
    assert header.split()[3:6] == ["psnr_db", "lost", "arrived"]
    assert line.split()[6:8] == [f"{100 * lossy.loss_rate:g}%", f"{whole_db:.4g}"]
