"""A learned codec's bundle, which `scheme=jscc` runs with no torch. The same one must be at tx and rx.

    bundle.json    the `Manifest`
    encoder.onnx   image [1, 3, H, W] in 0..1 to latent [1, channels, H/stride, W/stride, parts], and perhaps scores
    decoder.onnx   latent to image

Either graph may also take `snr_db` [1] and `bandwidth_ratio` [1], and the decoder `snr`, shaped as the latent.
"""

import hashlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import onnxruntime as ort
from pydantic import ValidationError

from semlink.core.arrays import Array
from semlink.core.cancellation import stop_if_abandoned
from semlink.core.hashing import file_hash
from semlink.core.settings import current_settings
from semlink.errors import InvalidInputError, SemlinkError, explain
from semlink.models.graphs import ARTEFACTS, open_graph
from semlink.models.manifest import read_manifest
from semlink.models.sweep_graphs import spread_over_cores, sweeps_own

MANIFEST, ENCODER, DECODER = BUNDLE_FILES = ("bundle.json", "encoder.onnx", "decoder.onnx")
SHIPPED = ARTEFACTS / "bundles"
INPUTS = {
    ENCODER: {"image", "snr_db", "bandwidth_ratio"},
    DECODER: {"latent", "snr", "snr_db", "bandwidth_ratio"},
}
SWAPPED = "holds the other end's graph, as if the two were swapped"
CAUSE_LENGTH = 200
"""How much of the end of ONNX Runtime's message an error repeats."""
SMALL_PIXELS = 64 * 64
"""Up to this size a graph runs on one thread, since waking others would take longer than they save."""
SWINJSCC_MINI_ENCODER = "6f0954f43f3f56889f109ba537030031e3a143b9853c849b6605ecfef4815b50"
"""The sha256 of swinjscc-mini-0.2's encoder. It returns scores, but always chooses its first channels,
so it needs no mask."""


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
            self.manifest = read_manifest((folder / MANIFEST).read_bytes())
            hashes = {file: file_hash(folder / file) for file in BUNDLE_FILES}
        except OSError as error:
            raise self._damaged(f"{Path(error.filename or folder).name} cannot be read") from error
        except ValidationError as error:
            raise self._damaged(
                f"its {MANIFEST} is not valid, or comes from a newer semlink ({explain(error.errors())})"
            ) from error
        self._check_hashes(hashes)
        self._graphs: dict[tuple[str, bool], tuple[ort.InferenceSession, set[str]]] = {}
        self.hash = hashlib.sha256("".join(hashes.values()).encode()).hexdigest()
        self.needs_mask = self.manifest.chooses_channels and hashes[ENCODER] != SWINJSCC_MINI_ENCODER

    def encode(self, images: Array, snr_db: Sequence[float], bandwidth_ratio: float) -> tuple[Array, Array]:
        """uint8 [batch, H, W, 3] to latents of `Manifest.latent_shape`, and each channel's score: [batch, channels]."""
        manifest, stride, size = self.manifest, self.manifest.stride, images.shape[1:3]
        planes, padding = images.transpose(0, 3, 1, 2), [(0, manifest.padded(side) - side) for side in size]
        if any(after for _, after in padding):
            planes = np.pad(planes, [(0, 0), (0, 0), *padding], mode="edge")
        latents = np.empty((len(images), *manifest.latent_shape(*size)), np.float32)
        scores = np.zeros((len(images), manifest.channels))
        for rows, columns in self._tiles(*planes.shape[2:]):
            seen = planes[:, :, rows.seen(), columns.seen()] / np.float32(255)
            shape = (1, *manifest.latent_shape(*seen.shape[2:]))
            shapes = [shape, shape[:-1]][: 1 + manifest.chooses_channels]
            outputs = self._run(ENCODER, seen[0, 0].size, shapes, snr_db, bandwidth_ratio, image=seen)
            inner = (
                slice(None),
                slice(None),
                rows.coded_within_seen(stride),
                columns.coded_within_seen(stride),
            )
            latents[:, :, rows.coded(stride), columns.coded(stride)] = outputs[0][inner]
            if manifest.chooses_channels:
                scores += [each.sum(axis=(1, 2), dtype=np.float64) for each in outputs[1][inner]]
        if not (np.isfinite(latents).all() and np.isfinite(scores).all()):
            raise InvalidInputError(f"the encoder of the model {self.name} returned NaN or infinity")
        return latents, scores

    def decode(self, latents: Array, snr: Array, snr_db: Sequence[float], bandwidth_ratio: float) -> Array:
        """Latents, and each of their values' linear SNR, to the padded pictures: uint8 [batch, H, W, 3]."""
        stride = self.manifest.stride
        images = np.empty((len(latents), latents.shape[2] * stride, latents.shape[3] * stride, 3), np.uint8)
        for rows, columns in self._tiles(*images.shape[1:3]):
            seen = (slice(None), slice(None), rows.seen(stride), columns.seen(stride))
            shape = (1, 3, rows.last - rows.first, columns.last - columns.first)
            (planes,) = self._run(
                DECODER,
                shape[2] * shape[3],
                [shape],
                snr_db,
                bandwidth_ratio,
                latent=latents[seen],
                snr=snr[seen],
            )
            coded = planes[:, :, rows.coded_within_seen(), columns.coded_within_seen()]
            if np.isnan(coded).any():
                raise InvalidInputError(f"the decoder of the model {self.name} returned NaN")
            images[:, rows.coded(), columns.coded()] = np.rint(255 * coded.clip(0, 1)).transpose(0, 2, 3, 1)
        return images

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

    def encoder_adapts(self, height: int, width: int) -> bool:
        """Whether the encoder takes the SNR or the ratio. If not, a picture has one latent for every link."""
        return self._graph(ENCODER, self.manifest.padded(height) * self.manifest.padded(width))[1] != {
            "image"
        }

    def _graph(self, file: str, num_pixels: int) -> tuple[ort.InferenceSession, set[str]]:
        """The graph for a picture of this size, and the names of its inputs."""
        if (key := (file, num_pixels <= SMALL_PIXELS)) not in self._graphs:
            self._graphs[key] = self._open(file, threads=1 if key[1] else 0)
        return self._graphs[key]

    def _open(self, file: str, threads: int) -> tuple[ort.InferenceSession, set[str]]:
        try:
            graph = open_graph(self.folder / file, threads=threads)
        except SemlinkError:
            raise
        except Exception as error:  # onnxruntime's errors share no narrower class
            raise self._damaged(f"{file} is no ONNX graph that ONNX Runtime can load") from error
        names = {given.name for given in graph.get_inputs()}
        if not names <= INPUTS[file]:
            swapped = any(names <= inputs for inputs in INPUTS.values())
            raise self._damaged(
                f"{file} {SWAPPED}"
                if swapped
                else f"{file} takes the unknown input {min(names - INPUTS[file])!r}"
            )
        return graph, names

    def _run(
        self,
        file: str,
        num_pixels: int,
        shapes: list[tuple[int, ...]],
        snr_db: Sequence[float],
        bandwidth_ratio: float,
        **batches: Array,
    ) -> list[Array]:
        """The graph's first outputs for a batch. It runs on one item at a time, and must give arrays of these shapes.

        Outside a sweep, a large run gives its working memory back, or each graph would keep that of its largest tile.
        """
        large = num_pixels > SMALL_PIXELS
        own = sweeps_own((self, file), partial(self._open, file)) if large else None
        (graph, names), options = own or self._graph(file, num_pixels), ort.RunOptions()
        if large and not own:
            options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
        offered = batches | {
            "snr_db": np.array(snr_db),
            "bandwidth_ratio": np.full(len(snr_db), bandwidth_ratio),
        }
        inputs = {name: np.ascontiguousarray(offered[name], np.float32) for name in names}

        def run(items: range) -> list[list[Array]]:
            results = []
            for item in items:
                stop_if_abandoned()
                try:
                    outputs = graph.run(
                        None, {name: each[item : item + 1] for name, each in inputs.items()}, options
                    )
                except Exception as error:  # onnxruntime's errors share no narrower class
                    cause = " ".join(str(error).split())[-CAUSE_LENGTH:]
                    raise InvalidInputError(
                        f"{file} of the model {self.name} failed to run: {cause}"
                    ) from error
                results.append(outputs[: len(shapes)])
            return results

        results = run(range(len(snr_db))) if large else spread_over_cores(run, len(snr_db))
        for outputs in results:
            if (found := [np.shape(output) for output in outputs]) != shapes:
                raise self._damaged(f"{file} returns the shapes {found}, and {MANIFEST} implies {shapes}")
        return [np.concatenate(each) for each in zip(*results, strict=True)]

    def _check_hashes(self, hashes: dict[str, str]) -> None:
        stated = self.manifest.sha256
        for file, other in (ENCODER, DECODER), (DECODER, ENCODER):
            if stated.get(file, hashes[file]) != hashes[file]:
                raise self._damaged(
                    f"{file} {SWAPPED}"
                    if hashes[file] == stated.get(other)
                    else f"{file} does not have the sha256 that {MANIFEST} gives"
                )

    def _damaged(self, cause: str) -> InvalidInputError:
        return InvalidInputError(f"the model {self.name} is incomplete or damaged: {cause}")


def bundle_folders() -> dict[str, Path]:
    """Every model on offer: the shipped ones, and those in SEMLINK_BUNDLES_DIR."""
    found = [*current_settings().bundles_dir.glob(f"[!.]*/{MANIFEST}"), *SHIPPED.glob(f"*/{MANIFEST}")]
    return {manifest.parent.name.lower(): manifest.parent for manifest in found}


def load_bundle(name: str) -> Bundle:
    """The bundle as it is on disk now, so that a newly exported one is served without a restart."""
    folder = _folder_in(current_settings().bundles_dir, name)
    if (stamps := _stamps(folder)) is None:
        folders = bundle_folders()
        if name not in folders:
            raise InvalidInputError(f"there is no model {name}; the models are {', '.join(sorted(folders))}")
        folder, stamps = folders[name], _stamps(folders[name])
    return _load(name, folder, stamps)


@lru_cache(maxsize=64)
def _folder_in(bundles_dir: Path, name: str) -> Path:
    """Where the bundle nearly always is, which spares each transmission a listing of the folders."""
    return SHIPPED / name if (SHIPPED / name / MANIFEST).is_file() else bundles_dir / name


def _stamps(folder: Path) -> tuple[int, ...] | None:
    """When each of its files changed, or None if one is missing."""
    try:
        return tuple(file.stat().st_mtime_ns for file in _files_of(folder))
    except OSError:
        return None


@lru_cache(maxsize=64)
def _files_of(folder: Path) -> list[Path]:
    return [folder / file for file in BUNDLE_FILES]


@lru_cache(maxsize=4)
def _load(name: str, folder: Path, _stamps: object) -> Bundle:
    return Bundle(name, folder)
