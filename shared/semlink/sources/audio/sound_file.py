"""A sound file, read once from its start to its end by libsndfile."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from semlink.errors import InvalidInputError

MAX_UNREAD_SHARE, MAX_TAG_BYTES = 0.01, 4096
"""Of an MP3 or Ogg file. More than both is sound at which libsndfile has stopped, and no tag."""


@contextmanager
def open_stream(data: bytes) -> Iterator[Any]:
    """A `soundfile.SoundFile`, whose errors within the block become messages."""
    import soundfile  # it loads libsndfile, which no other kind of source needs

    class Stream(soundfile.SoundFile):
        def seekable(self) -> bool:
            """Or it would seek after each block, which garbles an MP3 and fails on a FLAC that has no length."""
            return False

    try:
        with Stream(stream := io.BytesIO(data)) as file:
            yield file
            unread = len(data) - stream.tell()
            if file.format in ("MP3", "OGG") and unread > max(MAX_UNREAD_SHARE * len(data), MAX_TAG_BYTES):
                raise InvalidInputError(
                    "the audio holds more than the length that it declares, as a file may that was streamed, "
                    "joined or cut; save it again, such as in FLAC"
                )
    except soundfile.LibsndfileError as error:
        cause = error.error_string.removeprefix("Error : ").rstrip(".")
        raise InvalidInputError(f"the audio is not a whole WAV, FLAC, Ogg or MP3 file ({cause})") from error
