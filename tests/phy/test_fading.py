import json
import tracemalloc

import numpy as np
import pytest
from scipy import stats
from scipy.special import j0

from semlink.channel.fading import CHUNK_KNOTS, KNOT_SAMPLES, Fade, noise_variance
from semlink.channel.profiles import STANDARD, Profile, filter_reach
from semlink.channel.spec import ChannelSpec, profile_of
from semlink.core.randomness import complex_normal
from semlink.radio.numerology import PRESETS

OFDM = PRESETS["paper-a"].ofdm
MANY = (60, 60)
"""Antenna pairs fade independently, so this gives 3,600 draws at once."""


def draws(times=(0,), doppler=0, **fields):
    """Impulse responses [draws, times, taps]."""
    fade = Fade.draw(profile_of(ChannelSpec(**fields), OFDM), MANY, doppler, np.random.default_rng(0))
    taps = fade.taps(np.array(times))
    return taps.reshape(-1, *taps.shape[2:])


def test_noise_at_10_db_has_a_twentieth_on_each_axis():
    noise = complex_normal(np.random.default_rng(0), (200_000,), noise_variance(10))
    assert [noise.real.var(), noise.imag.var()] == pytest.approx([0.05, 0.05], rel=0.02)


@pytest.mark.parametrize("channel", [*STANDARD, "rayleigh", "multipath"])
def test_mean_power_is_one_and_no_draw_is_renormalised(channel):
    power = (np.abs(draws(channel=channel)) ** 2).sum(axis=2)
    assert power.mean() == pytest.approx(1, abs=0.06)
    assert power.std() > 0.2


def test_sui5_has_its_three_paths():
    power = (np.abs(draws(channel="sui5")[:, 0]) ** 2).mean(axis=0)
    assert np.flatnonzero(power).tolist() == [0, 4, 10]
    assert 10 * np.log10(power[[4, 10]] / power[0]) == pytest.approx([-5, -10], abs=0.4)


@pytest.mark.parametrize(
    ("channel", "spread_ns"), [("epa", 43), ("eva", 357), ("etu", 991), ("tdl-a", 300), ("tdl-c", 300)]
)
def test_delay_spread_is_the_published_one(channel, spread_ns):
    """From each path's group delay, which fractional delays must get right.

    Over the middle half of the band the only error is the published figure's rounding: EPA's table gives 43.13 ns.
    At one frequency the 17-tap filters' group delay ripples by up to 0.05 samples, which takes 1 ns off the spread.
    """
    profile = profile_of(ChannelSpec(channel=channel, sample_rate_hz=5e6, delay_spread_ns=300), OFDM)

    def spread(half_band):
        radians = 2 * np.pi * np.linspace(-half_band, half_band, 101)
        responses = np.exp(-1j * np.outer(radians, np.arange(profile.filters.shape[1]))) @ profile.filters.T
        delays = -np.polyfit(radians, np.unwrap(np.angle(responses), axis=0), 1)[0]
        return np.sqrt(np.cov(delays * 200, aweights=profile.scattered**2, ddof=0))

    assert spread(0.25) == pytest.approx(spread_ns, rel=0.005)
    assert spread(1e-4) == pytest.approx(spread_ns, abs=1.2)


def test_the_tables_are_the_standards(standards_dir):
    tables = json.loads((standards_dir / "channel_profiles.json").read_text())
    for family in ("sui", "tdl", "lte"):
        for name, table in tables[family]["profiles"].items():
            ours = STANDARD[ChannelSpec(channel=name).channel]
            assert [path[1] for path in ours["paths"]] == table["powers_db"]


@pytest.mark.parametrize("k_factor", [0, 4])
def test_the_envelope_is_rayleigh_or_rician(k_factor):
    envelope = np.abs(draws(channel="custom", taps=f"0:0:{k_factor}")).ravel()
    law = stats.rice(np.sqrt(2 * k_factor), scale=np.sqrt(0.5 / (k_factor + 1)))
    assert stats.kstest(envelope, law.cdf).pvalue > 0.01


def test_autocorrelation_is_clarkes():
    lags = np.arange(0, 12_000, 1000)
    gains = draws(lags, doppler=1e-4, channel="rayleigh")[..., 0]
    measured = (gains * gains[:, :1].conj()).mean(axis=0).real
    np.testing.assert_allclose(measured, j0(2 * np.pi * 1e-4 * lags), atol=0.06)
    np.testing.assert_allclose(gains[:, 0], draws(channel="rayleigh").ravel(), atol=1e-5)


@pytest.mark.parametrize("doppler", [0, 2e-4])
def test_the_compiled_convolution_is_the_plain_sum(doppler):
    rng = np.random.default_rng(0)
    fade, samples = (
        Fade.draw(profile_of(ChannelSpec(channel="etu"), OFDM), (2, 2), doppler, rng),
        complex_normal(rng, (2, 300)),
    )
    taps = fade.taps(500 + np.arange(300))
    delayed = np.stack(
        [np.pad(samples, [(0, 0), (delay, 0)])[:, :300] for delay in range(taps.shape[-1])], axis=-1
    )
    np.testing.assert_allclose(fade.apply(samples, 500), (taps * delayed).sum(axis=(1, 3)), atol=3e-3)


@pytest.mark.parametrize("numerology", PRESETS)
def test_a_fractional_delay_is_flat_on_every_subcarrier_and_true_away_from_the_edge(numerology):
    ofdm, delays = PRESETS[numerology].ofdm, np.linspace(0, 2, 41)
    reach = filter_reach(ofdm.prefix)
    response = np.fft.fft(Profile.build(delays, 0 * delays, 0 * delays, reach).filters, ofdm.size)
    assert np.abs(20 * np.log10(np.abs(response))).max() < 0.2
    cycles = ofdm.frequencies / ofdm.size
    error = response - np.exp(-2j * np.pi * np.outer(delays + reach, cycles))
    assert np.abs(error[:, np.abs(cycles) < 0.5 - 1.2 / reach]).max() < 0.03


def test_a_long_moving_burst_is_worked_out_in_chunks_that_join():
    rng = np.random.default_rng(0)
    fade = Fade.draw(profile_of(ChannelSpec(channel="multipath", num_paths=128), OFDM), (2, 2), 1e-4, rng)
    samples = complex_normal(rng, (2, 100_000))
    fade.apply(samples[:, :100], 0)  # compiled outside the trace
    tracemalloc.start()
    arrived = fade.apply(samples, 7e6)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 80 << 20
    times = np.array([CHUNK_KNOTS * KNOT_SAMPLES + step for step in (-1, 0, 1, 60)] + [99_999])
    delayed = samples[:, times[:, None] - np.arange(128)]
    np.testing.assert_allclose(
        arrived[:, times], (fade.taps(7e6 + times) * delayed).sum(axis=(1, 3)), atol=2e-3
    )
