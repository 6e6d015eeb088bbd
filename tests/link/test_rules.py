"""The seven rules that make a result true (docs/schemes.md)."""

import json

import numpy as np
import pytest

from helpers import (
    CAT,
    COFFEE,
    as_dict,
    comparable,
    random_bits,
    read_changed,
    repeat,
    setup_for,
    tapped,
    without_samples,
)
from semlink.link.csi.sounding import sounding_samples
from semlink.schemes.base.scheme import SCHEMES
from semlink.session.rules import check_rules
from semlink.session.transmission import transmit, transmit_batch
from semlink.sources.image.quality import psnr_db
from semlink.sources.source import Source

PAYLOAD = Source(payload=random_bits(5000))
FOR_A_TASK = [
    {},
    {"profile": "paper"},
    {"allocator": "ram"},
    {"allocator": "greedy", "packing": "layered"},
    {"allocator": "rbam", "importance": "per-image"},
    {"scheme": "analog"},
    {"scheme": "analog", "profile": "paper"},
    {"scheme": "label"},
]
SEPARATE = {"scheme": "separate", "profile": "paper", "budget_bits": 30_000}
CASES = [(CAT, fields) for fields in [*FOR_A_TASK, SEPARATE]] + [
    (PAYLOAD, {}),
    (PAYLOAD, {"profile": "paper"}),
]


def grids(request):
    return [
        grid
        for bursts in request.frame.batches
        for (grid,) in request.frame.link.ofdm.to_grid(bursts.samples)
    ]


def sounding_grid(tap):
    link = tap.soundings[0].radio
    return link.ofdm.to_grid(sounding_samples(link))[0]


@pytest.mark.parametrize("fields", FOR_A_TASK, ids=str)
def test_1_two_images_differ_only_in_their_samples(fields):
    cat, coffee = (tapped(source, **fields)[1].at_rx[-1] for source in (CAT, COFFEE))
    assert without_samples(cat) == without_samples(coffee)
    assert not np.array_equal(cat.batches[0].samples, coffee.batches[0].samples)


def test_1_payloads_of_any_length_have_the_same_configuration():
    short, long = (tapped(Source(payload=random_bits(count, count)))[1].at_rx[0] for count in (7, 9000))
    assert without_samples(short) == without_samples(long)


@pytest.mark.parametrize(
    ("source", "fields"), CASES, ids=lambda case: str(case) if isinstance(case, dict) else ""
)
def test_1_silence_gives_nothing_and_the_channels_secrets_stay_with_it(source, fields):
    tap = tapped(source, seed=987654321, snr_db=17.123, **fields)[1]
    frame = tap.at_rx[0]
    text = json.dumps([as_dict(tap.soundings[0]), as_dict(frame)])
    assert not any(secret in text for secret in ("987654321", "17.123", "sui5", '"genie"', '"cat"'))
    for readout in read_changed(frame, samples=np.zeros_like(frame.batches[0].samples)):
        assert not readout.packets
        assert readout.decoded is None or readout.decoded.top is readout.decoded.features is None


@pytest.mark.parametrize(
    ("source", "fields"),
    [
        (CAT, {"snr_db": 0}),
        (CAT, {"profile": "paper"}),
        (COFFEE, {"scheme": "analog"}),
        (Source(payload=np.zeros(9000, np.uint8)), {}),
    ],
)
def test_2_pilots_and_data_have_unit_energy(source, fields):
    comb, energies = setup_for(source).link.ofdm, []
    for seed in range(20):
        reply, tap = tapped(source, seed=seed, **fields)
        data = [grid for request in tap.sent for grid in grids(request)]
        np.testing.assert_allclose(np.abs(sounding_grid(tap)), 1, atol=1e-5)
        np.testing.assert_allclose(np.abs(data[0][:, comb.pilots]), 1, atol=1e-5)
        energies.append(
            sum(np.sum(np.abs(grid[1:, comb.data]) ** 2) for grid in data) / reply.cost.channel_uses
        )
    assert np.mean(energies) == pytest.approx(1, abs=0.06)  # one image is 184 draws of 64-QAM


def test_2_noise_has_the_variance_of_the_snr():
    _, tap = tapped(PAYLOAD, channel="awgn", snr_db=10, modulation="bpsk")
    sent, arrived = (frame.batches[0].samples for frame in (tap.sent[0].frame, tap.at_rx[0]))
    assert np.var(arrived - sent) == pytest.approx(0.1, rel=0.04)


@pytest.mark.parametrize(
    ("source", "fields"),
    [case for case in CASES if case[1] != {"scheme": "analog", "profile": "paper"}]
    + [(PAYLOAD, {"modulation": "256qam", "code": "none"})],
)
def test_3_the_cost_is_what_was_on_the_air(source, fields):
    reply, tap = tapped(source, **fields)
    sent = [sounding_grid(tap), *(grid for request in tap.sent for grid in grids(request))]
    cost = reply.cost
    assert cost.samples == 344 * sum(map(len, sent))
    filled = sum(np.count_nonzero(np.abs(grid) > 1e-5) for grid in sent) - cost.pilot_uses
    if loading := tap.sent[0].frame.batches[0].plans[0].loading:  # a subcarrier left without power counts too
        powered = np.mean(loading.gains > 0)
        assert filled == pytest.approx(cost.channel_uses * powered, abs=4)
    else:
        assert filled == cost.channel_uses
    assert cost.pilot_uses == 2 * 272 + sum(272 + 16 * (len(grid) - 1) for grid in sent[1:])
    assert cost.feedback_bits >= 8 * len(tap.sent[0].frame.batches[0].rx_state.reports[0]) > 0
    assert reply.link.retransmissions == sum(
        key.attempt > 0 for request in tap.sent for keys in request.keys for key in keys
    )


@pytest.mark.parametrize(("source", "fields"), [*CASES, (PAYLOAD, {"num_tx": 2, "doppler_hz": 80})])
def test_4_the_batch_does_not_change_a_result(source, fields):
    setup = setup_for(source, snr_db=6, **fields)
    together = transmit_batch(setup, [source] * 9, range(9))
    for items in ([0], [8], [3, 4]):
        alone = transmit_batch(setup, [source] * len(items), items)
        assert list(map(comparable, alone)) == [comparable(together[item]) for item in items]
    assert comparable(together[0]) != comparable(together[1])


def test_4_schemes_and_retries_share_a_fade_and_never_noise():
    gains = [transmit(source, seed=5, probe=True, **fields).probe.gain_db for source, fields in CASES]
    assert all(gain == gains[0] for gain in gains)
    assert transmit(CAT, seed=6, probe=True).probe.gain_db != gains[0]
    _, tap = tapped(PAYLOAD, channel="awgn", snr_db=0, modulation="256qam", code="none")
    preambles = [
        each.samples[..., :344].tobytes()
        for each in (*(f.soundings for f in tap.soundings), *(f.batches[0] for f in tap.at_rx))
    ]
    assert len(set(preambles)) == len(preambles) == 6


def test_5_a_lost_frame_is_scored():
    lost = transmit(Source(CAT.image, random_bits(100)), seed=1, snr_db=-40, **SEPARATE)
    assert lost.failed and lost.prediction.label is None and lost.prediction.clean_label == "cat"
    assert lost.image.psnr_db == psnr_db(CAT.square(), np.full((224, 224, 3), 128, np.uint8))
    assert (lost.payload.ok, lost.payload.base64, lost.payload.bit_errors) == (False, None, 50)
    headless = transmit(CAT, seed=1, snr_db=-40, allocator="eam", importance="per-image")
    assert headless.failed and headless.prediction.label is None
    assert headless.features.distortion > transmit(CAT, channel="ideal").features.distortion


def test_6_idealisations_are_opt_in_and_labelled():
    per_image = {"allocator": "rbam", "importance": "per-image"}
    assert transmit(CAT).idealised == transmit(CAT, **per_image).idealised == []
    assert transmit(CAT, csi="perfect").idealised == ["csi=perfect"]
    genie, sent = transmit(CAT, seed=1, side_info="genie", **per_image), transmit(CAT, seed=1, **per_image)
    assert genie.idealised == ["side_info=genie"]
    assert genie.features.allocation == sent.features.allocation
    assert (genie.cost.side_bits, genie.cost.channel_uses) == (0, 184)
    assert sent.cost.side_bits == 1116 and sent.cost.channel_uses > 400


def test_7_the_baseline_uses_its_budget_and_adapts_to_the_channel():
    fields = {"scheme": "separate", "tiles": 1, "budget_bits": 40_000}
    tuned, paper = (transmit(CAT, channel="ideal", profile=name, **fields) for name in ("tuned", "paper"))
    assert 0.9 * 40_000 < tuned.cost.source_bits + tuned.cost.side_bits <= 40_000
    assert tuned.image.psnr_db > paper.image.psnr_db + 1
    assert not any(reply.failed for reply in repeat(CAT, 4, channel="awgn", snr_db=0, **fields))


@pytest.mark.slow
@pytest.mark.parametrize("scheme", SCHEMES.all().values(), ids=SCHEMES.all())
def test_every_registered_scheme_keeps_all_seven(scheme):
    assert [verdict for verdict in check_rules(scheme) if not verdict.holds] == []
