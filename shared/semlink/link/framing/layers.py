"""A burst in layers: its slots fill the first stream of all its uses, then the second, and so on.

rx subtracts each packet that passes its CRC, so a packet on a later stream meets only the streams after its own.
"""

from dataclasses import dataclass

import numpy as np

from semlink.core.arrays import Array
from semlink.link.framing.slot_order import SlotOrder
from semlink.phy.stream_detection import detect

CANCELLED_POWER = 1e-9


@dataclass(frozen=True)
class Mixture:
    """A burst's streams as they reached rx's antennas, in the medium's order of uses."""

    received: Array
    """[rx, uses]"""
    gains: Array
    """[rx, streams, n]"""
    noise: Array
    """[n]"""
    columns: Array
    """Which of the n each use met."""


def by_layer(symbols: Array, num_streams: int) -> Array:
    """Slots that fill one stream after another, in the order of a `SlotOrder`: one use after another."""
    return np.pad(symbols, (0, -len(symbols) % num_streams)).reshape(num_streams, -1).T.ravel()


class Canceller:
    """Detects a run of slots by LMMSE, against the streams that have not been subtracted from their uses."""

    def __init__(self, mixture: Mixture, order: SlotOrder) -> None:
        self._mixture, self._order, self._left = mixture, order, mixture.received.copy()
        self._amplitudes = order.amplitudes(order.num_streams)
        self._powers = np.repeat(self._amplitudes[:, None] ** 2, len(mixture.columns), axis=1)
        self.num_uses = len(mixture.columns)
        """The length of a layer. The header tells it, and lies in the first layer whatever it is."""

    def detect(self, slots: slice) -> tuple[Array, Array]:
        """Unbiased symbols of unit energy, and their SINRs."""
        streams, uses = self._places(slots)
        columns, each = self._mixture.columns[uses], np.arange(len(uses))
        gains, noise = self._mixture.gains[:, :, columns], self._mixture.noise[columns]
        symbols, snr = detect(self._left[:, uses], gains, noise, self._powers[:, uses])
        amplitudes = self._amplitudes[streams]
        return symbols[streams, each] / amplitudes, snr[streams, each] * amplitudes**2

    def subtract(self, slots: slice, symbols: Array) -> None:
        streams, uses = self._places(slots)
        for stream in np.unique(streams):
            own = uses[here := streams == stream]
            gains = self._mixture.gains[:, stream, self._mixture.columns[own]]
            self._left[:, own] -= gains * (symbols[here] * self._amplitudes[stream])
            self._powers[stream, own] = CANCELLED_POWER

    def _places(self, slots: slice) -> tuple[Array, Array]:
        streams, turns = np.divmod(np.arange(slots.start, slots.stop), self.num_uses)
        return streams, self._order.uses(turns)
