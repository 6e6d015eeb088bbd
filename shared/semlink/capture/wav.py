"""I and Q as the left and right channels of a WAV file, as SDR#, SDR++ and SatDump record them."""

import io
import os
import struct
import warnings
from typing import IO, Any

from scipy.io import wavfile

from semlink.errors import InvalidInputError
from semlink.radio.config import MAX_ANTENNAS

SUFFIX = ".wav"


def describe_wav(file: IO[bytes]) -> tuple[dict[str, Any], int]:
    """The SigMF core fields that the file's header stands for, and the byte at which its samples start."""
    size = file.seek(0, io.SEEK_END)
    descriptor = os.dup(file.fileno())  # scipy maps a file into memory only if it opens the file itself
    os.lseek(descriptor, 0, os.SEEK_SET)
    try:
        with warnings.catch_warnings(
            action="ignore", category=wavfile.WavFileWarning
        ):  # a recorder's own chunks
            rate_hz, samples = wavfile.read(descriptor, mmap=True)
    except (ValueError, TypeError, ArithmeticError, UnboundLocalError, struct.error) as error:
        raise InvalidInputError(
            "the WAV file is damaged or cut short, or its samples are not 8, 16 or 32-bit integers, or floats"
        ) from error
    if samples.ndim != 2 or samples.shape[1] not in range(2, 2 * MAX_ANTENNAS + 1, 2) or not samples.size:
        raise InvalidInputError(
            f"a WAV file must hold I and Q in two channels for each of 1 to {MAX_ANTENNAS} antennas"
        )
    part = samples.dtype
    return {
        "core:datatype": f"c{part.kind}{8 * part.itemsize}_{'be' if part.byteorder == '>' else 'le'}",
        "core:sample_rate": rate_hz,
        "core:num_channels": samples.shape[1] // 2,
        "core:trailing_bytes": size - samples.offset - samples.nbytes,
    }, samples.offset
