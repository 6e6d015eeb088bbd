"""ONNX graphs, shipped or a user's own.

A shipped graph holds no pretrained weights: it names them as external tensors, and they are bound from the
hub's safetensors file when the graph loads.
"""

import ctypes
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnxruntime as ort
from safetensors import safe_open

from semlink.core.arrays import Array
from semlink.core.settings import current_settings
from semlink.errors import UnavailableError
from semlink.models.checkpoints import Checkpoint, fetch

ARTEFACTS = Path(__file__).parents[1] / "artefacts"
Converter = Callable[[Path], dict[str, Array]]
"""From a checkpoint's file to the tensors that a graph names."""


class GraphSession(ort.InferenceSession):
    """A session that knows where it came from, so that its runs can be recorded and counted."""

    path: Path
    checkpoint: Checkpoint | None
    prefixes: tuple[str, ...]
    convert: Converter | None

    def run(self, output_names: Any, input_feed: dict[str, Array], run_options: Any = None) -> Any:
        if (runs := _recorded.get()) is None:
            return super().run(output_names, input_feed, run_options)
        start = time.perf_counter()
        outputs = super().run(output_names, input_feed, run_options)
        runs.append(GraphRun(self, input_feed, time.perf_counter() - start))
        return outputs

    def reopen(self, options: ort.SessionOptions) -> "GraphSession":
        return open_graph(self.path, self.checkpoint, self.prefixes, options=options, convert=self.convert)


@dataclass(frozen=True, eq=False)
class GraphRun:
    graph: GraphSession
    inputs: dict[str, Array]
    seconds: float


_recorded: ContextVar[list[GraphRun] | None] = ContextVar("graph_runs", default=None)


@contextmanager
def recording_runs(runs: list[GraphRun]) -> Iterator[None]:
    """Add each run of a graph within the block to `runs`."""
    token = _recorded.set(runs)
    try:
        yield
    finally:
        _recorded.reset(token)


def open_graph(
    graph: Path,
    checkpoint: Checkpoint | None = None,
    prefixes: tuple[str, ...] = ("",),
    threads: int = 0,
    options: ort.SessionOptions | None = None,
    convert: Converter | None = None,
) -> GraphSession:
    """Load a graph, and bind to it the checkpoint's tensors whose names start with one of `prefixes`.

    The graph must name exactly those tensors, or those that `convert` makes of the checkpoint. `threads=0` takes
    SEMLINK_THREADS; give 1 for a small graph.
    """
    settings = current_settings()
    if settings.onnx_provider not in ort.get_available_providers():
        offered = ", ".join(ort.get_available_providers())
        raise UnavailableError(
            f"SEMLINK_ONNX_PROVIDER is {settings.onnx_provider}; onnxruntime has {offered}"
        )
    options = options or ort.SessionOptions()
    options.intra_op_num_threads = threads or settings.threads
    options.log_severity_level = 3
    # Three services share the cores, so a thread stops spinning as soon as its run ends.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    tensors: list[ort.OrtValue] = []
    if checkpoint is not None:
        bound = convert(fetch(checkpoint)) if convert else _stored(fetch(checkpoint), prefixes)
        names = list(bound)
        tensors += [ort.OrtValue.ortvalue_from_numpy(bound.pop(name)) for name in names]
        options.add_external_initializers(names, tensors)
    session = GraphSession(graph.read_bytes(), options, providers=[settings.onnx_provider])
    session.path, session.checkpoint, session.prefixes, session.convert = graph, checkpoint, prefixes, convert
    tensors.clear()
    if settings.onnx_provider not in session.get_providers():  # onnxruntime has fallen back to another
        raise UnavailableError(
            f"SEMLINK_ONNX_PROVIDER is {settings.onnx_provider}, which failed to load for {graph.name}; "
            "onnxruntime has printed why, such as a missing driver or library"
        )
    session.disable_fallback()  # or a run that fails would move the session to the CPU
    if platform.libc_ver()[0] == "glibc":  # it would keep the copies that loading made: 600 MB for MAE
        ctypes.CDLL(None).malloc_trim(0)
    return session


def _stored(path: Path, prefixes: tuple[str, ...]) -> dict[str, Array]:
    with safe_open(path, "np") as file:
        stored = file.keys()
        names = [n for n in stored if n.startswith(prefixes) and not n.endswith("num_batches_tracked")]
        return {name: file.get_tensor(name) for name in names}
