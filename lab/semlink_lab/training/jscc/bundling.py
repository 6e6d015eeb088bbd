"""Export either baseline as a bundle."""

from pathlib import Path

from semlink.torch import export
from semlink_lab.training.jscc.deepjscc_v import DeepJSCCV
from semlink_lab.training.jscc.swinjscc import SwinJSCC

DEFAULT_RATIO = 1 / 12


def write_bundle(name: str, model: DeepJSCCV | SwinJSCC, description: str, folder: Path | None) -> Path:
    """The margin is one training crop. For SwinJSCC that keeps a tile's windows where the whole picture has them."""
    one_rate = isinstance(model, SwinJSCC) and model.shape.fixed_channels
    return export(
        name,
        model.encoder,
        model.decoder,
        bandwidth_ratio=None if one_rate else DEFAULT_RATIO,
        margin=model.crop,
        description=description,
        folder=folder,
    )
