import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from helpers import CAT, setup_for
from semlink.core.arrays import to_bits
from semlink.link.csi.state import ChannelState
from semlink.phy.qam import MODULATIONS
from semlink.schemes.semantic import error_model, nested, quantiser
from semlink.schemes.semantic.allocators import ALLOCATORS
from semlink.schemes.semantic.repetition import Loader
from semlink.session.ends import open_end
from semlink.sources.image.backbone import inter_semantic_relevance

depth_lists = st.lists(st.integers(1, 8), min_size=1, max_size=40).map(np.array)


def problem_for(snr_db, weights=None, **fields):
    end = open_end(setup_for(CAT, profile="paper", **fields).link, "tx")
    state = ChannelState(np.arange(256), snr_db + np.linspace(4, -8, 256))
    return end.scheme.problem(
        (end.scheme.importance(end.task) if weights is None else weights)[None], [end.context(csi=state)]
    )


def allocate(name, problem):
    return ALLOCATORS[name](problem, [np.random.default_rng(0)])[0]


def expected_distortion(problem, depths):
    errors = error_model.squared_errors(
        error_model.by_start(problem.error_rates[0]),
        problem.task.tables.bit_moments,
        problem.task.manifest.quantiser_range,
    )
    return problem.weights[0] @ errors[depths, np.cumsum(depths) - depths], errors


def test_the_dithered_quantiser_is_unbiased_with_a_sixth_of_a_squared_step():
    """Eq. 7's dither is not subtracted, so it doubles the usual Δ²/12."""
    rng, depths = np.random.default_rng(0), np.full(200_000, 4)
    values = rng.uniform(-1.5, 1.5, len(depths))
    error = quantiser.dequantise(quantiser.quantise(values, depths, 2, rng), depths, 2) - values
    assert error.mean() == pytest.approx(0, abs=1e-3)
    assert error.var() == pytest.approx(0.25**2 / 6, rel=0.02)
    assert quantiser.quantise(np.array([-9.0, 9]), depths[:2], 2, rng).tolist() == [0, 15]


@given(depth_lists, st.sampled_from(list(MODULATIONS.values())))
def test_indices_are_written_most_significant_first_and_packing_is_a_permutation(depths, modulation):
    indices = np.random.default_rng(0).integers(0, 1 << depths)
    bits = quantiser.write_indices(indices, depths)
    assert "".join(map(str, bits)) == "".join(f"{i:0{d}b}" for i, d in zip(indices, depths, strict=True))
    assert np.array_equal(quantiser.read_indices(bits, depths), indices)
    assert sorted(quantiser.positions(depths, "layered", modulation)) == list(range(depths.sum()))


def test_layered_packing_puts_top_bits_on_sign_bits():
    places = quantiser.positions(np.array([2, 4, 3]), "layered", MODULATIONS["64qam"])
    assert places[[0, 2, 6]].tolist() == [0, 3, 6]


def test_isr_is_the_mean_cosine_similarity_to_the_other_maps():
    maps = np.random.default_rng(0).random((6, 49))
    maps[5] = 0
    cosines = [[a @ b / (np.linalg.norm(a) * np.linalg.norm(b) or 1) for b in maps] for a in maps]
    np.testing.assert_allclose(
        inter_semantic_relevance(maps), (np.sum(cosines, axis=1) - np.diag(cosines)) / 5
    )


@pytest.mark.parametrize("name", ALLOCATORS)
@settings(max_examples=12)
@given(
    budget=st.sampled_from([512, 513, 4095, 4096]) | st.integers(512, 4096),
    snr_db=st.floats(-50, 70),
    modulation=st.sampled_from(list(MODULATIONS)),
    spread=st.sampled_from([0, 1, 8]),
)
def test_every_allocator_spends_the_budget_within_one_to_eight_bits(name, budget, snr_db, modulation, spread):
    weights = np.exp(spread * np.random.default_rng(budget).standard_normal(512)).astype(np.float32)
    depths = allocate(
        name, problem_for(snr_db, weights / weights.sum(), budget_bits=budget, modulation=modulation)
    )
    assert depths.sum() == budget and depths.min() >= 1 and depths.max() <= 8


def test_equal_importances_are_served_in_order():
    problem = problem_for(10, np.full(512, 1 / 512, np.float32))
    assert allocate("rbam", problem).tolist() == allocate("eam", problem).tolist() == [3] * 76 + [2] * 436


@pytest.mark.parametrize("snr_db", [-4, 5, 20])
def test_greedy_and_dppo_come_close_to_the_exact_optimum(snr_db):
    problem = problem_for(snr_db)
    even, errors = expected_distortion(problem, allocate("eam", problem))
    best = np.where(np.arange(1109) == 1100, 0, np.inf)  # dynamic programming over the start position
    for weight in problem.weights[0, ::-1]:
        options = [weight * errors[depth] + best[depth : depth + 1101] for depth in range(1, 9)]
        best = np.pad(np.min(options, axis=0), (0, 8), constant_values=np.inf)
    for name in ("greedy", "dppo"):
        assert best[0] - 1e-6 <= expected_distortion(problem, allocate(name, problem))[0] < 1.02 * best[0]
    assert (even > 1.02 * best[0]) == (snr_db < 20)  # on a good channel, there is nothing to gain


def test_the_error_model_matches_flipped_bits():
    rng, rates = np.random.default_rng(0), np.float32([0.05, 0.2, 0.4, 0, 0, 0, 0, 0])
    values, depths = rng.standard_normal(100_000), np.full(100_000, 3)
    bits = quantiser.write_indices(quantiser.quantise(values, depths, 1.5, rng), depths)
    bits ^= rng.random(len(bits)) < np.tile(rates[:3], len(values))
    rebuilt = quantiser.dequantise(quantiser.read_indices(bits, depths), depths, 1.5)
    model = error_model.squared_errors(rates[:, None], error_model.measure_bit_moments(values, 1.5, rng), 1.5)
    assert model[3, 0] == pytest.approx(np.mean((rebuilt - values) ** 2), rel=0.02)


def test_the_nested_quantiser_is_near_lloyd_max():
    """Max (1960) gives these errors for a Gaussian at 1 to 4 bits."""
    errors = 1 - np.cumsum(nested.PLANE_WORTH)[:4]
    optimum = np.array([0.3634, 0.1175, 0.03454, 0.009497])
    assert (errors > 0.999 * optimum).all() and (errors < 1.08 * optimum).all()


@given(st.lists(st.floats(-20, 20), min_size=1, max_size=6))
def test_posterior_means_follow_bayes(llr):
    depth = len(llr)
    bits = to_bits(np.arange(1 << depth), depth).reshape(-1, depth)
    weights = expit((1 - 2.0 * bits) * llr).prod(axis=1) * nested.CHANCES[depth, : 1 << depth]
    expected = weights @ nested.CENTROIDS[depth, : 1 << depth] / weights.sum()
    assert nested.posterior_means(np.array(llr), np.array([depth]))[0] == pytest.approx(expected, abs=1e-4)


@given(st.floats(-60, 70), st.integers(1, 200), st.integers(1, 1100))
def test_a_loading_fills_its_slots_within_the_budget(snr_db, slots, budget):
    loading = Loader(0.9 ** np.arange(512), budget).plan(
        snr_db - np.arange(slots) / 10, list(MODULATIONS.values()), True
    )
    assert len(loading.assignment) == slots * loading.modulation.bits
    assert set(loading.assignment) == set(range(loading.depths.sum()))
    assert loading.depths.sum() <= budget and (np.diff(loading.depths) <= 0).all()
