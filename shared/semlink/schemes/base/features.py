"""The base of the schemes that send an image's features for a task, in place of its pixels."""

from typing import Any, ClassVar, NamedTuple

from semlink.core.arrays import Array
from semlink.core.decoded import Decoded
from semlink.core.memo import Remembered
from semlink.core.reply import Features
from semlink.errors import PeerError
from semlink.schemes.base.context import Context
from semlink.schemes.base.link_config import LinkConfig
from semlink.schemes.base.symbols import SymbolScheme
from semlink.sources.image.tasks import Task
from semlink.sources.source import Source

TASK_DEFAULTS: dict[str, Any] = {"task": "stl10", "max_channel_uses": None}
PAPER_BITS, PAPER_USES = 1100, 184
"""Paper A's budget, and the slots of 64-QAM that it takes."""
MAX_USES = 1 << 14


class Shares(NamedTuple):
    """The notes of a feature scheme: the importance and the bits of each feature or component."""

    importance: Array
    allocation: Array | None = None


class FeatureScheme(SymbolScheme):
    defaults: ClassVar[dict[str, Any]] = TASK_DEFAULTS
    returns = ("features",)

    def reply_parts(self, source: Source, decoded: Decoded, notes: Any, context: Context) -> dict[str, Any]:
        """Eq. 14, always with the knowledge base's weights, so that it compares across schemes and allocators."""
        error = context.task.encode(source)
        if decoded.features is not None:
            if decoded.features.shape != error.shape:
                raise PeerError("rx returned another number of features than the task has")
            error = error - decoded.features
        features = Features(
            distortion=float((_weights(context.task) * error**2).sum()),
            importance=notes.importance.tolist() if notes else [],
            allocation=notes.allocation.tolist() if notes and notes.allocation is not None else None,
        )
        return {"features": features}


_weights = Remembered(Task.importance)


def classified(features: Array, context: Context) -> Decoded:
    """The result for rebuilt, standardised features."""
    features = features.astype("<f4")
    return Decoded(top=context.task.classify(features), features=features)


def uses_to_fill(link: LinkConfig) -> int:
    """The slots for a scheme that fills what it is given: by default, what the paper's bits take."""
    return min(link.max_channel_uses or (PAPER_BITS if link.medium == "bits" else PAPER_USES), MAX_USES)
