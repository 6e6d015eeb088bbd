"""rx: from a frame to CSI reports, results or packets. It keeps nothing between frames."""

from collections.abc import Iterator

import numpy as np

from semlink.arrays import Array, groups
from semlink.errors import InvalidInputError
from semlink.link import modem
from semlink.link.bursts import check_size, read_bits, read_samples
from semlink.link.csi import BSC_SOUNDING_BITS, ChannelState, Context, make_reports
from semlink.link.slots import Observation
from semlink.options import LinkConfig
from semlink.phy import estimation, sync
from semlink.phy.estimation import Statistics
from semlink.phy.ofdm import CYCLIC_PREFIX, NUM_SUBCARRIERS, SYMBOL_SAMPLES
from semlink.phy.scrambling import pseudo_random_bits
from semlink.schemes import scheme_for
from semlink.wire.frames import (
    Arrival,
    Assembled,
    Assembly,
    Burst,
    Capture,
    Decoded,
    Frame,
    Reception,
    read_array,
)

CONSTELLATION_POINTS = 1024
MAX_LEAD = 1_000_000
"""How far into a recording rx looks for the first preamble, in samples."""


def receive(frame: Frame) -> Reception:
    check_size(frame)
    link, binary = frame.link, frame.link.medium == "bits"
    scheme = scheme_for(link)
    if frame.kind == "sounding":
        return Reception(
            arrivals=[*map(_count_flips, frame.bursts)] if binary else _sound(frame.bursts, link)
        )
    if binary:
        return Reception(arrivals=[scheme.receive(_observe_bits(b, link), b.plan) for b in frame.bursts])
    arrivals = {}
    for position, observation, response in _observe(frame.bursts, link, scheme.single_carrier):
        arrivals[position] = scheme.receive(observation, frame.bursts[position].plan).adding(
            estimate=response.tobytes(),
            constellation=observation.symbols[:CONSTELLATION_POINTS].tobytes() if frame.probe else None,
        )
    return Reception(arrivals=[arrivals[position] for position in range(len(arrivals))])


def assemble(assembly: Assembly) -> Assembled:
    scheme = scheme_for(assembly.link)
    return Assembled(results=[scheme.assemble(packets) for packets in assembly.messages])


def receive_capture(capture: Capture) -> Decoded:
    """Find the bursts by the first preamble, and decode them with their frequency offset removed."""
    link = capture.link.model_copy(
        update={"sync": True, "csi": capture.link.csi.replace("perfect", "estimated")}
    )
    samples = read_array(capture.samples, "<c8", "the recording")
    edges = np.cumsum([0, *(burst.num_samples for burst in capture.bursts)])
    spare = len(samples) // link.num_rx - edges[-1]
    if link.medium == "bits" or len(samples) % link.num_rx or spare < -CYCLIC_PREFIX:
        raise InvalidInputError(f"the recording must hold at least the {edges[-1]:,} samples that were sent")
    samples = samples.reshape(link.num_rx, -1)
    max_lead = min(max(spare, 0) + CYCLIC_PREFIX, MAX_LEAD)
    start = sync.find_preamble(samples, max_lead)
    padded = np.pad(samples, [(0, 0), (sync.EARLY, 3 * CYCLIC_PREFIX)])[:, start + sync.EARLY :]
    bursts = [
        Burst(samples=padded[:, begin:end].tobytes(), plan=burst.plan, context=burst.context)
        for burst, begin, end in zip(capture.bursts, edges, edges[1:], strict=False)
    ]
    arrivals = receive(Frame(id="recording", kind="data", link=link, bursts=bursts)).arrivals
    if decoded := arrivals[0].decoded:  # it has no CRC, so noise alone would give a class too
        return decoded if sync.holds_preamble(padded, max_lead) else Decoded()
    return scheme_for(link).assemble([a.packet for a in arrivals if a.packet])


def _count_flips(burst: Burst) -> Arrival:
    bits = read_bits(burst)
    if len(bits) != BSC_SOUNDING_BITS:
        raise InvalidInputError(f"a sounding of the bsc has {BSC_SOUNDING_BITS} bits")
    report = np.count_nonzero(bits != pseudo_random_bits(len(bits))).astype("<u2").tobytes()
    return Arrival(report=report, context=report)


def _observe_bits(burst: Burst, link: LinkConfig) -> Observation:
    """Bits as BPSK symbols, at the SNR that makes their LLRs ±log((1 − p) / p)."""
    state = ChannelState.from_report(burst.context, link)
    symbols = 2 * read_bits(burst).astype(np.complex64) - 1
    snr = np.log(1 / (state.crossover or 0.5) - 1) / 4
    return Observation(symbols, np.full(len(symbols), snr, np.float32), state)


def _samples(bursts: list[Burst], link: LinkConfig) -> Array:
    samples = [read_samples(burst, link.num_rx, link) for burst in bursts]
    if link.sync:
        samples = [sync.shift_frequency(burst, -sync.estimate_offset(burst)) for burst in samples]
    return np.stack(samples)


def _genie(bursts: list[Burst], blocks: int, link: LinkConfig) -> tuple[Array, Statistics]:
    """The true responses and noise under csi=perfect."""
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


def _sound(bursts: list[Burst], link: LinkConfig) -> list[Arrival]:
    if any(len(burst.samples or b"") != 16 * link.num_rx * link.num_tx * SYMBOL_SAMPLES for burst in bursts):
        raise InvalidInputError("a sounding is the preamble and one all-pilot symbol for each antenna")
    measured = modem.measure_sounding(_samples(bursts, link), link.num_tx)
    if link.csi == "perfect":
        response, statistics = _genie(bursts, 1, link)
    else:
        statistics = estimation.measure_statistics(measured)
        response = estimation.full_band_lmmse(measured, statistics).response
    gain = (response.real**2 + response.imag**2).sum(axis=(1, 2, 3))
    reports = [report.tobytes() for report in make_reports(gain / (link.num_tx * statistics.noise[:, None]))]
    contexts = map(Context, reports, statistics.noise, statistics.tap_powers)
    return [Arrival(report=context.report, context=context.to_bytes()) for context in contexts]


def _observe(
    bursts: list[Burst], link: LinkConfig, single_carrier: bool
) -> Iterator[tuple[int, Observation, Array]]:
    """Each burst's position, slots and channel estimate. Bursts of one shape are equalised together."""
    for (_, depth), positions in groups((len(b.samples or b""), b.plan.depth) for b in bursts).items():
        batch = [bursts[position] for position in positions]
        samples = _samples(batch, link)
        num_symbols = samples.shape[2] // SYMBOL_SAMPLES - link.num_tx
        if num_symbols % depth or depth % link.num_tx:
            raise InvalidInputError("a burst's length does not fit its plan's depth")
        statistics, truth = None, None
        if link.csi == "none":
            states = [ChannelState.from_report(None, link)] * len(batch)
        else:
            contexts = [Context.from_bytes(burst.context or b"") for burst in batch]
            states = [ChannelState.from_report(context.report, link) for context in contexts]
            if link.csi == "perfect":
                truth, statistics = _genie(batch, num_symbols // link.num_tx, link)
            elif not link.sync:
                noise = np.array([context.noise for context in contexts], np.float32)
                statistics = Statistics(noise, np.stack([context.tap_powers for context in contexts]))
        subcarriers = np.stack([state.subcarriers for state in states])
        slots = modem.demodulate(samples, subcarriers, depth, link, single_carrier, statistics, truth)
        for item, position in enumerate(positions):
            yield (
                position,
                Observation(slots.symbols[item], slots.snr[item], states[item]),
                slots.response[item],
            )
