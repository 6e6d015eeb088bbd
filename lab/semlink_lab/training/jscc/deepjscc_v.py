"""DeepJSCC-V (Zhang et al., 2023): residual convolutions with GDN, and attention on the SNR after each.

It adapts to the rate by sending only the start of its latent, so training teaches it to put first what matters.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, unfold

from semlink_lab.training.jscc.linear import GREY, loading, principal_axes, temper_fades, unloading

STRIDE = 4
KERNEL = 5
SNR_RANGE_DB = (0.0, 20.0)
"""What training draws from. Outside it, the networks are told its nearer end."""
OUTPUT_GAIN = 8.0
"""The decoder works at this many times the picture's scale, so that its last weights are as large as the rest."""


class GDN(nn.Module):
    """Generalised divisive normalisation (Ballé et al., 2016): x / √(β + Γx²), with β and Γ kept as roots."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.beta = nn.Parameter(torch.ones(width))
        self.gamma = nn.Parameter(0.3 * torch.eye(width) + 0.01)

    def forward(self, x: Tensor) -> Tensor:
        return x * conv2d(x * x, self.gamma.square()[..., None, None], self.beta.square() + 1e-3).rsqrt()


class Residual(nn.Module):
    """Two convolutions beside a shortcut. A `scale` of 1/2 halves the picture, and one of 2 doubles it."""

    def __init__(self, inputs: int, outputs: int, scale: float = 1) -> None:
        super().__init__()
        hidden = max(inputs, outputs) if scale == 1 else max(outputs, inputs // 2)
        self.shortcut: nn.Module
        first: nn.Module
        if scale > 1:
            first = nn.ConvTranspose2d(inputs, hidden, KERNEL, 2, KERNEL // 2, output_padding=1)
            self.shortcut = nn.ConvTranspose2d(inputs, outputs, 2, 2, bias=False)
        else:
            step = round(1 / scale)
            first = nn.Conv2d(inputs, hidden, KERNEL, step, KERNEL // 2)
            same = step == 1 and inputs == outputs
            self.shortcut = nn.Identity() if same else nn.Conv2d(inputs, outputs, step, step, bias=False)
        self.branch = nn.Sequential(first, GDN(hidden), nn.PReLU(), nn.Conv2d(hidden, outputs, 1, bias=False))
        nn.init.zeros_(self.branch[-1].get_parameter("weight"))

    def forward(self, x: Tensor) -> Tensor:
        return self.shortcut(x) + self.branch(x)


class AttentionFeature(nn.Module):
    """A gain from 0 to 2 for each channel, from the channels' means and the SNR."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gains = nn.Sequential(nn.Linear(width + 1, width // 2), nn.ReLU(), nn.Linear(width // 2, width))
        for parameter in self.gains[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, x: Tensor, snr_db: Tensor) -> Tensor:
        low, high = SNR_RANGE_DB
        level = 4 * (snr_db.clamp(low, high) - low) / (high - low) - 2
        return x * (2 * self.gains(torch.cat([x.mean((2, 3)), level[:, None]], 1)).sigmoid())[..., None, None]


class Encoder(nn.Module):
    def __init__(self, width: int, channels: int) -> None:
        super().__init__()
        widths = [3, width // 2, width, width, width, channels]
        self.blocks = nn.ModuleList(map(Residual, widths, widths[1:], [0.5, 0.5, 1, 1, 1]))
        self.attention = nn.ModuleList(map(AttentionFeature, widths[1:]))

    def forward(self, image: Tensor, snr_db: Tensor) -> Tensor:
        x = image - GREY
        for block, attention in zip(self.blocks, self.attention, strict=True):
            x = attention(block(x), snr_db)
        return x


class Decoder(nn.Module):
    def __init__(self, width: int, channels: int) -> None:
        super().__init__()
        widths = [channels, width, width, width, width // 2, 3]
        self.blocks = nn.ModuleList(map(Residual, widths, widths[1:], [1, 1, 1, 2, 2]))
        self.attention = nn.ModuleList(map(AttentionFeature, widths[:-1]))

    def forward(self, latent: Tensor, snr: Tensor, snr_db: Tensor) -> Tensor:
        x = temper_fades(latent, snr, snr_db)
        for block, attention in zip(self.blocks, self.attention, strict=True):
            x = block(attention(x, snr_db))
        return x.float() / OUTPUT_GAIN + GREY


class DeepJSCCV(nn.Module):
    """`width` filters a layer, and a latent of `channels` for each 4×4 pixels: a ratio of up to `channels` / 96."""

    snr_range_db = SNR_RANGE_DB
    stride = STRIDE
    crop = 64

    def __init__(self, width: int = 48, channels: int = 16) -> None:
        super().__init__()
        self.encoder = Encoder(width, channels)
        self.decoder = Decoder(width, channels)
        self.channels = channels

    def delicate(self) -> list[nn.Parameter]:
        """The parameters that hold the linear transform, which train more slowly."""
        return [parameter for name, parameter in self.named_parameters() if ".shortcut." in name]

    @torch.no_grad()
    def start_linear(self, images: Tensor) -> None:
        """Make the shortcuts a PCA of 4×4 blocks, fitted on [count, 3, h, w] images, and its LMMSE inverse."""
        blocks = unfold(images - GREY, STRIDE, stride=STRIDE).transpose(1, 2)
        axes, rms = principal_axes(blocks, self.channels)
        # [component, colour, row and column of the 2×2 cell, row and column within it]
        axes = axes.view(-1, 3, 2, 2, 2, 2).permute(0, 1, 3, 5, 2, 4).reshape(-1, 12, 2, 2)
        down = [self.get_parameter(f"encoder.blocks.{i}.shortcut.weight") for i in (0, 1, 4)]
        up = [self.get_parameter(f"decoder.blocks.{i}.shortcut.weight") for i in (4, 3, 0)]
        cells = torch.eye(12).view(12, 3, 2, 2)
        for (outer, middle, inner), gains, pixel_gain in (
            (down, loading(rms) / 4, 4.0),
            (up, unloading(rms) * 4, OUTPUT_GAIN / 4),
        ):
            for weight in (outer, middle, inner):
                weight.zero_()
            outer[:12] = cells * pixel_gain
            middle[: self.channels, :12] = axes * gains.view(-1, 1, 1, 1)
            inner[: self.channels, : self.channels, 0, 0] = torch.eye(self.channels)
