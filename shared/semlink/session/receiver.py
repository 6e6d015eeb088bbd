"""rx: from samples to CSI reports, packets and results. It keeps nothing between calls."""

from copy import deepcopy
from dataclasses import replace

import numpy as np

from semlink.capture.bursts import demodulate
from semlink.capture.lock import listening
from semlink.core.cancellation import stop_if_abandoned
from semlink.core.decoded import Decoded
from semlink.errors import InvalidInputError, validated
from semlink.link.bursts import Bursts, RxState
from semlink.link.csi.state import read_reports
from semlink.link.framing.packets import decode_packet
from semlink.link.framing.plan import Plan, depth_for
from semlink.link.framing.readout import HeardPacket, Readout, SoftBits
from semlink.link.framing.short_burst import decode_either
from semlink.link.framing.slots import Observation, decide
from semlink.link.framing.spread import Spread
from semlink.link.medium import medium_for
from semlink.link.meter import evm_step
from semlink.link.segments import MAX_BURST_USES
from semlink.link.separation import equaliser_gain
from semlink.phy.ofdm import at_depth
from semlink.phy.qam import MODULATIONS
from semlink.radio.config import MAX_ANTENNAS
from semlink.schemes.base.link_config import LinkConfig
from semlink.schemes.base.packets import PacketScheme
from semlink.session.decoded import checked_decoded
from semlink.session.ends import open_end
from semlink.session.messages import Assembly, Capture, Captured, Frame, Reception, SoundingFrame

CONSTELLATION_POINTS = 1024


def measure(frame: SoundingFrame) -> RxState:
    return medium_for(frame.radio).measure(frame.soundings)


def receive(frame: Frame) -> list[Reception]:
    receiver = Receiver(frame.link)
    return [receiver.receive(bursts, frame.probe) for bursts in frame.batches]


def assemble(assembly: Assembly) -> list[Decoded]:
    return list(map(Receiver(assembly.link).assemble, assembly.messages))


def receive_captured(capture: Capture) -> Captured:
    """A burst from a capture, with what it shows of the radio."""
    burst, receiver = capture.burst, Receiver(capture.link)
    if capture.link.medium != "waveform" or len(burst.samples) > 1 or burst.samples.shape[1] > MAX_ANTENNAS:
        raise InvalidInputError(f"a capture gives rx one burst of samples, on up to {MAX_ANTENNAS} channels")
    plan, link = burst.plans[0], listening(capture.link, burst.samples.shape[1])
    burst.check(link)  # it comes from a user's file
    (reported,) = read_reports(
        burst.rx_state.reports, capture.link.with_pilots(plan.lean_pilots), plan.num_streams
    )  # of the live antennas
    state = capture.levels.state(link) if capture.levels else reported
    slots, quality = demodulate(
        burst.samples[0], burst.rx_state.measurements, state, plan, link, burst.interpolated
    )
    observation = Observation(
        slots.symbols[0], slots.snr[0], state, True, equaliser_gain(slots.snr[0], link), slots.mixtures[0]
    )
    readout = receiver.read(observation, plan, burst.held[0])
    return Captured(replace(readout, decisions=None), quality)


class Receiver:
    def __init__(self, link: LinkConfig) -> None:
        self.end = open_end(link, "rx")
        self._burst_scheme = self.end.scheme.burst_scheme

    def receive(self, bursts: Bursts, probe: bool) -> Reception:
        observations, estimate = medium_for(self.end.link).observe(bursts)
        equalised = points = None
        if estimate is not None:  # before decoding, which may change the symbols in place
            step = evm_step(len(observations[0].symbols))
            equalised = np.array([each.symbols[::step] for each in observations])
            if probe:
                count = CONSTELLATION_POINTS * observations[0].state.num_streams
                points = np.array([each.symbols[:count] for each in observations])
        if isinstance(self.end.scheme, PacketScheme):
            readouts = list(map(self.read, observations, bursts.plans, bursts.held))
        else:
            readouts = self._read_singles(observations, bursts.plans)
        return Reception(readouts, estimate, equalised, points)

    def read(self, observation: Observation, plan: Plan, held: list[SoftBits]) -> Readout:
        """One burst. Where its plan allows for packets or a single burst, an intact packet settles which it is."""
        stop_if_abandoned()
        may_be_single = self._burst_scheme is not None and plan.scheme
        if not isinstance(self.end.scheme, PacketScheme) or (may_be_single and not plan.loading):
            return self._read_singles([observation], [plan])[0]
        if not plan.loading:
            packet, decisions = decode_packet(observation, plan)
            return Readout(
                packets=[packet] if packet else [], decisions=None if observation.silent else decisions
            )
        keep = bool(self.end.link.max_retransmissions)
        readout = decode_either(observation, plan.loading, plan.depth, held, keep, plan.free_header)
        if not may_be_single or any(packet.intact for packet in readout.packets):
            return readout
        (single,) = self._read_singles([self._as_single(observation, plan)], [plan])
        return replace(readout, decoded=single.decoded)

    def assemble(self, packets: list[HeardPacket]) -> Decoded:
        """Put a transmission's packets together."""
        stop_if_abandoned()
        if not isinstance(scheme := self.end.scheme, PacketScheme):
            raise InvalidInputError(f"scheme={self.end.link.scheme} sends no packets")
        if not packets:
            return Decoded(reason="rx heard no packet")
        by_trust = sorted(packets, key=lambda packet: packet.intact)
        contents = {packet.index: (packet.content.copy(), packet.intact) for packet in by_trust}
        with self.end.running("decode"):
            return checked_decoded(scheme.decode(contents, self.end.context()), self.end)

    def _read_singles(self, observations: list[Observation], plans: list[Plan]) -> list[Readout]:
        """Bursts that are each a whole transmission."""
        readouts, heard, contexts, decisions = [], [], [], []
        observations = [
            each.best_first(plan.spread, plan.depth) if plan.spread else each
            for each, plan in zip(observations, plans, strict=True)
        ]
        for position, (observation, plan) in enumerate(zip(observations, plans, strict=True)):
            reason = self._why_unheard(observation)
            readouts.append(Readout(Decoded(reason=reason)) if reason else Readout())
            if not reason:
                own_plan = validated(self._burst_scheme.Plan, plan.scheme)
                heard.append(position)
                # Bursts may share a state, and a user's scheme may change its CSI in place.
                csi = deepcopy(observation.state) if self.end.scheme.plugin_hash else observation.state
                contexts.append(self.end.context(plan.lean_pilots, csi=csi, plan=own_plan, burst_plan=plan))
                decisions.append(
                    decide(observation.llr(MODULATIONS[plan.modulation])) if plan.modulation else None
                )
        with self.end.running("decode"):
            results = (
                self._burst_scheme.decode_batch([observations[i] for i in heard], contexts) if heard else ()
            )
            for position, hard, decoded in zip(heard, decisions, results, strict=True):
                readouts[position] = Readout(checked_decoded(decoded, self.end), decisions=hard)
                stop_if_abandoned()
        return readouts

    def _why_unheard(self, observation: Observation) -> str | None:
        if observation.silent:
            return "no signal reached rx"
        if not observation.detected and self.end.rebuilds_source:  # it would be worse than a plain guess
            return "rx could not tell the signal from the noise"
        return None

    def _as_single(self, observation: Observation, plan: Plan) -> Observation:
        """The slots in the order in which a single burst fills them. Those that a shorter burst lacks are empty."""
        link, state = self.end.link.with_pilots(plan.lean_pilots), observation.state
        spread = Spread.of(min(link.max_channel_uses or 1, MAX_BURST_USES), state, link)
        depth, padding = depth_for(spread.num_uses, link), spread.num_uses * state.num_streams
        symbols, snr = (
            at_depth(
                np.pad(values, (0, padding)), len(state.subcarriers), plan.depth, depth, state.num_streams
            )
            for values in (observation.symbols, observation.snr)
        )
        single = replace(observation, symbols=symbols, snr=snr, equaliser_gain=None)
        return single.best_first(spread, depth) if state.num_streams > 1 else single
