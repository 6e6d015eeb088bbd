"""From a capture's files to the baseband signals in which its transmission may lie."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from pathlib import PurePath
from typing import Any

from pydantic import Field

from semlink.capture import wav
from semlink.capture.baseband import MAX_OVERSAMPLING, Baseband
from semlink.capture.bursts import find_bursts
from semlink.capture.dataset import Metadata, SigmfDataset, read_json, read_metadata
from semlink.capture.files import RAW_TYPES, CaptureFiles
from semlink.capture.recordings import Sent, read_extension
from semlink.core.config import Config
from semlink.errors import InvalidInputError
from semlink.radio.numerology import PRESETS

RATE_TOLERANCE = 0.01
"""A radio may round the sample rate that it was asked for, by up to this share."""
BLIND_CARRIERS = 4
"""How many centre frequencies are tried where no segment shows a burst, as when the radio was retuned in a marker."""


class CaptureFields(Config):
    """What a capture's metadata may not say."""

    sample_rate_hz: float | None = Field(
        None, gt=0, description="The capture's, in place of core:sample_rate."
    )
    offset_hz: float = Field(
        0, description="How far above the capture's centre frequency the transmission lies."
    )


def open_capture(files: CaptureFiles, fields: CaptureFields) -> tuple[Sent, Iterator[Baseband]]:
    """What was sent, and the baseband for each sample rate and carrier that it may have, likeliest first."""
    if files.data is None or not (files.meta or files.sent):
        raise InvalidInputError("a recording is an archive, or data with meta, sent or both")
    told = read_json(files.sent, "sent") if files.sent else None
    meta = read_json(files.meta, "meta") if files.meta else _for_raw_samples(told or {})
    sent, original = read_extension(told or meta), told and read_metadata(told)
    info, first_byte, rate_name = meta["global"], 0, "core:sample_rate"
    suffix = "" if "core:dataset" in info else PurePath(files.data_name).suffix.lower()
    if suffix == wav.SUFFIX:
        core, first_byte = wav.describe_wav(files.data)
        info |= core
        rate_name = "the WAV file's sample rate, or sample_rate_hz in its place,"
    elif (kind := RAW_TYPES.get(suffix)) and not str(info.get("core:datatype")).startswith(kind[:4]):
        info["core:datatype"] = kind
    metadata = read_metadata(meta)
    dataset = SigmfDataset(files.data, metadata, first_byte)
    declared_hz = fields.sample_rate_hz or metadata.info.sample_rate
    # Version 1 did not keep the rate at which it was sent. Nearly always that was the default.
    sent_hz = (
        sent.sample_rate or (original and original.info.sample_rate) or PRESETS["paper-a"].sample_rate_hz
    )
    rate_hz, ofdm = declared_hz or sent_hz, sent.link.ofdm
    if abs(fields.offset_hz) > rate_hz / 2:
        raise InvalidInputError(f"offset_hz must lie within the capture's band, ±{rate_hz / 2:g}")
    least_hz = (1 - RATE_TOLERANCE) * sent_hz * len(ofdm.used) / ofdm.size
    usable = least_hz <= rate_hz <= MAX_OVERSAMPLING * sent_hz
    if sent.sample_rate and not usable:
        raise InvalidInputError(
            f"{'sample_rate_hz' if fields.sample_rate_hz else rate_name} must be from {least_hz:g} to "
            f"{MAX_OVERSAMPLING * sent_hz:g} for this transmission, not {rate_hz:g}"
        )
    # A radio may also have played the samples at the rate at which it captured them.
    rates = [sent_hz, rate_hz] if sent.sample_rate or original else [rate_hz, sent_hz]
    basebands = [
        Baseband(dataset, played_hz, rate_hz / played_hz, offset_hz=fields.offset_hz)
        for played_hz in dict.fromkeys(rates if usable else [rate_hz])
    ]
    return sent, (
        replace(baseband, carrier_hz=carrier_hz)
        for baseband in basebands
        for carrier_hz in _carriers(baseband, sent, metadata, original or None)
    )


def _for_raw_samples(told: dict[str, Any]) -> dict[str, Any]:
    kept = {
        name: told["global"][name]
        for name in ("core:sample_rate", "core:num_channels")
        if name in told["global"]
    }
    return {"global": kept | {"core:datatype": "cf32_le"}}


def _carriers(
    baseband: Baseband, sent: Sent, capture: Metadata, original: Metadata | None
) -> Iterator[float | None]:
    """The centre frequencies at which the transmission may lie, each once. None is the capture's only one.

    The sent metadata's core:frequency settles it. Without one, the capture's own come first, and then 0 Hz if that
    is in its band.
    """
    tuned = capture.frequencies_hz
    if tuned and original and original.frequencies_hz:
        yield original.frequencies_hz[0]
        return
    own = chain(_frequencies_of_bursts(baseband, sent), tuned[:BLIND_CARRIERS]) if tuned[1:] else [None]
    in_band = 0 < min(map(abs, tuned), default=0) < baseband.sample_rate_hz * baseband.oversampling / 2
    tried = set()
    for carrier_hz in chain(own, [0.0] * in_band):
        if carrier_hz not in tried:
            tried.add(carrier_hz)
            yield carrier_hz


def _frequencies_of_bursts(baseband: Baseband, sent: Sent) -> Iterator[float | None]:
    """The centre frequency of each segment in which a burst starts. One pass searches them all, each at its centre."""
    for found in find_bursts(baseband, sent):
        if found.header and found.header.plan_id in sent.plans:
            mid_symbol = found.lock.start + sent.link.ofdm.symbol_samples / 2
            yield baseband.dataset.segment_at(mid_symbol * baseband.oversampling).frequency_hz
