"""The reply's `probe`: a look at the first data burst."""

import numpy as np

from semlink.link.config import LinkConfig
from semlink.link.ledger import Ledger
from semlink.wire.blobs import read_array
from semlink.wire.reply import Probe


def probe(link: LinkConfig, ledger: Ledger) -> Probe | None:
    if ledger.first is None:
        return None
    sent, arrival = ledger.first

    def gain_db(response: bytes | None) -> list[float]:
        power = np.abs(read_array(response, "<c8", "a response").reshape(-1, link.ofdm.size)) ** 2
        return np.round(10 * np.log10(power.sum(axis=0, dtype=float) + 1e-12), 2).tolist()

    first_slot = np.arange(len(ledger.state.subcarriers)) * sent.plan.depth
    slot = np.full(link.ofdm.size, -2)
    slot[link.ofdm.pilots] = -1
    slot[ledger.state.subcarriers] = np.where(first_slot < len(sent.symbols), first_slot, -2)
    points = np.frombuffer(arrival.constellation or b"", "<f4").reshape(-1, 2)[: len(sent.symbols)]
    return Probe(
        constellation=np.round(points.astype(float), 3).tolist(),
        gain_db=gain_db(arrival.response),
        estimated_gain_db=gain_db(arrival.estimate),
        slot=slot.tolist(),
    )
