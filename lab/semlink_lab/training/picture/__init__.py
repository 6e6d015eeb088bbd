"""Fit all that `scheme=picture` learns: two tables of classes, and a filter for each mode."""

from dataclasses import asdict
from pathlib import Path

from safetensors.numpy import save_file

from semlink.schemes.picture import analog, digital
from semlink.schemes.picture.classes import TABLES
from semlink_lab.training.picture import pairs
from semlink_lab.training.picture.classes import fit_classes
from semlink_lab.training.picture.filters import train_filter
from semlink_lab.training.picture.scaled import read_scaled


def train_picture(folder: Path, artefacts: Path, digital_steps: int, analog_steps: int) -> None:
    pictures = read_scaled(folder)
    (artefacts / digital.FILTER).parent.mkdir(parents=True, exist_ok=True)
    tables = {residual: fit_classes(pictures[1::2], residual) for residual in TABLES}
    for residual, path in TABLES.items():
        save_file(asdict(tables[residual]), artefacts / path)
    train_filter(pairs.digital_pairs(pictures), digital_steps, artefacts / digital.FILTER)
    train_filter(pairs.analog_pairs(pictures[::2], tables), analog_steps, artefacts / analog.FILTER)
