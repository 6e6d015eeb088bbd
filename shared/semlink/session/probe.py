"""The reply's `probe`: a look at the first data burst."""

import numpy as np
from numpy.typing import ArrayLike

from semlink.core.arrays import Array
from semlink.core.reply import Probe
from semlink.link.ledger import Ledger
from semlink.phy.signal_quality import spectrum_db, symbol_papr_db
from semlink.schemes.base.link_config import LinkConfig

MAX_PAPR_SYMBOLS = 1024
LEAST_GAIN = 1e-12
"""Gives a null a finite level, of −120 dB."""
PILOT, EMPTY = -1, -2


def _rounded(levels_db: ArrayLike) -> list[float]:
    return np.round(np.asarray(levels_db, float), 2).tolist()


def probe(link: LinkConfig, ledger: Ledger) -> Probe | None:
    if (sent := ledger.first) is None or (trace := ledger.trace) is None:
        return None
    data = trace.samples[:, link.block_samples :][:, : MAX_PAPR_SYMBOLS * link.ofdm.symbol_samples]

    def gain_db(response: Array) -> list[float]:
        power = np.abs(response.reshape(-1, link.ofdm.size)) ** 2
        return _rounded(10 * np.log10(power.sum(axis=0, dtype=float) + LEAST_GAIN))

    num_streams = ledger.state.num_streams
    has_gaps = sent.unused_slots or num_streams > 1
    filled = np.flatnonzero(sent.symbols) if has_gaps else np.arange(len(sent.symbols))
    first_slot = np.arange(len(ledger.state.subcarriers)) * sent.plan.depth * num_streams
    slot = np.full(link.ofdm.size, EMPTY)
    slot[link.ofdm.pilots] = PILOT
    slot[ledger.state.subcarriers] = np.where(np.isin(first_slot, filled), first_slot, EMPTY)
    points = np.round(trace.constellation.view(np.float32).reshape(-1, 2).astype(float), 3)
    shown = filled[filled < len(points)]
    return Probe(
        constellation=points[shown].tolist(),
        stream_constellations=[
            points[shown[shown % num_streams == stream]].tolist() for stream in range(num_streams)
        ],
        gain_db=gain_db(trace.response),
        estimated_gain_db=gain_db(trace.estimate),
        slot=slot.tolist(),
        spectrum_db=_rounded(spectrum_db(trace.samples, link.ofdm.size)),
        received_spectrum_db=_rounded(trace.received_spectrum_db),
        symbol_papr_db=_rounded(symbol_papr_db(data, link.ofdm).ravel()),
    )
