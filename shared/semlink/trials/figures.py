"""A matplotlib figure that keeps its style wherever it is saved or shown. Importing this loads matplotlib."""

import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.figure import Figure

STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "semlink",
    "pdf.fonttype": 42,  # TrueType, as publishers refuse Type 3
    "ps.fonttype": 42,
    "text.usetex": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.alpha": 0.3,
    "axes.spines.top": False,
    "axes.spines.right": False,
}
NOTEBOOK_DPI = 150
_drawing = threading.RLock()  # matplotlib's settings belong to the process


@contextmanager
def styled(font_pt: float) -> Iterator[None]:
    with _drawing, matplotlib.rc_context(STYLE | {"font.size": font_pt}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


class StyledFigure(Figure):
    def __init__(self, width_in: float, height_in: float, font_pt: float) -> None:
        super().__init__((width_in, height_in), layout="constrained")
        self._font_pt = font_pt

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with styled(self._font_pt):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        """A notebook shows it, whether or not pyplot has been loaded."""
        self.savefig(buffer := io.BytesIO(), format="png", dpi=NOTEBOOK_DPI)
        return buffer.getvalue()
