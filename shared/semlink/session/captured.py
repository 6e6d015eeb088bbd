"""A transmission from a capture. tx, which holds the file, finds the bursts; rx decodes them one at a time.

A transmitter may replay its recording. The first copy of each burst counts, and later ones only for what was lost.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Protocol

import numpy as np

from semlink.capture.baseband import Baseband
from semlink.capture.bursts import Found, Quality, find_bursts
from semlink.capture.files import CaptureFiles, unpacked
from semlink.capture.lock import listening
from semlink.capture.opening import CaptureFields, open_capture
from semlink.capture.recordings import Sent
from semlink.core.decoded import Decoded
from semlink.core.reply import CaptureReport, Reply
from semlink.link.bursts import MAX_FRAME_SAMPLES, Bursts, RxState
from semlink.link.framing.burst_header import MAX_GRANTS
from semlink.link.framing.readout import HeardPacket, SoftBits
from semlink.schemes.base.link_config import LinkConfig
from semlink.session import scoring
from semlink.session.ends import End, open_end
from semlink.session.messages import Assembly, Capture, Captured
from semlink.sources.source import Source

MAX_PLAYS = 8
"""How many plays of a replayed recording are tried."""
MAX_MISSING = 0.1
"""A burst that has no CRC is lost if the capture lacks more than this share of it, and more than its prefix."""
LOST_SNR_DB, LOST_DROP_DB = 6.0, 10.0
"""It is also lost if its SNR is below the first, and that much below its marker's: it is then not what was sent."""


class CaptureRoute(Protocol):
    def capture(self, capture: Capture) -> Captured: ...

    def assemble(self, assembly: Assembly) -> list[Decoded]: ...


def receive_capture(
    files: CaptureFiles,
    fields: CaptureFields,
    read_source: Callable[[LinkConfig], Source],
    route: CaptureRoute,
    reply_id: str,
) -> Reply:
    """Any parts of the source that are given only score the result."""
    with unpacked(files) as plain:
        sent, basebands = open_capture(plain, fields)
        end = open_end(sent.link, "tx")
        source = read_source(sent.link)
        scoring.check_scorable(end, source)
        reception = _Reception(sent, end, route)
        for baseband in basebands:
            reception.listen(baseband)
            if reception.heard:
                break
        return scoring.score_capture(
            reply_id, end, source, reception.result(), reception.report(), sent.num_streams
        )


@dataclass
class _Reception:
    sent: Sent
    end: End
    route: CaptureRoute
    heard: list[tuple[Found, Quality]] = field(default_factory=list)
    """The bursts that the result rests on."""
    packets: dict[int, HeardPacket] = field(default_factory=dict)
    decoded: Decoded | None = None
    stray: Found | None = None
    """The first marker that led to no burst."""

    def listen(self, baseband: Baseband) -> None:
        for bursts in islice(self._plays(baseband), MAX_PLAYS):
            if self._decode(sorted(bursts.items())):
                return

    def result(self) -> Decoded:
        if self.decoded is None and self.heard:
            (self.decoded,) = self.route.assemble(Assembly(self.sent.link, [list(self.packets.values())]))
        if self.decoded is not None:
            cut = any(self._is_cut(found) for found, _ in self.heard) and self.packets
            reason = "the capture lacks part of a burst" if cut else self._too_few_antennas()
            return replace(self.decoded, reason=reason or self.decoded.reason)
        if self.stray is None:
            return Decoded(reason="no preamble stands above the noise")
        if self.stray.header is None:
            return Decoded(reason="a marker was found, but its header could not be read")
        return Decoded(reason="the transmission in the capture was not sent with this metadata")

    def report(self) -> CaptureReport:
        if self.heard:
            heard = self.heard
        elif self.stray and self.stray.quality:
            heard = [(self.stray, self.stray.quality)]
        else:
            return CaptureReport()
        link, first = self.sent.link, heard[0][0]
        found, quality = max(heard, key=lambda pair: pair[0].num_samples(link) - pair[0].missing(link))
        baseband, tuning = found.lock.baseband, found.lock.tuning
        spacings = tuning.cycles * link.ofdm.size + quality.offset_spacings
        return CaptureReport(
            start_sample=baseband.dataset.index_at(first.start * baseband.oversampling),
            snr_db=quality.snr_db,
            evm_db=quality.evm_db,
            cfo_hz=spacings / link.ofdm.size * baseband.sample_rate_hz,
            cfo_spacings=spacings,
            clock_offset_ppm=quality.clock_offset_ppm + 1e6 * tuning.clock,
            iq_swapped=tuning.swapped,
            num_bursts=len(self.heard),
            missing_samples=sum(each.missing(link) for each, _ in self.heard),
        )

    def _plays(self, baseband: Baseband) -> Iterator[dict[int, Found]]:
        """The bursts by their order, up to each point at which one comes again."""
        link = listening(self.sent.link, baseband.dataset.num_channels)
        play: dict[int, Found] = {}
        for found in find_bursts(baseband, self.sent):
            header, samples = found.header, found.num_samples(link) * link.num_rx
            if not header or header.plan_id not in self.sent.plans or samples > MAX_FRAME_SAMPLES:
                self.stray = self.stray or found
                continue
            if header.order in play:
                yield play
                play = {}
            play[header.order] = found
        if play:
            yield play

    def _decode(self, play: list[tuple[int, Found]]) -> bool:
        """Whether nothing is left to be gained from another play."""
        link, held, heard = self.sent.link, dict[tuple[int, bool], SoftBits](), []
        for _, found in play:
            told = self.sent.plans[found.header.plan_id if found.header else 0]
            burst = Bursts(
                np.empty(0), [told.plan], RxState([told.report]), [list(held.values())[-MAX_GRANTS:]]
            )
            answer = self.route.capture(Capture(link, found.fill(burst, link), told.levels))
            if answer.readout.decoded is not None:
                return self._take_whole(found, answer.quality, answer.readout.decoded)
            heard.append((found, answer.quality))
            for packet in answer.readout.packets:
                if packet.intact:
                    held = {key: soft for key, soft in held.items() if soft.index != packet.index}
                if packet.index not in self.packets or not self.packets[packet.index].intact:
                    self.packets[packet.index], self.decoded = packet, None
            for soft in answer.readout.soft:  # a burst whose header was lost may pass for a short one
                held.pop(key := (soft.index, bool(soft.short)), None)
                held[key] = soft
        self.heard = self.heard or heard
        if not self.packets or not all(
            i in self.packets and self.packets[i].intact for i in range(len(self.packets))
        ):
            return False
        self.heard = max(heard, self.heard, key=len)
        return not scoring.lost_parts(self.end, self.result())

    def _take_whole(self, found: Found, quality: Quality, decoded: Decoded) -> bool:
        """A transmission of one burst has no CRC, and would make a class of anything."""
        link = self.sent.link
        missing, count = found.missing(link), found.num_samples(link)
        drop_db = found.quality.snr_db - quality.snr_db if found.quality else 0
        if missing > max(MAX_MISSING * count, link.ofdm.prefix):
            decoded = Decoded(reason=f"the capture lacks {missing:,} of the burst's {count:,} samples")
        elif quality.snr_db < LOST_SNR_DB and drop_db > LOST_DROP_DB:
            decoded = Decoded(
                reason=f"the burst is {drop_db:.0f} dB worse than its marker, as after dropped samples"
            )
        lost = bool(scoring.lost_parts(self.end, decoded))
        if not (lost and self.heard):
            self.decoded, self.heard = decoded, [(found, quality)]
        return not lost and not self._is_cut(found)

    def _too_few_antennas(self) -> str | None:
        count, streams = self.heard[0][0].lock.baseband.dataset.num_channels, self.sent.num_streams
        return (
            f"{streams} streams need as many antennas, and the capture has {count}"
            if count < streams
            else None
        )

    def _is_cut(self, found: Found) -> bool:
        return found.missing(self.sent.link) > self.sent.link.ofdm.prefix
