"""Ridge regression on data that comes in parts."""

import numpy as np

from semlink.core.arrays import Array


class Ridge:
    def __init__(self) -> None:
        self.gram: Array = np.zeros(())
        self.cross: Array = np.zeros(())

    def add(self, features: Array, targets: Array, weights: Array | None = None) -> None:
        """Rows of features [n, F] and targets [n, T], whose squared errors count `weights` [n] times."""
        if weights is not None:
            roots = np.sqrt(weights).astype(np.float32)[:, None]
            features, targets = features * roots, targets * roots
        self.gram = self.gram + (features.T @ features).astype(np.float64)
        self.cross = self.cross + (features.T @ targets).astype(np.float64)

    def solve(self, penalty: float) -> Array:
        """The weights [F, T]. The penalty is a share of the features' mean energy."""
        size = len(self.gram)
        return np.linalg.solve(self.gram + penalty * np.trace(self.gram) / size * np.eye(size), self.cross)
