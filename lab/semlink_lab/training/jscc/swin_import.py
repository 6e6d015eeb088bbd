"""Read a checkpoint of SwinJSCC's authors into our own network. Only tensors are loaded, never code."""

import re
from pathlib import Path

import torch
from torch import Tensor

from semlink.errors import InvalidInputError
from semlink_lab.training.jscc.swinjscc import Shape, SwinJSCC

STAGES = 4
COMPUTED = ("attn_mask", "relative_position_index")
"""Buffers that follow from the picture's size, and hold nothing learned."""
SUPPORTED = "a SwinJSCC_w/_SA or SwinJSCC_w/_SAandRA model for high-resolution pictures"


def read_checkpoint(path: Path) -> SwinJSCC:
    """The small, base or large model, whichever the tensors' shapes show."""
    try:
        stored = torch.load(path, map_location="cpu", weights_only=True)
    except OSError:
        raise
    except Exception as error:  # what a damaged file raises depends on where it is damaged
        raise InvalidInputError(f"{path} is not a whole torch file of tensors alone") from error
    try:
        weights = _renamed(stored.get("state_dict", stored))
        model = SwinJSCC(_shape(weights))
        model.load_state_dict(weights)
    except (AttributeError, KeyError, IndexError, RuntimeError) as error:
        raise InvalidInputError(f"{path} does not hold the tensors of {SUPPORTED}") from error
    return model.eval()


def _renamed(stored: dict[str, Tensor]) -> dict[str, Tensor]:
    """In a model with both ModNets, the encoder's lists that end in 1 are for the SNR, and the others for the rate."""
    rules = [(r"^module\.", ""), (r"patch_embed\.proj", "embed"), (r"head_list", "head")]
    if any("sm_list1" in name for name in stored):
        rules += [(r"^encoder\.([sb]m_list)\.", r"encoder.rate_modnet.\1."), (r"_list1\.", "_list.")]
    rules += [(r"coder\.([sb]m_list)", r"coder.snr_modnet.\1"), ("sm_list", "layers")]
    rules += [(r"bm_list\.(\d+)\.fc", r"modulators.\1")]
    weights = {}
    for name, tensor in stored.items():
        for pattern, replacement in rules:
            name = re.sub(pattern, replacement, name)
        if name.startswith(("encoder.", "decoder.")) and not name.endswith(COMPUTED):
            weights[name] = tensor
    return weights


def _shape(weights: dict[str, Tensor]) -> Shape:
    stages = [f"encoder.layers.{stage}.blocks." for stage in range(STAGES)]
    head = weights.get("encoder.head.weight")
    return Shape(
        widths=tuple(len(weights[f"{stage}0.norm1.weight"]) for stage in stages),
        depths=tuple(
            sum(n.startswith(stage) and n.endswith("norm1.weight") for n in weights) for stage in stages
        ),
        heads=tuple(weights[f"{stage}0.attn.relative_position_bias_table"].shape[1] for stage in stages),
        modnet_width=len(weights["decoder.snr_modnet.layers.0.weight"]),
        fixed_channels=None if head is None else len(head),
    )
