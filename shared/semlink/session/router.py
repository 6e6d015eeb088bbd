"""From a request's flat fields to their owners. A field that cannot be honoured is refused, never ignored."""

import secrets
from collections.abc import Collection, Mapping
from typing import Any

from semlink.capture import external
from semlink.channel.impairment import IMPAIRMENTS, impairments_of
from semlink.channel.motion import MotionFields
from semlink.channel.spec import (
    CHANNELS_BY_WAVEFORM,
    EXTERNAL,
    PLAIN_CHANNELS,
    PLAIN_FIELDS,
    ChannelFields,
    ChannelSpec,
    max_doppler_hz,
    profile_of,
)
from semlink.core.config import Config
from semlink.errors import InvalidInputError, listed, validated
from semlink.link.medium import medium_for
from semlink.radio.config import ALAMOUTI, CAPACITY, NR_LDPC, PACKET_CODES
from semlink.radio.numerology import PRESETS, Numerology
from semlink.schemes.base.link_config import LINK_OWNERS, LinkConfig
from semlink.schemes.base.packets import PacketScheme
from semlink.schemes.base.scheme import PAYLOAD, SCHEMES, Scheme
from semlink.session import fields as field_table
from semlink.session import measuring
from semlink.session.ends import fingerprints_of, open_end, scheme_class
from semlink.session.fields import RequestFields
from semlink.session.setup import Setup
from semlink.sources.inputs import input_kinds, ranked
from semlink.sources.kind import in_words

FIXED_BY_MEDIUM: dict[str, dict[str, Any]] = {
    "waveform": {},
    "symbols": {"count_pilots": False},  # there are none to count
    "bits": {"modulation": "bpsk"},
}


def resolve(fields: Mapping[str, Any], *inputs: str) -> Setup:
    """`inputs` name what is sent, such as `image` and `text`. A kind of source's name is one of its inputs."""
    given = field_table.read_fields(fields)
    request = RequestFields(**_owned(given, RequestFields))
    scheme = choose_scheme(given, inputs)
    given |= field_table.read_fields(_owned(fields, scheme.Config), scheme.Config)
    kinds = _check_inputs(scheme, inputs)
    refused = field_table.refused_by_scheme(scheme)
    advice = _advice_on_budgets(refused & given.keys())
    _refuse(given, refused, f"scheme={scheme.name} with profile={scheme.profile}{advice}")
    channel = _channel(given)
    if channel.channel == EXTERNAL:
        given = external.default_fields(Numerology(**_owned(given, Numerology)).ofdm) | given
    _check_code(scheme, given)
    link = _link(scheme, given, channel)
    parts = {"link", *open_end(link, "tx").returns, *kinds & {PAYLOAD}}
    impairments_of(channel, link)
    if channel.channel == EXTERNAL:
        external.check(channel, link)
    seed = secrets.randbits(48) if request.seed is None else request.seed
    return Setup(link, channel, seed, request.probe, request.record, measuring.choose(request.metrics, parts))


def choose_scheme(given: Mapping[str, Any], inputs: Collection[str]) -> type[Scheme]:
    """The scheme and profile that are named, or else those for these inputs and fields."""
    schemes = SCHEMES.all().values()
    fitting = (scheme.name for scheme in schemes if scheme.is_default and _needs_just(scheme, inputs))
    if (name := given.get("scheme") or next(fitting, None)) is None:
        if inputs:
            raise InvalidInputError(
                f"no scheme is the default for {listed(inputs)}; name one that takes that"
            )
        sources = (
            in_words(kind) + (f" (as {listed(kind.inputs, 'or')})" * (len(kind.inputs) > 1))
            for kind in ranked()
        )
        raise InvalidInputError(f"send {listed(sources, 'or')}")
    profiles = [scheme for scheme in schemes if scheme.name == name]
    likeliest = max(
        profiles, key=lambda scheme: (bool(scheme.selected_by & given.keys()), scheme.profile == "tuned")
    )
    return scheme_class(name, given.get("profile", likeliest.profile))


def _owned(fields: Mapping[str, Any], *owners: type[Config]) -> dict[str, Any]:
    names = {name for owner in owners for name in owner.model_fields}
    return {name: value for name, value in fields.items() if name in names}


def readers_of(scheme: type[Scheme], inputs: Collection[str]) -> dict[str, str]:
    """For each of the scheme's kinds, the input that it reads. Raises if the scheme cannot take them all."""
    kinds, readers = scheme.takes(), dict[str, str]()
    for name in inputs:
        if (kind := next((kind for kind in kinds if name in kind.inputs), None)) is None:
            raise _not_taken(scheme, name)
        if readers.setdefault(kind.name, name) != name:
            raise InvalidInputError(f"give at most one of {listed(kind.inputs)}")
    return readers


def _not_taken(scheme: type[Scheme], name: str) -> InvalidInputError:
    kind = input_kinds()[name]
    schemes = SCHEMES.all().values()
    others = sorted({other.name for other in schemes if any(name in one.inputs for one in other.takes())})
    advice = f"; use one of {', '.join(others)}" if others else ""
    verb = "carries" if kind.name == PAYLOAD else "takes"
    return InvalidInputError(f"scheme={scheme.name} {verb} no {kind.name}{advice}")


def _advice_on_budgets(refused: set[str]) -> str:
    """For a refused field that is another kind's own budget, such as `uses_per_word` with a payload."""
    for kind in ranked():
        if kind.baseline and (names := sorted(kind.budgets & refused)):
            return f"; {names[0]} is for {kind.plural}, as with scheme={kind.baseline}"
    return ""


def _needs_just(scheme: type[Scheme], inputs: Collection[str]) -> bool:
    needed = [kind.inputs.keys() for kind in scheme.needs()]
    return all(names & set(inputs) for names in needed) and set(inputs) <= set().union(*needed)


def _check_inputs(scheme: type[Scheme], inputs: Collection[str]) -> set[str]:
    """The kinds that are sent."""
    readers = readers_of(scheme, inputs)
    for kind in scheme.needs():
        if kind.name not in readers:
            wanted = f"one of {listed(kind.inputs)}" if len(kind.inputs) > 1 else in_words(kind)
            raise InvalidInputError(f"scheme={scheme.name} needs {wanted}")
    return set(readers)


def _check_code(scheme: type[Scheme], given: dict[str, Any]) -> None:
    if (code := given.get("code")) in PACKET_CODES and not issubclass(scheme, PacketScheme):
        raise InvalidInputError(
            f"code={code} is for schemes that send packets, and scheme={scheme.name} sends none"
        )
    if code == CAPACITY:
        _refuse(given, {"record", "packet_loss", "modulation"}, "code=capacity, which sends no waveform")
        if given.get("csi") == "none" and given.get("waveform") != "none":
            raise InvalidInputError("code=capacity knows the fade, so it cannot be used with csi=none")


def channel_fields(given: Mapping[str, Any]) -> ChannelFields:
    """Those that are given, and the defaults of the numerology or of the plain channel."""
    defaults = PRESETS[given.get("numerology", Numerology().numerology)].channel_defaults
    if given.get("waveform") == "none":
        defaults = {"channel": next(iter(PLAIN_CHANNELS))}
    paths = ChannelFields(**defaults | _owned(given, ChannelFields))
    if paths.channel not in CHANNELS_BY_WAVEFORM[paths.waveform]:
        raise InvalidInputError(
            f"waveform=none has the channels {listed(PLAIN_CHANNELS)}, and not channel={paths.channel}"
        )
    return paths


def _channel(given: dict[str, Any]) -> ChannelSpec:
    numerology, paths = Numerology(**_owned(given, Numerology)), channel_fields(given)
    if paths.medium == "symbols":
        _refuse(given, field_table.refused_by_channel(paths), f"waveform=none and channel={paths.channel}")
    else:
        honoured = {"equaliser"} if paths.has_waveform and _multiplexes(given) else set()
        advice = ", or a num_tx above 1 for the equaliser" * ("equaliser" in given.keys() - honoured)
        _refuse(given, PLAIN_FIELDS - honoured, "waveform=ofdm; give waveform=none" + advice)
        _refuse(given, field_table.refused_by_channel(paths) - honoured, f"channel={paths.channel}")
    paths = _with_motion(paths, given, numerology)
    profile_of(paths, numerology.ofdm)
    impairments, fingerprints = {}, dict[str, str]()
    for name, kind in IMPAIRMENTS.all().items():
        if (own := _owned(given, kind.Config)) and (values := validated(kind.Config, own)) != kind.Config():
            impairments[name] = values.model_dump(mode="json")
            fingerprints |= kind.own_fingerprint()
    return ChannelSpec(**vars(paths), impairments=impairments, fingerprints=fingerprints)


def _multiplexes(given: Mapping[str, Any]) -> bool:
    return given.get("num_tx", 1) > 1 and given.get("precoding") != ALAMOUTI


def _is_blind(link: Mapping[str, Any], channel: ChannelFields, fading: Collection[str] = ("block",)) -> bool:
    """Whether tx will not know the fade: without CSI, or under such `fading` on the plain channel."""
    fades = channel.medium == "symbols" and channel.channel in ("rayleigh", "rician")
    return link.get("csi") == "none" or (fades and channel.fading in fading and link.get("csi") != "perfect")


def _is_best_by_alamouti(link: LinkConfig, channel: ChannelFields) -> bool:
    """No precoder does as well with one stream from two antennas, if tx does not know the fade."""
    if not (link.num_tx == 2 and link.multiplexes and _is_blind(vars(link), channel, ("block", "fast"))):
        return False
    if link.precodes_analog and link.csi == "none":
        return medium_for(link).read_reports([b""])[0].num_streams == 1
    return (link.fixed_streams or link.max_streams) == 1


def _with_motion(paths: ChannelFields, given: dict[str, Any], numerology: Numerology) -> ChannelFields:
    """A speed becomes `doppler_hz` here, and nothing later knows which of the two was given."""
    if "feedback_delay_ms" in given and not given.keys() & {"doppler_hz", "speed_kmh"}:
        raise InvalidInputError(
            "feedback_delay_ms needs doppler_hz or speed_kmh: the CSI of a still channel does not age"
        )
    if "speed_kmh" not in given:
        if "carrier_hz" in given:
            raise InvalidInputError("carrier_hz needs speed_kmh: it only turns a speed into a Doppler shift")
        return paths
    if "doppler_hz" in given:
        raise InvalidInputError("give doppler_hz or speed_kmh, not both")
    motion = MotionFields(**_owned(given, MotionFields))
    if motion.doppler_hz > (limit := max_doppler_hz(paths, numerology.ofdm)):
        raise InvalidInputError(
            f"speed_kmh can be at most {limit / motion.hz_per_kmh:g} at this carrier_hz, sample rate and "
            f"numerology, which is a Doppler shift of {limit:g} Hz"
        )
    return paths.model_copy(update={"doppler_hz": motion.doppler_hz})


def _link(scheme: type[Scheme], given: dict[str, Any], channel: ChannelSpec) -> LinkConfig:
    """Of the channel's fields, a scheme learns two: `packet_loss`, for which a baseline may plan its parity, and
    `feedback_delay_ms`, which either end could time.
    """
    if given.get("csi") == "none" and given.get("matching") == "on":
        raise InvalidInputError("matching=on needs the CSI report, and csi=none has none")
    if given.get("csi") == "none":
        _refuse(given, {"feedback_ber"}, "csi=none")
    elif "assumed_snr_db" in given and "feedback_ber" not in given:
        raise InvalidInputError(
            "assumed_snr_db needs csi=none or feedback_ber: with a report, tx assumes nothing"
        )
    if given.get("csi") == "perfect":
        _refuse(given, {"estimator"}, "csi=perfect")
    if scheme.radio_only and channel.medium == "bits":
        raise InvalidInputError(
            f"scheme={scheme.name} needs a waveform, and channel={channel.channel} has none"
        )
    planned_for = {"packet_loss": channel.packet_loss, "feedback_delay_ms": channel.feedback_delay_ms}
    kind_class = scheme.kinds()[0]
    visible = _owned(given, *LINK_OWNERS, scheme.Config, kind_class.Config) | planned_for
    with scheme.blamed("configure"):
        fields = scheme.configure(visible)
        values = validated(scheme.Config, _owned(fields, scheme.Config))
    link = {"estimator": "lmmse" if scheme.profile == "paper" else "preamble"} | _owned(fields, *LINK_OWNERS)
    link |= {"medium": channel.medium} | FIXED_BY_MEDIUM[channel.medium]
    if channel.has_waveform and not _multiplexes(link):
        link["equaliser"] = None
    if _multiplexes(link):
        link["precodes_analog"] = scheme.is_analog(values, is_blind=_is_blind(link, channel))
    if link.get("code_rate") and link.get("code") not in ("auto", NR_LDPC):
        raise InvalidInputError(f"code_rate is for code={NR_LDPC}, and the code here is {link.get('code')}")
    kind = kind_class.create(_owned(fields, kind_class.Config))
    link |= LinkConfig.storing(kind.config, "source_fields") | {
        "scheme": scheme.name,
        "profile": scheme.profile,
        "scheme_fields": values.model_dump(mode="json"),
        "fingerprints": fingerprints_of(scheme, values, kind),
        "single_carrier": scheme.single_carrier,
    }
    config = validated(LinkConfig, link)
    if _is_best_by_alamouti(config, channel):
        return validated(LinkConfig, link | {"precoding": ALAMOUTI, "precodes_analog": False})
    return config


def _refuse(given: dict[str, Any], unwanted: set[str], reason: str) -> None:
    table = field_table.table()
    if names := sorted(
        name for name in unwanted & given.keys() if not table[name][0].is_neutral(given[name])
    ):
        raise InvalidInputError(f"{' and '.join(names)} cannot be used with {reason}")
