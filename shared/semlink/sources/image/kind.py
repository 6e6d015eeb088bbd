"""A picture: sent whole, or as features from which rx names its class."""

from collections.abc import Callable, Hashable, Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import IO, Any, ClassVar

import numpy as np
import skimage.data
from PIL import Image

from semlink.core.arrays import Array, read_only
from semlink.core.decoded import Decoded
from semlink.core.memo import Remembered
from semlink.core.reply import Picture, Prediction
from semlink.errors import InvalidInputError
from semlink.link.segments import SegmentError, describe
from semlink.plugins.registry import register
from semlink.sources.image import backbone, binaries, formats, images
from semlink.sources.image.classes import match_classes
from semlink.sources.image.fields import Content, PictureSize
from semlink.sources.image.quality import ms_ssim, psnr_db
from semlink.sources.image.tasks import Task, load_task
from semlink.sources.kind import Input, LeftOutError, SourceKind
from semlink.sources.source import Source

EXAMPLE_WIDTH, EXAMPLE_HEIGHT = 192, 128


@register
class ImageKind(SourceKind):
    name = "image"
    noun = "picture"
    inputs: ClassVar[dict[str, Input]] = {"image": Input(f"A picture: {', '.join(images.FORMATS)}.")}
    suffixes = tuple(suffix for suffixes in formats.SUFFIXES.values() for suffix in suffixes)
    max_bytes = images.MAX_BYTES
    rank = 0
    baseline = "separate"
    Config = Content
    Size = PictureSize
    Part = Picture
    task: Task | None = None

    def __init__(self, values: Content, size: PictureSize | None = None, returned: bool = True) -> None:
        if values.task:
            self.task = load_task(values.task)
            values = values.model_copy(update={"task": self.task.name})
        super().__init__(values, size, returned)
        self.has_size = bool(values.max_side)  # else the scheme sends a square of its own size

    def read(self, data: bytes) -> Image.Image:
        return images.read(data, self.config.max_side)

    @classmethod
    def as_file(cls, given: Any) -> bytes:
        return images.as_file(given)

    def load(self, name: str, given: Any) -> Image.Image:
        return images.load(given, self.config.max_side)

    @classmethod
    def examples(cls) -> tuple[Image.Image, Image.Image]:
        first, second = (
            Image.fromarray(photo()).resize((EXAMPLE_WIDTH, EXAMPLE_HEIGHT), Image.Resampling.BICUBIC)
            for photo in (skimage.data.chelsea, skimage.data.coffee)
        )
        return first, second

    @classmethod
    def is_item(cls, name: str, file: Path | IO[bytes]) -> bool:
        """By its suffix, or else by its first bytes. Whether it is whole shows when it is read."""
        if super().is_item(name, file):
            return True
        try:
            with file.open("rb") if isinstance(file, Path) else nullcontext(file) as opened:
                formats.identify(opened)
        except (OSError, ValueError, EOFError, RuntimeError, Image.DecompressionBombError):
            return False
        return True

    @classmethod
    def holds_many(cls, name: str, alone: bool) -> bool:
        """The binary files of CIFAR-10 and STL-10."""
        return binaries.holds_images(name) or (binaries.holds_labels(name) and not alone)

    @classmethod
    def item_names(cls, path: Path, alone: bool, allowed: Callable[[Path], bool]) -> Iterable[str]:
        """Each is in its class's folder. Beside a test split the others are left out, as models are fitted on them."""
        if binaries.holds_labels(path.name):
            return []
        if not alone and binaries.lies_beside_test_split(path):
            raise LeftOutError("not the test split")
        if not allowed(binaries.labels_file(path)):
            raise InvalidInputError(f"the labels of {path.name} lie outside SEMLINK_DATA_DIR")
        folders = (f"{label}/" if label else "" for label in binaries.read_labels(path))
        return [f"{folder}{path.stem}-{index:05}.ppm" for index, folder in enumerate(folders)]

    @classmethod
    def item_file(cls, path: Path, file: IO[bytes], index: int) -> bytes:
        return binaries.as_ppm(binaries.read_image(path, file, index))

    def reading(self) -> Hashable:
        return self.config.max_side, self._needs_only_a_tile()

    def load_item(self, data: bytes, memo: dict[Any, Any]) -> Image.Image:
        """Every image's features are kept (4 kB)."""
        image = self.read(data)
        if image.width > images.TILE and self._needs_only_a_tile():
            image = Image.fromarray(images.render(image))
        backbone.features.keep_in(image, memo.setdefault(self.config.max_side, {}))
        return image

    def _needs_only_a_tile(self) -> bool:
        """Whether the picture goes only into the built-in encoder. A user's own may take another size."""
        task = self.task
        return not (self.returned or self.has_size) and task is not None and task.manifest.encoder != "own"

    def true_classes(self, folders: list[str]) -> dict[str, str | None]:
        return match_classes(folders, self.task.manifest.classes) if self.task else {}

    def describe(self, source: Source, part: Picture) -> dict[str, str | None]:
        scaled = part.scaled_from or part.width < source.picture.width
        return {"picture_size": f"{part.width}×{part.height}", "scaled_down": "yes" if scaled else None}

    def size_of(self, value: Image.Image | Array) -> PictureSize:
        height, width = value.size[::-1] if isinstance(value, Image.Image) else value.shape[:2]
        return PictureSize(height=height, width=width)

    def fingerprints(self) -> dict[str, str]:
        return {f"task:{self.task.name}": self.task.hash} if self.task else {}

    def is_current(self) -> bool:
        return self.task is None or load_task(self.task.name) is self.task

    def prepare(self, source: Source) -> None:
        if self.task:
            self.task.encode(source)

    def checked_parts(self, decoded: Decoded) -> dict[str, Any]:
        """With a task, a picture is also classified."""
        parts: dict[str, Any] = {} if decoded.mask is None else {"mask": _mask(np.asarray(decoded.mask))}
        if decoded.image is not None:
            parts["image"] = pixels = self.check(decoded.image)
            if self.task and not decoded.top:
                parts["top"] = self.task.classify(self.task.encode(Source(Image.fromarray(pixels))))
        return parts

    def check(self, value: Any) -> Array:
        """Floats are refused, since white may be 1 or 255."""
        image = np.asarray(value)
        shape = self.size.shape if self.size else (*image.shape[:2], 3)
        if image.dtype.kind not in "ui" or image.ndim != 3 or image.shape != shape or not image.size:
            raise SegmentError(f"returned a picture of {describe(image)}, which must be uint8 {list(shape)}")
        pixels = image.astype(np.uint8, order="C")
        if image.dtype != np.uint8 and not np.array_equal(pixels, image):
            raise SegmentError(
                f"returned a picture from {image.min()} to {image.max()}, which must lie in 0 to 255"
            )
        return read_only(pixels)

    def guess(self, size: PictureSize) -> Array:
        return np.full(size.shape, images.MID_GREY, np.uint8)

    def report(self, sent: Array | None, received: Array, brief: bool) -> Picture:
        if sent is not None and received.shape != sent.shape:
            raise SegmentError(f"returned a picture of {list(received.shape)} for one of {list(sent.shape)}")
        return Picture(
            png_base64=None if brief else images.to_png(received),
            width=received.shape[1],
            height=received.shape[0],
            psnr_db=None if sent is None else psnr_db(sent, received),
            ms_ssim=None if sent is None else ms_ssim(sent, received),
        )

    @classmethod
    def preview(cls, file: bytes) -> bytes:
        return file

    def reply_parts(self, source: Source, sent: Any, decoded: Decoded, brief: bool) -> dict[str, Any]:
        parts = super().reply_parts(source, sent, decoded, brief)
        if parts and source.image is not None and (full_size := source.image.info.get(images.SCALED_FROM)):
            parts["image"].scaled_from = full_size
        if parts and decoded.mask is not None and not brief:
            parts["image"].mask_png_base64 = images.to_png(np.uint8(255) * (decoded.mask == 0))
        if self.task:
            best = decoded.top[0] if decoded.top else None
            parts["prediction"] = Prediction(
                label=best.label if best else None,
                probability=best.probability if best else None,
                top=decoded.top or [],
                clean_label=None if source.image is None else _clean_label(source.image, self.task),
            )
        return parts

    def lost(self, decoded: Decoded, was_sent: bool) -> list[str]:
        return super().lost(decoded, was_sent) + ["class"] * (self.task is not None and decoded.top is None)


@Remembered
def _clean_label(image: Image.Image, task: Task) -> str:
    return task.classify(task.encode(Source(image)))[0].label


def _mask(mask: Array) -> Array:
    if mask.dtype.kind not in "buif" or mask.ndim != 2 or not mask.size:
        raise SegmentError(f"returned a mask of {describe(mask)}, which must be numbers of [height, width]")
    if not np.isin(mask, (0, 1, 255)).all():
        raise SegmentError("returned a mask that holds other values than 0, and 1 or 255")
    return read_only((mask != 0).astype(np.uint8, order="C"))
