"""Waveforms as SigMF recordings. Each burst follows a marker, which gives its length and names its plan.

    semlink:version       5
    semlink:sample_rate   as it was sent, which stays when a radio's own rate replaces core:sample_rate
    semlink:link          the link configuration
    semlink:plans         by id, each plan that was used, with the CSI report from which it was made

No checksum is written, so that a user's own channel may rewrite the samples and keep the metadata.
"""

import hashlib
import json
import struct
from pathlib import Path
from typing import Annotated, Any, Final, Literal, Self

import numpy as np
from pydantic import Field
from sigmf import SigMFFile

from semlink.capture.files import file_pair
from semlink.capture.marker import marker_of
from semlink.core.blobs import Blob
from semlink.core.config import Strict
from semlink.core.reply import Recording, Recordings
from semlink.errors import InvalidInputError, validated
from semlink.legacy.recordings import upgrade_recording
from semlink.link.bursts import MAX_FRAME_SAMPLES
from semlink.link.csi.state import ChannelState
from semlink.link.framing.plan import Plan
from semlink.link.framing.readout import MAX_PACKETS
from semlink.link.ledger import Ledger
from semlink.radio.config import RadioConfig
from semlink.schemes.base.link_config import LinkConfig

FORMAT_VERSION: Final = 5
PREFIX = "semlink:"
MARKER_SHARE = 3
"""The markers of a recording may take this many times the room of its bursts."""
CONTEXT_HEADER = struct.Struct("<BH")
CONTEXT_KIND, LONG_CONTEXT_KIND = 2, 3
Level = Annotated[float, Field(ge=-100, le=400)]
"""In dB: wide enough for any that version 1 could write."""


class SubcarrierLevels(Strict):
    """CSI as a table, which is how a recording of version 1 has it."""

    mean_snr_db: Level
    snr_db: list[Level]

    def state(self, link: RadioConfig) -> ChannelState:
        if len(self.snr_db) != link.ofdm.size:
            raise InvalidInputError("the CSI report has the wrong length")
        return ChannelState.from_levels(np.array(self.snr_db), self.mean_snr_db, link)


class RecordedPlan(Strict):
    plan: Plan
    context: Blob | None = None
    """The CSI report from which the plan was made: `CONTEXT_KIND` (1 byte) | its length (2) | the report.

    One that is too long for that follows `LONG_CONTEXT_KIND` alone."""
    levels: SubcarrierLevels | None = None

    @classmethod
    def of(cls, plan: Plan, report: bytes) -> Self:
        if len(report) >> 16:
            return cls(plan=plan, context=bytes([LONG_CONTEXT_KIND]) + report)
        context = CONTEXT_HEADER.pack(CONTEXT_KIND, len(report)) + report if report else None
        return cls(plan=plan, context=context)

    @property
    def report(self) -> bytes:
        if not self.context:
            return b""
        if self.context[0] == LONG_CONTEXT_KIND:
            return self.context[1:]
        kind, length = CONTEXT_HEADER.unpack_from(self.context.ljust(CONTEXT_HEADER.size))
        if kind != CONTEXT_KIND or len(report := self.context[CONTEXT_HEADER.size :][:length]) < length:
            raise InvalidInputError("the recording's context is not one that semlink wrote")
        return report

    def id(self, link: LinkConfig) -> int:
        """A hash of all that rx must be told about a burst, by which it finds that in a recording's metadata."""
        told = [each.model_dump(mode="json", exclude_defaults=True) for each in (link, self)]
        text = json.dumps([told[0], told[1]["plan"]], sort_keys=True).encode()
        return int.from_bytes(hashlib.sha256(text + (self.context or b"")).digest()[:3])


class Sent(Strict):
    """The `semlink` extension: what rx must be told of a transmission."""

    version: Literal[5]
    sample_rate: float | None = Field(None, ge=1, le=1e12)
    link: LinkConfig
    plans: dict[int, RecordedPlan] = Field(min_length=1)
    unmarked: list[Annotated[int, Field(ge=1, le=MAX_FRAME_SAMPLES)]] = Field([], max_length=MAX_PACKETS)
    """From version 1, which had no markers: each burst's length in samples. Its plan's id is its position."""

    @property
    def num_streams(self) -> int:
        """The most of any burst."""
        return max(told.plan.num_streams or 1 for told in self.plans.values())


def check_recordable(link: RadioConfig, num_samples: int, num_bursts: int = 1) -> None:
    """Refuse a recording of so many samples an antenna, before it is made, if a reply could not hold it."""
    limit = MAX_FRAME_SAMPLES // max(link.num_tx, link.num_rx)
    if num_bursts > (most := MARKER_SHARE * limit // marker_of(link).length):
        raise InvalidInputError(
            f"record=true holds up to {most:,} bursts, and this transmission takes at least {num_bursts:,}; "
            "send less, or with code=auto, under which packets share bursts"
        )
    if num_samples > limit:
        raise InvalidInputError(
            f"record=true holds up to {limit:,} samples, and this transmission takes at least {num_samples:,}; "
            "send less, or at a higher rate"
        )


def record(link: LinkConfig, sample_rate_hz: float, ledger: Ledger) -> Recordings | None:
    """The data bursts of a transmission, end to end: as tx sent them, and as they reached rx."""
    if not ledger.recording:
        return None
    plans, sent, received = {}, [], [burst.received for burst in ledger.recording]
    for order, burst in enumerate(ledger.recording):
        plan = RecordedPlan.of(burst.plan, ledger.rx_report)
        plans[name := plan.id(link)] = plan
        sent += [marker_of(link).before(burst.sent, order, name), burst.sent]
    told = Sent(
        version=FORMAT_VERSION, sample_rate=sample_rate_hz, link=link, plans=dict(sorted(plans.items()))
    )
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
    if sent.link.medium != "waveform" or any(count % block or count == block for count in sent.unmarked):
        raise InvalidInputError("the recording's semlink extension does not describe bursts of OFDM symbols")
    return sent
