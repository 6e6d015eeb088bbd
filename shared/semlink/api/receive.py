"""`semlink.receive`: a capture, decoded in this process."""

import uuid
from typing import Any

from semlink.capture.files import CaptureInput, opened
from semlink.capture.opening import CaptureFields
from semlink.core.blas import one_blas_thread
from semlink.core.reply import Reply
from semlink.core.settings import settings_scope
from semlink.errors import validated
from semlink.schemes.base.link_config import LinkConfig
from semlink.session.captured import receive_capture
from semlink.session.route import LocalRoute
from semlink.sources.image import images
from semlink.sources.source import Source, read_payload


@settings_scope()
def receive(
    recording: CaptureInput,
    image: images.ImageInput | None = None,
    *,
    payload: bytes | None = None,
    text: str | None = None,
    bits: str | None = None,
    sent: CaptureInput | None = None,
    **fields: Any,
) -> Reply:
    """Find a recorded transmission in a capture and decode it, with no services.

    Args:
        recording: The path of a SigMF recording, of a `.sigmf` archive, of a WAV file of I and Q or of raw
            samples; or one of a reply's `recordings`.
        image: What was sent, to score the result against. So are `payload`, `text` and `bits`.
        sent: The sent recording, if the capture's own metadata is not the one that semlink wrote.
        fields: `sample_rate_hz` and `offset_hz`, where the metadata does not tell them.

    Returns:
        The reply that /receive gives. Its `capture` says what was found, on failure too.

    >>> import semlink
    >>> recordings = semlink.transmit(text="meet at noon", snr_db=20, record=True, seed=1).recordings
    >>> semlink.receive(recordings.received, text="meet at noon").payload.bit_errors
    0
    """
    content = read_payload(payload, text or None, bits or None)

    def read_source(link: LinkConfig) -> Source:
        return Source(None if image is None else images.load(image, link.max_side), content)

    with opened(recording, sent) as files, one_blas_thread():
        return receive_capture(
            files, validated(CaptureFields, fields), read_source, LocalRoute(), uuid.uuid4().hex
        )
