"""whisper-tiny (Radford et al., 2022): up to 30 s of speech to text, decoded greedily and without timestamps."""

from dataclasses import dataclass
from functools import cache
from threading import Lock
from typing import Any

import numpy as np

from semlink.core.arrays import Array
from semlink.core.cancellation import stop_if_abandoned
from semlink.models.checkpoints import WHISPER, WHISPER_TOKENIZER, fetch
from semlink.models.graphs import ARTEFACTS, GraphSession, open_graph
from semlink.sources.audio.spectrogram import power_spectra

FOLDER, ENCODER_FILE, DECODER_FILE = ARTEFACTS / "whisper", "encoder.onnx", "decoder.onnx"
RATE_HZ, WINDOW_S, FRAME_LENGTH, HOP, MEL_BANDS = 16_000, 30, 400, 160, 80
LAYERS, HEADS, WIDTH = 4, 6, 384

ENCODER_TENSORS = (
    "model.encoder.",
    *(f"model.decoder.layers.{n}.encoder_attn.{part}_proj." for n in range(LAYERS) for part in "kv"),
)
"""The encoder's graph also makes the keys and values of the decoder's cross-attention, once for a window."""
DECODER_TENSORS = (
    "model.decoder.embed_",
    "model.decoder.layer_norm.",
    *(
        f"model.decoder.layers.{n}.{part}"
        for n in range(LAYERS)
        for part in ("self_attn", "encoder_attn.q_", "encoder_attn.out_", "encoder_attn_layer", "fc", "final")
    ),
)
AUDIO, CACHE = ([f"{name}_{part}{n}" for n in range(LAYERS) for part in "kv"] for name in ("audio", "cache"))
"""The decoder's inputs: each layer's keys and values, of the audio and of the tokens so far."""

SPACE, END, START, TRANSCRIBE, NO_TIMESTAMPS = 220, 50257, 50258, 50359, 50363
LANGUAGES = range(50259, 50358)
MAX_TOKENS, LEAST_TOKENS, TOKENS_A_SECOND = 444, 24, 14
"""A transcript may have LEAST_TOKENS, and so many more for each second. English takes about 4."""
LOOP_REPEATS, LOOP_TOKENS = 4, 24
"""A phrase that is repeated this often, and over this many tokens, is the decoder's loop and not speech."""
_LOADING = Lock()


@dataclass(frozen=True)
class Transcript:
    text: str
    language: int
    """Its token."""


def transcribe(clip: Array, language: int | None = None) -> Transcript:
    """One window at 16 kHz. With no `language`, the model names it."""
    with _LOADING:  # threads that arrive together must not each download the weights
        encoder, decoder, tokenizer = _load()
    state = dict(zip(AUDIO, encoder.run(None, {"features": log_mel(clip)}), strict=True))
    state |= dict.fromkeys(CACHE, np.empty((HEADS, 0, WIDTH // HEADS), np.float32))

    def after(token: int) -> Array:
        """The next token's logits."""
        stop_if_abandoned()
        position = np.array([state[CACHE[0]].shape[1]])
        logits, *grown = decoder.run(None, state | {"token": np.array([token]), "position": position})
        state.update(zip(CACHE, grown, strict=True))
        return logits

    likeliest = LANGUAGES[after(START)[LANGUAGES].argmax()]
    for token in (language or likeliest, TRANSCRIBE, NO_TIMESTAMPS):
        logits = after(token)
    logits[[SPACE, END]] = -np.inf
    tokens: list[int] = []
    most = min(LEAST_TOKENS + TOKENS_A_SECOND * len(clip) // RATE_HZ, MAX_TOKENS)
    while len(tokens) < most and (token := int(logits[: END + 1].argmax())) != END:
        tokens.append(token)
        if repeated := looped_tokens(tokens):
            del tokens[-repeated:]
            break
        logits = after(token)
    return Transcript(tokenizer.decode(tokens), language or likeliest)


def looped_tokens(tokens: list[int]) -> int:
    """If the tokens end in a loop, how many of them only repeat its phrase; else 0."""
    for period in range(1, len(tokens) // LOOP_REPEATS + 1):
        repeats = max(LOOP_REPEATS, -(-LOOP_TOKENS // period))
        if tokens[-period * repeats :] == tokens[-period:] * repeats:
            return period * (repeats - 1)
    return 0


def log_mel(clip: Array) -> Array:
    """float32 [80, 3000]: the bands' levels within 80 dB of the loudest, of the clip and the silence after it."""
    padded = np.pad(clip, (0, WINDOW_S * RATE_HZ - len(clip)))
    powers = power_spectra(padded, np.arange(0, len(padded), HOP), FRAME_LENGTH, FRAME_LENGTH)
    levels = np.log10(np.maximum(_mel_filters() @ powers.T, 1e-10))
    return (np.maximum(levels, levels.max() - 8) / 4 + 1).astype(np.float32)


@cache
def _mel_filters() -> Array:
    """[bands, bins]: triangles of equal area on Slaney's scale, which is linear up to 15 mel at 1 kHz."""
    mels_a_neper = 27 / np.log(6.4)
    mels = np.linspace(0, 15 + mels_a_neper * np.log(RATE_HZ / 2 / 1000), MEL_BANDS + 2)
    corners_hz = 1000 * np.where(mels < 15, mels / 15, np.exp((mels - 15) / mels_a_neper))
    bins_hz = np.fft.rfftfreq(FRAME_LENGTH, 1 / RATE_HZ)
    triangles = (corners_hz[band : band + 3] for band in range(MEL_BANDS))
    return np.stack([np.interp(bins_hz, hz, (0, 2 / (hz[2] - hz[0]), 0)) for hz in triangles])


@cache
def _load() -> tuple[GraphSession, GraphSession, Any]:
    from tokenizers import Tokenizer

    return (
        open_graph(FOLDER / ENCODER_FILE, WHISPER, ENCODER_TENSORS),
        open_graph(FOLDER / DECODER_FILE, WHISPER, DECODER_TENSORS),
        Tokenizer.from_file(str(fetch(WHISPER_TOKENIZER))),
    )
