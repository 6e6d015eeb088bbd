"""A learned (16, 8) binary code: an autoencoder trained through noise, served as two ONNX graphs."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from semlink.core.arrays import Array, Bits
from semlink.phy.codes.base import Code, split

MESSAGE_BITS = 8
CODEWORD_BITS = 16
ENCODER_FILE = "neural_code_encoder.onnx"
DECODER_FILE = "neural_code_decoder.onnx"
_CHUNK = 1024  # codewords a run: the decoder holds 256 scores for each


class NeuralCode(Code):
    """`folder` holds the two graphs; the shipped ones are the default."""

    name = "neural"
    rate = MESSAGE_BITS / CODEWORD_BITS
    capacity = MESSAGE_BITS

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder

    def coded_length(self, num_bits: int) -> int:
        return self.num_codewords(num_bits) * CODEWORD_BITS

    @cached_property
    def _graphs(self) -> dict[str, Any]:
        from semlink.models.graphs import ARTEFACTS, open_graph  # onnxruntime is slow to import

        folder = self._folder or ARTEFACTS
        return {name: open_graph(folder / name, threads=1) for name in (ENCODER_FILE, DECODER_FILE)}

    def _encode(self, bits: Bits, count: int) -> Bits:
        messages = np.packbits(split(bits, count, MESSAGE_BITS)).astype(np.int64)
        (coded,) = self._graphs[ENCODER_FILE].run(None, {"messages": messages})
        return coded.reshape(len(bits), count * CODEWORD_BITS)

    def _decode(self, llr: Array, num_bits: int, count: int) -> Bits:
        words = llr.reshape(-1, CODEWORD_BITS)
        messages = np.empty(len(words), np.uint8)
        for start in range(0, len(words), _CHUNK):
            # Whole numbers add up exactly in any order, so the batch's size cannot change a decision.
            rounded = 2 * np.floor(np.nan_to_num(words[start : start + _CHUNK]).clip(-128, 128) * 128) + 1
            messages[start : start + _CHUNK] = self._graphs[DECODER_FILE].run(None, {"llr": rounded})[0]
        return np.unpackbits(messages.reshape(len(llr), count), axis=1, count=num_bits)
