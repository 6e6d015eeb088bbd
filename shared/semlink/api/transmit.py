"""`semlink.transmit`: one transmission in this process."""

from typing import Any

from semlink.core.blas import one_blas_thread
from semlink.core.reply import Reply
from semlink.core.settings import settings_scope
from semlink.session.request import Request
from semlink.session.transmission import transmit_batch
from semlink.sources.image import images


@settings_scope()
def transmit(
    image: images.ImageInput | None = None,
    *,
    payload: bytes | None = None,
    text: str | None = None,
    bits: str | None = None,
    array: Any = None,
    audio: Any = None,
    **fields: Any,
) -> Reply:
    """Send a source, a payload or both through the channel, with no services, and score what arrives.

    Args:
        image: A file's path or its bytes, a Pillow image, or an array of uint8 [height, width, 3].
        payload: Bytes to send. Give at most one of `payload`, `text` and `bits`.
        text: A text, for `scheme="text"` or a `TextCodec`. For any other scheme, or with none, a payload of its UTF-8.
        bits: A string of 0 and 1 to send.
        array: Real or complex numbers of any shape, or a .npy file's path or its bytes.
        audio: A sound file's path or its bytes, or `(samples, sample_rate_hz)`.
        fields: Any field of /transmit, such as `scheme`, `snr_db` and `seed`; or the input of another kind of source.

    Returns:
        The reply that /transmit gives for the same seed. What the channel destroys is a result, with `failed`
        and a `reason`.

    Raises:
        SemlinkError: A field, the source or a plug-in is at fault. The message says which.

    >>> import semlink
    >>> reply = semlink.transmit(text="meet at noon", channel="awgn", snr_db=10, seed=1)
    >>> reply.payload.base64
    b'meet at noon'
    """
    request = Request.of(
        {"image": image, "payload": payload, "text": text, "bits": bits, "array": array, "audio": audio}
        | fields
    )
    source = request.read()
    with one_blas_thread():
        return transmit_batch(request.setup, [source], [0], brief=False)[0]
