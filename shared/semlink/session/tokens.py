"""A session between two messages: a token that the caller keeps, so that any replica can serve the next.

    version (1 byte) | the seed (8) | messages so far (4) | the time in samples (8) | a hash of the fade's fields (4)

It stays between the caller and tx. The channel gets the seed and the time, and rx neither.
"""

import hashlib
import struct
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pydantic import Field

from semlink.channel.keys import MAX_TIME
from semlink.core.config import Strict
from semlink.core.randomness import MAX_MESSAGES
from semlink.core.reply import SessionReport
from semlink.errors import InvalidInputError, validated
from semlink.link.ledger import Ledger
from semlink.session.clock import Clock
from semlink.session.setup import Setup

NEW = "new"
VERSION = 1
TOKEN = struct.Struct("<BQIQ4s")
FADE_FIELDS = ("channel", "num_paths", "taps", "delay_spread_ns", "doppler_hz", "sample_rate_hz")
"""With the numerology and the antennas, these make the fade, so a session cannot change them."""


class SessionFields(Strict):
    session: str | None = Field(
        None,
        max_length=100,
        description="new, or the session.token of the last reply: the fade then goes on.",
    )
    wait_ms: float | None = Field(None, ge=0, description="In a session: the silence before this message.")


def split_session(fields: Mapping[str, Any]) -> tuple[SessionFields, dict[str, Any]]:
    """The session's fields, and the others."""
    own = {name: fields[name] for name in SessionFields.model_fields if str(fields.get(name) or "").strip()}
    others = {name: value for name, value in fields.items() if name not in SessionFields.model_fields}
    return validated(SessionFields, own), others


def resumed(setup: Setup, given: SessionFields, has_seed: bool) -> Setup:
    """The setup at the session's time, and with its seed."""
    if given.session is None:
        if given.wait_ms:
            raise InvalidInputError("wait_ms needs a session; start one with session=new")
        return setup
    seed, message, start = setup.seed, 0, 0
    if (token := given.session.strip()).lower() != NEW:
        seed, message, start, fade = _read(token)
        if has_seed and seed != setup.seed:
            raise InvalidInputError(f"the session has seed={seed}, and keeps it")
        if fade != _fade_hash(setup):
            raise InvalidInputError(
                f"a session keeps one fade, so each message needs the same {', '.join(FADE_FIELDS)}, numerology "
                "and antennas"
            )
    wait = (given.wait_ms or 0) * 1e-3 * setup.channel.sample_rate_hz
    if start + wait >= MAX_TIME or message >= MAX_MESSAGES:
        raise InvalidInputError(
            f"a session holds up to {MAX_MESSAGES:,} messages and, at this sample rate, "
            f"{MAX_TIME / setup.channel.sample_rate_hz / 3600:,.0f} hours"
        )
    return replace(setup, seed=seed, clock=Clock(message, start + round(wait)), in_session=True)


def session_report(setup: Setup, ledger: Ledger) -> SessionReport:
    """Where the session stands after this message."""
    clock, end = setup.clock, setup.end(ledger)
    token = TOKEN.pack(VERSION, setup.seed, clock.message + 1, end, _fade_hash(setup))
    start_ms, end_ms = (1e3 * time / setup.channel.sample_rate_hz for time in (clock.start, end))
    return SessionReport(message=clock.message, start_ms=start_ms, end_ms=end_ms, token=token.hex())


def _read(token: str) -> tuple[int, int, int, bytes]:
    try:
        version, seed, message, start, fade = TOKEN.unpack(bytes.fromhex(token))
    except (ValueError, struct.error):
        version = None
    if version != VERSION or seed >> 63:
        raise InvalidInputError(f"session must be {NEW}, or the session.token of a reply")
    return seed, message, start, fade


def _fade_hash(setup: Setup) -> bytes:
    link = setup.link
    paths = [getattr(setup.channel, name) for name in FADE_FIELDS]
    paths = [value if isinstance(value, str) else float(value) for value in paths]
    return hashlib.sha256(
        repr([paths, link.ofdm.size, link.ofdm.prefix, link.num_tx, link.num_rx]).encode()
    ).digest()[:4]
