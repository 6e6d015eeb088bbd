"""Waveforms as SigMF recordings, with the link configuration in the `semlink` extension.

    semlink:version   2
    semlink:link      the link configuration
    semlink:bursts    for each data burst in turn: its length, its plan, and rx's context

No checksum is written, so that a user's own channel may rewrite the samples and keep the metadata.
"""

import io
import json
import warnings
from pathlib import Path

import numpy as np
from pydantic import ValidationError
from sigmf import SigMFFile
from sigmf.error import SigMFError

from semlink.errors import InvalidInputError, TooLargeError, explain
from semlink.link.config import LinkConfig
from semlink.link.context import for_recording
from semlink.link.ledger import Ledger
from semlink.wire.frames import MAX_FRAME_BYTES, Capture, RecordedBurst
from semlink.wire.migrations import upgrade_recording
from semlink.wire.reply import Recording, Recordings

FORMAT_VERSION = 2


def record(link: LinkConfig, sample_rate_hz: float, ledger: Ledger) -> Recordings | None:
    """The data bursts of a transmission, end to end: as tx sent them, and as they reached rx."""
    if not ledger.recording:
        return None
    bursts = [
        RecordedBurst(
            num_samples=len(b.samples or b"") // (8 * link.num_tx),
            plan=b.plan,
            context=b.context,
        )
        for b, _ in ledger.recording
    ]

    def recording(blobs: list[bytes | None], num_antennas: int, received: bool) -> Recording:
        stored = [b.model_copy(update={"context": for_recording(b.context, received)}) for b in bursts]
        parts = (np.frombuffer(blob or b"", "<c8").reshape(num_antennas, -1) for blob in blobs)
        samples = np.hstack([part[:, : burst.num_samples] for part, burst in zip(parts, bursts, strict=True)])
        file = SigMFFile(
            global_info={
                "core:datatype": "cf32_le",
                "core:sample_rate": sample_rate_hz,
                "core:num_channels": num_antennas,
                "core:extensions": [
                    {"name": "semlink", "version": f"{FORMAT_VERSION}.0.0", "optional": True}
                ],
                "semlink:version": FORMAT_VERSION,
                "semlink:link": link.model_dump(mode="json", exclude_none=True),
                "semlink:bursts": [burst.model_dump(mode="json", exclude_none=True) for burst in stored],
            }
        )
        file.add_capture(0)
        return Recording(meta=file.ordered_metadata(), data_base64=samples.T.tobytes())

    return Recordings(
        sent=recording([burst.samples for burst, _ in ledger.recording], link.num_tx, False),
        received=recording([arrival.samples for _, arrival in ledger.recording], link.num_rx, True),
    )


def file_pair(path: Path) -> tuple[Path, Path]:
    """The metadata and data files of the recording that `path` names, with or without either extension."""
    base = path.with_suffix("") if path.suffix.lower() in (".sigmf-meta", ".sigmf-data") else path
    return Path(f"{base}.sigmf-meta"), Path(f"{base}.sigmf-data")


def save(recording: Recording, path: Path) -> None:
    meta, data = file_pair(path)
    data.write_bytes(recording.data_base64)
    meta.write_text(json.dumps(recording.meta, indent=2) + "\n", encoding="utf-8")


def read_capture(meta: bytes, data: bytes) -> Capture:
    """What rx needs from a recording of any complex sample type. Its gain is taken out."""
    if len(data) > MAX_FRAME_BYTES:
        raise TooLargeError(f"the recording is larger than {MAX_FRAME_BYTES >> 20} MB")
    try:
        info = json.loads(meta)["global"]
        version, link, bursts = upgrade_recording(
            *(info[f"semlink:{key}"] for key in ("version", "link", "bursts"))
        )
        antennas = info.get("core:num_channels", 1)
        file = SigMFFile(global_info={"core:datatype": info["core:datatype"], "core:num_channels": antennas})
        with warnings.catch_warnings(action="ignore"):
            file.set_data_file(data_buffer=io.BytesIO(data), skip_checksum=True)
            samples = file.read_samples().reshape(-1, antennas).T
        link = link | {"num_rx": antennas}
    except KeyError as error:
        raise InvalidInputError(
            f"the recording's metadata lacks {error}; keep the metadata that semlink wrote"
        ) from error
    except (ValueError, TypeError, OSError, ArithmeticError, AttributeError, SigMFError) as error:
        raise InvalidInputError(f"the recording is not readable SigMF: {error}") from error
    if not np.iscomplexobj(samples) or not samples.size or not np.isfinite(samples).all():
        raise InvalidInputError("the recording's samples must be complex and finite")
    if samples.size > MAX_FRAME_BYTES // 8:
        raise TooLargeError(f"the recording has more than {MAX_FRAME_BYTES // 8:,} samples")
    samples = samples.astype(np.complex128)
    levelled = (samples / (np.abs(samples).max() or 1)).astype("<c8")
    try:
        return Capture(version=version, link=link, bursts=bursts, samples=levelled.tobytes())
    except ValidationError as error:
        raise InvalidInputError(
            f"the recording's semlink extension is wrong: {explain(error.errors())}"
        ) from error
