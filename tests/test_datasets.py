import hashlib
import io
import os
import pickle
import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
import skimage.data
from PIL import Image

import semlink
from semlink.errors import ConflictError, InvalidInputError
from semlink.sources.datasets import read_folder, read_named
from semlink.sources.image.binaries import STL10_CLASSES, training_split
from semlink.sources.image.classes import _imagenet_classes, match_classes
from semlink.sources.image.tasks import load_task
from semlink_tx.trials.datasets import DatasetStore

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


def planes(images, order="C"):
    return np.array([image.transpose(2, 0, 1).ravel() for image in images], order=order)


def python_2_batch(images, labels):
    """The opcodes that Python 2.7's cPickle writes for a batch in protocol 2, less those of its memo."""
    return b"".join(
        [
            b"\x80\x02}(U\x0bbatch_labelU\x14testing batch 1 of 1U\x06labels](",
            *(b"K" + bytes([label]) for label in labels),
            b"eU\x04datacnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R(K\x01",
            struct.pack("<cBcH", b"K", len(images), b"M", 3072),
            b"\x86cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xffK\x00tb\x89",
            struct.pack("<cI", b"T", 3072 * len(images)) + planes(images).tobytes(),
            b"tbU\tfilenames](" + b"U\x05a.png" * len(images) + b"eu.",
        ]
    )


def torchvision_root():
    files = {f"data_batch_{n}": python_2_batch(crops(32), [0, 9]) for n in range(1, 6)}
    files |= {
        "test_batch": python_2_batch(crops(32), [3, 1]),
        "batches.meta": b"}.",
        "readme.html": b"<meta>",
    }
    folder = {f"cifar-10-batches-py/{name}": content for name, content in files.items()}
    return folder | {"cifar-10-python.tar.gz": b"\x1f\x8b"}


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
    assert match_classes(list(expected), classes) == expected
    assert match_classes(list(expected), ["n01440764"])["n01440764"] == "n01440764"
    assert [name for _, name in sorted(_imagenet_classes().items())] == classes


def test_a_sweep_over_imagenets_folders_gives_an_accuracy(tmp_path):
    for folder, photo in {"n07920052": skimage.data.coffee(), "n01440764": CAT}.items():
        (tmp_path / folder).mkdir()
        Image.fromarray(photo).save(tmp_path / folder / "a.JPEG", quality=95)
    fields = {"scheme": "label", "task": "imagenet", "channel": "ideal"}
    (point,) = semlink.sweep(dataset=tmp_path, fields=fields, seed=1).trial.results.points
    assert point.metrics["accuracy"].mean == 0.5, "the coffee is an espresso, and the cat no tench"


def test_cifar_10s_folder_gives_its_test_split_with_labels(tmp_path):
    files = {"test_batch.bin": cifar(crops(32), [3, 1]), "data_batch_1.bin": cifar(crops(32), [0, 9])}
    folder = write_files(tmp_path / "cifar-10-batches-bin", files)
    dataset = read_folder(folder)
    assert [entry.folder for entry in dataset.entries] == ["cat", "automobile"]
    assert np.array_equal([entry.read() for entry in dataset.entries], crops(32))
    assert dataset.skipped == ["data_batch_1.bin (not the test split)"]
    training = read_named(tmp_path, "cifar-10-batches-bin/data_batch_1.bin")
    assert [entry.folder for entry in training.entries] == ["airplane", "truck"]


def test_cifar_10_as_torchvision_leaves_it_is_the_same_data_set_as_its_binary_version(tmp_path):
    root = write_files(tmp_path / "data", torchvision_root())
    folder = root / "cifar-10-batches-py"
    unpickled = pickle.loads((folder / "test_batch").read_bytes(), encoding="latin1")
    assert np.array_equal(unpickled["data"], planes(crops(32))) and unpickled["labels"] == [3, 1]
    for dataset in map(read_folder, (folder, root, folder / "test_batch")):
        assert list(match_classes(dataset.folders, ["cat", "automobile"]).values()) == ["automobile", "cat"]
        assert np.array_equal([entry.read() for entry in dataset.entries], crops(32))
    binary = write_files(tmp_path / "binary", {"test_batch.bin": cifar(crops(32), [3, 1])})
    assert read_folder(folder).fingerprint() == read_folder(binary).fingerprint()
    assert training_split(root) == training_split(folder) == [folder / f"data_batch_{n}" for n in range(1, 6)]
    with pytest.raises(InvalidInputError, match="name one of cifar-10-batches-py, stl10_binary"):
        training_split(write_files(root, {"stl10_binary/train_X.bin": b""}))


def test_an_upload_of_binary_files_holds_the_images_of_their_folder(tmp_path):
    files = torchvision_root() | {"stl/test_X.bin": stl10(crops(96)), "stl/test_y.bin": bytes([4, 10])}
    store, dataset = (
        DatasetStore(tmp_path / "uploads", None),
        read_folder(write_files(tmp_path / "data", files)),
    )
    upload = store.add([(name, io.BytesIO(content)) for name, content in files.items()])
    assert (upload.images, upload.classes) == (4, ["automobile", "cat", "truck"])
    assert store.open(upload.name).fingerprint() == dataset.fingerprint()
    assert upload.skipped == sorted(dataset.skipped)


@pytest.mark.parametrize("protocol", [2, 4, 5])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_batch_that_python_3_saved_is_read_and_none_of_its_code_is_run(tmp_path, protocol, order):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    batch = {b"batch_label": MakesAFolder(), b"data": planes(crops(32), order), b"labels": [3, 1]}
    entries = read_folder(write_files(tmp_path, {"test_batch": pickle.dumps(batch, protocol)})).entries
    assert [entry.folder for entry in entries] == ["cat", "automobile"]
    assert np.array_equal([entry.read() for entry in entries], crops(32)) and not (tmp_path / "ran").exists()


def test_stl_10s_files_give_upright_images_and_the_right_names(tmp_path):
    images = stl10(crops(96))
    write_files(tmp_path, {"test_X.bin": images, "test_y.bin": bytes([4, 10]), "unlabeled_X.bin": images})
    dataset = read_folder(tmp_path)
    assert match_classes(dataset.folders, load_task("stl10").manifest.classes) == {
        "cat": "cat",
        "truck": "truck",
    }
    assert np.array_equal([entry.read() for entry in dataset.entries], crops(96))
    assert [entry.folder for entry in read_folder(tmp_path / "unlabeled_X.bin").entries] == ["", ""]


@pytest.mark.slow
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
        (
            {"test_batch": python_2_batch(crops(32), [3, 1])[:-1]},
            "cut short, or is not a batch of CIFAR-10's",
        ),
        ({"test_batch": python_2_batch(crops(32), [3])}, "is not a batch"),
        ({"test_batch": python_2_batch(crops(32), [3, 10])}, "does not hold CIFAR-10's labels"),
        ({"test_batch": pickle.dumps({"data": planes(crops(32)).view("i1"), "labels": [3, 1]})}, "uint8"),
        ({"test_batch": pickle.dumps({"data": planes(crops(32)).T.copy(), "labels": [3, 1]})}, "uint8"),
        ({"test_batch": b""}, "cut short"),
        ({"test_X.bin": bytes(27648)}, "needs its labels, test_y.bin"),
        ({"test_X.bin": bytes(27648), "test_y.bin": b""}, "test_y.bin is empty"),
        ({"test_X.bin": bytes(27648), "test_y.bin": bytes([0])}, "does not hold STL-10's labels"),
        ({"test_X.bin": bytes(27648), "test_y.bin": bytes([1, 1])}, "does not hold STL-10's labels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "+".join(value),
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
