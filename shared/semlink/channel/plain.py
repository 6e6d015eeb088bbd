"""The plain channel of the literature, `waveform=none`: y = hx + n for each symbol, and rx is given h."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from semlink.channel.fading import noise_variance, still_amplitudes
from semlink.channel.keys import BurstKey
from semlink.channel.spec import ChannelSpec
from semlink.core.arrays import Array
from semlink.core.randomness import FADING, NOISE, complex_normal
from semlink.phy import water_filling
from semlink.phy.batches import power
from semlink.phy.flat_fading import CAPACITY_POINTS, MAX_SNR_DB, FlatFading, line_of_sight_and_scatter
from semlink.radio.config import RadioConfig
from semlink.radio.signals import Genie


def fading_of(spec: ChannelSpec) -> FlatFading:
    snr_db = MAX_SNR_DB if spec.channel == "ideal" else spec.snr_db
    return FlatFading(snr_db, spec.flat_k_factor, spec.fading == "fast" and math.isfinite(spec.flat_k_factor))


class PlainChannel:
    """Under block fading an item has one h, which is that of the same channel and seed over OFDM."""

    def __init__(self, spec: ChannelSpec, radio: RadioConfig, seed: int) -> None:
        self.spec, self.radio, self.seed = spec, radio, seed
        self.fading = fading_of(spec)
        self.noise = 0.0 if spec.channel == "ideal" else noise_variance(spec.snr_db)

    def carry(self, symbols: Array, keys: Sequence[BurstKey]) -> tuple[Array, Genie]:
        """[burst, 1, n] symbols as they reach rx, and each one's h."""
        gains = self._fast_gains(keys, symbols.shape[2]) if self.fading.is_fast else self._block_gains(keys)
        if self.spec.packet_loss:
            gains[[key.is_erased(self.seed, self.spec.packet_loss) for key in keys]] = 0
        arrived = symbols * gains[:, None]
        for row, key in zip(arrived, keys, strict=True) if self.noise else ():
            row += complex_normal(key.rng(self.seed, NOISE), row.shape, self.noise)
        return arrived, Genie(gains[:, None, None, None], self.noise)

    def reports(self, keys: Sequence[BurstKey]) -> list[bytes]:
        """What tx is told: the fade's distribution, or under csi=perfect a block's own SNR."""
        if self.radio.csi == "none":
            return [b""] * len(keys)
        if self.radio.csi == "perfect" and self.fading.fades and not self.fading.is_fast:
            return [FlatFading(snr_db).to_bytes() for snr_db in self._block_snr_db(keys)]
        return [self.fading.to_bytes()] * len(keys)

    def capacity(self, keys: Sequence[BurstKey]) -> list[float]:
        """In bits a use: each block's own, or under fast fading the ergodic capacity."""
        if self.fading.is_fast:
            return [_ergodic_capacity(self.fading, self.radio.sorts_by_gain)] * len(keys)
        return [math.log2(1 + 10 ** (snr_db / 10)) for snr_db in self._block_snr_db(keys)]

    def _block_snr_db(self, keys: Sequence[BurstKey]) -> list[float]:
        return self.fading.snr_db_of(power(self._block_gains(keys))[:, 0].astype(float)).tolist()

    def _block_gains(self, keys: Sequence[BurstKey]) -> Array:
        if not self.fading.fades:
            return np.ones((len(keys), 1), np.complex64)
        draws = [still_amplitudes((1, 1), 1, self.seed, key.item, 0).ravel() for key in keys]
        return self._with_line_of_sight(np.array(draws))

    def _fast_gains(self, keys: Sequence[BurstKey], count: int) -> Array:
        """A tx that knows every h sends its first symbols on the best. Sorting the draws comes to the same."""
        draws = [complex_normal(key.rng(self.seed, FADING), (count,)) for key in keys]
        gains = self._with_line_of_sight(np.array(draws))
        if self.radio.sorts_by_gain:
            return np.take_along_axis(gains, np.argsort(-power(gains), axis=1, kind="stable"), axis=1)
        return gains

    def _with_line_of_sight(self, draws: Array) -> Array:
        fixed, scattered = line_of_sight_and_scatter(self.fading.k_factor)
        return np.float32(fixed) + np.float32(scattered) * draws


@lru_cache(maxsize=256)
def _ergodic_capacity(fading: FlatFading, tx_knows_gains: bool) -> float:
    snr = 10 ** (fading.typical_snr_db(CAPACITY_POINTS) / 10)
    return water_filling.capacity(snr) if tx_knows_gains else float(np.log2(1 + snr).mean())
