"""The medium of OFDM bursts: sounding, modulation, and equalising at rx."""

from collections.abc import Sequence

import numpy as np

from semlink.core.arrays import Array
from semlink.errors import InvalidInputError
from semlink.link.bursts import MAX_FRAME_SAMPLES, Bursts, RxState
from semlink.link.csi import sounding
from semlink.link.csi.measurements import read_measurements, write_measurements
from semlink.link.csi.sounding import SOUNDING_BLOCKS
from semlink.link.csi.state import ChannelState, read_reports
from semlink.link.framing.slots import Observation
from semlink.link.ledger import Overhead
from semlink.link.ofdm import acquisition, detection, modem
from semlink.phy.batches import per_item
from semlink.phy.estimation import Estimate
from semlink.phy.paths import MAX_SNR
from semlink.phy.tracking import residual_noise
from semlink.radio.config import RadioConfig
from semlink.radio.signals import Genie


class OfdmMedium:
    def __init__(self, link: RadioConfig) -> None:
        self.link = link
        self.ofdm = link.ofdm

    def sounding(self) -> tuple[Array, Overhead]:
        symbols = SOUNDING_BLOCKS * self.link.block_symbols
        overhead = Overhead(symbols * len(self.ofdm.used), symbols * self.ofdm.symbol_samples)
        return sounding.sounding_samples(self.link), overhead

    def measure(self, soundings: Array, genie: Genie | None) -> RxState:
        link, used = self.link, self.ofdm.used
        if soundings.shape[2] // link.block_samples != SOUNDING_BLOCKS:
            raise InvalidInputError("a sounding is the preamble and one all-pilot symbol for each antenna")
        samples = np.ascontiguousarray(soundings[..., : SOUNDING_BLOCKS * link.block_samples])
        heard = sounding.measure(samples, sounding.known_symbols(self.ofdm), link)
        if genie and link.csi == "perfect":
            truth = genie.response
            noise = residual_noise(heard.measured[..., 1:, used], truth[..., -1:, used], self._noise(genie))
            return RxState(sounding.perfect_reports(heard, truth, noise, link))
        heard, reports = sounding.assess(heard, link)
        return RxState(reports, write_measurements(heard))

    def read_reports(self, reports: Sequence[bytes]) -> list[ChannelState]:
        return read_reports(reports, self.link)

    def burst_size(self, num_slots: int, depth: int) -> tuple[int, Overhead]:
        """Raises if the burst would not fit a frame, at tx or at rx."""
        link, ofdm = self.link, self.ofdm
        symbols = -(-num_slots // (len(ofdm.data) * depth)) * depth
        samples = (link.block_symbols + symbols) * ofdm.symbol_samples
        if (most := (samples + link.block_samples) * max(link.num_tx, link.num_rx)) > MAX_FRAME_SAMPLES:
            raise InvalidInputError(
                f"a burst of {num_slots:,} channel uses takes {most:,} samples with this numerology and these "
                f"antennas, and the limit is {MAX_FRAME_SAMPLES:,}; send less, or at a higher rate"
            )
        pilot_uses = link.block_symbols * len(ofdm.used) + symbols * len(ofdm.pilots)
        return symbols * len(ofdm.data), Overhead(pilot_uses, samples)

    def modulate(self, slots: Array, states: list[ChannelState], depth: int) -> Array:
        return modem.modulate(slots, np.array([state.subcarriers for state in states]), depth, self.link)

    def observe(self, bursts: Bursts) -> tuple[list[Observation], Array]:
        link, ofdm, samples = self.link, self.ofdm, bursts.samples
        if bursts.genie and link.csi == "perfect":
            grid, truth, noise = ofdm.to_grid(samples), bursts.genie.response, self._noise(bursts.genie)
            estimate = self._perfect(grid, truth, noise)
            first = estimate.response[:, :, :, 0]
            blocks = samples.shape[2] // link.block_samples
            known = (SOUNDING_BLOCKS + 1) * len(ofdm.used) + blocks * len(ofdm.pilots)
            detected = detection.detect_known(truth, noise, known, link)
        else:
            table = bursts.rx_state.measurements
            heard = None if table is None else read_measurements(table, link)
            acquired = acquisition.acquire(samples, link, heard, interpolated=bursts.interpolated)
            grid, estimate, first = acquired.grid, acquired.estimate, self._as_received(acquired)
            detected = detection.detect(acquired.start, acquired.pilots, acquired.cfo_spacings, link)
        states = self.read_reports(bursts.rx_state.reports)
        subcarriers = np.array([state.subcarriers for state in states])
        slots = modem.equalise(grid, estimate, subcarriers, bursts.depth, link)
        observations = list(map(Observation, slots.symbols, slots.snr, states, detected.tolist()))
        return observations, first[:, :, :, None]

    def _as_received(self, acquired: acquisition.Acquired) -> Array:
        """The first data block's response, with the CFO's phase rotation put back."""
        first, middle = acquired.estimate.response[:, :, :, 0], self.link.block_middle(1)
        return first * per_item(np.exp(2j * np.pi * acquired.cfo_spacings * middle / self.ofdm.size), first)

    def _perfect(self, grid: Array, truth: Array, noise: Array) -> Estimate:
        """The truth leaves out interference and distortion, so the known symbols are asked how much there is."""
        link, used, pilots = self.link, self.ofdm.used, self.ofdm.pilots
        noise = residual_noise(
            acquisition.preamble_measurements(grid, link)[..., used], truth[..., 0, used], noise
        )
        if not link.single_carrier:
            noise = residual_noise(acquisition.pilot_measurements(grid, link), truth[..., pilots], noise)
        return Estimate(truth[:, :, :, 1:] if truth.shape[3] > 1 else truth, noise[:, None, None])

    def _noise(self, genie: Genie) -> Array:
        """Of each burst, on the scale of a response from one antenna."""
        return np.full(
            len(genie.response), max(genie.noise_variance / self.link.num_tx, 1 / MAX_SNR), np.float32
        )
