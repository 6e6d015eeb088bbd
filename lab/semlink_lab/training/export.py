"""Export torch modules as ONNX graphs that leave the pretrained weights out."""

import io
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path

import onnx
import torch
from safetensors.torch import load_file

from semlink.errors import blaming
from semlink.models.checkpoints import Checkpoint, fetch


def gather_graph(graph: Path, folder: Path) -> Path:
    """Copy a user's graph into `folder` as one file, with any weights that its exporter put beside it."""
    with blaming(f"the backbone {graph.name}", "loading"):
        (folder / graph.name).write_bytes(onnx.load(graph).SerializeToString())
    return folder / graph.name


class Pretrained(torch.nn.Module):
    """A checkpoint's tensors under some prefixes, as frozen parameters of the same names."""

    def __init__(self, checkpoint: Checkpoint, prefixes: tuple[str, ...]) -> None:
        super().__init__()
        for name, value in load_file(fetch(checkpoint)).items():
            if name.startswith(prefixes):
                *parents, leaf = name.split(".")
                module: torch.nn.Module = self
                for parent in parents:
                    if not hasattr(module, parent):
                        module.add_module(parent, torch.nn.Module())
                    module = module.get_submodule(parent)
                module.register_parameter(leaf, torch.nn.Parameter(value, requires_grad=False))

    def pair(self, name: str) -> tuple[torch.Tensor, torch.Tensor]:
        return self.get_parameter(f"{name}.weight"), self.get_parameter(f"{name}.bias")


def free_sides(*names: str) -> dict[str, dict[int, str]]:
    """The `dynamic_axes` of these pictures [batch, channels, H, W], which may have any height and width."""
    return {name: {2: f"{name}_rows", 3: f"{name}_columns"} for name in names}


def export_graph(
    module: torch.nn.Module,
    inputs: Mapping[str, torch.Tensor],
    outputs: list[str],
    path: Path,
    dynamic_axes: Mapping[str, Mapping[int, str]] | None = None,
    external: Collection[str] = (),
) -> None:
    """Write the graph. Parameters named in `external` keep their name and shape, but not their values."""
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter keeps each parameter whole and under its own name, which binding relies on.
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=dynamic_axes,
            do_constant_folding=False,
            opset_version=20,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    for tensor in model.graph.initializer:
        if tensor.name in external:
            tensor.ClearField("raw_data")
            tensor.data_location = onnx.TensorProto.EXTERNAL
            tensor.external_data.add(key="location", value="checkpoint")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(model.SerializeToString())
