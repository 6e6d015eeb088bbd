"""The metadata of recordings from earlier releases, rewritten in today's format."""

import base64
from typing import Any

V1_SCHEME_FIELDS = (
    *("allocator", "packing", "importance", "relevance", "side_info"),
    *("mask_coding", "decoder", "tiles", "parity"),
)
V1_SCHEME_PLANS = {
    ("semantic", "tuned"): ("modulation", "allocation", "assignment", "tilt"),
    ("semantic", "paper"): ("allocation",),
}
V1_LINK_PLAN = ("modulation", "header_modulation", "header_code", "depth")
V1_STATISTICS_BYTES = 4 * (1 + 272)
"""A context held the noise and the power at each delay before the report."""
V1_LOWEST_MEAN_DB, V1_LOWEST_LEVEL_DB = -50, -24
"""The second is relative to the mean."""
RENAMED_MODELS = {
    ("deepjscc-v", "aef38ac6162b7d42cf79796058609ab4bb9b617e85d9304c561f5889b98d7e13"): "deepjscc-v-0.2",
    ("deepjscc-v", "dac0ed2d67aee7475d288e3f15dbaf42f068cb3412553feb1ac49df8af898de1"): "deepjscc-v-0.7",
    (
        "swinjscc-mini",
        "a91fc7c933f1ef704c3b8c841334afe03958b6797991494df81b48788ab20ef0",
    ): "swinjscc-mini-0.2",
}
"""Shipped bundles whose names have passed to retrained ones, by that name and their hash."""
Json = dict[str, Any]


def upgrade_recording(extension: Json) -> Json:
    """A recording's `semlink` extension, by names without their prefix. An unknown version stays as it is."""
    if extension["version"] == 1:
        extension = _as_version_3(extension)
    if extension["version"] in (2, 3):  # version 3 only added to what a plan and a CSI report may hold
        extension = extension | {"version": 4, "link": extension["link"] | {"precoding": "alamouti"}}
    if extension["version"] == 4:
        extension = extension | {"version": 5, "link": _with_its_filter(extension["link"])}
    if extension["version"] == 5:
        extension = extension | {"link": _with_its_model(extension["link"])}
    return extension


def _with_its_filter(link: Json) -> Json:
    """Up to version 4, `picture` had only its small filters, and the paper's carrier only its first refiner."""
    fields = link.get("scheme_fields", {})
    if link["scheme"] == "picture":
        return link | {"scheme_fields": fields | {"filter": "small"}}
    if link["scheme"] == "carrier" and fields.get("decoder") == "gan":
        return link | {"scheme_fields": fields | {"decoder": "gan-0.2"}}
    return link


def _with_its_model(link: Json) -> Json:
    for (name, digest), kept_as in RENAMED_MODELS.items():
        if (prints := dict(link.get("fingerprints", {}))).pop(f"model:{name}", None) == digest:
            return link | {
                "scheme_fields": link.get("scheme_fields", {}) | {"model": kept_as},
                "fingerprints": prints | {f"model:{kept_as}": digest},
            }
    return link


def _as_version_3(extension: Json) -> Json:
    link, bursts = _from_version_1(extension["link"], extension["bursts"])
    plans = {position: _only(burst, ("plan", "levels")) for position, burst in enumerate(bursts)}
    return {
        "version": 3,
        "link": link,
        "plans": plans,
        "unmarked": [burst["num_samples"] for burst in bursts],
    }


def _from_version_1(link: Json, bursts: list[Json]) -> tuple[Json, list[Json]]:
    """Version 1 held every scheme's fields in the link, and the semantic schemes' choices in each plan."""
    scheme = link["scheme"], link["profile"]
    upgraded = {
        name: value for name, value in link.items() if name not in (*V1_SCHEME_FIELDS, "task_hash", "sync")
    }
    upgraded["scheme_fields"] = _only(link, V1_SCHEME_FIELDS)
    upgraded["single_carrier"] = scheme == ("analog", "paper")
    if "task_hash" in link:
        upgraded["fingerprints"] = {f"task:{link['task']}": link["task_hash"]}
    plans = [
        _only(burst["plan"], V1_LINK_PLAN) | {"scheme": _only(burst["plan"], V1_SCHEME_PLANS.get(scheme, ()))}
        for burst in bursts
    ]
    return upgraded, [
        burst | {"plan": plan} | _levels(burst) for burst, plan in zip(bursts, plans, strict=True)
    ]


def _levels(burst: Json) -> Json:
    """The report was the mean SNR in steps of 0.5 dB, then each subcarrier's in steps of 1 dB, a byte each."""
    if not burst.get("context"):
        return {}
    mean, *levels = base64.b64decode(burst["context"])[V1_STATISTICS_BYTES:]
    mean_snr_db = V1_LOWEST_MEAN_DB + mean / 2
    lowest_db = mean_snr_db + V1_LOWEST_LEVEL_DB
    return {"levels": {"mean_snr_db": mean_snr_db, "snr_db": [lowest_db + level for level in levels]}}


def _only(values: Json, names: tuple[str, ...]) -> Json:
    return {name: values[name] for name in names if name in values}
