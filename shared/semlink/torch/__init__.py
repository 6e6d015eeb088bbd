"""Train a codec through the link with `Channel`, and hand it to `scheme=jscc` with `export`.

This package is an extra: nothing else in semlink's library or services imports it.
"""

try:
    import torch  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "semlink.torch needs the train extra: pip install '.[train]' in the checkout", name="torch"
    ) from error

from semlink.torch.channel import Channel
from semlink.torch.exporting import export
from semlink.torch.sounding import Sounding

__all__ = ["Channel", "Sounding", "export"]
