"""The simulator in one process: python -m semlink_lab.benchmarks.simulator --baseline RELEASE

RELEASE is a folder that holds release 0.2.1.
"""

import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np
import onnxruntime as ort
import skimage.data
import torch
import typer
from PIL import Image
from torch import nn

import semlink
import semlink.torch
from semlink.core.arrays import Array
from semlink.core.settings import Settings, settings_scope
from semlink.models.bundles import DECODER, ENCODER
from semlink_lab.benchmarks.baseline import Release
from semlink_lab.benchmarks.services import medians, report

SIDE, SNRS_DB = 32, [0, 5, 10, 15, 20]
PAYLOAD_SWEEP = """
import sys, time, semlink
def seconds(frames):
    start = time.perf_counter()
    semlink.sweep(fields={"payload_bits": 1000}, frames=frames, seed=1, progress=False)
    return time.perf_counter() - start
seconds(256)
print(min(seconds(int(sys.argv[1])) for _ in range(3)))
"""


def small_codec() -> tuple[nn.Module, nn.Module]:
    """The shape of the first DeepJSCC, at a bandwidth ratio of 1/6. Its speed does not depend on training."""
    torch.manual_seed(1)
    widths, strides = (3, 16, 32, 32, 32, 16), (2, 2, 1, 1, 1)
    encoder, decoder = list[nn.Module](), list[nn.Module]()
    for before, after, stride in zip(widths, widths[1:], strides, strict=False):
        encoder += [nn.Conv2d(before, after, 5, stride, 2), nn.PReLU()]
        decoder = [nn.ConvTranspose2d(after, before, 5, stride, 2, stride - 1), nn.PReLU(), *decoder]
    return nn.Sequential(*encoder[:-1]), nn.Sequential(*decoder[:-1], nn.Sigmoid())


def crops(count: int) -> Array:
    photo = np.asarray(Image.fromarray(skimage.data.coffee()).reduce(2))
    corners = np.random.default_rng(1).integers(0, np.array(photo.shape[:2]) - SIDE, (count, 2))
    return np.array([photo[top : top + SIDE, left : left + SIDE] for top, left in corners])


def plain_loop(
    encoder: ort.InferenceSession, decoder: ort.InferenceSession, pictures: Array, snrs_db: list[int]
) -> list[float]:
    """What a researcher would write: y = x + n, and the mean PSNR at each SNR."""
    rng, means = np.random.default_rng(1), []
    for snr_db in snrs_db:
        scores = []
        for picture in pictures:
            image = picture.transpose(2, 0, 1)[None] / np.float32(255)
            (latent,) = encoder.run(None, {"image": image})
            deviation = np.sqrt(np.mean(latent**2) / 10 ** (snr_db / 10))
            noisy = latent + deviation * rng.standard_normal(latent.shape, np.float32)
            (decoded,) = decoder.run(None, {"latent": noisy})
            scores.append(-10 * np.log10(np.mean((decoded - image) ** 2)))
        means.append(float(np.mean(scores)))
    return means


def codec_sweep(count: int, waveform: str, snrs_db: list[int], target: float) -> None:
    """The sweep also lists, hashes and decodes its PNG files. The loop has the pictures in memory."""
    pictures = crops(count)
    with tempfile.TemporaryDirectory() as scratch, settings_scope(Settings(bundles_dir=Path(scratch))):
        bundle, folder = semlink.torch.export("small", *small_codec()), Path(scratch, "pictures")
        folder.mkdir()
        for number, picture in enumerate(pictures):
            Image.fromarray(picture).save(folder / f"{number}.png")

        def sweep() -> None:
            fields = {"scheme": "jscc", "model": "small", "channel": "awgn", "waveform": waveform}
            semlink.sweep(dataset=folder, fields=fields, grid={"snr_db": snrs_db}, seed=1, progress=False)

        def graphs(threads: int) -> tuple[ort.InferenceSession, ort.InferenceSession]:
            options = ort.SessionOptions()
            options.intra_op_num_threads = threads
            options.add_session_config_entry("session.force_spinning_stop", "1")
            return ort.InferenceSession(bundle / ENCODER, options), ort.InferenceSession(
                bundle / DECODER, options
            )

        single, shared = graphs(1), graphs(0)
        ours, *loops = medians(
            [
                sweep,
                lambda: plain_loop(*single, pictures, snrs_db),
                lambda: plain_loop(*shared, pictures, snrs_db),
            ],
            rounds=3,
        )
    each = 1000 / (count * len(snrs_db))
    label = f"A small codec over {count:,} pictures of 32×32, waveform={waveform}, {snrs_db} dB, against a plain loop"
    report(label, ours * each, min(loops) * each, "µs a transmission", target)


def payload_frames(baseline: Release, frames: int) -> None:
    ours, theirs = (
        frames / float(release.run("-c", PAYLOAD_SWEEP, str(frames)).output)
        for release in (Release(), baseline)
    )
    label = f"A sweep of 1,000-bit payloads, against release {baseline.version}"
    report(label, ours, theirs, "frames a second", 4, at_most=False)


def main(
    baseline: Annotated[Path, typer.Option()],
    pictures: Annotated[int, typer.Option(min=1)] = 1000,
    frames: Annotated[int, typer.Option(min=1)] = 2048,
) -> None:
    codec_sweep(pictures, "ofdm", SNRS_DB, 5)
    for snrs_db in (SNRS_DB, [10]):
        codec_sweep(10 * pictures, "none", snrs_db, 1.5)
    payload_frames(Release(baseline), frames)


if __name__ == "__main__":
    typer.run(main)
