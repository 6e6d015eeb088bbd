"""The channel state that both ends work out from the CSI report."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np
import scipy.fft
from numba import njit

from semlink.core.arrays import Array
from semlink.errors import InvalidInputError
from semlink.link.csi import streams
from semlink.link.csi.outlook import Motion, Outlook
from semlink.link.csi.report import Reports
from semlink.phy.batches import item_mean, power
from semlink.phy.qam import MODULATIONS, SNR_GRID_DB, Modulation
from semlink.radio.config import RadioConfig

LEVELS_PER_DB = 16
"""Subcarriers' SNRs are rounded, so that rounding errors in the FFT cannot order them differently at each end."""
SNR_STEPS_PER_DB, CAPACITY_STEPS = 8, 64
"""For the same reason, with streams: the steps of the mean SNR, and of a subcarrier's capacity in a bit."""
TAP_ROUNDING = 1 / 6
"""The mean squared error of a complex tap that is rounded to whole steps: 1/12 each for I and Q."""
STILL_AND_CLEAN = Outlook()
ERASED_DB = -60.0
LEVELLING_ROUNDS = 4
_GOLDEN, _PLASTIC = 0.6180339887, 0.7548776662
"""The multiples of each, modulo 1, lie evenly and apart from the other's."""


@dataclass(frozen=True)
class ChannelState:
    """The reported channel of one transmission."""

    subcarriers: Array
    """The data subcarriers, in the order in which slots fill them."""
    snr_db: Array
    """The SNR of each of them or, with several streams, of each one's streams in turn."""
    mean_snr_db: float | None = None
    error_db: float = 0.0
    """One standard deviation of the error in the band's overall level."""
    moving: bool = False
    """The channel was seen to change. Without `motion`, the SNRs hold for `AGEING_SYMBOLS` after a preamble."""
    assumed: bool = False
    """There was no report, or a damaged one, so this is a flat channel at `assumed_snr_db`."""
    report_bits: int = 0
    scatter_db: Array | None = None
    """Where slots will not keep their subcarrier's SNR, as under motion or pulses of interference: a typical draw of
    how far they will lie from it, one for each subcarrier. Rates must allow for it, and loading cannot use it."""
    outlook: Outlook = STILL_AND_CLEAN
    on_plain_channel: bool = False
    """With waveform=none, nothing is estimated or distorted, and headers reach rx free."""
    may_be_in_outage: bool = False
    """On the plain channel: tx does not know this fade, which may lie below `snr_db`."""
    num_streams: int = 1
    """The slots of one channel use. They share its power, and `snr_db` allows for that."""
    multiplexes: bool = False
    """`snr_db` is that of streams, with the antennas' gain in it."""
    precoders: Array | None = None
    """[subcarrier, tx, stream], where it does so over OFDM."""
    typical_matrices: Array | None = None
    """Where the streams will interfere: draws of what they will meet, [draw, rx, stream], in units of the noise."""
    layer_powers: Array | None = None
    """Given if `snr_db` counts on successive cancellation, which works out only with these powers on the streams."""

    @property
    def motion(self) -> Motion | None:
        """rx's forecast. `snr_db` is then that of nearly the worst future, and `mean_snr_db` of a likely one."""
        return self.outlook.motion

    @property
    def fade_margin_db(self) -> float:
        """How far `snr_db` lies below that of a likely future."""
        return self.motion.fade_margin_db if self.motion else 0.0

    @property
    def interfered(self) -> bool:
        outlook = self.outlook
        return outlook.seems_jammed or outlook.erased > 0 or outlook.noise_db is not None

    @property
    def needs_survey(self) -> bool:
        """rx has seen signs of motion or interference, and has not measured them well."""
        return self.outlook.has_moved or self.outlook.seems_jammed or (self.moving and not self.motion)

    @cached_property
    def capacity(self) -> float:
        """In bits a slot, at even power."""
        return _capacity(self.snr_db)

    @property
    def likely_snr_db(self) -> Array:
        """The SNRs that a fair sample of the slots will meet."""
        return self.snr_db if self.scatter_db is None else self.snr_db + self.scatter_db

    @classmethod
    def from_levels(cls, snr_db: Array, mean_snr_db: float, link: RadioConfig) -> "ChannelState":
        """From the SNR of every subcarrier."""
        data = link.ofdm.data
        data = data[np.argsort(-snr_db[data], kind="stable")] if link.matching == "on" else data
        return cls(data, snr_db[data], mean_snr_db)

    @property
    def modulations(self) -> list[Modulation]:
        """Those that the medium can carry."""
        return list(MODULATIONS.values())

    def planned_snr_db(self, link: RadioConfig) -> float:
        """A slot's mean SNR as reported, or as assumed without a report."""
        if self.mean_snr_db is not None:
            return self.mean_snr_db
        return float(self.snr_db[0]) if self.multiplexes else link.assumed_snr_db

    def uses_of(self, num_slots: int) -> int:
        return -(-num_slots // self.num_streams)

    def subcarriers_in_turn(self, num_uses: int, depth: int) -> Array:
        """The position among `subcarriers` of each of a burst's channel uses."""
        return np.arange(num_uses) // depth % len(self.subcarriers)

    def slot_snr_db(self, num_slots: int, depth: int) -> Array:
        """In the medium's order."""
        in_turn = self.subcarriers_in_turn(self.uses_of(num_slots), depth)
        return self.snr_db.reshape(-1, self.num_streams).take(in_turn, axis=0).ravel()[:num_slots]

    def information(self, modulation: Modulation, margin_db: float) -> float:
        """The mean mutual information of a coded bit spread over the band, were the SNR `margin_db` lower."""
        return _mean_on_grid(_bit_information(modulation), self.likely_snr_db, float(margin_db), SNR_GRID_DB)


@njit(cache=True)
def _capacity(snr_db: Array) -> float:
    return np.log2(1 + np.exp(snr_db * (np.log(10) / 10))).mean()


@cache
def _bit_information(modulation: Modulation) -> Array:
    """The mean over a symbol's bits, on `SNR_GRID_DB`."""
    return modulation.information(SNR_GRID_DB).mean(axis=1)


@njit(cache=True)
def _mean_on_grid(table: Array, snr_db: Array, margin_db: float, grid_db: Array) -> float:
    """The mean of the table's entries nearest to each SNR less the margin."""
    total, scale = 0.0, 1 / (grid_db[1] - grid_db[0])
    for value in snr_db:
        total += table[min(max(int(np.rint((value - margin_db - grid_db[0]) * scale)), 0), len(table) - 1)]
    return total / len(snr_db)


def read_reports(
    reports: Sequence[bytes], link: RadioConfig, num_streams: int | None = None
) -> list[ChannelState]:
    """The channel that each CSI report describes. An empty or damaged report gives the assumed channel.

    `num_streams` is what tx has chosen already, if it has.
    """
    check_streams(num_streams, link)
    if link.multiplexes:
        return [_with_streams(report, link, num_streams) for report in reports]
    ofdm = link.ofdm
    read, intact = Reports.from_bytes(reports, link.num_rx * link.num_tx, ofdm.size)

    def assumed(report: bytes) -> ChannelState:
        flat = np.full(len(ofdm.data), link.assumed_snr_db, float)
        return ChannelState(ofdm.data.copy(), flat, assumed=True, report_bits=8 * len(report))

    if not intact.any():
        return list(map(assumed, reports))
    rounding = np.maximum((read.taps != 0).sum(axis=(1, 2)), 1) * TAP_ROUNDING
    gain = power(scipy.fft.fft(read.taps)).sum(axis=1) + rounding[:, None]
    aged = read.decorrelation[:, None]
    gain = expected = (1 - aged) * gain / item_mean(gain.take(ofdm.used, axis=1))[:, None] + aged
    mean_snr_db = read.mean_snr_db.copy()
    for item, outlook in read.outlooks.items():
        if outlook.noise_db is not None:
            gain = gain.copy() if gain is expected else gain
            gain[item] *= 10 ** (-outlook.noise_db / 10)
            mean_snr_db[item] += 10 * np.log10(gain[item, ofdm.used].mean())
    levels = np.rint(LEVELS_PER_DB * 10 * np.log10(gain.take(ofdm.data, axis=1))).astype(np.int16)
    if link.matching == "on":
        order = np.argsort(-levels, axis=1, kind="stable")
        subcarriers, levels = ofdm.data[order], levels[np.arange(len(levels))[:, None], order]
    else:
        subcarriers = np.broadcast_to(ofdm.data, levels.shape)
    snr_db = levels / LEVELS_PER_DB + read.mean_snr_db[:, None]
    fields = zip(mean_snr_db.tolist(), read.error_db.tolist(), read.moving.tolist(), strict=True)
    states = [
        ChannelState(subcarriers[item], snr_db[item], *reported, report_bits=8 * len(report))
        if intact[item]
        else assumed(report)
        for item, (report, reported) in enumerate(zip(reports, fields, strict=True))
    ]
    for item, outlook in read.outlooks.items():
        state = states[item]
        states[item] = _with_outlook(state, outlook, aged[item] / expected[item, state.subcarriers])
    return states


def check_streams(num_streams: int | None, link: RadioConfig) -> None:
    if (num_streams or 1) > link.max_streams:
        raise InvalidInputError("a burst's plan has more streams than the link")


def _with_outlook(state: ChannelState, outlook: Outlook, unknown: Array) -> ChannelState:
    """`unknown` is the share of each subcarrier's expected gain that will be a new, Rayleigh draw."""
    count, snr_db, scatter_db = len(state.snr_db), state.snr_db, np.zeros(len(state.snr_db))
    if motion := outlook.motion:
        turns = np.arange(count) + 0.5
        draws = np.sqrt(-np.log(turns * _GOLDEN % 1)) * np.exp(2j * np.pi * _PLASTIC * turns)
        scatter_db = 10 * np.log10(power(np.sqrt(1 - unknown) + np.sqrt(unknown) * draws))
        for _ in range(LEVELLING_ROUNDS):
            snr_db = snr_db + motion.likely_snr_db - motion.fade_margin_db - flat_snr_db(snr_db + scatter_db)
    return with_erasures(
        replace(state, snr_db=snr_db, scatter_db=scatter_db if motion else None, outlook=outlook)
    )


def with_erasures(state: ChannelState) -> ChannelState:
    """Pulses erase all the streams of an even share of the subcarriers."""
    count = len(state.subcarriers)
    if not (erased := int(np.ceil(state.outlook.erased * count))):
        return state
    scatter_db = np.zeros(len(state.snr_db)) if state.scatter_db is None else state.scatter_db.copy()
    scatter_db.reshape(count, -1)[(2 * np.arange(erased) + 1) * count // (2 * erased)] = ERASED_DB
    return replace(state, scatter_db=scatter_db)


@lru_cache(maxsize=32)
def _with_streams(report: bytes, link: RadioConfig, num_streams: int | None) -> ChannelState:
    """On the report's eigenmodes, or open loop if it is empty or damaged."""
    ofdm = link.ofdm
    read, intact = Reports.from_bytes([report], link.num_rx * link.num_tx, ofdm.size, for_streams=True)
    if not intact[0]:
        chosen = streams.choose_streams(
            lambda n: streams.open_loop(len(ofdm.data), n, link), link, num_streams
        )
        return ChannelState(ofdm.data, **stream_fields(chosen), assumed=True, report_bits=8 * len(report))
    outlook = read.outlooks.get(0, STILL_AND_CLEAN)
    channel, error_db = streams.ReportedChannel.of(read, link), float(read.error_db[0])
    chosen = streams.choose_streams(channel.streams, link, num_streams)
    mean_snr_db = round(SNR_STEPS_PER_DB * 10 * math.log10(chosen.snr.mean())) / SNR_STEPS_PER_DB
    if motion := outlook.motion:
        margin_db, error_db = channel.fade_margin_db(motion, error_db, chosen.snr.shape[1]), 0
        likely_db = 10 * math.log10(streams.flat_snr(chosen.likely_snr))
        outlook = replace(outlook, motion=Motion(motion.doppler, likely_db, margin_db))
        chosen = chosen._replace(snr=chosen.snr * 10 ** (-margin_db / 10))
    order = np.arange(len(ofdm.data))
    if link.matching == "on":
        order = np.argsort(-np.rint(CAPACITY_STEPS * np.log2(1 + chosen.snr).sum(axis=1)), kind="stable")
    state = ChannelState(
        ofdm.data[order],
        mean_snr_db=mean_snr_db,
        error_db=error_db,
        moving=bool(read.moving[0]),
        report_bits=8 * len(report),
        outlook=outlook,
        **stream_fields(chosen.in_order(order)),
    )
    return with_erasures(state)


def stream_fields(chosen: streams.Streams) -> dict[str, Any]:
    """Those of a `ChannelState`."""
    snr_db, scatter_db = (
        None if ratios is None else np.rint(LEVELS_PER_DB * 10 * np.log10(ratios.ravel())) / LEVELS_PER_DB
        for ratios in (chosen.snr, chosen.scatter)
    )
    return {
        "snr_db": snr_db,
        "scatter_db": scatter_db,
        "num_streams": chosen.snr.shape[1],
        "multiplexes": True,
        "precoders": chosen.precoders,
        "typical_matrices": chosen.matrices,
    }


def flat_snr_db(snr_db: Array) -> float:
    """That of a flat channel of the same capacity."""
    return float(10 * np.log10(streams.flat_snr(10 ** (snr_db.astype(float) / 10))))
