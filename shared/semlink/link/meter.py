"""A transmission's PAPR, EVM and estimation error, gathered burst by burst at tx, which knows what was sent."""

import math
from dataclasses import dataclass
from itertools import count

from semlink.core.arrays import Array
from semlink.phy.batches import item_mean, item_sum, power
from semlink.radio.config import RadioConfig

EVM_POINTS = 2048
LEAST_ERROR = 1e-20
"""Gives a noiseless link a finite EVM, of −200 dB."""


@dataclass
class SignalMeter:
    peak_power: float = 0.0
    sample_energy: float = 0.0
    num_samples: int = 0
    symbol_energy: float = 0.0
    error_energy: float = 0.0

    def add(self, peak_power: float, energy: float, num_samples: int) -> None:
        self.peak_power = max(self.peak_power, peak_power)
        self.sample_energy += energy
        self.num_samples += num_samples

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


def evm_step(num_slots: int) -> int:
    """The EVM is taken over every so many slots.

    The step shares no factor with the burst's shape, so that those slots lie on all subcarriers.
    """
    return next(step for step in count(-(-num_slots // EVM_POINTS)) if math.gcd(step, num_slots) == 1)


def meter_papr(meters: list[SignalMeter], samples: Array) -> None:
    """Add each burst of [burst, antenna, sample] to its meter."""
    powers = power(samples).reshape(len(samples), -1)
    for meter, peak, energy in zip(
        meters, powers.max(axis=1).tolist(), item_sum(powers).tolist(), strict=True
    ):
        meter.add(peak, energy, powers.shape[1])


def meter_evm(meters: list[SignalMeter], slots: Array, equalised: Array) -> None:
    """The same for its [burst, slot] symbols, of which rx returned every `evm_step`-th. Empty slots do not count."""
    step = evm_step(slots.shape[1])
    sent = slots[:, ::step].astype(complex)
    energies, errors = item_sum(power(sent)), item_sum(power(equalised - sent) * (sent != 0))
    for meter, energy, error in zip(meters, energies.tolist(), errors.tolist(), strict=True):
        meter.symbol_energy += step * energy
        meter.error_energy += step * error


def estimation_errors(estimate: Array, truth: Array, link: RadioConfig) -> list[float]:
    """The mean squared error of each burst's channel estimate, on the used subcarriers, for a channel of gain 1."""
    return (link.num_tx * item_mean(power((estimate - truth)[..., link.ofdm.used]))).tolist()
