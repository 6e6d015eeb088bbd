"""rx: from a frame to CSI reports, results or packets. It keeps nothing between frames."""

import math
from itertools import count

from semlink.cancellation import stop_if_abandoned
from semlink.link.burst_header import MAX_ENTRIES
from semlink.link.bursts import check_size
from semlink.link.config import LinkConfig
from semlink.link.medium import medium_for
from semlink.pipeline.dispatch import driver_for
from semlink.pipeline.ends import open_end
from semlink.wire.frames import Arrival, Assembled, Assembly, Burst, Frame, Reception, SoftBits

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


def receive_in_turn(link: LinkConfig, bursts: list[Burst]) -> list[Arrival]:
    """The bursts of one transmission, as a recording has them. Each gets the soft bits that those before it left."""
    held: dict[int, SoftBits] = {}
    arrivals = []
    for burst in bursts:
        latest = list(held.values())[-MAX_ENTRIES:]
        frame = Frame(
            id="recording", kind="data", link=link, bursts=[burst.model_copy(update={"held": latest})]
        )
        (arrival,) = receive(frame).arrivals
        for packet in arrival.packets:
            held.pop(packet.index, None)
        held |= {soft.index: soft for soft in arrival.soft}
        arrivals.append(arrival.adding(soft=[], hard_bits=None))
    return arrivals


def assemble(assembly: Assembly) -> Assembled:
    driver = driver_for(open_end(assembly.link, "rx"))
    return Assembled(results=[driver.assemble(packets) for packets in assembly.messages])
