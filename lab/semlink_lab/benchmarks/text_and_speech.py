"""The CPU time of a sentence and of a second of speech, at both ends together, with the models loaded.

    python -m semlink_lab.benchmarks.text_and_speech SENTENCES CLIPS

SENTENCES is a file with a sentence a line, and CLIPS a folder of speech.
"""

import time
from pathlib import Path
from typing import Any

import typer

import semlink
from semlink.core.memo import without_recent_arrays
from semlink.sources.datasets import read_folder
from semlink_lab.benchmarks.peer import verdict

SENTENCES, CLIPS = 30, 8
SENTENCE_S, SPEECH_S = 1.5, 0.4
TEXT_CASES: dict[str, dict[str, Any]] = {
    "exact": {},
    "in 8 uses a word at 0 dB": {"waveform": "none", "uses_per_word": 8, "snr_db": 0},
}
SPEECH_CASES: dict[str, dict[str, Any]] = {
    "with CSI": {"channel": "awgn", "snr_db": 10},
    "without CSI": {"channel": "awgn", "snr_db": 10, "csi": "none", "assumed_snr_db": 10},
}


def cpu_seconds(kind: str, sources: list[Any], **fields: Any) -> list[tuple[float, semlink.Reply]]:
    """For each source but the first, which is the warm-up."""
    timed = []
    with without_recent_arrays():
        for source in sources:
            start, reply = time.process_time(), semlink.transmit(**{kind: source}, seed=1, **fields)
            timed.append((time.process_time() - start, reply))
    return timed[1:]


def main(sentences: Path, clips: Path) -> None:
    texts = [entry.read() for entry in read_folder(sentences, kind="text").shuffled(1)[: SENTENCES + 1]]
    files = [entry.path for entry in read_folder(clips, kind="audio").shuffled(1)[: CLIPS + 1]]
    for case, fields in TEXT_CASES.items():
        seconds = [each for each, _ in cpu_seconds("text", texts, scheme="text", **fields)]
        mean = sum(seconds) / len(seconds)
        print(
            f"A sentence, {case}: {mean:.2f} s, and at most {max(seconds):.2f}; "
            f"target {SENTENCE_S}: {verdict(mean <= SENTENCE_S)}"
        )
    for case, fields in SPEECH_CASES.items():
        timed = cpu_seconds("audio", files, **fields)
        ratio = sum(each for each, _ in timed) / sum(reply.audio.duration_s for _, reply in timed)
        print(f"A second of speech, {case}: {ratio:.2f} s; target {SPEECH_S}: {verdict(ratio <= SPEECH_S)}")


if __name__ == "__main__":
    typer.run(main)
