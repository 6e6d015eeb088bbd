"""`array`: an array's DCT coefficients as amplitudes, with a linear MMSE receiver.

A coefficient that is sent r times at the SNR γ keeps the share 1 / (1 + rγ) of its energy as error, and one that
is not sent keeps all of it.
"""

from functools import lru_cache

import numpy as np
import scipy.fft

from semlink.core.arrays import Array
from semlink.plugins.registry import register
from semlink.schemes.base.codec import ArrayCodec
from semlink.schemes.base.context import Context


@register
class LinearArray(ArrayCodec):
    """An array as amplitudes: a small budget drops its high frequencies, and a large one repeats it."""

    name = "array"
    is_default = own_equaliser = True

    def encode(self, source: Array, context: Context) -> Array:
        values = np.atleast_1d(source).astype(complex if context.size.is_complex else float)
        reals = scipy.fft.dctn(values, norm="ortho").ravel()[_lowest_first(values.shape)].view(float)
        return np.resize(np.append(reals, np.zeros(len(reals) % 2)).view(complex), context.channel_uses or 0)

    def decode(self, symbols: Array, snr: Array, context: Context) -> Array:
        shape, num_reals = context.shape or (1,), context.size.num_values
        reals = _combine(symbols, snr, -(-num_reals // 2)).view(float)[:num_reals]
        ordered = reals.view(complex) if context.size.is_complex else reals
        coefficients = np.empty_like(ordered)
        coefficients[_lowest_first(shape)] = ordered
        return scipy.fft.idctn(coefficients.reshape(shape), norm="ortho").reshape(context.shape)


def _combine(symbols: Array, snr: Array, count: int) -> Array:
    """The LMMSE estimates of `count` symbols that were sent in turn: Σγy / (1 + Σγ) over each one's copies."""
    weights, weighted = np.zeros((2, -(-len(symbols) // count) * count), complex)
    weights[: len(snr)], weighted[: len(snr)] = snr, snr * symbols.astype(complex)
    return weighted.reshape(-1, count).sum(axis=0) / (1 + weights.reshape(-1, count).sum(axis=0))


@lru_cache(maxsize=8)
def _lowest_first(shape: tuple[int, ...]) -> Array:
    """The flat indices of the coefficients, by rising spatial frequency."""
    frequencies = np.ix_(*(np.arange(side) / side for side in shape))
    return np.argsort(sum(frequency**2 for frequency in frequencies), axis=None, kind="stable")
