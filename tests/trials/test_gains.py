"""BD-rate and the SNR gained, against the bjontegaard package and on curves that have no fair figure."""

import bjontegaard
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.special import erfc

from semlink.errors import InvalidInputError
from semlink.trials import gains
from semlink.trials.intervals import Mean
from semlink.trials.measures import MetricInfo
from semlink.trials.published import figures
from semlink.trials.results import PointResult, Results

RATIOS, PSNRS = np.array([0.02, 0.04, 0.08, 0.16]), np.array([28.0, 30.5, 33.4, 36.6])
PCHIP = {"method": "pchip", "require_matching_points": False, "min_overlap": 0}
PILOTS = 0.01


def results_of(x, metric="psnr_db", **curves):
    """Each curve is its SNRs or measured ratios, and its qualities."""
    points = []
    for curve, (costs, qualities) in curves.items():
        for number, (cost, quality) in enumerate(zip(costs, qualities, strict=True)):
            ratio = 0.1 if x == "snr_db" else cost
            means = {metric: quality, "bandwidth_ratio": ratio, "bandwidth_ratio_with_pilots": ratio + PILOTS}
            points.append(
                PointResult(
                    curve=curve,
                    x=float(cost) if x == "snr_db" else number,
                    fields={},
                    scheme="any",
                    profile="tuned",
                    idealised=[],
                    frames=24,
                    finished=True,
                    metrics={name: Mean(mean=mean) for name, mean in means.items()},
                )
            )
    info = {metric: MetricInfo(title=metric, logarithmic=metric == "ber")}
    return Results(
        x=x,
        curves=list(curves),
        metrics=[metric],
        metric_info=info,
        baseline=next(iter(curves)),
        notes=[],
        points=points,
        differences=[],
    )


def rising(start, step):
    return st.builds(
        lambda first, steps: first + np.cumsum(steps),
        st.floats(*start),
        st.lists(st.floats(*step), min_size=7, max_size=7),
    )


curves = st.builds(
    lambda costs, qualities, count: (costs[:count], qualities[:count]),
    rising((0.5, 2), (0.3, 2)),
    rising((25, 27), (1, 3)),
    st.integers(3, 7),
)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(curves, curves, st.sampled_from([1, -1]))
def test_both_agree_with_the_bjontegaard_package_whichever_way_is_better(base, ours, sign):
    signed = {"base": (base[0], sign * base[1]), "ours": (ours[0], sign * ours[1])}
    rate = gains.bd_rate(results_of("quality", "mine", **signed))["ours"].value
    assume(rate is not None)
    assert rate == pytest.approx(bjontegaard.bd_rate(*base, *ours, **PCHIP), abs=1e-8)
    linear = bjontegaard.bd_rate(10 ** (base[0] / 10), base[1], 10 ** (ours[0] / 10), ours[1], **PCHIP)
    saved_db = gains.snr_gain(results_of("snr_db", "mine", **signed))["ours"].value
    assert saved_db == pytest.approx(-10 * np.log10(1 + linear / 100), abs=1e-8)


def test_a_quoted_curve_is_a_baseline_and_its_conditions_are_named():
    ntscc, bpg = (tuple(figures()["ntscc_plus"]["curves"][n].values()) for n in ("ntscc++", "bpg_5g_ldpc"))
    gain = gains.bd_rate(results_of("quality", ours=ntscc), baseline="BPG + 5G LDPC at 10 dB")["ours"]
    assert gain.value == pytest.approx(bjontegaard.bd_rate(*bpg, *ntscc, **PCHIP))
    assert gain.qualities == (29.45, 35.57)
    assert "not like for like" in gain.notes[0] and "data set" in gain.notes[0]


def test_the_rate_is_the_measured_one_with_pilots_where_asked_or_counted_by_either():
    results = results_of(
        "quality", **{"codec=hevc": (RATIOS[::-1], PSNRS[::-1]), "ours": (RATIOS / 2, PSNRS)}
    )
    assert gains.bd_rate(results, "psnr_db", "hevc") == {
        "ours": gains.Gain(pytest.approx(-50), [], (28, 36.6))
    }
    expected = bjontegaard.bd_rate(RATIOS + PILOTS, PSNRS, RATIOS / 2 + PILOTS, PSNRS, **PCHIP)
    assert gains.bd_rate(results, with_pilots=True)["ours"].value == pytest.approx(expected)
    results.points[0].settings["count_pilots"] = True
    assert gains.bd_rate(results)["ours"].value == pytest.approx(expected)


def test_an_error_rate_is_compared_on_its_logarithm_and_bpsk_gains_3_db_on_qpsk():
    snrs_db = np.arange(0, 15, 2.0)
    bers = {name: erfc(np.sqrt(10 ** (snrs_db / 10) / bits)) / 2 for name, bits in (("qpsk", 2), ("bpsk", 1))}
    results = results_of("snr_db", "ber", **{n: (snrs_db, ber * (ber > 1e-7)) for n, ber in bers.items()})
    assert gains.snr_gain(results)["bpsk"].value == pytest.approx(3.01, abs=0.03)


def test_a_floor_and_a_ceiling_change_nothing():
    ours = ([-9, -6, -3, 0, 3, 6, 9, 12], [28, 28, *PSNRS, 36.6, 36.59])
    gain = gains.snr_gain(results_of("snr_db", base=([0, 3, 6, 9], PSNRS), ours=ours))["ours"]
    assert (gain.value, gain.notes) == (pytest.approx(3), [])


@pytest.mark.parametrize(
    ("qualities", "reason"),
    [
        ([12, 12, 33, 33], "3 points of rising quality are needed, and ours has 2"),
        ([28, 28.1, 36, 36.2], "ours has a cliff"),
        ([28, 32, 30, 36], "falls and rises again"),
        ([36, 33, 30, 28], "rising quality"),
        ([40, 41, 42, 43], "share none"),
        ([36, 38, 40, 42], "share too little"),
        ([28, 36], "3 points are needed, and ours has 2"),
        ([], "ours has no psnr_db"),
    ],
)
@pytest.mark.parametrize(("x", "gain_of"), [("snr_db", gains.snr_gain), ("quality", gains.bd_rate)])
def test_a_curve_with_no_fair_figure_has_a_reason_and_leaves_the_others_theirs(qualities, reason, x, gain_of):
    ours = (RATIOS[: len(qualities)], qualities)
    found = gain_of(results_of(x, base=(RATIOS, PSNRS), ours=ours, twin=(RATIOS, PSNRS)))
    assert found["ours"].value is None and reason in found["ours"].notes[0]
    assert found["twin"].value == 0


def test_lost_pictures_are_left_out_or_noted():
    results = results_of("snr_db", base=([0, 3, 6, 9], PSNRS), ours=([-4, -1, 2, 5, 8], [20, *PSNRS]))
    results.points[4].loss_rate, results.points[5].loss_rate = 0.5, 0.04
    gain = gains.snr_gain(results)["ours"]
    assert gain.value == pytest.approx(1)
    assert "lost over 10% at snr_db=-4" in gain.notes[0] and "include losses at snr_db=-1" in gain.notes[1]
    results.points[5].loss_rate = results.points[6].loss_rate = 1
    assert gains.snr_gain(results)["ours"].notes == [
        "3 points are needed, and ours has 2 (the others lose too much)"
    ]


def test_what_a_gain_may_be_owed_to_is_noted():
    results = results_of("snr_db", base=([0, 3, 6, 9], PSNRS), ours=([0, 3, 6, 9], PSNRS + 4))
    for point in results.points:
        point.picture_sizes = ["8×8" if point.curve == "ours" else "16×16"]
    for point in results.points[4:]:
        point.metrics["bandwidth_ratio"].mean *= 2
        point.idealised, point.finished = ["csi=perfect"], False
    notes = "; ".join(gains.snr_gain(results)["ours"].notes)
    for fact in (
        "differ in size",
        "csi=perfect",
        "2 times the baseline's bandwidth",
        "unfinished",
        "only 37%",
    ):
        assert fact in notes
    assert gains.remarks(results) == []


def test_a_sweep_that_has_no_such_figure_is_refused():
    two = {"base": (RATIOS, PSNRS), "ours": ([0.1, 0.101, 0.102, 0.103], PSNRS)}
    assert gains.bd_rate(results_of("doppler_hz", **two))["ours"].notes == [
        "the bandwidth of ours hardly changes"
    ]
    assert gains.remarks(results_of("doppler_hz", **two)) == []
    for call, message in [
        (lambda: gains.bd_rate(results_of("snr_db", **two)), "x is snr_db"),
        (lambda: gains.snr_gain(results_of("quality", **two)), "x is quality"),
        (lambda: gains.bd_rate(results_of("quality", **two), "lpips"), "metric must be one of"),
        (lambda: gains.bd_rate(results_of("quality", **two), baseline="bpg"), "base; ours; SwinJSCC"),
        (lambda: gains.bd_rate(results_of("quality", base=two["base"])), "one curve"),
    ]:
        with pytest.raises(InvalidInputError, match=message):
            call()
