"""What a scheme may put in a burst. The link turns it into symbols, so their energy and cost are the link's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel

from semlink.core.arrays import Array, Bits
from semlink.core.config import Config
from semlink.core.memo import Remembered
from semlink.link.adaptation import mcs
from semlink.link.csi.state import ChannelState
from semlink.link.framing.packets import BLOCK_CHECK_BITS, encode_block
from semlink.link.framing.plan import Plan, depth_for
from semlink.link.framing.slots import to_symbols
from semlink.link.framing.spread import Spread
from semlink.link.ledger import Outgoing
from semlink.phy.qam import MODULATIONS, Modulation
from semlink.radio.config import RadioConfig

MAX_BURST_USES = 1 << 21
"""With the most pilots that leave room for data, such a burst still fits a frame."""
ENERGY_TOLERANCE = 1.002
"""Allows for rounding in a scheme that scales its own symbols: under 0.01 dB."""


class SegmentError(ValueError):
    """A scheme handed over something that cannot be sent. The message continues a sentence about the scheme."""

    def __init__(self, message: str, rule: int | None = None) -> None:
        """`rule` is the number of the rule in docs/schemes.md that sending it would break, if any."""
        super().__init__(message)
        self.rule = rule


@dataclass(frozen=True)
class Digital:
    """Bits, which the link scrambles and modulates as they are: any channel code is the scheme's own."""

    bits: Bits
    modulation: Modulation
    power: Array | None = None
    """For BPSK and QPSK, each slot's share of the energy. `amplitudes` gives what the link makes of it."""


@dataclass(frozen=True)
class Analog:
    """Complex symbols, one a slot, whose mean energy must be at most 1."""

    symbols: Array


@dataclass(frozen=True)
class Levels:
    """Points of QAM, as a level for I and then for Q of each slot. The link scales them to mean energy 1."""

    indices: Array
    """From 0, the most negative level, to 2^bits − 1."""
    bits: Array
    spacing: Array
    """The distance between the neighbouring levels of each axis, at any common scale."""

    @property
    def densest(self) -> str:
        return "qpsk" if self.bits.max() == 1 else f"{4 ** int(self.bits.max())}qam"


@dataclass(frozen=True)
class Protection:
    """How the link protects a `Header`."""

    check_bits: int = BLOCK_CHECK_BITS
    """From 1 to 16. Noise passes for a header once in 2^check_bits times."""
    margin_db: float = mcs.ROBUST_MARGIN_DB
    """Its modulation and code are chosen for an SNR this far below the reported one."""

    def __post_init__(self) -> None:
        if not 1 <= self.check_bits <= BLOCK_CHECK_BITS:
            raise SegmentError(f"gave check_bits={self.check_bits}, which must be 1 to {BLOCK_CHECK_BITS}")


ROBUST = Protection()


@dataclass(frozen=True)
class Header:
    """Bits that the link protects with a CRC and a strong code, and counts as side information.

    A burst has at most one. rx must know its length, and reads it with `Context.read_header`.
    """

    bits: Bits
    protection: Protection = ROBUST


Segment = Digital | Levels | Analog | Header


def amplitudes(power: Array) -> Array:
    """The amplitude of each slot, for shares of the energy at any scale."""
    return np.sqrt(power / power.mean()).astype(np.float32)


@Remembered
def header_plan(state: ChannelState, num_bits: int, protection: Protection) -> Plan:
    """The modulation and code that protect a `Header` of this length on the reported channel."""
    return mcs.header_plan(state, num_bits, protection.check_bits, protection.margin_db)


def modulation_name(segments: Sequence[Segment]) -> str | None:
    """For the reply: that of the first segment that is no header, or None if it is analog."""
    match next((segment for segment in segments if not isinstance(segment, Header)), None):
        case Digital(modulation=modulation):
            return modulation.name
        case Levels() as levels:
            return levels.densest
    return None


def side_bits(segments: Sequence[Segment], state: ChannelState) -> int:
    """A free header's bits are listed too, though they take no slots and need no CRC."""
    headers = (segment for segment in segments if isinstance(segment, Header))
    return sum(len(each.bits) + each.protection.check_bits * (not state.on_plain_channel) for each in headers)


def build_burst(
    segments: Sequence[Segment],
    state: ChannelState,
    link: RadioConfig,
    scheme_plan: Config,
    ordered_uses: int | None,
) -> Outgoing:
    """The segments end to end. The first `ordered_uses` slots, by default all but a header's, go best first."""
    headers = [segment for segment in segments if isinstance(segment, Header)]
    if len(headers) > 1:
        raise SegmentError("gave more than one Header")
    plan = header_plan(state, len(headers[0].bits), headers[0].protection) if headers else Plan()
    parts, coded_bits, header_uses = [], 0, 0
    for segment in segments:
        if isinstance(segment, Header):
            parts.append(encode_block(checked_bits(segment.bits), plan, segment.protection.check_bits))
            header_uses = len(parts[-1])
            coded_bits += header_uses * MODULATIONS[plan.header_modulation].bits
        elif isinstance(segment, Digital):
            parts.append(_modulate(segment, state))
            coded_bits += len(parts[-1]) * segment.modulation.bits
        elif link.medium == "bits":
            raise SegmentError("gave symbols, which channel=bsc cannot carry")
        elif isinstance(segment, Levels):
            parts.append(_place(segment))
            coded_bits += int(segment.bits.sum())
        else:
            parts.append(_unit_energy(segment.symbols))
    symbols, cap = np.concatenate(parts), min(link.max_channel_uses or MAX_BURST_USES, MAX_BURST_USES)
    if not 0 < len(symbols) <= cap:
        raise SegmentError(f"gave {len(symbols):,} symbols, and may send 1 to {cap:,}", rule=3)
    leading = segments[0] if isinstance(segments[0], Digital) else None
    depth, spread, unused_slots = (
        depth_for(ordered_uses or len(symbols) - header_uses or header_uses, link),
        None,
        0,
    )
    if state.num_streams > 1:
        planned = 0 if state.on_plain_channel else ordered_uses or 0  # there, a length is free
        spread = Spread.of(min(max(planned, len(symbols)), cap), state, link)
        depth = depth_for(spread.num_uses, link)
        symbols, num_uses = spread.scatter(symbols, state, depth)
        unused_slots = len(symbols) - num_uses * state.num_streams
    modulation = leading.modulation.name if leading else None
    plan = Plan(
        modulation,
        plan.header_modulation,
        plan.header_code,
        depth,
        spread=spread,
        scheme=plan_fields(scheme_plan),
        free_header=headers[0].bits if headers and state.on_plain_channel else None,
    )
    return Outgoing(symbols, plan, coded_bits, leading.bits if leading else None, unused_slots=unused_slots)


def plan_fields(plan: object) -> dict[str, Any]:
    """A scheme's Plan as rx is told it. Only what JSON holds may cross, in this process too."""
    if not isinstance(plan, BaseModel):
        raise SegmentError(f"gave {describe(plan)} as its plan, which must be an instance of its Plan")
    try:
        return plan.model_dump(mode="json", exclude_defaults=True)
    except ValueError as error:
        raise SegmentError(f"gave a Plan that JSON cannot hold: {error}") from error


def checked_bits(bits: Bits) -> Bits:
    if (
        not isinstance(bits, np.ndarray)
        or bits.ndim != 1
        or bits.dtype != np.uint8
        or bits.max(initial=0) > 1
    ):
        raise SegmentError("gave bits that are not a flat uint8 array of 0 and 1; np.unpackbits makes one")
    return bits


def checked_symbols(symbols: Array) -> Array:
    if not isinstance(symbols, np.ndarray) or symbols.ndim != 1 or symbols.dtype.kind not in "iufc":
        raise SegmentError(f"gave {describe(symbols)} as its symbols, which must be a flat complex array")
    if not np.isfinite(symbols).all():
        raise SegmentError("gave symbols that hold NaN or infinity")
    return symbols


def mean_energy(symbols: Array) -> float:
    return float(np.square(np.abs(symbols), dtype=float).sum()) / max(len(symbols), 1)


def describe(value: object) -> str:
    """An array's type and shape, or any other value's class, for a message."""
    return f"{value.dtype} {list(value.shape)}" if isinstance(value, np.ndarray) else type(value).__name__


def _unit_energy(symbols: Array) -> Array:
    if (energy := mean_energy(checked_symbols(symbols))) > ENERGY_TOLERANCE:
        raise SegmentError(f"gave symbols of mean energy {energy:.4g}, and the limit is 1", rule=2)
    return symbols.astype(np.complex64, copy=False)


def _place(levels: Levels) -> Array:
    counts = 1 << levels.bits
    if (
        len(counts) % 2
        or not ((levels.indices >= 0) & (levels.indices < counts) & (levels.spacing > 0)).all()
    ):
        raise SegmentError("gave Levels that are not two for each slot, each within its bits")
    axes = (levels.indices - (counts - 1) / 2) * levels.spacing
    return checked_symbols((axes / np.sqrt(2 * np.mean(axes**2))).astype(np.float32).view(np.complex64))


def _modulate(segment: Digital, state: ChannelState) -> Array:
    if segment.modulation not in state.modulations:
        raise SegmentError(f"chose {segment.modulation.name}, which this channel cannot carry")
    symbols = to_symbols(checked_bits(segment.bits), segment.modulation)
    if (power := segment.power) is None:
        return symbols
    if (
        segment.modulation.bits > 2
        or power.shape != symbols.shape
        or not 0 < power.min() <= power.max() < np.inf
    ):
        raise SegmentError("gave a power that is not one positive number for each slot of BPSK or QPSK")
    return symbols * amplitudes(power)
