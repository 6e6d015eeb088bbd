"""A small codec after DeepSC (Xie et al., 2021): a Transformer at each end, trained together through the channel.

    python deepsc.py sentences.txt

trains it on your own sentences, one a line, and writes deepsc.pt beside this file. With this folder as
SEMLINK_PLUGINS_DIR it is then a scheme: `semlink sweep --dataset other.txt --scheme deepsc --snr-db=0:18:3`.

Unlike DeepSC's, its decoder names all the words at once, since rx knows their number, and its loss has no term for
the mutual information. A word that it did not meet in training arrives as a gap.
"""

import argparse
import random
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import torch
from torch import nn

import semlink
import semlink.torch
from semlink.sources.datasets import read_folder
from semlink.sources.text.words import words

WEIGHTS = Path(__file__).with_suffix(".pt")
USES_PER_WORD, WIDTH, HEADS, LAYERS = 8, 128, 8, 2
MAX_VOCABULARY, UNKNOWN = 20_000, 0
MAX_WORDS = 64
"""A longer text goes through the Transformers in pieces."""
BATCH, LEARNING_RATE, TRAINING_SNR_DB = 32, 2e-3, (0, 12)


def transformer():
    layer = nn.TransformerEncoderLayer(WIDTH, HEADS, 2 * WIDTH, dropout=0, batch_first=True, norm_first=True)
    return nn.TransformerEncoder(layer, LAYERS, nn.LayerNorm(WIDTH), enable_nested_tensor=False)


class Model(nn.Module):
    def __init__(self, vocabulary):
        super().__init__()
        self.vocabulary = vocabulary
        self.numbers = {word: number for number, word in enumerate(vocabulary, UNKNOWN + 1)}
        self.embedding = nn.Embedding(len(vocabulary) + 1, WIDTH)
        self.positions = nn.Parameter(torch.zeros(MAX_WORDS, WIDTH))
        self.encoder = nn.Sequential(transformer(), nn.Linear(WIDTH, 2 * USES_PER_WORD))
        self.expand = nn.Linear(2 * USES_PER_WORD, WIDTH)
        self.decoder = nn.Sequential(transformer(), nn.Linear(WIDTH, len(vocabulary) + 1))

    def tokens(self, text):
        return torch.tensor([self.numbers.get(word, UNKNOWN) for word in words(text)] or [UNKNOWN])

    def encode(self, tokens):
        """[batch, words] to complex [batch, words, USES_PER_WORD], with each word at mean energy 1."""
        values = self.encoder(self.embedding(tokens) + self.positions[: tokens.shape[1]])
        return torch.complex(*(nn.functional.normalize(values, dim=-1) * USES_PER_WORD**0.5).chunk(2, -1))

    def decode(self, symbols, snr):
        """To the logits of each word. A symbol counts for less where its SNR is low."""
        symbols = symbols * snr / (1 + snr)
        values = torch.cat([symbols.real, symbols.imag], -1)
        return self.decoder(self.expand(values) + self.positions[: symbols.shape[1]])


class DeepSc(semlink.TextCodec):
    """A small DeepSC, at 8 channel uses a word."""

    name = "deepsc"
    weights = (WEIGHTS.name,)
    unit_energy = own_equaliser = True

    def __init__(self):
        saved = torch.load(WEIGHTS, weights_only=True)
        self.model = Model(saved["vocabulary"]).eval().requires_grad_(False)
        self.model.load_state_dict(saved["state"])

    def encode(self, text, context):
        if context.channel_uses < USES_PER_WORD * context.size.num_words:
            raise semlink.InvalidInputError(f"scheme=deepsc needs {USES_PER_WORD} channel uses a word")
        pieces = self.model.tokens(text)[None].split(MAX_WORDS, 1)
        return np.concatenate([self.model.encode(piece).numpy().ravel() for piece in pieces])

    def decode(self, symbols, snr, context):
        symbols, snr = (
            torch.tensor(values).view(1, -1, USES_PER_WORD).split(MAX_WORDS, 1)
            for values in (symbols.astype(np.complex64), snr.astype(np.float32))
        )
        tokens = torch.cat(
            [self.model.decode(*piece).argmax(-1)[0] for piece in zip(symbols, snr, strict=True)]
        )
        spans, space = [], ""
        for token in tokens.tolist():
            if token == UNKNOWN:
                spans.append({"text": "", "origin": "gap"})
            else:
                spans.append({"text": space + self.model.vocabulary[token - 1], "origin": "received"})
                space = " "
        return {"spans": spans}


def train(sentences, steps, **fields):
    """`fields` are the channel's. A batch holds sentences of one length, so that no padding is sent."""
    counts = Counter(word for sentence in sentences for word in words(sentence))
    # Words seen once stay unknown, so that the model learns to send that too.
    model = Model([word for word, count in counts.most_common(MAX_VOCABULARY) if count > 1])
    pieces = [piece for sentence in sentences for piece in model.tokens(sentence).split(MAX_WORDS)]
    by_length = defaultdict(list)
    for piece in pieces:
        by_length[len(piece)].append(piece)
    channel = semlink.torch.Channel(**fields)
    optimiser = torch.optim.Adam(model.parameters(), LEARNING_RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, steps)
    for step in range(1, steps + 1):
        tokens = torch.stack(random.choices(by_length[len(random.choice(pieces))], k=BATCH))
        sounding = channel.sound(BATCH, torch.empty(BATCH).uniform_(*TRAINING_SNR_DB))
        logits = model.decode(*channel(model.encode(tokens), sounding))
        loss = nn.functional.cross_entropy(logits.flatten(0, 1), tokens.flatten())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 100 == 0 or step == steps:
            print(f"step {step}: {loss.item():.3f} nats a word", flush=True)
    return model


def main():
    parser = argparse.ArgumentParser(description="Train the scheme deepsc.")
    parser.add_argument(
        "sentences", type=Path, help="a .txt file with a sentence a line, or a folder of them"
    )
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--channel", default="awgn", help="awgn, rayleigh or rician")
    arguments = parser.parse_args()
    random.seed(0)
    torch.manual_seed(0)
    try:
        sentences = [entry.read() for entry in read_folder(arguments.sentences, kind="text").entries]
        model = train(sentences, arguments.steps, waveform="none", channel=arguments.channel)
    except semlink.SemlinkError as error:
        parser.error(str(error))
    torch.save({"vocabulary": model.vocabulary, "state": model.state_dict()}, WEIGHTS)


if __name__ == "__main__":
    main()
else:
    semlink.register(DeepSc)
