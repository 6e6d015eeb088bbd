"""Waveforms as SigMF recordings. Each burst follows a marker, which gives its length and names its plan.

    semlink:version       2
    semlink:sample_rate   as it was sent, which stays when a radio's own rate replaces core:sample_rate
    semlink:link          the link configuration
    semlink:plans         by id, each plan that was used, with the CSI report from which it was made

No checksum is written, so that a user's own channel may rewrite the samples and keep the metadata.
"""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field
from sigmf import SigMFFile

from semlink.capture.files import file_pair
from semlink.capture.marker import marker_of, plan_id
from semlink.core.blobs import Blob
from semlink.core.config import Strict
from semlink.core.reply import Recording, Recordings
from semlink.errors import InvalidInputError, validated
from semlink.legacy.recordings import upgrade_recording
from semlink.link.csi.measurements import without_measurement
from semlink.link.frames import MAX_BURSTS, MAX_FRAME_BYTES, Plan
from semlink.link.ledger import Ledger
from semlink.schemes.base.link_config import LinkConfig

FORMAT_VERSION = 2
PREFIX = "semlink:"


class RecordedPlan(Strict):
    plan: Plan
    context: Blob | None = None


class Sent(Strict):
    """The `semlink` extension: what rx must be told of a transmission."""

    version: Literal[2]
    sample_rate: float | None = Field(None, ge=1, le=1e12)
    link: LinkConfig
    plans: dict[int, RecordedPlan] = Field(min_length=1)
    unmarked: list[Annotated[int, Field(ge=1, le=MAX_FRAME_BYTES // 8)]] = Field([], max_length=MAX_BURSTS)
    """From version 1, which had no markers: each burst's length in samples. Its plan's id is its position."""


def record(link: LinkConfig, sample_rate_hz: float, ledger: Ledger) -> Recordings | None:
    """The data bursts of a transmission, end to end: as tx sent them, and as they reached rx."""
    if not ledger.recording:
        return None
    plans, sent, received = {}, [], []
    for order, (burst, arrival) in enumerate(ledger.recording):
        name = plan_id(link, burst)
        plans[name] = RecordedPlan(plan=burst.plan, context=without_measurement(burst.context))
        sent += [marker_of(link).before(burst, order, name), _by_antenna(burst.samples, link.num_tx)]
        received.append(_by_antenna(arrival.samples, link.num_rx))
    told = Sent(version=2, sample_rate=sample_rate_hz, link=link, plans=dict(sorted(plans.items())))
    extension = told.model_dump(mode="json", exclude_none=True, exclude={"unmarked"})

    def recording(parts: list[np.ndarray]) -> Recording:
        core = {
            "core:datatype": "cf32_le",
            "core:sample_rate": sample_rate_hz,
            "core:num_channels": len(parts[0]),
            "core:extensions": [{"name": "semlink", "version": f"{FORMAT_VERSION}.0.0", "optional": True}],
        }
        file = SigMFFile(global_info=core | {PREFIX + name: value for name, value in extension.items()})
        file.add_capture(0)
        return Recording(meta=file.ordered_metadata(), data_base64=np.hstack(parts).T.tobytes())

    return Recordings(sent=recording(sent), received=recording(received))


def _by_antenna(samples: bytes | None, num_antennas: int) -> np.ndarray:
    return np.frombuffer(samples or b"", "<c8").reshape(num_antennas, -1)


def save(recording: Recording, path: Path) -> None:
    meta, data = file_pair(path)
    data.write_bytes(recording.data_base64)
    meta.write_text(json.dumps(recording.meta, indent=2) + "\n", encoding="utf-8")


def read_extension(meta: dict[str, Any]) -> Sent:
    """From the metadata of a recording of any version."""
    told = {
        name.removeprefix(PREFIX): value for name, value in meta["global"].items() if name.startswith(PREFIX)
    }
    if not told:
        raise InvalidInputError(
            "the recording's metadata lacks semlink:link; give the metadata that semlink wrote as `sent`"
        )
    try:
        sent = validated(Sent, upgrade_recording(told))
    except KeyError as error:
        raise InvalidInputError(f"the recording's semlink extension lacks {error}") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise InvalidInputError(f"the recording's semlink extension is not readable: {error}") from error
    block = sent.link.block_samples
    if sent.link.medium == "bits" or any(count % block or count == block for count in sent.unmarked):
        raise InvalidInputError("the recording's semlink extension does not describe bursts of OFDM symbols")
    return sent
