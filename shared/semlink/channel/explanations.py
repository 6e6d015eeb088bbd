"""What each channel is, in words. A standard profile's figures are worked out from its table."""

from dataclasses import dataclass

import numpy as np

from semlink.channel.profiles import STANDARD


@dataclass(frozen=True)
class Explanation:
    title: str
    """A few words, to stand beside the name in a menu."""
    summary: str


MODELS = {
    "ideal": Explanation("no noise or fading", "The samples arrive as they were sent, but for impairments."),
    "awgn": Explanation("noise alone", "Additive white Gaussian noise, with no fading."),
    "rayleigh": Explanation("flat fading", "One complex Gaussian gain for the whole band, and noise."),
    "rician": Explanation(
        "flat, line of sight",
        "A flat fade with a line of sight, and noise. The K factor is the direct power over the scattered.",
    ),
    "multipath": Explanation("equal paths", "Rayleigh paths of equal power, one sample apart, and noise."),
    "bsc": Explanation(
        "bit flips",
        "A binary symmetric channel: no waveform, and each bit flips with the crossover probability.",
    ),
    "custom": Explanation(
        "your own paths", "Each path is delay_us:power_db, or delay_us:power_db:K, in taps."
    ),
    "external": Explanation(
        "GNU Radio or a radio",
        "The samples go over ZeroMQ through your own flowgraph, which must be running.",
    ),
}
SCENES = {
    name: scene
    for scene, names in {
        "flat land, few trees": ("sui1", "sui2"),
        "mixed terrain": ("sui3", "sui4"),
        "hills, dense trees": ("sui5", "sui6"),
        "5G, no line of sight": ("tdl-a", "tdl-b", "tdl-c"),
        "LTE, pedestrian": ("epa",),
        "LTE, vehicular": ("eva",),
        "LTE, typical urban": ("etu",),
    }.items()
    for name in names
}
"""What each standard profile stands for."""


def explain_channel(name: str) -> Explanation:
    if name not in STANDARD:
        return MODELS[name]
    table = STANDARD[name]
    delays, powers_db, k_factors = np.array(table["paths"]).T
    paths = f"{len(delays)} Rayleigh paths"
    if k_factors.any():
        paths = f"{len(delays)} paths, one with a line of sight (K = {k_factors.max():g})"
    spread = "delay_spread_ns"
    if table["unit"] == "us":
        spread = f"{np.sqrt(np.cov(delays, aweights=10 ** (powers_db / 10), ddof=0)):.2g} µs"
    summary = f"{name.upper()} of {table['source']}: {paths}. The RMS delay spread is {spread}."
    return Explanation(SCENES.get(name, table["source"]), summary)
