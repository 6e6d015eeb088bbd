"""The way from tx to rx: the channel carries the samples, and rx's answer comes back as rx gave it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from semlink.capture import external
from semlink.capture.marker import Header, marker_of
from semlink.channel.binary import BinaryChannel, feed_back
from semlink.channel.emulator import Emulator
from semlink.channel.keys import MARKER_ATTEMPT, BurstKey
from semlink.channel.plain import PlainChannel
from semlink.channel.plain_streams import plain_channel
from semlink.channel.spec import EXTERNAL, ChannelSpec
from semlink.core.arrays import Array
from semlink.errors import InvalidInputError
from semlink.link.bursts import MAX_FRAME_SAMPLES, RxState, Soundings
from semlink.link.csi.follow_up import FollowUp
from semlink.link.medium import medium_for
from semlink.phy.signal_quality import spectrum_db
from semlink.radio.config import CAPACITY, RadioConfig
from semlink.session.messages import (
    Frame,
    Marking,
    Outcome,
    Propagation,
    Reception,
    SoundingFrame,
    SoundingOutcome,
    SoundingRequest,
)

Receive = Callable[[Frame], list[Reception]]
SOUNDING_TURNS = MARKER_ATTEMPT
SILENCE = (1 << 20) - 1
"""The number of the burst that keys a silence's noise. No data burst has it."""


def sound(request: SoundingRequest, measure: Callable[[SoundingFrame], RxState]) -> SoundingOutcome:
    spec, radio, keys = request.channel, request.radio, request.keys
    if radio.is_plain:
        return _told(plain_channel(spec, radio, request.seed), keys)
    sounding = medium_for(radio).sounding(request.num_sounded)[0]
    follow_up, capacity = request.follow_up, None
    if spec.channel == EXTERNAL:
        heard = Soundings(external.carry_soundings(sounding, len(keys), spec, radio), request.num_sounded)
    else:
        channel, starts = _emulated(spec, radio, request.seed), follow_up.starts(radio) if follow_up else []
        own = [_later(key, start, n) for key in keys for n, start in enumerate(starts)] or keys
        samples = channel.carry(np.repeat(sounding[None], len(own), axis=0), own)
        silence = _silence(channel, keys, follow_up, radio) if follow_up else None
        heard = Soundings(
            samples, request.num_sounded, channel.genie(own, samples.shape[2]), follow_up, silence
        )
        capacity = channel.capacity(keys) if radio.code == CAPACITY else None
    state = measure(SoundingFrame(radio, heard))
    feedback = [
        feed_back(report, key, spec, request.seed) for report, key in zip(state.reports, keys, strict=True)
    ]
    return SoundingOutcome(state, feedback, capacity)


def propagate(request: Propagation, receive: Receive) -> list[Outcome]:
    if request.channel.channel == EXTERNAL:
        return _through_flowgraph(request, receive)
    if request.frame.link.is_plain:
        return _through_plain_channel(request, receive)
    frame, radio = request.frame, request.frame.link.radio
    channel, arrived = _emulated(request.channel, radio, request.seed), []
    for bursts, keys in zip(frame.batches, request.keys, strict=True):
        samples = channel.carry(bursts.samples, keys)
        arrived.append(replace(bursts, samples=samples, genie=channel.genie(keys, samples.shape[2])))
    receptions = receive(replace(frame, batches=arrived))
    if isinstance(channel, BinaryChannel):
        return list(map(Outcome, receptions))
    return [
        Outcome(
            reception,
            channel.response(keys),
            bool(channel.impairments),
            _spectra(bursts.samples, radio) if frame.probe else None,
            _behind_markers(channel, bursts.samples, keys, request.markings[batch])
            if request.markings
            else None,
        )
        for batch, (reception, bursts, keys) in enumerate(zip(receptions, arrived, request.keys, strict=True))
    ]


def _told(channel: PlainChannel, keys: list[BurstKey]) -> SoundingOutcome:
    """The plain channel is not sounded: both ends are told of it."""
    reports = channel.reports(keys)
    capacity = channel.capacity(keys) if channel.radio.code == CAPACITY else None
    return SoundingOutcome(RxState(reports), reports, capacity)


def _through_plain_channel(request: Propagation, receive: Receive) -> list[Outcome]:
    frame = request.frame
    channel, arrived = plain_channel(request.channel, frame.link, request.seed), []
    sent = sum(
        each.samples.size // (1 if channel.fading.is_fast else each.samples.shape[1])
        for each in frame.batches
    )
    if (size := sent * frame.link.num_rx) > MAX_FRAME_SAMPLES:
        raise InvalidInputError(
            f"a burst would bring rx {size:,} samples or fades with these antennas, and the limit is "
            f"{MAX_FRAME_SAMPLES:,}; send less, or at a higher rate"
        )
    for bursts, keys in zip(frame.batches, request.keys, strict=True):
        symbols, genie = channel.carry(bursts.samples, keys)
        arrived.append(replace(bursts, samples=symbols, genie=genie))
    return list(map(Outcome, receive(replace(frame, batches=arrived))))


def _later(key: BurstKey, samples: int, turns: int) -> BurstKey:
    """Soundings are burst 0, and each of a message's has a turn, and so noise, of its own."""
    return replace(key, start=key.start + samples, attempt=(key.attempt + turns) % SOUNDING_TURNS)


def _silence(
    channel: Emulator | BinaryChannel, keys: list[BurstKey], follow_up: FollowUp, radio: RadioConfig
) -> Array:
    """What rx hears in each item's gaps, end to end."""
    gaps = []
    for turn, (symbols, end) in enumerate(zip(follow_up.gaps, follow_up.starts(radio), strict=True)):
        count = symbols * radio.ofdm.symbol_samples
        own = [replace(_later(key, end - count, turn), number=SILENCE) for key in keys]
        gaps.append(channel.carry(np.zeros((len(keys), radio.num_tx, count), np.complex64), own)[..., :count])
    return np.concatenate(gaps, axis=2)


def _emulated(spec: ChannelSpec, radio: RadioConfig, seed: int) -> Emulator | BinaryChannel:
    return Emulator(spec, radio, seed) if spec.has_waveform else BinaryChannel(spec, seed)


def _through_flowgraph(request: Propagation, receive: Receive) -> list[Outcome]:
    """Each batch is one burst, since each comes back on its own timing. Nothing is known of the channel."""
    frame, spec, radio = request.frame, request.channel, request.frame.link.radio
    erased = [key.is_erased(request.seed, spec.packet_loss) for (key,) in request.keys]
    plan_ids = [marking.plan_id for (marking,) in request.markings or ()] or [0] * len(erased)
    returned = external.carry_bursts(frame.batches, plan_ids, erased, spec, radio)
    receptions = receive(replace(frame, batches=[each.burst for each in returned]))
    return [
        Outcome(
            reception,
            spectrum_db=_spectra(each.burst.samples, radio) if frame.probe else None,
            recorded=each.recorded if request.markings else None,
        )
        for reception, each in zip(receptions, returned, strict=True)
    ]


def _spectra(samples: Array, radio: RadioConfig) -> Array:
    return np.array([spectrum_db(burst, radio.ofdm.size) for burst in samples], np.float32)


def _behind_markers(
    channel: Emulator, arrived: Array, keys: list[BurstKey], markings: list[Marking]
) -> Array:
    """Each burst behind a marker that met the same channel just before it, with other noise."""
    radio, marker = channel.radio, marker_of(channel.radio)
    num_blocks = arrived.shape[2] // radio.block_samples
    sent = np.array([marker.samples(Header(num_blocks, each.order, each.plan_id)) for each in markings])
    marker_keys = [key.of_marker(each.start) for key, each in zip(keys, markings, strict=True)]
    markers = channel.carry(sent, marker_keys)[..., : marker.length]
    if radio.csi != "none" and not (channel.impairments or channel.spec.doppler_hz):
        # Nothing has changed since the live sounding, so it ends the marker, and a replay decodes as rx did.
        soundings = np.repeat(medium_for(radio).sounding()[0][None], len(keys), axis=0)
        live = channel.carry(soundings, [BurstKey(key.item, key.message) for key in keys])
        markers[..., -live.shape[2] :] = live
    return np.concatenate([markers, arrived], axis=2)
