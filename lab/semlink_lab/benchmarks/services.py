"""The live stack against the bare models, in one run: python -m semlink_lab.benchmarks.services"""

import io
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import psutil
from PIL import Image
from skimage.data import chelsea, coffee

from semlink.core.reply import Reply
from semlink.schemes.carrier import grid, mae
from semlink.sources.image import backbone, images
from semlink_lab.benchmarks.peer import verdict
from semlink_lab.stack import free_ports

Work = Callable[[], object]
CLIENTS = 8
STARTS = 15
SOAK_REQUESTS = 10_000


def jpeg(picture: Image.Image) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=90)
    return buffer.getvalue()


def sender(port: int, files: dict[str, bytes], **fields: Any) -> Callable[[], bytes]:
    """One /transmit a call. The client is the standard library's, to leave the cores to the services."""
    request = httpx.Request("POST", f"http://127.0.0.1:{port}/transmit", files=files, data=fields)
    body, local = request.read(), threading.local()

    def send() -> bytes:
        if not hasattr(local, "connection"):
            local.connection = HTTPConnection("127.0.0.1", port)
        local.connection.request("POST", "/transmit", body, dict(request.headers))
        response = local.connection.getresponse()
        if response.status != 200:
            raise RuntimeError(response.read().decode())
        return response.read()

    return send


def medians(works: list[Work], rounds: int, calls: int = 1) -> list[float]:
    """Each work's median time in ms. They take turns, so that a change in the machine's speed hits them alike."""
    times: list[list[float]] = [[] for _ in works]
    for turn in range(rounds + 1):
        for work, taken in zip(works, times, strict=True):
            for _ in range(calls):
                start = time.perf_counter()
                work()
                taken += [1000 * (time.perf_counter() - start)] if turn else []
    return list(map(statistics.median, times))


def throughput(work: Work, threads: int, calls: int) -> float:
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda _: work(), range(2 * threads)))
        start = time.perf_counter()
        list(pool.map(lambda _: work(), range(calls)))
        return calls / (time.perf_counter() - start)


def report(label: str, ours: float, bare: float, unit: str, target: float, at_most: bool = True) -> None:
    ratio = ours / bare
    holds = ratio <= target if at_most else ratio >= target
    goal = f"{'at most' if at_most else 'at least'} {target:g}: {verdict(holds)}"
    print(f"{label}\n  {ours:.1f} against {bare:.1f} {unit}, ratio {ratio:.2f}, {goal}", flush=True)


@contextmanager
def running(port: int) -> Iterator[list[psutil.Process]]:
    with tempfile.TemporaryDirectory() as state:
        environment = os.environ | {"SEMLINK_STATE_DIR": state, "SEMLINK_API_KEY": ""}
        command = [sys.executable, "-m", "semlink_lab", "up", f"--port={port}"]
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as up:
            try:
                if not (up.stdout and up.stdout.readline()):
                    raise RuntimeError("semlink up failed; run it to see why")
                yield psutil.Process(up.pid).children()
            finally:
                up.terminate()


def start_up(port: int) -> None:
    def seconds_to_ready() -> float:
        start = time.perf_counter()
        with running(port):
            return time.perf_counter() - start

    seconds_to_ready()  # fills the caches
    times = sorted(seconds_to_ready() for _ in range(STARTS))
    median, within = statistics.median(times), sum(seconds <= 10 for seconds in times)
    print(f"semlink up to ready\n  median {median:.1f} s, from {times[0]:.1f} to {times[-1]:.1f}")
    print(f"  {within} of {STARTS} starts took at most 10 s: {verdict(within == STARTS)}", flush=True)


def semantic(port: int, photo: bytes) -> None:
    inputs, cores = {"pixels": images.render(images.read(photo))[None]}, os.cpu_count() or 1
    shared, single = backbone.session("fp32"), backbone.session("fp32", threads=1)
    send = sender(port, {"image": photo})
    live, bare = medians([send, lambda: shared.run(None, inputs)], rounds=10, calls=30)
    report("Default semantic /transmit, against the bare fp32 encoder", live, bare, "ms", 1.5)
    stages = [Reply.model_validate_json(send()).timing_ms for _ in range(50)]
    print("  stages, ms:", {name: round(statistics.median(s[name] for s in stages), 1) for name in stages[0]})
    best = max(
        throughput(lambda: shared.run(None, inputs), 1, 300),
        throughput(lambda: single.run(None, inputs), cores, 300),
    )
    report(
        f"The same with {CLIENTS} clients",
        throughput(send, CLIENTS, 500),
        best,
        "a second",
        0.8,
        at_most=False,
    )


def carrier(port: int, photo: bytes) -> None:
    patches, payload = grid.split(images.render(images.read(photo))), "01" * 50
    reply = Reply.model_validate_json(
        sender(port, {"image": photo}, bits=payload, tiles=1, show_mask=True, channel="ideal")()
    )
    assert reply.image and reply.image.mask_png_base64
    places = np.flatnonzero(
        np.asarray(Image.open(io.BytesIO(reply.image.mask_png_base64)))[:: grid.PATCH, :: grid.PATCH]
    )
    works = [
        sender(port, {"image": photo}, bits=payload, tiles=1),
        lambda: mae.decode(mae.encode(patches[places], places), places),
    ]
    live, bare = medians(works, rounds=15)
    report("One carrier tile, against one bare pass of MAE on the same patches", live, bare, "ms", 2.5)


def picture(port: int) -> None:
    """A new upload each time, so that no encode is remembered."""
    photo = np.asarray(Image.fromarray(coffee()).resize((768, 512), Image.Resampling.LANCZOS))
    options = {
        "speed": 6,
        "quality": 60,
        "subsampling": "4:4:4",
        "max_threads": 1,
        "advanced": {"tune": "psnr"},
    }
    works: list[Work] = [
        sender(port, {"image": images.to_png(photo)}, scheme="picture", channel="awgn", seed=1),
        lambda: Image.fromarray(photo).save(io.BytesIO(), "AVIF", **options),
    ]
    live, bare = medians(works, rounds=5)
    report("One 768×512 picture at 1/12 and 10 dB, against one AVIF encode at speed=6", live, bare, "ms", 8)


def sizes(port: int, photo: Image.Image) -> None:
    payloads = [np.random.default_rng(0).bytes(size) for size in (1 << 20, (1 << 20) // 10)]
    large, small = medians(
        [sender(port, {"payload": data}, snr_db=20, seed=1) for data in payloads], rounds=7
    )
    report("A 1 MiB payload at 20 dB, against 0.1 MiB", large, small, "ms", 11)
    huge = jpeg(photo.resize((8000, 6000)))
    live, bare = medians(
        [sender(port, {"image": huge}), lambda: Image.open(io.BytesIO(huge)).load()], rounds=3
    )
    print(f"A 48-megapixel JPEG, against decoding it in full\n  {live:.1f} against {bare:.1f} ms")


def peak_mb(process: psutil.Process) -> int:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 // 10**6


def memory(port: int, services: list[psutil.Process]) -> None:
    def resident_mb() -> dict[str, int]:
        return {process.cmdline()[4]: process.memory_info().rss // 10**6 for process in services}

    send = sender(port, {"payload": b"meet at noon"})
    throughput(send, CLIENTS, SOAK_REQUESTS // 10)
    before = resident_mb()
    throughput(send, CLIENTS, SOAK_REQUESTS)
    after = resident_mb()
    print(f"Resident MB around {SOAK_REQUESTS:,} more requests\n  {before} and then {after}")
    peaks = {process.cmdline()[4]: peak_mb(process) for process in services}
    print(f"  peaks since the start {peaks}, each under 1,500: {verdict(max(peaks.values()) < 1500)}")


def main() -> None:
    photo, port = Image.fromarray(chelsea()), free_ports()
    start_up(port)
    with running(port) as services:
        semantic(port, jpeg(photo))
        carrier(port, jpeg(photo))
        picture(port)
        sizes(port, photo)
        memory(port, services)


if __name__ == "__main__":
    main()
