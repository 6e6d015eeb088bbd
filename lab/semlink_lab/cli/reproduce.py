"""`semlink reproduce`."""

from pathlib import Path
from typing import Annotated

import typer

from semlink.errors import InvalidInputError
from semlink.escapes import escape_controls

FIGURE_HELP = (
    "Which to make: a4 to a11, b2 to b4, b-table1, packing, importance, matching, tuned, receiver, pilots, "
    "imagenet, small, carrier, rivals, back-off, papr, text, speech, shannon, streams, short, reference-curves. By "
    "default, all that the data allow. kodak, kodak-high, kodak-ntscc, kodak-plain, kodak-antennas, generative, "
    "motion, streams-motion and interference, on the photos at full size, and generative-example are made only "
    "when named."
)
KINDS = {"images": "image", "photos": "image", "sentences": "text", "clips": "audio"}
"""The kind of source of each option that names data."""


def reproduce(
    figures: Annotated[list[str] | None, typer.Argument(help=FIGURE_HELP, show_default=False)] = None,
    images: Annotated[
        Path | None, typer.Option(help="For paper A: STL-10's test images, one sub-folder a class.")
    ] = None,
    photos: Annotated[
        Path | None, typer.Option(help="For paper B and kodak: photos, such as Kodak's.")
    ] = None,
    sentences: Annotated[
        Path | None, typer.Option(help="For text: a file with a sentence a line, such as Europarl's.")
    ] = None,
    clips: Annotated[Path | None, typer.Option(help="For speech: clips, such as LibriSpeech's.")] = None,
    out: Annotated[Path, typer.Option("--out", "-o", help="Where the plots and CSVs go.")] = Path("figures"),
    quick: Annotated[bool, typer.Option("--quick", help="Few images, and so wide intervals.")] = False,
    seed: Annotated[int, typer.Option(min=0, max=(1 << 63) - 1)] = 1,
) -> None:
    """Make both papers' figures, and the manual's. What is measured is kept in OUT/points, and a later run uses it."""
    from semlink.sources.datasets import read_folder
    from semlink_lab.reproduce import FIGURES
    from semlink_lab.reproduce.bench import FULL, QUICK, Bench

    folders = {
        name: folder for name, folder in zip(KINDS, (images, photos, sentences, clips), strict=True) if folder
    }
    if not folders and not figures:
        raise InvalidInputError(
            "name the data: --images FOLDER for paper A, --photos FOLDER for paper B, "
            "--sentences FILE for text, or --clips FOLDER for speech"
        )
    allowed = [name for name, figure in FIGURES.items() if figure.needs is None or figure.needs in folders]
    names = [name.lower() for name in figures or []] or [name for name in allowed if FIGURES[name].by_default]
    for name in names:
        if name not in FIGURES:
            raise InvalidInputError(f"there is no figure {name}; the figures are {', '.join(FIGURES)}")
        if name not in allowed:
            raise InvalidInputError(
                f"{name} needs --{FIGURES[name].needs} {'FILE' if name == 'text' else 'FOLDER'}"
            )
    datasets = {name: read_folder(folder, kind=KINDS[name]) for name, folder in folders.items()}
    out.mkdir(parents=True, exist_ok=True)
    bench = Bench(datasets, QUICK if quick else FULL, seed, out)
    for name in names:
        FIGURES[name].make(bench, name)
        print(escape_controls(str(out / f"{name}.png")), flush=True)
