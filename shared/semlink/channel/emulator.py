"""The channel emulator: samples in, samples out. It is a function of the seed and of each burst's key."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from semlink.channel.fading import Fade, noise_variance, responses, still_amplitudes
from semlink.channel.impairment import BurstContext, Stage, impairments_of
from semlink.channel.keys import BurstKey
from semlink.channel.spec import ChannelSpec, profile_of
from semlink.core.arrays import Array
from semlink.core.cancellation import stop_if_abandoned
from semlink.core.randomness import FADING, NOISE, Purpose, complex_normal, generator, named_purpose
from semlink.phy import mimo, water_filling
from semlink.phy.paths import MAX_SNR
from semlink.radio.config import RadioConfig
from semlink.radio.signals import Genie

FIRST_DATA_BLOCK = np.ones(1)


class Emulator:
    """y = h ∗ x + n, with the impairments at their stages. An interferer is one of them."""

    def __init__(self, spec: ChannelSpec, radio: RadioConfig, seed: int) -> None:
        self.spec, self.radio, self.seed = spec, radio, seed
        self.noise = 0.0 if spec.channel == "ideal" else noise_variance(spec.snr_db)
        removed = radio.sync == "ideal"
        self.impairments = [each for each in impairments_of(spec, radio) if not (removed and each.is_offset)]
        self._profile = profile_of(spec, radio.ofdm)
        self._fades: dict[tuple[int, int, int], Fade] = {}

    def carry(self, samples: Array, keys: Sequence[BurstKey]) -> Array:
        """tx's [burst, tx, n] samples to the [burst, rx, n] that reach rx. A slow clock adds a tail."""
        count = samples.shape[2]
        if overrun := sum(impairment.overrun(count) for impairment in self.impairments):
            room = -(count + 1) % self.radio.ofdm.symbol_samples
            samples = np.pad(samples, [(0, 0), (0, 0), (0, min(overrun, room))])
        arrived = np.empty((len(keys), self.radio.num_rx, samples.shape[2]), np.complex64)
        for burst, key in enumerate(keys):
            stop_if_abandoned()
            heard = self.fade(key.item).apply(self._through("transmitter", samples[burst], key), key.start)
            if self._erases(key):
                heard[:] = 0
            heard = self._through("antenna", heard, key)
            if self.noise:
                heard += complex_normal(key.rng(self.seed, NOISE), heard.shape, self.noise)
            arrived[burst] = self._through("receiver", heard, key)
        return arrived

    def fade(self, item: int, transmitter: int = 0, num_antennas: int = 0) -> Fade:
        """From a transmitter to rx, for all time. Transmitter 0 is tx."""
        if (name := (item, transmitter, num_antennas)) not in self._fades:
            antennas = self.radio.num_rx, num_antennas or self.radio.num_tx
            correlation = self.spec.antenna_correlation
            if doppler := self.spec.doppler_hz / self.spec.sample_rate_hz:
                rng = generator(self.seed, FADING, item, transmitter)
                self._fades[name] = Fade.draw(self._profile, antennas, doppler, rng, correlation)
            else:
                still = still_amplitudes(antennas, len(self._profile.fixed), self.seed, item, transmitter)
                self._fades[name] = Fade(self._profile, still, None, correlation)
        return self._fades[name]

    def response(self, keys: Sequence[BurstKey], blocks: Array = FIRST_DATA_BLOCK) -> Array:
        """The truth in the middle of these blocks of each burst, of which the preamble is 0, as rx would define it."""
        radio, fades = self.radio, [self.fade(key.item) for key in keys]
        times = np.add.outer([key.start for key in keys], radio.block_middle(blocks))
        return responses(fades, times, radio.ofdm.size) * np.float32(radio.num_tx**-0.5)

    def genie(self, keys: Sequence[BurstKey], num_samples: int) -> Genie | None:
        """What rx is given under csi=perfect."""
        if self.radio.csi != "perfect":
            return None
        response = self.response(keys, np.arange(num_samples // self.radio.block_samples))
        response[list(map(self._erases, keys))] = 0
        return Genie(response, self.noise)

    def capacity(self, keys: Sequence[BurstKey]) -> list[float]:
        """Of the data subcarriers, under water-filling over their eigenmodes, or as Alamouti's code leaves them."""
        if (radio := self.radio).multiplexes:
            matrices = np.moveaxis(self.response(keys)[:, :, :, 0, radio.ofdm.data], 3, 1).astype(complex)
            gains = mimo.mode_gains(matrices)[..., : radio.fixed_streams] * radio.num_tx
            return [mimo.water_filled_capacity(gain / max(self.noise, 1 / MAX_SNR)) for gain in gains]
        gains = (np.abs(self.response(keys)) ** 2).sum(axis=(1, 2, 3))[:, self.radio.ofdm.data]
        return [water_filling.capacity(gain / max(self.noise, 1 / MAX_SNR)) for gain in gains]

    def _erases(self, key: BurstKey) -> bool:
        return key.is_erased(self.seed, self.spec.packet_loss)

    def _through(self, stage: Stage, samples: Array, key: BurstKey) -> Array:
        for impairment in self.impairments:
            if impairment.stage == stage:
                samples = impairment.run(samples, self._context(key, named_purpose(impairment.name)))
        return samples

    def _context(self, key: BurstKey, purpose: Purpose) -> BurstContext:
        return BurstContext(
            self.radio,
            self.spec.sample_rate_hz,
            key.start,
            key.rng(self.seed, purpose),
            key.is_marker,
            lasting_rng=partial(key.lasting_rng, self.seed, purpose),
            other_fade=partial(self.fade, key.item, transmitter=1, num_antennas=1),
        )
