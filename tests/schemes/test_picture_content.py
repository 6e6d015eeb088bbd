"""`scheme=picture` on what is no ordinary photograph: text, graphics and thin strips."""

import tracemalloc
from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont

import semlink
from helpers import Tap, as_dict, read_frame, repeat, tapped, without_samples
from semlink.errors import InvalidInputError
from semlink.link.framing.slots import Observation
from semlink.phy.ofdm import at_depth, slots_to_rows
from semlink.phy.qam import MODULATIONS
from semlink.schemes.picture import content, digital, filters, flag
from semlink.session import receiver
from semlink.sources.image.quality import psnr_db
from semlink.sources.source import Source

WORDS = "the link counts every header and retry while rx decodes what arrived in 0123 uses".split()  # noqa: SIM905


def writing(size, ground, inks):
    picture, words, inks = Image.new("RGB", size, ground), cycle(WORDS), cycle(inks)
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(13)
    for top in range(2, size[1] - 12, 20):
        for left in range(4, size[0] - 40, 56):
            pen.text((left, top), next(words), next(inks), font)
    return Source(picture)


def photo(size, name="coffee"):
    return Source(Image.fromarray(getattr(skimage.data, name)()).resize(size))


CODE = writing((240, 160), "#14141e", ["#ff5050", "#50ff78", "#5aa0ff", "#ffdc00"])
PAGE = writing((240, 160), "white", ["black"])
ICON = Source(
    Image.fromarray(np.kron(np.eye(2, dtype=np.uint8) * 255, np.ones((16, 16), np.uint8))).convert("RGB")
)
BOARD = Source(ICON.picture.resize((128, 128), Image.Resampling.NEAREST))
CONTENT = {
    "coloured text": CODE,
    "black text": PAGE,
    "icon": ICON,
    "column": photo((12, 1024)),
    "line": photo((2000, 1)),
}


def send(source, **fields):
    return repeat(source, 1, **{"scheme": "picture", "channel": "awgn"} | fields)[0]


def quality(reply):
    return reply.image.psnr_db or 100


@pytest.mark.slow
@pytest.mark.parametrize("name", CONTENT)
@pytest.mark.parametrize("snr_db", [0, 4, 10])
def test_with_fresh_csi_it_is_not_behind_the_baseline(name, snr_db):
    ours, baseline = (
        send(CONTENT[name], scheme=scheme, snr_db=snr_db, bandwidth_ratio="1/12")
        for scheme in ("picture", "separate")
    )
    assert quality(ours) >= quality(baseline) - 0.2
    assert ours.cost.bandwidth_ratio <= 1 / 12


def in_one_plane_of_ycbcr(picture):
    grey = Image.new("L", picture.size, 128)
    return Image.merge("YCbCr", [grey, picture.convert("L").point(lambda v: 64 + v // 2), grey]).convert(
        "RGB"
    )


def test_only_an_ordinary_photograph_is_taken_for_one():
    picture = photo((384, 256)).picture
    assert content.is_photograph(picture) and content.is_photograph(picture.convert("L").convert("RGB"))
    others = [
        writing(picture.size, "white", ["black"]).picture,
        picture.reduce(2).resize(picture.size, Image.Resampling.NEAREST),
        picture.resize((2000, 12)),
        in_one_plane_of_ycbcr(picture),
    ]
    assert not any(map(content.is_photograph, others))


def test_a_photograph_leads_the_baseline_without_trying_it(monkeypatch):
    picture = photo((384, 256)).picture
    baseline = digital.baseline_file(picture, 4000)
    monkeypatch.delattr(digital, "baseline_file")
    file = digital.compress(picture, 4000, 4000, "normal", "large")
    assert digital.quality_db(picture, "large", file) > digital.quality_db(picture, "large", baseline)


def test_in_one_process_only_the_very_file_that_tx_tried_is_not_filtered_again(monkeypatch):
    runs, restore = [], filters.restore
    monkeypatch.setattr(filters, "restore", lambda *given: runs.append(1) or restore(*given))
    file = digital.compress(photo((96, 64)).picture, 500, 500, "normal", "large")
    pixels = digital.decompress(file, 64, 96, "large")
    assert len(runs) == 1
    for count in (2, 3):  # AV1 allows zeros after a frame
        assert (
            np.array_equal(digital.decompress(file + b"\0", 64, 96, "large"), pixels) and len(runs) == count
        )


@pytest.mark.slow
@pytest.mark.parametrize(("size", "snr_db", "least_db"), [((12, 2048), 10, 46.0), ((2000, 1), 0, 29.1)])
def test_a_kodak_photo_as_a_strip_is_as_good_as_the_baseline(data_dir, size, snr_db, least_db):
    strip = Source(Image.open(data_dir / "kodak" / "kodim23.png").resize(size))
    fields = {"scheme": "picture", "channel": "awgn", "snr_db": snr_db}
    ours = max(
        repeat(strip, 4, **fields), key=lambda reply: reply.cost.source_bits
    )  # the report sets the rate
    assert quality(ours) > least_db
    assert quality(send(strip, snr_db=snr_db)) >= quality(
        send(strip, scheme="separate", bandwidth_ratio="1/12", snr_db=snr_db)
    )


@pytest.mark.parametrize("size", [(2000, 1), (1, 700), (1024, 12)])
@pytest.mark.parametrize("fields", [{}, {"csi": "none"}], ids=str)
def test_a_strip_in_analog_is_well_above_grey(size, fields):
    strip = photo(size)
    grey_db = psnr_db(strip.pixels, np.full_like(strip.pixels, 128))
    assert quality(send(strip, mode="analog", snr_db=0, **fields)) > grey_db + 4


@pytest.mark.slow
@pytest.mark.parametrize("source", [CODE, PAGE], ids=["coloured", "black"])
def test_without_csi_text_is_near_the_baseline_and_gains_from_bandwidth(source):
    fields = {"csi": "none", "assumed_snr_db": 10, "snr_db": 10}
    ours = [send(source, bandwidth_ratio=ratio, **fields) for ratio in ("1/12", "1/6", "1/3")]
    baseline = send(source, scheme="separate", bandwidth_ratio="1/12", **fields)
    assert quality(ours[0]) > quality(baseline) - 3
    assert quality(ours[0]) <= quality(ours[1]) <= quality(ours[2])
    assert ours[0].link.code == "nr-ldpc" and ours[0].cost.coded_bits > ours[0].cost.source_bits > 0


def test_without_csi_a_fade_leaves_a_rough_copy_of_text():
    faded = send(PAGE, csi="none", assumed_snr_db=10, snr_db=0)
    assert faded.link.code == "nr-ldpc" and not faded.failed
    assert quality(faded) > psnr_db(PAGE.pixels, np.full_like(PAGE.pixels, 128)) + 6


@pytest.mark.parametrize("snr_db", [-3, 3, 12, 25, 40])
def test_without_csi_a_file_arrives_at_the_snr_that_it_was_coded_for(snr_db):
    fields = {"scheme": "picture", "channel": "awgn", "csi": "none", "assumed_snr_db": snr_db}
    assert all(reply.image.psnr_db is None for reply in repeat(BOARD, 12, snr_db=snr_db, **fields))


def test_without_csi_a_files_padding_is_no_source_bits():
    ours, baseline = (
        send(BOARD, scheme=scheme, csi="none", assumed_snr_db=20, snr_db=20)
        for scheme in ("picture", "separate")
    )
    assert ours.link.code == "nr-ldpc" and 0 < ours.cost.source_bits < 1.5 * baseline.cost.source_bits


CHOICES = {
    "fresh": ([photo((32, 32)), ICON], {"snr_db": 3}),
    "fresh, in several symbols": (
        [photo((32, 32), "colorwheel"), ICON],
        {"snr_db": -2.5, "bandwidth_ratio": "1/6"},
    ),
    "fresh, 2×2": ([photo((32, 32)), ICON], {"snr_db": 2, "num_tx": 2, "num_rx": 2, "channel": "sui5"}),
    "no CSI": ([photo((240, 160)), PAGE], {"csi": "none", "assumed_snr_db": 10}),
}


@pytest.mark.parametrize("name", CHOICES)
def test_a_choice_by_content_is_counted_and_reaches_rx_only_in_the_waveform(name):
    sources, fields = CHOICES[name]
    fields = {"scheme": "picture", "channel": "awgn"} | fields
    (analog, one), (packets, other) = (tapped(source, **fields) for source in sources)
    assert (
        analog.link.code == "analog"
        and packets.link.code in ("polar", "nr-ldpc")
        and analog.cost.side_bits >= 1
    )
    assert without_samples(one.at_rx[-1]) == without_samples(other.at_rx[-1])


@pytest.mark.parametrize("name", CHOICES)
def test_a_recording_of_either_choice_decodes(name):
    sources, fields = CHOICES[name]
    for source in sources:
        live = semlink.transmit(
            source.pixels, **{"scheme": "picture", "channel": "awgn", "seed": 1, "record": True} | fields
        )
        assert quality(semlink.receive(live.recordings.sent, source.pixels)) >= quality(live)


def damaged(name, plan=None, link=None):
    """The frame that rx got for one of the choices' photos, with some of its fields replaced."""
    (source, _), fields = CHOICES[name]
    frame = as_dict(tapped(source, scheme="picture", channel="awgn", **fields)[1].at_rx[-1])
    frame["batches"][0]["plans"][0]["scheme"] |= plan or {}
    frame["link"] |= link or {}
    return read_frame(frame)


@pytest.mark.parametrize(
    "plan", [{"flag_uses": 9599}, {"mcs": {"modulation": "bpsk", "num_bytes": 5000}}], ids=str
)
def test_a_plan_whose_file_does_not_fit_the_burst_is_refused(plan):
    with pytest.raises(InvalidInputError, match="more bits than its burst"):
        receiver.receive(damaged("no CSI", plan))


def test_a_plan_for_an_snr_that_carries_no_bit_is_read():
    assert receiver.receive(damaged("no CSI", {"digital_snr_db": -200}))[0].readouts[0].decoded


def test_a_huge_cap_on_channel_uses_takes_rx_no_more_memory_than_the_longest_burst():
    frame = damaged("fresh", link={"max_channel_uses": 10**8})
    tracemalloc.start()
    try:
        receiver.receive(frame)
        assert tracemalloc.get_traced_memory()[1] < 300 << 20
    finally:
        tracemalloc.stop()


class Jammed(Tap):
    """Lowers the SNR once the sounding is over."""

    def propagate(self, request):
        worse = request.channel.model_copy(update={"snr_db": request.channel.snr_db - 3})
        return super().propagate(replace(request, channel=worse))


def test_failed_packets_are_mostly_lost_and_else_scored_as_the_noise_that_rx_made_of_them():
    replies = repeat(ICON, 24, Jammed(), scheme="picture", channel="awgn", snr_db=3)
    failed = [reply for reply in replies if reply.link.code != "analog" and quality(reply) < 15]
    assert len(failed) >= 12 and np.mean([reply.failed for reply in failed]) >= 0.5


@pytest.mark.parametrize("snr_db", [-10, 0, 15])
def test_the_flag_is_told_from_packets_at_its_stated_rates(snr_db):
    rng, count, snr = np.random.default_rng(0), flag.uses_to_tell_from_packets(snr_db), 10 ** (snr_db / 10)

    def share_present(symbols):
        noise = rng.standard_normal((len(symbols), 2 * count)).view(complex) / np.sqrt(2 * snr)
        return np.mean(
            [flag.is_present(Observation(row, np.full(count, snr), None)) for row in symbols + noise]
        )

    assert share_present(np.exp(2j * np.pi * rng.random((4000, 1)))) >= 0.9995
    assert share_present(rng.choice(MODULATIONS["64qam"].points, (4000, count))) < 0.22


@given(st.integers(1, 60), st.integers(1, 9), st.integers(1, 5), st.integers(1, 5))
def test_a_change_of_depth_leaves_every_slot_on_its_subcarrier_and_symbol(count, width, depth, new_depth):
    slots = np.arange(1, count + 1)
    before = slots_to_rows(slots[None], width, depth)[0]
    after = slots_to_rows(at_depth(slots, width, depth, new_depth)[None], width, new_depth)[0]
    assert np.array_equal(after[: len(before)], before) and not after[len(before) :].any()


@pytest.mark.parametrize("mode", ["digital", "analog"])
@pytest.mark.parametrize("source", [photo((240, 160), "chelsea"), PAGE], ids=["photo", "writing"])
def test_the_large_filter_gains_more_than_the_small_one(source, mode):
    fields = {"scheme": "picture", "mode": mode, "channel": "awgn", "bandwidth_ratio": "1/24", "seed": 1}
    large, small = (semlink.transmit(source.picture, filter=size, **fields) for size in ("large", "small"))
    assert large.image.psnr_db > small.image.psnr_db
