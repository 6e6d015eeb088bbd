"""`code_rate` and `quality`, which fix what the link would otherwise choose."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import semlink
from helpers import CAT, random_bits, repeat
from semlink.errors import InvalidInputError
from semlink.sources.image.quality import psnr_db
from semlink.sources.source import Source

LONG = Source(payload=random_bits(30_000))
ONCE = {"waveform": "none", "max_retransmissions": 0}
CRC_BITS = 32 + 24
PICTURE = CAT.picture.resize((160, 128))
PIXELS = np.asarray(PICTURE)


@pytest.mark.parametrize(("rate", "coded_bits"), [("1/2", 2), ("2/3", 1.5), ("1/3", 3)])
def test_the_usual_rates_are_exact(rate, coded_bits):
    (reply,) = repeat(LONG, 1, **ONCE, code_rate=rate, modulation="16qam")
    assert reply.cost.channel_uses == np.ceil((30_000 + CRC_BITS) * coded_bits / 4)
    assert (reply.link.code, reply.link.modulation, reply.failed) == ("nr-ldpc", "16qam", False)


@given(rate=st.floats(0.025, 0.93), num_bits=st.integers(1, 9000), waveform=st.sampled_from(["none", "ofdm"]))
def test_any_rate_is_kept_and_decodes(rate, num_bits, waveform):
    fields = ONCE | {"waveform": waveform, "channel": "awgn", "snr_db": 25, "modulation": "qpsk"}
    (reply,) = repeat(Source(payload=random_bits(num_bits)), 1, **fields, code_rate=rate)
    assert reply.payload.ok
    if waveform == "none":
        assert reply.cost.coded_bits == pytest.approx((num_bits + CRC_BITS) / rate, rel=0.002, abs=3)


def test_a_fixed_format_has_its_cliff_within_a_decibel_or_so_of_its_capacity():
    """16-QAM's BICM capacity reaches 8/3 bits at 8.1 dB."""
    for snr_db, lost in (8.0, 20), (9.3, 0):
        replies = repeat(LONG, 20, **ONCE, code_rate="2/3", modulation="16qam", snr_db=snr_db)
        assert sum(reply.failed for reply in replies) == lost


def test_with_no_modulation_given_the_densest_that_holds_is_taken():
    replies = [repeat(LONG, 1, **ONCE, code_rate="2/3", snr_db=snr_db)[0] for snr_db in (2, 5, 10, 16)]
    assert [reply.link.modulation for reply in replies] == ["bpsk", "qpsk", "16qam", "64qam"]
    assert not any(reply.failed for reply in replies)


def test_harq_adds_parity_to_a_fixed_rate():
    (reply,) = repeat(LONG, 1, channel="awgn", code_rate="2/3", modulation="16qam", snr_db=6)
    assert reply.payload.ok and reply.link.retransmissions


def test_the_bsc_takes_a_rate():
    (reply,) = repeat(LONG, 1, channel="bsc", code_rate="1/2", max_retransmissions=0)
    assert reply.payload.ok and reply.cost.channel_uses == pytest.approx(60_000, rel=0.01)


def test_a_budget_is_filled_at_the_fixed_rate():
    fields = {"scheme": "picture", "code_rate": "1/2", "modulation": "qpsk", "max_channel_uses": 6000}
    cost = semlink.transmit(PIXELS, waveform="none", seed=1, **fields).cost
    assert 5700 < cost.channel_uses <= 6000
    assert cost.source_bits == pytest.approx(cost.channel_uses, abs=30)


@pytest.mark.parametrize(
    ("codec", "quality", "file_format", "options"),
    [
        ("jpeg", 20, "JPEG", {"quality": 20}),
        ("jpeg", 85, "JPEG", {"quality": 85}),
        ("webp", 40, "WEBP", {"quality": 40, "method": 6}),
        (
            "jpeg2000",
            20,
            "JPEG2000",
            {"quality_layers": [19], "irreversible": True, "mct": 1, "no_jp2": True},
        ),
    ],
)
def test_quality_is_on_the_codecs_own_scale(codec, quality, file_format, options):
    PICTURE.save(file := io.BytesIO(), file_format, **options)
    reply = semlink.transmit(PIXELS, scheme="separate", codec=codec, quality=quality, waveform="none", seed=1)
    assert reply.image.psnr_db == pytest.approx(psnr_db(PIXELS, np.asarray(Image.open(file))), abs=0.15)
    assert reply.cost.source_bits < 8 * file.tell() and reply.prediction is None


@pytest.mark.parametrize(
    ("fields", "rising"),
    [
        ({"codec": "hevc"}, (51, 35, 0)),
        ({"codec": "avif"}, (0, 50, 100)),
        ({"profile": "paper"}, (0, 50, 100)),
    ],
)
def test_a_quality_gives_one_picture_on_any_channel(fields, rising):
    def send(quality, snr_db):
        return semlink.transmit(PIXELS, scheme="separate", quality=quality, snr_db=snr_db, seed=1, **fields)

    scores = [send(quality, 30).image.psnr_db for quality in rising]
    assert scores == sorted(set(scores))
    assert send(rising[1], 22).image.psnr_db == scores[1]


def test_erasure_parity_and_waits_follow_the_files_size():
    bare, protected = (
        semlink.transmit(np.asarray(CAT.picture), scheme="separate", quality=60, seed=1, parity=parity).cost
        for parity in (None, 0.25)
    )
    assert protected.source_bits == bare.source_bits
    assert 1.25 < protected.channel_uses / bare.channel_uses < 1.55
    assert bare.duration_ms < 2 * bare.samples / 1e3 + 20


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"quality": 52, "codec": "hevc"}, "quality must be from 0 to 51 for codec=hevc"),
        ({"quality": 101, "profile": "paper"}, "quality must be from 0 to 100"),
        ({"quality": 30, "bandwidth_ratio": "1/12"}, "give it or bandwidth_ratio"),
        ({"quality": 30, "scheme": "picture"}, "quality cannot be used with scheme=picture"),
        ({"code_rate": "2/3", "code": "capacity"}, "code_rate is for code=nr-ldpc"),
        ({"code_rate": "2/3", "profile": "paper"}, "the code here is ldpc-1944-1/2"),
        ({"code_rate": "3/2"}, "code_rate: .*0.93"),
        ({"code_rate": "2/3", "scheme": "jscc"}, "code_rate cannot be used with scheme=jscc"),
    ],
)
def test_what_cannot_be_honoured_is_refused(fields, message):
    with pytest.raises(InvalidInputError, match=message):
        semlink.transmit(PIXELS, **{"scheme": "separate"} | fields)


@pytest.mark.parametrize(
    ("num_bits", "snr_db", "is_safe"), [(1500, 10.5, True), (1500, 9, False), (30_000, 9.6, True)]
)
def test_a_trial_bounds_the_loss_only_above_the_codes_threshold(num_bits, snr_db, is_safe):
    fields = ONCE | {"payload_bits": num_bits, "code_rate": "2/3", "modulation": "16qam", "snr_db": snr_db}
    (point,) = semlink.sweep(fields=fields, frames=200 if num_bits < 2000 else 20, seed=1).points
    assert (point.max_loss_rate is not None) == is_safe == (point.metrics["fer"].mean == 0)


@pytest.mark.slow
def test_hevc_with_ldpc_meets_the_published_curve_on_kodak(data_dir):
    fields = {"waveform": "none", "snr_db": 10, "scheme": "separate", "codec": "hevc", "quality": 35}
    fields |= {"modulation": "16qam", "code_rate": "2/3"}
    (point,) = semlink.sweep(dataset=data_dir / "kodak", fields=fields, seed=1).points
    published_db = np.interp(
        np.log(point.metrics["bandwidth_ratio"].mean), np.log([0.0399, 0.0603]), [31.1, 32.95]
    )
    assert point.metrics["psnr_db"].mean == pytest.approx(published_db, abs=0.2)
