"""A reply in a few lines of text."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from semlink.escapes import escape_controls

if TYPE_CHECKING:
    from semlink.core.reply import Reply, ReplyPart

MAX_SHOWN_BYTES = 200


def lines_of(reply: "Reply", parts: Mapping[str, "ReplyPart"]) -> dict[str, str]:
    """Each line by its title. `parts` are the sources that it holds, by theirs."""
    lines = {
        "scheme": f"{reply.scheme} ({reply.profile})"
        + (f", seed {reply.seed}" if reply.seed is not None else "")
    }
    if prediction := reply.prediction:
        lines["class"] = f"{prediction.label} ({prediction.probability:.1%})" if prediction.label else "lost"
        lines["class"] += f"; with no channel, {prediction.clean_label}" if prediction.clean_label else ""
    lines |= {title: part.summary() for title, part in parts.items()}
    if payload := reply.payload:
        lines["payload"] = f"{payload.num_bits:,} bits, {'ok' if payload.ok else 'failed'}"
        if payload.base64 and len(payload.base64) <= MAX_SHOWN_BYTES and payload.num_bits % 8 == 0:
            lines["payload"] += f": {payload.base64.decode(errors='backslashreplace')!r}"
        if reply.capture and "ber" in reply.metrics:
            lines["errors"] = f"{payload.bit_errors:,} bits, BER {reply.metrics['ber']:.2g}"
    if (found := reply.capture) and found.start_sample is not None:
        lines["found"] = (
            f"at sample {found.start_sample:,}, SNR {found.snr_db:.1f} dB, EVM {found.evm_db:.1f} dB"
        )
        lines["found"] += f", {reply.link.num_streams} streams" if reply.link.num_streams > 1 else ""
        lines["offsets"] = f"frequency {found.cfo_hz:,.0f} Hz, clock {found.clock_offset_ppm:.1f} ppm"
        lines["offsets"] += ", I and Q swapped" if found.iq_swapped else ""
    if (carrier := reply.carrier) and carrier.padded_to:
        lines["padded"] = (
            f"the picture holds {carrier.capacity_bits:,} bits, so the mask was padded to "
            f"{carrier.padded_to[0]}×{carrier.padded_to[1]} with empty patches"
        )
    if cost := reply.cost:
        link = reply.link
        formats = [link.modulation or "analog", link.code and f"code {link.code}"]
        formats += [f"{link.num_streams} streams"] if link.num_streams > 1 else []
        formats += [] if link.raw_ber is None else [f"raw BER {link.raw_ber:.2g}"]
        if cost.channel_uses:
            lines["link"] = ", ".join(filter(None, formats))
        lines["cost"] = (
            f"{cost.source_bits:,} source and {cost.side_bits:,} side bits, "
            f"in {cost.channel_uses:,} channel uses and {cost.pilot_uses:,} pilot uses"
        )
        totals = [f"{cost.channel_uses + cost.pilot_uses:,} uses with pilots"]
        totals += [f"a bandwidth ratio of {ratio:.4g}"] if (ratio := cost.bandwidth_ratio_with_pilots) else []
        totals += [f"{cost.duration_ms:,.2f} ms"] if cost.duration_ms else []
        lines["in all"] = ", ".join(totals)
    if now := reply.session:
        lines["session"] = f"message {now.message} at {now.start_ms:,.3f} ms"
    if reply.idealised:
        lines["idealised"] = ", ".join(reply.idealised)
    if reply.failed:
        lines["failed"] = str(reply.reason)
    return lines


def as_text(lines: Mapping[str, str]) -> str:
    return "\n".join(f"{name:<9} {escape_controls(text)}" for name, text in lines.items())


def main_metrics(reply: "Reply") -> dict[str, str]:
    """Without those that only repeat the cost."""
    costs = type(reply.cost).model_fields if reply.cost else {}
    return {name: f"{value:.4g}" for name, value in reply.metrics.items() if name not in costs}
