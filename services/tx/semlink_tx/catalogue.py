"""What the console offers, derived from the schemes, the fields' owners, the metrics and the tasks."""

from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from semlink.channel.explanations import explain_channel
from semlink.channel.impairments import interference
from semlink.channel.motion import MotionFields
from semlink.channel.spec import CHANNELS, CHANNELS_BY_WAVEFORM, FADING, PLAIN_FIELDS, ChannelFields
from semlink.metrics.base import Metric
from semlink.metrics.costs import FIRST_COST_RANK
from semlink.models.bundles import bundle_folders
from semlink.radio.config import ALAMOUTI
from semlink.radio.numerology import PRESETS
from semlink.schemes.base.scheme import IMAGE, PAYLOAD, SCHEMES, Scheme
from semlink.session.fields import OwnedField, RequestFields, refused_by_channel, refused_by_scheme, table
from semlink.session.router import channel_fields
from semlink.sources.audio.kind import AudioKind
from semlink.sources.bits.kind import MAX_PAYLOAD_BYTES
from semlink.sources.image import images
from semlink.sources.image.tasks import task_folders
from semlink.sources.text.kind import TextKind
from semlink.trials.comparison import MAX_TRIALS
from semlink.trials.grid import SINGLE_FIELDS, PayloadLength
from semlink.trials.labels import AXIS_TITLES, COST_AXES
from semlink.trials.spec import DEFAULT_TRANSMISSIONS, MAX_POINTS
from semlink_tx.field_labels import group_of, is_impairment, label_of, place_of
from semlink_tx.trials.unpacking import MAX_FILES, MAX_UPLOAD_BYTES

DESCRIPTIVE_KEYS = {"default", "description", "title", "enum"}
TEXT_AND_AUDIO = (TextKind.name, AudioKind.name)
"""The kinds of source that the console sends, besides pictures and payloads."""
ONE_STREAM = {"num_tx": "1", "precoding": ALAMOUTI}
PREREQUISITES = {
    "num_streams": {
        "needs": "num_tx and num_rx above 1, without precoding=alamouti",
        "unless": [ONE_STREAM | {"num_rx": "1"}],
    },
    "precoding": {"needs": "num_tx above 1", "unless": [{"num_tx": "1"}]},
    "antenna_correlation": {
        "needs": "num_tx or num_rx above 1",
        "unless": [{"num_tx": "1"}, {"num_rx": "1"}],
    },
    "equaliser": {
        "needs": "waveform=none, or num_tx above 1 without precoding=alamouti",
        "unless": [{"waveform": "ofdm"}, ONE_STREAM],
    },
}
"""Fields that depend on several others. One applies if, for some entry of `unless`, no field has the value there."""


def catalogue() -> dict[str, Any]:
    """A request may hold a field that both its scheme and its channel list, if `switches` and `prerequisites` allow."""
    schemes = sorted(
        (one for one in SCHEMES.all().values() if one.source_kind in (IMAGE, PAYLOAD, *TEXT_AND_AUDIO)),
        key=lambda one: (
            one.source_kind in TEXT_AND_AUDIO,
            not one.is_default,
            not one.needs_image,
            one.needs_payload,
        ),
    )
    own_menus = {field for scheme in schemes for field in _own_menus(scheme)}
    shared = ([field for field in owned if field not in own_menus] or owned for owned in table().values())
    fields = {owned[0].name: _field(owned) for owned in sorted(shared, key=place_of)}
    fields["channel"]["explanations"] = {name: asdict(explain_channel(name)) for name in CHANNELS}
    fields["task"]["enum"] = sorted(task_folders())
    fields["model"]["examples"] = sorted(bundle_folders())
    metrics = Metric.registry.all().values()
    fields["metrics"]["examples"] = [metric.name for metric in metrics if metric.opt_in]
    return {
        "schemes": [_scheme(scheme) for scheme in schemes],
        "channels": {
            name: {
                "waveform": ChannelFields(channel=name).has_waveform,
                "fields": sorted(fields.keys() - _refused_by_all([name], CHANNELS_BY_WAVEFORM)),
            }
            for name in CHANNELS
        },
        "channel_settings": sorted(set().union(*CHANNELS.values(), PLAIN_FIELDS, {"waveform"}) - FADING),
        "switches": _switches(),
        "prerequisites": PREREQUISITES,
        "numerologies": {name: preset.channel_defaults for name, preset in PRESETS.items()},
        "fields": fields,
        "trials": {
            "payload_bits": _field([OwnedField("payload_bits", PayloadLength)]),
            "refused": sorted(SINGLE_FIELDS),
            "default_frames": DEFAULT_TRANSMISSIONS,
            "axis_titles": AXIS_TITLES,
            "cost_axes": list(COST_AXES),
            "first_cost_rank": FIRST_COST_RANK,
        },
        "metrics": {one.name: {"title": one.label or one.name, "needs": one.needs} for one in metrics},
        "limits": {
            "image_bytes": images.MAX_BYTES,
            "audio_bytes": AudioKind.max_bytes,
            "payload_bytes": MAX_PAYLOAD_BYTES,
            "upload_bytes": MAX_UPLOAD_BYTES,
            "upload_files": MAX_FILES,
            "points": MAX_POINTS,
            "compared_trials": MAX_TRIALS,
        },
    }


def _switches() -> dict[str, dict[str, dict[str, Any]]]:
    """The fields whose value decides which others apply.

    Each value lists the fields that are `refused` under it. It may also give other fields' `defaults`, and the only
    `channels` that it allows.
    """
    of_interferers = set().union(*interference.FIELDS_OF.values())
    defaults = {"sir_db": interference.DEFAULT_SIR_DB, "interference_share": interference.DEFAULT_SHARE}
    return {
        "interference": {
            kind: {"refused": sorted(of_interferers.difference(names)), "defaults": defaults}
            for kind, names in interference.FIELDS_OF.items()
        },
        "waveform": {
            name: {"refused": sorted(_refused_by_all(channels, [name])), "channels": list(channels)}
            | (
                {"defaults": {"channel": channel_fields({"waveform": name}).channel}}
                if name == "none"
                else {}
            )
            for name, channels in CHANNELS_BY_WAVEFORM.items()
        },
    }


def _refused_by_all(channels: Iterable[str], waveforms: Iterable[str]) -> set[str]:
    pairs = [(c, w) for w in waveforms for c in channels if c in CHANNELS_BY_WAVEFORM[w]]
    return set.intersection(*(_always_refused(ChannelFields(channel=c, waveform=w)) for c, w in pairs))


def _always_refused(paths: ChannelFields) -> set[str]:
    """Over OFDM, `equaliser` depends on the antennas."""
    return refused_by_channel(paths) - ({"equaliser"} if paths.has_waveform else set())


def _scheme(scheme: type[Scheme]) -> dict[str, Any]:
    return {
        "scheme": scheme.name,
        "summary": scheme.summary(),
        "profile": scheme.profile,
        "source_kind": scheme.source_kind,
        "needs_image": scheme.needs_image,
        "takes_payload": scheme.takes_payload,
        "needs_payload": scheme.needs_payload,
        "returns": scheme.returns,
        "radio_only": scheme.radio_only,
        "single_carrier": scheme.single_carrier,
        "fields": sorted(table().keys() - refused_by_scheme(scheme)),
        "defaults": scheme.defaults | scheme.Config().model_dump(mode="json"),
        "own_schemas": {
            field.name: _field([field])
            | {"title": field.info.title or f"{scheme.name} {field.name}".replace("_", " ").capitalize()}
            for field in _own_menus(scheme)
        },
    }


def _own_menus(scheme: type[Scheme]) -> list[OwnedField]:
    """The fields that get a menu for this scheme alone: `codec` offers Opus to speech, and not JPEG."""
    if scheme.source_kind not in TEXT_AND_AUDIO:
        return []
    shared = (field for owned in table().values() if len(owned) > 1 for field in owned)
    return [field for field in shared if field.owner is scheme.Config and "enum" in field.schema]


def _field(owned: list[OwnedField]) -> dict[str, Any]:
    """Its schema, and how to present it. A name that schemes share takes whatever any of them takes."""
    schemas = [field.schema for field in owned]
    schema = {
        key: value
        for key, value in schemas[0].items()
        if key in DESCRIPTIVE_KEYS or all(other.get(key) == value for other in schemas)
    }
    choices = list(dict.fromkeys(value for other in schemas for value in other.get("enum", ())))
    if choices:
        schema.pop("enum", None)
        schema["enum" if all("enum" in other for other in schemas) else "examples"] = choices
    owner = owned[0].owner
    return schema | {
        "title": label_of(owned[0]),
        "group": group_of(owned)[1],
        "after_source": owner in (RequestFields, ChannelFields, MotionFields) or is_impairment(owner),
    }
