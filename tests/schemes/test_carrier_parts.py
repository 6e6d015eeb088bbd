"""The carrier scheme's stages, each on its own."""

import hashlib
import itertools

import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st

from semlink.core.arrays import pack, unpack
from semlink.errors import InvalidInputError
from semlink.schemes.carrier import context, costs, grid, latent_codec, patch_codec, transform, trellis
from semlink.schemes.carrier.mask_coding import MASK_CODINGS

any_bits = st.binary(max_size=300).flatmap(lambda b: st.integers(0, 8 * len(b)).map(lambda n: unpack(b, n)))
seeds = st.integers(0, 2**32)


@pytest.fixture(scope="module")
def patches():
    return grid.split(skimage.data.astronaut()[32:256, 128:352])


def test_patches_are_numbered_in_raster_order_and_tiles_are_squares():
    picture = np.kron(np.arange(784).reshape(28, 28), np.ones((16, 16), int))[..., None]
    assert (grid.split(picture)[:, 0, 0, 0] == np.arange(784)).all()
    assert (grid.join(grid.split(picture), 28) == picture).all()
    assert (grid.tile_members(784)[1] == picture[:224:16, 224::16].ravel()).all()


def test_the_scrambler_gives_splitmix64s_published_outputs():
    assert grid.scramble(np.arange(2)).tolist() == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4]


@given(seeds, st.integers(1, 196))
def test_every_payload_has_a_mask(seed, length):
    rng = np.random.default_rng(seed)
    payload = rng.integers(0, 2, length, np.uint8)
    mask = trellis.embed(payload, rng.integers(1, 10**8, 196))
    assert (trellis.extract(mask, length) == payload).all()
    assert mask.sum() <= length


@pytest.mark.parametrize("length", [1, 5, 9, 12])
def test_the_trellis_finds_the_cheapest_mask(length):
    rng = np.random.default_rng(length)
    prices, payload = rng.integers(1, 1000, 12), rng.integers(0, 2, length, np.uint8)
    checks = np.array([trellis.extract(row, length) for row in np.eye(12, dtype=bool)])
    masks = np.array(list(itertools.product((0, 1), repeat=12)))
    spelling = masks[(masks @ checks % 2 == payload).all(axis=1)]
    assert prices[trellis.embed(payload, prices)].sum() == (spelling @ prices).min()


def test_the_trellis_comes_near_the_bound_for_equal_costs():
    """Half a bit a patch needs 11% of the patches masked, by the binary entropy function."""
    payload = np.random.default_rng(0).integers(0, 2, 392, np.uint8)
    assert 0.11 < trellis.embed(payload, np.ones(784), 28).mean() < 0.13


def test_the_trellis_refuses_more_bits_than_patches():
    with pytest.raises(InvalidInputError, match="hold 1 to 196"):
        trellis.embed(np.ones(197, np.uint8), np.ones(196))


def test_a_patch_that_its_borders_do_not_predict_costs_most():
    picture = np.repeat(np.arange(224, dtype=np.uint8), 224 * 3).reshape(224, 224, 3)
    picture[36:44, 52:60] = 255
    estimates = costs.estimate(costs.shipped(), grid.split(picture))
    assert estimates[2 * 14 + 3] > 50 * np.delete(estimates, 2 * 14 + 3).max()


def test_the_transforms_are_orthonormal(patches):
    modes, coefficients = transform.analyse(patches, 8)
    assert len(set(modes[:, 0])) == transform.SHAPES and (modes[:, 1:] != transform.MAX_TILT).any()
    assert np.square(coefficients).sum(axis=1) == pytest.approx(
        np.square(patches - 128.0).sum((1, 2, 3)), 1e-4
    )
    assert np.abs(transform.synthesise(modes, coefficients) - patches).max() < 0.01


def test_contexts_look_only_at_earlier_waves():
    model = context.shipped()
    starts = np.repeat(transform.WAVES[:-1], np.diff(transform.WAVES))
    assert ((model.neighbours < starts[:, None]) | (model.weights == 0)).all()
    assert all(array.dtype.kind in "iu" for array in model)


@pytest.mark.parametrize("step", [0, 250, 500, context.STEPS - 1])
def test_each_packet_gives_back_its_levels_alone(patches, step):
    model, rng = context.shipped(), np.random.default_rng(0)
    extremes = [np.zeros((16, 16, 3)), np.full((16, 16, 3), 255), 255 * rng.integers(0, 2, (16, 16, 3))]
    quantised = patch_codec.quantise(model, np.concatenate([patches[::9], extremes]), step)
    for hand in grid.deal(np.arange(25), 4):
        modes, levels = patch_codec.read(
            model, [patch_codec.write(model, quantised, hand)], [len(hand)], step
        )
        assert (modes == quantised.modes[hand]).all() and (levels == quantised.levels[hand]).all()


@pytest.mark.parametrize("budget", [5000, 40_000, 300_000])
def test_rate_control_fills_the_budget_and_its_estimate_is_true(patches, budget):
    quantised = patch_codec.quantise_within(context.shipped(), patches, budget)
    assert 0.98 * budget < quantised.bits <= budget
    written = len(patch_codec.write(context.shipped(), quantised, np.arange(196)))
    assert written == pytest.approx(quantised.bits, abs=64)


def test_the_packet_format_is_the_same_on_every_machine():
    """A change here makes old recordings unreadable. Refitting the patch model is such a change."""
    packet = unpack(hashlib.shake_128(b"packet").digest(600))
    modes, levels = patch_codec.read(context.shipped(), [packet], [6], 256)
    payload = trellis.extract(packet[:196] == 1, 100)
    content = modes.astype("<i4").tobytes() + levels.astype("<i4").tobytes() + pack(payload)
    assert hashlib.sha256(content).hexdigest()[:16] == "d81e7aadc6464f95"


@given(any_bits, st.integers(1, 8), st.integers(0, context.STEPS - 1))
def test_any_bits_are_a_packet_of_patches(bits, size, step):
    restored = patch_codec.restore(step, *patch_codec.read(context.shipped(), [bits], [size], step))
    assert restored.shape == (size, 16, 16, 3) and np.isfinite(restored).all()


@pytest.mark.parametrize("name", MASK_CODINGS)
@pytest.mark.parametrize("masked", [0, 1, 50, 97, 98, 99, 195])
def test_mask_codings_restore_the_mask_and_the_order(name, masked):
    mask = np.random.default_rng(masked).permutation(196) < masked
    bits = MASK_CODINGS[name].write(mask)
    assert len(bits) == {"sparse": 1 + 8 * min(masked, 196 - masked), "bitmap": 196, "tokens": 1568}[name]
    restored, ranks = MASK_CODINGS[name].read(bits, 196 - masked)
    assert (restored == mask).all()
    assert (np.concatenate([ranks[~mask], ranks[mask]]) == np.arange(196)).all()


@given(st.sampled_from(sorted(MASK_CODINGS)), any_bits, st.integers(1, 256))
def test_any_bits_are_a_mask(name, bits, visible):
    mask, ranks = MASK_CODINGS[name].read(bits, visible)
    assert mask.shape == ranks.shape == (196,) and mask.dtype == bool


def test_a_bit_error_spoils_one_component_of_one_latent():
    model, places = latent_codec.shipped(), np.arange(3)
    words = np.random.default_rng(0).integers(0, 2, (4, 1000), np.uint8)
    clean = latent_codec.read(model, words, places)
    words[2, 500] ^= 1
    damaged = latent_codec.read(model, words, places)
    change = np.abs(latent_codec.analyse(model, damaged, places) - latent_codec.analyse(model, clean, places))
    assert (change[[0, 1, 3]] == 0).all() and (change[2] > 0.1).sum() == 1


def test_longer_words_give_closer_latents():
    model, places = latent_codec.shipped(), np.arange(20)
    latents = model.means[:21] + np.random.default_rng(0).normal(size=(21, 768)) @ model.synthesis
    errors = [
        np.square(
            latent_codec.read(model, latent_codec.write(model, latents, places, n), places) - latents
        ).mean()
        for n in (latent_codec.MIN_BITS, 200, 1000, latent_codec.MAX_BITS)
    ]
    assert errors == sorted(errors, reverse=True) and errors[-1] < errors[0] / 4
