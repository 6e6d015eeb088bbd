"""The PAPR and the EVM of one transmission, gathered burst by burst at tx, which alone knows what was sent."""

import math
from dataclasses import dataclass

import numpy as np

from semlink.core.arrays import Array
from semlink.link.frames import Arrival, Burst
from semlink.phy.batches import power

LEAST_ERROR = 1e-20
"""Gives a noiseless link a finite EVM, of −200 dB."""


@dataclass
class SignalMeter:
    peak_power: float = 0.0
    sample_energy: float = 0.0
    num_samples: int = 0
    symbol_energy: float = 0.0
    error_energy: float = 0.0

    def note(self, symbols: Array, burst: Burst, arrival: Arrival) -> None:
        if burst.samples:
            powers = power(np.frombuffer(burst.samples, "<c8"))
            self.peak_power = max(self.peak_power, float(powers.max()))
            self.sample_energy += float(powers.sum())
            self.num_samples += len(powers)
        if arrival.equalised:
            sent = symbols[:: arrival.equalised_step].astype(complex)
            errors = (np.frombuffer(arrival.equalised, "<c8")[: len(sent)] - sent)[sent != 0]
            self.symbol_energy += arrival.equalised_step * float(power(sent).sum())
            self.error_energy += arrival.equalised_step * float(power(errors).sum())

    @property
    def papr_db(self) -> float | None:
        if not self.sample_energy:
            return None
        return 10 * math.log10(self.peak_power * self.num_samples / self.sample_energy)

    @property
    def evm_db(self) -> float | None:
        if not self.symbol_energy:
            return None
        return 10 * math.log10(self.error_energy / self.symbol_energy + LEAST_ERROR)
