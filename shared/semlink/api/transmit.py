"""`semlink.transmit`: one transmission in this process."""

from typing import Any

from semlink.core.blas import one_blas_thread
from semlink.core.reply import Reply
from semlink.core.settings import settings_scope
from semlink.session.router import resolve
from semlink.session.transmission import transmit_batch
from semlink.sources.image import images
from semlink.sources.source import Source, read_payload


@settings_scope()
def transmit(
    image: images.ImageInput | None = None,
    *,
    payload: bytes | None = None,
    text: str | None = None,
    bits: str | None = None,
    **fields: Any,
) -> Reply:
    """Send an image, a payload or both through the channel, with no services, and score what arrives.

    Args:
        image: A file's path or its bytes, a Pillow image, or an array of uint8 [height, width, 3].
        payload: Bytes to send. Give at most one of `payload`, `text` and `bits`.
        text: Text to send, as UTF-8.
        bits: A string of 0 and 1 to send.
        fields: Any field of /transmit, such as `scheme`, `channel`, `snr_db` and `seed`.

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
    content = read_payload(payload, text or None, bits or None)
    setup = resolve(fields, image is not None, content is not None)
    source = Source(None if image is None else images.load(image, setup.link.max_side), content)
    with one_blas_thread():
        return transmit_batch(setup, [source], [0], brief=False)[0]
