"""Rebuilding what `scheme=text` ships: the language model's integer graph, and the tables fitted on sentences."""

from pathlib import Path

import torch
from safetensors.numpy import save_file

from semlink.models.checkpoints import SMOLLM, fetch
from semlink.schemes.text import fitted
from semlink.schemes.text.model import LanguageModel
from semlink.schemes.text.weights import integer_weights
from semlink.sources.datasets import read_folder
from semlink_lab.training.language.counts import count
from semlink_lab.training.language.graph import write_graph
from semlink_lab.training.language.prefix import fit_prefix
from semlink_lab.training.precision import has_bfloat16


def train_text(data: Path, folder: Path, epochs: int) -> None:
    sentences = [text for entry in read_folder(data, kind="text").entries if (text := entry.read())]
    folder.mkdir(parents=True, exist_ok=True)
    write_graph(integer_weights(fetch(SMOLLM)), folder / fitted.GRAPH_FILE)
    save_file(count(sentences), folder / fitted.COUNTS_FILE)
    prefix = fit_prefix(sentences, epochs, torch.bfloat16 if has_bfloat16() else torch.float32)
    save_file({"prefix": prefix}, folder / fitted.PREFIX_FILE)
    if folder.resolve() == fitted.FOLDER.resolve():
        print(f"Set KNOWN_ANSWER in schemes/text/model.py to {LanguageModel().answer()}")
