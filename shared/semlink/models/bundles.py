"""A learned codec's bundle, which `scheme=jscc` runs with no torch. The same one must be at tx and rx.

    bundle.json    the `Manifest`
    encoder.onnx   image [1, 3, H, W] in 0..1 to latent [1, channels, H/stride, W/stride, parts], and perhaps scores
    decoder.onnx   latent to image

Either graph may also take `snr_db` [1] and `bandwidth_ratio` [1], and the decoder `snr`, shaped as the latent.
"""

import hashlib
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Literal, Self

import numpy as np
import onnxruntime as ort
from pydantic import BaseModel, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from semlink.arrays import Array
from semlink.cancellation import stop_if_abandoned
from semlink.errors import InvalidInputError, SemlinkError
from semlink.models.checkpoints import file_hash
from semlink.models.graphs import ARTEFACTS, open_graph
from semlink.settings import Settings

MANIFEST, ENCODER, DECODER = BUNDLE_FILES = ("bundle.json", "encoder.onnx", "decoder.onnx")
SHIPPED = ARTEFACTS / "bundles"


class Manifest(BaseModel, frozen=True):
    """The latent's layout, and how pictures are padded and tiled. Lengths are in pixels."""

    format_version: Literal[1] = 1
    description: str = ""
    channels: PositiveInt
    parts: Literal[1, 2]
    """2 for a complex latent."""
    stride: PositiveInt
    """The side of the square that one place in the latent stands for."""
    multiple: PositiveInt
    """A picture's sides are padded to a multiple of this, and to at least `min_side`."""
    min_side: PositiveInt
    tile: PositiveInt
    margin: NonNegativeInt
    """A large picture is coded in tiles, each with this much of its surroundings."""
    chooses_channels: bool = False
    """The encoder's scores say which channels to send. Otherwise the first ones go."""
    bandwidth_ratio: PositiveFloat | None = None
    """The budget of a request that names none. Without one, the whole latent goes."""

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.multiple % self.stride or any(
            n % self.multiple for n in (self.min_side, self.tile, self.margin)
        ):
            raise ValueError("its lengths are not whole multiples of its stride")
        return self

    def padded(self, side: int) -> int:
        return max(self.min_side, -(-side // self.multiple) * self.multiple)

    def latent_shape(self, height: int, width: int) -> tuple[int, int, int, int]:
        return (
            self.channels,
            self.padded(height) // self.stride,
            self.padded(width) // self.stride,
            self.parts,
        )


@dataclass(frozen=True)
class Span:
    """A tile's extent along one axis: it codes from `start` to `stop`, and sees from `first` to `last`."""

    first: int
    start: int
    stop: int
    last: int

    def seen(self, stride: int = 1) -> slice:
        return slice(self.first // stride, self.last // stride)

    def coded(self, stride: int = 1) -> slice:
        return slice(self.start // stride, self.stop // stride)

    def coded_within_seen(self, stride: int = 1) -> slice:
        return slice((self.start - self.first) // stride, (self.stop - self.first) // stride)


class Bundle:
    """Each graph loads when it is first run, so tx holds only the encoder, and rx only the decoder."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name, self.folder = name, folder
        try:
            self.manifest = Manifest.model_validate_json((folder / MANIFEST).read_bytes())
            hashes = [file_hash(folder / file) for file in BUNDLE_FILES]
        except (OSError, ValueError) as error:
            raise self._damaged() from error
        self.hash = hashlib.sha256("".join(hashes).encode()).hexdigest()

    def encode(self, image: Array, snr_db: float, bandwidth_ratio: float) -> tuple[Array, Array]:
        """uint8 [H, W, 3] to a latent of `Manifest.latent_shape`, and each channel's score."""
        manifest, stride = self.manifest, self.manifest.stride
        padding = [(0, manifest.padded(side) - side) for side in image.shape[:2]]
        planes = np.pad(image.transpose(2, 0, 1), [(0, 0), *padding], mode="edge")
        latent = np.empty(manifest.latent_shape(*image.shape[:2]), np.float32)
        scores = np.zeros(manifest.channels)
        for rows, columns in self._tiles(*planes.shape[1:]):
            seen = planes[None, :, rows.seen(), columns.seen()] / np.float32(255)
            outputs = _run(self._encoder, image=seen, snr_db=[snr_db], bandwidth_ratio=[bandwidth_ratio])
            inner = (0, slice(None), rows.coded_within_seen(stride), columns.coded_within_seen(stride))
            latent[:, rows.coded(stride), columns.coded(stride)] = outputs[0][inner]
            if manifest.chooses_channels:
                scores += outputs[1][inner].sum(axis=(1, 2), dtype=np.float64)
        if not np.isfinite(latent).all():
            raise InvalidInputError(f"the encoder of the model {self.name} returned NaN or infinity")
        return latent, scores

    def decode(self, latent: Array, snr: Array, snr_db: float, bandwidth_ratio: float) -> Array:
        """A latent and each of its values' linear SNR to the padded picture, uint8 [H, W, 3]."""
        stride = self.manifest.stride
        image = np.empty((latent.shape[1] * stride, latent.shape[2] * stride, 3), np.uint8)
        conditions = {"snr_db": [snr_db], "bandwidth_ratio": [bandwidth_ratio]}
        for rows, columns in self._tiles(*image.shape[:2]):
            seen = (None, slice(None), rows.seen(stride), columns.seen(stride))
            (planes,) = _run(self._decoder, latent=latent[seen], snr=snr[seen], **conditions)
            coded = planes[0, :, rows.coded_within_seen(), columns.coded_within_seen()]
            if np.isnan(coded).any():
                raise InvalidInputError(f"the decoder of the model {self.name} returned NaN")
            image[rows.coded(), columns.coded()] = np.rint(255 * coded.clip(0, 1)).transpose(1, 2, 0)
        return image

    def _tiles(self, height: int, width: int) -> Iterator[tuple[Span, Span]]:
        """A picture goes in one piece if it has no more pixels than a tile with its margins."""
        manifest = self.manifest
        whole = height * width <= (manifest.tile + 2 * manifest.margin) ** 2

        def spans(side: int) -> list[Span]:
            edges = [*range(0, side - manifest.min_side + 1, side if whole else manifest.tile), side]
            return [
                Span(max(start - manifest.margin, 0), start, stop, min(stop + manifest.margin, side))
                for start, stop in itertools.pairwise(edges)
            ]

        return itertools.product(spans(height), spans(width))

    @cached_property
    def _encoder(self) -> ort.InferenceSession:
        return self._open(ENCODER)

    @cached_property
    def _decoder(self) -> ort.InferenceSession:
        return self._open(DECODER)

    def _open(self, file: str) -> ort.InferenceSession:
        try:
            return open_graph(self.folder / file)
        except SemlinkError:
            raise
        except Exception as error:  # onnxruntime's errors share no narrower class
            raise self._damaged() from error

    def _damaged(self) -> InvalidInputError:
        return InvalidInputError(
            f"the model {self.name} is incomplete or damaged, or comes from a newer semlink"
        )


def _run(graph: ort.InferenceSession, **offered: Array | list[float]) -> list[Array]:
    """The working memory is given back after each run, or each graph would keep that of its largest tile."""
    stop_if_abandoned()
    options = ort.RunOptions()
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    inputs = {i.name: np.ascontiguousarray(offered[i.name], np.float32) for i in graph.get_inputs()}
    return graph.run(None, inputs, options)


def bundle_folders() -> dict[str, Path]:
    """Every model on offer: the shipped ones, and those in SEMLINK_BUNDLES_DIR."""
    found = [*Settings().bundles_dir.glob(f"[!.]*/{MANIFEST}"), *SHIPPED.glob(f"*/{MANIFEST}")]
    return {manifest.parent.name.lower(): manifest.parent for manifest in found}


def load_bundle(name: str) -> Bundle:
    """The bundle as it is on disk now, so that a newly exported one is served without a restart."""
    folders = bundle_folders()
    if name not in folders:
        raise InvalidInputError(f"there is no model {name}; the models are {', '.join(sorted(folders))}")
    files = [folders[name] / file for file in BUNDLE_FILES]
    stamps = tuple(file.exists() and file.stat().st_mtime_ns for file in files)
    return _load(name, folders[name], stamps)


@lru_cache(maxsize=4)
def _load(name: str, folder: Path, _stamps: object) -> Bundle:
    return Bundle(name, folder)
