"""Write an encoder and a decoder as a bundle, once ONNX Runtime computes what torch does."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import TypeAdapter, ValidationError
from torch import Tensor

from semlink.errors import InvalidInputError, validated
from semlink.link.config import BundleName
from semlink.models import bundles
from semlink.models.bundles import DECODER, ENCODER, MANIFEST, Manifest
from semlink.models.graphs import open_graph
from semlink.settings import Settings
from semlink.torch.graphs import DecoderGraph, EncoderGraph, evaluating, modules_of, to_onnx
from semlink.torch.probing import Codec, Layout, probe

TILE = 512
"""With its margins, a tile has more pixels than a Kodak photo, which therefore goes in one piece."""
TOLERANCE = 1e-3
"""ONNX Runtime's largest error, as a share of torch's largest output."""


def export(
    name: str,
    encoder: Callable[..., Any],
    decoder: Callable[..., Any],
    *,
    bandwidth_ratio: float | None = None,
    tile: int | None = None,
    margin: int = 64,
    description: str = "",
    folder: Path | str | None = None,
) -> Path:
    """Write a bundle that `scheme=jscc model=NAME` serves, in place of any of that name, and return its folder.

    `encoder` takes pictures [batch, 3, H, W] in 0..1 and returns a real or complex latent, from which `decoder`
    makes pictures again. Each is a module, a module's method or a function. Either may take `snr_db` and
    `bandwidth_ratio`, each [batch], and `size`. The decoder may take `snr`, as `Channel` returns it.

    `bandwidth_ratio` is the budget of a request that names none; without it, the whole latent goes.
    `tile` is the side of a model that takes one size only. `margin` is how many pixels around a tile of a large
    picture the networks see. `folder` is where bundles live, by default SEMLINK_BUNDLES_DIR.

    >>> import tempfile
    >>> encoder, decoder = torch.nn.Conv2d(3, 8, 4, 4), torch.nn.ConvTranspose2d(8, 3, 4, 4)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     export("mine", encoder, decoder, folder=folder).name
    'mine'
    """
    target = destination(name, folder)
    if not (callable(encoder) and callable(decoder)):
        raise InvalidInputError("the encoder and the decoder must each be a module, a method or a function")
    if (tile is not None and tile < 1) or margin < 0:
        raise InvalidInputError(f"tile must be positive and margin at least 0, not {tile} and {margin}")
    target.parent.mkdir(parents=True, exist_ok=True)
    modules = modules_of(encoder) + modules_of(decoder)
    with evaluating(modules), tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
        codec, layout = probe(Codec(encoder, decoder), tile)
        draft = Path(scratch, "new")
        draft.mkdir()
        _write_graphs(codec, layout, draft)
        manifest = _manifest(layout, margin, description=description, bandwidth_ratio=bandwidth_ratio)
        (draft / MANIFEST).write_text(manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")
        if target.exists():
            target.rename(Path(scratch, "old"))
        draft.rename(target)
    return target


def destination(name: str, folder: Path | str | None) -> Path:
    """Where the bundle would go. Raises if it may not."""
    try:
        name = TypeAdapter(BundleName).validate_python(name)
    except ValidationError as error:
        raise InvalidInputError("a model's name is up to 64 of a-z, 0-9, '.', '_' and '-'") from error
    if folder is None and (bundles.SHIPPED / name).exists():
        raise InvalidInputError(f"{name} is a model that semlink ships; choose another name")
    target = Path(folder or Settings().bundles_dir) / name
    if target.exists() and not (target / MANIFEST).is_file():
        raise InvalidInputError(f"{target} exists, and is no bundle; choose another name")
    return target


def _manifest(layout: Layout, margin: int, **given: Any) -> Manifest:
    def rounded(length: int) -> int:
        return -(-length // layout.multiple) * layout.multiple

    shared = {name: getattr(layout, name) for name in Manifest.model_fields if hasattr(layout, name)}
    overlaps = layout.spatial and not layout.one_size
    tile = layout.min_side if layout.one_size else rounded(TILE if overlaps else TILE + 2 * margin)
    return validated(Manifest, shared | given | {"tile": tile, "margin": rounded(margin) * overlaps})


def _write_graphs(codec: Codec, layout: Layout, folder: Path) -> None:
    """Trace at one size, SNR and rate, and check at others, the smallest size among them."""
    least, step = layout.min_side, 0 if layout.one_size else layout.multiple
    spare = step * -(-48 // layout.multiple)
    cases = [
        (least + 2 * spare + step, least + spare + step, 10.0, 1 / 12),
        (least, least, 2.0, 1 / 24),
        (least + step, least + 3 * spare, 13.0, 1 / 8),
    ]
    encoder, decoder = EncoderGraph(codec, layout), DecoderGraph(codec, layout)
    generator = torch.Generator().manual_seed(0)
    images, latents = [], []
    for height, width, snr_db, ratio in cases:
        conditions = {"snr_db": torch.tensor([snr_db]), "bandwidth_ratio": torch.tensor([ratio])}
        images.append({"image": torch.rand(1, 3, height, width, generator=generator), **conditions})
        try:
            latent = encoder(**images[-1])[0]
        except Exception as error:  # the researcher's code may raise anything
            raise InvalidInputError(
                f"the encoder fails on {height}×{width} pixels at {snr_db:g} dB and a ratio of {ratio:.3f}. "
                f"Its latent must keep its shape at every SNR and rate; the link sends the start of it. {error}"
            ) from error
        snr = 10 ** (snr_db / 10) * (0.1 + torch.rand(*latent.shape[:-1], 1, generator=generator))
        latents.append({"latent": latent, "snr": snr.expand(latent.shape).contiguous(), **conditions})
    _write_graph(encoder, images, folder / ENCODER)
    _write_graph(decoder, latents, folder / DECODER)


def _write_graph(graph: EncoderGraph | DecoderGraph, cases: list[dict[str, Tensor]], path: Path) -> None:
    end = path.stem
    try:
        path.write_bytes(to_onnx(graph, cases[0]))
        session = open_graph(path, threads=1)
    except OSError:
        raise
    except Exception as error:  # the exporters and onnxruntime share no narrower class
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise InvalidInputError(f"the {end} cannot be written as ONNX: {cause}") from error
    for inputs in cases:
        expected = [output.numpy() for output in graph(**inputs)]
        if not all(np.isfinite(output).all() for output in expected):
            raise InvalidInputError(f"the {end} returns NaN or infinity")
        try:
            computed = session.run(None, {i.name: inputs[i.name].numpy() for i in session.get_inputs()})
            for ours, theirs in zip(computed, expected, strict=True):
                np.testing.assert_allclose(ours, theirs, 0, TOLERANCE * np.abs(theirs).max(), strict=True)
        except Exception as error:  # a size that was traced as a constant fails in onnxruntime
            raise InvalidInputError(
                f"the {end} computes something else in ONNX than in torch. It must draw no random numbers, and never "
                "turn a size, the SNR or the rate into a Python number or branch; tile=N fixes the size"
            ) from error
