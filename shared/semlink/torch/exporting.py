"""Write an encoder and a decoder as a bundle, once ONNX Runtime computes what torch does."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from semlink.core.config import BundleName
from semlink.core.hashing import file_hash
from semlink.core.settings import current_settings, settings_scope
from semlink.errors import InvalidInputError, validated
from semlink.models import bundles
from semlink.models.bundles import DECODER, ENCODER, MANIFEST
from semlink.models.manifest import Manifest
from semlink.torch.arguments import RATE_NAMES, arguments
from semlink.torch.borrowing import borrowed, uncompiled
from semlink.torch.measuring import check_range, symbol_energy
from semlink.torch.probing import Codec, Layout, probe
from semlink.torch.writing import write_graphs

TILE = 512
"""With its margins, a tile has more pixels than a Kodak photo, which therefore goes in one piece."""


@settings_scope()
def export(
    name: str,
    encoder: Callable[..., Any],
    decoder: Callable[..., Any],
    *,
    bandwidth_ratio: float | None = None,
    min_bandwidth_ratio: float | None = None,
    tile: int | None = None,
    margin: int = 64,
    description: str = "",
    folder: Path | str | None = None,
) -> Path:
    """Write a bundle that `scheme=jscc model=NAME` serves, in place of any of that name, and return its folder.

    `encoder` takes pictures [batch, 3, H, W] in 0..1 and returns a real or complex latent, from which `decoder`
    makes pictures again. Each is a module, a method or a function, and is left as it was. Either may take
    `snr_db` and `bandwidth_ratio`, each [batch], and `size`. The decoder may take `snr`, as `Channel` returns it.

    `bandwidth_ratio` is the budget of a request that names none; without it, the whole latent goes.
    `min_bandwidth_ratio` is the least ratio to which the model was trained to be cut. Without it, that is one
    channel for a model that takes the rate or returns scores, and `bandwidth_ratio` for any other; with neither,
    the model is never cut.
    `tile` is the side of a model that takes one size only. `margin` is how many pixels around a tile of a large
    picture the networks see. `folder` is where bundles live, by default SEMLINK_BUNDLES_DIR.

    >>> import tempfile, torch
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
    ends = uncompiled(encoder), uncompiled(decoder)
    with borrowed(*ends) as loan, tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
        with loan.watching():
            codec, layout = probe(Codec(*ends), tile)
            check_range(codec, layout)
            energy = symbol_energy(codec, layout)
        ratios = {"bandwidth_ratio": bandwidth_ratio, "min_bandwidth_ratio": min_bandwidth_ratio}
        manifest = _manifest(layout, margin, description=description, symbol_energy=energy, **ratios)
        draft = Path(scratch, "new")
        draft.mkdir()
        write_graphs(codec, layout, loan.roots, energy, draft)
        hashes = {file: file_hash(draft / file) for file in (ENCODER, DECODER)}
        manifest = manifest.model_copy(
            update={"min_bandwidth_ratio": _least_ratio(manifest, codec), "sha256": hashes}
        )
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
    target = Path(folder or current_settings().bundles_dir) / name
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


def _least_ratio(manifest: Manifest, codec: Codec) -> float | None:
    """How far the latent may be cut: as the researcher says, or else as the codec's form shows."""
    told_rate = any(set(arguments(end)) & set(RATE_NAMES) for end in (codec.encoder, codec.decoder))
    adapts = told_rate or manifest.chooses_channels
    least = manifest.min_bandwidth_ratio or (manifest.channel_ratio if adapts else manifest.bandwidth_ratio)
    return least if least and manifest.cuts(least) else None
