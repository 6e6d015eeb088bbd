"""A picture's part of the link configuration."""

from pydantic import Field

from semlink.core.config import BundleName, Config, Strict

MAX_PICTURE_SIDE = 8192


class Content(Config):
    """What is taken from a picture. Each scheme says which of these it honours."""

    task: BundleName | None = Field(None, description="The classifier that rx runs; GET /tasks lists them.")
    max_side: int | None = Field(
        None, ge=1, le=MAX_PICTURE_SIDE, description="A larger picture is scaled down, keeping its shape."
    )


class PictureSize(Strict):
    height: int
    width: int

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.height, self.width, 3

    @property
    def num_values(self) -> int:
        return 3 * self.height * self.width

    def __str__(self) -> str:
        return f"{self.width}×{self.height}"
