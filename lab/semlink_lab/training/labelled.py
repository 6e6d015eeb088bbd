"""Training images: a folder for each class, or the binary files of CIFAR-10 or STL-10; and their backbone features."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from rich.progress import track

from semlink.core.arrays import Array
from semlink.errors import InvalidInputError, PluginError
from semlink.sources.datasets import Entry, is_hidden, read_folder
from semlink.sources.image import backbone, binaries, images
from semlink.sources.image.backbone import Encoder

Example = tuple[Path, int, Callable[[], Image.Image]]


@dataclass(frozen=True)
class Examples:
    classes: list[str]
    labels: Array
    features: Array
    """[images, width]"""
    similarities: Array
    """Each image's ISR: [images, width]."""
    encoder: Encoder
    skipped: list[str] = field(default_factory=list)


def _in_binaries(files: list[Path]) -> tuple[list[str], list[Example]]:
    """The classes, and the examples in the order of the files."""
    entries = [entry for file in files for entry in read_folder(file).entries]
    classes = sorted({entry.folder for entry in entries})
    return classes, [(Path(e.name), classes.index(e.folder), partial(_read_entry, e)) for e in entries]


def _read_entry(entry: Entry) -> Image.Image:
    return images.read(entry.content())


def _files(folder: Path) -> list[Path]:
    """Hidden folders, such as .ipynb_checkpoints, hold copies that would leak into the validation."""
    paths = (path for path in folder.rglob("*") if path.is_file())
    return sorted(path for path in paths if not any(map(is_hidden, path.relative_to(folder).parts)))


def _in_folder(folder: Path, label: int) -> Iterator[Example]:
    for path in _files(folder):
        yield path, label, partial(images.read_file, path)


def read_classes(folder: Path, encoder: Encoder) -> Examples:
    """Encode a labelled data set. Files that are no images, or are in no class, are skipped and listed."""
    if not folder.is_dir():
        raise InvalidInputError(f"{folder} is not a folder")
    if files := binaries.training_split(folder):
        return _encode(*_in_binaries(files), encoder, [])
    entries = sorted(folder.iterdir())
    classes = [entry for entry in entries if entry.is_dir() and not is_hidden(entry.name)]
    if len(classes) < 2:
        raise InvalidInputError(f"{folder} needs a sub-folder for each class, and at least two classes")
    for empty in (entry for entry in classes if not _files(entry)):
        raise InvalidInputError(f"the class {empty.name} has no images")
    strays = [f"{entry}: not in a class folder" for entry in entries if entry not in classes]
    hidden = (path for entry in classes for path in sorted(entry.rglob("*")) if is_hidden(path.name))
    strays += [f"{path}: hidden" for path in hidden]
    examples = [example for label, entry in enumerate(classes) for example in _in_folder(entry, label)]
    return _encode([entry.name for entry in classes], examples, encoder, strays)


def read_unlabelled(folder: Path) -> Examples:
    return _encode([folder.name], list(_in_folder(folder, 0)), "fp32", [])


def _encode(
    classes: list[str], examples: Sequence[Example], encoder: Encoder, skipped: list[str]
) -> Examples:
    labels, encoded = [], []
    for path, label, load in track(examples, "Encoding images"):
        try:
            encoded.append(backbone.features(load(), encoder))
            labels.append(label)
        except PluginError:
            raise
        except InvalidInputError as error:
            skipped.append(f"{path}: {error}")
    for name, count in zip(classes, np.bincount(labels, minlength=len(classes)), strict=True):
        if count < 2:
            raise InvalidInputError(f"the class {name} has {count} readable images, and needs at least 2")
    features, similarities = np.stack(encoded, axis=1)
    return Examples(classes, np.array(labels), features, similarities, encoder, skipped)
