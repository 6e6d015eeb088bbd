"""`semlink.Session`: one message after another in this process."""

from typing import Any

from semlink.api.transmit import transmit
from semlink.core.settings import settings_scope
from semlink.session.conversation import Conversation
from semlink.session.fields import read_fields


class Session(Conversation):
    """Messages over one fade, which goes on from each to the next. `Client.session` gives the same over HTTP.

    Args:
        fields: Any field of /transmit, for every message. The first message's reply is that of `transmit`.

    >>> import semlink
    >>> with semlink.Session(channel="tdl-c", doppler_hz=5, snr_db=20, seed=1) as link:
    ...     first = link.transmit(text="meet at noon")
    ...     link.wait(ms=10)
    ...     second = link.transmit(text="bring the map")
    >>> second.payload.base64, round(second.session.start_ms - first.session.end_ms)
    (b'bring the map', 10)
    """

    def __init__(self, **fields: Any) -> None:
        super().__init__(transmit, fields)
        with settings_scope():
            read_fields(fields)
