"""Each impairment against its formula, and what rx makes of it."""

import numpy as np
import pytest
from scipy.special import erfc

from helpers import random_bits, repeat, setup_for, tapped
from semlink.channel.impairment import BurstContext, impairments_of
from semlink.core.randomness import complex_normal
from semlink.errors import InvalidInputError
from semlink.session.transmission import transmit
from semlink.sources.source import Source
from slots_through import slots_through

PAYLOAD = Source(payload=random_bits(20_000))
NOISE = complex_normal(np.random.default_rng(0), (1, 200_000))


def impaired(samples, **fields):
    setup = setup_for(PAYLOAD, channel="ideal", **fields)
    (impairment,) = impairments_of(setup.channel, setup.link)
    context = BurstContext(setup.link, setup.channel.sample_rate_hz, 0, np.random.default_rng(1))
    return impairment.run(np.asarray(samples, np.complex64), context)


def tone(cycles, count=4000):
    return np.exp(2j * np.pi * cycles * np.arange(count))[None]


def power_db(values):
    return 10 * np.log10(np.mean(np.abs(values) ** 2))


@pytest.mark.parametrize("smoothness", [1, 2, 3.5])
def test_the_amplifier_is_rapps(smoothness):
    x, saturation = NOISE[:, :1000], 10 ** (3 / 20)
    expected = x / (1 + (np.abs(x) / saturation) ** (2 * smoothness)) ** (1 / (2 * smoothness))
    np.testing.assert_allclose(impaired(x, pa_backoff_db=3, pa_smoothness=smoothness), expected, rtol=1e-5)


def test_a_hard_amplifier_has_bussgangs_gain_and_its_back_off_counts_used_subcarriers():
    x = NOISE * np.sqrt(52 / 64 / 2)
    y = impaired(x, pa_backoff_db=0, pa_smoothness=100, numerology="802.11a", num_tx=2)
    assert np.vdot(x, y).real / np.vdot(x, x).real == pytest.approx(
        1 - np.exp(-1) + np.sqrt(np.pi) / 2 * erfc(1), abs=0.005
    )


def test_iq_imbalance_changes_the_q_branch_and_leaves_the_textbooks_image():
    x, gain, phase = tone(0.05), 10 ** (1 / 20), np.radians(5)
    y = impaired(x, iq_gain_db=1, iq_phase_deg=5)
    np.testing.assert_allclose(
        y, x.real + 1j * gain * (x.imag * np.cos(phase) - x.real * np.sin(phase)), atol=1e-6
    )
    rejection = (1 + 2 * gain * np.cos(phase) + gain**2) / (1 - 2 * gain * np.cos(phase) + gain**2)
    assert abs(np.vdot(x, y) / np.vdot(x.conj(), y)) ** 2 == pytest.approx(rejection, rel=1e-3)


def test_phase_noise_has_a_lorentzian_of_its_linewidth():
    y = impaired(np.ones((2, 400_000)), phase_noise_hz=5000)
    assert np.array_equal(y[0], y[1])
    for lag in (10, 50, 150):
        correlation = np.mean(y[0, lag:] * y[0, :-lag].conj()).real
        assert correlation == pytest.approx(np.exp(-np.pi * 5000 * lag / 1e6), abs=0.03)


@pytest.mark.parametrize(("ppm", "cycles"), [(200, 0.01), (-200, 0.3), (150, -0.45)])
def test_a_fast_clock_lowers_every_frequency(ppm, cycles):
    y = impaired(tone(cycles, 20_000), clock_offset_ppm=ppm)
    np.testing.assert_allclose(
        y[:, 5000:-5000], tone(cycles / (1 + ppm * 1e-6), 20_000)[:, 5000:-5000], atol=2e-3
    )


def test_the_adc_has_its_levels_its_noise_and_clips():
    y = impaired(7 * NOISE, adc_bits=3, adc_headroom_db=6)
    full_scale = 7 * np.sqrt(0.5) * 10 ** (6 / 20)
    np.testing.assert_allclose(np.unique(y.real), (np.arange(8) - 3.5) * full_scale / 4, rtol=0.01)
    step = 2 * np.sqrt(0.5) * 10 ** (15 / 20) / 2**8
    error = impaired(NOISE, adc_bits=8, adc_headroom_db=15) - NOISE
    assert power_db(error) == pytest.approx(10 * np.log10(2 * step**2 / 12), abs=0.1)
    assert not impaired(0 * NOISE, adc_bits=4).any()


@pytest.mark.parametrize(
    "fields",
    [
        {"pa_backoff_db": 4},
        {"iq_gain_db": 1, "iq_phase_deg": 5},
        {"phase_noise_hz": 20},
        {"adc_bits": 4},
        {"clock_offset_ppm": 40, "cfo_hz": 5000, "snr_db": 30},
    ],
    ids=str,
)
def test_rx_counts_what_an_impairment_does_as_noise(fields):
    fields = {"channel": "awgn", "snr_db": 60} | fields
    assert -2.5 < slots_through(8192, 8, **fields).overconfidence_db < 1
    assert all(reply.payload.ok for reply in repeat(PAYLOAD, 4, **fields))


def test_the_common_phase_is_tracked_so_that_only_its_interference_is_left():
    """Wiener phase noise leaves π·linewidth·T/3 of the power as interference (Pollet and others, 1995)."""
    floor_db = -10 * np.log10(np.pi * 20 * 272e-6 / 3)
    outcome = slots_through(25_600, 4, channel="awgn", snr_db=60, phase_noise_hz=20)
    assert outcome.effective_snr_db == pytest.approx(floor_db, abs=1)


@pytest.mark.parametrize("ppm", [-40, 40])
def test_the_clock_is_tracked_over_a_long_burst(ppm):
    clean, drifting = (slots_through(150_000, 1, snr_db=32, clock_offset_ppm=offset) for offset in (0, ppm))
    assert drifting.effective_snr_db > clean.effective_snr_db - 0.3


def test_pilots_far_below_the_noise_do_not_pass_for_a_clock_offset():
    found, told = (
        slots_through(25_000, 24, channel="awgn", snr_db=-14, sync=sync) for sync in ("estimated", "ideal")
    )
    assert found.effective_snr_db > told.effective_snr_db - 0.5


def test_evm_is_the_noise_and_papr_is_the_waveforms():
    reply, tap = tapped(
        PAYLOAD, channel="awgn", snr_db=20, modulation="16qam", code="none", max_retransmissions=0
    )
    powers = np.abs(tap.sent[0].frame.batches[0].samples) ** 2
    assert reply.link.papr_db == pytest.approx(10 * np.log10(powers.max() / powers.mean()), abs=1e-3)
    assert reply.link.evm_db == pytest.approx(-20, abs=0.4)
    whole = transmit(PAYLOAD)
    assert (whole.metrics["papr_db"], whole.metrics["evm_db"]) == (whole.link.papr_db, whole.link.evm_db)
    assert transmit(PAYLOAD, channel="bsc").link.evm_db is None


def test_the_probes_papr_has_the_known_distribution():
    """P(PAPR > z) ≈ 1 − (1 − e^−z)^(2.8 N) for an oversampled symbol (van Nee and de Wild, 1998)."""
    fields = {"modulation": "qpsk", "code": "none", "channel": "ideal", "numerology": "802.11a"}
    levels = np.array(
        transmit(Source(payload=random_bits(32_000)), probe=True, seed=1, **fields).probe.symbol_papr_db
    )
    assert np.median(levels) == pytest.approx(10 * np.log10(-np.log(1 - 0.5 ** (1 / (2.8 * 52)))), abs=0.4)


def test_the_probes_spectrum_shows_the_guards_the_noise_and_the_amplifiers_regrowth():
    def spectra(**fields):
        fields |= {
            "numerology": "5g-30khz",
            "channel": "awgn",
            "snr_db": 40,
            "modulation": "qpsk",
            "code": "none",
        }
        probe = transmit(PAYLOAD, seed=1, probe=True, **fields).probe
        return 10 ** (np.array([probe.spectrum_db, probe.received_spectrum_db]) / 20)

    inside, outside = slice(0, 300), slice(450, 570)
    sent, received = spectra()
    assert power_db(sent[inside]) == pytest.approx(0, abs=0.3) and power_db(sent[outside]) < -30
    assert power_db(received[outside]) == pytest.approx(
        10 * np.log10(1e-4 + np.mean(sent[outside] ** 2)), abs=1
    )
    assert power_db(spectra(pa_backoff_db=0)[1][outside]) > power_db(received[outside]) + 8


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"pa_smoothness": 3}, "needs pa_backoff_db"),
        ({"adc_headroom_db": 3}, "needs adc_bits"),
        ({"cfo_hz": 30_000}, "8 spacings"),
        ({"clock_offset_ppm": 1, "csi": "perfect"}, "unless sync=ideal"),
        ({"pa_backoff_db": 0, "channel": "bsc"}, "cannot be used with channel=bsc"),
    ],
)
def test_what_cannot_be_honoured_is_refused(fields, cause):
    with pytest.raises(InvalidInputError, match=cause):
        setup_for(PAYLOAD, **fields)
