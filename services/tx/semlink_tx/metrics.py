"""Prometheus metrics of the transmissions that tx has scored."""

import collections
from collections.abc import Sequence
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, Counter, Histogram

from semlink.core.reply import Reply

STAGE_BUCKETS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10)
SCORE_BUCKETS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 0.99)
COUNTERS = {
    "frames": "Transmissions.",
    "frame_errors": "Transmissions whose class, source or payload was lost.",
    "bits": "Payload bits.",
    "bit_errors": "Payload bits that arrived wrong; half of those that were lost.",
    "raw_bits": "Coded bits, headers left out.",
    "raw_bit_errors": "Coded bits that were wrong before decoding.",
    "channel_uses": "Slots that carried data or a header.",
    "pilot_uses": "Slots that carried pilots, preambles or sounding.",
    "retransmissions": "Packets sent again.",
    "predictions": "Transmissions that were to give a class, lost ones included.",
    "agreements": "Transmissions that gave the class that the source has with no channel.",
    "texts": "Texts, lost ones included.",
    "exact_texts": "Texts that arrived exactly.",
}
HISTOGRAMS: dict[str, tuple[str, Sequence[float]]] = {
    "estimated_snr_db": ("The SNR that rx estimated.", range(-20, 42, 2)),
    "psnr_db": ("The PSNR of each picture but a perfect one.", range(6, 52, 2)),
    "bleu_1": ("The BLEU-1 of each text; 0 if it was lost.", SCORE_BUCKETS),
    "stoi": ("The STOI of each clip that has one; a lost clip is scored as silence.", SCORE_BUCKETS),
}


@dataclass(frozen=True)
class Summary:
    """What the metrics need of one batch. A Dask worker sends tx this in place of the replies."""

    scheme: str
    profile: str
    totals: collections.Counter[str]
    values: dict[str, list[float]]
    timing_ms: dict[str, float]


def summarise(replies: list[Reply]) -> Summary:
    """Summarise one batch, all of one scheme and profile."""
    totals: collections.Counter[str] = collections.Counter()
    values: dict[str, list[float]] = {name: [] for name in HISTOGRAMS}
    for reply in replies:
        totals["frames"] += 1
        totals["frame_errors"] += reply.failed
        totals["raw_bits"] += reply.link.raw_bits
        totals["raw_bit_errors"] += round((reply.link.raw_ber or 0) * reply.link.raw_bits)
        totals["retransmissions"] += reply.link.retransmissions
        if reply.link.estimated_snr_db is not None:
            values["estimated_snr_db"].append(reply.link.estimated_snr_db)
        if reply.payload:
            totals["bits"] += reply.payload.num_bits
            totals["bit_errors"] += reply.payload.bit_errors or 0
        if reply.cost:
            totals["channel_uses"] += reply.cost.channel_uses
            totals["pilot_uses"] += reply.cost.pilot_uses
        if reply.prediction and reply.prediction.clean_label is not None:
            totals["predictions"] += 1
            totals["agreements"] += reply.prediction.label == reply.prediction.clean_label
        if reply.image and reply.image.psnr_db is not None:
            values["psnr_db"].append(reply.image.psnr_db)
        if text := getattr(reply, "text", None):
            totals["texts"] += 1
            totals["exact_texts"] += text.exact
        for name in reply.metrics.keys() & {"bleu_1", "stoi"}:
            values[name].append(reply.metrics[name])
    first = replies[0]
    return Summary(first.scheme, first.profile, totals, values, first.timing_ms)


class LinkMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        labels = ["scheme", "profile"]
        self._counters = {
            name: Counter(f"semlink_{name}", meaning, labels, registry=registry)
            for name, meaning in COUNTERS.items()
        }
        self._histograms = {
            name: Histogram(f"semlink_{name}", meaning, labels, buckets=buckets, registry=registry)
            for name, (meaning, buckets) in HISTOGRAMS.items()
        }
        self._stages = Histogram(
            "semlink_stage_seconds",
            "Time in each stage, per transmission.",
            ["scheme", "stage"],
            buckets=STAGE_BUCKETS_S,
            registry=registry,
        )

    def record(self, replies: list[Reply]) -> None:
        self.add(summarise(replies))

    def add(self, batch: Summary) -> None:
        """Count one batch. Its stage times count as one observation."""
        for name, counter in self._counters.items():
            counter.labels(batch.scheme, batch.profile).inc(batch.totals[name])
        for name, histogram in self._histograms.items():
            series = histogram.labels(batch.scheme, batch.profile)
            for value in batch.values[name]:
                series.observe(value)
        for stage, milliseconds in batch.timing_ms.items():
            self._stages.labels(batch.scheme, stage).observe(milliseconds / 1000)
