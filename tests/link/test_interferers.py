"""The channel's interferers against theory: power, spectrum, duty and continuity, and the fields that they refuse."""

import numpy as np
import pytest
from scipy import signal, stats

import semlink
from helpers import comparable, random_bits, setup_for
from semlink.channel.emulator import Emulator
from semlink.channel.keys import MAX_TIME, BurstKey
from semlink.sources.source import Source

PAYLOAD = Source(payload=random_bits(2000))
KINDS = ["tone", "band", "pulse", "ofdm"]


def emulator(seed=1, **fields):
    setup = setup_for(PAYLOAD, **{"channel": "ideal"} | fields)
    return Emulator(setup.channel, setup.link.radio, seed)


def silence(channel, count, *keys):
    """What reaches rx while tx sends nothing: [burst, rx, n]."""
    keys = keys or [BurstKey(0)]
    return channel.carry(np.zeros((len(keys), channel.radio.num_tx, count), np.complex64), keys)


def power(samples, axis=None):
    return np.mean(np.abs(samples) ** 2, axis=axis, dtype=float)


def spectrum(samples, size=4096):
    """Frequencies in cycles a sample, and the density at each."""
    return signal.welch(samples, window="blackmanharris", nperseg=size, detrend=False, return_onesided=False)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("fields", [{}, {"guard_subcarriers": 40, "num_tx": 2, "num_rx": 2}])
def test_each_antenna_gets_the_nominal_power_over_the_sir(kind, fields):
    channel = emulator(interference=kind, sir_db=7, **fields)
    ofdm = channel.radio.ofdm
    expected = len(ofdm.used) / ofdm.size * 10**-0.7
    assert power(silence(channel, 1 << 20)[0], axis=1) == pytest.approx(expected, rel=0.02)


def test_the_sir_is_10_db_by_default():
    assert power(silence(emulator(interference="tone"), 1000)) == pytest.approx(0.1, rel=1e-4)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("start", [0, 123_457, MAX_TIME])
def test_it_is_a_function_of_time_across_bursts_and_messages(kind, start):
    channel = emulator(interference=kind, sir_db=0, channel="etu", snr_db=100, num_rx=2)
    whole = silence(channel, 40_000, BurstKey(3, start=start))[0]
    part = silence(channel, 20_000, BurstKey(3, message=2, start=start + 9_001, number=5, attempt=1))[0]
    assert power(part) > 0.01
    np.testing.assert_allclose(part, whole[:, 9_001:29_001], atol=2e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_it_differs_between_items_and_seeds_but_not_with_the_batch(kind):
    first, second = silence(emulator(interference=kind), 20_000, BurstKey(0), BurstKey(1))
    assert np.array_equal(second, silence(emulator(interference=kind), 20_000, BurstKey(1))[0])
    for other in (second, silence(emulator(2, interference=kind), 20_000)[0]):
        assert abs(np.mean(first * other.conj())) < 0.1 * power(first)


@pytest.mark.parametrize("kind", KINDS)
def test_it_adds_to_the_signal_and_ignores_the_offsets_of_tx(kind):
    offsets = {"cfo_hz": 900, "phase_noise_hz": 50, "channel": "sui5", "snr_db": 100}
    sent, keys = np.full((1, 1, 20_000), 3, np.complex64), [BurstKey(0, start=77)]
    added = emulator(interference=kind, **offsets).carry(sent, keys) - emulator(**offsets).carry(sent, keys)
    alone = silence(emulator(interference=kind, channel="sui5", snr_db=100), 20_000, *keys)
    np.testing.assert_allclose(added, alone, atol=1e-4)


def test_a_tone_has_its_frequency_and_a_phase_for_each_antenna():
    heard = silence(emulator(interference="tone", interference_hz=-123_456.7, num_rx=2), 50_000)[0]
    expected = heard[:, :1] * np.exp(-2j * np.pi * 0.1234567 * np.arange(50_000))
    np.testing.assert_allclose(heard, expected, atol=1e-5)
    assert abs(heard[0, 0] - heard[1, 0]) > 1e-3


def test_drawn_tones_are_uniform_over_the_used_band():
    channel = emulator(interference="tone", guard_subcarriers=40)
    heard, ofdm = silence(channel, 2, *map(BurstKey, range(1000)))[:, 0], channel.radio.ofdm
    spacings = np.angle(heard[:, 1] / heard[:, 0]) / (2 * np.pi) * ofdm.size
    used = ofdm.frequencies[ofdm.used]
    assert used.min() - 0.5 <= spacings.min() and spacings.max() <= used.max() + 0.5
    assert stats.kstest(spacings, stats.uniform(used.min() - 0.5, np.ptp(used) + 1).cdf).pvalue > 0.01


def test_a_band_is_flat_gaussian_noise_with_sharp_edges():
    fields = {"interference_hz": 200e3, "interference_share": 0.2, "sir_db": 0, "num_rx": 2}
    channel = emulator(interference="band", **fields)
    heard, spacing = silence(channel, 1 << 20)[0], 1 / channel.radio.ofdm.size
    frequencies, density = spectrum(heard[0])
    beyond = np.abs(frequencies - 0.2) - 0.1
    assert density[beyond < -spacing / 4] == pytest.approx(1 / 0.2, rel=0.25)
    assert density[beyond > spacing / 2].max() < 1e-6 / 0.2
    assert power(heard[0] ** 2) == pytest.approx(2, rel=0.03)
    assert abs(np.mean(heard[0] * heard[1].conj())) < 0.01


def test_a_bands_power_does_not_ripple_with_its_blocks():
    heard = silence(emulator(interference="band", interference_share=1, sir_db=0), 1 << 20)
    assert power(heard.reshape(-1, 32, 256), axis=(0, 2)) == pytest.approx(1, rel=0.03)


def test_a_drawn_band_lies_within_the_used_band():
    channel = emulator(interference="band", interference_share=0.5, guard_subcarriers=40)
    ofdm = channel.radio.ofdm
    edge = (np.abs(ofdm.frequencies[ofdm.used]).max() + 1) / ofdm.size
    for (heard,) in silence(channel, 16_384, *map(BurstKey, range(30))):
        frequencies, density = spectrum(heard)
        assert density[np.abs(frequencies) > edge].sum() < 1e-5 * density.sum()


@pytest.mark.parametrize(
    ("fields", "length", "period"),
    [({}, 1159, 11_590), ({"interference_pulse_ms": 0.25, "interference_share": 0.4}, 250, 625)],
)
def test_pulses_are_white_and_keep_their_length_and_period(fields, length, period):
    heard = silence(emulator(interference="pulse", sir_db=0, **fields), 100 * period)[0, 0]
    is_on = (heard != 0).astype(int)
    rises, falls = np.flatnonzero(np.diff(is_on) > 0), np.flatnonzero(np.diff(is_on) < 0)
    assert set(np.diff(rises)) == {period} and set((falls - rises[0]) % period) == {length}
    assert power(heard[heard != 0]) == pytest.approx(period / length, rel=0.03)
    assert spectrum(heard, 16)[1] == pytest.approx(1, rel=0.1)


def test_a_pulse_is_on_at_any_one_time_in_its_share_of_the_items():
    heard = silence(emulator(interference="pulse"), 1, *map(BurstKey, range(2000)))
    assert np.mean(heard != 0) == pytest.approx(0.1, abs=0.02)


def test_another_link_sends_qam_on_the_used_subcarriers_at_a_timing_of_its_own():
    channel = emulator(interference="ofdm", sir_db=0, guard_subcarriers=40)
    ofdm, timings = channel.radio.ofdm, set()
    for (heard,) in silence(channel, 20 * ofdm.symbol_samples, *map(BurstKey, range(5))):
        grids = [ofdm.to_grid(heard[shift:]) for shift in range(ofdm.symbol_samples)]
        timing = np.argmin([power(grid[:, ~ofdm.occupied]) for grid in grids])
        assert power(grids[timing][:, ~ofdm.occupied]) < 1e-9
        assert set(np.round(np.abs(grids[timing][:, ofdm.used]).ravel() ** 2 * 10)) == {2, 10, 18}
        timings.add(timing)
    assert len(timings) > 3


def test_another_link_has_a_fade_of_its_own():
    channel = emulator(interference="ofdm", sir_db=0, channel="rayleigh", snr_db=100)
    keys = list(map(BurstKey, range(2000)))
    theirs, ours = (
        power(silence(channel, 688, *keys), axis=(1, 2)),
        power(channel.response(keys), (1, 2, 3, 4)),
    )
    assert theirs.mean() == pytest.approx(1, abs=0.08) and theirs.std() == pytest.approx(1, abs=0.12)
    assert abs(np.corrcoef(theirs, ours)[0, 1]) < 0.08


def test_another_links_fade_moves_with_the_doppler():
    fields = {"interference": "ofdm", "channel": "rayleigh", "snr_db": 100}
    still, moving = (silence(emulator(doppler_hz=hz, **fields), 200_000) for hz in (0, 100))
    still, moving = (power(heard.reshape(-1, 1000), axis=1) for heard in (still, moving))
    assert still.std() < 0.05 * still.mean() and moving.std() > 0.5 * moving.mean()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"sir_db": 10}, "sir_db needs interference=tone, band, pulse or ofdm$"),
        ({"interference": "none", "interference_share": 0.1}, "needs interference=band or pulse$"),
        ({"interference": "tone", "interference_share": 0.1}, "needs interference=band or pulse, not tone"),
        ({"interference": "pulse", "interference_hz": 0}, "needs interference=tone or band, not pulse"),
        ({"interference": "ofdm", "interference_pulse_ms": 1}, "needs interference=pulse, not ofdm"),
        ({"interference": "tone", "interference_hz": 500_001}, "within ±500,000 Hz"),
        ({"interference": "band", "interference_hz": -460e3}, "within ±450,000 Hz"),
        ({"interference": "pulse", "interference_pulse_ms": 1e-4}, "at least one sample"),
        ({"interference": "hum"}, "must be one of none, tone, band, pulse, ofdm"),
        ({"interference": "tone", "channel": "bsc"}, "interference cannot be used with channel=bsc"),
        (
            {"interference": "tone", "channel": "external"},
            "interference cannot be used with channel=external",
        ),
        ({"interference": "tone", "code": "capacity"}, "interference cannot be used with code=capacity"),
    ],
)
def test_fields_that_cannot_be_honoured_are_refused(fields, message):
    with pytest.raises(semlink.InvalidInputError, match=message):
        semlink.transmit(text="x", **fields)


@pytest.mark.parametrize("channel", ["bsc", "awgn"])
def test_none_asks_for_nothing(channel):
    assert not setup_for(PAYLOAD, channel=channel, interference="none").channel.impairments


@pytest.mark.parametrize("kind", KINDS)
def test_a_transmission_meets_it(kind):
    fields = {"text": "x" * 20_000, "channel": "awgn", "snr_db": 40, "seed": 1}
    clean, jammed = semlink.transmit(**fields), semlink.transmit(interference=kind, sir_db=15, **fields)
    assert jammed.link.evm_db > clean.link.evm_db + 6


def test_a_sweep_takes_it_as_an_axis_and_knows_no_bound_on_its_losses():
    fields, grid = {"payload_bits": 100, "channel": "awgn"}, {"interference": ["none", *KINDS]}
    result = semlink.sweep(fields=fields, grid=grid, frames=2, seed=1)
    assert [point.max_loss_rate is None for point in result.points] == [False] + [True] * len(KINDS)


def test_an_analog_source_has_no_bound_on_its_losses_either(tmp_path):
    np.save(tmp_path / "arrays.npy", np.random.default_rng(0).normal(size=(2, 64)))
    fields = {"channel": "awgn", "interference": "pulse"}
    result = semlink.sweep(dataset=tmp_path / "arrays.npy", fields=fields, grid={"sir_db": [0, 10]}, seed=1)
    assert [(point.x, point.max_loss_rate) for point in result.points] == [(0, None), (10, None)]


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_it_gives_the_same_numbers_over_http(stack, kind):
    fields = {"text": "x" * 2000, "interference": kind, "sir_db": 15, "speed_kmh": 1, "snr_db": 20, "seed": 1}
    with semlink.Client(stack.url) as client:
        assert comparable(client.transmit(**fields)) == comparable(semlink.transmit(**fields))
