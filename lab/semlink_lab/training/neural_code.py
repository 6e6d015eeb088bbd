"""Train the learned channel code: a one-hot autoencoder with a noisy, binary bottleneck."""

from pathlib import Path

import torch
from torch import Tensor, nn

from semlink.phy.codes.neural import CODEWORD_BITS, DECODER_FILE, ENCODER_FILE, MESSAGE_BITS
from semlink_lab.training.export import export_graph

MESSAGES = 1 << MESSAGE_BITS
TRAINING_SNR_DB = 0.0


class Encoder(nn.Module):
    """int64[B] messages → uint8[B, 16] coded bits."""

    def __init__(self, symbols: Tensor) -> None:
        super().__init__()
        self.symbols = nn.Parameter(symbols)

    def forward(self, messages: Tensor) -> Tensor:
        return (self.symbols[messages] < 0).to(torch.uint8)


class Decoder(nn.Module):
    """float32[B, 16] LLRs → int64[B] messages. Sharing the encoder's weights makes it maximum-likelihood."""

    def __init__(self, symbols: Tensor) -> None:
        super().__init__()
        self.weight = nn.Parameter(symbols.T.contiguous())

    def forward(self, llr: Tensor) -> Tensor:
        return (llr @ self.weight).argmax(dim=1)


def learn_symbols(steps: int, seed: int) -> Tensor:
    """float32[256, 16] of ±1, by cross-entropy over AWGN.

    The symbols start anywhere in [−1, 1], and a rising penalty drives them to the ends.
    """
    generator = torch.Generator().manual_seed(seed)
    symbols = nn.Parameter(0.1 * torch.randn(MESSAGES, CODEWORD_BITS, generator=generator))
    optimiser = torch.optim.Adam([symbols], lr=0.05)
    messages = torch.arange(MESSAGES).repeat(2)
    variance = 10 ** (-TRAINING_SNR_DB / 10)
    for step in range(steps):
        sent = symbols / symbols.square().mean(dim=1, keepdim=True).sqrt()
        noise = variance**0.5 * torch.randn(len(messages), CODEWORD_BITS, generator=generator)
        loss = nn.functional.cross_entropy((sent[messages] + noise) @ sent.T / variance, messages)
        softness = (sent.square() - 1).square().mean()
        optimiser.zero_grad()
        (loss + 0.5 * (step / steps) ** 2 * softness).backward()
        optimiser.step()
        with torch.no_grad():
            symbols.copy_(symbols / symbols.square().mean(dim=1, keepdim=True).sqrt())
    return torch.where(symbols.detach() < 0, -1.0, 1.0)


def train_neural_code(folder: Path, steps: int = 15_000, seed: int = 0) -> None:
    """Train the code, and write its two graphs into `folder`."""
    symbols = learn_symbols(steps, seed)
    batch = {"messages": {0: "batch"}, "bits": {0: "batch"}}
    export_graph(Encoder(symbols), {"messages": torch.arange(2)}, ["bits"], folder / ENCODER_FILE, batch)
    batch = {"llr": {0: "batch"}, "messages": {0: "batch"}}
    export_graph(Decoder(symbols), {"llr": symbols[:2]}, ["messages"], folder / DECODER_FILE, batch)
