"""The reply of /transmit. A part that does not apply is null."""

import io
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from semlink.core import notebook
from semlink.core.arrays import Array
from semlink.core.blobs import Blob
from semlink.core.decoded import ClassScore
from semlink.core.summary import MAX_SHOWN_BYTES, as_text, lines_of, main_metrics
from semlink.escapes import escape_controls


class _WithFiles(BaseModel):
    def __repr_args__(self) -> Iterator[tuple[str | None, Any]]:
        """A file shows as its length."""
        for name, value in super().__repr_args__():
            is_long = isinstance(value, bytes) and len(value) > MAX_SHOWN_BYTES
            yield name, f"<{len(value):,} bytes>" if is_long else value


class Prediction(BaseModel):
    label: str | None = Field(description="Null if the frame was lost.")
    probability: float | None
    top: list[ClassScore]
    clean_label: str | None = Field(description="The class that the source has with no channel.")
    true_label: str | None = Field(
        None, exclude=True, description="Known only in a trial of labelled images."
    )


class Features(BaseModel):
    distortion: float = Field(description="Paper A's Eq. 14, on standardised features.")
    importance: list[float]
    allocation: list[int] | None


class ReplyPart(_WithFiles):
    """The base of a kind of source's part of the reply."""

    suffix: ClassVar[str] = ""
    """Of the file that `file` gives."""

    lost: bool = Field(False, description="Nothing arrived. This is a plain guess, and is scored as such.")
    compared: SkipJsonSchema[Any] = Field(None, exclude=True, repr=False)
    """What was sent and what stands for it at rx, for the metrics. Only a trial's replies keep the pair."""

    def file(self) -> bytes | None:
        """What arrived, for `semlink send --output`."""
        return None

    def summary(self) -> str:
        """A few words for the terminal."""
        return "lost" if self.lost else "arrived"

    def _repr_html_(self) -> str | None:
        """What arrived, for a notebook. With None, the reply shows only the summary. It must escape its text."""
        return None


class Picture(ReplyPart):
    suffix = ".png"

    png_base64: Blob | None
    width: int
    height: int
    psnr_db: float | None = Field(description="Null for a perfect picture.")
    ms_ssim: float | None
    mask_png_base64: Blob | None = None
    scaled_from: tuple[int, int] | None = Field(
        None, description="The width and height of a source that was scaled down to max_side."
    )

    @property
    def pixels(self) -> Array:
        """The received picture: uint8 [height, width, 3]. A lost one is plain grey."""
        if self.png_base64 is None:
            return self.compared[1]
        return np.array(Image.open(io.BytesIO(self.png_base64), formats=["PNG"]))

    def file(self) -> bytes | None:
        return self.png_base64

    def summary(self) -> str:
        return f"{self.width}×{self.height}" + (f", PSNR {self.psnr_db:.1f} dB" if self.psnr_db else "")

    def _repr_html_(self) -> str | None:
        files = {
            "Lost, and scored as grey" if self.lost else "Received": self.png_base64,
            "Mask (black is masked)": self.mask_png_base64,
        }
        return "".join(notebook.figure(png, caption) for caption, png in files.items() if png) or None


class Payload(_WithFiles):
    ok: bool = Field(description="rx's own verdict, by a CRC-32 over the whole payload.")
    num_bits: int
    base64: Blob | None = Field(description="The bits, packed most significant first; null unless ok.")
    bit_errors: int | None


class CarrierReport(BaseModel):
    capacity_bits: int = Field(description="The longest payload that the picture's own patches hold.")
    padded_to: tuple[int, int] | None = Field(
        description="If the picture is too small for the payload: the mask's width and height, with empty patches."
    )


class LinkReport(BaseModel):
    modulation: str | None = None
    code: str | None = None
    num_streams: int = Field(1, description="The most symbols in one channel use.")
    estimated_snr_db: float | None = None
    estimated_doppler_hz: float | None = Field(
        None, description="From soundings spaced in time. Null if none were sent, or they showed no motion."
    )
    raw_ber: float | None = Field(None, description="Before decoding, headers left out.")
    raw_bits: int = Field(0, description="The number of bits that raw_ber is taken over.")
    estimation_mse: float | None = Field(
        None, description="Of the channel estimate, in the first data symbol."
    )
    papr_db: float | None = Field(
        None, description="The data bursts' peak power over their mean, before any amplifier."
    )
    evm_db: float | None = Field(
        None, description="The equalised slots' squared error over their energy as sent."
    )
    retransmissions: int = Field(0, description="Packets sent again.")


class Cost(BaseModel):
    source_bits: int = 0
    side_bits: int = Field(0, description="Headers, CRCs, and whatever else describes the source bits.")
    coded_bits: int = Field(0, description="Every bit on the air, with padding and retransmissions.")
    channel_uses: int = Field(
        0, description="Slots of time and frequency that carry data or a header, on however many streams."
    )
    pilot_uses: int = Field(0, description="Slots that carry pilots, preambles or sounding.")
    total_uses: int = Field(0, description="channel_uses and pilot_uses together.")
    samples: int = 0
    duration_ms: float | None = Field(
        None, description="From the first sounding to the last feedback, with every wait."
    )
    feedback_bits: int = Field(0, description="The CSI report and the acknowledgements.")
    bandwidth_ratio: float | None = Field(
        None,
        description="channel_uses, or with count_pilots total_uses, ÷ the source's real values, 3·height·width.",
    )
    bandwidth_ratio_with_pilots: float | None = Field(None, description="total_uses ÷ the same.")


class Probe(BaseModel):
    """A look at the first data burst. Lists over subcarriers are in the FFT's order, DC first."""

    constellation: list[tuple[float, float]] = Field(description="Equalised symbols, as I and Q.")
    stream_constellations: list[list[tuple[float, float]]] = Field(
        description="The same for each stream by itself. With CSI, the strongest comes first."
    )
    gain_db: list[float] = Field(description="The true power gain of each subcarrier.")
    estimated_gain_db: list[float]
    slot: list[int] = Field(description="The first slot that each subcarrier carries; −1 a pilot, −2 empty.")
    spectrum_db: list[float] = Field(
        description="The power on each subcarrier as tx sent it; energy 1 is 0 dB."
    )
    received_spectrum_db: list[float] = Field(
        description="The same as it reached rx, with impairments and noise."
    )
    symbol_papr_db: list[float] = Field(
        description="Of each data symbol from each antenna, oversampled four times."
    )


class Recording(_WithFiles):
    """A SigMF recording: the contents of its .sigmf-meta and .sigmf-data files."""

    meta: dict[str, Any]
    data_base64: Blob


class Recordings(BaseModel):
    sent: Recording
    received: Recording


class CaptureReport(BaseModel):
    """What /receive found. All is null if it found nothing. Of several bursts, the longest is measured."""

    start_sample: int | None = Field(
        None, description="Where the first burst's marker starts in the file, on the strongest path."
    )
    snr_db: float | None = Field(
        None, description="A slot's mean, with all that disturbs it counted as noise."
    )
    evm_db: float | None = Field(None, description="Of the equalised slots, judged from the known symbols.")
    cfo_hz: float | None = Field(None, description="How far above its expected frequency the signal lies.")
    cfo_spacings: float | None = None
    clock_offset_ppm: float | None = Field(
        None,
        description="How much faster the capture's clock ran; 0 if that does not stand out from the noise.",
    )
    iq_swapped: bool | None = None
    num_bursts: int = 0
    missing_samples: int = Field(0, description="Of those bursts, past the capture's end or in a gap.")


class SessionReport(BaseModel):
    message: int = Field(description="How many messages went before this one.")
    start_ms: float = Field(description="When it began, since the session did.")
    end_ms: float = Field(description="When the feedback on its last burst was in.")
    token: str = Field(description="Send it as `session` with the next message.")


class Reply(BaseModel):
    """The result of one transmission. Other kinds of source, and `reply_parts`, add parts under their own names."""

    model_config = ConfigDict(extra="allow")

    id: str
    scheme: str
    profile: str
    seed: int | None
    idealised: list[str] = []
    failed: bool = Field(False, description="The source, its class or the payload was lost.")
    reason: str | None = Field(None, description="Why it failed, in words.")
    prediction: Prediction | None = None
    features: Features | None = None
    image: Picture | None = None
    payload: Payload | None = None
    carrier: CarrierReport | None = None
    link: LinkReport = LinkReport()
    cost: Cost | None = None
    metrics: dict[str, float] = Field({}, description="Every metric that applies, by name.")
    probe: Probe | None = None
    recordings: Recordings | None = None
    capture: CaptureReport | None = None
    session: SessionReport | None = None
    timing_ms: dict[str, float] = {}

    def _source_parts(self) -> dict[str, ReplyPart]:
        return {name: part for name, part in self if isinstance(part, ReplyPart)}

    def __repr__(self) -> str:
        """One line, so that a list of replies stays short."""
        lines = lines_of(self, parts := self._source_parts())
        facts = [f"{name} {lines[name]}" for name in ("class", *parts, "payload") if name in lines]
        facts += [f"{self.cost.channel_uses:,} channel uses"] if self.cost else []
        return escape_controls(
            f"<Reply of {' | '.join([lines['scheme'], *facts, *['failed'] * self.failed])}>"
        )

    def __str__(self) -> str:
        return as_text(lines_of(self, self._source_parts()))

    def _repr_html_(self) -> str:
        parts = self._source_parts()
        shown = notebook.block(*filter(None, (part._repr_html_() for part in parts.values())))
        return notebook.block(
            shown, notebook.table(lines_of(self, parts)), notebook.table(main_metrics(self))
        )

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
