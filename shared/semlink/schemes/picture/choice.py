"""tx's choices by content. It has the source, so it simulates each way of sending it, and scores the result."""

import numpy as np
from PIL import Image

from semlink.core.arrays import Array
from semlink.core.memo import Remembered
from semlink.link.csi.state import ChannelState
from semlink.link.framing.slots import Observation
from semlink.schemes.picture import analog, digital
from semlink.schemes.picture.coded import CodedCodec
from semlink.schemes.picture.config import PictureConfig
from semlink.schemes.picture.plain import PlainCodec
from semlink.schemes.picture.plan import AnalogPlan, Codec
from semlink.schemes.picture.values import Estimate

MISMATCH_DB, FADE_CHANCE = 6.0, 0.4
"""Without fresh CSI, the SNR is taken to be so much below the planned one with this chance, or else as much above."""
PLAIN_MARGIN_DB = 1.0
"""The simulation has no error of channel estimation, which costs the plain spectrum more than a base's residual."""
NUM_DRAWS, DRAW_DEVIATIONS = 8, 2.0
"""An analog picture varies with the noise, so it is judged by this many deviations below the mean of its draws."""
LEAST_MARGIN_DB = 1.6
"""And by at least this far below. It is twice the deviation on the real link, for training photos of 32×32."""
FILTER_HARMS_DB = 45.0
"""rx's filter can cost a picture of a higher PSNR tens of dB. Below, it does too little to be worth tx's time."""
SEED = 0
"""Of the simulated noise. It is fixed, so that a sweep makes each choice once."""


@Remembered
def best_codec(picture: Image.Image, plan: AnalogPlan, num_uses: int, config: PictureConfig) -> int:
    """The position among the plan's codecs of the one with the best expected PSNR for this picture."""
    codecs = plan.codecs(picture.height, picture.width, num_uses, config)
    if len(codecs) == 1:
        return 0
    snrs_db = [plan.planned_snr_db + sign * MISMATCH_DB * plan.spread for sign in (-1, 1)]

    def expected_db(codec: Codec) -> float:
        if isinstance(codec, CodedCodec):
            (low_db,) = _scores_db(picture, codec.fallback, snrs_db[:1], config.filter)
            high_db = digital.quality_db(
                picture, config.filter, digital.baseline_file(picture, codec.mcs.num_bytes)
            )
        else:
            low_db, high_db = _scores_db(picture, codec, snrs_db, config.filter)
        margin_db = PLAIN_MARGIN_DB * isinstance(codec, PlainCodec)
        return FADE_CHANCE * low_db + (1 - FADE_CHANCE) * high_db - margin_db

    return int(np.argmax(list(map(expected_db, codecs))))


def assured_db(picture: Image.Image, codec: Codec, snr_db: Array, error_db: float, filter_size: str) -> float:
    """The PSNR that an analog codec seldom falls below, on slots whose SNRs share an error of this deviation."""
    rng, symbols, scores, filter_gain_db = np.random.default_rng(SEED), codec.encode(picture), [], 0.0
    for draw in range(NUM_DRAWS):
        estimate = _simulate(codec, symbols, snr_db + rng.normal(0, error_db), rng)
        scores.append(digital.score_db(picture, estimate.pixels))
        if not draw:  # the filter takes most of rx's time, and gains about the same on every draw
            filter_gain_db = digital.score_db(picture, analog.restore(estimate, filter_size)) - scores[0]
    margin_db = max(DRAW_DEVIATIONS * float(np.std(scores, ddof=1)), LEAST_MARGIN_DB)
    return float(np.mean(scores)) + filter_gain_db - margin_db


def _scores_db(picture: Image.Image, codec: Codec, snrs_db: list[float], filter_size: str) -> list[float]:
    """The PSNR over a flat channel of each SNR. rx's filter counts only above `FILTER_HARMS_DB`."""
    rng, symbols = np.random.default_rng(SEED), codec.encode(picture)
    estimates = (_simulate(codec, symbols, np.full(len(symbols), snr_db), rng) for snr_db in snrs_db)

    def score_db(estimate: Estimate) -> float:
        unfiltered_db = digital.score_db(picture, estimate.pixels)
        if unfiltered_db <= FILTER_HARMS_DB:
            return unfiltered_db
        return digital.score_db(picture, analog.restore(estimate, filter_size))

    return list(map(score_db, estimates))


def _simulate(codec: Codec, symbols: Array, snr_db: Array, rng: np.random.Generator) -> Estimate:
    snr = (10 ** (snr_db / 10)).astype(np.float32)
    noise = rng.standard_normal(2 * len(symbols), np.float32).view(np.complex64) / np.sqrt(2 * snr)
    return codec.decode(Observation(symbols + noise, snr, ChannelState(np.arange(1), snr_db[:1])))
