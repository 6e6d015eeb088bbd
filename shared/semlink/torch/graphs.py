"""A codec's two ends as the ONNX graphs of a bundle."""

import inspect
import io
import logging
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from semlink.torch.probing import Codec, Layout

OPSET = 20


def modules_of(function: Callable[..., Any]) -> list[nn.Module]:
    """The modules behind a module, one of its methods, or a function that calls some."""
    owners = [function, getattr(function, "__self__", None)]
    if inspect.isfunction(function):
        scopes = inspect.getclosurevars(function)
        owners += [*scopes.nonlocals.values(), *scopes.globals.values()]
    return [owner for owner in owners if isinstance(owner, nn.Module)]


@contextmanager
def evaluating(modules: list[nn.Module]) -> Iterator[None]:
    """Put the modules on the CPU and in evaluation mode, and afterwards back as they were."""
    modes = {part: part.training for module in modules for part in module.modules()}
    devices = {module: parameter.device for module in modules for parameter in module.parameters()}
    try:
        for module in modules:
            module.cpu().eval()
        with torch.no_grad():
            yield
    finally:
        for module, device in devices.items():
            module.to(device)
        for part, training in modes.items():
            part.training = training


class _End(nn.Module):
    def __init__(self, codec: Codec, layout: Layout, function: Callable[..., Any]) -> None:
        super().__init__()
        self.codec, self.layout, self.owners = codec, layout, nn.ModuleList(modules_of(function))


class EncoderGraph(_End):
    def __init__(self, codec: Codec, layout: Layout) -> None:
        super().__init__(codec, layout, codec.encoder)
        self.outputs = ["latent", "scores"][: 1 + layout.chooses_channels]

    def forward(self, image: Tensor, snr_db: Tensor, bandwidth_ratio: Tensor) -> tuple[Tensor, ...]:
        layout = self.layout
        latent, scores = self.codec.encode(image, snr_db, bandwidth_ratio)
        values = torch.view_as_real(latent) if latent.is_complex() else latent
        rows, columns = image.shape[2] // layout.stride, image.shape[3] // layout.stride
        values = values.reshape(1, layout.channels, rows, columns, layout.parts).float()
        return (values,) if scores is None else (values, scores.float())


class DecoderGraph(_End):
    def __init__(self, codec: Codec, layout: Layout) -> None:
        super().__init__(codec, layout, codec.decoder)
        self.outputs = ["image"]

    def forward(
        self, latent: Tensor, snr: Tensor, snr_db: Tensor, bandwidth_ratio: Tensor
    ) -> tuple[Tensor, ...]:
        layout = self.layout
        size = latent.shape[2] * layout.stride, latent.shape[3] * layout.stride
        if layout.shape:
            latent, snr = (values.reshape(1, *layout.shape, layout.parts) for values in (latent, snr))
        values = torch.view_as_complex(latent) if layout.parts == 2 else latent[..., 0]
        return (self.codec.decode(values, snr[..., 0], snr_db, bandwidth_ratio, size).float(),)


def to_onnx(graph: EncoderGraph | DecoderGraph, inputs: dict[str, Tensor]) -> bytes:
    """Tracing takes a fraction of the time of `torch.export`, which is left for what it lacks: complex numbers."""
    sized = [name for name, value in inputs.items() if value.ndim > 1 and not graph.layout.one_size]
    options: dict[str, Any] = {
        "input_names": list(inputs),
        "output_names": graph.outputs,
        "opset_version": OPSET,
    }
    example = tuple(inputs.values())
    with warnings.catch_warnings(action="ignore"), _quiet("torch.onnx"):
        try:
            buffer = io.BytesIO()
            axes = {name: {2: f"{name}_rows", 3: f"{name}_columns"} for name in (*sized, *graph.outputs)}
            torch.onnx.export(graph.eval(), example, buffer, dynamic_axes=axes, dynamo=False, **options)  # type: ignore[arg-type]
            return buffer.getvalue()
        except RuntimeError:
            free = dict.fromkeys((2, 3), torch.export.Dim.AUTO)
            shapes = {name: free if name in sized else None for name in inputs}
            # onnxscript's optimiser fails on `chunk` of a free size, and ONNX Runtime optimises anyway.
            program = torch.onnx.export(
                graph, example, dynamic_shapes=shapes, verbose=False, optimize=False, **options
            )
            return _without_stack_traces(program.model_proto).SerializeToString()  # type: ignore[union-attr]


def _without_stack_traces(model: Any) -> Any:
    """They hold the paths of the researcher's files, and would change the bundle's hash from machine to machine."""
    for node in model.graph.node:
        node.ClearField("metadata_props")
    return model


@contextmanager
def _quiet(name: str) -> Iterator[None]:
    logger = logging.getLogger(name)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
