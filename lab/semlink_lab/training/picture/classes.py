"""Fit the analog mode's classes of blocks, by Lloyd's algorithm on the cost that tx itself minimises."""

import numpy as np
from PIL import Image
from rich.progress import track

from semlink.core.arrays import Array
from semlink.schemes.picture import transform
from semlink.schemes.picture.analog import compress_base, decompress_base
from semlink.schemes.picture.classes import NUM_CLASSES, OUTSIDE, STEPS_AN_OCTAVE, Classes
from semlink.schemes.picture.detail import USUAL_BIT_PRICE
from semlink.schemes.picture.transform import BLOCK
from semlink.sources.image.images import MID_GREY

ROUNDS, ROUNDS_WITHOUT_BITS = 24, 10
SENT_SHARES = (1 / 50, 1 / 4)
"""Each photograph gets a threshold at which about some share of its coefficients is sent, from this range."""
PASSING_SHARE = 0.6
"""Of those that are sent, the share that really are above the threshold."""
BASE_BITS_A_VALUE = 0.06
"""The base's bits for each coefficient that is sent, on a link that is planned for 10 dB."""
CONTEXT_WEIGHT = 0.7
"""The two neighbours say much the same, so each one's evidence is raised to this power."""


def fit_classes(pictures: list[Image.Image], residual: bool) -> Classes:
    """For the pictures themselves, without their blocks' means, or for what a base leaves of them."""
    rng = np.random.default_rng(0)
    grids = [_energies(picture, residual, rng) for picture in track(pictures, "Transforming photographs")]
    energies = np.concatenate([grid.reshape(-1, transform.BLOCK_VALUES) for grid in grids])
    ranks = np.log1p(energies).sum(axis=1).argsort().argsort()
    labels = ((ranks / len(ranks)) ** 1.5 * NUM_CLASSES).astype(int)  # by activity, with few for flat blocks
    contexts = [np.ones((NUM_CLASSES + 1, NUM_CLASSES), np.float32)] * 2
    for done in track(range(ROUNDS), "Fitting the classes"):
        classes = Classes(_log_sizes(energies, labels), *contexts)
        price = USUAL_BIT_PRICE * (done >= ROUNDS_WITHOUT_BITS)
        costs = (classes.energy_costs(grid) + classes.fixed_costs for grid in grids)
        maps = [classes.choose(each, price)[0] if price else each.argmin(axis=2) for each in costs]
        labels, contexts = np.concatenate([each.ravel() for each in maps]), _contexts(maps)
    return Classes(_log_sizes(energies, labels), *contexts)


def _energies(picture: Image.Image, residual: bool, rng: np.random.Generator) -> Array:
    """The squared coefficients of the whole blocks, in units of a threshold."""
    share, base = np.exp(rng.uniform(*np.log(SENT_SHARES))), np.full(3, MID_GREY, np.uint8)
    if residual:
        num_bytes = int(share * BASE_BITS_A_VALUE * 3 * picture.width * picture.height / 8)
        base = decompress_base(compress_base(picture, num_bytes), picture.height, picture.width)
    pixels = np.asarray(picture, np.float32) - base
    energies = np.square(
        transform.analyse(pixels[: picture.height // BLOCK * BLOCK, : picture.width // BLOCK * BLOCK])
    )
    if not residual:
        energies[transform.MEANS] = 0
    return energies / np.float32(np.quantile(energies.ravel()[::7], 1 - PASSING_SHARE * share) + 1)


def _log_sizes(energies: Array, labels: Array) -> Array:
    """A class that has emptied takes the size of one block, and so may fill again."""
    members = [np.flatnonzero(labels == label) for label in range(NUM_CLASSES)]
    means = [
        energies[each if len(each) else [97 * label % len(labels)]].mean(axis=0)
        for label, each in enumerate(members)
    ]
    return np.clip(np.rint(STEPS_AN_OCTAVE / 2 * np.log2(np.array(means) + 1e-9)), -127, 127).astype(np.int8)


def _contexts(maps: list[Array]) -> list[Array]:
    counts = np.zeros((2, NUM_CLASSES + 1, NUM_CLASSES))
    for class_map in maps:
        bordered = np.pad(class_map, (1, 0), constant_values=OUTSIDE)
        for table, neighbours in zip(counts, (bordered[1:, :-1], bordered[:-1, 1:]), strict=True):
            np.add.at(table, (neighbours, class_map), 1)
    prior = (counts[0].sum(axis=0) + 1) / counts[0].sum()
    given = (counts + 10 * prior) / (counts.sum(axis=2, keepdims=True) + 10)
    return list((np.sqrt(prior) * (given / prior) ** CONTEXT_WEIGHT).astype(np.float32))
