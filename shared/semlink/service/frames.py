"""The messages between the services as JSON, and the checks on those that come from another process."""

from functools import cache
from typing import Any, TypeVar

import numpy as np
from pydantic import TypeAdapter

from semlink.capture.recordings import check_recordable
from semlink.channel.spec import EXTERNAL, PLAIN_CHANNELS, ChannelSpec
from semlink.core.arrays import Array
from semlink.errors import InvalidInputError, PeerError, TooLargeError
from semlink.link.bursts import MAX_FRAME_SAMPLES, Bursts, check_samples
from semlink.link.medium import medium_for
from semlink.radio.config import RadioConfig
from semlink.session.messages import MAX_BURSTS, Frame, Propagation, Reception, SoundingFrame, SoundingRequest

T = TypeVar("T")
MAX_BODY_BYTES = 24 * MAX_FRAME_SAMPLES
"""Room for the largest frame in base64, with the true channel beside it."""


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def to_json(message: object, kind: Any = None) -> bytes:
    """`kind` is its type, which a list needs."""
    kind = kind or type(message)
    return _adapter(kind).dump_json(message, exclude_none=True)


def from_json(content: bytes, kind: type[T]) -> T:
    return _adapter(kind).validate_json(content)  # type: ignore[arg-type]


def check_sounding_request(request: SoundingRequest) -> None:
    _check_medium(request.channel, request.radio)
    count, radio, follow_up = len(request.keys), request.radio, request.follow_up
    sounding, repeats = medium_for(radio).sounding()[0], len(follow_up.gaps) if follow_up else 1
    _check_size([np.broadcast_to(0, (count * repeats, max(radio.num_tx, radio.num_rx), sounding.shape[1]))])
    if follow_up:
        follow_up.check(count, radio)
        _check_size(
            [np.broadcast_to(0, (count, max(radio.num_tx, radio.num_rx), follow_up.silent_samples(radio)))]
        )
        if request.channel.channel == EXTERNAL or (follow_up.is_survey and request.num_sounded):
            raise InvalidInputError(
                f"a follow-up cannot pass channel={EXTERNAL}, and a survey cannot be thin"
            )


def check_propagation(request: Propagation) -> None:
    """What the channel needs of it. rx checks the rest."""
    link, counts = request.frame.link, [len(bursts.samples) for bursts in request.frame.batches]
    _check_medium(request.channel, link)
    _check_size([bursts.samples for bursts in request.frame.batches])
    for bursts in request.frame.batches:
        check_samples(bursts.samples, _rows_sent(bursts, link), link)
    if link.medium == "waveform":
        shapes = (bursts.samples.shape for bursts in request.frame.batches)
        _check_size([np.broadcast_to(0, (count, link.num_rx, length)) for count, _, length in shapes])
    if counts != list(map(len, request.keys)) or counts != list(map(len, request.markings or request.keys)):
        raise InvalidInputError("there must be one key for each burst, and one marking if any")
    if request.markings and link.medium == "waveform":
        check_recordable(link, 0, sum(counts))
    if request.channel.channel == EXTERNAL and set(counts) != {1}:
        raise InvalidInputError(f"channel={EXTERNAL} takes batches of one burst")


def _rows_sent(bursts: Bursts, link: RadioConfig) -> int:
    """The plain channel takes streams, and precodes them itself."""
    return min(bursts.samples.shape[1], link.max_streams) if link.is_plain else link.num_tx


def check_sounding_frame(frame: SoundingFrame) -> None:
    _check_size([frame.soundings.samples])
    frame.soundings.check(frame.radio)


def check_frame(frame: Frame) -> None:
    _check_size([bursts.samples for bursts in frame.batches])
    for bursts in frame.batches:
        bursts.check(frame.link)


def check_receptions(receptions: list[Reception], frame: Frame) -> None:
    if [len(each.readouts) for each in receptions] != [len(bursts.samples) for bursts in frame.batches]:
        raise PeerError("rx did not answer for every burst")


def _check_medium(channel: ChannelSpec, radio: RadioConfig) -> None:
    if radio.medium != channel.medium:
        raise InvalidInputError(
            "the bsc takes frames of bits, waveform=none of symbols, and every other channel frames of samples"
        )
    if radio.is_plain and channel.channel not in PLAIN_CHANNELS:
        raise InvalidInputError(f"waveform=none has no channel={channel.channel}")


def _check_size(batches: list[Array]) -> None:
    if sum(samples.size for samples in batches) > MAX_FRAME_SAMPLES or sum(map(len, batches)) > MAX_BURSTS:
        raise TooLargeError(
            f"a frame holds at most {MAX_FRAME_SAMPLES:,} samples or bits, in {MAX_BURSTS:,} bursts"
        )
