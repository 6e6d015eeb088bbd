"""A session between two messages: a token that the caller keeps, so that any replica can serve the next.

    version (1 byte) | the seed (8) | messages so far (4) | the time in samples (8) | a hash of the fade's fields (4)

It stays between the caller and tx. The channel gets the seed and the time, and rx neither. Under count_pilots, rx's
state follows after a dot, in base64:

    a hash of the radio's fields (4) | when it sounded (8) | since when the CSI has held (8) | the report's length (2)
    the report | rx's measurements
"""

import base64
import hashlib
import struct
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field

from semlink.channel.keys import MAX_TIME
from semlink.core.blobs import read_array
from semlink.core.config import Strict
from semlink.core.randomness import MAX_MESSAGES
from semlink.core.reply import SessionReport
from semlink.errors import InvalidInputError, validated
from semlink.link.csi.measurements import check_measurements
from semlink.link.csi.memory import KeptCsi
from semlink.link.ledger import Ledger
from semlink.session.clock import Clock
from semlink.session.setup import Setup

NEW = "new"
VERSION = 1
TOKEN, KEPT_CSI = struct.Struct("<BQIQ4s"), struct.Struct("<4sQQH")
MAX_TOKEN_LENGTH = 1 << 18
MAX_KEPT_BYTES = 190_000
"""Room for the CSI of 4,096 subcarriers and 2 × 2 antennas, or of 272 and 8 × 8. A larger one is not kept."""
BAD_TOKEN = f"session must be {NEW}, or the session.token of a reply"
FADE_FIELDS = ("channel", "num_paths", "taps", "delay_spread_ns", "doppler_hz", "sample_rate_hz")
"""With the numerology and the antennas, these make the fade, so a session cannot change them."""


class SessionFields(Strict):
    session: str | None = Field(
        None,
        max_length=MAX_TOKEN_LENGTH,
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
    token, _, kept = given.session.strip().partition(".")
    if token.lower() != NEW:
        seed, message, start, fade = _read(token)
        if has_seed and seed != setup.seed:
            raise InvalidInputError(f"the session has seed={seed}, and keeps it")
        if fade != _fade_hash(setup):
            raise InvalidInputError(
                f"a session keeps one fade, so each message needs the same {', '.join(FADE_FIELDS)}, k_factor, "
                "numerology, antennas and antenna_correlation"
            )
    wait = (given.wait_ms or 0) * 1e-3 * setup.channel.sample_rate_hz
    if start + wait >= MAX_TIME or message >= MAX_MESSAGES:
        raise InvalidInputError(
            f"a session holds up to {MAX_MESSAGES:,} messages and, at this sample rate, "
            f"{MAX_TIME / setup.channel.sample_rate_hz / 3600:,.0f} hours"
        )
    clock, kept_csi = Clock(message, start + round(wait)), _read_csi(kept, setup, start) if kept else None
    return replace(setup, seed=seed, clock=clock, kept_csi=kept_csi, in_session=True)


def session_report(setup: Setup, ledger: Ledger, failed: bool) -> SessionReport:
    """Where the session stands after this message."""
    clock, end = setup.clock, setup.end(ledger)
    token = TOKEN.pack(VERSION, setup.seed, clock.message + 1, end, _fade_hash(setup))
    start_ms, end_ms = (1e3 * time / setup.channel.sample_rate_hz for time in (clock.start, end))
    return SessionReport(
        message=clock.message,
        start_ms=start_ms,
        end_ms=end_ms,
        token=token.hex() + ("" if failed else _write_csi(setup, ledger)),
    )


def _read(token: str) -> tuple[int, int, int, bytes]:
    try:
        version, seed, message, start, fade = TOKEN.unpack(bytes.fromhex(token))
    except (ValueError, struct.error):
        version = None
    if version != VERSION or seed >> 63:
        raise InvalidInputError(BAD_TOKEN)
    return seed, message, start, fade


def _write_csi(setup: Setup, ledger: Ledger) -> str:
    """Nothing, unless lean bursts got through on it with one retry at most."""
    state = ledger.state
    if (
        not (ledger.lean_pilots and ledger.rx_report)
        or ledger.retransmissions > 1
        or ledger.retry_state
        or state.moving
        or state.interfered
    ):
        return ""
    last = ledger.soundings[-1]
    if len(ledger.rx_report) >> 16 or len(ledger.rx_report) + last.measurement.nbytes > MAX_KEPT_BYTES:
        return ""
    since = ledger.soundings[0].time if ledger.steady_since is None else ledger.steady_since
    head = KEPT_CSI.pack(_radio_hash(setup), last.time, since, len(ledger.rx_report))
    return "." + base64.urlsafe_b64encode(head + ledger.rx_report + last.measurement.tobytes()).decode()


def _read_csi(text: str, setup: Setup, now: int) -> KeptCsi | None:
    """None if it was measured with another radio."""
    try:
        content = base64.urlsafe_b64decode(text)
        radio, sounded, since, length = KEPT_CSI.unpack_from(content)
        if radio != _radio_hash(setup):
            return None
        report, row = content[KEPT_CSI.size :][:length], content[KEPT_CSI.size + length :]
        measurement = read_array(row, np.float32, "rx's state")
        check_measurements(measurement[None], 1, setup.link)
    except (ValueError, struct.error, InvalidInputError) as error:
        raise InvalidInputError(BAD_TOKEN) from error
    if not since <= sounded <= now:
        raise InvalidInputError(BAD_TOKEN)
    return KeptCsi(report, measurement, sounded, since)


def _radio_hash(setup: Setup) -> bytes:
    idle = {"precodes_analog"} if setup.link.multiplexes else {"precodes_analog", "num_streams", "precoding"}
    return hashlib.sha256(setup.link.radio.model_dump_json(exclude=idle).encode()).digest()[:4]


def _fade_hash(setup: Setup) -> bytes:
    link = setup.link
    paths = [getattr(setup.channel, name) for name in FADE_FIELDS]
    paths += [setup.channel.k_factor] * (setup.channel.channel == "rician")
    paths += ["correlated", setup.channel.antenna_correlation] * bool(setup.channel.antenna_correlation)
    paths = [value if isinstance(value, str) else float(value) for value in paths]
    return hashlib.sha256(
        repr([paths, link.ofdm.size, link.ofdm.prefix, link.num_tx, link.num_rx]).encode()
    ).digest()[:4]
