"""What the comparisons with Sionna share: running it in its own process, timing, and printing."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import binomtest
from threadpoolctl import threadpool_limits

from semlink.core.arrays import Array, Bits
from semlink.errors import UnavailableError


@dataclass(frozen=True)
class Run:
    bits: Bits
    """The decoded bits: [items, num_bits]."""
    seconds: float
    """For one item."""
    setting: str


@dataclass(frozen=True)
class Rate:
    """An error rate and its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of_frames(cls, sent: Bits, decoded: Bits) -> "Rate":
        """Clopper–Pearson, over independent rows."""
        errors = int((sent[: len(decoded)] != decoded).any(axis=1).sum())
        return cls(errors / len(decoded), *binomtest(errors, len(decoded)).proportion_ci())

    @classmethod
    def of_shares(cls, shares: Array) -> "Rate":
        """From the spread of independent frames' own rates, for errors that are not independent within a frame."""
        margin = 1.96 * shares.std(ddof=1) / len(shares) ** 0.5
        return cls(shares.mean(), shares.mean() - margin, shares.mean() + margin)

    def agrees(self, other: "Rate") -> bool:
        return self.low <= other.high and other.low <= self.high

    def __str__(self) -> str:
        return f"{self.value:.2e} [{self.low:.2e}, {self.high:.2e}]"


def parse_arguments(description: str | None, argv: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--peer", type=Path, required=True, help="a folder into which pip installed sionna-no-rt"
    )
    parser.add_argument("--threads", type=int, default=os.cpu_count() or 1, help="for each side")
    parser.add_argument("--no-compile", action="store_true", help="do not try the peer under torch.compile")
    return parser.parse_args(argv)


def run_peer(arguments: argparse.Namespace, job: str, **inputs: Any) -> dict[str, Any]:
    """Run one job of `sionna_jobs.py`. It answers with a Run for each of its names."""
    if not (arguments.peer / "sionna").is_dir():
        raise UnavailableError(f"--peer must be a folder that holds Sionna, not {arguments.peer}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        np.savez(folder / "inputs.npz", compile=not arguments.no_compile, **inputs)
        script = Path(__file__).with_name("sionna_jobs.py")
        threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(arguments.threads))
        environment = os.environ | threads | {"PYTHONPATH": str(arguments.peer)}
        if subprocess.run([sys.executable, "-P", script, job, folder], env=environment).returncode:
            raise UnavailableError(f"Sionna's side of {job} failed; its own message is above")
        notes = json.loads((folder / "notes.json").read_text())
        return {key: Run(np.load(folder / f"{key}.npy"), **note) for key, note in notes.items()}


def run_here(work: Callable[[slice], Array], items: int, batch: int, threads: int, seconds: float = 5) -> Run:
    """Time `work` on all the items. Like the peer, it gets a warm-up, and its best pass counts."""
    batches = [slice(start, start + batch) for start in range(0, items, batch)]
    passes: list[float] = []
    with ThreadPoolExecutor(threads) as pool, threadpool_limits(1):
        bits = np.concatenate(list(pool.map(work, batches)))
        while sum(passes) < seconds:
            start = time.perf_counter()
            list(pool.map(work, batches))
            passes.append(time.perf_counter() - start)
    return Run(bits, min(passes) / items, f"batch {batch}")


def verdict(holds: bool) -> str:
    return "met" if holds else "MISSED"


def report_speed(ours: Run, peer: Run, target: float) -> bool:
    for name, run in (("semlink", ours), ("Sionna", peer)):
        print(f"  {name:8}{run.bits.shape[1] / run.seconds / 1e6:10.3f} Mb/s   {run.setting}")
    ratio = peer.seconds / ours.seconds
    print(f"  ratio   {ratio:10.0f} ×      target {target:g} ×: {verdict(ratio >= target)}")
    return ratio >= target


def report_ratio(ours: Run, peer: Run, label: str) -> None:
    speed = ours.bits.shape[1] / ours.seconds / 1e6
    print(f"  {label}: {speed:.1f} Mb/s, ratio {peer.seconds / ours.seconds:.0f} ×", flush=True)


def report_errors(label: str, ours: Rate, peer: Rate, rule: str, holds: bool) -> bool:
    print(f"  {label}\n    semlink {ours}\n    Sionna  {peer}\n    {rule}: {verdict(holds)}", flush=True)
    return holds
