"""Fit the transform code of the paper profile's latents."""

from typing import NamedTuple

import numpy as np

from semlink.core.arrays import Array
from semlink.schemes.carrier.grid import PATCHES, split
from semlink.schemes.carrier.latent_codec import MAX_BITS, MAX_DEPTH, Model
from semlink_lab.training.carrier.mae import Teacher
from semlink_lab.training.carrier.ridge import Ridge
from semlink_lab.training.progress import steps

DECODER_SHARE = 0.2
"""How much an error at MAE's decoder's input counts, against one of like relative size in the pixels."""


class Encoded(NamedTuple):
    latents: Array
    places: Array


def encode_photos(photos: Array, teacher: Teacher, rng: np.random.Generator) -> list[Encoded]:
    """Each photo's latents under the mask of a random payload."""
    encoded = []
    for photo in steps(photos, "latents"):
        mask = (rng.random(PATCHES) < 0.5) & (np.arange(PATCHES) < rng.integers(40, PATCHES + 1))
        places = np.flatnonzero(~mask)
        encoded.append(Encoded(teacher.encode(split(photo)[places], places).astype(np.float16), places))
    return encoded


def fit_latent_model(photos: Array, encoded: list[Encoded], embedding: Array) -> Model:
    """`embedding` [512, 768] is the first layer of MAE's decoder."""
    places = np.concatenate([item[1] for item in encoded])
    latents = np.concatenate([item[0][1:] for item in encoded]).astype(np.float32)
    means, (pixels, _) = _place_means(latents, places), visible_pixels(photos, encoded)
    latents -= means[places]
    fit = Ridge()
    fit.add(latents, pixels)
    readout, covariance = fit.solve(1e-4), fit.gram / len(latents)

    analysis, variances = weighted_transform(covariance, (readout, 1), (embedding.T, DECODER_SHARE))
    sample = latents[:: 1 + len(latents) // 4000] @ analysis
    levels, distortions = lloyd_max(sample.ravel())
    savings = -np.diff(distortions) * variances[:, None]
    grants = np.argsort(-savings.ravel(), kind="stable")[:MAX_BITS] // MAX_DEPTH
    first = np.mean([item[0][0] for item in encoded], axis=0, dtype=np.float32)
    synthesis = analysis.T @ covariance
    return Model(np.vstack([first, means]), analysis, synthesis, grants.astype(np.uint16), levels)


def visible_pixels(photos: Array, encoded: list[Encoded]) -> tuple[Array, Array]:
    """Every visible patch less its place's mean [n, 768], and those means [196, 768]."""
    places = np.concatenate([item[1] for item in encoded])
    visible = [split(photo)[item[1]] for photo, item in zip(photos, encoded, strict=True)]
    pixels = np.concatenate(visible).reshape(len(places), -1).astype(np.float32)
    backdrop = _place_means(pixels, places)
    return pixels - backdrop[places], backdrop


def _place_means(values: Array, places: Array) -> Array:
    """The mean at each place [196, width]; the mean of all where a place was never visible."""
    overall = values.mean(axis=0)
    groups = (values[places == place] for place in range(PATCHES))
    return np.array([group.mean(axis=0) if len(group) else overall for group in groups])


def weighted_transform(covariance: Array, *uses: tuple[Array, float]) -> tuple[Array, Array]:
    """The KLT for the error after the linear maps `uses`, each with its share.

    Returns the transform to uncorrelated components of unit variance, and the weight of each.
    """
    metric = sum(share * use @ use.T / np.trace(use.T @ covariance @ use) for use, share in uses)
    powers, axes = np.linalg.eigh(covariance)
    roots = np.sqrt(np.maximum(powers, 1e-5 * powers.mean()))
    weights, turn = np.linalg.eigh((axes * roots).T @ metric @ (axes * roots))
    return ((axes / roots) @ turn)[:, ::-1], weights[::-1].clip(0)


def lloyd_max(samples: Array, rounds: int = 300) -> tuple[Array, Array]:
    """The levels of the quantisers of 0 to 8 bits, end to end from index 1, and each one's squared error."""
    samples = np.sort(samples.astype(np.float64))
    sums = np.concatenate([[0], samples.cumsum()])
    table, distortions = np.zeros(2 << MAX_DEPTH, np.float32), []
    for depth in range(MAX_DEPTH + 1):
        size = 1 << depth
        levels = np.sqrt(3) * samples[((np.arange(size) + 0.5) / size * len(samples)).astype(int)]
        for _ in range(rounds):
            edges = np.concatenate(
                [[0], np.searchsorted(samples, (levels[1:] + levels[:-1]) / 2), [len(samples)]]
            )
            counts = np.diff(edges)
            levels = np.where(counts > 0, np.diff(sums[edges]) / np.maximum(counts, 1), levels)
        table[size : 2 * size] = levels
        distortions.append(np.square(samples - np.repeat(levels, counts)).mean())
    return table, np.array(distortions)
