import hashlib
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from PIL import Image

from semlink.errors import ConflictError, InvalidInputError
from semlink.media import datasets
from semlink.media.binaries import STL10_CLASSES
from semlink.media.datasets import Dataset, Entry, read_folder, read_named
from semlink.models.tasks import load_task

CAT = skimage.data.chelsea()


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
        os.utime(folder / name, (1_700_000_000, 1_700_000_000))
    return folder


@pytest.fixture
def pets(tmp_path):
    return write_files(
        tmp_path / "pets", {"dog/b.png": b"woof", "cat/a.png": b"miaow", "cat-2/a.jpg": b"purr"}
    )


def cifar(images, labels):
    """As its authors describe it: a label, then 1,024 red values in rows, 1,024 green and 1,024 blue."""
    planes = ([image[:, :, colour].tobytes() for colour in range(3)] for image in images)
    return b"".join(bytes([label]) + b"".join(three) for label, three in zip(labels, planes, strict=True))


def stl10(images):
    """As its authors describe it: each image's red plane column by column, then green, then blue."""
    return b"".join(image[:, :, colour].tobytes(order="F") for image in images for colour in range(3))


def crops(side):
    return [CAT[100 : 100 + side, left : left + side] for left in (120, 270)]


def test_the_hash_is_of_names_and_contents_as_sha256sum_gives_it(pets, tmp_path):
    # From: find * -type f | LC_ALL=C sort | xargs -d '\n' sha256sum | sha256sum
    expected = "sha256:d0e9d90ef80b4d1fbdeb73f62665376afefe4264248f55b1b7965252259a3b2d"
    copy = shutil.copytree(pets, tmp_path / "copy", copy_function=shutil.copyfile)
    assert read_folder(pets).fingerprint() == read_folder(copy).fingerprint() == expected
    (copy / "dog/b.png").rename(copy / "cat/b.png")
    write_files(pets, {"dog/b.png": b"bark"})
    assert expected not in (read_folder(pets).fingerprint(), read_folder(copy).fingerprint())


def test_imagenets_folders_name_the_classes_of_its_task():
    classes = load_task("imagenet").manifest.classes
    expected = {
        "n01440764": "tench",
        "val/n02123045/images": "tabby",
        "n02085620-Chihuahua": "Chihuahua",
        "n02012849": "crane (134)",
        "n03126707": "crane (517)",
        "n15075141": "toilet tissue",
        "n00000000": None,
        "n014407640": None,
    }
    dataset = Dataset([Entry(f"{folder}/a.JPEG", "", 0) for folder in expected], [])
    assert dataset.match_classes(classes) == expected
    assert dataset.match_classes(["n01440764"])["n01440764"] == "n01440764"
    assert [name for _, name in sorted(datasets._imagenet_classes().items())] == classes


def test_cifar_10s_folder_gives_its_test_split_with_labels(tmp_path):
    files = {"test_batch.bin": cifar(crops(32), [3, 1]), "data_batch_1.bin": cifar(crops(32), [0, 9])}
    folder = write_files(tmp_path / "cifar-10-batches-bin", files)
    dataset = read_folder(folder)
    assert [entry.folder for entry in dataset.entries] == ["cat", "automobile"]
    assert np.array_equal([entry.read() for entry in dataset.entries], crops(32))
    assert dataset.skipped == ["data_batch_1.bin (not the test split)"]
    training = read_named(tmp_path, "cifar-10-batches-bin/data_batch_1.bin")
    assert [entry.folder for entry in training.entries] == ["airplane", "truck"]


def test_stl_10s_files_give_upright_images_and_the_right_names(tmp_path):
    images = stl10(crops(96))
    write_files(tmp_path, {"test_X.bin": images, "test_y.bin": bytes([4, 10]), "unlabeled_X.bin": images})
    dataset = read_folder(tmp_path)
    assert dataset.match_classes(load_task("stl10").manifest.classes) == {"cat": "cat", "truck": "truck"}
    assert np.array_equal([entry.read() for entry in dataset.entries], crops(96))
    assert [entry.folder for entry in read_folder(tmp_path / "unlabeled_X.bin").entries] == ["", ""]


def test_stl_10s_official_training_files_give_its_images(data_dir, tmp_path):
    paths = sorted((data_dir / "stl10" / "train").glob("*/*"), key=lambda path: int(path.stem))
    labels = bytes(1 + STL10_CLASSES.index(path.parent.name) for path in paths)
    assert hashlib.md5(labels).hexdigest() == "5a34089d4802c674881badbb80307741"
    images = [np.asarray(Image.open(path).convert("RGB")) for path in paths[:20]]
    entries = read_folder(
        write_files(tmp_path, {"train_X.bin": stl10(images), "train_y.bin": labels[:20]})
    ).entries
    assert [entry.folder for entry in entries] == [path.parent.name for path in paths[:20]]
    assert np.array_equal([entry.read() for entry in entries], images)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"test_batch.bin": bytes(3073 + 100)}, "cut short, or is not CIFAR-10's"),
        ({"test_batch.bin": b""}, "cut short"),
        ({"test_batch.bin": bytes([10]) * 3073}, "does not hold CIFAR-10's labels"),
        ({"test_X.bin": bytes(27648)}, "needs its labels, test_y.bin"),
        ({"test_X.bin": bytes(27648), "test_y.bin": b""}, "test_y.bin is empty"),
        ({"test_X.bin": bytes(27648), "test_y.bin": bytes([0])}, "does not hold STL-10's labels"),
        ({"test_X.bin": bytes(27648), "test_y.bin": bytes([1, 1])}, "does not hold STL-10's labels"),
    ],
)
def test_a_damaged_binary_file_is_refused_with_the_cause(tmp_path, files, cause):
    with pytest.raises(InvalidInputError, match=cause):
        read_folder(write_files(tmp_path, files))


def test_a_file_that_changed_or_went_is_named(pets):
    cat, other_cat, _ = read_folder(pets).entries
    Path(cat.path).write_bytes(b"")
    Path(other_cat.path).unlink()
    for entry, cause in [(cat, "cat/a.png has another size"), (other_cat, "a.jpg cannot be opened")]:
        for action in (entry.read, entry.sha256):
            with pytest.raises(ConflictError, match=cause):
                action()
