"""Acquisition through interference. A clean batch is acquired at once, and each burst that is not, again by itself."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from semlink.core.arrays import Array
from semlink.link.csi import interfered
from semlink.link.csi.measurements import read_interference, read_measurements
from semlink.link.csi.sounding import Interference, Sounding, on_used
from semlink.link.ofdm import acquisition
from semlink.link.ofdm.acquisition import Acquired
from semlink.phy import blanking, interference
from semlink.phy.antennas import respread
from semlink.phy.batches import TINY, item_mean, power
from semlink.phy.estimation import Estimate
from semlink.radio.config import RadioConfig
from semlink.radio.signals import Genie

SPOILED_SOUNDING = 4.0
"""A sounding with this many times the preamble's noise is left out."""
LEAST_BRIDGED = 0.05
"""A pulse with less than this share of the signal's power misleads the channel estimate too little to redo it."""


@dataclass(frozen=True)
class Arrival:
    """A batch of bursts of one shape, and what rx knows of them."""

    samples: Array
    link: RadioConfig
    measurements: Array | None
    has_preamble: bool = True
    interpolated: bool = False
    genie: Genie | None = None

    def acquired(self) -> list[tuple[list[int], Acquired]]:
        """Items, and their acquisition. A later entry replaces what an earlier one says of its items."""
        table, link, everyone = self.measurements, self.link, list(range(len(self.samples)))
        heard = None if table is None else read_measurements(table, link)
        known = {} if table is None else read_interference(table, link)
        parts, unclean, misheard = [], set(known), set[int]()
        if len(known) < len(everyone):
            acquired = self._acquire(self.samples, slice(None), link, heard)
            parts.append((everyone, acquired))
            if not link.single_carrier:
                unclean.update(
                    np.flatnonzero(self._looks_jammed(acquired) | self._looks_pulsed(acquired)).tolist()
                )
                misheard.update(np.flatnonzero(self._outdoes(acquired, heard)).tolist())
        for item in sorted(unclean | misheard):
            own = None if heard is None or item in misheard - known.keys() else heard.of(np.array([item]))
            parts.append(([item], self._through(item, own, known.get(item))))
        return parts

    def _acquire(
        self,
        samples: Array,
        items: slice,
        link: RadioConfig,
        heard: Sounding | None,
        spoiled: Array | None = None,
    ) -> Acquired:
        if self.genie:
            truth, noise = self.genie.response[items], self.genie.noise(link.num_tx)[items]
            return acquisition.given(samples, link, truth, noise, spoiled)
        if spoiled is None and not self.has_preamble:
            spoiled = np.arange(samples.shape[2] // link.block_samples) == 0
        return acquisition.acquire(samples, link, heard, interpolated=self.interpolated, spoiled=spoiled)

    def _looks_jammed(self, acquired: Acquired) -> Array:
        if not self.has_preamble:
            return np.zeros(len(acquired.grid), bool)
        measured = acquisition.preamble_measurements(acquired.grid, self.link)[:, :, :, None]
        return interfered.shows_interference(measured, acquired.start.response, self.link)

    def _outdoes(self, acquired: Acquired, heard: Sounding | None) -> Array:
        """Whether the burst is so much cleaner than the sounding that a pulse must have hit that."""
        if heard is None or self.genie or not self.has_preamble:
            return np.zeros(len(acquired.grid), bool)
        limit = heard.statistics.noise / SPOILED_SOUNDING
        if (cleaner := _preamble_error(acquired) < limit).any():  # so is a preamble that only lacks the ISI
            cleaner &= np.median(_pilot_errors(acquired.pilots, acquired), axis=1) < limit
        return cleaner

    def _looks_pulsed(self, acquired: Acquired) -> Array:
        if acquired.pilots.shape[3] < interference.MIN_BLOCKS:
            return np.zeros(len(acquired.grid), bool)
        return np.count_nonzero(self._spoiled(self._errors(acquired, self.link), self.link), axis=1) > 0

    def _errors(self, acquired: Acquired, link: RadioConfig) -> Array:
        """[batch, blocks]: the mean squared error of each block's known symbols, the preamble's first."""
        pilots = acquisition.pilot_measurements(acquired.grid, link)[:, :, :, 1:]
        errors = _pilot_errors(pilots, acquired)
        first = _preamble_error(acquired) if self.has_preamble else errors[:, 0]
        return np.hstack([first[:, None], errors])

    def _spoiled(self, errors: Array, link: RadioConfig) -> Array:
        """An LS estimate passes through every pilot, and so leaves no error to judge by."""
        if link.estimator == "ls" and not self.genie:
            return np.zeros(errors.shape, bool)
        return interference.spoiled_blocks(errors, link.num_tx * len(link.ofdm.pilots))

    def _through(self, item: int, heard: Sounding | None, found: Interference | None) -> Acquired:
        """One burst: blank its pulses, leave out the spoiled subcarriers and blocks, and count the noise on each."""
        link, items = self.link, slice(item, item + 1)
        samples = self.samples[items]
        if found and found.pulses:
            samples = blanking.blanked(samples[0], found.pulses, link.ofdm)[None]
        if (
            found is None
            and self.has_preamble
            and self._looks_jammed(self._acquire(samples, items, link, heard))[0]
        ):
            found = interfered.measure_through(
                samples[..., : link.block_samples], link.ofdm.preamble[None], link
            )[1]
        view = interfered.avoiding(link, found) if found else link
        heard = heard and replace(heard, measured=heard.measured * view.ofdm.occupied)
        acquired = self._with_pulses(
            lambda spoiled: self._acquire(samples, items, view, heard, spoiled), view
        )
        if not found:
            return acquired
        disturbance = interfered.without_excess(acquired.estimate.disturbance, found, view) + found.excess
        return replace(acquired, estimate=replace(acquired.estimate, disturbance=disturbance))

    def _with_pulses(self, acquire: Callable[[Array | None], Acquired], link: RadioConfig) -> Acquired:
        """`acquire` takes the blocks whose known symbols it is to distrust."""
        acquired = acquire(None)
        errors = self._errors(acquired, link)[0]
        if not (spoiled := self._spoiled(errors[None], link)[0]).any():
            return acquired
        strong = spoiled & (
            errors > LEAST_BRIDGED * power(on_used(acquired.start.response, link.ofdm)).mean()
        )
        if strong.any():
            strong[0] |= not self.has_preamble
            acquired = acquire(strong)
            errors = self._errors(acquired, link)[0]
            spoiled = self._spoiled(errors[None], link)[0]
        excess = interference.excess_by_block(errors, spoiled, link.num_tx * len(link.ofdm.pilots))[1:]
        # The estimator's own figure holds the mean of what it saw, which the blocks now get one by one.
        seen = _pilot_errors(acquired.pilots, acquired).mean() + TINY
        steady = acquired.estimate.disturbance * np.float32(errors[~spoiled].mean() / seen)
        if link.multiplexes:
            by_symbol = _shared_among_symbols(excess, float(errors[~spoiled].mean()), acquired)
            return replace(
                acquired, estimate=Estimate(acquired.estimate.response, steady, by_symbol[None, :, None])
            )
        return replace(
            acquired, estimate=replace(acquired.estimate, disturbance=steady + excess[None, :, None])
        )


def _shared_among_symbols(excess: Array, floor: float, acquired: Acquired) -> Array:
    """One burst's interference by block, shared among each block's symbols as their pilots' errors are."""
    link, pilots = acquired.link, acquired.link.ofdm.pilots
    left = (
        acquisition.pilot_measurements(acquired.grid, link)[:, :, :, 1:]
        - acquired.estimate.response[..., pilots]
    )
    errors = power(respread(left, link.ofdm.pilot_symbol[pilots], link.num_tx)).mean(axis=(0, 1, 4))
    shares = np.maximum(errors / link.num_tx - floor, 0) + TINY
    return (excess[:, None] * (shares / shares.mean(axis=1, keepdims=True))).ravel()


def _preamble_error(acquired: Acquired) -> Array:
    left = acquisition.preamble_measurements(acquired.grid, acquired.link) - acquired.start.response
    return item_mean(power(on_used(left, acquired.link.ofdm)))


def _pilot_errors(pilots: Array, acquired: Acquired) -> Array:
    """[batch, blocks]. A pilot at half the sample rate is left out, as a clock offset aliases it."""
    ofdm = acquired.link.ofdm
    errors = power(pilots - acquired.estimate.response[..., ofdm.pilots])
    return (errors[..., ofdm.inner_pilots] if ofdm.inner_pilots.any() else errors).mean(axis=(1, 2, 4))
