"""What a metric is: a number taken from each transmission, known by its name."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, get_args

from numpy.typing import ArrayLike

from semlink.core.arrays import Array
from semlink.core.reply import Reply
from semlink.errors import PluginError
from semlink.plugins.registry import Extension, Registry

Kind = Literal["share", "bit_rate", "mean"]
Pooling = Literal["mean", "error_db", "set"]
CUSTOM_RANK = 50
OTHER_COLUMNS = {"trial", "curve", "baseline", "frames", "finished", "paired", "idealised"}
OTHER_COLUMNS |= {"loss_rate", "max_loss_rate"}


@dataclass(frozen=True)
class Risks:
    """What may happen on a link too rarely for a short trial to see it. The intervals allow for it."""

    fading: bool = True
    loss_rate: float = 1.0
    """At most this share of transmissions is lost whole, or drops to a rough copy."""
    deep_fade_rate: float = 1.0
    """The share of fades that multiply the cost of a rate that follows them, each weighted by its depth."""
    adapts: bool = False
    """The rate of the data, or of a header, follows the fade."""
    max_retransmissions: int = 0
    max_channel_uses: float = math.inf
    max_bandwidth_ratio: float = math.inf
    counts_pilots: bool = False
    """Those two caps, and the reply's bandwidth ratio, include the pilots."""


class Metric(Extension, ABC):
    """A measure of one transmission. Once registered, it is in /transmit's `metrics` and in every trial.

    Trials call it from several threads at once.

    >>> import numpy as np, semlink
    >>> class LargestError(semlink.Metric):
    ...     name = "largest_error"
    ...
    ...     def measure(self, sent, received, reply):
    ...         return np.abs(sent.astype(int) - received).max()
    """

    registry: ClassVar[Registry["Metric"]] = Registry("metric", "semlink.metrics")

    label: ClassVar[str] = ""
    """For a plot's axis, with the unit. By default, the name."""
    needs: ClassVar[str] = "image"
    """It applies where the reply has this part, such as a kind of source. Every reply has `link`."""
    opt_in: ClassVar[bool] = False
    """A costly metric is measured only when the field `metrics` names it."""
    kind: ClassVar[Kind] = "mean"
    """A share is 0 or 1 for each transmission, and a bit rate is pooled over `sample_size` bits each."""
    pooling: ClassVar[Pooling] = "mean"
    """How a point's figure is found. Only a metric whose figure is its mean is in replies, and in a trial's rows.

    With `error_db`, each value is −10 log₁₀ of an error, and the figure is that of the mean error.
    """
    least: ClassVar[float] = -math.inf
    most: ClassVar[float] = math.inf
    logarithmic: ClassVar[bool] = False
    better: ClassVar[Literal["higher", "lower"] | None] = None
    """Which way it improves. A table sets the best value in bold only if this is given."""
    by_image: ClassVar[bool] = False
    """Whether a source that scores badly once is likely to do so whenever it is sent."""
    rank: ClassVar[int] = CUSTOM_RANK
    """Metrics are listed by rank, and the first that applies is a point's main metric."""

    @classmethod
    def check_definition(cls) -> None:
        if cls.kind not in get_args(Kind):
            raise PluginError(f"{cls.title()} must have `kind` among {', '.join(get_args(Kind))}")
        if cls.better not in ("higher", "lower", None):
            raise PluginError(f"{cls.title()} must have `better` among higher, lower and None")
        if cls.name in OTHER_COLUMNS or cls.name.endswith(("_low", "_high", "_arrived")):
            raise PluginError(f"{cls.title()} needs another name: a trial's files use that one")

    @classmethod
    def check_installed(cls) -> None:
        """When a request names it: raise an InvalidInputError if a package that it needs is missing."""

    @classmethod
    def scores_a_guess(cls) -> bool:
        """Whether a lost transmission is scored by a plain guess at its source."""
        return cls.needs not in ("payload", "link")

    @abstractmethod
    def measure(self, sent: Any, received: Any, reply: Reply) -> float | None:
        """The value, or None where there is none.

        `sent` and `received` are the source at both ends, read-only, with its kind's guess for a lost one:
        pictures are uint8 [H, W, 3], and a lost one is grey. Where only a payload or a class arrives, both are empty.
        """

    def sample_size(self, reply: Reply) -> int:
        """How much this transmission counts in a trial's mean."""
        return 1

    def extremes(self, seen: Array, reply: Reply, risks: Risks) -> tuple[float, ...]:
        """The values that a rare transmission may take, given some of those `seen` and one of their replies.

        A metric of a kind of source needs none of its own: a trial also measures it on the kind's guess.
        """
        return (0, 1) if self.kind == "share" else ()

    def rare_rate(self, risks: Risks) -> float:
        """At most this share of transmissions takes one of the `extremes`. For a share or an error rate, any may."""
        return risks.loss_rate if self.kind == "mean" and self.scores_a_guess() else 1


class Share(Metric):
    """The share of transmissions of which something is true."""

    kind = "share"
    least = 0
    most = 1


class SetMetric(Metric):
    """One figure from all of a point's transmissions, such as FID. It comes when the point ends, with no interval.

    >>> import numpy as np, semlink
    >>> class MedianError(semlink.SetMetric):
    ...     name = "median_error"
    ...
    ...     def features(self, sent, received, reply):
    ...         return np.abs(sent.astype(int) - received).mean()
    ...
    ...     def score(self, features):
    ...         return np.median(features)
    """

    pooling = "set"

    @classmethod
    def check_definition(cls) -> None:
        super().check_definition()
        if cls.kind != "mean":
            raise PluginError(f"{cls.title()} is of a whole set, so it takes no `kind`")

    def measure(self, sent: Any, received: Any, reply: Reply) -> None:
        return None

    @abstractmethod
    def features(self, sent: Any, received: Any, reply: Reply) -> ArrayLike | None:
        """Real numbers, in the same shape for every transmission; or None to leave this one out."""

    @abstractmethod
    def score(self, features: Array) -> float | None:
        """The figure, from float64 [transmissions, ...] in the order of their items, read-only and mapped from disk."""
