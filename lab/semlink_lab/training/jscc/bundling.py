"""Export either baseline as a bundle."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from torch import Tensor

from semlink.torch import export
from semlink_lab.training.jscc.deepjscc_v import DeepJSCCV
from semlink_lab.training.jscc.swinjscc import SwinJSCC

DEFAULT_RATIO, LEAST_RATIO = 1 / 12, 1 / 48
"""Below the least, a smaller picture does better than fewer channels: by 0.9 dB at 1/200, on BSDS500."""


def write_bundle(
    name: str, model: DeepJSCCV | SwinJSCC, description: str, folder: Path | None, *, in_order: bool = False
) -> Path:
    """`in_order` leaves out the scores of a SwinJSCC that chooses its first channels, and so saves the mask.

    The margin is one training crop. For SwinJSCC that keeps a tile's windows where the whole picture has them.
    """

    def latent_alone(image: Tensor, snr_db: Tensor, bandwidth_ratio: Tensor) -> Tensor:
        return model.encoder(image, snr_db, bandwidth_ratio)[0]

    encoder: Callable[..., Any] = latent_alone if in_order else model.encoder
    one_rate = isinstance(model, SwinJSCC) and model.shape.fixed_channels
    return export(
        name,
        encoder,
        model.decoder,
        bandwidth_ratio=None if one_rate else DEFAULT_RATIO,
        min_bandwidth_ratio=None if one_rate else LEAST_RATIO,
        margin=model.crop,
        description=description,
        folder=folder,
    )
