"""Sends known slots through the real link, to compare what rx claims of them with what they suffered."""

from dataclasses import dataclass

import numpy as np

from helpers import random_bits, setup_for
from semlink.link.framing.plan import Plan
from semlink.link.framing.readout import Readout
from semlink.link.ledger import Outgoing
from semlink.link.ofdm.medium import OfdmMedium
from semlink.phy.qam import MODULATIONS
from semlink.session import air
from semlink.session.messages import Reception
from semlink.session.route import LocalRoute
from semlink.session.sender import Sender
from semlink.sources.source import Source


@dataclass
class Outcome:
    sent: np.ndarray
    symbols: np.ndarray
    snr: np.ndarray
    states: list

    @property
    def overconfidence_db(self):
        """By how much the errors are larger than rx's SNRs say."""
        return 10 * np.log10(np.mean(np.abs(self.symbols - self.sent) ** 2 * self.snr))

    @property
    def effective_snr_db(self):
        """The SNR of the flat channel that carries as much as these slots do, for a decoder that believes rx.

        That is the generalised mutual information, as for Gaussian inputs.
        """
        y, s = self.symbols, self.snr
        return _flat_db(np.log1p(s) + np.abs(y) ** 2 * s / (1 + s) - s * np.abs(y - self.sent) ** 2)

    @property
    def reported_snr_db(self):
        """The same for the SNRs that tx was told to expect."""
        return _flat_db(
            [np.log1p(10 ** (state.slot_snr_db(len(self.sent), 1) / 10)) for state in self.states]
        )


def _flat_db(nats):
    return 10 * np.log10(np.expm1(np.mean(nats)))


class _Route(LocalRoute):
    def __init__(self, link):
        self.medium, self.observed = OfdmMedium(link), []

    def propagate(self, request):
        return air.propagate(request, self._receive)

    def _receive(self, frame):
        (bursts,) = frame.batches
        self.observed += self.medium.observe(bursts)[0]
        return [Reception([Readout()] * len(bursts.samples))]


def slots_through(num_slots, fades, **fields):
    setup = setup_for(Source(payload=random_bits(8)), **fields)
    route, sent = _Route(setup.link), MODULATIONS["qpsk"].modulate(random_bits(2 * num_slots))
    sender = Sender(setup, route, range(fades))
    sender.sound()
    sender.send([(ledger, Outgoing(sent, Plan(depth=setup.link.num_tx))) for ledger in sender.ledgers])
    symbols = np.array([slots.symbols[:num_slots] for slots in route.observed], complex)
    snr = np.array([slots.snr[:num_slots] for slots in route.observed], float)
    return Outcome(sent, symbols, snr, [ledger.state for ledger in sender.ledgers])
