"""ViT-MAE base in torch, one picture at a time, with the checkpoint's parameter names."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from semlink.core.arrays import Array
from semlink.models.checkpoints import MAE
from semlink.schemes.carrier import mae
from semlink.schemes.carrier.grid import PATCH
from semlink_lab.training.export import Pretrained, export_graph
from semlink_lab.training.precision import has_bfloat16
from semlink_lab.training.resnet import MEAN, STD

NORM_EPSILON = 1e-12


class Half(Pretrained):
    """The checkpoint's tensors under one prefix, and the transformer layers built from them."""

    def __init__(self, prefix: str) -> None:
        super().__init__(MAE, (prefix,))

    def linear(self, name: str, x: Tensor) -> Tensor:
        """With x of two axes this exports as Gemm, which needs no transposed copy of the weights."""
        weight, bias = self.pair(name)
        return functional.linear(x.to(weight.dtype), weight, bias).float()

    def norm(self, name: str, x: Tensor, width: int) -> Tensor:
        return functional.layer_norm(x, (width,), *self.pair(name), NORM_EPSILON)

    def layer(self, name: str, x: Tensor, width: int, heads: int) -> Tensor:
        y = self.norm(f"{name}.layernorm_before", x, width)
        query, key, value = (
            self.linear(f"{name}.attention.attention.{part}", y).reshape(-1, heads, width // heads)
            for part in ("query", "key", "value")
        )
        scores = (query.permute(1, 0, 2) * (width // heads) ** -0.5) @ key.permute(1, 2, 0)
        y = (scores.softmax(-1) @ value.permute(1, 0, 2)).permute(1, 0, 2).reshape(-1, width)
        x = x + self.linear(f"{name}.attention.output.dense", y)
        y = self.linear(f"{name}.intermediate.dense", self.norm(f"{name}.layernorm_after", x, width))
        return x + self.linear(f"{name}.output.dense", functional.gelu(y))


class Encoder(Half):
    """The graph behind `semlink.schemes.carrier.mae.encode`."""

    def __init__(self) -> None:
        super().__init__("vit.")

    def forward(self, patches: Tensor, places: Tensor) -> Tensor:
        x = ((patches / 255 - torch.tensor(MEAN)) / torch.tensor(STD)).permute(0, 3, 1, 2)
        weight, bias = self.pair("vit.embeddings.patch_embeddings.projection")
        x = functional.linear(x.flatten(1), weight.flatten(1), bias)
        position = self.get_parameter("vit.embeddings.position_embeddings")[0]
        first = self.get_parameter("vit.embeddings.cls_token")[0] + position[:1]
        x = torch.cat([first, x + position[1 + places]])
        for depth in range(12):
            x = self.layer(f"vit.encoder.layer.{depth}", x, mae.WIDTH, heads=12)
        return self.norm("vit.layernorm", x, mae.WIDTH)


class Decoder(Half):
    """The graph behind `semlink.schemes.carrier.mae.decode`."""

    def __init__(self) -> None:
        super().__init__("decoder.")

    def forward(self, latents: Tensor, tokens: Tensor) -> Tensor:
        x = torch.cat(
            [self.linear("decoder.decoder_embed", latents), self.get_parameter("decoder.mask_token")[0]]
        )
        x = x[tokens] + self.get_parameter("decoder.decoder_pos_embed")[0]
        for depth in range(8):
            x = self.layer(f"decoder.decoder_layers.{depth}", x, 512, heads=16)
        x = self.linear("decoder.decoder_pred", self.norm("decoder.decoder_norm", x[1:], 512))
        return 255 * (x.reshape(-1, PATCH, PATCH, 3) * torch.tensor(STD) + torch.tensor(MEAN))


def export_mae(folder: Path) -> None:
    encoder, decoder, places = Encoder(), Decoder(), np.arange(5)
    # The exporter merges equal tensors, such as the keys' zero biases, and binding needs every name.
    for number, parameter in enumerate((*encoder.parameters(), *decoder.parameters())):
        parameter.view(-1)[0] = number
    export_graph(
        encoder,
        {"patches": torch.zeros(5, PATCH, PATCH, 3), "places": torch.tensor(places)},
        ["latents"],
        folder / mae.ENCODER_FILE,
        {"patches": {0: "visible"}, "places": {0: "visible"}, "latents": {0: "rows"}},
        external=encoder.state_dict(),
    )
    export_graph(
        decoder,
        {"latents": torch.zeros(6, mae.WIDTH), "tokens": torch.tensor(mae.restore_order(places))},
        ["patches"],
        folder / mae.DECODER_FILE,
        {"latents": {0: "rows"}},
        external=decoder.state_dict(),
    )


class Teacher:
    """MAE for the fits, with numpy in and out. Its matrices are bfloat16 where the CPU is quick at that."""

    def __init__(self) -> None:
        self.encoder, self.decoder = Encoder(), Decoder()
        if has_bfloat16():
            for name, module in (*self.encoder.named_modules(), *self.decoder.named_modules()):
                if name.endswith(("query", "key", "value", "dense")):
                    module.bfloat16()

    def encode(self, patches: Array, places: Array) -> Array:
        return self.encoder(torch.tensor(patches).float(), torch.tensor(places)).numpy()

    def decode(self, latents: Array, places: Array) -> Array:
        return self.decoder(torch.tensor(latents).float(), torch.tensor(mae.restore_order(places))).numpy()
