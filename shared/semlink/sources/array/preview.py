"""A small plot of an array, for a notebook."""

import io

import numpy as np

from semlink.core import notebook
from semlink.core.arrays import Array

MAX_SHOWN = 1024
"""Values along each axis."""


def preview(values: Array, caption: str) -> str:
    """A vector as a line, and else the first matrix as a heat map."""
    from matplotlib.figure import Figure  # slow to import, and needed only here

    shown = np.atleast_1d(values.squeeze())
    notes = ["magnitude"] * np.iscomplexobj(shown) + ["first matrix"] * (shown.ndim > 2)
    shown = shown[(0,) * (shown.ndim - 2)]
    notes += [f"first {MAX_SHOWN:,} along each axis"] * (max(shown.shape) > MAX_SHOWN)
    shown = shown[(slice(MAX_SHOWN),) * shown.ndim]
    shown = np.abs(shown) if np.iscomplexobj(shown) else shown
    figure = Figure((3.6, 2.6), layout="constrained")
    axes = figure.add_subplot()
    if shown.ndim == 1:
        axes.plot(shown, ".-", linewidth=1, markersize=2)
    else:
        figure.colorbar(axes.imshow(shown, aspect="auto", interpolation="nearest"))
    figure.savefig(png := io.BytesIO(), format="png", dpi=100)
    return notebook.figure(png.getvalue(), ", ".join([caption, *notes]))
