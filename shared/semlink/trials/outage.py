"""What a channel's fades can carry, by Monte Carlo: the outage probability, and the share of deep fades."""

from functools import lru_cache

import numpy as np
from scipy.special import entr

from semlink.channel.spec import ChannelSpec, profile_of
from semlink.core.arrays import Array
from semlink.core.randomness import complex_normal
from semlink.link.adaptation.rate_search import MAX_SLOTS_A_BIT
from semlink.phy.batches import power
from semlink.phy.codes.thresholds import bpsk_snr_db
from semlink.phy.flat_fading import FlatFading
from semlink.phy.mimo import correlation_root
from semlink.phy.ofdm import Ofdm
from semlink.phy.qam import MODULATIONS
from semlink.schemes.base.link_config import LinkConfig
from semlink.trials.intervals import binomial

FADES, SUBCARRIERS = 8192, 32
"""The size of the sample. It has a seed of its own, so it is the same in every trial."""
DEEP_FADE_FACTOR = 2
"""A deep fade has this many times less capacity than the median one."""
NOISELESS_DB = 100.0
TINY = 1e-12


@lru_cache(maxsize=4096)
def outage_probability(
    channel: ChannelSpec, link: LinkConfig, needed: float, modulation: str | None, margin_db: float
) -> float:
    """The share of fades that carry fewer bits a use than `needed`: its 95% upper limit, or 0 or 1 without fading."""
    in_outage = bits_a_use(channel, link, modulation, margin_db) < needed
    found = binomial(int(in_outage.sum()), len(in_outage))
    return found.high or found.mean


@lru_cache(maxsize=1024)
def deep_fade_rate(channel: ChannelSpec, link: LinkConfig, margin_db: float) -> float:
    """A fade twice as deep costs twice as much, so it counts twice."""
    capacities = bits_a_use(channel, link, None, margin_db)
    depths = np.median(capacities) / DEEP_FADE_FACTOR / np.maximum(capacities, 1 / MAX_SLOTS_A_BIT)
    return min(float(np.mean(depths * (depths > 1))), 1)


def bits_a_use(channel: ChannelSpec, link: LinkConfig, modulation: str | None, margin_db: float) -> Array:
    """What each fade carries, were its SNR `margin_db` lower: the BICM capacity, or with no modulation Shannon's."""
    gains_db = _gains_db(channel.model_copy(update={"snr_db": 0}), link.ofdm, link.num_rx, link.num_tx)
    snr_db = gains_db + np.float32(_mean_snr_db(channel) - margin_db)
    if modulation is None:
        return np.log2(1 + 10 ** (snr_db / 10)).mean(axis=1)
    return MODULATIONS[modulation].information(snr_db).mean(axis=1).sum(axis=1)


def isi_to_noise(channel: ChannelSpec, link: LinkConfig) -> float:
    """The power of the paths that outlast the cyclic prefix, over that of the noise."""
    if not channel.has_waveform:
        return 0
    profile = profile_of(channel, link.ofdm)
    late = np.square(profile.filters[:, link.ofdm.prefix + 1 :]).sum(axis=1)
    return float(late @ (profile.fixed**2 + profile.scattered**2)) * 10 ** (channel.snr_db / 10)


def _mean_snr_db(channel: ChannelSpec) -> float:
    """The bsc counts as BPSK of the same capacity, which sees half of the complex noise."""
    if channel.medium == "bits":
        capacity = 1 - (entr(channel.crossover) + entr(1 - channel.crossover)) / np.log(2)
        return bpsk_snr_db(max(capacity, TINY)) - 10 * float(np.log10(2))
    return NOISELESS_DB if channel.channel == "ideal" else channel.snr_db


@lru_cache(maxsize=32)
def _gains_db(channel: ChannelSpec, ofdm: Ofdm, num_rx: int, num_tx: int) -> Array:
    """float32 [fades, subcarriers], after Alamouti's code and receive combining. The best eigenmode gets no less."""
    if channel.fading == "fast":  # every transmission meets all the fades, and more antennas only help
        return FlatFading(0, channel.flat_k_factor).typical_snr_db(SUBCARRIERS)[None].astype(np.float32)
    profile, rng = profile_of(channel, ofdm), np.random.default_rng(0)
    turns = np.outer(np.arange(profile.filters.shape[1]), rng.permutation(ofdm.data)[:SUBCARRIERS])
    responses = profile.filters @ np.exp(-2j * np.pi * turns / ofdm.size)
    num_fades = FADES if profile.scattered.any() else 1
    mixing = np.kron(*(correlation_root(channel.antenna_correlation, count) for count in (num_rx, num_tx)))
    gains = []
    for count in map(len, np.array_split(range(num_fades), min(-(-len(mixing) // 4), num_fades))):
        draws = complex_normal(rng, (count, len(mixing), len(profile.fixed)))
        paths = profile.fixed + profile.scattered * (mixing @ draws if channel.antenna_correlation else draws)
        gains.append(power((paths @ responses).astype(np.complex64)).sum(axis=1))
    return 10 * np.log10(np.concatenate(gains) / num_tx + TINY)
