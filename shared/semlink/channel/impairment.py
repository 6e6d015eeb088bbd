"""What an impairment is: a fault of a radio, which changes the samples of each burst."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NoReturn

import numpy as np

from semlink.channel.fading import Fade
from semlink.channel.spec import ChannelSpec
from semlink.core import config
from semlink.core.arrays import Array
from semlink.core.blobs import MAX_MAGNITUDE
from semlink.core.randomness import named_purpose
from semlink.errors import ConflictError, InvalidInputError, PluginError, validated
from semlink.plugins.fingerprints import require_same
from semlink.plugins.registry import Extension, Registry
from semlink.radio.config import RadioConfig

Stage = Literal["transmitter", "antenna", "receiver"]
"""Before the fading; between the fading and the noise; or after the noise."""
IMPAIRMENTS: Registry["Impairment"] = Registry("impairment", "semlink.channel.impairments")


def _not_in_a_channel(*_: int) -> NoReturn:
    raise NotImplementedError("only the emulator gives this")


@dataclass(frozen=True)
class BurstContext:
    """What an impairment knows of the burst that it changes."""

    link: RadioConfig
    sample_rate_hz: float
    start: int
    """When the burst begins, in samples since its session did."""
    rng: np.random.Generator
    """Depends on the seed, the burst and the impairment alone."""
    is_marker: bool = False
    """These samples are a recording's marker, which ends where its burst begins."""
    lasting_rng: Callable[..., np.random.Generator] = _not_in_a_channel
    """`lasting_rng(number=0)` is a stream that is the same in every burst of a transmission, and of a session."""
    other_fade: Callable[[], Fade] = _not_in_a_channel
    """The fade to rx from another transmitter's one antenna: of the same profile and Doppler, but drawn apart."""


class Impairment(Extension, ABC):
    """It is on when one of its fields differs from its default. tx's samples have a mean power of at most 1.

    >>> import semlink
    >>> @semlink.register
    ... class Attenuator(semlink.Impairment):
    ...     name = "attenuator"
    ...     class Config(semlink.Config):
    ...         attenuation_db: float = 0
    ...     def apply(self, samples, context):
    ...         return samples * 10 ** (-self.config.attenuation_db / 20)
    >>> reply = semlink.transmit(text="hello", channel="awgn", snr_db=30, attenuation_db=20, seed=1)
    >>> round(reply.link.estimated_snr_db / 10)
    1
    """

    registry = IMPAIRMENTS
    Config: ClassVar[type[config.Config]] = config.Config
    stage: ClassVar[Stage] = "antenna"
    order: ClassVar[int] = 0
    """Within a stage, the lower goes first."""
    is_offset: ClassVar[bool] = False
    """It is an offset that synchronisation removes, and so `sync=ideal` removes it whole."""

    def __init__(self, config: Any) -> None:
        self.config = config

    @classmethod
    def check_definition(cls) -> None:
        for other in IMPAIRMENTS.all().values():
            if other.name != cls.name and named_purpose(other.name) == named_purpose(cls.name):
                raise PluginError(f"{cls.title()} would share a random stream with {other.name}; rename it")

    def check(self, spec: ChannelSpec, link: RadioConfig) -> None:
        """Raise an InvalidInputError if its fields cannot be honoured on this channel and link."""

    def overrun(self, num_samples: int) -> int:
        """How many samples later than usual it makes a burst end. The burst is padded with as much silence."""
        return 0

    @abstractmethod
    def apply(self, samples: Array, context: BurstContext) -> Array:
        """complex64 [antennas, n] to an array of the same shape."""

    def run(self, samples: Array, context: BurstContext) -> Array:
        """`apply`, with its result checked. One that divides by the samples' power leaves a silence silent."""
        is_silence = not samples.any()
        with self.blamed("apply"), np.errstate(all="ignore" if is_silence else None):
            result = np.array(self.apply(samples.copy(), context), np.complex64)
        if is_silence:
            result = np.nan_to_num(result, posinf=0, neginf=0)
        if result.shape != samples.shape:
            raise PluginError(f"{self.title()} returned the shape {result.shape} for {samples.shape}")
        if not np.abs(result).max() <= MAX_MAGNITUDE:
            raise PluginError(f"{self.title()} returned NaN, or samples larger than {MAX_MAGNITUDE:g}")
        return result


def impairments_of(spec: ChannelSpec, link: RadioConfig) -> list[Impairment]:
    """Those that are on, in order. Raises if one is unknown here, or cannot be honoured."""
    if not spec.impairments:
        return []
    if not spec.has_waveform:
        raise InvalidInputError("there is no waveform to impair on the bsc, or with waveform=none")
    known = IMPAIRMENTS.all()
    for name in spec.impairments.keys() - known.keys():
        raise ConflictError(f"the channel has no impairment {name[:64]}; give it the same plug-ins as tx")
    chosen = [known[name](validated(known[name].Config, values)) for name, values in spec.impairments.items()]
    ours = {key: value for impairment in chosen for key, value in impairment.own_fingerprint().items()}
    require_same(spec.fingerprints, ours, "the channel")
    for impairment in chosen:
        if impairment.is_offset and link.csi == "perfect" and link.sync != "ideal":
            names = " and ".join(impairment.Config.model_fields)
            raise InvalidInputError(f"{names} cannot be used with csi=perfect, unless sync=ideal")
        with impairment.blamed("check"):
            impairment.check(spec, link)
    return sorted(chosen, key=lambda impairment: (impairment.order, impairment.name))
