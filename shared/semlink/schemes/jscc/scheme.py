"""`jscc`: a learned codec from a bundle. Its latent goes as amplitudes, two values to a slot.

header:   the symbols' scale (11 or 14 bits) | for a model that chooses its channels, their mask

The whole latent of a model that normalises its own power needs no header.
"""

import math
from collections.abc import Hashable, Iterable, Iterator
from functools import partial
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from PIL import Image
from pydantic import Field

from semlink.core import config
from semlink.core.arrays import Array, groups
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

K = TypeVar("K", bound=Hashable)
BATCH_PIXELS = 1 << 17
"""Small pictures are prepared together, up to so many pixels."""


@register
class LearnedCodec(SymbolScheme):
    """A learned joint source-channel codec: DeepJSCC-V, SwinJSCC, or one of your own."""

    name = "jscc"
    radio_only = spreads_batches = True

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

    def plan_batch(self, contexts: list[Context]) -> list[config.Config]:
        """Items that share their CSI, as on the plain channel, share a plan."""
        bundle, distinct = load_bundle(self.config.model), {id(each.csi): each for each in contexts}
        plans = {key: self.Plan(allotment=Allotter(bundle, each).allot()) for key, each in distinct.items()}
        return [plans[id(each.csi)] for each in contexts]

    def encode_batch(self, sources: list[Source], contexts: list[Context]) -> list[Encoded]:
        """The encoder → the choice of channels → symbols at unit energy, behind their header."""
        bundle, encoded = load_bundle(self.config.model), dict[int, Encoded]()
        for allotment, positions in _alike([each.plan.allotment for each in contexts], contexts[0]):
            if allotment is None:
                encoded |= {i: Encoded(reason=Allotter(bundle, contexts[i]).shortfall()) for i in positions}
                continue
            latents = _latents(
                bundle, allotment, [sources[i] for i in positions], [contexts[i].snr_db for i in positions]
            )
            for i, (latent, scores) in zip(positions, latents, strict=True):
                encoded[i] = _segments(latent, scores, bundle.manifest, contexts[i])
        return [encoded[i] for i in range(len(sources))]

    def decode_batch(self, observations: list[Observation], contexts: list[Context]) -> Iterable[Decoded]:
        """The header → the latent at its own scale → the decoder."""
        bundle, decoded = load_bundle(self.config.model), dict[int, Decoded]()
        manifest, size = bundle.manifest, (contexts[0].height, contexts[0].width)
        heard = [
            _read(slots, manifest, context) for slots, context in zip(observations, contexts, strict=True)
        ]
        keys = [each and (each.allotment, tuple(each.channels.tolist())) for each in heard]
        for key, positions in _alike(keys, contexts[0]):
            if key is None:
                continue
            allotment, own = key[0], [each for i in positions if (each := heard[i])]
            latents, snr = from_slots(
                [each.slots.first(allotment.symbols) for each in own],
                [each.scale for each in own],
                own[0].channels,
                manifest.latent_shape(allotment.height, allotment.width),
            )
            snr_db = [contexts[i].snr_db for i in positions]
            padded = bundle.decode(latents, snr, snr_db, allotment.bandwidth_ratio(manifest))
            for i, picture in zip(positions, padded[:, : allotment.height, : allotment.width], strict=True):
                decoded[i] = Decoded(image=_resampled(picture, *size))
        lost = Decoded(reason="the header with the symbols' scale did not pass its CRC")
        return [decoded.get(i, lost) for i in range(len(observations))]

    def plan(self, context: Context) -> config.Config:
        return self.plan_batch([context])[0]

    def encode(self, source: Source, context: Context) -> Encoded:
        return self.encode_batch([source], [context])[0]

    def decode(self, observation: Observation, context: Context) -> Decoded:
        (decoded,) = self.decode_batch([observation], [context])
        return decoded


class _Heard(NamedTuple):
    """What a burst's header says, and the slots after it."""

    allotment: Allotment
    scale: float
    channels: Array
    slots: Observation


def _alike(keys: list[K], context: Context) -> Iterator[tuple[K, list[int]]]:
    """The positions that share each key, as many at a time as go well through a network."""
    step = max(BATCH_PIXELS // (context.height * context.width), 1)
    for key, positions in groups(keys).items():
        yield from ((key, positions[first : first + step]) for first in range(0, len(positions), step))


def _latents(
    bundle: Bundle, allotment: Allotment, sources: list[Source], snr_db: list[float]
) -> Iterable[tuple[Array, Array]]:
    """Each picture's latent, and its channels' scores. A sweep encodes it once, if no SNR or ratio changes them."""
    size, ratio = (allotment.height, allotment.width), allotment.bandwidth_ratio(bundle.manifest)

    def encode(chosen: Iterable[Source], snr_db: list[float]) -> Iterable[tuple[Array, Array]]:
        pictures = np.array([_resampled(source.pixels, *size) for source in chosen])
        return zip(*bundle.encode(pictures, snr_db, ratio), strict=True)

    if bundle.encoder_adapts(*size):
        return encode(sources, snr_db)
    tables = [_known_latents(source.picture) for source in sources]
    if new := {
        id(known): (known, source)
        for known, source in zip(tables, sources, strict=True)
        if (bundle, size) not in known
    }:
        unfilled, chosen = zip(*new.values(), strict=True)
        for known, pair in zip(unfilled, encode(chosen, [0] * len(new)), strict=True):  # it ignores the SNR
            known[bundle, size] = pair
    return [known[bundle, size] for known in tables]


@Remembered
def _known_latents(_picture: Image.Image) -> dict[tuple[Bundle, tuple[int, int]], tuple[Array, Array]]:
    """A table that lasts as long as the picture. `_latents` fills those of a whole batch at once."""
    return {}


def _segments(latent: Array, scores: Array, manifest: Manifest, context: Context) -> Encoded:
    allotment = context.plan.allotment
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


def _read(observation: Observation, manifest: Manifest, context: Context) -> _Heard | None:
    """None if the header is lost."""
    if (planned := context.plan.allotment) is None:
        return _read_header_without_plan(observation, manifest, context)
    if planned.height > context.height or planned.width > context.width:
        raise InvalidInputError(
            f"the burst's plan is for {planned.width}×{planned.height} pixels, and the link's picture has only "
            f"{context.width}×{context.height}"
        )
    return _read_header(observation, manifest, context)


def _read_header(observation: Observation, manifest: Manifest, context: Context) -> _Heard | None:
    allotment = context.plan.allotment
    count, scale_format = allotment.channels(manifest), allotment.scale_format
    if allotment.header == "none":
        return _Heard(allotment, math.sqrt(manifest.symbol_energy or 1), np.arange(count), observation)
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
    slots = observation[allotment.header_uses(manifest, context) :]
    return _Heard(allotment, scale_format.read(bits), channels, slots)


def _read_header_without_plan(
    observation: Observation, manifest: Manifest, context: Context
) -> _Heard | None:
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
    return _Heard(allotment, allotment.scale_format.read(header.bits), channels, observation[header.uses :])


def _resampled(picture: Array, height: int, width: int) -> Array:
    if picture.shape[:2] == (height, width):
        return np.ascontiguousarray(picture)
    return np.array(Image.fromarray(picture).resize((width, height), Image.Resampling.LANCZOS))
