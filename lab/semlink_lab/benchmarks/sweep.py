"""How fast a sweep runs through the live stack, and how it scales.

    python -m semlink_lab.benchmarks.sweep DATA

DATA is a folder of images, such as STL-10's test set.
"""

import os
import tempfile
import threading
import time
from pathlib import Path
from typing import Annotated, get_args

import psutil
import typer

from semlink.api import remote
from semlink.client import Client
from semlink.core.settings import Settings
from semlink.errors import SemlinkError
from semlink.sources.datasets import Entry, read_folder
from semlink.sources.image import backbone
from semlink.sources.image.backbone import Precision
from semlink.trials.spec import TrialSpec
from semlink_lab.stack import Stack, free_ports

GRID = {"snr_db": [-4, 0, 4, 8, 12, 16, 20], "allocator": ["dppo", "eam", "rbam", "ram"]}
SAMPLE_S = 0.1


def encode_once(entries: list[Entry], precision: Precision) -> tuple[float, float]:
    """Seconds on the clock and of CPU to read and encode each image, on SEMLINK_THREADS threads."""
    backbone.features(entries[0].read(), precision)
    start, cpu = time.perf_counter(), time.process_time()
    for entry in entries:
        backbone.features(entry.read(), precision)
    return time.perf_counter() - start, time.process_time() - cpu


def sweep(stack: Stack, dataset: str, frames: int) -> tuple[float, float, float]:
    """Seconds on the clock and of CPU, and the three services' peak memory in MB."""
    services = [psutil.Process(process.pid) for process in stack.processes.values()]
    spec = TrialSpec.model_validate({"dataset": dataset, "grid": GRID, "frames": frames, "seed": 1})
    samples, ended = [], threading.Event()

    def cpu_seconds() -> float:
        return sum(sum(service.cpu_times()[:2]) for service in services)

    def watch() -> None:
        while not ended.wait(SAMPLE_S):
            samples.append(sum(service.memory_info().rss for service in services))

    threading.Thread(target=watch, daemon=True).start()
    with Client(stack.url) as client:
        start, cpu = time.perf_counter(), cpu_seconds()
        trial = remote.follow(client, remote.start(client, spec))
        seconds = time.perf_counter() - start
    ended.set()
    if trial.state != "done":
        raise SemlinkError(f"the sweep ended as {trial.state}: {trial.detail}")
    return seconds, cpu_seconds() - cpu, max(samples) / 2**20


def main(data: Path, images: Annotated[int, typer.Option(min=10)] = 2000) -> None:
    entries = read_folder(data).shuffled(1)[:images]
    count, data = len(entries), data.resolve()
    print(f"{os.cpu_count()} cores, {Settings().threads} threads, load {os.getloadavg()[0]:.1f}")
    with tempfile.TemporaryDirectory() as state, Path(state, "log").open("wb") as log:
        settings = {"SEMLINK_STATE_DIR": state, "SEMLINK_DATA_DIR": str(data.parent)}
        with Stack(free_ports(), settings=settings, log=log) as stack:
            sweep(stack, data.name, 2)
            small, large = (sweep(stack, data.name, frames) for frames in (max(count // 10, 1), count))
    for frames, (seconds, cpu, memory) in ((count // 10, small), (count, large)):
        print(
            f"{frames:,} images × 7 SNRs × 4 allocators: {seconds:.1f} s ({cpu:.1f} s of CPU), {memory:,.0f} MB"
        )
    for precision in get_args(Precision):
        seconds, cpu = encode_once(entries, precision)
        print(f"encoding {count:,} images once in {precision}: {seconds:.1f} s ({cpu:.1f} s of CPU)")
        print(
            f"  sweep / encoding: {large[0] / seconds:.2f} (target: at most 2; {large[1] / cpu:.2f} in CPU)"
        )
    print(f"time with ten times the images: {large[0] / small[0]:.1f}-fold (target: at most 11)")
    print(f"peak memory with ten times the images: {large[2] / small[2] - 1:+.0%} (target: under +50%)")


if __name__ == "__main__":
    typer.run(main)
