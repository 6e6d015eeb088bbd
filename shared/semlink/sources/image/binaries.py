"""The official binary files of CIFAR-10 and STL-10, which are known by their names.

CIFAR-10   data_batch_N.bin, test_batch.bin:  a label from 0, then three planes of 32 × 32, row by row
           data_batch_N, test_batch:  its Python version, with the same planes and labels in a pickle
STL-10     train_X.bin, test_X.bin, unlabeled_X.bin:  three planes of 96 × 96, column by column
           train_y.bin, test_y.bin:  a label from 1 for each image
"""

import re
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from semlink.core.arrays import Array
from semlink.errors import InvalidInputError
from semlink.sources.image import cifar_pickles

CIFAR10_CLASSES = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
STL10_CLASSES = ["airplane", "bird", "car", "cat", "deer", "dog", "horse", "monkey", "ship", "truck"]
UNLABELLED = "unlabeled_X.bin"


class _Format(NamedTuple):
    title: str
    training_files: str
    """A regular expression."""
    test_file: str
    classes: list[str]
    side: int
    label_bytes: int
    """Before each image."""
    axes: tuple[int, int, int]
    """Which of the stored axes are the rows, the columns and the colours."""

    @property
    def record_bytes(self) -> int:
        return self.label_bytes + 3 * self.side**2


_CIFAR10 = _Format("CIFAR-10", r"data_batch_[1-5]\.bin", "test_batch.bin", CIFAR10_CLASSES, 32, 1, (1, 2, 0))
_CIFAR10_PICKLED = _CIFAR10._replace(training_files=r"data_batch_[1-5]", test_file="test_batch")
_STL10 = _Format("STL-10", r"train_X\.bin", "test_X.bin", STL10_CLASSES, 96, 0, (2, 1, 0))


def holds_images(name: str) -> bool:
    return name in (_format_of(name).test_file, UNLABELLED) or _is_for_training(name)


def holds_labels(name: str) -> bool:
    return name in ("train_y.bin", "test_y.bin")


def training_split(folder: Path) -> list[Path]:
    """The training files in the folder or, as under torchvision's root, in one of its sub-folders."""
    if files := sorted(path for path in folder.iterdir() if _is_training_file(path)):
        return files
    files = sorted(path for path in folder.glob("*/*") if _is_training_file(path))
    if len(names := sorted({path.parent.name for path in files})) > 1:
        raise InvalidInputError(f"{folder} holds several data sets; name one of {', '.join(names)}")
    return files


def lies_beside_test_split(path: Path) -> bool:
    test_file = path.with_name(_format_of(path.name).test_file)
    return path != test_file and test_file.is_file()


def labels_file(path: Path) -> Path:
    return path.with_name(path.name.replace("_X.", "_y."))


def read_labels(path: Path) -> list[str | None]:
    """The class of each image in the file."""
    kind, labels_path = _format_of(path.name), labels_file(path)
    if kind is _CIFAR10_PICKLED:
        labels = cifar_pickles.read_batch(path).labels
        return _classes(labels, len(labels), kind, path.name)
    count, rest = divmod(path.stat().st_size, kind.record_bytes)
    if rest or not count:
        raise InvalidInputError(
            f"{path.name} is cut short, or is not {kind.title}'s, whose images take {kind.record_bytes:,} bytes each"
        )
    if path.name == UNLABELLED:
        return [None] * count
    if not labels_path.is_file():
        raise InvalidInputError(f"{path.name} needs its labels, {labels_path.name}, beside it")
    try:
        stored = np.memmap(labels_path, np.uint8, "r")
    except (OSError, ValueError) as error:
        raise InvalidInputError(f"{labels_path.name} is empty or cannot be opened") from error
    labels = stored[:: kind.record_bytes].astype(int) if kind.label_bytes else stored.astype(int) - 1
    return _classes(labels, count, kind, labels_path.name)


def _classes(labels: Array, count: int, kind: _Format, name: str) -> list[str | None]:
    if len(labels) != count or labels.min() < 0 or labels.max() >= len(kind.classes):
        raise InvalidInputError(f"{name} does not hold {kind.title}'s labels for {count:,} images")
    return [kind.classes[label] for label in labels]


def read_image(path: Path, file: IO[bytes], record: int) -> Array:
    """One upright image of the file at `path`, which is open: uint8 [side, side, 3]."""
    if (kind := _format_of(path.name)) is _CIFAR10_PICKLED:
        planes = cifar_pickles.read_batch(path).planes[record]
    else:
        file.seek(record * kind.record_bytes)
        planes = np.frombuffer(file.read(kind.record_bytes), np.uint8, offset=kind.label_bytes)
    return planes.reshape(3, kind.side, kind.side).transpose(kind.axes)


def as_ppm(pixels: Array) -> bytes:
    """An image file whose bytes, and so whose hash, depend on no library's version."""
    return f"P6\n{pixels.shape[1]} {pixels.shape[0]}\n255\n".encode() + pixels.tobytes()


def _is_training_file(path: Path) -> bool:
    return _is_for_training(path.name) and path.is_file()


def _is_for_training(name: str) -> bool:
    return bool(re.fullmatch(_format_of(name).training_files, name))


def _format_of(name: str) -> _Format:
    if name.endswith("_X.bin"):
        return _STL10
    return _CIFAR10 if name.endswith(".bin") else _CIFAR10_PICKLED
