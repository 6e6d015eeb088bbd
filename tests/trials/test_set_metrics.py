"""The metrics that are no mean of transmissions: the PSNR of the pooled MSE, and those of a whole set."""

import io

import numpy as np
import pytest
import scipy.linalg
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio

import semlink
from semlink.errors import InvalidInputError, PluginError
from semlink.trials import decibels
from semlink.trials.intervals import Sample

JPEG = {"scheme": "separate", "codec": "jpeg", "channel": "rayleigh", "bandwidth_ratio": "1/6"}
KEYS = {"series": [{"snr_db": -4}, {"snr_db": 15}], "frames": 24, "seed": 1, "keep": "received"}


def pictures(result, folder):
    files = result._items.files(result.trial)
    return np.array(
        [Image.open(io.BytesIO(file)) for path, file in files if path.startswith(f"kept/{folder}")]
    )


def register(features, score=np.mean):
    body = {"name": "mine", "features": lambda _, *given: features(*given), "score": lambda _, x: score(x)}
    semlink.register(type("Mine", (semlink.SetMetric,), body))


def test_pooled_psnr_is_that_of_all_the_pictures_as_one(pets):
    result = semlink.sweep(dataset=pets, fields=JPEG, **KEYS)
    sent, received = pictures(result, "sent"), pictures(result, "000")
    arrived, found = ~result.to_pandas(items=True).lost[:24], result.points[0].metrics["pooled_psnr_db"]
    assert 0 < arrived.sum() < 24
    assert found.mean == pytest.approx(peak_signal_noise_ratio(sent, received))
    assert found.arrived == pytest.approx(peak_signal_noise_ratio(sent[arrived], received[arrived]))
    assert found.low < found.mean < min(found.high, result.points[0].metrics["psnr_db"].mean)
    gain = result.differences[0].metrics["pooled_psnr_db"]
    assert gain.low < gain.mean < gain.high
    assert gain.mean == pytest.approx(result.points[1].metrics["pooled_psnr_db"].mean - found.mean)
    assert "pooled_psnr_db" not in semlink.transmit(pets / "Cat" / "0.png", **JPEG).metrics


@pytest.mark.parametrize("count", [8, 24, 100])
@pytest.mark.parametrize("loss_rate", [0, 0.02])
def test_the_intervals_of_pooled_psnr_and_of_a_difference_cover(count, loss_rate):
    """Pictures differ by 3.5 dB and two codecs by 1 ± 0.5 dB. Only the first codec loses any."""
    rng, grey, covered, widths = np.random.default_rng(count), 0.05, [], []

    def draw(size):
        psnr_db = rng.normal(30, 3.5, size)
        first = np.where(rng.random(size) < loss_rate, grey, decibels.as_error(psnr_db))
        return first, decibels.as_error(psnr_db + rng.normal(1, 0.5, size))

    ours, theirs = (decibels.as_db(errors.mean()) for errors in draw(2_000_000))
    for _ in range(400):
        first, second = (
            Sample(np.stack([errors, np.ones(count)], 1), 0, np.inf, 0, grey, 1, rate)
            for errors, rate in zip(draw(count), (loss_rate, 0), strict=True)
        )
        one, pair = decibels.estimate(first), decibels.difference(first, second)
        covered.append((one.low < ours < one.high, pair.low < ours - theirs < pair.high))
        widths.append((one.high - one.low, pair.high - pair.low))
    assert np.mean(covered, axis=0).min() >= 0.92
    alone, paired = np.median(widths, axis=0)
    assert loss_rate or paired < 0.6 * alone


def test_the_example_is_the_frechet_distance_and_claims_no_interval(pets, frechet):
    result = semlink.sweep(dataset=pets, fields=JPEG | {"metrics": "frechet"}, **KEYS)
    for index, point in enumerate(result.points):
        sets = (pictures(result, folder) for folder in ("sent", f"{index:03}"))
        a, b = (np.hstack([one.mean(axis=(1, 2)), one.std(axis=(1, 2))]).T for one in sets)
        spread = np.cov(a) + np.cov(b) - 2 * scipy.linalg.sqrtm(np.cov(a) @ np.cov(b)).real
        expected = np.sum((a.mean(1) - b.mean(1)) ** 2) + np.trace(spread)
        assert point.metrics["frechet"].mean == pytest.approx(expected, rel=1e-5)
    assert {one.metrics["frechet"].low for one in result.points + result.differences} == {None}
    assert "frechet" in repr(result) and "frechet" not in result.to_pandas(items=True)
    assert result.plot("frechet").axes[0].get_ylabel() == "Fréchet distance"


def test_a_set_is_scored_once_from_disk_in_order_when_its_point_stops(pets, own_metrics):
    seen = []
    register(
        lambda *given: None if given[2].failed else given[2].image.psnr_db, lambda x: seen.append(x) or 1
    )
    result = semlink.sweep(dataset=pets, fields=JPEG, stop={"errors": 2}, **KEYS)
    table = result.to_pandas(items=True).query("not lost")
    assert result.points[0].frames < result.points[1].frames
    assert [list(one) for one in seen] == [list(own.psnr_db) for _, own in table.groupby("curve", sort=False)]
    assert all(isinstance(one, np.memmap) and not one.flags.writeable for one in seen)
    with pytest.raises(InvalidInputError, match="no interval for the stopping rule"):
        semlink.sweep(dataset=pets, fields=JPEG, stop={"width": 1, "metric": "mine"})


@pytest.mark.parametrize(
    ("features", "score", "message"),
    [
        (lambda *_: [np.nan], np.mean, "mine must give finite numbers"),
        (lambda *_: [1j], np.mean, "mine failed in features"),
        (lambda sent, *_: np.ones(sent.sum() % 97 + 1), np.mean, "they need one shape"),
        (lambda *_: 1, lambda _: 1 / 0, "mine failed in score"),
        (lambda *_: 1, lambda _: np.inf, "mine gave inf"),
    ],
)
def test_a_faulty_metric_of_a_set_is_named(pets, own_metrics, features, score, message):
    register(features, score)
    with pytest.raises(PluginError, match=message):
        semlink.sweep(dataset=pets, fields=JPEG, frames=3, seed=1)
