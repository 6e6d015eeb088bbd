"""Sentences at DeepSC's bandwidth on its own channel, and over OFDM on a fading one."""

from semlink.trials.published import QuotedCurve
from semlink_lab.reproduce.bench import Bench, Curves
from semlink_lab.reproduce.output import Panel, save

DEEPSC = QuotedCurve(
    name="DeepSC",
    metric="bleu_1",
    conditions="Europarl, 8 uses a token, a true SNR of up to 3 dB more",
    fields={"waveform": "none", "channel": "awgn", "uses_per_word": 8},
    source="Xie et al. (2021), as retrained in Battam1111/DeepSC at c2c155b, on AWGN",
    x="snr_db",
    points=list(zip(range(0, 19, 3), [0.528, 0.847, 0.946, 0.957, 0.959, 0.959, 0.96], strict=True)),
)
CURVES: Curves = {
    "lm": {},
    "lm, no guesses": {"guess": False},
    "huffman": {"codec": "huffman"},
    "brotli": {"codec": "brotli"},
}
FADING = {"channel": "sui5", "count_pilots": True, "uses_per_word": 24}
SAVED = ["bleu_4", "wer", "similarity", "exact"]


def against_deepsc(bench: Bench, name: str) -> None:
    shared = {"scheme": "text", "metrics": "similarity"}
    snrs, count = [snr_db for snr_db, _ in DEEPSC.points], bench.sizes.cheap // 2
    plain = bench.measure(
        name, CURVES, {"snr_db": snrs}, count, "sentences", **shared, **DEEPSC.fields
    ).against()
    panels = [Panel(plain, "bleu_1", quoted=[DEEPSC]), Panel(plain, "similarity"), Panel(plain, "exact")]
    save(bench.folder / name, "Sentences at 8 channel uses a word, on y = x + n", panels, also_saved=SAVED)
    grid = {"snr_db": snrs[::2]}
    fading = bench.measure(name, CURVES, grid, bench.sizes.codec, "sentences", **shared, **FADING).against()
    title = "Sentences over OFDM on sui5, at 24 channel uses a word with pilots"
    save(
        bench.folder / f"{name}-sui5",
        title,
        [Panel(fading, "bleu_1"), Panel(fading, "exact")],
        also_saved=SAVED,
    )
