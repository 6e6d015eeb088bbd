"""whisper-tiny (Radford et al., 2022) in torch, one window at a time, with the checkpoint's parameter names."""

import json
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from torch import Tensor, nn
from torch.nn.functional import gelu, linear

from semlink.models.checkpoints import WHISPER
from semlink.sources.audio import whisper
from semlink.sources.audio.whisper import AUDIO, CACHE, HEADS, LAYERS, MEL_BANDS, WIDTH
from semlink_lab.training.export import export_graph

VOCABULARY, AUDIO_POSITIONS, TEXT_POSITIONS = 51865, 1500, 448
HEAD_WIDTH = WIDTH // HEADS


def _heads(states: Tensor) -> Tensor:
    """[positions, WIDTH] to [HEADS, positions, HEAD_WIDTH]."""
    return states.view(-1, HEADS, HEAD_WIDTH).transpose(0, 1)


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.q_proj, self.v_proj, self.out_proj = (nn.Linear(WIDTH, WIDTH) for _ in range(3))
        self.k_proj = nn.Linear(WIDTH, WIDTH, bias=False)

    def keys_and_values(self, states: Tensor) -> tuple[Tensor, Tensor]:
        return _heads(self.k_proj(states)), _heads(self.v_proj(states))

    def forward(self, states: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        weights = (_heads(self.q_proj(states) * HEAD_WIDTH**-0.5) @ keys.transpose(1, 2)).softmax(-1)
        return self.out_proj((weights @ values).transpose(0, 1).reshape(-1, WIDTH))


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.self_attn = Attention()
        self.self_attn_layer_norm, self.final_layer_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.fc1, self.fc2 = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def feed_forward(self, states: Tensor) -> Tensor:
        return states + self.fc2(gelu(self.fc1(self.final_layer_norm(states))))


class EncoderLayer(Layer):
    def forward(self, states: Tensor) -> Tensor:
        normed = self.self_attn_layer_norm(states)
        return self.feed_forward(states + self.self_attn(normed, *self.self_attn.keys_and_values(normed)))


class DecoderLayer(Layer):
    def __init__(self) -> None:
        super().__init__()
        self.encoder_attn, self.encoder_attn_layer_norm = Attention(), nn.LayerNorm(WIDTH)

    def forward(
        self, state: Tensor, audio: tuple[Tensor, ...], cache: tuple[Tensor, ...]
    ) -> tuple[Tensor, list[Tensor]]:
        """One token's state, and the cache with its key and value. It attends to all of that, so it needs no mask."""
        normed = self.self_attn_layer_norm(state)
        grown = [
            torch.cat(pair, 1) for pair in zip(cache, self.self_attn.keys_and_values(normed), strict=True)
        ]
        state = state + self.self_attn(normed, *grown)
        state = state + self.encoder_attn(self.encoder_attn_layer_norm(state), *audio)
        return self.feed_forward(state), grown


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv1d(MEL_BANDS, WIDTH, 3, padding=1)
        self.conv2 = nn.Conv1d(WIDTH, WIDTH, 3, stride=2, padding=1)
        self.embed_positions = nn.Embedding(AUDIO_POSITIONS, WIDTH)
        self.layers = nn.Sequential(*(EncoderLayer() for _ in range(LAYERS)))
        self.layer_norm = nn.LayerNorm(WIDTH)

    def forward(self, features: Tensor) -> Tensor:
        states = gelu(self.conv2(gelu(self.conv1(features[None]))))[0].T
        return self.layer_norm(self.layers(states + self.embed_positions.weight))


class Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed_tokens = nn.Embedding(VOCABULARY, WIDTH)
        self.embed_positions = nn.Embedding(TEXT_POSITIONS, WIDTH)
        self.layers = nn.ModuleList(DecoderLayer() for _ in range(LAYERS))
        self.layer_norm = nn.LayerNorm(WIDTH)

    def forward(self, token: Tensor, position: Tensor, *memory: Tensor) -> tuple[Tensor, list[Tensor]]:
        """`memory` is `AUDIO` and then `CACHE`."""
        state, cache = self.embed_tokens(token) + self.embed_positions(position), []
        pairs = list(zip(memory[::2], memory[1::2], strict=True))
        for layer, audio, earlier in zip(self.layers, pairs[:LAYERS], pairs[LAYERS:], strict=True):
            state, grown = layer(state, audio, earlier)
            cache += grown
        # With a bias this exports as Gemm, which needs no transposed copy of the embeddings.
        return linear(self.layer_norm(state), self.embed_tokens.weight, torch.zeros(1))[0], cache


class Graph(nn.Module):
    """Holds the whole model. A graph keeps only the parameters that it uses."""

    def __init__(self) -> None:
        super().__init__()
        self.model = nn.ModuleDict({"encoder": Encoder(), "decoder": Decoder()})
        for parameter in self.parameters():  # the exporter would merge parameters that are equal
            nn.init.normal_(parameter, std=0.02)


class EncoderGraph(Graph):
    def forward(self, features: Tensor) -> list[Tensor]:
        states = self.model["encoder"](features)
        layers = (module for module in self.modules() if isinstance(module, DecoderLayer))
        return [part for layer in layers for part in layer.encoder_attn.keys_and_values(states)]


class DecoderGraph(Graph):
    def __init__(self, suppressed: list[int]) -> None:
        """`suppressed` are the tokens of symbols and annotations, which nobody speaks."""
        super().__init__()
        self.suppressed = torch.tensor(suppressed)

    def forward(self, *inputs: Tensor) -> list[Tensor]:
        logits, cache = self.model["decoder"](*inputs)
        return [logits.scatter(0, self.suppressed, -torch.inf), *cache]


def export_whisper(folder: Path) -> None:
    config = Path(hf_hub_download(WHISPER.repo, "config.json", revision=WHISPER.revision))
    encoder, decoder = EncoderGraph(), DecoderGraph(json.loads(config.read_bytes())["suppress_tokens"])
    features = {"features": torch.zeros(MEL_BANDS, 2 * AUDIO_POSITIONS)}
    export_graph(encoder, features, AUDIO, folder / whisper.ENCODER_FILE, external=encoder.state_dict())
    inputs = {"token": torch.tensor([1]), "position": torch.tensor([3])}
    inputs |= {name: torch.zeros(HEADS, AUDIO_POSITIONS, HEAD_WIDTH) for name in AUDIO}
    inputs |= {name: torch.zeros(HEADS, 3, HEAD_WIDTH) for name in CACHE}
    grown = [f"grown_{name}" for name in CACHE]
    axes = {name: {1: "tokens"} for name in CACHE} | {name: {1: "grown"} for name in grown}
    export_graph(
        decoder, inputs, ["logits", *grown], folder / whisper.DECODER_FILE, axes, decoder.state_dict()
    )
