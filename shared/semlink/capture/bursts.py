"""The bursts of a capture: by their markers or, in a recording of version 1, by their preambles."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from semlink.capture import search
from semlink.capture.baseband import Baseband, Tuning
from semlink.capture.lock import Lock, listening, lock_on, measure
from semlink.capture.marker import Header, Marker, marker_of, read_header
from semlink.capture.recordings import Sent
from semlink.core.arrays import Array
from semlink.core.config import Record
from semlink.link.bursts import Bursts
from semlink.link.csi import interfered, sounding
from semlink.link.csi.assessment import assess
from semlink.link.csi.measurements import write_measurements
from semlink.link.csi.state import ChannelState
from semlink.link.framing.plan import Plan
from semlink.link.ofdm import modem, streams
from semlink.link.ofdm.reception import Arrival
from semlink.phy import sync
from semlink.phy.batches import TINY, power
from semlink.radio.config import RadioConfig

MAX_SPACINGS = 16
MAX_BAND_SHARE = 0.2
"""The search covers frequency offsets up to both of these. The chirp loses this share of its length."""
SPARE_DELAYS = 4
"""A CFO shifts the chirp's peak. The training is sought that far from it, and so many resolvable delays more."""
CHIRP_SCORE, TRAINING_SCORE = 15.0, 25.0
"""Noise passes the first once in 3 million samples, and then the second once in a million times."""
FULL_SEARCH_ANTENNAS = 2
"""With more at tx, the training is tried only at a few delays: trying them all grows with the cube of their number."""
LONG_BURST = 4
"""A burst that is this many times as long as the training shows the clock better, and is left to follow it itself."""
FALSE_PREAMBLES = 1e-3
"""Without markers: the share of captures of noise alone that may pass for a burst."""
PREAMBLE_STEP = 0.5
"""Between the offsets, in spacings, at which a preamble is looked for."""
FOLLOWING_SCORE, FOLLOWING_RATIO = 15.0, 2
"""To correct the timing, a later preamble must score this, and so many times the score where it was due."""


@dataclass(frozen=True)
class Quality(Record):
    """What rx measured on a burst."""

    snr_db: float
    evm_db: float
    offset_spacings: float
    clock_offset_ppm: float


@dataclass(frozen=True)
class Found:
    """A burst, whose samples are read only when they are needed."""

    lock: Lock
    start: float
    """When its marker begins, or it does if it has none."""
    after: int
    """From the lock's known symbols to the burst."""
    header: Header | None
    """None if it was lost."""
    quality: Quality | None = None
    """Of the header."""
    measurements: Array | None = None
    """Of the marker's sounding."""

    def num_samples(self, link: RadioConfig) -> int:
        return self.header.num_blocks * link.block_samples if self.header else 0

    def missing(self, link: RadioConfig) -> int:
        return self.lock.baseband.missing(self.lock.start + self.after, self.num_samples(link))

    def fill(self, burst: Bursts, link: RadioConfig) -> Bursts:
        """A batch of one, with these samples. rx's state gains the marker's sounding, in place of an older one."""
        longest_tail = link.ofdm.symbol_samples - 1  # a fast clock stretches the burst into it
        samples = self.lock.read(self.after, self.num_samples(link), longest_tail)
        state = replace(burst.rx_state, measurements=self.measurements)
        return replace(burst, samples=samples[None], rx_state=state, interpolated=self.lock.interpolates)


def demodulate(
    samples: Array,
    measurements: Array | None,
    state: ChannelState,
    plan: Plan,
    link: RadioConfig,
    interpolated: bool,
) -> tuple[modem.Equalised, Quality]:
    """One burst's [rx, n] samples, equalised as a batch of one, and what that showed of the radio."""
    link = link.with_pilots(plan.lean_pilots)
    arrival = Arrival(samples[None], link, measurements, not plan.lean_pilots, interpolated)
    *_, (_, acquired) = arrival.acquired()
    slots = streams.equalise(acquired.grid, acquired.estimate, [state], [plan], link)
    snr = slots.snr.astype(float) + TINY
    at_antenna = snr.mean() / link.num_rx
    if link.multiplexes:  # a slot's SNR then depends on the precoder
        estimate = acquired.estimate
        at_antenna = (power(estimate.response) / (estimate.disturbance + TINY))[
            ..., link.ofdm.data
        ].mean() + TINY
    return slots, Quality(
        snr_db=10 * math.log10(at_antenna),
        evm_db=10 * math.log10((1 / snr).mean()),
        offset_spacings=float(acquired.cfo_spacings[0]),
        clock_offset_ppm=1e6 * float(acquired.sfo[0]),
    )


def find_bursts(baseband: Baseband, sent: Sent) -> Iterator[Found]:
    """In order, whatever in the baseband may be a burst of this recording."""
    link = listening(sent.link, baseband.dataset.num_channels)
    lengths = [count // link.block_samples for count in sent.unmarked]
    return _unmarked_bursts(baseband, link, lengths) if lengths else marked_bursts(baseband, link)


def marked_bursts(baseband: Baseband, link: RadioConfig, begin: int | None = None) -> Iterator[Found]:
    """In the order in which they lie, from the start or from `begin`."""
    marker, ofdm = marker_of(link), link.ofdm
    band = len(ofdm.used) / ofdm.size  # noise that fills only the used band scores higher by as much
    begin = -marker.chirp_length if begin is None else begin
    for match in search.matches(baseband, marker.chirp[None], CHIRP_SCORE / band, begin, baseband.length):
        max_cycles = min(MAX_SPACINGS / ofdm.size, MAX_BAND_SHARE * band)
        reach = math.ceil((max_cycles * marker.chirp_length + SPARE_DELAYS) / band)
        first = match.start + marker.training_start - reach
        count = marker.training_samples.shape[1] + 2 * reach
        samples = search.levelled(
            baseband.read(first, count, Tuning(match.swapped, dc=baseband.mean(first, count)))
        )
        known, delays = marker.training_samples, np.arange(0, 2 * reach + 1, max(int(0.5 / band), 1))
        if link.num_tx > FULL_SEARCH_ANTENNAS:
            delays = search.likely_delays(
                samples, known[0].reshape(-1, ofdm.symbol_samples), delays, max_cycles
            )
        delay, cycles, score = search.delay_and_offset(samples, known, delays, max_cycles)
        if score > TRAINING_SCORE / band * max(link.num_tx / 2, 1):  # noise scores on each antenna's training
            tuning = Tuning(match.swapped, cycles)
            readings = (
                _read(lock_on(baseband, first + each, tuning, marker.training, link), marker)
                for each in (delay, *_aliases(delay, link))
                if 0 <= each <= 2 * reach
            )
            best = next(readings)
            yield best if best.header else next((found for found in readings if found.header), best)


def _aliases(delay: int, link: RadioConfig) -> tuple[int, ...]:
    """Half a block off, the training fits as well if the antennas cancel in the other half, as at equal gains."""
    half = link.block_samples // 2
    return () if link.num_tx % 2 else (delay + half, delay - half)


def _read(lock: Lock, marker: Marker) -> Found:
    link, ofdm = marker.link, marker.ofdm
    samples = lock.read(marker.chirp_length - marker.training_start, marker.length - marker.chirp_length)
    last_blocks = samples[:, -sounding.SOUNDING_BLOCKS * link.block_samples :]
    heard = assess(measure(last_blocks, sounding.known_symbols(ofdm), link), link)
    table = write_measurements(heard.sounding)
    if interfered.shows_interference(heard.sounding.measured, heard.response, link)[0]:
        table = interfered.measurements(*interfered.assess_through(last_blocks, link), link)
    header = samples[:, : marker.training_start - marker.chirp_length]
    slots, quality = demodulate(header, table, marker.state, marker.plan, link, lock.interpolates)
    fields, after = read_header(slots.symbols[0], slots.snr[0]), marker.length - marker.training_start
    start, clock = lock.start - marker.training_start, lock.tuning.clock
    if fields and fields.num_blocks * link.block_samples > LONG_BURST * after:
        lock = replace(lock, start=lock.start + clock * after, tuning=replace(lock.tuning, clock=0))
    return Found(lock, start, after, fields, quality, table)


def _unmarked_bursts(baseband: Baseband, link: RadioConfig, lengths: list[int]) -> Iterator[Found]:
    """Bursts of these many blocks that follow one another, for each preamble that could be their first."""
    ofdm, known = link.ofdm, link.ofdm.preamble[None]
    preambles = ofdm.to_samples(sounding.spread(known, link.num_tx))
    offsets = np.arange(-sync.MAX_SPACINGS, sync.MAX_SPACINGS + PREAMBLE_STEP, PREAMBLE_STEP) / ofdm.size
    templates = np.vstack([sync.shift_frequency(preambles, cycles) for cycles in offsets])
    threshold = math.log(2 * len(templates) * (baseband.length + ofdm.prefix) / FALSE_PREAMBLES)
    last_start = baseband.length - sum(lengths) * link.block_samples + ofdm.symbol_samples
    for number, match in enumerate(
        search.matches(baseband, templates, threshold, -ofdm.prefix, baseband.length)
    ):
        if number and match.start > last_start:
            return
        lock = lock_on(
            baseband, match.start, Tuning(match.swapped, offsets[match.template // link.num_tx]), known, link
        )
        for order, num_blocks in enumerate(lengths):
            yield Found(lock, lock.start, 0, Header(num_blocks, order, order))
            lock = _following(
                replace(lock, start=lock.start + num_blocks * link.block_samples), preambles, link
            )


def _following(lock: Lock, preambles: Array, link: RadioConfig) -> Lock:
    """Follow the clock's drift to a preamble that is due. One that was erased leaves the lock as it is."""
    reach = link.ofdm.prefix // 2
    samples = lock.read(lock.lead - reach, 2 * reach + 1 + link.block_samples)
    scores = search.scores(samples, search.filters_for(preambles, samples.shape[1]), link.block_samples).max(
        axis=0
    )
    if scores.max() < max(FOLLOWING_SCORE, FOLLOWING_RATIO * scores[reach]):
        return lock
    start = lock.start + int(scores.argmax()) - reach
    return replace(
        lock_on(lock.baseband, start, lock.tuning, link.ofdm.preamble[None], link), tuning=lock.tuning
    )
