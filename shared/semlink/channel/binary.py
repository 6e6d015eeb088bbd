"""Channels that flip bits: the binary symmetric channel, and the way back for the CSI report."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import entr

from semlink.channel.keys import BurstKey
from semlink.channel.spec import ChannelSpec
from semlink.core.arrays import Array, pack, unpack
from semlink.core.randomness import FEEDBACK, NOISE

ERASED_CROSSOVER = 0.5


@dataclass(frozen=True)
class BinaryChannel:
    spec: ChannelSpec
    seed: int

    def carry(self, bits: Array, keys: Sequence[BurstKey]) -> Array:
        """uint8 [burst, 1, n]"""
        return bits ^ np.array([self._flips(key, bits.shape[2]) for key in keys])[:, None]

    def genie(self, keys: Sequence[BurstKey], num_samples: int) -> None:
        return None

    def capacity(self, keys: Sequence[BurstKey]) -> list[float]:
        return [1 - float(entr(self.spec.crossover) + entr(1 - self.spec.crossover)) / np.log(2)] * len(keys)

    def _flips(self, key: BurstKey, count: int) -> Array:
        erased = key.is_erased(self.seed, self.spec.packet_loss)
        return key.rng(self.seed, NOISE).random(count) < (ERASED_CROSSOVER if erased else self.spec.crossover)


def feed_back(report: bytes, key: BurstKey, spec: ChannelSpec, seed: int) -> bytes:
    """The report as it reaches tx."""
    if not spec.feedback_ber:
        return report
    bits = unpack(report)
    return pack(bits ^ (key.rng(seed, FEEDBACK).random(len(bits)) < spec.feedback_ber))
