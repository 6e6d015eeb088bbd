"""Drives a scheme that sends one burst: plan → encode → the link's symbols; and equalised slots → decode."""

from dataclasses import replace

from semlink.core.blobs import BitString
from semlink.core.decoded import Decoded
from semlink.errors import validated
from semlink.link.frames import Arrival, Burst
from semlink.link.framing.slots import Observation, decide
from semlink.link.ledger import Ledger, Outgoing
from semlink.link.segments import SegmentError, build_burst, describe, modulation_name, side_bits
from semlink.phy.qam import MODULATIONS
from semlink.schemes.base.context import Context
from semlink.schemes.base.symbols import Encoded, SymbolScheme
from semlink.session.drivers import Delivered, Driver
from semlink.session.ends import End
from semlink.session.transmitter import Sender
from semlink.sources.source import Source


class SymbolDriver(Driver):
    def __init__(self, end: End, scheme: SymbolScheme) -> None:
        super().__init__(end)
        self.scheme = scheme

    def send(self, sender: Sender, sources: list[Source]) -> list[Delivered]:
        ledgers = sender.ledgers
        with sender.timed("encoding"), self.end.running("encode"):
            contexts = [self.sending_context(sender, ledger) for ledger in ledgers]
            plans = self.scheme.plan_batch(contexts)
            contexts = [replace(context, plan=plan) for context, plan in zip(contexts, plans, strict=True)]
            encodings = self.scheme.encode_batch(sources, contexts)
            bursts = [self._burst(*parts) for parts in zip(encodings, contexts, ledgers, strict=True)]
        arrivals = iter(
            sender.send([(ledger, burst) for ledger, burst in zip(ledgers, bursts, strict=True) if burst])
        )
        delivered = []
        for encoded, context, burst in zip(encodings, contexts, bursts, strict=True):
            if burst is None:
                reason = f"nothing was sent, as {encoded.reason or 'the scheme gave no symbols'}"
                delivered.append(Delivered(Decoded(), context, notes=encoded.notes, reason=reason))
            else:
                decoded = next(arrivals).decoded or Decoded()
                modulation = encoded.modulation or modulation_name(encoded.segments)
                delivered.append(Delivered(decoded, context, modulation, encoded.code, encoded.notes))
        return delivered

    def read(self, observation: Observation, burst: Burst) -> Arrival:
        plan = burst.plan
        if observation.silent:
            return Arrival(decoded=Decoded(reason="no signal reached rx"))
        if not observation.detected and "image" in self.end.returns:  # it would be worse than plain grey
            return Arrival(decoded=Decoded(reason="rx could not tell the signal from the noise"))
        own_plan = validated(self.scheme.Plan, plan.scheme)
        decisions = plan.modulation and BitString.of(decide(observation.llr(MODULATIONS[plan.modulation])))
        with self.end.running("decode"):
            context = self.end.context(csi=observation.state, plan=own_plan, burst_plan=plan)
            decoded = self.completed(self.scheme.decode(observation, context))
        return Arrival(decoded=decoded, hard_bits=decisions or None)

    def _burst(self, encoded: Encoded, context: Context, ledger: Ledger) -> Outgoing | None:
        if not isinstance(encoded, Encoded):
            raise SegmentError(f"returned {describe(encoded)} from encode, which must return an Encoded")
        if encoded.genie_plan is not None and not self.end.scheme.config.idealisations():
            raise SegmentError("gave a genie_plan, but its Config lists no idealisation", rule=6)
        if not encoded.segments:
            return None
        plan = (encoded.genie_plan or context.plan).model_dump(mode="json", exclude_defaults=True)
        burst = build_burst(encoded.segments, ledger.state, self.end.link, plan, encoded.ordered_uses)
        ledger.charge_source(encoded.source_bits, encoded.side_bits + side_bits(encoded.segments))
        return replace(burst, coded_bits=burst.coded_bits + encoded.coded_bits)
