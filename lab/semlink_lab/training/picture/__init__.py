"""Fit all that `scheme=picture` learns: two tables of classes, and each mode's filters."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors.numpy import save_file

from semlink.schemes.picture.classes import TABLES, fitted
from semlink.schemes.picture.filters import graph_of
from semlink_lab.training.picture import pairs
from semlink_lab.training.picture.classes import fit_classes
from semlink_lab.training.picture.filters import CROP, Filter, train_filter
from semlink_lab.training.picture.scaled import SCALES, read_scaled, varied
from semlink_lab.training.whole_photos import held_out, read_photos

DIGITAL_COPIES, ANALOG_COPIES = 4, 1
"""Of each photograph, for the large filters."""


def train_picture(folder: Path, artefacts: Path, digital_steps: int, analog_steps: int) -> None:
    """The tables and the small filters."""
    pictures = read_scaled(folder)
    tables = {residual: fit_classes(pictures[1::2], residual) for residual in TABLES}
    for residual, path in TABLES.items():
        (artefacts / path).parent.mkdir(parents=True, exist_ok=True)
        save_file(asdict(tables[residual]), artefacts / path)
    torch.manual_seed(0)
    for mode, made, steps in (
        ("digital", held_out(pairs.digital_pairs(pictures), len(SCALES)), digital_steps),
        ("analog", held_out(pairs.analog_pairs(pictures[::2], tables)), analog_steps),
    ):
        train_filter(Filter.small(), *made, steps, artefacts / graph_of(mode, "small"))


def train_large_filters(
    folders: Sequence[Path], artefacts: Path, digital_steps: int, analog_steps: int
) -> None:
    """The analog mode's starts as the digital mode's ends."""
    torch.manual_seed(0)
    network, parts = Filter.large(), held_out(read_photos(folders, 2 * CROP))
    training, validation = (pairs.digital_pairs(varied(part, DIGITAL_COPIES)) for part in parts)
    train_filter(network, training, validation, digital_steps, artefacts / graph_of("digital", "large"))
    training, validation = (pairs.analog_pairs(varied(part, ANALOG_COPIES), fitted()) for part in parts)
    train_filter(network, training, validation, analog_steps, artefacts / graph_of("analog", "large"))
