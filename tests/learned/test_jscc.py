"""scheme=jscc: a user's bundle scores on the link what it did in training, and the shipped ones adapt."""

import itertools
import math
import re

import numpy as np
import pytest
import scipy.fft
import skimage.data
import torch
from torch import nn

import semlink
from semlink.capture.recordings import save
from semlink.errors import ConflictError, InvalidInputError
from semlink.link.segments import Protection, SegmentError
from semlink.models.bundles import SHIPPED, load_bundle
from semlink.schemes.jscc import mask
from semlink.session.ends import open_end
from semlink.session.router import resolve
from semlink.torch import Channel, export

PHOTO = skimage.data.astronaut()[32:288, 128:384]
CIFAR = PHOTO.reshape(32, 8, 32, 8, 3).mean((1, 3)).astype(np.uint8)
BASELINES = ["deepjscc-v", "swinjscc-mini"]


@pytest.fixture(autouse=True)
def bundles(tmp_path, monkeypatch):
    monkeypatch.setenv("SEMLINK_BUNDLES_DIR", str(tmp_path))
    return tmp_path


def send(image=PHOTO, **fields):
    return semlink.transmit(image, **{"scheme": "jscc", "channel": "awgn", "seed": 1} | fields)


class Small(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.down, self.up = nn.Conv2d(3, 6, 4, 4), nn.ConvTranspose2d(6, 3, 4, 4)

    def encode(self, image):
        return self.down(image - 0.5)

    def decode(self, latent, snr):
        return self.up(latent * snr / (1 + snr)) + 0.5


def as_batch(pixels):
    return torch.from_numpy(pixels).permute(2, 0, 1)[None] / 255


@pytest.mark.slow
@pytest.mark.parametrize("name", ["awgn", "sui5"])
def test_a_codec_trained_through_the_torch_channel_scores_the_same_on_the_live_link(name, stack):
    model, channel = Small(), Channel(channel=name, snr_db=3, seed=0)
    optimiser = torch.optim.Adam(model.parameters(), 0.02)
    crops = as_batch(skimage.data.coffee()[:384, :576:2]).unfold(2, 96, 96).unfold(3, 96, 96)
    crops = crops[0].permute(1, 2, 0, 3, 4).flatten(0, 1)
    for step in range(60):
        batch = crops[step % 6 :: 6]
        optimiser.zero_grad()
        (model.decode(*channel(model.encode(batch))) - batch).square().mean().backward()
        optimiser.step()
    export(name, model.encode, model.decode, folder=stack.folder / "bundles")
    modelled, live = [], []
    with semlink.Client(stack.url) as client, torch.no_grad():
        for seed in range(6):
            fields = {"channel": name, "snr_db": 3, "seed": seed}
            decoded = model.decode(*Channel(**fields)(model.encode(as_batch(PHOTO)))).clamp(0, 1)
            modelled.append(-10 * (decoded - as_batch(PHOTO)).square().mean().log10().item())
            live.append(client.transmit(PHOTO, scheme="jscc", model=name, **fields).image.psnr_db)
        clean = model.decode(model.encode(as_batch(PHOTO)), 1e9).clamp(0, 1)
    assert 15 < np.mean(live) < -10 * (clean - as_batch(PHOTO)).square().mean().log10() - 1
    np.testing.assert_allclose(modelled, live, atol=0.3)


class Blocks:
    """The 16 lowest cosines of each 4×4 pixels, a ratio of 1/6, in an order that nothing has trained."""

    def __init__(self, normalised=False):
        cosines = torch.tensor(scipy.fft.dct(np.eye(4), norm="ortho", axis=0)).float()
        colours = torch.tensor(scipy.fft.dct(np.eye(3), norm="ortho", axis=0)).float()
        basis = torch.einsum("ac,ui,vj->auvcij", colours, cosines, cosines).flatten(0, 2)
        self.basis = basis[[13, 10, 7, 12, 3, 9, 6, 8, 2, 5, 32, 16, 4, 1, 17, 0]]
        self.normalised = normalised

    def encode(self, image):
        z = nn.functional.conv2d(image - 0.5, self.basis, stride=4)
        return z / z.square().mean((1, 2, 3), keepdim=True).sqrt() if self.normalised else z

    def decode(self, z):
        return nn.functional.conv_transpose2d(z * 0.4 if self.normalised else z, self.basis, stride=4) + 0.5

    def scored(self, image):
        z = self.encode(image)
        return z, z.square()


def ideal_psnr_db(model, pixels, snr_db):
    """As a paper scores it: every symbol goes, at unit power, through AWGN alone."""
    image = as_batch(pixels)
    z = model.encode(image).expand(50, -1, -1, -1)
    noise = torch.randn(z.shape, generator=torch.Generator().manual_seed(0))
    decoded = model.decode(z + noise * (z.square().mean() / 10 ** (snr_db / 10)).sqrt())
    return (-10 * (decoded.clamp(0, 1) - image).square().mean((1, 2, 3)).log10()).mean().item()


def mean_psnr_db(image, **fields):
    return np.mean([send(image, seed=seed, **fields).image.psnr_db for seed in range(12)])


@pytest.mark.slow
@pytest.mark.parametrize("snr_db", [1, 10])
def test_a_normalised_model_needs_no_header_and_loses_nothing_at_its_own_ratio(snr_db):
    model = Blocks(normalised=True)
    export("mine", model.encode, model.decode)
    fields = {"model": "mine", "bandwidth_ratio": "1/6", "snr_db": snr_db}
    cost = send(CIFAR, **fields).cost
    assert (cost.channel_uses, cost.side_bits) == (512, 0)
    assert mean_psnr_db(CIFAR, **fields) == pytest.approx(ideal_psnr_db(model, CIFAR, snr_db), abs=0.25)


@pytest.mark.slow
def test_a_normalised_model_keeps_to_unit_energy_in_tiles_that_overlap():
    model, picture = Blocks(normalised=True), np.full((700, 700, 3), 130, np.uint8)
    picture[:448, :448] = picture[576:, 576:] = 255
    export("mine", model.encode, model.decode)
    assert not send(picture, model="mine").failed


@pytest.mark.slow
@pytest.mark.parametrize("snr_db", [1, 10])
def test_a_model_that_was_not_trained_to_be_cut_is_refused_with_the_ratio_that_it_needs(snr_db):
    model = Blocks()
    export("mine", model.encode, model.decode, bandwidth_ratio=1 / 6)
    fields = {"model": "Mine", "snr_db": snr_db}
    with pytest.raises(InvalidInputError, match="not trained to be cut") as refusal:
        send(CIFAR, bandwidth_ratio="1/6", **fields)
    needed = re.search(r"bandwidth_ratio=([\d.]+)", str(refusal.value))[1]
    uses = {
        send(CIFAR, **fields, **budget).cost.channel_uses
        for budget in ({}, {"bandwidth_ratio": needed}, {"bandwidth_ratio": 1})
    }
    assert uses == {math.floor(float(needed) * CIFAR.size)}
    on_the_link = mean_psnr_db(CIFAR, bandwidth_ratio=needed, **fields)
    assert on_the_link == pytest.approx(ideal_psnr_db(model, CIFAR, snr_db), abs=0.35)


@pytest.mark.slow
def test_with_little_room_the_header_gives_way_and_never_the_latent_or_the_cap():
    model = Blocks()
    export("mine", model.encode, model.decode)
    whole = send(CIFAR, model="mine", snr_db=4)
    tight = send(CIFAR, model="mine", snr_db=4, max_channel_uses=whole.cost.channel_uses - 1)
    assert 512 < tight.cost.channel_uses < whole.cost.channel_uses
    assert tight.image.psnr_db == pytest.approx(whole.image.psnr_db, abs=1)
    lost = send(CIFAR, model="mine", snr_db=4, max_channel_uses=515)
    assert lost.failed and lost.cost.channel_uses == 0 and "needs bandwidth_ratio=0.1" in lost.reason


def test_a_small_picture_has_a_short_header():
    assert [send(picture).cost.side_bits for picture in (CIFAR, PHOTO)] == [19, 30]


@pytest.mark.slow
def test_a_model_is_cut_as_far_as_it_says_and_then_codes_a_smaller_picture():
    model = Blocks()
    model.basis = model.basis.flip(0)
    export("mine", model.encode, model.decode, min_bandwidth_ratio=1 / 16)
    replies = [send(model="mine", bandwidth_ratio=1 / n, snr_db=30) for n in (12, 16, 32, 96)]
    assert [reply.cost.channel_uses for reply in replies[:2]] == [PHOTO.size // 12, PHOTO.size // 16]
    assert np.diff([reply.image.psnr_db for reply in replies]).max() < 0
    assert min(map(colour_gain_db, replies)) > 6


@pytest.mark.slow
def test_the_header_never_displaces_part_of_the_only_channel():
    """One channel is 1/96. Cut short, it would leave the bottom of the picture grey."""
    model, white = Blocks(), np.full((64, 64, 3), 255, np.uint8)
    model.basis = model.basis.flip(0)
    export("mine", lambda image, rate: model.encode(image), model.decode)
    reply = send(white, model="mine", bandwidth_ratio="1/96", snr_db=40)
    assert reply.image.pixels.min() > 240 and reply.cost.channel_uses <= 128


@pytest.mark.slow
def test_a_refusal_names_the_padding_and_the_header():
    model = Blocks()
    export("mine", model.encode, model.decode)
    with pytest.raises(InvalidInputError, match=r"37×21 pixels, padded to 40×24: 495 .* header takes 15 of"):
        send(PHOTO[:21, :37], model="mine", bandwidth_ratio="1/6", snr_db=10)


def test_a_recording_whose_plan_outgrows_its_picture_is_refused(tmp_path):
    save(send(CIFAR, record=True).recordings.received, tmp_path / "heard")
    meta = tmp_path / "heard.sigmf-meta"
    meta.write_text(re.sub(r'("allotment": {[^}]*"height": )32', r"\g<1>2000", meta.read_text()))
    with pytest.raises(InvalidInputError, match="plan is for 32×2000 pixels"):
        semlink.receive(tmp_path / "heard")


@pytest.mark.parametrize("check_bits", [0, 17])
def test_a_header_has_1_to_16_check_bits(check_bits):
    with pytest.raises(SegmentError, match="must be 1 to 16"):
        Protection(check_bits)


def colour_gain_db(reply):
    """How much nearer than monochrome the picture's colours are, in the worse of its halves."""
    sent, received = (pixels - pixels.mean(2, keepdims=True) for pixels in (PHOTO, reply.image.pixels))
    signal, error = (np.square(part).reshape(2, -1).mean(1) for part in (sent, received - sent))
    return 10 * np.log10(signal / error).min()


@pytest.mark.parametrize("model", BASELINES)
def test_below_its_range_a_shipped_model_sends_the_whole_picture_smaller(model):
    replies = [send(model=model, bandwidth_ratio=1 / n, snr_db=10) for n in (48, 64, 200, 1000)]
    assert np.diff([reply.image.psnr_db for reply in replies]).max() < 0
    assert replies[2].image.psnr_db > 20 and colour_gain_db(replies[2]) > 3
    assert 0.9 * PHOTO.size / 200 < replies[2].cost.channel_uses <= PHOTO.size / 200


@pytest.mark.parametrize("model", BASELINES)
@pytest.mark.parametrize("size", [(32, 32), (3, 400), (150, 17)])
def test_no_cap_is_exceeded(model, size):
    for cap in (1, 30, 77, 200, 700):
        for snr_db in (0, 20):
            reply = send(np.resize(PHOTO, (*size, 3)), model=model, max_channel_uses=cap, snr_db=snr_db)
            assert reply.cost.channel_uses <= cap and reply.image.pixels.shape == (*size, 3)
            assert not reply.failed or (reply.cost.channel_uses == 0 and cap < 200)


@pytest.mark.slow
@pytest.mark.parametrize("snr_db", [1, 13])
def test_the_chosen_channels_go_however_dear_the_mask(snr_db):
    """The strongest channel is the last, so the first ones would give a grey picture. tx only assumes this SNR."""
    model = Blocks()
    export("mine", model.scored, model.decode)
    reply = send(CIFAR, model="mine", bandwidth_ratio="1/16", snr_db=40, csi="none", assumed_snr_db=snr_db)
    assert reply.cost.side_bits > 19 + 8 and reply.cost.channel_uses <= 192
    strongest = model.decode(model.encode(as_batch(CIFAR)) * torch.eye(16)[-1].view(16, 1, 1))
    assert reply.image.psnr_db > -10 * (strongest - as_batch(CIFAR)).square().mean().log10() > 15


@pytest.mark.slow
@pytest.mark.parametrize(("normalised", "ratio"), [(True, "1/6"), (False, "1/12"), (False, "1/60")])
def test_a_recording_decodes_with_no_header_with_a_mask_and_scaled_down(normalised, ratio, tmp_path):
    model = Blocks(normalised)
    export("mine", model.scored, model.decode, min_bandwidth_ratio=1 / 24)
    sent = send(PHOTO[:48, :64], model="mine", bandwidth_ratio=ratio, snr_db=30, record=True)
    save(sent.recordings.received, tmp_path / "heard")
    received = semlink.receive(tmp_path / "heard", PHOTO[:48, :64])
    assert received.image.psnr_db == pytest.approx(sent.image.psnr_db, abs=0.5) and not sent.failed


@pytest.mark.slow
def test_noise_does_not_pass_for_a_picture_that_has_no_header():
    model = Blocks(normalised=True)
    export("mine", model.encode, model.decode)
    assert all(send(CIFAR, model="mine", snr_db=-50, csi="none", seed=seed).failed for seed in range(20))


def test_every_mask_has_its_own_bits_and_no_more_than_counting_needs():
    for count in range(1, 7):
        choices = {(*sorted(rest), last) for *rest, last in itertools.permutations(range(6), count)}
        for choice in choices:
            bits = mask.write(np.array(choice), 6)
            assert len(bits) == math.ceil(math.log2(len(choices)))
            assert tuple(mask.read(bits, 6, count)) == choice
    chosen = mask.choose(np.random.default_rng(0).random(320), 32)
    assert len(bits := mask.write(chosen, 320)) == 152
    assert mask.read(bits, 320, 32).tolist() == chosen.tolist()
    assert mask.read(np.ones(152, np.uint8), 320, 32) is None


def test_scores_that_differ_by_rounding_tie_and_the_weakest_channel_goes_last():
    scores = 256 * np.array([0.5, 1 - 6e-8, 0.9, 1, 1 + 1e-7, 0.95])
    assert mask.ranking(scores).tolist() == [1, 3, 4, 5, 2, 0]
    assert mask.choose(scores, 5).tolist() == [1, 3, 4, 5, 2]


@pytest.mark.slow
def test_a_new_export_is_served_at_once_and_rx_refuses_another_version():
    model = Small()
    export("mine", model.encode, model.decode)
    link = resolve({"scheme": "jscc", "model": "mine"}, "image").link
    assert link.fingerprints == {"model:mine": load_bundle("mine").hash}
    before = send(model="mine").image.psnr_db
    nn.init.zeros_(model.up.weight)
    export("mine", model.encode, model.decode)
    assert send(model="mine").image.psnr_db != before
    with pytest.raises(ConflictError, match="different versions of the model mine"):
        open_end(link, "rx")


@pytest.mark.slow
def test_an_unknown_model_and_a_shipped_name_are_refused():
    listing = r"the models are deepjscc-v, deepjscc-v-0\.2, deepjscc-v-0\.7, swinjscc-mini"
    with pytest.raises(InvalidInputError, match=listing):
        send(model="other")
    with pytest.raises(InvalidInputError, match="semlink ships"):
        export("deepjscc-v", nn.Identity(), nn.Identity())


@pytest.mark.parametrize("model", BASELINES)
def test_a_shipped_model_fills_its_budget_and_gains_from_rate_and_snr(model):
    assert sum(file.stat().st_size for file in (SHIPPED / model).iterdir()) < 15e6
    replies = [
        send(model=model, bandwidth_ratio=ratio, snr_db=db)
        for ratio, db in ((1 / 48, 1), (1 / 12, 1), (1 / 12, 10))
    ]
    assert [reply.cost.channel_uses for reply in replies] == [
        PHOTO.size // 48,
        PHOTO.size // 12,
        PHOTO.size // 12,
    ]
    quality = [reply.image.psnr_db for reply in replies]
    assert np.diff(quality).min() > 1.5 and quality[-1] > 28


def test_swinjscc_mini_chooses_its_first_channels_and_so_sends_no_mask():
    scores = load_bundle("swinjscc-mini-0.2").encode(PHOTO[None], [7], 1 / 12)[1][0]
    assert all(np.count_nonzero(mask.ranking(scores)[:count] >= count) <= 1 for count in range(32, 129))
    assert {send(model=name).cost.side_bits for name in (*BASELINES, "swinjscc-mini-0.2")} == {30}


@pytest.mark.parametrize("model", BASELINES)
@pytest.mark.parametrize("size", [(1, 1), (2, 1100), (37, 21)])
def test_any_size_comes_back_whole(model, size):
    image = np.full((*size, 3), (200, 120, 40), np.uint8)
    reply = send(image, model=model, max_channel_uses=10_000, snr_db=20)
    assert reply.image.pixels.shape == image.shape and reply.image.psnr_db > 16  # grey would score 12


def test_more_than_a_burst_is_refused():
    with pytest.raises(InvalidInputError, match=r"scheme=jscc sends one burst.*max_channel_uses or max_side"):
        send(np.zeros((2200, 2200, 3), np.uint8), max_side=2200, bandwidth_ratio="1/6")


def test_a_budget_that_the_header_fills_is_explained():
    assert "the header alone takes" in send(max_channel_uses=5).reason


@pytest.mark.parametrize("model", ["deepjscc-v", "swinjscc-mini"])
@pytest.mark.parametrize("ratio", ["1/48", "1/200"])
def test_a_shipped_model_keeps_red_and_green_apart_at_a_low_ratio(model, ratio):
    pixels = np.tile(np.uint8([[190, 70, 70], [70, 170, 70]]).repeat(96, axis=0), (128, 1, 1))
    fields = {"scheme": "jscc", "model": model, "channel": "awgn", "snr_db": 10, "seed": 1}
    arrived = semlink.transmit(pixels, bandwidth_ratio=ratio, **fields).image.pixels
    halves = arrived.reshape(128, 2, 96, 3).mean(axis=(0, 2))
    np.testing.assert_allclose(halves, pixels[0, ::96], atol=30)
