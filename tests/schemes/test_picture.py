"""`scheme=picture`: its two modes, the choice between them, and their parts."""

import numpy as np
import pytest
import skimage.data
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.fft import dctn
from scipy.signal import lfilter

import semlink
from helpers import comparable, repeat, setup_for, tapped, without_samples
from semlink.errors import InvalidInputError
from semlink.link.framing.slots import Observation, to_symbols
from semlink.phy.codes.nr_transport import TransportBlock
from semlink.schemes.picture import analog, classes, filters, layout, transform
from semlink.schemes.picture.plain import PlainCodec
from semlink.schemes.picture.values import Received
from semlink.session.transmission import transmit, transmit_batch
from semlink.sources.source import Source


def photo(name, size):
    return Source(Image.fromarray(getattr(skimage.data, name)()).resize(size))


CAT, COFFEE, CIFAR = photo("chelsea", (192, 128)), photo("coffee", (192, 128)), photo("coffee", (32, 32))
NO_CSI = {"csi": "none", "assumed_snr_db": 10}


def send(source, **fields):
    return transmit(source, **{"scheme": "picture", "channel": "awgn", "seed": 1} | fields)


def is_analog(reply):
    return reply.link.code == "analog"


def test_with_csi_it_is_digital_fills_its_channel_uses_and_beats_the_baseline():
    ours, baseline = (send(COFFEE, scheme=name, bandwidth_ratio="1/12") for name in ("picture", "separate"))
    assert not is_analog(ours) and ours.prediction is None
    assert 0.97 / 12 < ours.cost.bandwidth_ratio <= 1 / 12
    assert ours.image.psnr_db > baseline.image.psnr_db + 0.1


@pytest.mark.slow
def test_on_kodak_it_leads_swinjscc_as_published(data_dir):
    """The middle of the published table: 33.11 dB, against SwinJSCC's 32.27.

    The pilots' share is what the lead with pilots counted rests on.
    """
    result = semlink.sweep(
        dataset=data_dir / "kodak",
        fields={"scheme": "picture", "channel": "awgn", "bandwidth_ratio": "1/16"},
        grid={"snr_db": [7]},
        seed=1,
        progress=False,
    )
    (point,) = result.to_pandas().itertuples()
    assert (point.frames, point.loss_rate) == (24, 0) and point.channel_uses <= 768 * 512 * 3 / 16
    assert point.psnr_db == pytest.approx(33.11, abs=0.1)
    assert point.pilot_uses / point.channel_uses == pytest.approx(0.091, abs=0.003)


def test_without_csi_it_follows_the_snr_and_is_never_lost():
    replies = [send(CAT, snr_db=snr_db, **NO_CSI) for snr_db in (-10, -4, 1, 5, 10, 16)]
    qualities = [reply.image.psnr_db for reply in replies]
    assert all(map(is_analog, replies)) and not any(reply.failed for reply in replies)
    assert min(np.diff(qualities)) > 0.8 and qualities[0] > 15 and qualities[2] > 25
    assert send(CAT, snr_db=5, mode="digital", **NO_CSI).failed


@pytest.mark.parametrize("fields", [{"csi": "none"}, NO_CSI], ids=str)
def test_without_csi_a_cifar_picture_is_about_as_good_as_with_it(fields):
    blind, informed = (send(CIFAR, snr_db=10, **own).image.psnr_db for own in (fields, {}))
    assert blind > informed - 1
    qualities = [
        np.mean([send(CIFAR, snr_db=snr_db, seed=seed, **fields).image.psnr_db for seed in range(1, 5)])
        for snr_db in (-10, -5, 0, 5, 10)
    ]
    assert 0.5 < min(np.diff(qualities)) < max(np.diff(qualities)) < 4


@pytest.mark.slow
@pytest.mark.parametrize("source", [CIFAR, CAT], ids=["cifar", "cat"])
@pytest.mark.parametrize("fields", [NO_CSI, {"mode": "analog"}], ids=str)
def test_in_analog_more_bandwidth_gives_a_better_picture(source, fields):
    replies = [send(source, bandwidth_ratio=ratio, **fields) for ratio in ("1/48", "1/12", "1/4", "1/2", "1")]
    assert min(np.diff([reply.image.psnr_db for reply in replies])) > 0


@given(st.integers(1, 24), st.integers(1, 24), st.integers(1, 3000), st.integers(0, 1000))
def test_the_plain_spectrum_keeps_to_its_energy_whatever_the_contrast(height, width, num_uses, seed):
    rng = np.random.default_rng(seed)
    pixels = rng.choice(rng.integers(0, 256, 2, np.uint8), (height, width, 3))
    symbols = PlainCodec(height, width, num_uses, 10).encode(Image.fromarray(pixels))
    assert symbols.shape == (num_uses,) and np.square(np.abs(symbols)).mean() < 1.001


def test_with_a_slot_for_every_coefficient_and_no_noise_the_plain_spectrum_is_the_picture():
    codec = PlainCodec(32, 32, 1600, 1e6)
    arrived = codec.decode(Observation(codec.encode(CIFAR.picture), np.full(1600, 1e7, np.float32), None))
    np.testing.assert_allclose(arrived.pixels, CIFAR.pixels, atol=0.05)


def test_below_the_links_lowest_rate_it_goes_analog_and_in_mere_noise_it_is_lost():
    fields = {"scheme": "picture", "channel": "awgn", "bandwidth_ratio": "1/2"}
    weak, drowned = (repeat(CAT, 6, snr_db=snr_db, **fields) for snr_db in (-15, -40))
    assert all(map(is_analog, weak)) and np.median([reply.image.psnr_db for reply in weak]) > 18
    assert all(reply.image.lost and "signal from the noise" in reply.reason for reply in drowned)


def test_on_a_moving_channel_it_goes_analog_and_loses_no_picture():
    fields = {"scheme": "picture", "channel": "rayleigh", "doppler_hz": 2, "feedback_delay_ms": 100}
    assert all(is_analog(reply) and not reply.failed for reply in repeat(CAT, 4, **fields))
    assert not is_analog(repeat(CAT, 1, stale_csi=False, snr_db=30, **fields)[0])


@pytest.mark.parametrize(("snr_db", "better", "worse"), [(0, "analog", "digital"), (19, "digital", "analog")])
def test_a_cifar_picture_takes_the_better_mode(snr_db, better, worse):
    fields = {"scheme": "picture", "channel": "awgn", "snr_db": snr_db}
    runs = [
        repeat(CIFAR, 60 if better == "analog" else 1, mode=mode, **fields)
        for mode in ("auto", better, worse)
    ]
    chosen, *forced = (np.mean([reply.image.psnr_db for reply in replies]) for replies in runs)
    assert all(is_analog(reply) == (better == "analog") for reply in runs[0])
    # Where tx might have sent packets, the analog burst pays for a flag.
    assert chosen == pytest.approx(forced[0], abs=0.3 * (better == "analog")) and chosen > forced[1]


def test_a_batch_may_mix_the_modes_and_each_result_is_its_own():
    source = CIFAR
    setup = setup_for(source, scheme="picture", channel="rayleigh", snr_db=9)
    together = transmit_batch(setup, [source] * 6, range(6))
    assert {is_analog(reply) for reply in together} == {False, True}
    for item, reply in enumerate(together):
        assert comparable(transmit_batch(setup, [source], [item])[0]) == comparable(reply)


@pytest.mark.parametrize("fields", [NO_CSI, {"mode": "analog"}], ids=str)
def test_in_analog_two_pictures_differ_only_in_their_samples(fields):
    cat, coffee = (tapped(source, scheme="picture", **fields)[1].at_rx[-1] for source in (CAT, COFFEE))
    assert without_samples(cat) == without_samples(coffee)


@settings(max_examples=25)
@given(
    st.sampled_from([1, 2, 15, 17, 40, 150]),
    st.sampled_from([1, 3, 16, 33, 140]),
    st.sampled_from([0.001, 1 / 12, 1]),
    st.sampled_from([-30, 0, 15, 60]),
    st.sampled_from([(0, 1), (255, 256), (0, 256)]),
)
def test_analog_takes_any_picture_on_any_channel(height, width, ratio, snr_db, values):
    pixels = np.random.default_rng(0).integers(*values, (height, width, 3), np.uint8)
    reply = send(Source(Image.fromarray(pixels)), mode="analog", bandwidth_ratio=ratio, snr_db=snr_db)
    assert reply.image.pixels.shape == pixels.shape
    assert reply.cost.channel_uses == max(int(ratio * pixels.size + 1e-9), 1)


@pytest.mark.parametrize(
    "fields", [{"budget_bits": 9000}, {"code": "capacity"}, {"modulation": "qpsk"}], ids=str
)
def test_a_field_of_the_packet_link_chooses_digital_or_is_refused(fields):
    assert not is_analog(send(CIFAR, **fields))
    with pytest.raises(InvalidInputError, match=f"{next(iter(fields))} cannot be used with mode=analog"):
        send(CIFAR, mode="analog", **fields)


def test_the_transform_is_orthonormal_and_compacts_a_markov_source_better_than_the_dct():
    noise = np.random.default_rng(0).standard_normal((320, 320, 3), np.float32)
    coefficients = transform.analyse(noise)
    assert np.square(coefficients).sum() == pytest.approx(np.square(noise).sum(), rel=1e-5)
    np.testing.assert_allclose(transform.synthesise(coefficients, 320, 320), noise, atol=1e-5)
    field = lfilter([1], [1, -0.95], lfilter([1], [1, -0.95], noise, axis=0), axis=1).astype(np.float32)
    plain = dctn(field.reshape(20, 16, 20, 16, 3).swapaxes(1, 2), axes=(2, 3), norm="ortho")
    ours, theirs = (
        10 * np.log10(np.square(blocks[1:-1, 1:-1]).mean(axis=(0, 1))).mean()
        for blocks in (transform.analyse(field), plain)
    )
    assert ours < theirs - 0.4


def test_the_estimate_of_gaussian_values_has_the_error_that_theory_gives():
    rng, sizes, gains, snr = np.random.default_rng(0), np.full(40_000, 3.0), 0.5, np.full(40_000, 2.0)
    sent = sizes * rng.standard_normal(40_000)
    estimate, explained = Received(gains * sent + rng.standard_normal(40_000) / 2**0.5, snr).lmmse(
        gains, sizes
    )
    assert np.square(estimate - sent).mean() == pytest.approx(9 / (1 + 4.5), rel=0.03)
    assert 9 - explained[0] == pytest.approx(9 / (1 + 4.5))


@given(st.integers(1, 12), st.integers(1, 12), st.integers(0, 1000))
def test_a_map_of_classes_takes_about_its_ideal_length_and_is_read_back(rows, columns, seed):
    table = classes.fitted()[True]
    class_map, bits = table.choose(np.random.default_rng(seed).random((rows, columns, 128)) * 30, 1)
    assert np.array_equal(table.read(table.write(class_map, int(bits) + 33), rows, columns), class_map)


@pytest.mark.parametrize(
    ("num_bits", "snr_db"), [(51, 1), (51, -8), (600, 0), (600, 6), (9000, 0), (2000, -10)]
)
def test_the_digital_part_arrives_at_the_snr_that_its_rate_is_for(num_bits, snr_db):
    uses = int((num_bits + layout.CHECK_BITS) / layout.bits_a_use(snr_db, num_bits))
    code, rng, lost = TransportBlock(num_bits, num_bits / (2 * uses)), np.random.default_rng(0), 0
    symbols = to_symbols(code.encode(rng.integers(0, 2, num_bits, np.uint8), 2 * uses), analog.QPSK)
    for _ in range(25):
        noise = (
            rng.standard_normal(2 * uses, np.float32).view(np.complex64) * (2 * 10 ** (snr_db / 10)) ** -0.5
        )
        slots = Observation(symbols + noise, np.full(uses, 10 ** (snr_db / 10), np.float32), None)
        lost += not code.decode([(0, slots.llr(analog.QPSK))])[1]
    assert lost <= 1


@pytest.mark.parametrize("mode", ["digital", "analog"])
@pytest.mark.parametrize("size", filters.SIZES)
def test_a_filters_tiles_leave_no_seam(mode, size, monkeypatch):
    graph = filters.graph_of(mode, size)
    pixels = np.random.default_rng(0).integers(90, 130, (165, 203, 3), np.uint8)
    whole = filters.restore(pixels, 12, graph)
    monkeypatch.setattr(filters, "TILE", 48)
    assert (
        np.count_nonzero(filters.restore(pixels, 12, graph) != whole) < 5 < np.count_nonzero(whole != pixels)
    )


def test_stale_csi_comes_from_the_report_and_never_from_the_true_doppler():
    fields = {"scheme": "picture", "channel": "rayleigh", "snr_db": 30, "max_side": 96}
    assert setup_for(CAT, **fields).link == setup_for(CAT, doppler_hz=200, **fields).link
    assert is_analog(repeat(CAT, 1, doppler_hz=200, **fields)[0])
    assert not is_analog(repeat(CAT, 1, doppler_hz=1e-6, **fields)[0])
