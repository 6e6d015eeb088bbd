"""From the fields that a user gave to a full setup. A field that cannot be honoured is refused, never ignored."""

import secrets
from typing import Any

from semlink.channel.emulator import profile_of
from semlink.channel.profiles import STANDARD
from semlink.errors import InvalidInputError
from semlink.link.sender import Setup
from semlink.models.tasks import load_task
from semlink.options import ChannelSpec, LinkConfig, Options
from semlink.schemes import SCHEME_FIELDS, scheme_class, scheme_for

RADIO_FIELDS = {
    "csi",
    "matching",
    "num_pilots",
    "estimator",
    "num_tx",
    "num_rx",
    "modulation",
    "probe",
    "record",
}
NOISY = {"snr_db", "sample_rate_hz", "cfo_hz"}
FADING = NOISY | {"doppler_hz", "feedback_delay_ms"}
CHANNEL_FIELDS = {
    "ideal": {"sample_rate_hz", "cfo_hz"},
    "awgn": NOISY,
    "rayleigh": FADING,
    "multipath": FADING | {"num_paths"},
    "custom": FADING | {"taps"},
    "bsc": {"crossover"},
} | {
    name: FADING if table["unit"] == "us" else FADING | {"delay_spread_ns"}
    for name, table in STANDARD.items()
}
"""The fields that each channel honours."""
PAPER_FIELDS = {"allocator"}
"""Naming one of these selects profile=paper."""
NEUTRAL = {"tiles": 1} | dict.fromkeys(
    ("packet_loss", "max_retransmissions", "doppler_hz", "cfo_hz", "probe", "record", "show_mask"), 0
)
"""Values that ask for nothing, and so can be honoured everywhere."""


def resolve(options: Options, has_image: bool, has_payload: bool) -> Setup:
    given = options.model_dump(exclude_unset=True)
    name = options.scheme or _scheme_by_input(has_image, has_payload)
    profile = options.profile or ("paper" if PAPER_FIELDS & given.keys() else "tuned")
    scheme = scheme_class(name, profile)

    if has_image != scheme.needs_image:
        raise InvalidInputError(f"scheme={name} {'needs an' if scheme.needs_image else 'takes no'} image")
    if has_payload and not scheme.takes_payload:
        raise InvalidInputError(f"scheme={name} carries no payload; use carrier, separate or bits")
    if scheme.needs_payload and not has_payload:
        raise InvalidInputError(f"scheme={name} needs one of payload, text and bits")
    _refuse(given, SCHEME_FIELDS - scheme.defaults.keys(), f"scheme={name} with profile={profile}")
    _check_channel(options, given)
    binary = options.channel == "bsc"
    if binary and scheme.radio_only:
        raise InvalidInputError(f"scheme={name} needs a waveform, and channel=bsc has none")

    fields = {"estimator": "lmmse" if profile == "paper" else "preamble"} | scheme.configure(given)
    fields |= {"scheme": name, "profile": profile, "sync": options.cfo_hz != 0}
    if binary:
        fields |= {"medium": "bits", "modulation": "bpsk"}
    if "task" in fields:
        task = load_task(fields["task"])
        fields |= {"task": task.name, "task_hash": task.hash}
    link = LinkConfig(**{key: value for key, value in fields.items() if key in LinkConfig.model_fields})
    scheme_for(link)
    channel = ChannelSpec(**{key: value for key, value in given.items() if key in ChannelSpec.model_fields})
    profile_of(channel)
    seed = secrets.randbits(48) if options.seed is None else options.seed
    return Setup(link, channel, seed, options.probe, options.show_mask, options.record)


def _scheme_by_input(has_image: bool, has_payload: bool) -> str:
    if not has_image and not has_payload:
        raise InvalidInputError("send an image, a payload (as payload, text or bits), or both")
    return "bits" if not has_image else "carrier" if has_payload else "semantic"


def _check_channel(options: Options, given: dict[str, Any]) -> None:
    others = set().union(*CHANNEL_FIELDS.values()) - CHANNEL_FIELDS[options.channel]
    _refuse(
        given, others | (RADIO_FIELDS if options.channel == "bsc" else set()), f"channel={options.channel}"
    )
    if options.csi == "none" and given.get("matching") == "on":
        raise InvalidInputError("matching=on needs the CSI report, and csi=none has none")
    if options.csi == "perfect":
        _refuse(given, {"estimator", "cfo_hz"}, "csi=perfect")


def _refuse(given: dict[str, Any], unwanted: set[str], reason: str) -> None:
    if names := sorted(name for name in unwanted & given.keys() if given[name] != NEUTRAL.get(name)):
        raise InvalidInputError(f"{' and '.join(names)} cannot be used with {reason}")
