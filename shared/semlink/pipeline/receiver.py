"""rx: from a frame to CSI reports, results or packets. It keeps nothing between frames."""

from semlink.cancellation import stop_if_abandoned
from semlink.link.bursts import check_size
from semlink.link.medium import medium_for
from semlink.pipeline.dispatch import driver_for
from semlink.pipeline.ends import open_end
from semlink.wire.frames import Assembled, Assembly, Frame, Reception

CONSTELLATION_POINTS = 1024


def receive(frame: Frame) -> Reception:
    check_size(frame)
    driver, medium = driver_for(open_end(frame.link, "rx")), medium_for(frame.link)
    if frame.kind == "sounding":
        return Reception(arrivals=medium.measure(frame.bursts))
    arrivals = {}
    for position, observation, estimate in medium.observe(frame.bursts):
        stop_if_abandoned()
        constellation = observation.symbols[:CONSTELLATION_POINTS].tobytes() if frame.probe else None
        arrivals[position] = driver.read(observation, frame.bursts[position].plan).adding(
            estimate=None if estimate is None else estimate.tobytes(), constellation=constellation
        )
    return Reception(arrivals=[arrivals[position] for position in range(len(arrivals))])


def assemble(assembly: Assembly) -> Assembled:
    driver = driver_for(open_end(assembly.link, "rx"))
    return Assembled(results=[driver.assemble(packets) for packets in assembly.messages])
