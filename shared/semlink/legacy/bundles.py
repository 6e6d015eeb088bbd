"""Version 1 of a learned codec's `bundle.json`, which did not say how far the latent may be cut."""

from typing import Any

MIN_RATIO = 1 / 48
"""The models that semlink trained or imported go down to this ratio, as long as each place in the latent keeps
three values for its colour."""
SAME_RATIO = 0.999
"""A ratio within this factor of the whole latent's is that ratio, rounded."""


def upgrade_manifest(manifest: dict[str, Any]) -> dict[str, Any]:
    """From every key's valid value. Scores, or a budget below the whole latent, show a model that may be cut."""
    budget, parts = manifest["bandwidth_ratio"], manifest["parts"]
    one_channel = parts / (2 * 3 * manifest["stride"] ** 2)
    whole = SAME_RATIO * manifest["channels"] * one_channel
    if not (manifest["chooses_channels"] or (budget and budget < whole)):
        return manifest
    in_colour = max(MIN_RATIO, 3 * one_channel / parts)
    least = max(min(in_colour, budget or in_colour), one_channel)
    return manifest | {"min_bandwidth_ratio": least if least < whole else one_channel}
