"""The Swin transformer's parts (Liu et al., 2021), on tokens [batch, height, width, channels] of any size.

Parameters have the names that SwinJSCC's checkpoints use.
"""

from collections import OrderedDict

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, pixel_shuffle

WINDOW = 8
MASKED = -100.0
"""Added to the attention logits of tokens that are no neighbours."""


def to_windows(x: Tensor) -> Tensor:
    """[batch, height, width, channels] to [batch, windows, 64, channels]."""
    batch, height, width, channels = x.shape
    x = x.reshape(batch, height // WINDOW, WINDOW, width // WINDOW, WINDOW, channels)
    return x.transpose(2, 3).reshape(batch, -1, WINDOW**2, channels)


def from_windows(x: Tensor, height: int, width: int) -> Tensor:
    """The inverse of `to_windows`."""
    x = x.reshape(-1, height // WINDOW, width // WINDOW, WINDOW, WINDOW, x.shape[-1])
    return x.transpose(2, 3).reshape(-1, height, width, x.shape[-1])


class WindowAttention(nn.Module):
    offsets: Tensor

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.head_width = heads, width // heads
        self.qkv = nn.Linear(width, 3 * width)
        self.proj = nn.Linear(width, width)
        self.relative_position_bias_table = nn.Parameter(torch.zeros((2 * WINDOW - 1) ** 2, heads))
        token = torch.arange(WINDOW**2)
        place = token // WINDOW * (2 * WINDOW - 1) + token % WINDOW
        self.register_buffer("offsets", (place[:, None] - place + place[-1]).int(), persistent=False)

    def forward(self, windows: Tensor, mask: Tensor) -> Tensor:
        """Attend within [batch, windows, 64, width], under a mask [windows, 1, 64, 64]."""
        heads = self.qkv(windows).reshape(windows.shape[0], -1, WINDOW**2, 3, self.heads, self.head_width)
        query, key, value = heads.permute(3, 0, 1, 4, 2, 5).unbind()
        logits = (query * self.head_width**-0.5) @ key.transpose(-1, -2)
        bias = self.relative_position_bias_table[self.offsets].permute(2, 0, 1)
        weights = (logits + bias.to(logits.dtype) + mask.to(logits.dtype)).softmax(-1)
        return self.proj((weights @ value).transpose(2, 3).flatten(3))


class Block(nn.Module):
    """Attention within windows that start `shift` tokens in, and then an MLP."""

    def __init__(self, width: int, heads: int, expansion: int, shift: int) -> None:
        super().__init__()
        self.shift = shift
        self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attn = WindowAttention(width, heads)
        hidden = expansion * width
        self.mlp = nn.Sequential(
            OrderedDict(fc1=nn.Linear(width, hidden), act=nn.GELU(), fc2=nn.Linear(hidden, width))
        )

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[1:3]
        rows, columns = ((side + WINDOW - 1) // WINDOW * WINDOW for side in (height, width))
        padded = pad(self.norm1(x), (0, 0, 0, columns - width, 0, rows - height))
        regions = 3 * self._regions(height, rows, x)[:, None] + self._regions(width, columns, x)
        regions = to_windows(_roll(regions[None, :, :, None], -self.shift))[0, :, None]
        mask = MASKED * (regions != regions.transpose(2, 3)).float()
        attended = from_windows(self.attn(to_windows(_roll(padded, -self.shift)), mask), rows, columns)
        x = x + _roll(attended, self.shift)[:, :height, :width]
        return x + self.mlp(self.norm2(x))

    def _regions(self, side: int, padded_side: int, like: Tensor) -> Tensor:
        """0 for the tokens that the shift wraps round, 1 for the others, and 2 for padding."""
        place = torch.arange(padded_side, device=like.device)
        return torch.maximum((place >= self.shift).int(), 2 * (place >= side).int())


def _roll(x: Tensor, shift: int) -> Tensor:
    return x.roll((shift, shift), (1, 2)) if shift else x


class Merge(nn.Module):
    """Joins 2×2 tokens into one. It stays in float32, since the whole picture passes through it."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(4 * inputs)
        self.reduction = nn.Linear(4 * inputs, outputs, bias=False)

    @staticmethod
    def gather(x: Tensor) -> Tensor:
        """Each 2×2 tokens side by side, column by column."""
        batch, height, width, channels = x.shape
        return x.reshape(batch, height // 2, 2, width // 2, 2, channels).permute(0, 1, 3, 4, 2, 5).flatten(3)

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return self.reduction(self.norm(self.gather(x)))


class Split(nn.Module):
    """Makes 2×2 tokens of one, in float32."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(inputs)
        self.increment = nn.Linear(inputs, 4 * outputs, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            return pixel_shuffle(self.increment(self.norm(x)).permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)
