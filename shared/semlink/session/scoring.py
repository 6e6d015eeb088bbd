"""Scoring at tx, which alone holds the source. What was lost is scored too, as the worst plain guess."""

from collections.abc import Container, Iterable
from typing import Any

from semlink.capture.recordings import record
from semlink.core.decoded import Decoded
from semlink.core.reply import CaptureReport, LinkReport, Reply, ReplyPart
from semlink.errors import InvalidInputError, PluginError, listed
from semlink.link.csi.state import ChannelState
from semlink.link.ledger import Ledger
from semlink.link.segments import SegmentError
from semlink.schemes.base.features import Shares
from semlink.schemes.base.link_config import LinkConfig
from semlink.schemes.base.scheme import Scheme
from semlink.session.delivered import Delivered
from semlink.session.ends import End
from semlink.session.measuring import choose, instances, measure
from semlink.session.probe import probe
from semlink.session.reply_parts import checked_parts
from semlink.session.setup import Setup
from semlink.session.tokens import session_report
from semlink.sources.kind import KINDS
from semlink.sources.source import Source

LONG_HEADER_BITS = 512


def score(
    reply_id: str, setup: Setup, end: End, source: Source, delivered: Delivered, ledger: Ledger, brief: bool
) -> Reply:
    """A `brief` reply has no metrics yet: a trial takes them itself, once it has added the true class."""
    link, decoded = end.link, delivered.decoded
    sent = end.reference(source) if end.rebuilds_source else None
    failed, reason = _verdict(end, source, decoded, delivered.reason)
    report = _link_report(delivered, ledger, setup.channel.sample_rate_hz)
    num_values = None if sent is None else (end.kind.size or end.size_of(sent)).num_values
    reply = Reply(
        id=reply_id,
        scheme=link.scheme,
        profile=link.profile,
        seed=setup.seed,
        idealised=end.idealisations + _free_data(ledger),
        failed=failed,
        reason=reason and reason + _hazards(ledger.state, report),
        link=report,
        cost=ledger.cost_for(num_values, setup.duration_ms(ledger), link.count_pilots),
        metrics={},
        probe=probe(link.with_pilots(ledger.lean_pilots), ledger) if setup.probe else None,
        recordings=record(_as_sent(link, delivered), setup.channel.sample_rate_hz, ledger)
        if setup.record
        else None,
        session=session_report(setup, ledger, failed) if setup.in_session else None,
        timing_ms={},
        **_source_parts(end, source, sent, decoded, brief),
        **_scheme_parts(end, source, delivered, brief),
    )
    return reply if brief else _measured(reply, setup.metrics, end)


def check_scorable(end: End, source: Source) -> None:
    """Refuse, as the source of a recording, what cannot have been sent over its link."""
    kind = end.kind
    if kind.size and kind.name in source.parts and (size := end.size_of(end.reference(source))) != kind.size:
        raise InvalidInputError(
            f"the recording is of a {kind.size} {kind.noun}, and the {kind.name} is {size}"
        )


def score_capture(
    reply_id: str, end: End, source: Source, decoded: Decoded, found: CaptureReport, num_streams: int
) -> Reply:
    """The reply for a capture: what arrived, scored against whichever parts of the source were given."""
    is_given = end.kind.name in source.parts
    sent = end.reference(source) if is_given and end.rebuilds_source else None
    failed, reason = _verdict(end, source, decoded, None)
    reply = Reply(
        id=reply_id,
        scheme=end.link.scheme,
        profile=end.link.profile,
        seed=None,
        failed=failed,
        reason=reason,
        link=LinkReport(num_streams=num_streams, estimated_snr_db=found.snr_db, evm_db=found.evm_db),
        capture=found,
        **_source_parts(end, source, sent, decoded, False),
    )
    return _measured(reply, choose("", {*source.parts, *(end.returns if is_given else ())}), end)


def lost_parts(end: End, decoded: Decoded, sent_kinds: Container[str] = ()) -> list[str]:
    return [part for kind in end.kinds for part in kind.lost(decoded, kind.name in sent_kinds)]


def _free_data(ledger: Ledger) -> list[str]:
    """The plain channel frees a scale, a length or a mask. A header that could hold the source itself is named."""
    header = ledger.first.plan.free_header if ledger.first else None
    return [f"a free header of over {LONG_HEADER_BITS} bits"] * (
        header is not None and len(header) > LONG_HEADER_BITS
    )


def _verdict(end: End, source: Source, decoded: Decoded, cause: str | None) -> tuple[bool, str | None]:
    """Whether it failed, and why. tx's own `cause` goes before rx's."""
    if not (lost := lost_parts(end, decoded, source.parts)):
        return False, None
    subject = listed(f"the {part}" for part in lost) + (" were" if lost[1:] else " was")
    return True, f"{subject} lost: {cause or decoded.reason or 'what arrived was damaged or incomplete'}"


def _source_parts(end: End, source: Source, sent: Any, decoded: Decoded, brief: bool) -> dict[str, Any]:
    """In a whole reply, every kind that does not apply is null."""
    parts: dict[str, Any] = {} if brief else dict.fromkeys(KINDS.all())
    try:
        for kind in end.kinds:
            parts |= kind.reply_parts(source, sent, decoded, brief)
    except SegmentError as error:
        raise PluginError(f"{end.scheme.title()} {error}") from error
    return parts


def _scheme_parts(end: End, source: Source, delivered: Delivered, brief: bool) -> dict[str, Any]:
    scheme = end.scheme
    if type(scheme).reply_parts is Scheme.reply_parts:
        return {}
    # A trial keeps no lists over features, and making them would slow it.
    notes = None if brief and isinstance(delivered.notes, Shares) else delivered.notes
    if not scheme.plugin_hash:
        return scheme.reply_parts(source, delivered.decoded, notes, delivered.context)
    with end.running("reply_parts"):
        return checked_parts(scheme.reply_parts(source, delivered.decoded, notes, delivered.context))


def _measured(reply: Reply, metrics: Iterable[str], end: End) -> Reply:
    reply.metrics = measure(instances(metrics), reply, end.kind.name)
    if isinstance(part := getattr(reply, end.kind.name), ReplyPart):
        part.compared = None
    return reply


def _as_sent(link: LinkConfig, delivered: Delivered) -> LinkConfig:
    """With the cap that rx was told: where pilots count, that on the data."""
    return link.model_copy(update={"max_channel_uses": delivered.context.channel_uses})


def _hazards(state: ChannelState, report: LinkReport) -> str:
    """What rx saw of the channel that may explain a loss, to follow its reason."""
    seen = []
    if report.estimated_doppler_hz:
        seen.append(
            f"the channel was moving, with a Doppler of about {float(f'{report.estimated_doppler_hz:.2g}'):,g} Hz"
        )
    elif state.moving or state.outlook.has_moved:
        seen.append("the channel was moving")
    seen += ["rx heard interference"] * state.interfered
    return f"; {listed(seen)}" if seen else ""


def _link_report(delivered: Delivered, ledger: Ledger, sample_rate_hz: float) -> LinkReport:
    errors, motion = ledger.estimation_errors, ledger.state.motion
    return LinkReport(
        modulation=delivered.modulation,
        code=delivered.code,
        num_streams=ledger.state.num_streams,
        estimated_snr_db=ledger.state.mean_snr_db,
        estimated_doppler_hz=motion and motion.doppler * sample_rate_hz,
        raw_ber=ledger.raw_errors / ledger.raw_bits if ledger.raw_bits else None,
        raw_bits=ledger.raw_bits,
        estimation_mse=sum(errors) / len(errors) if errors else None,
        papr_db=ledger.meter.papr_db,
        evm_db=ledger.meter.evm_db,
        retransmissions=ledger.retransmissions,
    )
