"""`semlink.receive`: a capture, decoded in this process."""

import uuid
from functools import partial
from typing import Any

from semlink.capture.files import CaptureInput, opened
from semlink.capture.opening import CaptureFields
from semlink.core.blas import one_blas_thread
from semlink.core.reply import Reply
from semlink.core.settings import settings_scope
from semlink.errors import validated
from semlink.session.captured import receive_capture
from semlink.session.request import read_source, split_inputs
from semlink.session.route import LocalRoute
from semlink.sources.image import images


@settings_scope()
def receive(
    recording: CaptureInput,
    image: images.ImageInput | None = None,
    *,
    payload: bytes | None = None,
    text: str | None = None,
    bits: str | None = None,
    array: Any = None,
    audio: Any = None,
    sent: CaptureInput | None = None,
    **fields: Any,
) -> Reply:
    """Find a recorded transmission in a capture and decode it, with no services.

    Args:
        recording: The path of a SigMF recording, of a `.sigmf` archive, of a WAV file of I and Q or of raw
            samples; or one of a reply's `recordings`.
        image: What was sent, to score the result against. So are `payload`, `array`, `audio` and any other input.
        sent: The sent recording, if the capture's own metadata is not the one that semlink wrote.
        fields: `sample_rate_hz` and `offset_hz`, where the metadata does not tell them.

    Returns:
        The reply that /receive gives. Its `capture` says what was found, on failure too.

    >>> import semlink
    >>> recordings = semlink.transmit(text="meet at noon", snr_db=20, record=True, seed=1).recordings
    >>> semlink.receive(recordings.received, text="meet at noon").payload.bit_errors
    0
    """
    given = {
        "image": image,
        "payload": payload,
        "text": text,
        "bits": bits,
        "array": array,
        "audio": audio,
    } | fields
    inputs, fields = split_inputs(given)
    with opened(recording, sent) as files, one_blas_thread():
        return receive_capture(
            files,
            validated(CaptureFields, fields),
            partial(read_source, inputs),
            LocalRoute(),
            uuid.uuid4().hex,
        )
