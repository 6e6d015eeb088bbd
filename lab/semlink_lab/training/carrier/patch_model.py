"""Fit the patch codec's probability model: which magnitudes predict which, and the tokens' tables."""

from itertools import pairwise

import numpy as np

from semlink.core.arrays import Array
from semlink.schemes.carrier import context, patch_codec, transform
from semlink.schemes.carrier.context import FLOORS, SCALES, TABLES, TOKEN_OF, TOKENS, UNIT, Model
from semlink.schemes.carrier.grid import split
from semlink.schemes.carrier.transform import COEFFICIENTS, SHAPES, WAVES
from semlink_lab.training.progress import steps

TAPS = 32
ROUNDS = 30
STEP_RANGE = (170, 440)
"""Step indices from about 3 to 60 grey levels."""
MAX_PATCHES = 16_000
ROUNDING = 0.38
"""Plain rounding with this offset stands in for the quantiser, which needs the model."""
TOTAL = 1 << 20


def fit_patch_model(photos: Array, rng: np.random.Generator) -> Model:
    """`photos` is uint8 [count, 224, 224, 3]. Each also serves transposed, at another step."""
    pictures = [*photos, *photos.swapaxes(1, 2)]
    shapes, magnitudes, sizes = [], [], []
    for picture in steps(pictures, "patch transforms"):
        size = context.step_size(int(rng.integers(*STEP_RANGE)))
        modes, coefficients = transform.analyse(split(picture), size)
        shapes.append(modes[:, 0])
        magnitudes.append((np.abs(coefficients) / size + ROUNDING).astype(np.int16))
        sizes.append(np.full(len(modes), size))
    shape_of, magnitude_of, size_of = map(np.concatenate, (shapes, magnitudes, sizes))
    fits = []
    for shape in steps(range(SHAPES), "patch contexts"):
        chosen = rng.permutation(np.flatnonzero(shape_of == shape))[:MAX_PATCHES]
        fits.append(fit_contexts(magnitude_of[chosen], size_of[chosen]))
    neighbours, weights, offsets = map(np.array, zip(*fits, strict=True))
    model = Model(neighbours, weights, offsets, to_counts(prior()))
    for _ in range(2):
        model = model._replace(counts=count_tokens(model, photos, rng))
    return model


def fit_contexts(magnitudes: Array, sizes: Array) -> tuple[Array, Array, Array]:
    """One shape's neighbours, weights and offsets, from magnitudes [n, 768] and their step sizes [n]."""
    targets = np.ascontiguousarray(magnitudes.T)
    floors = FLOORS.astype(np.float32)[TOKEN_OF[targets]]
    constants = np.stack([np.ones_like(sizes), 1 / sizes]).astype(np.float32)
    roots = np.sqrt(floors)
    roots -= roots.mean(axis=1, keepdims=True)
    roots /= np.linalg.norm(roots, axis=1, keepdims=True) + 1e-6
    likeness = roots @ roots.T
    neighbours, fitted = np.zeros((COEFFICIENTS, TAPS), np.uint16), np.zeros((COEFFICIENTS, TAPS + 2))
    for start, stop in pairwise(WAVES):
        for k in range(start, stop):
            chosen = np.argsort(-likeness[k, :start], kind="stable")[:TAPS]
            neighbours[k, : len(chosen)] = chosen
            weights = fit_mean(np.concatenate([floors[chosen], constants]), targets[k].astype(np.float32))
            fitted[k, : len(chosen)], fitted[k, TAPS:] = weights[:-2], weights[-2:]
    fitted = np.rint(fitted * UNIT)
    return neighbours, fitted[:, :TAPS].clip(0, 65535).astype(np.uint16), fitted[:, TAPS:].astype(np.int32)


def fit_mean(features: Array, targets: Array) -> Array:
    """Non-negative weights for the mean of a geometric law, by multiplicative steps up its likelihood."""
    share = np.full(len(features), 1 / len(features), np.float32)
    share[-2:] /= 10
    weights = share * (targets.mean() + 1e-4) / (features.mean(axis=1) + 1e-3)
    for _ in range(ROUNDS):
        mean = weights @ features + 1 / UNIT
        weights *= (features @ (targets / (mean * (1 + mean))) + 1e-2) / (features @ (1 / (1 + mean)) + 1)
    return weights


def prior() -> Array:
    """Tables [TABLES + 3, TOKENS] with a heavy tail, for the scales that photographs seldom reach."""
    mean = 2 ** ((np.arange(SCALES) + 0.5) / 4)[:, None] / UNIT
    beyond = sum(
        share * (wider * mean / (1 + wider * mean)) ** FLOORS for share, wider in ((0.98, 1), (0.02, 6))
    )
    tokens = -np.diff(beyond, append=0, axis=1)
    return np.concatenate([np.tile(tokens, (3, 1)), np.full((3, TOKENS), 1 / TOKENS)])


def count_tokens(model: Model, photos: Array, rng: np.random.Generator) -> Array:
    seen = 50 * prior()
    for photo in steps(photos, "token tables"):
        quantised = patch_codec.quantise(model, split(photo), int(rng.integers(*STEP_RANGE)))
        cells = quantised.tables * TOKENS + TOKEN_OF[np.abs(quantised.levels)]
        seen += np.bincount(cells.ravel(), minlength=seen.size).reshape(seen.shape)
        np.add.at(seen, (TABLES + np.arange(3), quantised.modes), 1)
    return to_counts(seen)


def to_counts(seen: Array) -> Array:
    return (1 + TOTAL * seen / seen.sum(axis=1, keepdims=True)).astype(np.int32)
