"""The scheme: a picture → its sketch → our code, as amplitudes with no header → a sketch → a picture."""

from typing import Any, ClassVar

import numpy as np
from PIL import Image

from semlink.core.config import Config
from semlink.core.decoded import Decoded
from semlink.errors import InvalidInputError
from semlink.link.framing.slots import Observation
from semlink.link.segments import Analog
from semlink.models.checkpoints import SD_VAE
from semlink.plugins.registry import register
from semlink.schemes.base.context import Context
from semlink.schemes.base.scheme import PICTURE_DEFAULTS
from semlink.schemes.base.symbols import Encoded, SymbolScheme
from semlink.schemes.generative import autoencoder, coder
from semlink.schemes.generative.plan import Layout, full_size, lay_out
from semlink.sources.source import Source


@register
class Generative(SymbolScheme):
    """A picture that looks right at a very low bandwidth ratio. rx invents its detail."""

    name = "generative"
    radio_only = sent_singly = True
    Plan: ClassVar[type[Config]] = Layout
    defaults: ClassVar[dict[str, Any]] = PICTURE_DEFAULTS | {"bandwidth_ratio": 1 / 96}

    @classmethod
    def model_hashes(cls, values: Any) -> dict[str, str]:
        return {f"model:{SD_VAE.repo}": SD_VAE.sha256} | coder.fingerprints()

    def plan(self, context: Context) -> Config:
        return lay_out(context)

    def encode(self, source: Source, context: Context) -> Encoded:
        pixels = np.asarray(source.picture.resize(context.plan.size, Image.Resampling.LANCZOS))
        return Encoded([Analog(coder.encode(autoencoder.sketch_of(pixels), context.plan))])

    def decode(self, observation: Observation, context: Context) -> Decoded:
        layout, (rows, columns) = context.plan, full_size(context)
        if layout.rows > rows or layout.columns > columns:
            raise InvalidInputError("the burst's plan is for a larger picture than the link's")
        drawn = Image.fromarray(autoencoder.draw(coder.decode(observation, layout)))
        return Decoded(
            image=np.array(drawn.resize((context.width, context.height), Image.Resampling.LANCZOS))
        )
