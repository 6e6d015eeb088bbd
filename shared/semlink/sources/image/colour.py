"""Colour spaces that a file states by code points (ITU-T H.273) or by chromaticities, as ICC profiles.

With every colour space in that one form, one conversion to sRGB serves all formats. HDR is refused: viewers
tone-map it each in their own way, so there are no true pixels to score a picture against.
"""

import re
import struct
from collections.abc import Sequence

import numpy as np

from semlink.core.arrays import Array

D65, ILLUMINANT_C = (0.3127, 0.3290), (0.310, 0.316)
SRGB = (*D65, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06)
PRIMARIES = {
    1: SRGB,
    2: SRGB,  # unspecified
    4: (*ILLUMINANT_C, 0.67, 0.33, 0.21, 0.71, 0.14, 0.08),  # NTSC of 1953
    5: (*D65, 0.64, 0.33, 0.29, 0.60, 0.15, 0.06),  # BT.601, 625 lines
    6: (*D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070),  # BT.601, 525 lines
    7: (*D65, 0.630, 0.340, 0.310, 0.595, 0.155, 0.070),  # SMPTE 240M
    9: (*D65, 0.708, 0.292, 0.170, 0.797, 0.131, 0.046),  # BT.2020
    11: (0.314, 0.351, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),  # DCI-P3
    12: (*D65, 0.680, 0.320, 0.265, 0.690, 0.150, 0.060),  # Display P3
}
"""By code point: x and y of white, red, green and blue."""
GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0}
SHOWN_AS_SRGB = (1, 2, 6, 13, 14, 15)
"""The transfer functions of sRGB and of SDR video, which browsers show alike."""
HDR = {16: "PQ", 18: "HLG"}
NARROW_RANGE = (16, 235)
ICC_WHITE = np.array([0.9642, 1.0, 0.8249])
BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])
"""From XYZ to the cone responses in which ICC profiles adapt one white to another."""


def from_code_points(primaries: int, transfer: int, grey: bool, full_range: bool = True) -> bytes | None:
    """The profile of this colour space, or None if it is sRGB."""
    if transfer in HDR:
        raise _hdr_error(HDR[transfer])
    if primaries not in PRIMARIES or transfer not in (*GAMMAS, *SHOWN_AS_SRGB):
        raise ValueError(
            f"its colour space (H.273 primaries {primaries}, transfer {transfer}) is not supported; save it as sRGB"
        )
    if PRIMARIES[primaries] == SRGB and transfer in SHOWN_AS_SRGB and full_range:
        return None
    black, white = (0, 255) if full_range else NARROW_RANGE
    levels = np.clip((np.arange(256) - black) / (white - black), 0, 1)
    return _profile(PRIMARIES[primaries], _light(levels, GAMMAS.get(transfer)), grey)


def from_chromaticities(chromaticities: Sequence[float], gamma: float | None) -> bytes | None:
    """The profile of an RGB space, or None if it has sRGB's primaries or impossible ones."""
    if len(chromaticities) != len(SRGB) or np.allclose(chromaticities, SRGB, atol=0.005):
        return None
    try:
        with np.errstate(all="raise", under="ignore"):
            return _profile(chromaticities, _light(np.linspace(0, 1, 256), gamma), grey=False)
    except (np.linalg.LinAlgError, FloatingPointError, struct.error):
        return None


def refuse_hdr(profile: bytes) -> None:
    """An ICC profile says that it is HDR in its `cicp` tag, or else in its name."""
    if tag := re.search(rb"cicp\0\0\0\0.(.)", profile, re.DOTALL):
        if tag[1][0] in HDR:
            raise _hdr_error(HDR[tag[1][0]])
    elif name := re.search(
        rb"(?:2100|2020)[ _-](PQ|HLG)", profile.replace(b"\0", b"")
    ):  # it may be in UTF-16
        raise _hdr_error(name[1].decode())


def _hdr_error(transfer: str) -> ValueError:
    return ValueError(
        f"its colour space is HDR (BT.2100 {transfer}), which has no one look in sRGB; save it as SDR"
    )


def _light(levels: Array, gamma: float | None) -> Array:
    """Linear light by a power law, or else by sRGB's curve."""
    if gamma:
        return levels**gamma
    return np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)


def _colorants(chromaticities: Sequence[float]) -> Array:
    """The XYZ of red, green and blue, one a row, adapted to the white of ICC profiles."""
    x, y = np.reshape(chromaticities, (4, 2)).T
    points = np.stack([x, y, 1 - x - y])
    white, primaries = points[:, 0] / y[0], points[:, 1:]
    adaptation = np.linalg.inv(BRADFORD) * (BRADFORD @ ICC_WHITE / (BRADFORD @ white)) @ BRADFORD
    return (adaptation @ primaries * np.linalg.solve(primaries, white)).T


def _profile(chromaticities: Sequence[float], light: Array, grey: bool) -> bytes:
    """A display profile of ICC version 2, with a matrix and the linear light of each 8-bit level."""
    curve = struct.pack(">4s4xI", b"curv", len(light)) + np.rint(65535 * light).astype(">u2").tobytes()
    tags = {b"wtpt": b"XYZ \0\0\0\0" + _fixed_point(ICC_WHITE)}
    if grey:
        tags[b"kTRC"] = curve
    else:
        for name, colorant in zip((b"r", b"g", b"b"), _colorants(chromaticities), strict=True):
            tags |= {name + b"XYZ": b"XYZ \0\0\0\0" + _fixed_point(colorant), name + b"TRC": curve}
    table, size = struct.pack(">I", len(tags)), 132 + 12 * len(tags)
    for name, content in tags.items():
        table += struct.pack(">4sII", name, size, len(content))
        size += len(content)
    fields = (
        size,
        0x02100000,
        b"mntr",
        b"GRAY" if grey else b"RGB ",
        b"XYZ ",
        b"acsp",
        _fixed_point(ICC_WHITE),
    )
    return struct.pack(">I4xI4s4s4s12x4s28x12s48x", *fields) + table + b"".join(tags.values())


def _fixed_point(xyz: Array) -> bytes:
    return struct.pack(">3i", *(round(65536 * float(value)) for value in xyz))
