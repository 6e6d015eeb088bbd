"""`channel=external`: bursts go to a flowgraph over ZeroMQ, and come back as whatever it makes of them.

The flowgraph sees one plain stream of cf32 samples each way, so it may delay, resample or radiate them. Each burst
goes out behind a marker, by which it is found again.
"""

import math
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import numpy as np
import zmq

from semlink.capture.baseband import Baseband, Tuning
from semlink.capture.bursts import Found, marked_bursts
from semlink.capture.dataset import SigmfDataset
from semlink.capture.marker import ORDERS, marker_of
from semlink.channel.spec import ChannelSpec
from semlink.core.arrays import Array
from semlink.core.cancellation import stop_if_abandoned
from semlink.core.settings import Settings, current_settings
from semlink.errors import InvalidInputError, PeerError
from semlink.link.bursts import Bursts, RxState
from semlink.link.framing.plan import Plan
from semlink.phy.ofdm import Ofdm
from semlink.radio.config import RadioConfig

SAMPLE_BYTES = 8
MESSAGE_SAMPLES = 1 << 15
LEAD_SAMPLES, GAP_SAMPLES, FLUSH_SAMPLES = 1024, 512, 8192
"""Silence before the bursts, after each, and after all: that pushes the last through the flowgraph's filters."""
LATENCY_S, LATENCY_SAMPLES = 1.0, 1 << 24
"""Once as many samples are back as went out, a burst that is still not among them is awaited this long, at most."""
POLL_S = 0.05
GUARD_SHARE = 0.15
"""Of the band, at each edge. GNU Radio's resampler is clean to about 0.35 of the sample rate."""
_turn = threading.Lock()


@dataclass(frozen=True)
class Returned:
    burst: Bursts
    """Cut out for rx. It is silent if its marker was not found."""
    recorded: Array
    """Its marker and itself, as the flowgraph gave them."""


def default_fields(ofdm: Ofdm) -> dict[str, int]:
    """Guards, for a numerology that has none. Real filters alias the band's edges in a way that no sounding shows."""
    return {} if any(ofdm.guards) else {"guard_subcarriers": int(GUARD_SHARE * ofdm.size)}


def check(spec: ChannelSpec, link: RadioConfig) -> None:
    """Refuse what only the emulator can do."""
    unwanted = link.idealisations() + [f"the impairment {name[:64]}" for name in spec.impairments]
    if unwanted := unwanted + ["a second antenna"] * link.has_several_antennas:
        raise InvalidInputError(f"{unwanted[0]} cannot be used with channel=external")


def carry_soundings(sounding: Array, count: int, spec: ChannelSpec, link: RadioConfig) -> Array:
    """The [1, n] sounding, so many times: [burst, 1, n] as they came back."""
    bursts = [Bursts(sounding[None], [Plan()], RxState([b""]), [[]])] * count
    returned = carry_bursts(bursts, [0] * count, [False] * count, spec, link)
    return np.concatenate([each.burst.samples[..., : sounding.shape[1]] for each in returned])


def carry_bursts(
    bursts: list[Bursts], plan_ids: list[int], erased: list[bool], spec: ChannelSpec, link: RadioConfig
) -> list[Returned]:
    """Pass batches of one burst through the flowgraph. A random order number tells them from any that came before."""
    check(spec, link)
    marker, first = marker_of(link), secrets.randbelow(ORDERS)
    names = [((first + n) % ORDERS, plan_id) for n, plan_id in enumerate(plan_ids)]
    parts = [np.zeros(LEAD_SAMPLES)]
    for burst, name, silent in zip(bursts, names, erased, strict=True):
        (samples,) = burst.samples
        parts += [marker.before(samples, *name)[0], samples[0] * (not silent), np.zeros(GAP_SAMPLES)]
    with _flowgraph(current_settings()) as flowgraph:
        found = _listen(flowgraph, flowgraph.send(np.concatenate(parts, dtype="<c8").tobytes()), names, link)
    return [_returned(burst, found.get(name), link) for burst, name in zip(bursts, names, strict=True)]


def _listen(
    flowgraph: "_Flowgraph", num_samples: int, names: list[tuple[int, int]], link: RadioConfig
) -> dict[tuple[int, int], Found]:
    """Read until every burst is back whole, or is overdue."""
    flowgraph.read_at_least(num_samples)
    found: dict[tuple[int, int], Found] = {}
    marker, begin, waited_s = marker_of(link), 0, 0.0
    while True:
        baseband = flowgraph.baseband()
        searched = baseband.length - 2 * marker.length
        for each in marked_bursts(baseband, link, begin):
            name = each.header and (each.header.order, each.header.plan_id)
            if each.start + marker.length + each.num_samples(link) + GAP_SAMPLES // 2 > baseband.length:
                searched = min(searched, math.floor(each.start) - marker.chirp_length)
            elif name and name in names:
                found[name] = each
        if (
            len(found) == len(names)
            or waited_s >= LATENCY_S
            or baseband.length > num_samples + LATENCY_SAMPLES
        ):
            return found
        # Each wait is twice the last, so that a radio's endless stream is copied only a few times.
        begin, pause_s = max(begin, searched), max(waited_s, POLL_S)
        flowgraph.read_for(pause_s, num_samples + LATENCY_SAMPLES)
        waited_s += pause_s


def _returned(burst: Bursts, found: Found | None, link: RadioConfig) -> Returned:
    length = marker_of(link).length + burst.samples.shape[2] + GAP_SAMPLES
    if found is None:
        return Returned(
            replace(burst, samples=np.zeros_like(burst.samples)), np.zeros((1, 1, length), np.complex64)
        )
    raw = found.lock.baseband.read(round(found.start) - GAP_SAMPLES // 2, length, Tuning())
    return Returned(found.fill(burst, link), raw.astype(np.complex64)[None])


class _Flowgraph:
    def __init__(self, sink: zmq.Socket, source: zmq.Socket, timeout_s: float) -> None:
        self._sink, self._source, self._timeout_s = sink, source, timeout_s
        self._received = bytearray()

    def send(self, samples: bytes) -> int:
        """Queue them, and return how many there are."""
        content, step = (
            memoryview(samples + bytes(SAMPLE_BYTES * FLUSH_SAMPLES)),
            SAMPLE_BYTES * MESSAGE_SAMPLES,
        )
        if not self._sink.poll(round(1000 * self._timeout_s), zmq.POLLOUT):
            raise PeerError(
                f"no flowgraph connected to SEMLINK_EXTERNAL_SEND within {self._timeout_s:g} s; check that it runs"
            )
        for first in range(0, len(content), step):
            with suppress(zmq.Again):  # it has gone, which reading will show
                self._sink.send(content[first : first + step], zmq.NOBLOCK)
        return len(samples) // SAMPLE_BYTES

    def read_at_least(self, count: int) -> None:
        last_heard = time.monotonic()
        while (have := len(self._received) // SAMPLE_BYTES) < count:
            if self._read(POLL_S):
                last_heard = time.monotonic()
            elif time.monotonic() > last_heard + self._timeout_s:
                raise PeerError(
                    f"the external flowgraph gave back {have:,} of {count:,} samples, and then nothing for "
                    f"{self._timeout_s:g} s; check that its sink is at SEMLINK_EXTERNAL_RECEIVE, and that it "
                    "keeps the sample rate"
                )
        self.read_for(0, count + FLUSH_SAMPLES)

    def read_for(self, seconds: float, limit: int) -> None:
        """For this long, and then whatever is waiting, until there are more than `limit` samples in all."""
        deadline = time.monotonic() + seconds
        while len(self._received) <= SAMPLE_BYTES * limit:
            left = max(deadline - time.monotonic(), 0)
            if not self._read(min(left, POLL_S)) and not left:
                return

    def baseband(self) -> Baseband:
        return Baseband(SigmfDataset.of_bytes(bytes(self._received)))

    def _read(self, seconds: float) -> bool:
        stop_if_abandoned()
        if not self._source.poll(round(1000 * seconds)):
            return False
        message = self._source.recv()
        if len(message) % SAMPLE_BYTES or not np.isfinite(np.frombuffer(message, "<f4")).all():
            raise PeerError(
                "the external flowgraph must give finite complex float32 samples, with Pass Tags off"
            )
        self._received += message
        return bool(message)


@contextmanager
def _flowgraph(settings: Settings) -> Iterator[_Flowgraph]:
    """The sending end of each stream binds, as GNU Radio's blocks expect. Only one exchange at a time can."""
    if not (settings.external_send and settings.external_receive):
        raise InvalidInputError(
            "channel=external needs the flowgraph's addresses, in the settings SEMLINK_EXTERNAL_SEND and "
            "SEMLINK_EXTERNAL_RECEIVE of the channel service"
        )
    with _turn, zmq.Context() as context:
        stop_if_abandoned()
        context.setsockopt(zmq.LINGER, 0)
        context.setsockopt(zmq.SNDHWM, 0)
        context.setsockopt(zmq.MAXMSGSIZE, SAMPLE_BYTES * LATENCY_SAMPLES)
        with context.socket(zmq.PUSH) as sink, context.socket(zmq.PULL) as source:
            _bind(sink, settings.external_send, settings.peer_timeout_s)
            source.connect(settings.external_receive)
            yield _Flowgraph(sink, source, settings.external_timeout_s)


def _bind(sink: zmq.Socket, address: str, patience_s: float) -> None:
    """Another of this machine's processes may have the address for its own exchange."""
    deadline = time.monotonic() + patience_s
    while True:
        try:
            sink.bind(address)
            return
        except zmq.ZMQError as error:
            if error.errno != zmq.EADDRINUSE or time.monotonic() > deadline:
                raise PeerError(
                    f"cannot listen at SEMLINK_EXTERNAL_SEND: {zmq.strerror(error.errno or 0)}"
                ) from error
        stop_if_abandoned()
        time.sleep(POLL_S)
