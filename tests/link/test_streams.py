"""Several antennas on the whole link: against theory, and with every use and all the power counted."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate

import semlink
from helpers import CAT, Tap, mean_and_margin, random_bits, repeat, setup_for
from semlink.channel.emulator import Emulator
from semlink.channel.keys import BurstKey
from semlink.link.framing.plan import MAX_DEPTH, depth_for
from semlink.radio.config import RadioConfig
from semlink.sources.source import Source
from semlink_lab.fading_theory import combined_ber, lmmse_ber
from slots_through import slots_through

PAYLOAD, LONG = Source(payload=random_bits(3000)), Source(payload=random_bits(30_000))
PLAIN = {"waveform": "none", "channel": "rayleigh"}
UNCODED = {"code": "none", "modulation": "qpsk", "max_retransmissions": 0}


def square(count):
    return {"num_tx": count, "num_rx": count}


def bits_a_use(replies):
    """With the payload's CRC."""
    return np.array([(reply.payload.num_bits + 32) / reply.cost.channel_uses for reply in replies])


def open_loop_ber(num_tx, num_rx, **fields):
    fields = PLAIN | UNCODED | {"fading": "fast", "snr_db": 12, "num_streams": num_tx} | fields
    return mean_and_margin(
        [each.link.raw_ber for each in repeat(LONG, 8, num_tx=num_tx, num_rx=num_rx, **fields)]
    )


@pytest.mark.parametrize(("num_tx", "num_rx"), [(2, 2), (4, 4), (3, 4)])
def test_zero_forcing_has_the_diversity_of_the_spare_antennas(num_tx, num_rx):
    ber, margin = open_loop_ber(num_tx, num_rx, equaliser="zf")
    assert ber == pytest.approx(combined_ber(10**1.2 / num_tx, num_rx - num_tx + 1), abs=margin)
    assert margin < 0.1 * ber


@pytest.mark.parametrize("count", [2, 4])
def test_lmmse_has_its_theoretical_ber_and_cancellation_lowers_it(count):
    ber, _ = open_loop_ber(count, count, equaliser="mmse")
    assert ber == pytest.approx(lmmse_ber(10**1.2 / count, count), rel=0.05)
    assert open_loop_ber(count, count)[0] < {2: 0.8, 4: 0.45}[count] * ber


@pytest.mark.slow
def test_over_ofdm_the_open_loop_has_the_same_bers_but_for_the_estimates_error():
    fields = UNCODED | square(2) | {"channel": "multipath", "num_paths": 16, "csi": "none", "num_streams": 2}
    zf, mmse, cancelled = (
        np.mean([each.link.raw_ber for each in repeat(PAYLOAD, 150, snr_db=12, equaliser=name, **fields)])
        for name in ("zf", "mmse", None)
    )
    assert 0.95 < zf / combined_ber(10**1.2 / 2, 1) < 1.2 and 0.95 < mmse / lmmse_ber(10**1.2 / 2, 2) < 1.2
    assert cancelled < 0.85 * mmse


def telatar_capacity(snr, count):
    """Of a square Rayleigh channel with even power, by the density of its eigenvalues (Telatar, 1999)."""

    def density(gain):
        return sum(np.polynomial.Laguerre.basis(k)(gain) ** 2 for k in range(count)) * np.exp(-gain)

    return integrate.quad(lambda gain: np.log2(1 + snr * gain / count) * density(gain), 0, 80)[0]


@pytest.mark.parametrize("count", [2, 4, 8])
def test_the_ergodic_capacity_is_telatars(count):
    (rate,) = bits_a_use(repeat(LONG, 1, **PLAIN, **square(count), fading="fast", code="capacity", snr_db=15))
    assert rate == pytest.approx(telatar_capacity(10**1.5, count), rel=0.01)


@pytest.mark.parametrize("medium", [{"channel": "rayleigh"}, PLAIN | {"csi": "perfect"}])
def test_a_known_fades_capacity_is_the_best_over_all_powers(medium):
    fields = square(2) | {"snr_db": 3, "code": "capacity"}
    setup = setup_for(LONG, channel="rayleigh", **fields)
    truth = Emulator(setup.channel, setup.link, setup.seed).response([BurstKey(item) for item in range(12)])
    gains = np.linalg.svd(truth[:, :, :, 0, 1], compute_uv=False) ** 2 * 2 * 10**0.3
    shares = np.linspace(0, 1, 1001)[:, None]
    best = np.log2((1 + shares * gains[:, 0]) * (1 + (1 - shares) * gains[:, 1])).max(axis=0)
    np.testing.assert_allclose(bits_a_use(repeat(LONG, 12, **fields, **medium)), best, rtol=1e-3)


@pytest.mark.parametrize("doppler_hz", [0, 100])
def test_the_fades_have_the_kronecker_correlation(doppler_hz):
    setup = setup_for(
        PAYLOAD, channel="rayleigh", num_tx=3, num_rx=2, antenna_correlation=0.6, doppler_hz=doppler_hz
    )
    keys = [BurstKey(item, start=5000) for item in range(2000)]
    fades = Emulator(setup.channel, setup.link, 1).response(keys)[..., 0, 0].reshape(-1, 6) * 3**0.5
    expected = np.kron([[1, 0.6], [0.6, 1]], [[1, 0.6, 0.36], [0.6, 1, 0.6], [0.36, 0.6, 1]])
    np.testing.assert_allclose(fades.T @ fades.conj() / len(fades), expected, atol=0.08)


@pytest.mark.parametrize(("count", "snr_db"), [(2, 0), (2, 20), (4, 0), (4, 20), (8, 10)])
def test_the_link_is_within_2_db_of_each_fades_capacity(count, snr_db):
    fields = square(count) | {"channel": "tdl-c"}
    replies = repeat(LONG, 3, snr_db=snr_db, **fields)
    assert not any(reply.failed for reply in replies)
    below, at = (
        bits_a_use(repeat(LONG, 3, snr_db=snr_db - db, code="capacity", **fields)) for db in (2, 0.5)
    )
    assert below.mean() < bits_a_use(replies).mean() and (bits_a_use(replies) < at).all()


def test_auto_takes_more_streams_at_a_higher_snr_and_fewer_when_the_antennas_are_alike():
    def streams(**fields):
        return repeat(PAYLOAD, 1, **square(4), **{"channel": "tdl-c"} | fields)[0].link.num_streams

    assert streams(snr_db=-10) < streams(snr_db=5) < streams(snr_db=25) == 4
    assert streams(snr_db=10, antenna_correlation=1) == streams(snr_db=10, channel="awgn") == 1
    assert streams(csi="none", assumed_snr_db=-15) < streams(csi="none", assumed_snr_db=20, snr_db=20)
    assert streams(snr_db=-10, num_streams=3) == 3


def test_every_antennas_pilots_and_its_part_of_the_report_are_counted():
    costs = [repeat(PAYLOAD, 1, channel="tdl-c", **square(count))[0].cost for count in (1, 4)]
    assert costs[1].pilot_uses == 3 * 4 * 272 + 4 * 16
    assert costs[1].feedback_bits > 10 * costs[0].feedback_bits


SENDERS = {
    "packets": (PAYLOAD, {}),
    "short": (Source(payload=random_bits(200)), {}),
    "named code": (PAYLOAD, {"code": "ldpc-648-1/2"}),
    "array": (Source(array=np.random.default_rng(0).standard_normal(1500)), {"max_channel_uses": 333}),
    "features": (CAT, {"profile": "paper"}),
    "label": (CAT, {"scheme": "label", "max_channel_uses": 50}),
}


@settings(max_examples=30)
@given(
    st.sampled_from(list(SENDERS)),
    st.sampled_from([(2, 2), (3, 2), (2, 4), (4, 4), (5, 1)]),
    st.sampled_from(["estimated", "none"]),
    st.booleans(),
    st.integers(0, 25),
)
def test_no_burst_takes_more_slots_or_more_power_than_it_is_charged(sender, antennas, csi, fixed, snr_db):
    """Counted from the samples on the air."""
    (source, fields), tap = SENDERS[sender], Tap()
    radio = {"num_tx": antennas[0], "num_rx": antennas[1], "num_streams": min(antennas) if fixed else "auto"}
    (reply,) = repeat(source, 1, tap, csi=csi, snr_db=snr_db, **radio, **fields)
    occupied = energy = 0
    for request in tap.sent:
        link = request.frame.link
        for bursts in request.frame.batches:
            powers = (
                np.abs(link.ofdm.to_grid(bursts.samples)[:, :, link.block_symbols :, link.ofdm.data]) ** 2
            )
            occupied, energy = occupied + (powers.sum(axis=1) > 1e-9).sum(), energy + powers.sum()
    uses = reply.cost.channel_uses
    assert 0 < occupied <= uses <= fields.get("max_channel_uses", np.inf)
    assert 0.5 * uses < energy < uses + 3 * uses**0.5  # QAM's energy is 1 only on average


@settings(max_examples=25)
@given(
    st.sampled_from([{}, {"count_pilots": True}, {"code": "ldpc-648-1/2"}, {"code": "capacity"}, PLAIN]),
    st.sampled_from([2, 3, 4]),
    st.integers(20, 3000),
    st.integers(-5, 25),
)
def test_a_cap_is_kept_and_filled(fields, count, cap, snr_db):
    source = Source(text="Every stream shares the use. " * 500)
    fields = (
        fields
        | square(count)
        | {"scheme": "text", "codec": "huffman", "max_channel_uses": cap, "snr_db": snr_db}
    )
    (reply,) = repeat(source, 1, **fields)
    uses = reply.cost.total_uses if fields.get("count_pilots") else reply.cost.channel_uses
    assert uses <= cap and (cap < 1500 or uses > 0.7 * cap)


class Listener(semlink.ArrayCodec):
    name, unit_energy, heard = "listener", True, None

    def encode(self, source, context):
        return np.ones(min(source.size, context.channel_uses), complex)

    def decode(self, symbols, snr, context):
        type(self).heard = symbols, snr, context.slot_snr_db(len(symbols))
        return np.zeros(context.shape)


class Scaled(Listener):
    name, unit_energy = "scaled", False


class Sparse(Scaled):
    """Its number of symbols depends on the source, and it cannot code the placeholder's zeros."""

    name = "sparse"

    def encode(self, source, context):
        return np.ones(min(np.flatnonzero(source).max() + 1, context.channel_uses), complex)


@pytest.fixture
def listen(monkeypatch):
    from semlink.plugins.registry import Registry
    from semlink.schemes.base.scheme import SCHEMES

    monkeypatch.setattr(SCHEMES, "_classes", SCHEMES.all())
    for codec in (Listener, Scaled, Sparse):
        semlink.register(codec)

    def send(size, codec=Listener, **fields):
        reply = semlink.transmit(array=np.ones(size), scheme=codec.name, snr_db=20, seed=1, **fields)
        return reply, *codec.heard

    yield send
    Registry.revision += 1


@pytest.mark.parametrize(
    "medium", [{"channel": "tdl-c"}, PLAIN | {"csi": "perfect"}, PLAIN | {"csi": "perfect", "fading": "fast"}]
)
def test_a_codec_gets_more_symbols_best_first_each_with_its_snr(listen, medium):
    reply, symbols, snr, planned_db = listen(20_000, max_channel_uses=2000, **square(4), **medium)
    assert reply.cost.channel_uses == 2000 and len(symbols) == 2000 * reply.link.num_streams >= 6000
    assert (np.diff(planned_db) <= 0).all() and np.median(np.abs(10 * np.log10(snr) - planned_db)) < 0.3
    assert np.mean(np.abs(symbols - 1) ** 2 * snr) == pytest.approx(1, abs=0.1)


def test_a_codec_that_has_no_more_symbols_gains_in_snr_unless_the_streams_are_fixed(listen):
    alone, beamed, shared = (
        listen(2000, channel="tdl-c", max_channel_uses=2000, **fields)
        for fields in ({}, square(4), square(4) | {"num_streams": 4})
    )
    assert [each[0].cost.channel_uses for each in (alone, beamed, shared)] == [2000, 2000, 500]
    assert beamed[2].mean() > 5 * alone[2].mean() and beamed[2].mean() > 5 * shared[2].mean()
    assert np.mean(np.abs(beamed[1] - 1) ** 2 * beamed[2]) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("codec", [Scaled, Sparse])
@pytest.mark.parametrize(
    "fields",
    [
        {"channel": "tdl-c"},
        {"channel": "tdl-c", "csi": "none", "assumed_snr_db": 20},
        PLAIN | {"csi": "perfect", "fading": "fast"},
    ],
    ids=str,
)
def test_a_codec_with_a_header_has_the_power_of_all_its_uses_too(listen, codec, fields):
    (_, _, unit_snr, _), (reply, symbols, snr, planned_db) = (
        listen(2000, each, max_channel_uses=2100, **square(4), **fields) for each in (Listener, codec)
    )
    assert len(symbols) == 2000 <= reply.cost.channel_uses < 2100
    assert np.log10(snr).mean() == pytest.approx(np.log10(unit_snr).mean(), abs=0.05)
    assert planned_db.mean() == pytest.approx(
        10 * np.log10(snr).mean(), abs=3 if "none" in fields.values() else 0.5
    )


@pytest.mark.parametrize(("cap", "least"), [({}, 4000), ({"max_channel_uses": 500}, 1900)])
def test_on_given_streams_a_codec_whose_length_follows_the_source_may_fill_them(listen, cap, least):
    _, symbols, *_ = listen(8000, Sparse, num_streams=4, channel="tdl-c", **square(4), **cap)
    assert len(symbols) >= least


def test_on_given_streams_a_codec_of_a_fixed_size_takes_only_the_uses_that_it_fills(listen):
    reply, *_ = listen(400, Scaled, max_channel_uses=5000, num_streams=4, channel="tdl-c", **square(4))
    assert 100 < reply.cost.channel_uses < 110


def test_a_codec_with_a_header_may_fill_every_stream(listen):
    reply, symbols, *_ = listen(20_000, Scaled, max_channel_uses=2000, channel="tdl-c", **square(4))
    assert len(symbols) > 1980 * reply.link.num_streams >= 5940


def test_a_cap_that_one_antenna_may_have_is_not_refused_for_its_streams(listen):
    reply, *_ = listen(100, max_channel_uses=600_000, num_streams=4, channel="tdl-c", **square(4))
    assert reply.cost.channel_uses == 25


@pytest.mark.parametrize("scheme", ["picture", "jscc"])
def test_without_csi_an_analog_picture_takes_a_second_stream_only_where_that_beats_alamoutis_code(scheme):
    for snr_db, least_gain_db in ((8, 0), (25, 0.5)):
        fields = square(2) | {"channel": "tdl-c", "csi": "none", "snr_db": snr_db, "assumed_snr_db": snr_db}
        fields |= {"scheme": scheme, "max_side": 96, "bandwidth_ratio": "1/24"}
        auto, alamouti = (
            np.mean([each.image.psnr_db for each in repeat(CAT, 3, precoding=name, **fields)])
            for name in ("auto", "alamouti")
        )
        assert auto >= alamouti + least_gain_db


@pytest.mark.parametrize("antennas", [{"num_tx": 8}, {"num_tx": 4, "num_rx": 2}])
def test_the_bound_holds_on_known_fades_that_tx_may_not_sort(antennas):
    fields = PLAIN | antennas | {"fading": "fast", "csi": "perfect", "matching": "off", "snr_db": 5}
    real, bound = (bits_a_use(repeat(LONG, 1, code=code, **fields))[0] for code in ("auto", "capacity"))
    assert 0.75 * bound < real < bound


@pytest.mark.parametrize("count", [2, 3])
def test_a_clock_offset_does_not_upset_the_silence_between_soundings(count):
    fields = {"channel": "tdl-c", "doppler_hz": 30, "clock_offset_ppm": 20, "max_retransmissions": 0}
    (reply,) = repeat(LONG, 1, **square(count), **fields)
    assert reply.payload.ok and reply.link.estimated_doppler_hz


@given(st.integers(1, 8), st.integers(1, 1 << 21))
def test_a_bursts_depth_is_whole_blocks_and_fits_a_plan(num_tx, num_uses):
    depth = depth_for(num_uses, RadioConfig(num_tx=num_tx))
    assert depth <= MAX_DEPTH and not depth % num_tx


@pytest.mark.parametrize(
    "fields",
    [
        {"scheme": "picture"},
        {"scheme": "picture", "mode": "analog"},
        {"scheme": "picture", "csi": "none", "assumed_snr_db": 8},
        {"scheme": "picture", **PLAIN},
        {"scheme": "separate", "codec": "webp", "bandwidth_ratio": "1/24"},
        {"scheme": "jscc", "bandwidth_ratio": "1/24"},
        {"scheme": "jscc"},
    ],
    ids=str,
)
def test_every_scheme_of_pictures_gains_in_the_same_uses(fields):
    one, four = (repeat(CAT, 3, max_side=96, snr_db=8, **square(count), **fields) for count in (1, 4))
    assert np.mean([each.image.psnr_db for each in four]) > np.mean([each.image.psnr_db for each in one]) + 1
    assert max(each.cost.bandwidth_ratio for each in four) <= 1.02 * max(
        each.cost.bandwidth_ratio for each in one
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"channel": "tdl-c"},
        {"channel": "sui5", "csi": "none", "cfo_hz": 360},
        {"channel": "sui5", "csi": "none", "cfo_hz": -20_000, "snr_db": 0},
        {"channel": "sui5", "cfo_hz": 730, "clock_offset_ppm": 50},
        {"channel": "tdl-a", "numerology": "802.11a"},
        {"channel": "sui5", "doppler_hz": 60},
        {"channel": "sui5", "doppler_hz": 60, "csi": "perfect"},
        {"channel": "sui5", "estimator": "lmmse"},
    ],
    ids=str,
)
@pytest.mark.parametrize("count", [4, 8])
def test_rx_is_right_about_each_slots_snr(fields, count):
    """Offsets of 360 and 730 Hz turn a block's cover by a whole cycle."""
    fields = {"snr_db": 10} | fields
    outcome = slots_through(20_000, 2, num_streams=2, **square(count), **fields)
    assert -1.5 < outcome.overconfidence_db < 0.5
    assert outcome.effective_snr_db > fields["snr_db"] - 0.5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fields", "least_share"),
    [
        ({"doppler_hz": 2}, 0.8),
        ({"doppler_hz": 20}, 0.5),
        ({"doppler_hz": 200}, 0.3),
        ({"interference": "band", "sir_db": 0}, 0.8),
        ({"interference": "pulse", "sir_db": 0}, 0.6),
        ({"interference": "ofdm", "sir_db": 10}, 0.6),
        ({"feedback_ber": 0.01, "assumed_snr_db": 7}, 0.45),
        ({"count_pilots": True}, 0.9),
    ],
    ids=str,
)
def test_four_streams_get_through_real_air_without_retries(fields, least_share):
    source, common = (
        Source(payload=random_bits(150_000)),
        square(4) | {"channel": "tdl-c", "max_retransmissions": 0},
    )
    replies = repeat(source, 6, **common, **fields)
    assert not any(reply.failed for reply in replies)
    assert bits_a_use(replies).mean() > least_share * bits_a_use(repeat(source, 6, **common)).mean()


def test_an_analog_picture_arrives_on_streams_under_the_plan_of_packets():
    one, two = (
        repeat(CAT, 1, scheme="picture", max_side=96, max_channel_uses=60, snr_db=8, **square(n))[0]
        for n in (1, 2)
    )
    assert (two.link.code, two.link.num_streams, two.cost.channel_uses) == ("analog", 2, 60)
    assert two.image.psnr_db > one.image.psnr_db + 0.5


def test_with_one_stream_and_no_csi_two_antennas_use_alamoutis_code():
    auto, named = (
        repeat(PAYLOAD, 1, num_tx=2, csi="none", precoding=name)[0] for name in ("auto", "alamouti")
    )
    assert auto.link == named.link and auto.cost == named.cost


def test_the_probe_has_each_streams_constellation():
    fields = square(3) | {"num_streams": 3, "snr_db": 40, "channel": "tdl-c"} | UNCODED
    probe = semlink.transmit(payload=bytes(2000), probe=True, seed=1, **fields).probe
    errors = [np.mean((np.abs(points[64:]) - 0.5**0.5) ** 2) for points in probe.stream_constellations]
    assert len(probe.constellation) == sum(map(len, probe.stream_constellations)) == 3 * 1024
    assert errors == sorted(errors) and errors[-1] < 0.01


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"num_tx": 9}, "num_tx: .* 8"),
        ({"num_tx": 4, "num_rx": 2, "num_streams": 3}, "num_streams can be at most 2, the fewer of"),
        ({"num_streams": "many"}, "num_streams: must be one of auto, 1, 2"),
        ({"num_tx": 4, "precoding": "alamouti"}, "one stream from two antennas"),
        (square(2) | {"num_streams": 2, "precoding": "Alamouti"}, "one stream from two antennas"),
        (square(2) | {"channel": "awgn", "antenna_correlation": 0.5}, "antenna_correlation cannot be used"),
        (square(2) | {"channel": "bsc"}, "num_rx and num_tx cannot be used"),
        (square(2) | {"equaliser": "none"}, "equaliser=none needs one antenna"),
        (square(2) | {"equaliser": "mmse", "precoding": "alamouti"}, "equaliser cannot be used"),
    ],
)
def test_what_cannot_be_honoured_is_refused(fields, message):
    with pytest.raises(semlink.InvalidInputError, match=message):
        semlink.transmit(payload=b"x", **fields)


@pytest.mark.parametrize("fields", [{}, PLAIN, PLAIN | {"fading": "fast"}])
def test_a_burst_too_large_for_its_antennas_is_refused(fields):
    with pytest.raises(semlink.InvalidInputError, match="antennas, and the limit is 4,194,304"):
        semlink.transmit(array=np.ones(8), max_channel_uses=600_000, num_streams=1, **square(8), **fields)
