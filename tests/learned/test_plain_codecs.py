"""A torch codec on `waveform=none`, against the few lines with which a paper would evaluate it."""

import numpy as np
import pytest
import skimage.data
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import semlink
import semlink.torch
from helpers import mean_and_margin, repeat
from semlink.channel.plain import PlainChannel
from semlink.core.settings import Settings, settings_scope
from semlink.sources.image import images
from semlink.sources.source import Source
from semlink.torch import Channel

EQUALISERS = ["zf", "mmse", "none"]
CROPS = torch.from_numpy(skimage.data.coffee()).permute(2, 0, 1).unfold(1, 32, 32).unfold(2, 32, 32)
CROPS = CROPS.flatten(1, 2).transpose(0, 1) / 255
PICTURE = CROPS[100:101]
SOURCE = Source(images.read(images.to_png((255 * PICTURE[0]).round().byte().permute(1, 2, 0).numpy())))


def by_hand(latent, gains, snr_db, equaliser):
    symbols = torch.view_as_complex(latent.reshape(len(latent), -1, 2))
    scale, noise = symbols.abs().square().mean(1, keepdim=True).sqrt(), 10 ** (-snr_db / 10)
    arrived = gains * symbols / scale + noise**0.5 * torch.randn_like(symbols)
    weights = {"zf": 1 / gains, "mmse": gains.conj() / (gains.abs() ** 2 + noise), "none": 1}[equaliser]
    return torch.view_as_real(arrived * weights * scale).reshape(latent.shape)


def rician(k_factor, *shape):
    return (k_factor**0.5 + torch.randn(shape, dtype=torch.complex64)) / (1 + k_factor) ** 0.5


def psnr_db(decoded):
    errors = ((255 * decoded.clamp(0, 1)).round() / 255 - PICTURE).square().mean((1, 2, 3))
    return -10 * errors.log10().numpy()


@pytest.fixture(scope="module")
def codec(tmp_path_factory):
    """A ratio of 1/6, with no power normalisation of its own."""
    torch.manual_seed(0)
    encoder, decoder = nn.Conv2d(3, 16, 4, 4), nn.ConvTranspose2d(16, 3, 4, 4)
    optimiser = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], 0.02)
    channel = Channel(waveform="none", snr_db=5)
    for _ in range(150):
        optimiser.zero_grad()
        nn.functional.mse_loss(decoder(channel(encoder(CROPS[::8]))[0]), CROPS[::8]).backward()
        optimiser.step()
    with settings_scope(Settings(bundles_dir=tmp_path_factory.mktemp("bundles"))):
        semlink.torch.export("linear", encoder, decoder)
        yield encoder.requires_grad_(False), decoder.requires_grad_(False)


def served(count, **fields):
    replies = repeat(
        SOURCE, count, scheme="jscc", model="linear", waveform="none", bandwidth_ratio="1/6", **fields
    )
    assert {reply.cost.total_uses for reply in replies} == {512}
    return replies


@pytest.mark.parametrize("equaliser", EQUALISERS)
@pytest.mark.parametrize("channel", ["awgn", "rician"])
def test_a_codec_scores_what_its_own_evaluation_gives(codec, channel, equaliser):
    (encoder, decoder), count, fields = (
        codec,
        10_000
        if (channel, equaliser) == ("rician", "zf")
        else 2500,  # a deep fade's noise scatters the scores
        {"channel": channel, "fading": "fast", "equaliser": equaliser},
    )
    gains = rician(1, count, 512) if channel == "rician" else torch.ones(1, dtype=torch.complex64)
    latent = encoder(PICTURE).expand(count, -1, -1, -1).contiguous()
    own = psnr_db(decoder(by_hand(latent, gains, 3, equaliser))).mean()
    ours, margin = mean_and_margin([reply.image.psnr_db for reply in served(count, snr_db=3, **fields)])
    layer = psnr_db(decoder(Channel(waveform="none", snr_db=3, seed=1, **fields)(latent)[0])).mean()
    assert margin < 0.05
    assert (ours, layer) == pytest.approx((own, own), abs=0.05)


@pytest.mark.parametrize("equaliser", EQUALISERS)
def test_and_so_under_block_fading_on_the_same_fades(codec, equaliser, monkeypatch):
    (encoder, decoder), seen, carry = codec, [], PlainChannel.carry
    monkeypatch.setattr(PlainChannel, "carry", lambda *given: seen.append(carry(*given)) or seen[-1])
    ours = np.mean(
        [each.image.psnr_db for each in served(1000, channel="rayleigh", snr_db=10, equaliser=equaliser)]
    )
    gains = torch.from_numpy(np.concatenate([genie.response for _, genie in seen])).view(-1, 1)
    latent = encoder(PICTURE).expand(len(gains), -1, -1, -1).contiguous()
    assert ours == pytest.approx(psnr_db(decoder(by_hand(latent, gains, 10, equaliser))).mean(), abs=0.05)


@pytest.mark.parametrize("fading", ["block", "fast"])
def test_the_layers_fades_have_rices_moments(fading):
    channel = Channel(waveform="none", channel="rician", k_factor=3, fading=fading, snr_db=0, seed=1)
    gain = channel(torch.ones(20_000, 4, dtype=torch.complex64))[1]
    assert (gain.mean(), gain.var()) == pytest.approx((1, (1 + 2 * 3) / (1 + 3) ** 2), rel=0.04)
    assert bool((gain[:, 0] == gain[:, 1]).all()) == (fading == "block")


def test_tx_is_told_what_its_csi_allows():
    levels, symbols = torch.tensor([0.0, 5.0, 20.0]), torch.ones(3, 8, dtype=torch.complex64)

    def told(**fields):
        channel = Channel(waveform="none", channel="rayleigh", **fields)
        sounding = channel.sound(3, levels)
        return sounding.snr_db, channel(symbols, sounding)[1]

    assert told()[0].tolist() == levels.tolist()
    assert told(csi="none", assumed_snr_db=2)[0].tolist() == [2] * 3
    snr_db, snr = told(csi="perfect")
    torch.testing.assert_close(snr_db, 10 * snr[:, 0].log10(), atol=1e-4, rtol=0)
    assert (told(csi="perfect", fading="fast")[1].diff() <= 0).all()


def test_it_needs_nothing_but_the_latents_device():
    """A tensor on the meta device has no values, so numpy and every wait for a result would fail."""
    channel = Channel(waveform="none", channel="rayleigh", fading="fast", equaliser="mmse")
    received, snr = channel(torch.empty(4, 16, 8, 8, device="meta"))
    assert (received.device.type, snr.device.type, received.shape) == ("meta", "meta", (4, 16, 8, 8))
    traced = torch.compile(channel, backend="eager", fullgraph=True)
    for shape in (2, 6), (2, 10), (3, 7):
        assert traced(torch.ones(shape))[0].shape == shape


@pytest.mark.parametrize("seed", [None, 1])
def test_a_checkpoint_gives_the_same_gradient(seed):
    gradients = []
    for run in (lambda layer, x: layer(x), lambda layer, x: checkpoint(layer, x, use_reentrant=False)):
        torch.manual_seed(0)
        latent = torch.randn(4, 64, requires_grad=True)
        run(Channel(waveform="none", channel="rayleigh", equaliser="mmse", seed=seed), latent)[
            0
        ].square().sum().backward()
        gradients.append(latent.grad)
    torch.testing.assert_close(*gradients)
    assert gradients[0].abs().min() > 0
