"""`jscc`: a learned codec from a bundle. Its latent goes as amplitudes, two values to a slot.

header:   the symbols' scale (11 or 14 bits) | for a model that chooses its channels, their mask

The whole latent of a model that normalises its own power needs no header.
"""

import math
from functools import partial
from typing import Any, ClassVar

import numpy as np
from PIL import Image
from pydantic import Field

from semlink.core import config
from semlink.core.arrays import Array
from semlink.core.config import BundleName
from semlink.core.decoded import Decoded
from semlink.core.memo import Remembered
from semlink.errors import InvalidInputError
from semlink.legacy.jscc import read_jscc_header
from semlink.link.framing.slots import Observation
from semlink.link.segments import Analog, Header, mean_energy
from semlink.models.bundles import Bundle, load_bundle
from semlink.models.manifest import Manifest
from semlink.plugins.registry import register
from semlink.schemes.base.context import Context
from semlink.schemes.base.link_config import Budget
from semlink.schemes.base.scheme import PICTURE_DEFAULTS
from semlink.schemes.base.symbols import Encoded, SymbolScheme
from semlink.schemes.jscc import mask
from semlink.schemes.jscc.allotment import Allotment, Allotter
from semlink.schemes.jscc.latent import from_slots, to_symbols
from semlink.sources.source import Source


@register
class LearnedCodec(SymbolScheme):
    """A learned joint source-channel codec: DeepJSCC-V, SwinJSCC, or one of your own."""

    name = "jscc"
    radio_only = True

    class Config(config.Config):
        model: BundleName = Field(
            "deepjscc-v", description="deepjscc-v, swinjscc-mini, or a bundle in SEMLINK_BUNDLES_DIR."
        )

    class Plan(config.Config):
        allotment: Allotment | None = Field(None, description="None in a recording of semlink 0.2.")

    defaults: ClassVar[dict[str, Any]] = PICTURE_DEFAULTS | {"bandwidth_ratio": None}

    @classmethod
    def configure(cls, given: dict[str, Any]) -> dict[str, Any]:
        """With no budget, a model that may be cut takes the ratio in its manifest. Any other goes whole."""
        fields = super().configure(given)
        if not Budget.model_fields.keys() & given.keys():
            manifest = load_bundle(given.get("model", cls.Config().model)).manifest
            fields["bandwidth_ratio"] = manifest.min_bandwidth_ratio and manifest.bandwidth_ratio
        return fields

    @classmethod
    def model_hashes(cls, values: Any) -> dict[str, str]:
        return {f"model:{values.model}": load_bundle(values.model).hash}

    def plan(self, context: Context) -> config.Config:
        return self.Plan(allotment=Allotter(load_bundle(self.config.model), context).allot())

    def encode(self, source: Source, context: Context) -> Encoded:
        bundle, allotment = load_bundle(self.config.model), context.plan.allotment
        if allotment is None:
            return Encoded(reason=Allotter(bundle, context).shortfall())
        manifest = bundle.manifest
        size, ratio = (allotment.height, allotment.width), allotment.bandwidth_ratio(manifest)
        if bundle.encoder_adapts(*size):
            latent, scores = _encode(source.picture, bundle, size, ratio, context.snr_db)
        else:
            latent, scores = _encode_once(source.picture, bundle, size)
        count = allotment.channels(manifest)
        channels = mask.choose(scores, count) if allotment.masked else np.arange(count)
        symbols = to_symbols(latent, channels, allotment.symbols)
        energy = mean_energy(symbols)
        if allotment.header == "none":
            # Overlapping tiles are normalised with their margins, so the whole latent may have more energy.
            return Encoded([Analog(symbols / math.sqrt(max(energy, manifest.symbol_energy or 1)))])
        bits = allotment.scale_format.write(energy)
        if allotment.masked:
            bits = np.append(bits, mask.write(channels, manifest.channels))
        segments = Header(bits, allotment.protection), Analog(symbols / allotment.scale_format.read(bits))
        return Encoded(segments, ordered_uses=allotment.header_uses(manifest, context) + allotment.symbols)

    def decode(self, observation: Observation, context: Context) -> Decoded:
        bundle = load_bundle(self.config.model)
        manifest = bundle.manifest
        planned = context.plan.allotment
        if planned and (planned.height > context.height or planned.width > context.width):
            raise InvalidInputError(
                f"the burst's plan is for {planned.width}×{planned.height} pixels, and the link's picture has only "
                f"{context.width}×{context.height}"
            )
        read = _read_header if planned else _read_header_without_plan
        if (header := read(observation, manifest, context)) is None:
            return Decoded(reason="the header with the symbols' scale did not pass its CRC")
        allotment, scale, channels, slots = header
        shape = manifest.latent_shape(allotment.height, allotment.width)
        latent, snr = from_slots(slots.first(allotment.symbols), scale, channels, shape)
        padded = bundle.decode(latent, snr, context.snr_db, allotment.bandwidth_ratio(manifest))
        picture = padded[: allotment.height, : allotment.width]
        return Decoded(image=_resampled(picture, context.height, context.width))


def _encode(
    picture: Image.Image, bundle: Bundle, size: tuple[int, int], ratio: float = 0, snr_db: float = 0
) -> tuple[Array, Array]:
    return bundle.encode(_resampled(np.asarray(picture), *size), snr_db, ratio)


_encode_once = Remembered(_encode)


def _read_header(
    observation: Observation, manifest: Manifest, context: Context
) -> tuple[Allotment, float, Array, Observation] | None:
    """The allotment, the scale, the channels that were sent, and the slots after the header; None if it is lost."""
    allotment = context.plan.allotment
    count, scale_format = allotment.channels(manifest), allotment.scale_format
    if allotment.header == "none":
        return allotment, math.sqrt(manifest.symbol_energy or 1), np.arange(count), observation
    bits = context.read_header(observation, allotment.header_bits(manifest), allotment.protection)
    if bits is None:
        return None
    channels = (
        mask.read(bits[scale_format.bits :], manifest.channels, count)
        if allotment.masked
        else np.arange(count)
    )
    if channels is None:
        return None
    return (
        allotment,
        scale_format.read(bits),
        channels,
        observation[allotment.header_uses(manifest, context) :],
    )


def _read_header_without_plan(
    observation: Observation, manifest: Manifest, context: Context
) -> tuple[Allotment, float, Array, Observation] | None:
    shape, read = (
        manifest.latent_shape(context.height, context.width),
        partial(context.read_header, observation),
    )
    header = read_jscc_header(
        shape, manifest.chooses_channels, context.channel_uses, context.header_uses, read
    )
    if header is None:
        return None
    allotment = Allotment(height=context.height, width=context.width, symbols=header.symbols, header="long")
    channels = np.arange(allotment.channels(manifest)) if header.channels is None else header.channels
    return allotment, allotment.scale_format.read(header.bits), channels, observation[header.uses :]


def _resampled(picture: Array, height: int, width: int) -> Array:
    if picture.shape[:2] == (height, width):
        return np.ascontiguousarray(picture)
    return np.array(Image.fromarray(picture).resize((width, height), Image.Resampling.LANCZOS))
