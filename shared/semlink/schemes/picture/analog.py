"""The analog mode: a coarse digital base, under a residual whose quality follows whatever SNR it meets.

The base and the residual's map of classes are coded for an SNR far below the planned one. If a fade takes them even
so, a thumbnail that needs neither is left. Without a base, the thumbnail takes its place.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from PIL import Image

from semlink.core.arrays import Array, Bits, from_bits, pack, to_bits, unpack
from semlink.core.memo import Remembered
from semlink.link.framing.slots import Observation, to_symbols
from semlink.phy.codes.nr_transport import TransportBlock
from semlink.phy.qam import MODULATIONS
from semlink.schemes.picture import filters, transform, values
from semlink.schemes.picture.classes import Classes
from semlink.schemes.picture.detail import Detail
from semlink.schemes.picture.layout import FIELD_BITS, THRESHOLD_BITS, AnalogLayout
from semlink.schemes.picture.spectrum import Spectrum
from semlink.schemes.picture.transform import BLOCK, MEANS
from semlink.schemes.picture.values import GAIN_BITS, BitCounts, Estimate, Received, gain
from semlink.sources.image.codecs import CODECS, rate
from semlink.sources.image.images import MID_GREY

QPSK = MODULATIONS["qpsk"]
SPARE_THUMBNAIL_POWER = 0.1
"""The share of the values' power for a thumbnail that only stands in for a lost base."""
HALVED_BASE_BITS_A_PIXEL = 0.12
"""With fewer bits than this, the base is as good at half the picture's size, and four times as quick."""
THUMBNAIL_ONLY_ERROR = 24.0
"""The RMS error that rx expects of a picture without its detail."""


@dataclass(frozen=True)
class AnalogCodec:
    tables: Mapping[bool, Classes]
    """The classes, by whether they are for a base's residual."""
    layout: AnalogLayout
    strip: bool = False

    def encode(self, picture: Image.Image) -> Array:
        """The layout's symbols: complex64 [num_uses], of mean energy at most 1."""
        layout, pixels = self.layout, np.asarray(picture, np.float32)
        coefficients = transform.analyse(pixels - MID_GREY)
        thumbnail = self._thumbnail.values(coefficients[MEANS])
        base = compress_base(picture, layout.base_bytes)
        if base:
            coefficients = transform.analyse(pixels - decompress_base(base, layout.height, layout.width))
        else:
            coefficients[MEANS] = 0
        detail, map_bits = Detail.choose(coefficients, self.tables[bool(base)], layout)
        residual, size = detail.values(coefficients), self._thumbnail.total_size(thumbnail)
        share = SPARE_THUMBNAIL_POWER if base else size / (size + values.energy(residual) + values.TINY)
        thumbnail_step = values.gain_step(thumbnail, share * layout.num_values)
        thumbnail = values.amplified(thumbnail, gain(thumbnail_step), layout.num_values)
        left = layout.num_values - values.energy(thumbnail)
        detail_step = values.gain_step(residual, left)
        fields = (
            to_bits(detail.threshold_step, THRESHOLD_BITS),
            to_bits([thumbnail_step, detail_step], GAIN_BITS),
        )
        coded = self._code.encode(np.concatenate([*fields, map_bits, unpack(base)]), self._coded_bits)
        sent = np.concatenate([thumbnail, values.amplified(residual, gain(detail_step), left)])
        phase = values.step_as_phase(thumbnail_step, layout.phase_uses)
        parts = [to_symbols(coded, QPSK), phase, values.to_symbols(sent, layout.num_values)]
        return np.concatenate(parts, dtype=np.complex64)

    def bit_counts(self, picture: Image.Image) -> BitCounts:
        side_bits = FIELD_BITS + self.layout.map_bits + self._code.overhead_bits
        return BitCounts(8 * self.layout.base_bytes, side_bits, self._coded_bits)

    def decode(self, observation: Observation) -> Estimate:
        layout = self.layout
        start = layout.digital_uses + layout.phase_uses
        received = Received.of(observation[start:])
        if (bits := self._read_digital(observation[: layout.digital_uses])) is not None:
            return self._with_detail(bits, received)
        coefficients = np.zeros((layout.rows, layout.columns, transform.BLOCK_VALUES), np.float32)
        step = values.step_from_phase(observation[layout.digital_uses : start])
        coefficients[MEANS] = self._means(received, step)
        return self._picture(MID_GREY, coefficients, np.full(coefficients.shape[:2], THUMBNAIL_ONLY_ERROR**2))

    def _with_detail(self, bits: Bits, received: Received) -> Estimate:
        layout, classes = self.layout, self.tables[bool(self.layout.base_bytes)]
        threshold, gains, map_bits, base = np.split(
            bits, [THRESHOLD_BITS, FIELD_BITS, FIELD_BITS + layout.map_bits]
        )
        (threshold_step,), (thumbnail_step, detail_step) = (
            from_bits(threshold, THRESHOLD_BITS),
            from_bits(gains, GAIN_BITS),
        )
        detail = Detail(classes, layout, threshold_step, classes.read(map_bits, *layout.cells))
        coefficients, errors = detail.estimate(
            received.part(layout.num_thumbnail, layout.num_detail), detail_step
        )
        if layout.base_bytes:
            return self._picture(
                decompress_base(pack(base), layout.height, layout.width), coefficients, errors
            )
        coefficients[MEANS] = self._means(received, thumbnail_step)
        return self._picture(MID_GREY, coefficients, errors)

    def _means(self, received: Received, step: float) -> Array:
        return self._thumbnail.estimate(received.part(0, self.layout.num_thumbnail), gain(step))[0]

    def _picture(self, base: Array | int, coefficients: Array, squared_errors: Array) -> Estimate:
        height, width = self.layout.height, self.layout.width
        error = np.sqrt(squared_errors).astype(np.float32).repeat(BLOCK, axis=0).repeat(BLOCK, axis=1)
        return Estimate(base + transform.synthesise(coefficients, height, width), error[:height, :width])

    @property
    def _thumbnail(self) -> Spectrum:
        """That of the small picture which the blocks' means form."""
        return Spectrum(self.layout.rows, self.layout.columns, self.layout.num_thumbnail, strip=self.strip)

    @property
    def _coded_bits(self) -> int:
        return QPSK.bits * self.layout.digital_uses

    @property
    def _code(self) -> TransportBlock:
        return TransportBlock(self.layout.digital_bits, self.layout.digital_bits / self._coded_bits)

    def _read_digital(self, slots: Observation) -> Bits | None:
        if not self.layout.digital_uses:
            return None
        bits, intact = self._code.decode([(0, slots.llr(QPSK))])
        return bits if intact else None


def restore(estimate: Estimate, filter_size: str) -> Array:
    """uint8 [H, W, 3], through the analog mode's filter."""
    graph = filters.graph_of("analog", filter_size)
    return filters.restore(*estimate, graph) if estimate.error.any() else estimate.pixels


def compress_base(picture: Image.Image, num_bytes: int) -> bytes:
    """Exactly `num_bytes`. AV1 allows zeros after a frame, and zeros alone stand for grey."""
    small = _resized(picture, _base_size(num_bytes, picture.height, picture.width))
    compressed = rate.compress(small, CODECS["avif"], num_bytes)
    return (compressed.stream if compressed else b"").ljust(num_bytes, b"\0")


def decompress_base(base: bytes, height: int, width: int) -> Array:
    pixels = rate.decompress(base, CODECS["avif"], _base_size(len(base), height, width))
    if pixels is None:
        return np.full((height, width, 3), MID_GREY, np.uint8)
    return np.asarray(Image.fromarray(pixels).resize((width, height), Image.Resampling.LANCZOS))


def _base_size(num_bytes: int, height: int, width: int) -> tuple[int, int]:
    factor = 2 if 8 * num_bytes < HALVED_BASE_BITS_A_PIXEL * height * width else 1
    return -(-width // factor), -(-height // factor)


@Remembered
def _resized(picture: Image.Image, size: tuple[int, int]) -> Image.Image:
    return picture.resize(size, Image.Resampling.LANCZOS)
