"""One `generative` picture of 768×512 at 1/96: its time against the bare autoencoder's, and the peak memory.

Then the same for a picture of four times the pixels, which goes in tiles.
"""

import resource
import time

import numpy as np
from PIL import Image
from skimage.data import coffee

import semlink
from semlink.schemes.generative import autoencoder
from semlink_lab.benchmarks.peer import verdict

MAX_RATIO, MAX_MB = 2, 3000


def send(width: int, height: int) -> tuple[float, float]:
    """The seconds, and this process's peak so far in MB."""
    picture, start = Image.fromarray(coffee()).resize((width, height)), time.perf_counter()
    semlink.transmit(picture, scheme="generative", channel="awgn", snr_db=10, seed=1)
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def main() -> None:
    send(64, 64)
    seconds, peak_mb = send(768, 512)
    start = time.perf_counter()
    autoencoder.DECODER.run(autoencoder.ENCODER.run(np.full((3, 512, 768), 0.5)))
    ratio = seconds / (time.perf_counter() - start)
    print(f"768×512: {seconds:.1f} s")
    print(f"768×512: {ratio:.2f} × the bare autoencoder; target {MAX_RATIO}: {verdict(ratio <= MAX_RATIO)}")
    print(f"768×512: {peak_mb:,.0f} MB; target {MAX_MB:,}: {verdict(peak_mb < MAX_MB)}", flush=True)
    seconds, peak_mb = send(1536, 1024)
    print(f"1536×1024: {seconds:.1f} s, and {peak_mb:,.0f} MB")


if __name__ == "__main__":
    main()
