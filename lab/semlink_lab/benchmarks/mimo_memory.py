"""Each live service's peak memory on 8 × 8 antennas, for the largest bursts that each kind of request can make."""

import io
import sys
import time
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import psutil
from PIL import Image
from skimage.data import coffee

from semlink_lab.benchmarks.peer import verdict
from semlink_lab.benchmarks.services import jpeg, peak_mb, running
from semlink_lab.stack import free_ports

MAX_MB, MAX_REFUSAL_S = 2000, 5
LARGEST = {"channel": "tdl-c", "snr_db": 30, "max_channel_uses": 385_000}
"""A few more uses would pass the limit on a burst's samples."""
MOVING = {"doppler_hz": 30}
PLAIN = {"waveform": "none", "channel": "rayleigh", "fading": "fast"}
CASES: list[tuple[str, dict[str, Any]]] = [
    ("array", LARGEST),
    ("array", LARGEST | MOVING | {"probe": True, "record": True, "max_channel_uses": 380_000}),
    ("array", LARGEST | MOVING | {"csi": "perfect"}),
    ("array", LARGEST | MOVING | {"estimator": "lmmse", "interference": "pulse"}),
    ("array", LARGEST | MOVING | {"numerology": "5g-30khz", "max_channel_uses": 260_000}),
    ("array", LARGEST | PLAIN | {"max_channel_uses": 65_000, "num_streams": 8}),
    ("array", LARGEST | PLAIN | {"num_streams": 8}),
    ("array", LARGEST | {"max_channel_uses": 1_000_000}),
    ("image", LARGEST | {"scheme": "picture", "mode": "analog"}),
    ("payload", {"channel": "tdl-c", "snr_db": 20}),
    ("payload", {"channel": "tdl-c", "snr_db": 20} | MOVING),
    ("payload", {"channel": "tdl-c", "snr_db": 20, "num_streams": 1} | MOVING),
]


def uploads() -> dict[str, bytes]:
    rng, array = np.random.default_rng(0), io.BytesIO()
    np.save(array, rng.standard_normal(1 << 21, np.float32))
    photo = jpeg(Image.fromarray(coffee()).resize((2048, 2048)))
    return {"payload": rng.bytes(1 << 20), "array": array.getvalue(), "image": photo}


def holds(port: int, services: list[psutil.Process], files: dict[str, bytes], fields: dict[str, Any]) -> bool:
    """Whether every service stays under the limit, and the answer is a reply or a quick 422."""
    for process in services:
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # Linux then measures the peak afresh
    start, form = time.perf_counter(), {"num_tx": 8, "num_rx": 8, "seed": 1} | fields
    response = httpx.post(f"http://127.0.0.1:{port}/transmit", files=files, data=form, timeout=600)
    seconds, status = time.perf_counter() - start, response.status_code
    peaks = {process.cmdline()[4]: peak_mb(process) for process in services}
    is_too_large = status == 422 and "the limit is" in response.text
    met = max(peaks.values()) < MAX_MB and (status == 200 or (is_too_large and seconds < MAX_REFUSAL_S))
    print(*files, *(f"{name}={value}" for name, value in fields.items()))
    print(f"  {status} in {seconds:.1f} s, peak MB {peaks}: {verdict(met)}", flush=True)
    if status != 200:
        print(f"  {response.text}")
    return met


def main() -> int:
    """Returns 1 if a target is missed."""
    port, files = free_ports(), uploads()
    with running(port) as services:
        met = [holds(port, services, {name: files[name]}, fields) for name, fields in CASES]
    print(f"Each service under {MAX_MB:,} MB, or a 422 within {MAX_REFUSAL_S} s: {verdict(all(met))}")
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
