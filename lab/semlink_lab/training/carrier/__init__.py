"""Rebuild the carrier scheme's artefacts from a folder of photographs. `restoring` and `refiner` train its networks."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file

from semlink.core.arrays import Array
from semlink.schemes.carrier import latent_codec
from semlink.schemes.carrier.context import MODEL_FILE
from semlink.schemes.carrier.costs import COSTS_FILE
from semlink.schemes.carrier.fitted import load_arrays
from semlink.schemes.carrier.readout import READOUT_FILE
from semlink_lab.training.carrier.costs import fit_guess
from semlink_lab.training.carrier.latents import encode_photos, fit_latent_model
from semlink_lab.training.carrier.mae import Teacher, export_mae
from semlink_lab.training.carrier.patch_model import fit_patch_model
from semlink_lab.training.carrier.readout import fit_readout
from semlink_lab.training.photos import read_photos


def train_carrier(photos: Path, folder: Path) -> None:
    """Fit on the images under `photos`, and write the graphs and weights into `folder`."""
    pictures = read_photos(photos)
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    export_mae(folder)

    save(fit_patch_model(pictures, rng)._asdict(), folder / MODEL_FILE)
    save({"guess": fit_guess(pictures)}, folder / COSTS_FILE)

    teacher = Teacher()
    encoded = encode_photos(pictures, teacher, rng)
    embedding = teacher.decoder.pair("decoder.decoder_embed")[0].numpy()
    fitted = fit_latent_model(pictures, encoded, embedding)
    codec = latent_codec.Model(**save(fitted._asdict(), folder / latent_codec.LATENTS_FILE))
    save(fit_readout(pictures, encoded, codec, rng)._asdict(), folder / READOUT_FILE)


def save(arrays: Mapping[str, Array], path: Path) -> dict[str, Array]:
    """Write the arrays, reals as float16, and return them as the scheme will load them."""
    narrowed = {name: a.astype(np.float16) if a.dtype.kind == "f" else a for name, a in arrays.items()}
    save_file({name: np.ascontiguousarray(a) for name, a in narrowed.items()}, path)
    return load_arrays(path)
