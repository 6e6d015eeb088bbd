"""The figures of both papers, and the measurements behind docs/results.md."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from semlink_lab.reproduce import (
    amplifier,
    beyond,
    carrier,
    generative,
    kodak,
    paper_a,
    paper_b,
    plain,
    real_air,
    reference,
    shannon,
    short,
    small,
    speech,
    streams,
    text,
)
from semlink_lab.reproduce.bench import Bench


class Figure(NamedTuple):
    make: Callable[[Bench, str], None]
    needs: Literal["images", "photos", "sentences", "clips"] | None = "images"
    by_default: bool = True
    """It is made when no figure is named."""


FIGURES = {
    "a4": Figure(paper_a.against_snr),
    "a5": Figure(paper_a.against_paths),
    "a6": Figure(paper_a.against_pilots),
    "a7": Figure(paper_a.training, None),
    "a8": Figure(paper_a.allocators_against_snr),
    "a9": Figure(paper_a.allocators_on_bsc),
    "a10": Figure(paper_a.allocators_against_bits),
    "a11": Figure(paper_a.one_allocation),
    "packing": Figure(beyond.packing),
    "importance": Figure(beyond.importance),
    "matching": Figure(beyond.matching),
    "tuned": Figure(beyond.tuned),
    "receiver": Figure(beyond.receiver),
    "pilots": Figure(beyond.pilots),
    "imagenet": Figure(beyond.imagenet),
    "small": Figure(small.against_snr),
    "b2": Figure(paper_b.psnr, "photos"),
    "b3": Figure(paper_b.ms_ssim, "photos"),
    "b4": Figure(paper_b.bit_errors, "photos"),
    "b-table1": Figure(paper_b.overhead, "photos"),
    "carrier": Figure(carrier.quality, "photos"),
    "rivals": Figure(carrier.rivals, "photos"),
    "back-off": Figure(amplifier.against_back_off, "photos"),
    "papr": Figure(amplifier.papr, "photos"),
    "kodak": Figure(kodak.benchmark, "photos", by_default=False),
    "kodak-high": Figure(kodak.high_effort, "photos", by_default=False),
    "kodak-ntscc": Figure(kodak.against_ntscc, "photos", by_default=False),
    "kodak-plain": Figure(plain.against_bpg, "photos", by_default=False),
    "generative": Figure(generative.against_picture, "photos", by_default=False),
    "generative-example": Figure(generative.example, None, by_default=False),
    "motion": Figure(real_air.motion, "photos", by_default=False),
    "interference": Figure(real_air.interference, "photos", by_default=False),
    "kodak-antennas": Figure(streams.pictures, "photos", by_default=False),
    "streams-motion": Figure(streams.motion, "photos", by_default=False),
    "text": Figure(text.against_deepsc, "sentences"),
    "speech": Figure(speech.against_opus, "clips"),
    "shannon": Figure(shannon.gaps, None),
    "streams": Figure(streams.gaps, None),
    "short": Figure(short.against_the_bound, None),
    "reference-curves": Figure(reference.curves, None),
}
