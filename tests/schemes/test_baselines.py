import re

import numpy as np
import pytest

import semlink
from helpers import CAT, COFFEE, random_bits, repeat
from semlink.session.transmission import transmit
from semlink.sources.source import Source


def mean_distortion(**fields):
    return np.mean([reply.features.distortion for reply in repeat(CAT, 60, **fields)])


def test_multipath_ruins_the_single_carrier_and_not_ofdm():
    def loss(profile):
        fields = {"scheme": "analog", "profile": profile, "channel": "multipath", "snr_db": 30}
        return mean_distortion(num_paths=8, **fields) - mean_distortion(num_paths=1, **fields)

    assert loss("paper") > 1
    assert abs(loss("tuned")) < 0.05


def test_label_needs_only_the_bits_of_the_class():
    reply = transmit(CAT, scheme="label", channel="ideal", max_channel_uses=2)
    assert (reply.prediction.label, reply.cost.source_bits, reply.cost.channel_uses) == ("cat", 4, 2)


@pytest.mark.parametrize(
    "fields", [{}, {"scheme": "analog"}, {"scheme": "label"}, {"scheme": "separate", "profile": "paper"}]
)
def test_the_imagenet_task_names_the_coffee(fields):
    reply = transmit(COFFEE, task="imagenet", channel="ideal", **fields)
    assert reply.prediction.label == reply.prediction.clean_label == "espresso"


def test_separate_obeys_its_cap_and_fails_when_no_picture_fits():
    fields = {"scheme": "separate", "channel": "awgn", "seed": 1}
    capped = transmit(CAT, max_channel_uses=3000, **fields)
    assert not capped.failed and 2400 < capped.cost.channel_uses <= 3000
    starved = transmit(CAT, max_channel_uses=30, **fields)
    assert starved.failed and starved.prediction.label is None and starved.cost.channel_uses == 0


def test_parity_carries_separate_through_packet_loss():
    source = Source(CAT.image, random_bits(100))
    fields = {"scheme": "separate", "channel": "ideal", "packet_loss": 0.1}
    assert not any(reply.failed for reply in repeat(source, 8, **fields))
    bare = repeat(source, 8, profile="paper", **fields)
    assert all(reply.payload.ok for reply in bare)
    assert sum(reply.failed for reply in bare) >= 6


def test_a_small_picture_is_coded_at_its_own_size_and_a_perfect_one_has_no_psnr():
    small = Source(CAT.image.resize((96, 96)))
    reply = transmit(small, scheme="separate", profile="paper", channel="ideal")
    assert reply.image.width == 224 and reply.cost.source_bits < 100_000
    grey = Source(CAT.image.point(lambda _: 128))
    assert transmit(grey, scheme="separate", profile="paper", channel="ideal").image.psnr_db is None


def test_the_tuned_link_spends_a_better_channel_on_more_bits():
    replies = [transmit(CAT, seed=1, channel="awgn", snr_db=snr_db) for snr_db in (-8, 5, 25)]
    bits = [reply.cost.source_bits for reply in replies]
    assert bits[0] < 60 < bits[1] < 600 < bits[2] <= 1100
    assert [sum(reply.features.allocation) for reply in replies] == bits
    assert {reply.cost.channel_uses for reply in replies} == {184}
    assert replies[0].features.distortion > replies[1].features.distortion > replies[2].features.distortion


def test_a_channel_code_protects_the_papers_features():
    fields = {"allocator": "eam", "channel": "awgn", "snr_db": 3, "modulation": "qpsk"}
    clean = mean_distortion(allocator="eam", channel="ideal")
    assert mean_distortion(code="polar-1/3", **fields) == pytest.approx(clean)
    assert mean_distortion(**fields) > 1.15 * clean


@pytest.mark.parametrize("fields", [{"scheme": "separate", "profile": "paper"}, {"bits": "0110"}], ids=str)
def test_a_refused_budget_names_the_least_that_would_do(fields):
    def send(budget_bits):
        return semlink.transmit(CAT.image, channel="ideal", budget_bits=budget_bits, **fields)

    with pytest.raises(semlink.InvalidInputError, match="budget_bits is too small") as refusal:
        send(100)
    least = int(re.search(r"at least ([\d,]+\d)", str(refusal.value))[1].replace(",", ""))
    assert not send(least).failed
    with pytest.raises(semlink.InvalidInputError):
        send(least - 1)


def test_when_nothing_fits_the_reason_names_the_channel_uses_that_would_do():
    def send(cap):
        return semlink.transmit(text="meet at noon", channel="awgn", max_channel_uses=cap, seed=1)

    least = int(re.search(r"nothing was sent.* at least (\d+) channel uses", send(5).reason)[1])
    assert send(least).payload.ok and send(least - 1).cost.channel_uses == 0
