"""From a capture's files to the streams in which its transmission may lie."""

from pathlib import PurePath
from typing import Any

from pydantic import Field

from semlink.capture.dataset import Dataset, Metadata, read_json, read_metadata
from semlink.capture.files import RAW_TYPES, CaptureFiles
from semlink.capture.stream import MAX_OVERSAMPLING, Stream
from semlink.config import Config
from semlink.errors import InvalidInputError
from semlink.link.numerology import PRESETS
from semlink.wire.recordings import Sent, read_extension

MAX_CARRIERS = 4
"""How many of a capture's centre frequencies are tried, where nothing says which is the transmission's."""


class CaptureFields(Config):
    """What a capture's metadata may not say."""

    sample_rate_hz: float | None = Field(
        None, gt=0, description="The capture's, in place of core:sample_rate."
    )
    offset_hz: float = Field(
        0, description="How far above the capture's centre frequency the transmission lies."
    )


def open_capture(files: CaptureFiles, fields: CaptureFields) -> tuple[Sent, list[Stream]]:
    """The likeliest stream is first."""
    if files.data is None or not (files.meta or files.sent):
        raise InvalidInputError("a recording is an archive, or data with meta, sent or both")
    told = read_json(files.sent, "sent") if files.sent else None
    meta = read_json(files.meta, "meta") if files.meta else _for_raw_samples(told or {})
    sent, original = read_extension(told or meta), told and read_metadata(told)
    info, kind = meta["global"], RAW_TYPES.get(PurePath(files.data_name).suffix.lower())
    if kind and "core:dataset" not in info and not str(info.get("core:datatype")).startswith(kind[:4]):
        info["core:datatype"] = kind
    metadata = read_metadata(meta)
    dataset, declared_hz = Dataset(files.data, metadata), fields.sample_rate_hz or metadata.info.sample_rate
    # Version 1 did not keep the rate at which it was sent. Nearly always that was the default.
    sent_hz = (
        sent.sample_rate or (original and original.info.sample_rate) or PRESETS["paper-a"].sample_rate_hz
    )
    rate_hz, ofdm = declared_hz or sent_hz, sent.link.ofdm
    if abs(fields.offset_hz) > rate_hz / 2:
        raise InvalidInputError(f"offset_hz must lie within the capture's band, ±{rate_hz / 2:g}")
    least_hz = 0.99 * sent_hz * len(ofdm.used) / ofdm.size  # a radio may round the rate that it was asked for
    usable = least_hz <= rate_hz <= MAX_OVERSAMPLING * sent_hz
    if sent.sample_rate and not usable:
        raise InvalidInputError(
            f"{'sample_rate_hz' if fields.sample_rate_hz else 'core:sample_rate'} must be from {least_hz:g} to "
            f"{MAX_OVERSAMPLING * sent_hz:g} for this transmission, not {rate_hz:g}"
        )
    # A radio may also have played the samples at the rate at which it captured them.
    rates = [sent_hz, rate_hz] if sent.sample_rate or original else [rate_hz, sent_hz]
    return sent, [
        Stream(dataset, played_hz, rate_hz / played_hz, carrier_hz, fields.offset_hz)
        for played_hz in dict.fromkeys(rates if usable else [rate_hz])
        for carrier_hz in _carriers(metadata, original or None, rate_hz)
    ]


def _for_raw_samples(told: dict[str, Any]) -> dict[str, Any]:
    kept = {
        name: told["global"][name]
        for name in ("core:sample_rate", "core:num_channels")
        if name in told["global"]
    }
    return {"global": kept | {"core:datatype": "cf32_le"}}


def _carriers(capture: Metadata, original: Metadata | None, rate_hz: float) -> list[float | None]:
    """The sent metadata's core:frequency. Without one: the capture's own, and then 0 Hz if that is in its band."""
    if not (tuned := capture.frequencies_hz):
        return [None]
    if original and original.frequencies_hz:
        return [original.frequencies_hz[0]]
    own: list[float | None] = [*tuned[:MAX_CARRIERS]] if tuned[1:] else [None]
    return own + [0.0] * (0 < min(map(abs, tuned)) < rate_hz / 2)
