"""Text and graphics without CSI: the digital mode's file, coded for the assumed SNR, beside a rough analog copy.

AV1 suits such pictures far better than any transform does. If the channel is worse than assumed, the copy is left.

slots:  the plain spectrum | the file, padded with zeros, in NR LDPC and QAM
"""

import math
from bisect import bisect_right
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import Image
from pydantic import Field

from semlink.core.arrays import Array, pack, unpack
from semlink.core.config import Config
from semlink.errors import InvalidInputError
from semlink.link.adaptation.rates import FINAL_LOSS, MAX_RATES
from semlink.link.framing.slots import Observation, to_symbols
from semlink.link.segments import MAX_BURST_USES, mean_energy
from semlink.phy.codes.nr_transport import TransportBlock
from semlink.phy.codes.thresholds import nr_required_information
from semlink.phy.qam import MODULATIONS, Modulation
from semlink.radio.config import ModulationName
from semlink.schemes.picture import digital
from semlink.schemes.picture.config import PictureConfig
from semlink.schemes.picture.plain import PlainCodec
from semlink.schemes.picture.values import BitCounts, Estimate

FALLBACK_SHARE = 1 / 32
"""Of the channel uses, for the analog copy."""
MARGIN_DB = 0.15
"""For rx's channel estimate, which rests on one preamble."""


class Mcs(Config):
    """The modulation, and the code's rate as the length of the file."""

    modulation: ModulationName
    num_bytes: int = Field(ge=1, le=2 * MAX_BURST_USES)

    @classmethod
    def for_snr(cls, num_uses: int, snr_db: float) -> "Mcs | None":
        """The one that carries most in a burst of so many channel uses, if any carries a byte."""
        sizes = {
            name: _most_bytes(modulation, num_uses - fallback_uses(num_uses), snr_db - MARGIN_DB)
            for name, modulation in MODULATIONS.items()
        }
        best = max(sizes, key=sizes.__getitem__)
        return cls(modulation=best, num_bytes=sizes[best]) if sizes[best] else None


@dataclass(frozen=True)
class CodedCodec:
    fallback: PlainCodec
    num_uses: int
    mcs: Mcs
    config: PictureConfig

    def __post_init__(self) -> None:
        if self._digital_bits > self._coded_bits:
            raise InvalidInputError("a plan's file has more bits than its burst")

    @property
    def _digital_bits(self) -> int:
        return 8 * self.mcs.num_bytes

    @property
    def _coded_bits(self) -> int:
        return self._modulation.bits * (self.num_uses - self.fallback.num_uses)

    def _file(self, picture: Image.Image) -> bytes:
        """Without its padding."""
        room = self.mcs.num_bytes
        return digital.compress(picture, room, room, self.config.effort, self.config.filter) or b""

    def encode(self, picture: Image.Image) -> Array:
        """complex64 [num_uses], of mean energy at most 1."""
        bits = self._code.encode(
            unpack(self._file(picture).ljust(self.mcs.num_bytes, b"\0")), self._coded_bits
        )
        symbols = to_symbols(bits, self._modulation)
        # QAM has unit energy only on average. The excess is a fraction of a percent, which rx need not know.
        symbols = symbols / math.sqrt(max(mean_energy(symbols), 1))
        return np.concatenate([self.fallback.encode(picture), symbols], dtype=np.complex64)

    def bit_counts(self, picture: Image.Image) -> BitCounts:
        return BitCounts(8 * len(self._file(picture)), self._code.overhead_bits, self._coded_bits)

    def decode(self, observation: Observation) -> Estimate:
        fallback = self.fallback
        bits, intact = self._code.decode([(0, observation[fallback.num_uses :].llr(self._modulation))])
        pixels = (
            digital.decompress(pack(bits), fallback.height, fallback.width, self.config.filter)
            if intact
            else None
        )
        if pixels is None:
            return fallback.decode(observation[: fallback.num_uses])
        return Estimate(pixels, np.zeros(pixels.shape[:2], np.float32))

    @property
    def _modulation(self) -> Modulation:
        return MODULATIONS[self.mcs.modulation]

    @property
    def _code(self) -> TransportBlock:
        return TransportBlock(
            self._digital_bits, self._digital_bits / self._coded_bits, self._modulation.bits
        )


def fallback_uses(num_uses: int) -> int:
    return math.ceil(FALLBACK_SHARE * num_uses)


@lru_cache(maxsize=4096)
def _most_bytes(modulation: Modulation, num_uses: int, snr_db: float) -> int:
    length, information = modulation.bits * num_uses, float(modulation.information(np.array([snr_db])).mean())

    def too_many(num_bytes: int) -> bool:
        block = TransportBlock(8 * num_bytes, 8 * num_bytes / length)
        graph, size, count = block.codeword.graph, block.codeword.size, block.num_codewords
        rate = size * count / length
        return rate > MAX_RATES[graph] or information < nr_required_information(
            graph, size, rate, FINAL_LOSS / count
        )

    return bisect_right(range(1, length // 8), False, key=too_many)
