"""Several trials, and published curves, on one plot."""

import json
from itertools import pairwise

import numpy as np
import pytest

import semlink
from semlink.errors import InvalidInputError
from semlink.sources.image.images import to_png
from semlink.trials import plots
from semlink.trials.comparison import combine, dataset_names
from semlink.trials.published import BUDGET_CAVEAT, choose_quoted, figures, quoted_curves


def payloads(**grid):
    return semlink.sweep(name="same", fields={"payload_bits": 8}, grid=grid, frames=1, seed=1).trial


def test_trials_of_one_name_keep_their_own_curves_and_must_share_their_axis():
    first, second = payloads(snr_db=[0, 5]), payloads(snr_db=[9])
    results = combine([first, second])
    assert results.curves == [f"same {first.id}: default", f"same {second.id}: default"]
    assert [point.metrics for point in results.points] == [
        point.metrics for point in first.results.points + second.results.points
    ]
    with pytest.raises(InvalidInputError, match=r"sweeps snr_db and .* sweeps num_rx"):
        combine([first, payloads(num_rx=[1, 2])])
    assert quoted_curves(results) == []


def test_published_curves_follow_the_axis_and_are_never_extrapolated(tmp_path):
    for number in range(2):
        (tmp_path / f"{number}.png").write_bytes(to_png(np.full((32, 32, 3), number, np.uint8)))
    # At 0 dB a channel use holds one bit, so the second ratio gives BPG's published 0.6847 bits a pixel.
    grid = {"bandwidth_ratio": [1 / 48, 0.6847 / 3]}
    fields = {"scheme": "jscc", "channel": "awgn", "snr_db": 0}
    results = semlink.sweep(dataset=tmp_path, fields=fields, grid=grid, frames=1, seed=1).trial.results
    assert "Only 1 of the 2 images are used, chosen by the seed." in results.notes
    swin, bpg = choose_quoted(results, ["SwinJSCC at 10 dB", "BPG + capacity at 0 dB"], "psnr_db")
    assert swin.points[:2] == [(1 / 48, 29.04), (1 / 24, 31.55)]
    assert bpg.points == [pytest.approx((0.6847 / 3, 34.86))]
    with pytest.raises(InvalidInputError, match="no curve of fer"):
        choose_quoted(results, [swin.name], "fer")


@pytest.fixture(scope="module")
def pictures(pets):
    def sweep(name, folder, **fields):
        grid = {"bandwidth_ratio": ["1/16", "1/12"]}
        fields |= {"scheme": "picture", "csi": "none"}
        return semlink.sweep(
            name=name, dataset=pets / folder, fields=fields, grid=grid, frames=2, seed=1
        ).trial

    return sweep("faded", "Cat", snr_db=3), sweep("clean", "ship", channel="awgn", snr_db=10)


def figure_of(trials, page, quoted=()):
    names = dataset_names(trials, lambda path: path.rpartition("/")[2])
    return plots.make_figure(combine(trials), "psnr_db", "", page, quoted=quoted, datasets=names)


def words(figure):
    """The legend's title, then its entries."""
    (legend,) = figure.legends
    return [" ".join(text.get_text().split()) for text in (legend.get_title(), *legend.get_texts())]


@pytest.mark.parametrize("page", [plots.SCREEN, plots.COLUMN])
def test_a_plot_names_what_differs_between_its_curves(pictures, page):
    title, own, quoted = words(figure_of(pictures[:1], page, ["SwinJSCC at 10 dB"]))
    assert "differ in channel, snr_db, csi, data set, waveform" in title
    assert "channel=sui5; snr_db=3; csi=none; Cat at 64×64" in own
    assert all(fact in quoted.lower() for fact in ("10 db", "awgn", "kodak", "no pilots"))

    title, first, second = words(figure_of(pictures, page))
    assert "differ in channel, snr_db, data set" in title
    assert "channel=sui5; snr_db=3; Cat" in first and "channel=awgn; snr_db=10; ship" in second


def test_like_curves_get_no_caution_and_two_data_sets_of_one_name_do(pictures):
    twin = pictures[0].model_copy(update={"name": "twin"}, deep=True)
    twin.results.points[0].fields["num_rx"] = 1
    assert "differ" not in words(figure_of([pictures[0], twin], plots.COLUMN))[0]
    twin.provenance = twin.provenance.model_copy(update={"dataset": "other images"})
    assert "differ in data set" in words(figure_of([pictures[0], twin], plots.COLUMN))[0]


@pytest.mark.parametrize("page", [plots.SCREEN, plots.COLUMN])
def test_the_axes_and_their_ticks_cover_every_curve(pictures, page):
    figure = figure_of(pictures[:1], page, ["SwinJSCC at 10 dB"])
    figure.draw_without_rendering()
    (axes,), (swin,) = figure.axes, choose_quoted(pictures[0].results, ["SwinJSCC at 10 dB"], "psnr_db")
    (x, y), ticks = np.transpose(swin.points), axes.get_xticks()
    assert axes.get_xlim()[0] < ticks.min() == x.min() and x.max() == ticks.max() < axes.get_xlim()[1]
    assert axes.get_ylim()[0] < pictures[0].results.points[0].metrics["psnr_db"].low
    assert y.max() < axes.get_ylim()[1]
    boxes = sorted((label.get_window_extent() for label in axes.get_xticklabels()), key=lambda box: box.x0)
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))
    assert figure.legends[0].get_window_extent().width <= figure.bbox.width


def test_the_figures_are_those_of_the_outside_table(data_dir):
    def numbers(value):
        if isinstance(value, dict):
            return {key: numbers(item) for key, item in value.items() if not isinstance(item, str)}
        return value

    outside = json.loads((data_dir.parent / "standards" / "kodak_published.json").read_text())
    assert numbers(figures()) == numbers(outside)


def by_quality(trial):
    """As if the same points came from a fixed quantiser, with no budget."""
    results = trial.results.model_copy(deep=True, update={"x": "quality"})
    for point, quality in zip(results.points, (40, 30), strict=True):
        del point.settings["bandwidth_ratio"]
        point.x = point.settings["quality"] = quality
    return results


def test_a_sweep_over_quality_meets_quoted_curves_on_its_measured_ratio(pictures):
    results, names = by_quality(pictures[1]), ["NTSCC++ at 10 dB", "BPG + capacity at 10 dB"]
    ratios = [point.metrics["bandwidth_ratio"].mean for point in results.points]
    for x in (None, "bandwidth_ratio"):
        (axes,) = plots.make_figure(results, "psnr_db", "", plots.COLUMN, quoted=names, x=x).axes
        ntscc, bpg = (line.get_xydata() for line in axes.lines[-2:])
        assert axes.get_xlabel() == "Bandwidth ratio, measured"
        assert list(axes.containers[0].lines[0].get_xdata()) == ratios == pytest.approx(bpg[[0, -1], 0])
        assert ntscc[[0, -1]].tolist() == [[0.0162, 29.45], [0.0914, 36.68]]
    with pytest.raises(InvalidInputError, match="a quoted curve has no channel_uses"):
        plots.make_figure(results, "psnr_db", "", plots.COLUMN, quoted=names, x="channel_uses")


def test_a_filled_budget_is_flagged_beside_one_quantiser_and_nowhere_else(pets):
    grid, fields = {"bandwidth_ratio": ["1/8", "1/6"]}, {"channel": "awgn", "snr_db": 10}
    coded, analog = (
        semlink.sweep(dataset=pets, fields=fields | own, grid=grid, frames=1, seed=1).trial
        for own in ({"scheme": "separate", "codec": "jpeg"}, {"scheme": "jscc"})
    )
    flagged = {curve.name.partition(" at ")[0] for curve in quoted_curves(coded.results) if curve.caveat}
    assert {"BPG + 5G LDPC", "BPG + capacity"} <= flagged
    assert not flagged & {"NTSCC++", "Deep JSCC", "SwinJSCC", "JPEG 2000 + capacity"}
    assert not any(
        q.caveat for results in (analog.results, by_quality(coded)) for q in quoted_curves(results)
    )
    assert BUDGET_CAVEAT in words(figure_of([coded], plots.COLUMN, ["BPG + 5G LDPC at 10 dB"]))[0]
    assert "0.5 dB" not in words(figure_of([coded], plots.COLUMN, ["NTSCC++ at 10 dB"]))[0]


@pytest.mark.parametrize("intervals", [True, False])
def test_a_plot_can_leave_out_its_intervals(pictures, intervals):
    figure = plots.make_figure(pictures[0].results, "psnr_db", "", plots.COLUMN, intervals=intervals)
    assert figure.axes[0].containers[0].has_yerr == intervals
