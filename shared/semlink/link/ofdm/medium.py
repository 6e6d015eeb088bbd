"""The medium of OFDM bursts: sounding, modulation, and equalising at rx."""

from collections.abc import Iterator

import numpy as np

from semlink.core.arrays import Array, groups
from semlink.core.blobs import read_array
from semlink.errors import InvalidInputError
from semlink.link.bursts import check_depth, check_length, read_samples
from semlink.link.csi import sounding
from semlink.link.csi.measurements import LEVELS, Kept, read_measurements, write_measurements
from semlink.link.csi.state import ChannelState, read_reports
from semlink.link.frames import Arrival, Burst
from semlink.link.framing.slots import Observation
from semlink.link.ledger import Ledger, Outgoing, Overhead
from semlink.link.ofdm import acquisition, detection, modem
from semlink.phy.batches import per_item
from semlink.phy.estimation import Estimate
from semlink.phy.paths import MAX_SNR
from semlink.phy.tracking import residual_noise
from semlink.radio.config import RadioConfig

SOUNDING_BLOCKS = 2


class WaveformMedium:
    def __init__(self, link: RadioConfig) -> None:
        self.link = link
        self.ofdm = link.ofdm

    def sounding(self) -> tuple[Burst, Overhead]:
        symbols = SOUNDING_BLOCKS * self.link.num_tx
        burst = Burst(samples=sounding.sounding_samples(self.link).tobytes())
        return burst, Overhead(symbols * len(self.ofdm.used), symbols * self.ofdm.symbol_samples)

    def measure(self, soundings: list[Burst]) -> list[Arrival]:
        link, length = self.link, SOUNDING_BLOCKS * self.link.block_samples
        samples = [read_samples(burst, link.num_rx, link) for burst in soundings]
        if any(burst.shape[1] // link.block_samples != SOUNDING_BLOCKS for burst in samples):
            raise InvalidInputError("a sounding is the preamble and one all-pilot symbol for each antenna")
        stacked = np.stack([burst[:, :length] for burst in samples])
        heard = sounding.measure(stacked, sounding.known_symbols(self.ofdm), link)
        if link.csi == "perfect":
            truth, noise = self._genie(soundings, SOUNDING_BLOCKS)
            noise = residual_noise(
                heard.measured[..., 1:, self.ofdm.used], truth[..., -1:, self.ofdm.used], noise
            )
            reports, measurements = sounding.perfect_reports(heard, truth, noise, link), [b""] * len(samples)
        else:
            heard, reports = sounding.assess(heard, link)
            measurements = write_measurements(heard)
        kept = map(Kept, reports, measurements)
        return [Arrival(report=each.report, context=each.to_bytes()) for each in kept]

    def read_report(self, report: bytes | None) -> ChannelState:
        return read_reports([report or b""], self.link)[0]

    def modulate(self, outgoing: list[tuple[Ledger, Outgoing]]) -> list[Burst]:
        bursts = {}
        for (count, depth), positions in groups((len(s.symbols), s.plan.depth) for _, s in outgoing).items():
            check_length(count, depth, self.link)
            batch = [outgoing[position] for position in positions]
            slots = np.stack([sent.symbols for _, sent in batch])
            subcarriers = np.stack([ledger.state.subcarriers for ledger, _ in batch])
            waveforms = modem.modulate(slots, subcarriers, depth, self.link)
            for position, (ledger, sent), samples in zip(positions, batch, waveforms, strict=True):
                bursts[position] = Burst(samples=samples.tobytes(), plan=sent.plan, context=ledger.context)
        return [bursts[position] for position in range(len(outgoing))]

    def overhead(self, burst: Burst) -> Overhead:
        num_tx, ofdm = self.link.num_tx, self.ofdm
        symbols = len(burst.samples or b"") // (8 * self.link.block_samples)
        return Overhead(
            num_tx * len(ofdm.used) + (symbols - num_tx) * len(ofdm.pilots), symbols * ofdm.symbol_samples
        )

    def observe(self, bursts: list[Burst]) -> Iterator[tuple[int, Observation, Array]]:
        """Bursts of one shape are equalised together."""
        link = self.link
        contexts = [Kept.from_bytes(burst.context) if burst.context else None for burst in bursts]
        measurements = [kept.measurement if kept else b"" for kept in contexts]
        shapes = (
            (len(b.samples or b""), b.plan.depth, bool(m), b.interpolated)
            for b, m in zip(bursts, measurements, strict=True)
        )
        for (_, depth, sounded, interpolated), positions in groups(shapes).items():
            batch = [bursts[position] for position in positions]
            samples = np.stack([read_samples(burst, link.num_rx, link) for burst in batch])
            num_blocks = samples.shape[2] // link.block_samples
            check_depth(num_blocks, depth, link)
            if link.csi == "perfect":
                grid = self.ofdm.to_grid(samples)
                truth, noise = self._genie(batch, num_blocks)
                estimate = self._perfect(grid, truth, noise)
                first = estimate.response[:, :, :, 0]
                known = (SOUNDING_BLOCKS + 1) * len(self.ofdm.used) + num_blocks * len(self.ofdm.pilots)
                detected = detection.detect_known(truth, noise, known, link)
            else:
                heard = read_measurements([measurements[i] for i in positions], link) if sounded else None
                acquired = acquisition.acquire(samples, link, heard, interpolated=interpolated)
                grid, estimate, first = acquired.grid, acquired.estimate, self._as_received(acquired)
                pilots = acquisition.pilot_measurements(grid, link)[:, :, :, 1:]
                detected = detection.detect(acquired.start, pilots, acquired.offset_spacings, link)
            states = [self.state(contexts[position]) for position in positions]
            slots = modem.equalise(
                grid, estimate, np.stack([state.subcarriers for state in states]), depth, link
            )
            for item, position in enumerate(positions):
                observation = Observation(slots.symbols[item], slots.snr[item], states[item], detected[item])
                yield position, observation, first[item]

    def state(self, kept: Kept | None) -> ChannelState:
        """A burst without a context says that tx had no report, or a damaged one."""
        if kept and kept.kind == LEVELS:
            return ChannelState.from_levels(kept.report, self.link)
        return self.read_report(kept.report if kept else None)

    def _as_received(self, acquired: acquisition.Acquired) -> Array:
        """The first data block's response, with the phase that removing the offset took from it."""
        first = acquired.estimate.response[:, :, :, 0]
        middle = 1.5 * self.link.block_samples + self.ofdm.prefix / 2
        return first * per_item(
            np.exp(2j * np.pi * acquired.offset_spacings * middle / self.ofdm.size), first
        )

    def _perfect(self, grid: Array, truth: Array, noise: Array) -> Estimate:
        """The truth leaves out interference and distortion, so the known symbols are asked how much there is."""
        link, used, pilots = self.link, self.ofdm.used, self.ofdm.pilots
        noise = residual_noise(
            acquisition.preamble_measurements(grid, link)[..., used], truth[..., 0, used], noise
        )
        if not link.single_carrier:
            noise = residual_noise(acquisition.pilot_measurements(grid, link), truth[..., pilots], noise)
        return Estimate(truth[:, :, :, 1:] if truth.shape[3] > 1 else truth, noise[:, None, None])

    def _genie(self, bursts: list[Burst], blocks: int) -> tuple[Array, Array]:
        """The true responses [batch, rx, tx, blocks or 1, size] and noise [batch] under csi=perfect."""
        link, responses, noise = self.link, [], []
        one = link.num_rx * link.num_tx * self.ofdm.size
        for burst in bursts:
            if burst.genie is None:
                raise InvalidInputError("under csi=perfect, each burst must bring the true channel")
            response = read_array(burst.genie.response, "<c8", "the true response")
            if response.size not in (one, one * blocks):
                raise InvalidInputError("the true response has the wrong length")
            responses.append(response.reshape(link.num_rx, link.num_tx, -1, self.ofdm.size))
            noise.append(max(burst.genie.noise_variance / link.num_tx, 1 / MAX_SNR))
        return np.stack(np.broadcast_arrays(*responses)), np.array(noise, np.float32)
