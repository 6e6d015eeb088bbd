"""A metric of a whole set: the Fréchet distance between the pictures that were sent and those that arrived.

`describe` gives a picture's mean colour and contrast. With Inception's 2,048 features in their place, this is FID.
With this folder as SEMLINK_PLUGINS_DIR, try `semlink sweep --dataset photos --scheme picture --metrics frechet`.
"""

import numpy as np

import semlink


def describe(picture):
    return np.concatenate([picture.mean(axis=(0, 1)), picture.std(axis=(0, 1))])


def root(matrix):
    values, vectors = np.linalg.eigh(matrix)
    return vectors * np.sqrt(values.clip(0)) @ vectors.T


@semlink.register
class Frechet(semlink.SetMetric):
    name = "frechet"
    label = "Fréchet distance"
    opt_in = True

    def features(self, sent, received, reply):
        return describe(sent), describe(received)

    def score(self, features):
        """`features` is [transmissions, 2, 6]."""
        if len(features) < 2:
            return None
        sent, received = features[:, 0], features[:, 1]
        a, b = np.cov(sent, rowvar=False), np.cov(received, rowvar=False)
        shift = np.sum((sent.mean(axis=0) - received.mean(axis=0)) ** 2)
        return shift + np.trace(a + b - 2 * root(root(a) @ b @ root(a)))
