"""Every table and plot can show the cost with pilots, and its intervals allow for what a cap does not hold."""

import numpy as np
import pytest

import semlink
from semlink.core.reply import Cost, Reply
from semlink.errors import InvalidInputError
from semlink.metrics.base import Metric, Risks
from semlink.trials import plots
from semlink.trials.record import Trial
from semlink_lab.cli.link import summarise

RATIO = "bandwidth_ratio_with_pilots"
VALUES = 1200


@pytest.fixture(scope="module")
def arrays(tmp_path_factory):
    file = tmp_path_factory.mktemp("arrays") / "arrays.npy"
    np.save(file, np.random.default_rng(0).normal(size=(3, VALUES)))
    grid = {"bandwidth_ratio": ["1/4", "1/2"], "csi": ["estimated", "none"]}
    return semlink.sweep(dataset=file, fields={"channel": "awgn"}, grid=grid, seed=1)


def curves(figure):
    """Each curve's [2, points]."""
    return [np.array(bars.lines[0].get_data(), float) for bars in figure.axes[0].containers]


def changed(result, change):
    trial = result.trial.model_dump(mode="json")
    for point in trial["results"]["points"]:
        change(point)
    return type(result)(Trial.model_validate(trial))


def test_the_tables_have_the_total_and_its_ratio(arrays):
    table = arrays.to_pandas()
    assert list(table.total_uses) == list(table.channel_uses + table.pilot_uses)
    assert list(table[RATIO]) == pytest.approx(list(table.total_uses / VALUES))
    assert (table.duration_ms_low <= table.duration_ms).all() and (table.duration_ms > 0).all()
    for text in (repr(arrays), arrays.to_latex(), arrays._repr_html_()):
        for _, row in table.iterrows():
            assert f"{row.channel_uses:,.0f} + {row.pilot_uses:,.0f} = {row.total_uses:,.0f}" in text
            assert f"{row[RATIO]:.4g}" in text
    assert r"\itshape Channel uses with pilots" in arrays.to_latex("total_uses")
    assert arrays.to_latex(RATIO).count("Bandwidth ratio with pilots") == 1


@pytest.mark.parametrize(
    ("cost", "title"),
    [
        ("total_uses", "Channel uses with pilots"),
        (RATIO, "Bandwidth ratio with pilots"),
        ("duration_ms", "Duration (ms)"),
    ],
)
def test_a_cost_can_be_either_axis(arrays, cost, title):
    along_y, along_x = arrays.plot(cost), arrays.plot("nmse_db", x=cost)
    assert (along_y.axes[0].get_ylabel(), along_x.axes[0].get_xlabel()) == (title, f"{title}, measured")
    by_curve = arrays.to_pandas().groupby("curve", sort=False)
    for (_, rows), upright, sideways in zip(by_curve, curves(along_y), curves(along_x), strict=True):
        np.testing.assert_allclose(upright, [[0.25, 0.5], rows[cost]])
        np.testing.assert_allclose(sideways, [rows[cost], rows.nmse_db])


def test_an_axis_that_cannot_be_drawn_is_refused(arrays):
    with pytest.raises(InvalidInputError, match="x must be one of channel_uses, total_uses"):
        arrays.plot(x="snr_db")
    with pytest.raises(InvalidInputError, match="a paired difference has no one total_uses"):
        arrays.plot(x="total_uses", paired=True)
    with pytest.raises(InvalidInputError, match=f"the curve default has no {RATIO}"):
        semlink.sweep(fields={"payload_bits": 8}, frames=1).plot(x=RATIO)


def test_a_quoted_curve_keeps_its_place_on_the_ratio_with_pilots_and_has_none_on_the_uses(pets):
    fields = {"scheme": "separate", "profile": "paper", "channel": "awgn"}
    results = semlink.sweep(
        dataset=pets, fields=fields, grid={"bandwidth_ratio": [0.5, 1]}, frames=1
    ).trial.results

    def quoted_line(x):
        figure = plots.make_figure(results, "psnr_db", "", plots.SCREEN, quoted=["SwinJSCC at 10 dB"], x=x)
        return figure.axes[0].lines[-1].get_xydata()

    assert np.array_equal(quoted_line(RATIO), quoted_line(None))
    with pytest.raises(InvalidInputError, match="a quoted curve has no total_uses"):
        quoted_line("total_uses")


def test_a_swept_budget_is_also_saved_against_the_cost_with_pilots(arrays, tmp_path, monkeypatch):
    monkeypatch.setattr("semlink.trials.plots.plot", lambda *given: str(given[7]).encode())
    arrays.save(tmp_path)
    arrays.save(tmp_path)
    for folder in (tmp_path, tmp_path / "earlier-1"):
        assert (folder / "nmse_db-with-pilots.pdf").read_text() == RATIO
        assert (folder / "total_uses.svg").read_text() == "None"


def test_a_trial_without_the_total_adds_its_parts(arrays):
    earlier = changed(arrays, lambda point: point["metrics"].pop("total_uses"))
    assert repr(earlier) == repr(arrays)
    assert np.array_equal(curves(earlier.plot(x="total_uses")), curves(arrays.plot(x="total_uses")))


@pytest.mark.parametrize(("given", "counts"), [(True, True), ("true", True), ("false", False)])
def test_the_default_plot_gives_the_total_where_pilots_are_counted(arrays, given, counts):
    figure = changed(arrays, lambda point: point["fields"].update(count_pilots=given)).plot()
    assert ("uses with pilots" in figure.legends[0].get_texts()[0].get_text()) == counts
    assert figure.axes[0].get_xlabel() == "Bandwidth ratio" + ", pilots counted" * counts


def dearest(name, **risks):
    """Of a transmission of 2,000 values in 100 + 300 uses, which may be sent three times on a still channel."""
    counted = 400 if risks.get("counts_pilots") else 100
    cost = Cost(channel_uses=100, pilot_uses=300, total_uses=400, duration_ms=5)
    cost.bandwidth_ratio, cost.bandwidth_ratio_with_pilots = counted / 2000, 400 / 2000
    seen, reply = np.array([getattr(cost, name)]), Reply.model_construct(cost=cost)
    metric = Metric.registry.all()[name]()
    return max(metric.extremes(seen, reply, Risks(fading=False, max_retransmissions=2, **risks)))


@pytest.mark.parametrize("cap", [{"max_channel_uses": 120}, {"max_bandwidth_ratio": 0.06}])
def test_a_cap_on_the_data_does_not_hold_the_retries_pilots_or_time(cap):
    expected = {"channel_uses": 120, "pilot_uses": 900, "total_uses": 1020, RATIO: 0.51, "duration_ms": 15}
    assert {name: dearest(name, **cap) for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize("cap", [{"max_channel_uses": 500}, {"max_bandwidth_ratio": 0.25}])
def test_a_cap_that_counts_pilots_holds_the_total(cap):
    expected = {
        "channel_uses": 300,
        "pilot_uses": 500,
        "total_uses": 500,
        RATIO: 0.25,
        "bandwidth_ratio": 0.25,
    }
    assert {name: dearest(name, counts_pilots=True, **cap) for name in expected} == pytest.approx(expected)


def test_semlink_send_gives_the_cost_with_pilots():
    reply = semlink.transmit(array=np.ones(VALUES), channel="awgn", seed=1)
    total, duration_ms = reply.cost.total_uses, reply.cost.duration_ms
    line = f"in all    {total:,} uses with pilots, a bandwidth ratio of {total / VALUES:.4g}, {duration_ms:.2f} ms"
    assert line in summarise(reply).splitlines()
