"""`semlink train`: a user's own task, and every artefact that semlink ships."""

import importlib.util
import sys
import tempfile
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from pydantic import TypeAdapter, ValidationError

from semlink.core.config import BundleName
from semlink.core.settings import current_settings
from semlink.errors import InvalidInputError, UnavailableError
from semlink.escapes import escape_controls
from semlink.models.graphs import ARTEFACTS
from semlink.sources.image.backbone import GRAPHS, Precision
from semlink.sources.image.own_encoder import OwnEncoder, Scaling

app = typer.Typer(no_args_is_help=True)
Labelled = Annotated[
    Path, typer.Argument(help="One sub-folder a class, or STL-10's train_X.bin and train_y.bin.")
]
Photos = Annotated[Path, typer.Argument(help="A folder of photos.", exists=True, file_okay=False)]
PhotoFolders = Annotated[list[Path], typer.Argument(help="Folders of photos.", exists=True, file_okay=False)]
Output = Annotated[
    Path, typer.Option(help="The artefacts folder to write into.", show_default="the package's")
]


class Policy(StrEnum):
    dppo = "dppo"
    dppo_str = "dppo-str"


@app.callback()
def require_torch() -> None:
    """Fit a task of your own, or rebuild what semlink ships."""
    if not all(map(importlib.util.find_spec, ("torch", "onnx"))):
        raise UnavailableError("training needs the train extra: pip install '.[train]' in the checkout")


@app.command()
def task(
    name: str,
    folder: Labelled,
    output: Annotated[
        Path | None, typer.Option(help="Where tasks live.", show_default="SEMLINK_TASKS_DIR")
    ] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Replace a task of the same name.")] = False,
    encoder: Annotated[
        Precision, typer.Option(help="int8 encodes about 1.7 times as fast, and may cost accuracy.")
    ] = "fp32",
    backbone: Annotated[
        Path | None,
        typer.Option(help="An ONNX encoder of your own, in place of ResNet-18.", exists=True, dir_okay=False),
    ] = None,
    scaling: Annotated[
        Scaling, typer.Option(help="For --backbone: ImageNet's mean and deviation, 0 to 1, or 0 to 255.")
    ] = "imagenet",
) -> None:
    """Fit a head, a knowledge base and the tuned tables, and offer them as task=NAME."""
    from semlink.sources.image.tasks import SHIPPED
    from semlink_lab.training.export import gather_graph
    from semlink_lab.training.labelled import read_classes
    from semlink_lab.training.task import train_task

    try:
        name = TypeAdapter(BundleName).validate_python(name)
    except ValidationError as error:
        raise InvalidInputError("a task's name is up to 64 of a-z, 0-9, '.', '_' and '-'") from error
    bundle = (output or current_settings().tasks_dir) / name
    if output is None and (SHIPPED / name).exists():
        raise InvalidInputError(f"{name} is a task that semlink ships; choose another name")
    if bundle.exists() and not (replace and (bundle / "task.json").is_file()):
        raise InvalidInputError(f"{bundle} exists; --replace replaces it, if it is a task")
    if (encoder != "fp32" and backbone) or (scaling != "imagenet" and not backbone):
        raise InvalidInputError("--encoder is for ResNet-18, and --scaling for --backbone")
    with tempfile.TemporaryDirectory() as scratch:
        own = backbone and OwnEncoder(gather_graph(backbone, Path(scratch)), scaling)
        examples = read_classes(folder, own or encoder)
        for line in examples.skipped:
            print(escape_controls(f"skipped {line}"), file=sys.stderr)
        manifest = train_task(examples, bundle)
    counts = f"{len(manifest.classes)} classes, {manifest.num_images} images"
    print(escape_controls(f"{name}: {counts}, saved in {bundle}"))
    print(f"validation accuracy {manifest.validation_accuracy:.1%}")


@app.command()
def imagenet(photos: Photos, output: Output = ARTEFACTS) -> None:
    """Rebuild the imagenet task's knowledge base."""
    from semlink_lab.training.labelled import read_unlabelled
    from semlink_lab.training.task import train_imagenet

    train_imagenet(read_unlabelled(photos), output / "tasks" / "imagenet")


@app.command()
def backbone(photos: Photos, output: Output = ARTEFACTS) -> None:
    """Export ResNet-18's graphs. The photos set the ranges of the int8 one."""
    from semlink_lab.training.photos import read_photos
    from semlink_lab.training.resnet import Backbone, export_backbone
    from semlink_lab.training.resnet_int8 import export_int8_backbone

    export_int8_backbone(read_photos(photos), output)
    export_backbone(Backbone(), output / GRAPHS["fp32"])


@app.command()
def dppo(
    folder: Annotated[Path, typer.Argument(help="The task's training images, as folders or binaries.")],
    task: Annotated[str, typer.Option(help="The task to train for.")] = "stl10",
    policy: Policy = Policy.dppo,
    iterations: Annotated[int, typer.Option(min=1)] = 600,
    device: Annotated[str, typer.Option(help="A torch device, such as cuda.")] = "cpu",
    checkpoint: Annotated[
        Path | None, typer.Option(help="Resumed if it exists.", show_default="TASK-POLICY.pt")
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option(help="Where to write it.", show_default="the task's folder; for stl10, the package's"),
    ] = None,
) -> None:
    """Train a bit allocation policy by PPO."""
    import torch

    from semlink.sources.image.tasks import load_task
    from semlink_lab.training.dppo import train_dppo
    from semlink_lab.training.labelled import read_classes

    try:
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError) as error:
        raise InvalidInputError(f"torch cannot use the device {device}") from error
    chosen = load_task(task.lower())
    examples = read_classes(folder, chosen.encoder)
    if examples.classes != chosen.manifest.classes:
        raise InvalidInputError(
            f"the classes in {folder} are not those of the task {chosen.name}; --task names another"
        )
    output = output or (ARTEFACTS if chosen.name == "stl10" else chosen.folder)
    checkpoint = checkpoint or Path(f"{chosen.name}-{policy}.pt")
    train_dppo(policy.value, chosen, examples, output, checkpoint, iterations, device)
    print(escape_controls(f"task={chosen.name} allocator={policy} now runs {output / f'{policy}.onnx'}"))


@app.command()
def carrier(photos: Photos, output: Output = ARTEFACTS) -> None:
    """Export MAE's graphs, and fit the carrier scheme's codecs and read-out."""
    from semlink_lab.training.carrier import train_carrier

    train_carrier(photos, output / "carrier")


@app.command()
def carrier_filter(photos: Photos, output: Output = ARTEFACTS) -> None:
    """Train the filter that the tuned carrier runs on a whole picture."""
    from semlink_lab.training.carrier.restoring import train_carrier_filter

    train_carrier_filter(photos, output / "carrier")


@app.command()
def carrier_gan(
    photos: Photos, steps: Annotated[int, typer.Option(min=1)] = 6500, output: Output = ARTEFACTS
) -> None:
    """Train the refiner of the paper's carrier, for decoder=gan, on what the package's read-out gives."""
    from semlink_lab.training.carrier.refiner import train_refiner

    train_refiner(photos, output / "carrier", steps)


@app.command()
def generative(
    photos: PhotoFolders,
    sketch_steps: Annotated[int, typer.Option(min=1, help="On the latent alone.")] = 12_000,
    drawing_steps: Annotated[int, typer.Option(min=1, help="Through the autoencoder's decoder.")] = 400,
    output: Output = ARTEFACTS,
) -> None:
    """Export the autoencoder's graphs, and train the coder of scheme=generative."""
    from semlink_lab.training.generative import train_generative

    train_generative(photos, output / "generative", sketch_steps, drawing_steps)


@app.command()
def lpips(
    weights: Annotated[
        Path, typer.Argument(help="weights/v0.1/vgg.pth of the package lpips.", exists=True, dir_okay=False)
    ],
    output: Output = ARTEFACTS,
) -> None:
    """Export LPIPS's graphs, with its authors' linear weights."""
    from semlink_lab.training.lpips import export_lpips

    export_lpips(weights, output / "lpips")


@app.command()
def mimi(output: Output = ARTEFACTS) -> None:
    """Export the graphs of the speech codec Mimi."""
    from semlink_lab.training.mimi import export_mimi

    export_mimi(output / "speech")


@app.command()
def dists(
    weights: Annotated[
        Path, typer.Argument(help="weights.pt of the package DISTS-pytorch.", exists=True, dir_okay=False)
    ],
    output: Output = ARTEFACTS,
) -> None:
    """Export DISTS's graphs, and its authors' weights."""
    from semlink_lab.training.dists import export_dists

    export_dists(weights, output / "dists")


@app.command()
def similarity(output: Output = ARTEFACTS) -> None:
    """Export the graph of all-MiniLM-L6-v2, for the sentence similarity."""
    from semlink.sources.text.similarity import GRAPH
    from semlink_lab.training.minilm import export_minilm

    export_minilm(output / GRAPH.name)


@app.command()
def picture(
    photos: Photos,
    digital_steps: Annotated[int, typer.Option(min=1, help="For the digital mode's filter.")] = 3500,
    analog_steps: Annotated[int, typer.Option(min=1, help="For the analog mode's filter.")] = 1500,
    output: Output = ARTEFACTS,
) -> None:
    """Fit the picture scheme's classes of blocks, and its small filters at rx."""
    from semlink_lab.training.picture import train_picture

    train_picture(photos, output, digital_steps, analog_steps)


@app.command()
def picture_filters(
    photos: PhotoFolders,
    digital_steps: Annotated[int, typer.Option(min=1, help="For the digital mode's filter.")] = 20_000,
    analog_steps: Annotated[int, typer.Option(min=1, help="For the analog mode's filter.")] = 5000,
    output: Output = ARTEFACTS,
) -> None:
    """Train the picture scheme's large filters."""
    from semlink_lab.training.picture import train_large_filters

    train_large_filters(photos, output, digital_steps, analog_steps)


@app.command()
def text(
    sentences: Annotated[Path, typer.Argument(help="A text file with a sentence a line.", exists=True)],
    epochs: Annotated[int, typer.Option(min=1, help="For the language model's prefix.")] = 2,
    output: Output = ARTEFACTS,
) -> None:
    """Write the language model's integer graph, and fit its prefix and the counts of bytes and words."""
    from semlink_lab.training.language import train_text

    train_text(sentences, output / "text", epochs)


@app.command()
def whisper(output: Output = ARTEFACTS) -> None:
    """Export whisper-tiny's graphs, for the word error rate of speech."""
    from semlink_lab.training.whisper import export_whisper

    export_whisper(output / "whisper")


@app.command()
def neural_code(output: Output = ARTEFACTS) -> None:
    """Train the learned channel code."""
    from semlink_lab.training.neural_code import train_neural_code

    train_neural_code(output)
