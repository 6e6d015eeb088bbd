"""How far the digital link is from Shannon: `scheme=bits` with estimated CSI, headers and retries counted."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from semlink.core.arrays import Array, groups
from semlink.core.reply import Cost, Reply
from semlink.session.router import resolve
from semlink.session.transmission import transmit_batch
from semlink.sources.source import Source
from semlink.trials import plots, tables
from semlink_lab.reproduce.bench import Bench, write
from semlink_lab.reproduce.output import save_png

PAYLOAD_BITS = 200_000
SNRS_DB = {"awgn": range(21), "sui5": range(0, 21, 5), "tdl-c": range(0, 21, 5)}
TARGETS_DB = {"awgn": 2.0, "sui5": 2.7, "tdl-c": 2.7}
NO_RETRY_ALLOWANCE_DB = 0.3
WITH_PILOTS_TARGETS_DB = TARGETS_DB | {"awgn": 1.7}
SHORT_BITS = (1000, 3000, 10_000, 30_000, 100_000, 300_000)
OFFSETS_DB = np.array([0, 1, 2, 3, 5, 8, 12, 18, 26])
"""A fade's capacity is taken at these many dB below the SNR, and read between them."""
BATCH = 16


@dataclass(frozen=True)
class Point:
    channel: str
    retries: bool
    count_pilots: bool
    payload_bits: int
    snr_db: float
    frames: int
    lost: int
    bits_per_use: float
    gap_db: float
    """How much lower the SNR could be for a fade's capacity to equal what it carried: the mean over arrivals."""
    gap_error_db: float
    """The standard error of that mean."""
    pilot_share: float
    gap_with_pilots_db: float
    """The same distance, with pilots, preambles and the sounding counted as channel uses."""
    gap_with_samples_db: float
    """And with every sample on the air counted, so the cyclic prefix too."""

    @property
    def counted_gap_db(self) -> float:
        return self.gap_with_pilots_db if self.count_pilots else self.gap_db


def measure(
    channel: str,
    snr_db: float,
    retries: bool,
    frames: int,
    seed: int,
    payload_bits: int = PAYLOAD_BITS,
    count_pilots: bool = False,
    **radio: Any,
) -> Point:
    """Each point draws its own fades and noise, so losses can be added up over points."""
    source = Source(payload=np.random.default_rng(seed).integers(0, 2, payload_bits, np.uint8))
    first = 10**6 * (round(snr_db) % 1000) + payload_bits
    fields = {"channel": channel, "seed": seed} | radio | ({} if retries else {"max_retransmissions": 0})
    replies = send(
        source, range(first, first + frames), fields | {"snr_db": snr_db, "count_pilots": count_pilots}
    )
    arrived = np.array([not reply.failed for reply in replies])
    costs = _costs(replies)
    uses = np.array(
        [(cost.channel_uses, cost.channel_uses + cost.pilot_uses, cost.samples) for cost in costs]
    )
    rates = payload_bits / uses
    if channel == "awgn" and not radio:
        gaps = snr_db - 10 * np.log10(2**rates - 1)
    else:
        long = Source(payload=np.zeros(PAYLOAD_BITS, np.uint8))
        ideal = fields | {"code": "capacity"}
        items = range(first, first + frames)
        capacities = np.transpose(
            [_rates(send(long, items, ideal | {"snr_db": snr_db - d})) for d in OFFSETS_DB]
        )
        gaps = np.array(
            [
                np.interp(-np.log(r), -np.log(c), OFFSETS_DB, right=np.nan)
                for r, c in zip(rates, capacities, strict=True)
            ]
        )
    gaps, with_pilots, with_samples = (gaps[arrived] if arrived.any() else np.full((1, 3), np.nan)).T
    return Point(
        channel,
        retries,
        count_pilots,
        payload_bits,
        snr_db,
        frames,
        int(frames - arrived.sum()),
        float((rates[:, 0] * arrived).mean()),
        float(gaps.mean()),
        float(gaps.std() / max(len(gaps) - 1, 1) ** 0.5),
        sum(cost.pilot_uses for cost in costs) / sum(cost.channel_uses for cost in costs),
        float(with_pilots.mean()),
        float(with_samples.mean()),
    )


def send(source: Source, items: range, fields: dict[str, Any]) -> list[Reply]:
    setup = resolve(fields, "payload")
    batches = (items[start : start + BATCH] for start in range(0, len(items), BATCH))
    return [reply for batch in batches for reply in transmit_batch(setup, [source] * len(batch), batch)]


def _costs(replies: list[Reply]) -> list[Cost]:
    return [reply.cost or Cost() for reply in replies]


def _rates(replies: list[Reply]) -> Array:
    return np.array([cost.source_bits / cost.channel_uses for cost in _costs(replies)])


def gaps(bench: Bench, name: str) -> None:
    frames, points = max(bench.sizes.payloads // 5, 8), []
    for channel, snrs_db in SNRS_DB.items():
        for retries in (True, False):
            curve = [measure(channel, snr_db, retries, frames, bench.seed) for snr_db in snrs_db]
            target_db = TARGETS_DB[channel] + NO_RETRY_ALLOWANCE_DB * (not retries)
            print(_summary(curve, target_db), flush=True)
            points += curve
        curve = [measure(channel, snr_db, True, frames, bench.seed, count_pilots=True) for snr_db in snrs_db]
        print(_summary(curve, WITH_PILOTS_TARGETS_DB[channel]), flush=True)
        points += curve
    by_length = [
        measure(channel, 10, False, frames * min(PAYLOAD_BITS // bits + 1, 20), bench.seed, bits)
        for channel in ("awgn", "sui5")
        for bits in SHORT_BITS
    ]
    write(bench.folder / f"{name}.csv", tables.to_csv(map(asdict, points + by_length)))
    with plots.new_figure(9, 3.8) as figure:
        against_snr, against_length = figure.subplots(1, 2, width_ratios=(3, 2))
        _draw(against_snr, points, "snr_db")
        _draw(against_length, by_length, "payload_bits")
        against_snr.set(
            xlabel="SNR (dB)", ylabel="Distance from capacity (dB)", title=f"{PAYLOAD_BITS:,} bits"
        )
        against_length.set(xlabel="Payload bits", xscale="log", title="At 10 dB")
        figure.legend(*against_snr.get_legend_handles_labels(), loc="outside lower center", ncols=3)
        figure.suptitle("The digital link against each fade's water-filling capacity")
        save_png(bench.folder / f"{name}.png", figure)


def _summary(curve: list[Point], target_db: float) -> str:
    gaps_db, lost, sent = (
        [p.counted_gap_db for p in curve],
        sum(p.lost for p in curve),
        sum(p.frames for p in curve),
    )
    return (
        f"{_label(curve[0]):19} {min(gaps_db):.2f} to {max(gaps_db):.2f} dB from capacity (target {target_db:.1f}); "
        f"{lost} of {sent} lost; pilots {min(p.pilot_share for p in curve):.1%} to "
        f"{max(p.pilot_share for p in curve):.1%} of the channel uses"
    )


def _label(point: Point) -> str:
    return point.channel + ("" if point.retries else ", no retries") + ", with pilots" * point.count_pilots


def _draw(axes: Any, points: list[Point], x: str) -> None:
    for label, positions in groups(map(_label, points)).items():
        curve = [points[position] for position in positions]
        axes.errorbar(
            [getattr(point, x) for point in curve],
            [point.counted_gap_db for point in curve],
            [1.96 * point.gap_error_db for point in curve],
            color=plots.COLOURS[list(SNRS_DB).index(curve[0].channel)],
            linestyle=":" if curve[0].count_pilots else "-" if curve[0].retries else "--",
            label=label,
        )
    axes.set_ylim(bottom=0)
