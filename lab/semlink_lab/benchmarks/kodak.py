"""The CPU time of `semlink reproduce kodak`, against that of release 0.2.1 in the same run.

    python -m semlink_lab.benchmarks.kodak KODAK --baseline FOLDER [--pictures N]

KODAK is the folder of the 24 photos, and FOLDER the unpacked release.
"""

import shutil
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from semlink.errors import InvalidInputError
from semlink_lab.benchmarks.baseline import Release
from semlink_lab.benchmarks.peer import verdict

TARGET = 25 / 46
"""25 CPU-minutes where release 0.2.1 took 46."""
WARM_UP = """
import numpy as np, semlink, semlink.phy.codes
semlink.phy.codes.warm_up()
picture = np.random.default_rng(0).integers(0, 256, (192, 192, 3), np.uint8)
for fields in ({"channel": "sui5"}, {"channel": "awgn", "csi": "none"}):
    semlink.transmit(picture, scheme="picture", seed=0, **fields)
"""
"""Compiles the kernels, which a release does only once."""


def cpu_seconds(release: Release, photos: list[Path]) -> float:
    release.run("-c", WARM_UP)
    with tempfile.TemporaryDirectory() as name:
        folder, out = Path(name, "photos"), Path(name, "figures")
        folder.mkdir()
        for photo in photos:
            shutil.copy(photo, folder)
        command = ("-m", "semlink_lab", "reproduce", "kodak", "--photos", folder, "--out", out)
        return release.run(*command).cpu_seconds


def main(
    kodak: Path,
    baseline: Annotated[Path, typer.Option(help="An unpacked release 0.2.1.")],
    pictures: Annotated[
        int | None,
        typer.Option(
            min=1, help="Take only the first few, and scale. That overstates the costs that come once a run."
        ),
    ] = None,
) -> None:
    releases = {"this code": Release(), "baseline": Release(baseline)}
    if not (photos := sorted(kodak.glob("*.png"))):
        raise InvalidInputError(f"there are no PNG photos in {kodak}")
    taken, seconds = photos[:pictures], []
    for name, release in releases.items():
        seconds.append(cpu_seconds(release, taken))
        print(
            f"{name} ({release.version}): {seconds[-1]:.0f} s of CPU for {len(taken)} of the photos, "
            f"or {seconds[-1] / 60 * len(photos) / len(taken):.1f} CPU-minutes for all {len(photos)}",
            flush=True,
        )
    ratio = seconds[0] / seconds[1]
    print(f"ratio {ratio:.2f}, target at most {TARGET:.2f}: {verdict(ratio <= TARGET)}")


if __name__ == "__main__":
    typer.run(main)
