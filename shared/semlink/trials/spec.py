"""What a user asks of a trial."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, StrictInt, model_validator

from semlink.core.config import Strict
from semlink.session import measuring

MAX_POINTS = 512
MAX_CURVES = 32
MAX_NAME_LENGTH = 120
MAX_TRANSMISSIONS = 10_000_000
DEFAULT_TRANSMISSIONS = 1000
"""With no data set."""


def one_line(text: str) -> str:
    return "".join(char if char.isprintable() or char == "\u200d" else " " for char in text).strip()


def _whole(value: Any) -> Any:
    """JSON has one kind of number, so 8.0 is 8. Past 2⁵³ a float no longer says which integer was meant."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) <= 1 << 53 else value


def _registered(name: str) -> str:
    return kind.name if (kind := measuring.find(name)) else name


Name = Annotated[str, Field(max_length=MAX_NAME_LENGTH), AfterValidator(one_line)]
Value = bool | int | float | Annotated[str, Field(max_length=2000)]
MetricName = Annotated[str, Field(max_length=64), AfterValidator(_registered)]
"""In any letter case. Whether a trial has that metric is checked with the trial."""
Count = Annotated[StrictInt, BeforeValidator(_whole)]


class Series(Strict):
    """A variant: its name, and its own fields of /transmit. A null takes a shared or grid field away."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, Value | None]

    name: Name | None = None


class Stop(Strict):
    """Ends a point before `frames`, at the end of the first block that meets either condition."""

    errors: int | None = Field(
        None, ge=1, le=MAX_TRANSMISSIONS, description="Wrong classes, or else failures."
    )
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
    defaults: dict[str, Value] = Field(
        {}, description="Fields for each point that lacks them, if its channel honours them."
    )
    series: list[Series] = Field([], max_length=MAX_CURVES)
    grid: dict[str, Annotated[list[Value], Field(min_length=1, max_length=MAX_POINTS)]] = Field({})
    x: str | None = Field(None, description="The grid field along the plots' axis.")
    frames: Count | None = Field(
        None, ge=1, le=MAX_TRANSMISSIONS, description="Transmissions a point, at most."
    )
    stop: Stop | None = None
    seed: Count | None = Field(None, ge=0, lt=1 << 63)
    keep: Literal["received"] | None = Field(None, description="Keep what arrived, and its source, as files.")
