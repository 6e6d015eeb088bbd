"""rx: from a frame to CSI reports, results or packets. It keeps nothing between frames."""

import math
from itertools import count

from semlink.capture.bursts import demodulate
from semlink.capture.lock import listening
from semlink.core.cancellation import stop_if_abandoned
from semlink.link.bursts import check_depth, check_size, read_samples
from semlink.link.csi.measurements import Kept, read_measurements
from semlink.link.frames import Assembled, Assembly, Capture, Captured, Frame, Reception
from semlink.link.framing.slots import Observation
from semlink.link.medium import medium_for
from semlink.link.ofdm.medium import WaveformMedium
from semlink.session.dispatch import driver_for
from semlink.session.ends import open_end

CONSTELLATION_POINTS = 1024
EVM_POINTS = 2048


def receive(frame: Frame) -> Reception:
    check_size(frame)
    driver, medium = driver_for(open_end(frame.link, "rx")), medium_for(frame.link)
    if frame.kind == "sounding":
        return Reception(arrivals=medium.measure(frame.bursts))
    arrivals = {}
    for position, observation, estimate in medium.observe(frame.bursts):
        stop_if_abandoned()
        constellation = observation.symbols[:CONSTELLATION_POINTS].tobytes() if frame.probe else None
        arrival = driver.read(observation, frame.bursts[position])
        if estimate is not None:
            step = _evm_step(len(observation.symbols))
            sample = observation.symbols[::step].tobytes()
            arrival = arrival.adding(
                estimate=estimate.tobytes(),
                constellation=constellation,
                equalised=sample,
                equalised_step=step,
            )
        arrivals[position] = arrival
    return Reception(arrivals=[arrivals[position] for position in range(len(arrivals))])


def _evm_step(num_slots: int) -> int:
    """It shares no factor with the burst's shape, so that the slots it picks lie on all subcarriers."""
    return next(step for step in count(-(-num_slots // EVM_POINTS)) if math.gcd(step, num_slots) == 1)


def receive_captured(capture: Capture) -> Captured:
    """A burst from a capture, with what it shows of the radio."""
    link, burst, depth = listening(capture.link, capture.num_rx), capture.burst, capture.burst.plan.depth
    driver, kept = driver_for(open_end(capture.link, "rx")), Kept.from_bytes(burst.context or b"")
    state = WaveformMedium(capture.link).state(kept)  # the report is of the live link's antennas
    samples = read_samples(burst, link.num_rx, link)
    check_depth(samples.shape[1] // link.block_samples, depth, link)
    heard = read_measurements([kept.measurement], link) if kept.measurement else None
    slots, quality = demodulate(samples, heard, state.subcarriers, depth, link, burst.interpolated)
    arrival = driver.read(Observation(slots.symbols[0], slots.snr[0], state), burst)
    return Captured(arrival=arrival.adding(hard_bits=None), quality=quality)


def assemble(assembly: Assembly) -> Assembled:
    driver = driver_for(open_end(assembly.link, "rx"))
    return Assembled(results=[driver.assemble(packets) for packets in assembly.messages])
