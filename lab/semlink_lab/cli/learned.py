"""`semlink train jscc` and `semlink models import`: the learned baselines as bundles for scheme=jscc."""

import statistics
import sys
from collections import deque
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from semlink.errors import InvalidInputError
from semlink.escapes import escape_controls

Output = Annotated[Path | None, typer.Option(help="Where bundles live.", show_default="SEMLINK_BUNDLES_DIR")]
Replace = Annotated[bool, typer.Option("--replace", help="Replace a bundle of the same name.")]
AVERAGED_STEPS = 100


class Architecture(StrEnum):
    deepjscc_v = "deepjscc-v"
    swinjscc = "swinjscc"


class Importable(StrEnum):
    swinjscc = "swinjscc"


def jscc(
    name: Annotated[str, typer.Argument(help="The bundle's name, for model=NAME.")],
    photos: Annotated[list[Path], typer.Argument(help="Folders of photos.", exists=True)],
    architecture: Architecture = Architecture.deepjscc_v,
    width: Annotated[
        int | None,
        typer.Option(
            min=1, help="The papers have 256 and 128.", show_default="64 for deepjscc-v, 16 for swinjscc"
        ),
    ] = None,
    steps: Annotated[int, typer.Option(min=1, help="In all, with those of the checkpoint.")] = 10_000,
    batch: Annotated[int, typer.Option(min=1, help="Crops a step.")] = 4,
    crop: Annotated[
        int | None,
        typer.Option(min=1, help="Their side.", show_default="64 for deepjscc-v, 128 for swinjscc"),
    ] = None,
    learning_rate: Annotated[float, typer.Option(min=0, max=1)] = 1e-3,
    channel: Annotated[str, typer.Option(help="The channel to train through.")] = "awgn",
    seed: Annotated[int, typer.Option(min=0)] = 0,
    device: Annotated[str, typer.Option(help="A torch device, such as cuda.")] = "cpu",
    checkpoint: Annotated[
        Path | None, typer.Option(help="Resumed if it exists.", show_default="NAME.pt")
    ] = None,
    output: Output = None,
    replace: Replace = False,
) -> None:
    """Train DeepJSCC-V or SwinJSCC through the link, and offer it as scheme=jscc model=NAME."""
    from tqdm import tqdm

    from semlink_lab.training.jscc import fit
    from semlink_lab.training.jscc.bundling import write_bundle
    from semlink_lab.training.jscc.swin_order import sends_first_channels
    from semlink_lab.training.jscc.swinjscc import SwinJSCC
    from semlink_lab.training.whole_photos import read_photos

    name = _check_free(name, output, replace)
    recipe = fit.Recipe(architecture.value, width or fit.COMPACT_WIDTHS[architecture], channel, seed)
    run = fit.Run(recipe, checkpoint or Path(f"{name}.pt"), device, crop)
    pictures = read_photos(photos, run.crop)
    recent: deque[float] = deque(maxlen=AVERAGED_STEPS)
    with tqdm(total=steps, initial=run.step, desc=name, unit="step", mininterval=1) as bar:
        for psnr_db in run.train(pictures, steps, batch, learning_rate):
            recent.append(psnr_db)
            bar.set_postfix_str(f"{statistics.fmean(recent):.2f} dB over all SNRs and rates", refresh=False)
            bar.update()
    steps = run.best_step if run.best else run.step
    if run.best:
        print(f"The best weights have {run.best_db:.2f} dB on the photos that were held out", file=sys.stderr)
    description = f"{recipe.architecture} of width {recipe.width}, after {steps} steps on {recipe.channel}"
    in_order = isinstance(run.model, SwinJSCC) and sends_first_channels(run.model)
    bundle = write_bundle(name, run.model, description, output, in_order=in_order)
    print(escape_controls(f"{description}: saved in {bundle}"))


def import_model(
    architecture: Importable,
    file: Annotated[Path, typer.Argument(help="The authors' checkpoint.", exists=True, dir_okay=False)],
    name: Annotated[str | None, typer.Option(help="For model=NAME.", show_default="swinjscc")] = None,
    kind: Annotated[
        str | None,
        typer.Option(
            help="The authors' --model: w/o_SAandRA, w/_SA, w/_RA or w/_SAandRA.",
            show_default="as the tensors show",
        ),
    ] = None,
    output: Output = None,
    replace: Replace = False,
) -> None:
    """Turn a checkpoint of SwinJSCC's authors into a bundle for scheme=jscc. Only its weights are loaded."""
    from semlink_lab.cli.train import require_torch

    require_torch()
    from semlink_lab.training.jscc.bundling import write_bundle
    from semlink_lab.training.jscc.swin_import import read_checkpoint
    from semlink_lab.training.jscc.swin_order import break_ties

    name = _check_free(name or architecture.value, output, replace)
    model = read_checkpoint(file, kind)
    if not model.shape.fixed_channels and break_ties(model):
        print("the scores of its channels tie; ties go in the order that reconstructs sample photos best")
    folder = write_bundle(name, model, f"SwinJSCC, imported from {file.name}", output)
    print(escape_controls(f"saved in {folder}; send with --scheme jscc --model {name}"))


def _check_free(name: str, output: Path | None, replace: bool) -> str:
    """The name as it will be stored. A clash is found before the work, not after."""
    from semlink.torch.exporting import destination

    folder = destination(name, output)
    if folder.exists() and not replace:
        raise InvalidInputError(f"{folder} exists; --replace replaces it")
    return folder.name
