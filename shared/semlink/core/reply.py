"""The reply of /transmit. A part that does not apply is null."""

import io
from typing import Any, Self

import numpy as np
from PIL import Image
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr

from semlink.core.arrays import Array
from semlink.core.blobs import Blob
from semlink.core.decoded import ClassScore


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


class Picture(BaseModel):
    png_base64: Blob | None
    width: int
    height: int
    psnr_db: float | None = Field(description="Null for a perfect picture.")
    ms_ssim: float | None
    lost: bool = Field(False, description="rx has no picture. This one is plain grey, and is scored as such.")
    mask_png_base64: Blob | None = None
    scaled_from: tuple[int, int] | None = Field(
        None, description="The width and height of a source that was scaled down to max_side."
    )
    _raw: bytes = PrivateAttr(b"")
    _raw_sent: bytes = PrivateAttr(b"")

    def holding(self, pixels: Array, sent: Array) -> Self:
        """Keep both pictures for a trial's metrics, in place of a PNG that it has no time to write."""
        self._raw, self._raw_sent = pixels.tobytes(), sent.tobytes()
        return self

    @property
    def sent_pixels(self) -> Array:
        """The picture that this one is scored against. Only a trial's replies hold it."""
        return np.frombuffer(self._raw_sent, np.uint8).reshape(self.height, self.width, 3)

    @property
    def pixels(self) -> Array:
        """The received picture: uint8 [height, width, 3]."""
        if self.png_base64 is None:
            return np.frombuffer(self._raw, np.uint8).reshape(self.height, self.width, 3)
        return np.array(Image.open(io.BytesIO(self.png_base64), formats=["PNG"]))


class Payload(BaseModel):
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
    estimated_snr_db: float | None = None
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
    channel_uses: int = Field(0, description="Slots that carry data or a header.")
    pilot_uses: int = Field(0, description="Slots that carry pilots, preambles or sounding.")
    samples: int = 0
    feedback_bits: int = Field(0, description="The CSI report and the acknowledgements.")
    bandwidth_ratio: float | None = Field(None, description="channel_uses ÷ (3·height·width), for a picture.")
    bandwidth_ratio_with_pilots: float | None = Field(None, description="The same with pilot_uses added.")


class Probe(BaseModel):
    """A look at the first data burst. Lists over subcarriers are in the FFT's order, DC first."""

    constellation: list[tuple[float, float]] = Field(description="Equalised symbols, as I and Q.")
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


class Recording(BaseModel):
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


class Reply(BaseModel):
    """The result of one transmission. A plug-in's `reply_parts` adds further parts, under their own names."""

    model_config = ConfigDict(extra="allow")

    id: str
    scheme: str
    profile: str
    seed: int | None
    idealised: list[str] = []
    failed: bool = Field(False, description="The class, the picture or the payload was lost.")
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
    timing_ms: dict[str, float] = {}
