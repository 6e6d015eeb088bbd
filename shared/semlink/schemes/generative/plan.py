"""The size at which a picture is coded, and its symbols. Neither depends on what the picture shows."""

import math
from typing import Self

from pydantic import Field, model_validator

from semlink.core.config import Config
from semlink.link.csi.state import flat_snr_db
from semlink.schemes.base.context import Context
from semlink.schemes.base.symbols import check_one_burst
from semlink.sources.image.fields import MAX_PICTURE_SIDE

PLACE = 16
"""The pixels along a side of one place in the code."""
LEAST_VALUES, MAX_VALUES = 15.5, 64
"""How many values are sent for a place, of which the latent has 16. Fewer smear the picture, so it is made smaller.

The least is just under 16, so that a picture whose sides were rounded up still goes at its own size at 1/96."""
AMPLE_SNR_DB = 8.0
"""Below it, a place takes more values, so as to keep its capacity."""
SNR_RANGE_DB = (-5.0, 20.0)
"""That of the training. Outside it, the networks are told the nearer end."""


class Layout(Config):
    rows: int = Field(ge=1, le=MAX_PICTURE_SIDE // PLACE, description="Of places.")
    columns: int = Field(ge=1, le=MAX_PICTURE_SIDE // PLACE)
    symbols: int = Field(ge=1)
    snr_db: float = Field(ge=SNR_RANGE_DB[0], le=SNR_RANGE_DB[1], description="What the networks are told.")

    @model_validator(mode="after")
    def _holds_its_symbols(self) -> Self:
        if 2 * self.symbols > MAX_VALUES * self.places:
            raise ValueError("it has more symbols than its code")
        return self

    @property
    def places(self) -> int:
        return self.rows * self.columns

    @property
    def size(self) -> tuple[int, int]:
        """The width and the height, in pixels."""
        return PLACE * self.columns, PLACE * self.rows


def least_values(snr_db: float) -> float:
    capacity, ample = (math.log1p(10 ** (each / 10)) for each in (snr_db, AMPLE_SNR_DB))
    return min(LEAST_VALUES * max(ample / capacity, 1), MAX_VALUES)


def full_size(context: Context) -> tuple[int, int]:
    """The rows and columns of places that are nearest to the picture's own size."""
    return max(round(context.height / PLACE), 1), max(round(context.width / PLACE), 1)


def lay_out(context: Context) -> Layout:
    """The largest size up to the picture's own, in about its shape, at which each place has enough values."""
    rows, columns = full_size(context)
    symbols = min(context.channel_uses or math.inf, rows * columns * MAX_VALUES // 2)
    check_one_burst(symbols, context)
    least, most = SNR_RANGE_DB
    snr_db = min(max(round(flat_snr_db(context.slot_snr_db(int(symbols))), 1), least), most)
    if (places := max(int(2 * symbols / least_values(snr_db)), 1)) < rows * columns:
        rows = min(max(round(math.sqrt(places * rows / columns)), 1), places)
        columns = min(places // rows, columns)
    symbols = min(symbols, rows * columns * MAX_VALUES // 2)
    return Layout(rows=rows, columns=columns, symbols=int(symbols), snr_db=snr_db)
