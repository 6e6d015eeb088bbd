"""SmolLM2 in torch, with frozen weights, reading after a prefix of keys and values."""

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from semlink.models.checkpoints import SMOLLM, fetch
from semlink.schemes.text.shape import HEAD_WIDTH, KEY_HEADS, LAYERS, NORM_EPSILON, ROPE_BASE, WIDTH


class Network:
    def __init__(self, dtype: torch.dtype) -> None:
        self.dtype = dtype
        self.weights = {name: tensor.to(dtype) for name, tensor in load_file(fetch(SMOLLM)).items()}

    def prefix_of(self, tokens: list[int]) -> Tensor:
        """The keys and values of these tokens: [layer, key or value, head, position, width]."""
        return self(torch.tensor([tokens]), torch.zeros(LAYERS, 2, KEY_HEADS, 0, HEAD_WIDTH))[1].float()

    def __call__(self, tokens: Tensor, prefix: Tensor) -> tuple[Tensor, Tensor]:
        """For tokens [batch, position]: the logits of each next token, and the first row's keys and values."""
        (batch, length), past = tokens.shape, prefix.shape[3]
        frequencies = ROPE_BASE ** -(torch.arange(0, HEAD_WIDTH, 2) / HEAD_WIDTH)
        angles = torch.outer(torch.arange(past, past + length), frequencies).repeat(1, 2)
        visible = torch.ones(length, past + length, dtype=torch.bool).tril(past)
        stream, states = self.weights["model.embed_tokens.weight"][tokens].float(), []
        for layer, stored in enumerate(prefix.unbind()):
            name = f"model.layers.{layer}"
            x = self._norm(stream, f"{name}.input_layernorm")
            q, k, v = (
                self._linear(x, f"{name}.self_attn.{part}_proj")
                .float()
                .unflatten(2, (-1, HEAD_WIDTH))
                .transpose(1, 2)
                for part in "qkv"
            )
            q, own = _rotate(q, angles), torch.stack([_rotate(k, angles), v], 1)
            states.append(own[0].detach())
            k, v = torch.cat([stored.expand(batch, -1, -1, -1, -1), own], 3).unbind(1)
            heard = functional.scaled_dot_product_attention(q, k, v, visible, enable_gqa=True)
            stream = stream + self._linear(heard.transpose(1, 2).flatten(2), f"{name}.self_attn.o_proj")
            x = self._norm(stream, f"{name}.post_attention_layernorm")
            gate, up = (self._linear(x, f"{name}.mlp.{part}_proj") for part in ("gate", "up"))
            stream = stream + self._linear(functional.silu(gate) * up, f"{name}.mlp.down_proj")
        return self._linear(self._norm(stream, "model.norm"), "model.embed_tokens").float(), torch.stack(
            states
        )

    def _norm(self, x: Tensor, name: str) -> Tensor:
        return functional.rms_norm(x, [WIDTH], self.weights[f"{name}.weight"].float(), NORM_EPSILON).to(
            self.dtype
        )

    def _linear(self, x: Tensor, name: str) -> Tensor:
        return functional.linear(x.to(self.dtype), self.weights[f"{name}.weight"])


def _rotate(x: Tensor, angles: Tensor) -> Tensor:
    """Rotary position embedding."""
    first, second = x.chunk(2, -1)
    return x * angles.cos() + torch.cat([-second, first], -1) * angles.sin()
