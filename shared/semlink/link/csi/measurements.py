"""A batch's soundings as one float32 table, which is how they stay in rx's state until the data comes.

a row:  the noise | the CFO | its variance | the count | the tap powers | the mean of the blocks, as I and Q
and, if any item has met interference:  the floor | the pulses' share, power and length | the excess
"""

import numpy as np

from semlink.core.arrays import Array
from semlink.core.blobs import MAX_MAGNITUDE
from semlink.errors import InvalidInputError
from semlink.link.csi.sounding import SOUNDING_BLOCKS, Interference, Sounding
from semlink.phy.batches import TINY
from semlink.phy.blanking import Pulses
from semlink.phy.paths import Statistics
from semlink.phy.sync import Offset
from semlink.radio.config import RadioConfig

NUM_SCALARS = 4
NUM_INTERFERENCE_SCALARS = 1 + len(Pulses._fields)
LEAST_COUNT = 1e-3


def write_measurements(sounding: Sounding, found: Interference | None = None) -> Array:
    """`found` is for a batch of one."""
    statistics, offset = sounding.statistics, sounding.offset
    mean = sounding.mean.reshape(len(statistics.noise), -1).view(np.float32)
    scalars = statistics.noise, offset.spacings, offset.variance, sounding.count
    columns = [*(values[:, None] for values in scalars), statistics.tap_powers, mean]
    if found and (found.pulses or found.excess.any()):
        columns += [np.array([[found.floor, *(found.pulses or (0, 0, 0))]]), found.excess[None]]
    return np.concatenate(columns, axis=1, dtype=np.float32).clip(-MAX_MAGNITUDE, MAX_MAGNITUDE)


def is_thin(row: Array) -> bool:
    """Whether it is worth less than one whole sounding, so that a burst with a preamble does better without it."""
    return bool(row[NUM_SCALARS - 1] < SOUNDING_BLOCKS)


def stacked(rows: list[Array]) -> Array:
    """One table of rows that may differ in whether they hold interference."""
    if len(set(map(len, rows))) == 1:
        return np.array(rows)
    table = np.zeros((len(rows), max(map(len, rows))), np.float32)
    for target, row in zip(table, rows, strict=True):
        target[: len(row)] = row
    return table


def with_row(table: Array, item: int, row: Array) -> Array:
    """The table with one item's row replaced. It may be changed in place."""
    if len(row) > table.shape[1]:
        table = np.pad(table, [(0, 0), (0, len(row) - table.shape[1])])
    table[item] = np.pad(row, (0, table.shape[1] - len(row)))
    return table


def read_measurements(table: Array, link: RadioConfig) -> Sounding:
    """The inverse of `write_measurements`, with the mean as the one block."""
    size = link.ofdm.size
    noise, spacings, variance, count = table[:, :NUM_SCALARS].T
    powers, mean = table[:, NUM_SCALARS : NUM_SCALARS + size], table[:, NUM_SCALARS + size : _width(link)]
    measured = mean.copy().view(np.complex64).reshape(-1, link.num_rx, link.num_tx, 1, size)
    offset = Offset(spacings.astype(float), variance.astype(float))
    return Sounding(measured, Statistics(np.maximum(noise, TINY), powers), offset, count.clip(LEAST_COUNT))


def read_interference(table: Array, link: RadioConfig) -> dict[int, Interference]:
    """By item, for those that have met any."""
    found, rest = {}, table[:, _width(link) :]
    for item in np.flatnonzero(rest.any(axis=1)).tolist():
        floor, share, pulse, length = rest[item, :NUM_INTERFERENCE_SCALARS].tolist()
        pulses = Pulses(share, pulse, max(length, 1)) if 0 < share < 1 else None
        found[item] = Interference(rest[item, NUM_INTERFERENCE_SCALARS:], floor + TINY, pulses)
    return found


def check_measurements(table: Array, count: int, link: RadioConfig) -> None:
    size, width = link.ofdm.size, _width(link)
    whole = table.shape in ((count, width), (count, width + NUM_INTERFERENCE_SCALARS + size))
    powers = table[:, :1], table[:, 2 : NUM_SCALARS + size], table[:, width:]
    if not whole or min(values.min(initial=0) for values in powers) < 0:
        raise InvalidInputError("the measurements are not those that rx returned")


def _width(link: RadioConfig) -> int:
    """Of a row without interference."""
    return NUM_SCALARS + link.ofdm.size * (1 + 2 * link.num_rx * link.num_tx)
