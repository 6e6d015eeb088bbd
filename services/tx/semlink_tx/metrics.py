"""Prometheus metrics of the transmissions that tx has scored."""

from prometheus_client import CollectorRegistry, Counter, Histogram

from semlink.wire.reply import Reply

STAGE_BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
COUNTERS = {
    "frames": "Transmissions.",
    "frame_errors": "Transmissions whose class, picture or payload was lost.",
    "bits": "Payload bits.",
    "bit_errors": "Payload bits that arrived wrong; half of those that were lost.",
    "raw_bits": "Coded bits, headers left out.",
    "raw_bit_errors": "Coded bits that were wrong before decoding.",
    "channel_uses": "Slots that carried data or a header.",
    "pilot_uses": "Slots that carried pilots, preambles or sounding.",
    "retransmissions": "Packets sent again.",
}


class LinkMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        self._counters = {
            name: Counter(f"semlink_{name}", meaning, ["scheme", "profile"], registry=registry)
            for name, meaning in COUNTERS.items()
        }
        self._stages = Histogram(
            "semlink_stage_seconds",
            "Time in each stage, per transmission.",
            ["scheme", "stage"],
            buckets=STAGE_BUCKETS_S,
            registry=registry,
        )

    def record(self, replies: list[Reply]) -> None:
        """Count one batch, all of one scheme and profile. Its stage times count as one observation."""
        first, totals = replies[0], dict.fromkeys(COUNTERS, 0)
        for reply in replies:
            totals["frames"] += 1
            totals["frame_errors"] += reply.failed
            totals["raw_bits"] += reply.link.raw_bits
            totals["raw_bit_errors"] += round((reply.link.raw_ber or 0) * reply.link.raw_bits)
            totals["retransmissions"] += reply.link.retransmissions
            if reply.payload:
                totals["bits"] += reply.payload.num_bits
                totals["bit_errors"] += reply.payload.bit_errors or 0
            if reply.cost:
                totals["channel_uses"] += reply.cost.channel_uses
                totals["pilot_uses"] += reply.cost.pilot_uses
        for name, total in totals.items():
            self._counters[name].labels(first.scheme, first.profile).inc(total)
        for stage, milliseconds in first.timing_ms.items():
            self._stages.labels(first.scheme, stage).observe(milliseconds / 1000)
