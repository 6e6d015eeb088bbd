"""DeepJSCC-V (Zhang et al., 2023): residual convolutions with GDN, and attention on the SNR beside each.

It adapts to the rate by sending only the start of its latent, so training teaches it to put first what matters.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, pixel_shuffle, pixel_unshuffle, silu

from semlink_lab.training.jscc.linear import GREY, loading, principal_axes, temper_fades, unloading
from semlink_lab.training.unet import zeroed

STRIDE = 16
STEPS, CHANNELS = (4, 2, 2), (48, 128, 256)
"""How far each stage shrinks the picture, and the channels that it leaves. The last are the latent."""
BOTTLENECKS = 4
"""The last stage is the deepest: a low rate gains most there, and a layer costs least."""
BIAS_GAIN = 4.0
"""Their biases from the SNR and the rate start at zero, and learn so many times as fast as Adam would move them."""
SNR_RANGE_DB, RATIO_RANGE = (0.0, 20.0), (1 / 200, 1 / 6)
"""What training draws from, before any floor on the ratio. Outside them, the networks are told the nearer end."""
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
    """Two convolutions beside a linear shortcut. They shrink the picture `down` times, or enlarge it `up` times.

    Between them, each filter is gated by another, and the SNR and the rate give it a gain.
    """

    def __init__(self, inputs: int, outputs: int, hidden: int, down: int = 1, up: int = 1) -> None:
        super().__init__()
        self.up, outputs = up, outputs * up**2
        self.shortcut = nn.Conv2d(inputs, outputs, down, down, bias=False) if down * up > 1 else nn.Identity()
        first = nn.Conv2d(inputs, hidden, max(2 * down, 3), down, max(down // 2, 1))
        self.first = nn.Sequential(first, GDN(hidden))
        self.last = zeroed(nn.Conv2d(hidden, outputs, 1, bias=False))
        self.gains = nn.Sequential(nn.Linear(2, 16), nn.SiLU(), zeroed(nn.Linear(16, hidden)))

    def forward(self, x: Tensor, link: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):  # the whole picture passes through it
            straight = self.shortcut(x)
        hidden = self.first(x)
        gated = silu(hidden) * (1 + hidden.roll(hidden.shape[1] // 2, 1))
        x = straight + self.last(gated * self.gains(link).exp()[..., None, None])
        return pixel_shuffle(x, self.up) if self.up > 1 else x


class Bottlenecks(nn.Module):
    """Residual blocks that narrow to `hidden` channels for their 3×3 convolution. The SNR and the rate bias each."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.narrow, self.biases, self.rest = nn.ModuleList(), nn.ModuleList(), nn.ModuleList()
        for _ in range(BOTTLENECKS):
            widen = zeroed(nn.Conv2d(hidden, width, 1, bias=False))
            self.narrow.append(nn.Conv2d(width, hidden, 1))
            self.biases.append(zeroed(nn.Linear(2, hidden, bias=False)))
            self.rest.append(
                nn.Sequential(nn.SiLU(), nn.Conv2d(hidden, hidden, 3, 1, 1), GDN(hidden), nn.SiLU(), widen)
            )

    def forward(self, x: Tensor, link: Tensor) -> Tensor:
        for narrow, bias, rest in zip(self.narrow, self.biases, self.rest, strict=True):
            x = x + rest(narrow(x) + bias(BIAS_GAIN * link)[..., None, None])
        return x


class AttentionFeature(nn.Module):
    """A gain for each channel, from the channels' means, the SNR and the rate."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.of_means, self.of_link = zeroed(nn.Linear(width, 32)), nn.Linear(2, 32)
        self.gains = nn.Sequential(nn.SiLU(), zeroed(nn.Linear(32, width)))

    def forward(self, x: Tensor, link: Tensor) -> Tensor:
        with torch.autocast(x.device.type, enabled=False):
            means = self.of_means(x.mean((2, 3)).tanh() / 8)
            return x * self.gains(means + self.of_link(link)).exp()[..., None, None]


def _same_size(channels: int, hidden: int) -> nn.Module:
    """A stage's second block. Bottlenecks are narrower, so that all four weigh little more than one Residual."""
    if channels == CHANNELS[-1]:
        return Bottlenecks(channels, 3 * hidden // 5)
    return Residual(channels, channels, hidden)


def _link(snr_db: Tensor, bandwidth_ratio: Tensor) -> Tensor:
    """[batch, 2], each from about −2 to 2."""
    return torch.stack(
        [snr_db.clamp(*SNR_RANGE_DB) / 5 - 2, (32 * bandwidth_ratio.clamp(*RATIO_RANGE)).log()], 1
    )


class Encoder(nn.Module):
    def __init__(self, hidden: tuple[int, ...]) -> None:
        super().__init__()
        self.blocks = nn.ModuleList()
        for inputs, outputs, width, step in zip((3, *CHANNELS), CHANNELS, hidden, STEPS, strict=False):
            self.blocks += [Residual(inputs, outputs, width, down=step), _same_size(outputs, width)]
        self.attention = nn.ModuleList(AttentionFeature(each) for each in CHANNELS for _ in range(2))

    def forward(self, image: Tensor, snr_db: Tensor, bandwidth_ratio: Tensor) -> Tensor:
        x, link = image - GREY, _link(snr_db, bandwidth_ratio)
        for block, attention in zip(self.blocks, self.attention, strict=True):
            x = attention(block(x, link), link)
        return x


class Decoder(nn.Module):
    def __init__(self, hidden: tuple[int, ...]) -> None:
        super().__init__()
        self.blocks = nn.ModuleList()
        for outputs, inputs, width, step in reversed(
            list(zip((3, *CHANNELS), CHANNELS, hidden, STEPS, strict=False))
        ):
            self.blocks += [_same_size(inputs, width), Residual(inputs, outputs, width, up=step)]
        self.attention = nn.ModuleList(AttentionFeature(each) for each in CHANNELS[::-1] for _ in range(2))

    def forward(self, latent: Tensor, snr: Tensor, snr_db: Tensor, bandwidth_ratio: Tensor) -> Tensor:
        x, link = temper_fades(latent, snr, snr_db), _link(snr_db, bandwidth_ratio)
        for block, attention in zip(self.blocks, self.attention, strict=True):
            x = block(attention(x, link), link)
        return x / OUTPUT_GAIN + GREY


class DeepJSCCV(nn.Module):
    """`width` filters in the first stage's layers, and more in the others."""

    stride, channels = STRIDE, CHANNELS[-1]
    crop = 64

    def __init__(self, width: int) -> None:
        super().__init__()
        hidden = width, 2 * width, 5 * width // 2
        self.encoder, self.decoder = Encoder(hidden), Decoder(hidden)

    def delicate(self) -> list[nn.Parameter]:
        """The parameters that hold the linear transform, which train more slowly."""
        return [parameter for name, parameter in self.named_parameters() if ".shortcut." in name]

    @torch.no_grad()
    def start_linear(self, images: Tensor) -> None:
        """Make the shortcuts a PCA at each stage, fitted on [count, 3, h, w] images, and its LMMSE inverse."""
        values = images - GREY
        # From a stage's PCA coefficients to its channels, in the encoder and in the decoder.
        encoded, decoded = torch.ones(3), torch.full((3,), OUTPUT_GAIN)
        for stage, (step, channels) in enumerate(zip(STEPS, CHANNELS, strict=True)):
            gathered = pixel_unshuffle(values, step).permute(0, 2, 3, 1)
            axes, rms = principal_axes(gathered, channels)
            gains = loading(rms)
            inverse = unloading(rms) if channels == self.channels else 1 / gains
            analysis, synthesis = (
                (axes * each[:, None]).view(channels, -1, step, step) for each in (gains, inverse)
            )
            down = self.get_parameter(f"encoder.blocks.{2 * stage}.shortcut.weight")
            up = self.get_parameter(f"decoder.blocks.{2 * (len(STEPS) - stage) - 1}.shortcut.weight")
            down.copy_(analysis / encoded[:, None, None])
            up.copy_((synthesis * decoded[:, None, None]).flatten(1).T[..., None, None])
            values, encoded, decoded = (gathered @ axes.T).permute(0, 3, 1, 2), gains, gains
