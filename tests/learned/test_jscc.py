"""scheme=jscc: a user's bundle scores on the link what it did in training, and the shipped ones adapt."""

import numpy as np
import pytest
import skimage.data
import torch
from torch import nn

import semlink
from semlink.errors import ConflictError, InvalidInputError
from semlink.models.bundles import SHIPPED, load_bundle
from semlink.pipeline.ends import open_end
from semlink.pipeline.router import resolve
from semlink.torch import Channel, export

PHOTO = skimage.data.astronaut()[32:288, 128:384]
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


def test_a_users_model_sends_its_whole_latent_unless_the_budget_is_less():
    model = Small()
    export("mine", model.encode, model.decode)
    latent_uses = 6 * 64 * 64 // 2
    whole = send(model="Mine").cost.channel_uses
    assert latent_uses < whole < latent_uses + 100
    assert send(model="mine", bandwidth_ratio="1/2").cost.channel_uses == whole
    assert send(model="mine", bandwidth_ratio="1/16").cost.channel_uses == latent_uses


def test_a_new_export_is_served_at_once_and_rx_refuses_another_version():
    model = Small()
    export("mine", model.encode, model.decode)
    link = resolve({"scheme": "jscc", "model": "mine"}, True, False).link
    assert link.fingerprints == {"model:mine": load_bundle("mine").hash}
    before = send(model="mine").image.psnr_db
    nn.init.zeros_(model.up.weight)
    export("mine", model.encode, model.decode)
    assert send(model="mine").image.psnr_db != before
    with pytest.raises(ConflictError, match="different versions of the model mine"):
        open_end(link, "rx")


def test_an_unknown_model_and_a_shipped_name_are_refused():
    with pytest.raises(InvalidInputError, match="the models are deepjscc-v, swinjscc-mini"):
        send(model="other")
    with pytest.raises(InvalidInputError, match="semlink ships"):
        export("deepjscc-v", nn.Identity(), nn.Identity())


@pytest.mark.parametrize("model", BASELINES)
def test_a_shipped_model_fills_its_budget_and_gains_from_rate_and_snr(model):
    assert sum(file.stat().st_size for file in (SHIPPED / model).iterdir()) < 10e6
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


def test_swinjsccs_choice_of_channels_is_counted_unless_it_would_cost_too_much():
    plain = send(model="deepjscc-v").cost.side_bits
    assert send(model="swinjscc-mini").cost.side_bits == plain + 192
    assert send(PHOTO[:32, :32], model="swinjscc-mini").cost.side_bits == plain


@pytest.mark.parametrize("model", BASELINES)
@pytest.mark.parametrize("size", [(1, 1), (2, 1100), (37, 21)])
def test_any_size_comes_back_whole(model, size):
    image = np.full((*size, 3), (200, 120, 40), np.uint8)
    reply = send(image, model=model, max_channel_uses=10_000, snr_db=20)
    assert reply.image.pixels.shape == image.shape and reply.image.psnr_db > 16  # grey would score 12


def test_a_budget_that_the_header_fills_is_explained():
    assert "the header alone takes" in send(max_channel_uses=5).reason
