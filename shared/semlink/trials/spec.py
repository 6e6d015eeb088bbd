"""What a user asks of a trial."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, Field, StrictInt, model_validator

from semlink.config import Strict, choice
from semlink.errors import InvalidInputError
from semlink.trials.measures import METRICS

MAX_POINTS = 512
MAX_CURVES = 32
MAX_FRAMES = 10_000_000
DEFAULT_FRAMES = 1000
"""With no data set."""


def _one_line(text: str) -> str:
    return "".join(char if char.isprintable() or char == "\u200d" else " " for char in text).strip()


Name = Annotated[str, Field(max_length=120), AfterValidator(_one_line)]
Value = bool | int | float | Annotated[str, Field(max_length=2000)]
MetricName = Annotated[str, *choice(METRICS)]


class Series(Strict):
    """A variant: its name, and its own fields of /transmit. A null takes a shared or grid field away."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Value | None]

    name: Name | None = None


class Stop(Strict):
    """Ends a point before `frames`, at the end of the first block that meets either condition."""

    errors: int | None = Field(None, ge=1, le=MAX_FRAMES, description="Wrong classes, or else lost frames.")
    width: float | None = Field(None, gt=0, description="The full width of the 95% interval of `metric`.")
    metric: MetricName | None = Field(None, description="By default, the point's first metric.")

    @model_validator(mode="after")
    def _has_condition(self) -> "Stop":
        if self.width is None and (self.errors is None or self.metric is not None):
            raise ValueError("needs errors, or a width and optionally its metric")
        return self


class TrialSpec(Strict):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"fields": {"payload_bits": 1000}, "grid": {"snr_db": [0, 5, 10]}, "frames": 100}]
        }
    )

    name: Name = ""
    dataset: str | None = Field(None, min_length=1, max_length=1000, description="A name from /datasets.")
    fields: dict[str, Value | None] = Field({}, description="Fields of /transmit, and payload_bits.")
    series: list[Series] = Field([], max_length=MAX_CURVES)
    grid: dict[str, Annotated[list[Value], Field(min_length=1, max_length=MAX_POINTS)]] = Field({})
    x: str | None = Field(None, description="The grid field along the plots' axis.")
    frames: StrictInt | None = Field(None, ge=1, le=MAX_FRAMES, description="Transmissions a point, at most.")
    stop: Stop | None = None
    seed: StrictInt | None = Field(None, ge=0, lt=1 << 63)


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise InvalidInputError(f"{path} is not a UTF-8 TOML file: {error}") from error
