"""The reply's `probe`: a look at the first data burst."""

import numpy as np
from numpy.typing import ArrayLike

from semlink.core.blobs import read_array
from semlink.core.reply import Probe
from semlink.link.bursts import read_samples
from semlink.link.ledger import Ledger
from semlink.phy.signal_quality import spectrum_db, symbol_papr_db
from semlink.schemes.base.link_config import LinkConfig

MAX_PAPR_SYMBOLS = 1024


def _rounded(levels_db: ArrayLike) -> list[float]:
    return np.round(np.asarray(levels_db, float), 2).tolist()


def probe(link: LinkConfig, ledger: Ledger) -> Probe | None:
    if ledger.first is None:
        return None
    sent, burst, arrival = ledger.first
    samples = read_samples(burst, link.num_tx, link)
    data = samples[:, link.block_samples :][:, : MAX_PAPR_SYMBOLS * link.ofdm.symbol_samples]

    def gain_db(response: bytes | None) -> list[float]:
        power = np.abs(read_array(response, "<c8", "a response").reshape(-1, link.ofdm.size)) ** 2
        return _rounded(10 * np.log10(power.sum(axis=0, dtype=float) + 1e-12))

    filled = np.flatnonzero(sent.symbols) if sent.unused_slots else np.arange(len(sent.symbols))
    first_slot = np.arange(len(ledger.state.subcarriers)) * sent.plan.depth
    slot = np.full(link.ofdm.size, -2)
    slot[link.ofdm.pilots] = -1
    slot[ledger.state.subcarriers] = np.where(np.isin(first_slot, filled), first_slot, -2)
    points = np.frombuffer(arrival.constellation or b"", "<f4").reshape(-1, 2)
    points = points[filled[filled < len(points)]]
    return Probe(
        constellation=np.round(points.astype(float), 3).tolist(),
        gain_db=gain_db(arrival.response),
        estimated_gain_db=gain_db(arrival.estimate),
        slot=slot.tolist(),
        spectrum_db=_rounded(spectrum_db(samples, link.ofdm.size)),
        received_spectrum_db=_rounded(arrival.spectrum_db or []),
        symbol_papr_db=_rounded(symbol_papr_db(data, link.ofdm).ravel()),
    )
