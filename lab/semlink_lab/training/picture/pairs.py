"""What each mode makes of a photograph, for its filter to learn from."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from PIL import Image
from rich.progress import track

from semlink.core.randomness import complex_normal
from semlink.link.csi.state import ChannelState
from semlink.link.framing.slots import Observation
from semlink.schemes.picture import digital
from semlink.schemes.picture.analog import AnalogCodec
from semlink.schemes.picture.classes import Classes
from semlink.schemes.picture.layout import AnalogLayout
from semlink.schemes.picture.plain import PlainCodec
from semlink.schemes.picture.plan import FADE_MARGIN_DB, POWER_HEDGE_DB
from semlink.sources.image.codecs import rate
from semlink_lab.training.picture.filters import Pair

LEVELS = (12, 58)
"""Of AV1's quantiser: from about 3 bits a pixel to 0.1."""
BANDWIDTH_RATIOS, PLANNED_SNRS_DB, MISMATCHES_DB = (1 / 32, 1 / 8), (4, 14), (-13, 6)
SHARE_WITHOUT_BASE = 0.15


def digital_pairs(pictures: list[Image.Image]) -> list[Pair]:
    rng, codec, pairs = np.random.default_rng(1), digital.ENCODERS["normal"], []
    finest, coarsest = (sum(codec.contrasts[:level]) for level in LEVELS)
    for picture in track(pictures, "Compressing them"):
        rung = int(rng.integers(finest, coarsest))
        compressed = rate.encode_at(picture, codec, digital.choose_colours(picture, 1), rung, 0)
        arrived = rate.decompress(compressed.stream, codec, picture.size)
        assert arrived is not None
        error = np.broadcast_to(digital.expected_error(digital.coarseness(compressed)), arrived.shape[:2])
        pairs.append(Pair(np.asarray(picture), arrived, error))
    return pairs


def analog_pairs(pictures: list[Image.Image], tables: Mapping[bool, Classes]) -> list[Pair]:
    """Over AWGN, at an SNR that may be far from the planned one."""
    rng, pairs = np.random.default_rng(2), []
    for picture in track(pictures, "Sending them in analog"):
        pixels, planned = np.asarray(picture), rng.uniform(*PLANNED_SNRS_DB)
        num_uses = int(pixels.size * np.exp(rng.uniform(*np.log(BANDWIDTH_RATIOS))))
        layout = AnalogLayout.of(
            picture.height, picture.width, num_uses, planned - POWER_HEDGE_DB, planned - FADE_MARGIN_DB
        )
        if rng.random() < SHARE_WITHOUT_BASE:
            layout = replace(layout, base_bytes=0)
        plain = PlainCodec(picture.height, picture.width, num_uses, layout.snr)
        codec = AnalogCodec(tables, layout) if layout.digital_uses else plain
        snr = 10 ** ((planned + rng.uniform(*MISMATCHES_DB)) / 10)
        symbols = codec.encode(picture) + complex_normal(rng, (num_uses,), 1 / snr)
        state = ChannelState(np.arange(1), np.zeros(1))
        arrived, error = codec.decode(Observation(symbols, np.full(num_uses, snr, np.float32), state))
        pairs.append(Pair(pixels, arrived.astype(np.float16), error.astype(np.float16)))
    return pairs
