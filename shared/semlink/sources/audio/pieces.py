"""Cutting a long clip at its pauses, for the metrics that take only so many seconds."""

from collections.abc import Iterator

import numpy as np

from semlink.core.arrays import Array

PAUSE_S = 0.1
SILENT_DB = -40
"""A piece whose peak is this far below the clip's holds no speech."""


def spoken_pieces(clip: Array, sample_rate_hz: int, max_duration_s: float) -> list[slice]:
    """Pieces of up to this duration that cover the clip, but for any that are silent."""
    pieces = list(_cut(clip, round(PAUSE_S * sample_rate_hz), int(max_duration_s * sample_rate_hz)))
    peaks = np.array([np.abs(clip[piece]).max() for piece in pieces])
    return [pieces[index] for index in np.flatnonzero(peaks > peaks.max() * 10 ** (SILENT_DB / 20))]


def _cut(clip: Array, pause: int, longest: int) -> Iterator[slice]:
    """Each piece ends at the quietest moment of its second half, and leaves the last a quarter of `longest`."""
    start = 0
    while len(clip) - start > longest:
        earliest, latest = start + longest // 2, min(start + longest, len(clip) - longest // 4)
        moments = clip[earliest : latest - (latest - earliest) % pause].reshape(-1, pause)
        stop = earliest + int(np.square(moments).sum(axis=1).argmin()) * pause + pause // 2
        yield slice(start, stop)
        start = stop
    yield slice(start, len(clip))
