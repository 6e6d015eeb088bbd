"""A kind of source in one file, with a scheme and a metric for it.

With this folder as SEMLINK_PLUGINS_DIR, try `semlink send chair.xyz -o received.xyz`, or
`semlink sweep --dataset scans --snr-db=0:20:5`.
"""

import io

import numpy as np
from pydantic import Field
from scipy.spatial import KDTree

import semlink

MAX_POINTS = 500_000


class ReceivedCloud(semlink.ReplyPart):
    suffix = ".xyz"

    points: list[tuple[float, float, float]]

    def file(self):
        return "".join(f"{x} {y} {z}\n" for x, y, z in self.points).encode()

    def summary(self):
        return f"{len(self.points):,} points"


@semlink.register
class Clouds(semlink.SourceKind):
    """A point cloud: a text file with x, y and z on each line."""

    name = "cloud"
    suffixes = (".xyz",)
    budgets = frozenset({"uses_per_point"})
    Part = ReceivedCloud

    class Config(semlink.Config):
        uses_per_point: float | None = Field(
            None, gt=0, le=100, description="A cap on a cloud's channel uses."
        )

    def read(self, data):
        try:
            points = np.array([line.split()[:3] for line in data.splitlines() if line.strip()], float)
        except ValueError as error:
            raise semlink.InvalidInputError("a cloud needs three numbers on each line") from error
        if points.shape[1:] != (3,) or len(points) > MAX_POINTS or not (np.abs(points) < 1e30).all():
            raise semlink.InvalidInputError(
                f"a cloud needs 1 to {MAX_POINTS:,} points of three finite numbers"
            )
        return points

    @classmethod
    def as_file(cls, given):
        """Python's callers may also give an array of [points, 3]."""
        if not isinstance(given, np.ndarray):
            return super().as_file(given)
        np.savetxt(file := io.BytesIO(), given)
        return file.getvalue()

    @classmethod
    def examples(cls):
        return tuple(np.random.default_rng(0).standard_normal((2, 200, 3)))

    def max_channel_uses(self, size):
        return self.config.uses_per_point and int(self.config.uses_per_point * size.shape[0])

    def check(self, value):
        """A decoder may return fewer points than were sent, and in any order."""
        points = np.asarray(value, float)
        if points.shape[1:] != (3,) or not len(points):
            raise ValueError("must be one or more points, as [points, 3]")
        return points

    def guess(self, size):
        return np.zeros((1, 3))

    def report(self, sent, received, brief):
        return ReceivedCloud(points=[] if brief else received.tolist())


@semlink.register
class Chamfer(semlink.Metric):
    """The mean squared distance to the other cloud's nearest point, summed over both directions."""

    name = "chamfer"
    label = "Chamfer distance"
    needs = "cloud"
    least, logarithmic = 0, True

    def measure(self, sent, received, reply):
        return sum(np.mean(KDTree(a).query(b)[0] ** 2) for a, b in ((sent, received), (received, sent)))


@semlink.register
class Coordinates(semlink.Codec):
    """As many of the points as fit, evenly chosen, with their coordinates as amplitudes."""

    name = "coordinates"
    source_kind = "cloud"
    is_default = True

    def encode(self, cloud, context):
        count = min(len(cloud), 2 * context.channel_uses // 3)
        values = cloud[np.linspace(0, len(cloud) - 1, count, dtype=int)].ravel() if count else np.zeros(2)
        return np.pad(values, (0, len(values) % 2)).view(complex)

    def decode(self, symbols, snr, context):
        values = (symbols * snr / (1 + snr)).astype(complex).view(float)
        return np.resize(values, (max(len(values) // 3, 1), 3))
