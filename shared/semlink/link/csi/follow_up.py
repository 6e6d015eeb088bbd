"""Soundings that follow the first, each after a silence to which rx listens."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Annotated

from pydantic import Field

from semlink.core.arrays import Array
from semlink.core.blobs import shaped_array
from semlink.core.config import Record
from semlink.errors import InvalidInputError
from semlink.link.csi.measurements import check_measurements
from semlink.link.csi.sounding import SOUNDING_BLOCKS
from semlink.radio.config import RadioConfig

MAX_SOUNDINGS = 8
MAX_SILENT_SAMPLES = 1 << 19
SampleCount = Annotated[int, Field(ge=0, lt=1 << 50)]


@dataclass(frozen=True, eq=False)
class FollowUp(Record):
    """The timetable of a batch's further soundings, and of the data after them. Both ends could time all of it.

    Times are in samples, but for `gaps`.
    """

    gaps: Annotated[list[Annotated[int, Field(ge=1)]], Field(min_length=1, max_length=MAX_SOUNDINGS)]
    """The OFDM symbols of silence before each sounding."""
    earlier: Annotated[Array, *shaped_array("item, sounding, value", "float32")]
    """rx's own measurements so far."""
    ages: Annotated[list[SampleCount], Field(min_length=1, max_length=MAX_SOUNDINGS)]
    """How long before the first silence each of those began."""
    is_survey: bool
    """rx is to measure motion and interference. Otherwise it only checks one sounding for signs of them."""
    pause: SampleCount
    """From the last sounding's end to the data."""
    duration: Annotated[SampleCount, Field(ge=1)]
    """The data's air time."""
    burst: Annotated[SampleCount, Field(ge=1)]
    """That of its longest burst."""
    may_retry: bool
    """HARQ will make up for a report that is a little too good."""
    is_last: bool = False
    """Of a check: tx can afford no survey, so rx is to forecast any motion from what it has."""

    def starts(self, link: RadioConfig) -> list[int]:
        """When each new sounding begins, from the start of the first silence."""
        length = SOUNDING_BLOCKS * link.block_samples
        return [
            end - length for end in accumulate(gap * link.ofdm.symbol_samples + length for gap in self.gaps)
        ]

    def silent_samples(self, link: RadioConfig) -> int:
        return sum(self.gaps) * link.ofdm.symbol_samples

    def check(self, count: int, link: RadioConfig) -> None:
        """Refuse one from outside this process that does not fit so many items on this link."""
        if link.medium == "bits" or self.silent_samples(link) > MAX_SILENT_SAMPLES:
            raise InvalidInputError(f"rx listens to a waveform, for at most {MAX_SILENT_SAMPLES:,} samples")
        if self.earlier.shape[1] != len(self.ages) or (len(self.gaps) > 1 and not self.is_survey):
            raise InvalidInputError(
                "a follow-up needs an age for each earlier sounding; a check has one sounding"
            )
        check_measurements(self.earlier.reshape(-1, self.earlier.shape[2]), count * len(self.ages), link)
