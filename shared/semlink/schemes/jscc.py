"""`jscc`: a learned codec from a bundle. Its latent goes as amplitudes, two values to a slot.

header:   the symbols' scale (14 bits) | for a model that chooses its channels, one bit a channel

Both ends work out from the picture's size, the budget and the CSI how much of the latent is sent.
"""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from semlink import config
from semlink.arrays import Array, from_bits, to_bits
from semlink.errors import InvalidInputError
from semlink.link.config import Budget, BundleName
from semlink.link.segments import MAX_BURST_USES, Analog, Header, mean_energy
from semlink.link.slots import Observation
from semlink.media.source import Source
from semlink.models.bundles import Bundle, load_bundle
from semlink.plugins.registry import register
from semlink.schemes.base.codec import SCALE_BITS, scale_of, scale_step
from semlink.schemes.base.context import Context
from semlink.schemes.base.scheme import PICTURE_DEFAULTS
from semlink.schemes.base.symbols import Encoded, SymbolScheme
from semlink.wire.frames import Decoded

CHOICE_SHARE = 1 / 32
"""The most of the budget that a choice of channels may cost. Past that, the first channels go."""
UNSENT_SNR = 1e-6
"""The SNR of a value that was not sent. It is not 0, since a decoder may divide by it."""


@dataclass(frozen=True)
class Allotment:
    """How one transmission's channel uses are spent."""

    latent_shape: tuple[int, int, int, int]
    choice_bits: int
    header_uses: int
    symbols: int
    bandwidth_ratio: float
    """What the networks are told: the symbols for each value of the padded picture."""

    @classmethod
    def of(cls, bundle: Bundle, context: Context) -> "Allotment":
        manifest = bundle.manifest
        shape = manifest.latent_shape(context.height, context.width)
        whole, cap = -(-math.prod(shape) // 2), context.channel_uses or math.inf
        plain, choice_bits = context.header_uses(SCALE_BITS), 0
        if manifest.chooses_channels and plain + whole > cap:
            affordable = context.header_uses(SCALE_BITS + manifest.channels) - plain <= CHOICE_SHARE * cap
            choice_bits = manifest.channels * affordable
        header_uses = context.header_uses(SCALE_BITS + choice_bits)
        symbols = int(min(whole, cap - header_uses))
        if header_uses + symbols > MAX_BURST_USES:
            raise InvalidInputError(
                f"scheme=jscc sends one burst, of at most {MAX_BURST_USES:,} channel uses; "
                "lower bandwidth_ratio, max_channel_uses or max_side"
            )
        return cls(
            shape, choice_bits, header_uses, symbols, symbols / (3 * shape[1] * shape[2] * manifest.stride**2)
        )

    @property
    def channels(self) -> int:
        """How many of the latent's channels are sent. The last of them may be cut short."""
        return min(self.latent_shape[0], -(-2 * self.symbols // math.prod(self.latent_shape[1:])))


@register
class LearnedCodec(SymbolScheme):
    """A learned joint source-channel codec: DeepJSCC-V, SwinJSCC, or one of your own."""

    name = "jscc"
    radio_only = True

    class Config(config.Config):
        model: BundleName = Field(
            "deepjscc-v", description="deepjscc-v, swinjscc-mini, or a bundle in SEMLINK_BUNDLES_DIR."
        )

    defaults: ClassVar[dict[str, Any]] = PICTURE_DEFAULTS | {"bandwidth_ratio": None}

    @classmethod
    def configure(cls, given: dict[str, Any]) -> dict[str, Any]:
        """With no budget, a model takes its own: the ratio in its manifest, or else its whole latent."""
        fields = super().configure(given)
        if not Budget.model_fields.keys() & given.keys():
            fields["bandwidth_ratio"] = load_bundle(
                given.get("model", cls.Config().model)
            ).manifest.bandwidth_ratio
        return fields

    @classmethod
    def model_hashes(cls, values: Any) -> dict[str, str]:
        return {f"model:{values.model}": load_bundle(values.model).hash}

    def encode(self, source: Source, context: Context) -> Encoded:
        bundle = load_bundle(self.config.model)
        allotment = Allotment.of(bundle, context)
        if allotment.symbols < 1:
            return Encoded(
                reason=f"the header alone takes {allotment.header_uses:,} channel uses, of {context.channel_uses:,}"
            )
        latent, scores = bundle.encode(source.pixels, context.snr_db, allotment.bandwidth_ratio)
        ranking = np.argsort(-scores, kind="stable") if allotment.choice_bits else np.arange(len(latent))
        chosen = np.isin(np.arange(len(latent)), ranking[: allotment.channels])
        values = _resized(latent[chosen].ravel(), 2 * allotment.symbols)
        symbols = values.view(np.complex64)
        step = scale_step(mean_energy(symbols))
        header = np.concatenate([to_bits(step, SCALE_BITS), chosen[: allotment.choice_bits]], dtype=np.uint8)
        segments = Header(header), Analog(symbols / np.float32(scale_of(step)))
        return Encoded(segments, ordered_uses=allotment.header_uses + allotment.symbols)

    def decode(self, observation: Observation, context: Context) -> Decoded:
        bundle = load_bundle(self.config.model)
        allotment = Allotment.of(bundle, context)
        header = context.read_header(observation, SCALE_BITS + allotment.choice_bits)
        if header is None or allotment.symbols < 1:
            return Decoded(reason="the header with the symbols' scale did not pass its CRC")
        chosen = (
            np.flatnonzero(header[SCALE_BITS:]) if allotment.choice_bits else np.arange(allotment.channels)
        )
        scale = scale_of(int(from_bits(header[:SCALE_BITS], SCALE_BITS)[0]))
        slots = observation[allotment.header_uses :].first(allotment.symbols)
        values = (slots.symbols * scale).astype(np.complex64).view(np.float32)
        latent, snr = (
            _placed(part, chosen, allotment.latent_shape) for part in (values, slots.snr.repeat(2))
        )
        image = bundle.decode(latent, np.maximum(snr, UNSENT_SNR), context.snr_db, allotment.bandwidth_ratio)
        return Decoded(image=np.ascontiguousarray(image[: context.height, : context.width]))


def _resized(values: Array, count: int) -> Array:
    """Cut short, or filled with zeros."""
    return np.pad(values[:count], (0, max(count - len(values), 0)))


def _placed(values: Array, channels: Array, shape: tuple[int, ...]) -> Array:
    """A latent with the values in these channels, and zeros elsewhere."""
    latent = np.zeros(shape, np.float32)
    latent[channels] = _resized(values, len(channels) * latent[0].size).reshape(-1, *shape[1:])
    return latent
