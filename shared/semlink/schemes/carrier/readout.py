"""A visible patch from its own latent. MAE's decoder was trained on masked patches only, and gets these wrong.

The read-out is a linear map plus one gated layer, which can scale a pattern by the patch's contrast.
"""

from functools import cache
from typing import NamedTuple

from scipy.special import expit

from semlink.core.arrays import Array
from semlink.schemes.carrier.fitted import FOLDER, load_arrays
from semlink.schemes.carrier.grid import PATCH

READOUT_FILE = "readout.safetensors"


class Model(NamedTuple):
    backdrop: Array
    """[196, 768]: the mean patch of each place."""
    linear: Array
    """[768, 768]."""
    hidden: Array
    """[2, 768, units]: for the gates, and for the values."""
    bias: Array
    """[2, 1, units]."""
    output: Array
    """[units, 768]."""


@cache
def shipped() -> Model:
    return Model(**load_arrays(FOLDER / READOUT_FILE))


def read_out(model: Model, components: Array, places: Array) -> Array:
    """The components [n, 768] of the latents at `places` [n], to patches, float32 [n, 16, 16, 3]."""
    gates, values = components @ model.hidden + model.bias
    pixels = (
        model.backdrop[places] + components @ model.linear + (gates * expit(gates) * values) @ model.output
    )
    return pixels.reshape(-1, PATCH, PATCH, 3)
