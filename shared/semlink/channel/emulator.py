"""The channel emulator: impairs a frame, hands it to rx, and adds to rx's answer what only the channel knows."""

from collections.abc import Callable

import numpy as np
from scipy.special import entr

from semlink.capture import external
from semlink.capture.marker import ORDERS, Header, marker_of
from semlink.channel.fading import Fade, complex_normal, noise_variance
from semlink.channel.impairment import BurstContext, Stage, impairments_of
from semlink.channel.spec import EXTERNAL, profile_of
from semlink.core.arrays import Array, pack, unpack
from semlink.core.blobs import BitString, read_array
from semlink.core.cancellation import stop_if_abandoned
from semlink.core.randomness import ERASURE, FADING, FEEDBACK, NOISE, Purpose, generator, named_purpose
from semlink.errors import InvalidInputError, PeerError
from semlink.link.bursts import check_size, read_bits, read_samples
from semlink.link.csi.sounding import sounding_samples
from semlink.link.frames import Arrival, Burst, BurstKey, Frame, Genie, Propagation, Reception
from semlink.phy import water_filling
from semlink.phy.paths import MAX_SNR
from semlink.phy.signal_quality import spectrum_db
from semlink.radio.config import CAPACITY, RadioConfig

FIRST_DATA_BLOCK = np.ones(1)
MARKER_ATTEMPT = 128
"""Added to a burst's attempt, it keys the noise of the burst's marker."""


def propagate(request: Propagation, receive: Callable[[Frame], Reception]) -> Reception:
    frame = request.frame
    check_size(frame)
    if len(request.keys) != len(frame.bursts):
        raise InvalidInputError("there must be one key for each burst")
    if (frame.link.medium == "bits") == request.channel.has_waveform:
        raise InvalidInputError("the bsc takes frames of bits, and every other channel frames of samples")
    kind = _ExternalChannel if request.channel.channel == EXTERNAL else _RadioChannel
    medium = _BinaryChannel(request) if frame.link.medium == "bits" else kind(request)
    bursts = medium.carry()
    arrivals = receive(frame.model_copy(update={"bursts": bursts})).arrivals
    if len(arrivals) != len(bursts):
        raise PeerError("rx did not answer for every burst")
    arrivals = [  # an erased burst has no bit error rate and no EVM
        arrival.adding(hard_bits=None, equalised=None) if medium.erases(key) else arrival
        for arrival, key in zip(arrivals, request.keys, strict=True)
    ]
    arrivals = list(map(medium.drop_packets, arrivals, request.keys))
    if frame.kind == "sounding" and frame.link.code == CAPACITY:
        arrivals = [
            a.adding(capacity=medium.capacity(key)) for a, key in zip(arrivals, request.keys, strict=True)
        ]
    arrivals = list(map(medium.feed_back, arrivals, request.keys))
    return Reception(arrivals=list(map(medium.annotate, arrivals, bursts, request.keys)))


def true_response(fade: Fade, link: RadioConfig, start: int, blocks: Array) -> Array:
    """The truth in the middle of these blocks of a burst, of which the preamble is 0, as rx would define it."""
    times = start + link.ofdm.prefix / 2 + link.block_samples * (0.5 + blocks)
    return fade.response(times, link.ofdm.size) * np.float32(link.num_tx**-0.5)


class _Channel:
    def __init__(self, request: Propagation) -> None:
        self.request = request
        self.spec = request.channel
        self.link: RadioConfig = request.frame.link

    def rng(self, purpose: Purpose, key: BurstKey) -> np.random.Generator:
        return generator(self.request.seed, purpose, key.item, key.number, key.attempt)

    def carry(self) -> list[Burst]:
        """The frame's bursts as they reach rx."""
        return list(map(self.impair, self.request.frame.bursts, self.request.keys))

    def impair(self, burst: Burst, key: BurstKey) -> Burst:
        raise NotImplementedError

    def capacity(self, key: BurstKey) -> float:
        raise InvalidInputError(f"code={CAPACITY} cannot be used with channel={self.spec.channel}")

    def feed_back(self, arrival: Arrival, key: BurstKey) -> Arrival:
        if not (arrival.report and self.spec.feedback_ber):
            return arrival
        bits = unpack(arrival.report)
        flips = self.rng(FEEDBACK, key).random(len(bits)) < self.spec.feedback_ber
        return arrival.adding(report=pack(bits ^ flips))

    def erases(self, key: BurstKey) -> bool:
        loss = self.spec.packet_loss
        return key.erasable and loss > 0 and self.rng(ERASURE, key).random() < loss

    def drop_packets(self, arrival: Arrival, key: BurstKey) -> Arrival:
        """Erase single packets of a shared burst from rx's answer, as a network that drops them would."""
        keys = {i: key.model_copy(update={"number": 1 + i, "erasable": True}) for i in key.erasable_packets}
        lost = {index for index, own in keys.items() if self.erases(own)}
        return arrival.adding(
            packets=[packet for packet in arrival.packets if packet.index not in lost],
            soft=[soft for soft in arrival.soft if soft.index not in lost],
        )

    def annotate(self, arrival: Arrival, burst: Burst, key: BurstKey) -> Arrival:
        return arrival


class _BinaryChannel(_Channel):
    def capacity(self, key: BurstKey) -> float:
        return 1 - float(entr(self.spec.crossover) + entr(1 - self.spec.crossover)) / np.log(2)

    def impair(self, burst: Burst, key: BurstKey) -> Burst:
        bits = read_bits(burst)
        flips = self.rng(NOISE, key).random(len(bits)) < (0.5 if self.erases(key) else self.spec.crossover)
        return burst.model_copy(update={"bits": BitString.of(bits ^ flips), "genie": None})


class _RadioChannel(_Channel):
    def __init__(self, request: Propagation) -> None:
        super().__init__(request)
        spec, antennas = self.spec, (self.link.num_rx, self.link.num_tx)
        profile, doppler = profile_of(spec, self.link.ofdm), spec.doppler_hz / spec.sample_rate_hz
        self.noise = 0.0 if spec.channel == "ideal" else noise_variance(spec.snr_db)
        removed = self.link.sync == "ideal"
        self.impairments = [
            each for each in impairments_of(spec, self.link) if not (removed and each.is_offset)
        ]
        self.fades = {
            item: Fade.draw(profile, antennas, doppler, generator(request.seed, FADING, item))
            for item in {key.item for key in request.keys}
        }

    def start(self, key: BurstKey) -> int:
        """When the burst begins, in samples since its transmission did."""
        pause = self.spec.feedback_delay_ms * 1e-3 * self.spec.sample_rate_hz
        return key.samples_before + round(key.rounds_before * pause)

    def response(self, key: BurstKey, blocks: Array) -> Array:
        return true_response(self.fades[key.item], self.link, self.start(key), blocks)

    def capacity(self, key: BurstKey) -> float:
        """Of the data subcarriers under water-filling, with the antennas combined as rx combines them."""
        gain = (np.abs(self.response(key, FIRST_DATA_BLOCK)) ** 2).sum(axis=(0, 1, 2))[self.link.ofdm.data]
        return water_filling.capacity(gain / max(self.noise, 1 / MAX_SNR))

    def impair(self, burst: Burst, key: BurstKey) -> Burst:
        stop_if_abandoned()
        sent = read_samples(burst, self.link.num_tx, self.link)
        blocks, tail = divmod(sent.shape[1], self.link.block_samples)
        if overrun := sum(impairment.overrun(sent.shape[1]) for impairment in self.impairments):
            sent = np.pad(sent, [(0, 0), (0, min(overrun, self.link.ofdm.symbol_samples - 1 - tail))])
        erased = self.erases(key)
        samples = self.fades[key.item].apply(self._through("transmitter", sent, key), self.start(key))
        if erased:
            samples[:] = 0
        samples = self._through("antenna", samples, key)
        if self.noise:
            samples += complex_normal(self.rng(NOISE, key), samples.shape, self.noise)
        samples = self._through("receiver", samples, key)
        genie = None
        if self.link.csi == "perfect":
            response = self.response(key, np.arange(blocks)) * np.float32(not erased)
            genie = Genie(response=response.tobytes(), noise_variance=self.noise)
        return burst.model_copy(update={"samples": samples.tobytes(), "genie": genie})

    def _through(self, stage: Stage, samples: Array, key: BurstKey) -> Array:
        for impairment in self.impairments:
            if impairment.stage == stage:
                rng = self.rng(named_purpose(impairment.name), key)
                context = BurstContext(
                    self.link, self.spec.sample_rate_hz, self.start(key), rng, key.attempt >= MARKER_ATTEMPT
                )
                samples = impairment.run(samples, context)
        return samples

    def annotate(self, arrival: Arrival, burst: Burst, key: BurstKey) -> Arrival:
        if arrival.estimate is None:
            return arrival
        truth, probe = self.response(key, FIRST_DATA_BLOCK), self.request.frame.probe
        estimate = read_array(arrival.estimate, "<c8", "rx's estimate", truth.size).reshape(truth.shape)
        error = (estimate - truth)[..., self.link.ofdm.used]
        # rx's estimate takes in what an impairment does to the gain and the phase, and the truth does not.
        comparable = not self.impairments and not self.erases(key)
        return arrival.adding(
            estimation_mse=float(np.vdot(error, error).real) / error.size * self.link.num_tx
            if comparable
            else None,
            estimate=arrival.estimate if probe else None,
            response=truth.tobytes() if probe else None,
            spectrum_db=_spectrum(burst, self.link) if probe else None,
            samples=self._with_marker(burst, key) if self.request.record else None,
        )

    def _with_marker(self, arrived: Burst, key: BurstKey) -> bytes:
        """The burst as it reached rx, behind a marker that met the same channel just before, with other noise."""
        link, samples = self.link, read_samples(arrived, self.link.num_rx, self.link)
        order, marker = key.samples_before // link.block_samples, marker_of(link)
        sent = marker.samples(Header(samples.shape[1] // link.block_samples, order % ORDERS, key.plan_id))
        earlier = {
            "samples_before": max(key.samples_before - marker.length, 0),
            "attempt": MARKER_ATTEMPT + key.attempt,
        }
        heard = self.impair(
            Burst(samples=sent.tobytes()), key.model_copy(update=earlier | {"erasable": False})
        )
        before = read_samples(heard, link.num_rx, link)[:, : marker.length].copy()
        if link.csi != "none" and not (self.impairments or self.spec.doppler_hz):
            # Nothing has changed since the live sounding, so it ends the marker, and a replay decodes as rx did.
            live = self.impair(Burst(samples=sounding_samples(link).tobytes()), BurstKey(item=key.item))
            before[:, -2 * link.block_samples :] = read_samples(live, link.num_rx, link)
        return np.hstack([before, samples]).tobytes()


class _ExternalChannel(_Channel):
    """Nothing is known of it but what rx estimates."""

    def carry(self) -> list[Burst]:
        request, keys = self.request, self.request.keys
        external.check(self.spec, self.link)
        returned = external.exchange(request.frame.bursts, keys, self.link, list(map(self.erases, keys)))
        self._recorded = {id(each.burst): each.recorded for each in returned if request.record}
        return [each.burst for each in returned]

    def annotate(self, arrival: Arrival, burst: Burst, key: BurstKey) -> Arrival:
        if arrival.estimate is None:
            return arrival
        estimate = arrival.estimate if self.request.frame.probe else None
        spectrum = _spectrum(burst, self.link) if estimate else None
        return arrival.adding(
            estimate=estimate, response=estimate, spectrum_db=spectrum, samples=self._recorded.get(id(burst))
        )


def _spectrum(burst: Burst, link: RadioConfig) -> list[float]:
    return list(spectrum_db(read_samples(burst, link.num_rx, link), link.ofdm.size).tolist())
