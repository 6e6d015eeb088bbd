"""The medium of OFDM bursts: sounding, modulation, and equalising at rx."""

from collections.abc import Iterator

import numpy as np

from semlink.arrays import Array, groups
from semlink.errors import InvalidInputError
from semlink.link import modem
from semlink.link.bursts import read_samples
from semlink.link.config import LinkConfig
from semlink.link.csi import REPORT_BITS, ChannelState, SoundingRecord, make_reports
from semlink.link.ledger import Ledger, Outgoing, Overhead
from semlink.link.slots import Observation
from semlink.phy import estimation, sync
from semlink.phy.estimation import Statistics
from semlink.phy.ofdm import NUM_SUBCARRIERS, SYMBOL_SAMPLES
from semlink.wire.blobs import read_array
from semlink.wire.frames import Arrival, Burst


class WaveformMedium:
    def __init__(self, link: LinkConfig) -> None:
        self.link = link

    def sounding(self) -> tuple[Burst, Overhead]:
        symbols = 2 * self.link.num_tx
        burst = Burst(samples=modem.sounding_samples(self.link.num_tx).tobytes())
        return burst, Overhead(symbols * NUM_SUBCARRIERS, symbols * SYMBOL_SAMPLES, REPORT_BITS)

    def measure(self, soundings: list[Burst]) -> list[Arrival]:
        link = self.link
        if any(len(b.samples or b"") != 16 * link.num_rx * link.num_tx * SYMBOL_SAMPLES for b in soundings):
            raise InvalidInputError("a sounding is the preamble and one all-pilot symbol for each antenna")
        measured = modem.measure_sounding(self._samples(soundings), link.num_tx)
        if link.csi == "perfect":
            response, statistics = self._genie(soundings, 1)
        else:
            statistics = estimation.measure_statistics(measured)
            response = estimation.full_band_lmmse(measured, statistics).response
        gain = (response.real**2 + response.imag**2).sum(axis=(1, 2, 3))
        reports = [
            report.tobytes() for report in make_reports(gain / (link.num_tx * statistics.noise[:, None]))
        ]
        records = map(SoundingRecord, reports, statistics.noise, statistics.tap_powers)
        return [Arrival(report=record.report, context=record.to_bytes()) for record in records]

    def read_report(self, report: bytes | None) -> ChannelState:
        return ChannelState.from_report(report, self.link)

    def modulate(self, outgoing: list[tuple[Ledger, Outgoing]]) -> list[Burst]:
        bursts = {}
        for (_, depth), positions in groups((len(s.symbols), s.plan.depth) for _, s in outgoing).items():
            batch = [outgoing[position] for position in positions]
            slots = np.stack([sent.symbols for _, sent in batch])
            subcarriers = np.stack([ledger.state.subcarriers for ledger, _ in batch])
            waveforms = modem.modulate(slots, subcarriers, depth, self.link)
            for position, (ledger, sent), samples in zip(positions, batch, waveforms, strict=True):
                bursts[position] = Burst(samples=samples.tobytes(), plan=sent.plan, context=ledger.context)
        return [bursts[position] for position in range(len(outgoing))]

    def overhead(self, burst: Burst) -> Overhead:
        link = self.link
        symbols = len(burst.samples or b"") // (8 * link.num_tx * SYMBOL_SAMPLES)
        pilot_uses = link.num_tx * NUM_SUBCARRIERS + (symbols - link.num_tx) * link.num_pilots
        return Overhead(pilot_uses, symbols * SYMBOL_SAMPLES)

    def observe(self, bursts: list[Burst]) -> Iterator[tuple[int, Observation, Array]]:
        """Bursts of one shape are equalised together."""
        link = self.link
        for (_, depth), positions in groups((len(b.samples or b""), b.plan.depth) for b in bursts).items():
            batch = [bursts[position] for position in positions]
            samples = self._samples(batch)
            num_symbols = samples.shape[2] // SYMBOL_SAMPLES - link.num_tx
            if num_symbols % depth or depth % link.num_tx:
                raise InvalidInputError("a burst's length does not fit its plan's depth")
            statistics, truth = None, None
            if link.csi == "none":
                states = [self.read_report(None)] * len(batch)
            else:
                records = [SoundingRecord.from_bytes(burst.context or b"") for burst in batch]
                states = [self.read_report(record.report) for record in records]
                if link.csi == "perfect":
                    truth, statistics = self._genie(batch, num_symbols // link.num_tx)
                elif not link.sync:
                    noise = np.array([record.noise for record in records], np.float32)
                    statistics = Statistics(noise, np.stack([record.tap_powers for record in records]))
            subcarriers = np.stack([state.subcarriers for state in states])
            slots = modem.demodulate(samples, subcarriers, depth, link, statistics, truth)
            for item, position in enumerate(positions):
                observation = Observation(slots.symbols[item], slots.snr[item], states[item])
                yield position, observation, slots.response[item]

    def _samples(self, bursts: list[Burst]) -> Array:
        samples = [read_samples(burst, self.link.num_rx, self.link) for burst in bursts]
        if self.link.sync:
            samples = [sync.shift_frequency(burst, -sync.estimate_offset(burst)) for burst in samples]
        return np.stack(samples)

    def _genie(self, bursts: list[Burst], blocks: int) -> tuple[Array, Statistics]:
        """The true responses and noise under csi=perfect."""
        link = self.link
        shape = (link.num_rx, link.num_tx, -1, NUM_SUBCARRIERS)
        truth = np.empty((len(bursts), link.num_rx, link.num_tx, blocks, NUM_SUBCARRIERS), np.complex64)
        noise = np.empty(len(bursts), np.float32)
        for item, burst in enumerate(bursts):
            if burst.genie is None:
                raise InvalidInputError("under csi=perfect, each burst must bring the true channel")
            response = read_array(burst.genie.response, "<c8", "the true response")
            if response.size not in (truth[0].size, truth[0].size // blocks):
                raise InvalidInputError("the true response has the wrong length")
            truth[item] = response.reshape(shape)
            noise[item] = max(burst.genie.noise_variance / link.num_tx, 1 / estimation.MAX_SNR)
        return truth, Statistics(noise, np.zeros((len(bursts), NUM_SUBCARRIERS), np.float32))
