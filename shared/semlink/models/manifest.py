"""`bundle.json`: what `scheme=jscc` must know of a learned codec besides its graphs."""

from typing import Literal, Self

from pydantic import BaseModel, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from semlink.legacy.bundles import upgrade_manifest

SAME_RATIO = 0.999
"""A ratio within this factor of the whole latent's is that ratio, rounded."""


class Manifest(BaseModel, frozen=True, allow_inf_nan=False):
    """The latent's layout, and how pictures are padded and tiled. Lengths are in pixels."""

    format_version: Literal[1, 2] = 2
    description: str = ""
    channels: PositiveInt
    parts: Literal[1, 2]
    """2 for a complex latent."""
    stride: PositiveInt
    """The side of the square that one place in the latent stands for."""
    multiple: PositiveInt
    """A picture's sides are padded to a multiple of this, and to at least `min_side`."""
    min_side: PositiveInt
    tile: PositiveInt
    margin: NonNegativeInt
    """A large picture is coded in tiles, each with this much of its surroundings."""
    chooses_channels: bool = False
    """The encoder's scores say which channels to send. Otherwise the first ones go."""
    bandwidth_ratio: PositiveFloat | None = None
    """The budget of a request that names none. Without one, the whole latent goes."""
    min_bandwidth_ratio: PositiveFloat | None = None
    """The least ratio to which the model was trained to be cut. Without one, it is never cut."""
    symbol_energy: PositiveFloat | None = None
    """The mean energy of the whole latent's complex symbols, if the encoder makes it the same for every picture."""
    sha256: dict[str, str] = {}
    """Each graph's hash, by its file's name."""

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.multiple % self.stride or any(
            n % self.multiple for n in (self.min_side, self.tile, self.margin)
        ):
            raise ValueError("its lengths are not whole multiples of its stride")
        return self

    def padded(self, side: int) -> int:
        return max(self.min_side, -(-side // self.multiple) * self.multiple)

    def latent_shape(self, height: int, width: int) -> tuple[int, int, int, int]:
        return (
            self.channels,
            self.padded(height) // self.stride,
            self.padded(width) // self.stride,
            self.parts,
        )

    def cuts(self, ratio: float) -> bool:
        """Whether this bandwidth ratio is less than the whole latent's."""
        return ratio < SAME_RATIO * self.channels * self.channel_ratio

    @property
    def channel_ratio(self) -> float:
        """The bandwidth ratio of one of the latent's channels."""
        return self.parts / (2 * 3 * self.stride**2)


def read_manifest(text: bytes) -> Manifest:
    """Of any version."""
    manifest = Manifest.model_validate_json(text)
    return Manifest(**upgrade_manifest(manifest.model_dump())) if manifest.format_version == 1 else manifest
