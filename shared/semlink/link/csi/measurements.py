"""A batch's soundings as one float32 table, which is how they stay in rx's state until the data comes.

a row:  the noise | the CFO | its variance | the tap powers | the mean of the two blocks, as I and Q
"""

import numpy as np

from semlink.core.arrays import Array
from semlink.core.blobs import MAX_MAGNITUDE
from semlink.errors import InvalidInputError
from semlink.link.csi.sounding import Sounding
from semlink.phy.batches import TINY
from semlink.phy.paths import Statistics
from semlink.phy.sync import Offset
from semlink.radio.config import RadioConfig

NUM_SCALARS = 3


def write_measurements(sounding: Sounding) -> Array:
    statistics, offset = sounding.statistics, sounding.offset
    mean = sounding.measured.mean(axis=3).reshape(len(statistics.noise), -1).view(np.float32)
    columns = [
        statistics.noise[:, None],
        offset.spacings[:, None],
        offset.variance[:, None],
        statistics.tap_powers,
        mean,
    ]
    return np.concatenate(columns, axis=1, dtype=np.float32).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)


def read_measurements(table: Array, link: RadioConfig) -> Sounding:
    """The inverse of `write_measurements`, with the mean as the one block."""
    size = link.ofdm.size
    noise, spacings, variance = table[:, :NUM_SCALARS].T
    powers, mean = table[:, NUM_SCALARS : NUM_SCALARS + size], table[:, NUM_SCALARS + size :]
    measured = mean.copy().view(np.complex64).reshape(-1, link.num_rx, link.num_tx, 1, size)
    offset = Offset(spacings.astype(float), variance.astype(float))
    return Sounding(measured, Statistics(np.maximum(noise, TINY), powers), offset)


def check_measurements(table: Array, count: int, link: RadioConfig) -> None:
    size = link.ofdm.size
    whole = table.shape == (count, NUM_SCALARS + size + 2 * link.num_rx * link.num_tx * size)
    if not whole or min(table[:, 0].min(), table[:, 2 : NUM_SCALARS + size].min()) < 0:
        raise InvalidInputError("the measurements are not those that rx returned")
