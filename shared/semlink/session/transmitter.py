"""tx's end of the link: sounds the channel, and sends bursts in frames of bounded size."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Literal, Protocol

import numpy as np

from semlink.capture.marker import marker_of, plan_id
from semlink.errors import InvalidInputError
from semlink.link.bursts import burst_bytes
from semlink.link.frames import (
    MAX_FRAME_BYTES,
    Arrival,
    Assembled,
    Assembly,
    Burst,
    BurstKey,
    Frame,
    Propagation,
    Reception,
)
from semlink.link.ledger import Ledger, Outgoing
from semlink.link.medium import medium_for
from semlink.session.setup import Setup

FRAME_BYTES = 4 << 20
FRAME_BURSTS = 1024
MAX_RECORDED_SAMPLES = MAX_FRAME_BYTES // 8
"""Over all antennas, without the markers."""
MARKER_SHARE = 3
"""The markers may take this many times as much."""


class Route(Protocol):
    """The way to the channel and rx: in this process, or over HTTP."""

    def propagate(self, request: Propagation) -> Reception: ...

    def assemble(self, assembly: Assembly) -> Assembled: ...


class Sender:
    """Carries one batch of transmissions. `items` key their fading and noise."""

    def __init__(self, setup: Setup, route: Route, items: Sequence[int], frame_id: str) -> None:
        self.setup = setup
        self.link = setup.link
        """The setup's link, to which the size of the batch's pictures is added once they are read."""
        self.route = route
        self.frame_id = frame_id
        self.ledgers = [Ledger(item) for item in items]
        self.timing_ms: dict[str, float] = defaultdict(float)
        self._medium = medium_for(setup.link)

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.timing_ms[stage] += 1000 * (time.perf_counter() - start)

    def sound(self) -> None:
        """Give each ledger its channel state, from a sounding unless csi=none."""
        if self.link.csi == "none":
            for ledger in self.ledgers:
                ledger.state = self._medium.read_report(None)
            return
        burst, overhead = self._medium.sounding()
        keys = [BurstKey(item=ledger.item) for ledger in self.ledgers]
        with self.timed("sounding"):
            arrivals = self._propagate("sounding", [burst] * len(keys), keys)
        for ledger, arrival in zip(self.ledgers, arrivals, strict=True):
            ledger.state, ledger.capacity = self._medium.read_report(arrival.report), arrival.capacity
            ledger.context = None if ledger.state.assumed else arrival.context
            ledger.charge_overhead(replace(overhead, feedback_bits=ledger.state.report_bits))
            ledger.rounds = 1

    def send(self, outgoing: list[tuple[Ledger, Outgoing]]) -> list[Arrival]:
        """One round: send the bursts, and return rx's answer to each."""
        with self.timed("modulation"):
            outgoing = [(ledger, _under_shared_plan(ledger, sent)) for ledger, sent in outgoing]
            bursts = [
                burst.model_copy(update={"held": sent.held}) if sent.held else burst
                for (_, sent), burst in zip(outgoing, self._medium.modulate(outgoing), strict=True)
            ]
            keys = [
                ledger.charge_burst(sent, self._medium.overhead(burst))
                for (ledger, sent), burst in zip(outgoing, bursts, strict=True)
            ]
        if self.setup.record:
            for ledger, _ in outgoing:
                self.check_recordable(ledger.cost.samples, len(ledger.recording) + len(outgoing))
            keys = [
                key.model_copy(update={"plan_id": plan_id(self.link, burst)})
                for key, burst in zip(keys, bursts, strict=True)
            ]
        with self.timed("channel_and_rx"):
            arrivals = self._propagate("data", bursts, keys)
        for (ledger, sent), burst, key, arrival in zip(outgoing, bursts, keys, arrivals, strict=True):
            ledger.note_arrival(sent, burst, key, arrival)
            if self.setup.record:
                ledger.recording.append((burst, arrival))
        return arrivals

    def check_recordable(self, num_samples: int, num_bursts: int = 1) -> None:
        """Refuse a recording of so many samples an antenna, before it is made, if a reply could not hold it."""
        limit = MAX_RECORDED_SAMPLES // max(self.link.num_tx, self.link.num_rx)
        if num_bursts > (most := MARKER_SHARE * limit // marker_of(self.link).length):
            raise InvalidInputError(
                f"record=true holds up to {most:,} bursts, and this transmission takes at least {num_bursts:,}; "
                "send less, or with code=auto, under which packets share bursts"
            )
        if num_samples > limit:
            raise InvalidInputError(
                f"record=true holds up to {limit:,} samples, and this transmission takes at least {num_samples:,}; "
                "send less, or at a higher rate"
            )

    def _propagate(
        self, kind: Literal["sounding", "data"], bursts: list[Burst], keys: list[BurstKey]
    ) -> list[Arrival]:
        setup = self.setup
        arrivals: list[Arrival] = []
        while (start := len(arrivals)) < len(bursts):
            sizes = np.cumsum([burst_bytes(burst) for burst in bursts[start : start + FRAME_BURSTS]])
            part = slice(start, start + max(1, int(np.searchsorted(sizes, FRAME_BYTES))))
            frame = Frame(id=self.frame_id, kind=kind, link=self.link, bursts=bursts[part], probe=setup.probe)
            request = Propagation(
                channel=setup.channel, seed=setup.seed, keys=keys[part], frame=frame, record=setup.record
            )
            arrivals += self.route.propagate(request).arrivals
        return arrivals


def _under_shared_plan(ledger: Ledger, sent: Outgoing) -> Outgoing:
    return sent.under(ledger.shared_plan, len(ledger.state.subcarriers)) if ledger.shared_plan else sent
