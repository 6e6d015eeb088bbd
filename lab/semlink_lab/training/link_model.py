"""A batched model of the paper's link, for training DPPO: episodes, and the value of a partial allocation.

Channels and CSI reports are drawn through the real link. From a report come each bit position's error rate,
and from those the expected distortion d (Eq. 14) and accuracy L, with no bits simulated.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from semlink.core.arrays import Array
from semlink.schemes.semantic import error_model, policy
from semlink.schemes.semantic.paper import PaperConfig, PaperSemantic
from semlink.schemes.semantic.quantiser import MAX_BITS
from semlink.session.ends import open_end
from semlink.session.route import LocalRoute
from semlink.session.router import resolve
from semlink.session.sender import Sender
from semlink.sources.image.backbone import NUM_FEATURES
from semlink.sources.image.tasks import Task
from semlink_lab.training.labelled import Examples

BUDGETS = (800, 1300)
"""For the paper's 512 features."""
SNRS_DB = (-10, 25)
CROSSOVERS = (0.001, 0.2)
BSC_SHARE = 0.2
PER_IMAGE_SHARE = 0.15
QUALITIES = np.geomspace(0.005, 30, 40)


def scaled(budget: int, task: Task) -> int:
    """The budget that gives the task's features as many bits each as this one gives the paper's."""
    return budget * task.width // NUM_FEATURES


class AccuracyModel:
    """Accuracy when every logit is the clean one times a gain, plus noise: a curve over gain / √noise."""

    def __init__(self, task: Task, examples: Examples) -> None:
        base = np.log(task.probabilities(np.zeros(task.width)))
        gradients = np.stack([np.log(task.probabilities(unit)) - base for unit in np.eye(task.width)])
        gradients -= gradients.mean(axis=1, keepdims=True)
        self.shares = (gradients**2).sum(axis=1) / (gradients**2).sum()
        """Each feature's share of the noise in the logits."""
        clean = task.standardise(examples.features) @ gradients
        noise = np.random.default_rng(0).standard_normal(examples.features.shape) @ gradients
        self.curve = [np.mean((q * clean + noise).argmax(axis=1) == examples.labels) for q in QUALITIES]

    def __call__(self, gain: Array, noise: Array) -> Array:
        quality = np.maximum(gain / np.sqrt(noise), QUALITIES[0])
        return np.interp(np.log(quality), np.log(QUALITIES), self.curve)


@dataclass
class Episodes:
    """A batch of allocation problems, padded to the largest budget, with features in the order sent."""

    weights: Array
    shares: Array
    budgets: Array
    axis_bits: Array
    snr_db: Array
    error_rates: Array
    effects: Array
    """[batch, depth, start, 3]: a feature's squared error, gain, and noise power."""

    def __post_init__(self) -> None:
        self.items = np.arange(len(self.budgets))
        self.feature, self.spent = 0, np.zeros_like(self.budgets)
        self.ahead = policy.weight_ahead(self.weights)
        self.factors = np.stack([self.weights, self.shares, self.shares], axis=-1)
        self.factors_ahead = np.cumsum(self.factors[:, ::-1], axis=1)[:, ::-1]
        self.totals = np.zeros((len(self.budgets), 3))
        self.running = np.cumsum(self.effects, axis=2, dtype=float) - self.effects

    def observe(self) -> tuple[Array, Array]:
        state = np.empty((len(self.items), policy.STATE_SIZE), np.float32)
        mask = np.empty((len(self.items), MAX_BITS), np.float32)
        arrays = (self.spent, self.budgets, self.weights, self.ahead, self.snr_db, self.error_rates)
        for axis_bits in set(self.axis_bits.tolist()):
            same = self.axis_bits == axis_bits
            state[same], mask[same] = (
                part[same] for part in policy.observe(self.feature, *arrays, axis_bits)
            )
        return state, mask

    def step(self, depths: Array) -> None:
        self.totals += self.factors[:, self.feature] * self.effects[self.items, depths, self.spent]
        self.feature, self.spent = self.feature + 1, self.spent + depths

    def outlook(self) -> Array:
        """Distortion, gain and noise [3, batch], if the bits left go evenly to the features left."""
        if self.feature == self.weights.shape[1]:
            return self.totals.T
        left = self.budgets - self.spent
        each = left / (self.weights.shape[1] - self.feature)
        low = np.minimum(each.astype(int), MAX_BITS - 1)
        sums = [
            self.running[self.items, b, self.budgets] - self.running[self.items, b, self.spent]
            for b in (low, low + 1)
        ]
        mean = (sums[0] + (each - low)[:, None] * (sums[1] - sums[0])) / left[:, None]
        return (self.totals + self.factors_ahead[:, self.feature] * mean).T


def build_episodes(cases: list[tuple[dict[str, Any], Array | None]], accuracy: AccuracyModel) -> Episodes:
    """One episode for each pair of fields and per-image ISR (None for static importance)."""
    rows = []
    for fields, similarity in cases:
        sender = Sender(resolve(fields, "image"), LocalRoute(), [0])
        sender.sound()
        scheme = PaperSemantic.create(PaperConfig.model_validate(sender.link.scheme_fields))
        context = open_end(sender.link, "tx").context(csi=sender.ledgers[0].state)
        problem = scheme.problem(scheme.importance(context.task, similarity)[None], [context])
        snr_db, rates = (
            np.pad(a[0], (0, scaled(BUDGETS[1], context.task) - problem.budget), "edge")
            for a in (problem.snr_db, problem.error_rates)
        )
        gain, power = error_model.rebuilt_moments(
            error_model.by_start(rates),
            problem.task.tables.bit_moments,
            problem.task.manifest.quantiser_range,
        )
        effects = np.stack([1 - 2 * gain + power, gain, power - gain**2], axis=-1)
        shares = accuracy.shares[scheme.order(context.task)]
        rows.append(
            (problem.weights[0], shares, problem.budget, problem.modulation.axis_bits, snr_db, rates, effects)
        )
    return Episodes(*map(np.array, zip(*rows, strict=True)))


def draw_case(
    allocator: str, task: Task, similarities: Array | None, rng: np.random.Generator
) -> tuple[dict[str, Any], Array | None]:
    """A random budget and channel, and now and then a training image's own importance."""
    if rng.random() < BSC_SHARE:
        channel = {"channel": "bsc", "crossover": float(np.exp(rng.uniform(*np.log(CROSSOVERS))))}
    else:
        channel = {"channel": "sui5", "snr_db": rng.uniform(*SNRS_DB)}
    budget, seed = int(rng.integers(*BUDGETS, endpoint=True)), int(rng.integers(1 << 48))
    fields = {
        "allocator": allocator,
        "task": task.name,
        "budget_bits": scaled(budget, task),
        "seed": seed,
        **channel,
    }
    return fields, rng.choice(
        similarities
    ) if similarities is not None and rng.random() < PER_IMAGE_SHARE else None
