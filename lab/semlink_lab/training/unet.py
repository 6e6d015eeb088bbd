"""A small U-Net of residual blocks, which the networks that retouch a picture share."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional


class Residual(nn.Sequential):
    """It starts as the identity."""

    def __init__(self, width: int, dilation: int = 1) -> None:
        first = nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation)
        super().__init__(first, nn.ReLU(), zeroed(nn.Conv2d(width, width, 3, padding=1)))

    def forward(self, input: Tensor) -> Tensor:
        return input + super().forward(input)


class UNet(nn.Module):
    """Features to features of the same shape. Each level is half the size of the one above.

    `depths` has each level's blocks on the way down, and on the way up.
    """

    def __init__(self, widths: Sequence[int], depths: Sequence[tuple[int, int]]) -> None:
        super().__init__()
        self.before, self.after = (
            nn.Sequential(*(Residual(widths[0]) for _ in range(count))) for count in depths[0]
        )
        self.below = nn.Sequential()
        if len(widths) > 1:
            self.below += nn.Sequential(
                nn.Conv2d(widths[0], widths[1], 2, 2),
                UNet(widths[1:], depths[1:]),
                nn.Conv2d(widths[1], 4 * widths[0], 1),
            )

    def forward(self, features: Tensor) -> Tensor:
        features = self.before(features)
        if self.below:
            rows, columns = features.shape[2:]
            coarse = self.below(functional.pad(features, (0, 1, 0, 1)))  # for an odd last row or column
            features = features + functional.pixel_shuffle(coarse, 2)[:, :, :rows, :columns]
        return self.after(features)


def zeroed(layer: nn.Module) -> nn.Module:
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer
