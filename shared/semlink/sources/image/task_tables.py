"""A task's fitted tables, and the checks that they pass when they are read."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from semlink.core.arrays import Array

MOMENTS_SHAPE = (9, 9, 9)
ROUNDING = 0.01
"""The relative error that the checks allow. The transform is stored in float16, which rounds by 0.0005."""


@dataclass(frozen=True)
class Tables:
    mean: Array
    """Of each pooled feature: [width]."""
    deviation: Array
    relevance: Array
    """STR: the mean absolute class-centred gradient of the logits, by standardised feature."""
    signed_relevance: Array
    """STR as Eq. 16 writes it: the size of the mean gradient."""
    similarity: Array
    """The mean ISR."""
    bit_moments: Array
    """[9, 9, 9]: for each depth b, the second moments of (feature, its b quantiser bits as ±1)."""
    analysis: Array
    """[components, width]: standardised features to uncorrelated components of variance 1."""
    synthesis: Array
    """[components, width]: each component's share of the features."""
    component_weights: Array
    """What an error in each component costs, in descending order; sums to 1."""


def read_tables(path: Path) -> Tables:
    """Raises a ValueError that names the table and the rule that it breaks."""
    arrays, names = load_file(path), [field.name for field in fields(Tables)]
    if missing := [name for name in names if name not in arrays]:
        raise ValueError(f"it lacks {', '.join(missing)}")
    tables = Tables(**{name: arrays[name].astype(np.float32) for name in names})
    _check_shapes(tables)
    _check_ranges(tables)
    _check_structure(tables)
    return tables


def _check_shapes(tables: Tables) -> None:
    width, components = tables.mean.size, tables.component_weights.size
    shapes = {
        "bit_moments": MOMENTS_SHAPE,
        "analysis": (components, width),
        "synthesis": (components, width),
        "component_weights": (components,),
    }
    for name, array in vars(tables).items():
        if array.shape != (shape := shapes.get(name, (width,))):
            raise ValueError(
                f"{name} has the shape {list(array.shape)}; with {width} values in mean and {components} in "
                f"component_weights, it must be {list(shape)}"
            )


def _check_ranges(tables: Tables) -> None:
    for name, array in vars(tables).items():
        if not np.isfinite(array).all():
            raise ValueError(f"{name} holds NaN or infinity")
    for name in ("deviation", "component_weights"):
        if (least := getattr(tables, name).min()) <= 0:
            raise ValueError(f"{name} must be above 0, but holds {least:g}")
    for name in ("relevance", "signed_relevance", "similarity"):
        if (least := getattr(tables, name).min()) < 0:
            raise ValueError(f"{name} must not be negative, but holds {least:g}")


def _check_structure(tables: Tables) -> None:
    """What fitting guarantees, and so what finds damage that leaves every value in its range."""
    weights, moments = tables.component_weights.astype(float), tables.bit_moments.astype(float)
    if (np.diff(weights) > 0).any() or abs(weights.sum() - 1) > ROUNDING:
        raise ValueError("component_weights must descend, and sum to 1")
    if not np.allclose(moments, moments.mT, atol=ROUNDING) or np.linalg.eigvalsh(moments).min() < -ROUNDING:
        raise ValueError("bit_moments must be symmetric, with no negative variance")
    if not np.allclose(moments[1:, 1, 1], 1, atol=ROUNDING):
        raise ValueError("bit_moments must give a bit of ±1 a mean square of 1")
    for component, (analysis, synthesis) in enumerate(zip(tables.analysis, tables.synthesis, strict=True)):
        terms = analysis.astype(float) * synthesis
        if abs(terms.sum() - 1) > ROUNDING * np.abs(terms).sum():
            raise ValueError(f"synthesis does not invert analysis for component {component}")
