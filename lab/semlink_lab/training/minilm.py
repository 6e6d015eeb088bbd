"""all-MiniLM-L6-v2, a BERT of six layers (Devlin et al., 2019), with its parameters under the checkpoint's names."""

from pathlib import Path

import torch
from torch import Tensor, nn

from semlink_lab.training.export import export_graph

VOCABULARY, POSITIONS, TOKEN_TYPES = 30522, 512, 2
WIDTH, HIDDEN, HEADS, LAYERS = 384, 1536, 12, 6
EPSILON = 1e-12


class Embeddings(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.word_embeddings = nn.Embedding(VOCABULARY, WIDTH)
        self.position_embeddings = nn.Embedding(POSITIONS, WIDTH)
        self.token_type_embeddings = nn.Embedding(TOKEN_TYPES, WIDTH)
        self.LayerNorm = nn.LayerNorm(WIDTH, EPSILON)

    def forward(self, tokens: Tensor) -> Tensor:
        positions = self.position_embeddings.weight[: tokens.shape[0]]
        return self.LayerNorm(self.word_embeddings(tokens) + self.token_type_embeddings.weight[0] + positions)


class SelfAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.query, self.key, self.value = (nn.Linear(WIDTH, WIDTH) for _ in range(3))

    def forward(self, states: Tensor) -> Tensor:
        queries, keys, values = (
            project(states).view(-1, HEADS, WIDTH // HEADS).transpose(0, 1)
            for project in (self.query, self.key, self.value)
        )
        weights = (queries @ keys.transpose(1, 2) / (WIDTH // HEADS) ** 0.5).softmax(dim=-1)
        return (weights @ values).transpose(0, 1).reshape(-1, WIDTH)


class AddAndNormalise(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.dense = nn.Linear(inputs, WIDTH)
        self.LayerNorm = nn.LayerNorm(WIDTH, EPSILON)

    def forward(self, update: Tensor, states: Tensor) -> Tensor:
        return self.LayerNorm(self.dense(update) + states)


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention = nn.ModuleDict({"self": SelfAttention(), "output": AddAndNormalise(WIDTH)})
        self.intermediate = nn.ModuleDict({"dense": nn.Linear(WIDTH, HIDDEN)})
        self.output = AddAndNormalise(HIDDEN)

    def forward(self, states: Tensor) -> Tensor:
        states = self.attention["output"](self.attention["self"](states), states)
        return self.output(nn.functional.gelu(self.intermediate["dense"](states)), states)


class MiniLm(nn.Module):
    """One text's tokens [n] to their states [n, 384]."""

    def __init__(self) -> None:
        super().__init__()
        self.embeddings = Embeddings()
        self.encoder = nn.ModuleDict({"layer": nn.Sequential(*(Layer() for _ in range(LAYERS)))})

    def forward(self, tokens: Tensor) -> Tensor:
        return self.encoder["layer"](self.embeddings(tokens))


def export_minilm(path: Path) -> None:
    model = MiniLm()
    for parameter in model.parameters():  # the exporter would merge parameters that are equal
        nn.init.normal_(parameter)
    length = {0: "length"}
    inputs = {"tokens": torch.zeros(5, dtype=torch.int64)}
    export_graph(
        model, inputs, ["states"], path, {"tokens": length, "states": length}, model.state_dict().keys()
    )
