"""rx for a recording, in which it must find the bursts itself."""

import numpy as np

from semlink.errors import InvalidInputError
from semlink.link.context import Kept
from semlink.phy import detection
from semlink.pipeline.receiver import assemble, receive_in_turn
from semlink.wire.blobs import read_array
from semlink.wire.frames import Assembly, Burst, Capture, Decoded

MAX_LEAD = 1_000_000
"""How far into a recording rx looks for the first preamble, in samples."""


def receive_capture(capture: Capture) -> Decoded:
    """Find the bursts by the first preamble, and decode them with their frequency offset removed."""
    link = capture.link.model_copy(
        update={"sync": "estimated", "csi": capture.link.csi.replace("perfect", "estimated")}
    )
    ofdm = link.ofdm
    samples = read_array(capture.samples, "<c8", "the recording")
    edges = np.cumsum([0, *(burst.num_samples for burst in capture.bursts)])
    spare = len(samples) // link.num_rx - edges[-1]
    if link.medium == "bits" or len(samples) % link.num_rx or spare < -ofdm.prefix:
        raise InvalidInputError(f"the recording must hold at least the {edges[-1]:,} samples that were sent")
    samples = samples.reshape(link.num_rx, -1)
    max_lead = min(max(spare, 0) + ofdm.prefix, MAX_LEAD)
    start = detection.find_preamble(samples, max_lead, ofdm)
    context = capture.bursts[0].context
    if not spare and start < 0 and context and Kept.from_bytes(context).measurement:
        start = 0  # it is what reached rx, and the live timing gives the live noise
    padded = np.pad(samples, [(0, 0), (ofdm.prefix, 3 * ofdm.prefix)])[:, start + ofdm.prefix :]
    bursts = [
        Burst(samples=padded[:, begin:end].tobytes(), plan=burst.plan, context=burst.context)
        for burst, begin, end in zip(capture.bursts, edges, edges[1:], strict=False)
    ]
    arrivals = receive_in_turn(link, bursts)
    if decoded := arrivals[0].decoded:  # it has no CRC, so noise alone would give a class too
        return (
            decoded
            if detection.holds_preamble(padded, max_lead, ofdm)
            else Decoded(reason="no preamble stands above the noise")
        )
    return assemble(Assembly(link=link, messages=[[p for a in arrivals for p in a.packets]])).results[0]
