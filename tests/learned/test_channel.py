"""`semlink.torch.Channel` against theory, and against the link that it models."""

import numpy as np
import pytest
import torch
from torch.utils.checkpoint import checkpoint

import semlink
from semlink.channel.impairment import impairments_of
from semlink.errors import InvalidInputError
from semlink.plugins.registry import Registry
from semlink.schemes.base.scheme import SCHEMES
from semlink.torch import Channel
from semlink.torch.impairments import TWINS

COUNT = 12_800


def gaussian(*shape):
    return torch.randn(shape, dtype=torch.complex64, generator=torch.Generator().manual_seed(0))


@pytest.fixture
def on_the_link(monkeypatch):
    """Sends symbols over the real link, and returns what rx's codec is given."""
    seen = {}

    class Symbols(semlink.ImageCodec):
        name = "symbols"
        unit_energy = True

        def encode(self, image, context):
            return seen["sent"]

        def decode(self, symbols, snr, context):
            seen.update(received=symbols, snr=snr, snr_db=context.snr_db)
            return np.zeros((1, 1, 3), np.uint8)

    monkeypatch.setattr(SCHEMES, "_classes", SCHEMES.all())
    semlink.register(Symbols)

    def send(symbols, **fields):
        seen["sent"] = symbols
        semlink.transmit(
            np.zeros((1, 1, 3), np.uint8), scheme="symbols", max_channel_uses=len(symbols), **fields
        )
        return seen["received"], seen["snr"], seen["snr_db"]

    yield send
    Registry.revision += 1


LINKS = [
    {"channel": "awgn"},
    {"channel": "sui5"},
    {"channel": "sui5", "matching": "off", "estimator": "ls", "num_pilots": 68},
    {"channel": "rayleigh", "csi": "none"},
    {"channel": "tdl-a", "num_tx": 2, "num_rx": 2},
    {"channel": "sui5", "doppler_hz": 50, "csi": "perfect"},
    {"channel": "sui3", "doppler_hz": 100, "estimator": "lmmse"},
    {"channel": "custom", "taps": "0:0,100:-3"},
    {"channel": "sui5", "num_subcarriers": 64, "cyclic_prefix": 16, "guard_subcarriers": 5, "dc_null": True},
    {"channel": "awgn", "pa_backoff_db": 0},
    {"channel": "sui5", "iq_gain_db": 2, "iq_phase_deg": 15},
    {"channel": "awgn", "phase_noise_hz": 100},
]


@pytest.mark.parametrize("fields", LINKS, ids=lambda fields: " ".join(map(str, fields.values())))
def test_the_same_seed_gives_the_links_fade_snrs_and_errors(fields, on_the_link):
    """The noise is its own, so errors are compared by quarters of the burst, after LMMSE has tamed deep fades."""
    sent = gaussian(1, COUNT)
    sent /= sent.abs().square().mean().sqrt()
    fields = fields | {"snr_db": 15, "seed": 3}
    channel = Channel(**fields)
    sounding = channel.sound(1)
    ours = [part[0].numpy() for part in channel(sent, sounding)]
    *theirs, reported_db = on_the_link(sent[0].numpy(), **fields)
    assert sounding.snr_db.item() == reported_db

    def quarters_db(received, snr):
        errors = np.abs(received * snr / (1 + snr) - sent[0].numpy()) ** 2
        return 10 * np.log10([errors.reshape(4, -1).mean(1), snr.reshape(4, -1).mean(1)])

    np.testing.assert_allclose(
        quarters_db(*ours), quarters_db(*theirs), atol=1.5 if "none" in fields.values() else 0.6
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"pa_backoff_db": 1},
        {"pa_backoff_db": -20, "pa_smoothness": 100},
        {"iq_gain_db": 1, "iq_phase_deg": -7},
        {"phase_noise_hz": 200},
    ],
)
def test_an_impairments_twin_gives_the_emulators_samples_and_a_finite_gradient(fields):
    channel = Channel(**fields)
    (impairment,) = impairments_of(channel.spec, channel.link)
    samples = gaussian(2, 2, 500)
    samples[..., 0] = 0

    def contexts():
        return [semlink.BurstContext(channel.link, 1e6, 700, np.random.default_rng(row)) for row in range(2)]

    expected = list(map(impairment.run, samples.numpy(), contexts()))
    impaired = TWINS[type(impairment)](samples.requires_grad_(), impairment, contexts())
    np.testing.assert_allclose(impaired.detach(), expected, atol=1e-5)
    assert torch.autograd.grad(impaired.real.sum(), samples)[0].isfinite().all()


def test_each_row_meets_its_own_snr_whatever_its_scale():
    sent = gaussian(3, COUNT) * torch.tensor([[1e-3], [1], [1e3]])
    channel = Channel(channel="awgn", csi="perfect", seed=1)
    received, snr = channel(sent, channel.sound(3, [0, 10, 20]))
    noise = (received - sent).abs().square().mean(1) / sent.abs().square().mean(1)
    np.testing.assert_allclose(noise, [1, 0.1, 0.01], rtol=0.03)
    np.testing.assert_allclose(snr.mean(1), [1, 10, 100], rtol=1e-4)


def test_rayleigh_gains_are_exponential_and_fresh_for_each_row_and_call():
    channel = Channel(channel="rayleigh", csi="perfect", snr_db=0, seed=1)
    gains = torch.cat([channel(gaussian(200, 1))[1] for _ in range(2)]).flatten()
    assert len(gains.unique()) == 400
    np.testing.assert_allclose(
        [(gains < x).float().mean() for x in (0.1, 1, 2)], -np.expm1([-0.1, -1, -2]), atol=0.06
    )


@pytest.mark.parametrize("shape", [(1, 1), (2, 7), (2, 3, 5, 5)])
def test_a_real_latent_of_any_shape_comes_back_in_it(shape):
    sent = gaussian(*shape).real
    received, snr = Channel(channel="ideal")(sent)
    assert snr.shape == shape
    torch.testing.assert_close(received, sent, atol=1e-4, rtol=0)


def test_the_gradient_is_the_slope_and_is_finite_at_silence():
    def loss(symbols):
        return (Channel(channel="sui5", seed=1)(symbols)[0] - 1).abs().square().mean()

    sent = gaussian(2, 300).requires_grad_()
    (gradient,) = torch.autograd.grad(loss(sent), sent)
    step = 0.05 * gradient / gradient.norm()
    assert (loss(sent + step) - loss(sent - step)).item() / 0.1 == pytest.approx(
        gradient.norm().item(), rel=0.01
    )
    silence = torch.zeros(1, 8, requires_grad=True)
    assert torch.autograd.grad(loss(silence), silence)[0].isfinite().all()


RANDOM = {"channel": "sui5", "snr_db": 0, "phase_noise_hz": 100}


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize("reentrant", [False, True])
def test_checkpointing_leaves_the_gradient_as_it_is(seed, reentrant):
    def gradients(run):
        torch.manual_seed(0)
        channel, sent = Channel(**RANDOM, seed=seed), gaussian(2, 300).real.requires_grad_()

        def block(x):
            return channel(x.tanh())[0].tanh()

        for _ in range(2):
            run(block, run(block, sent)).square().sum().backward()
        return sent.grad

    plain = gradients(lambda block, x: block(x))
    torch.testing.assert_close(gradients(lambda *call: checkpoint(*call, use_reentrant=reentrant)), plain)


@pytest.mark.parametrize("seed", [None, 1])
def test_torchs_random_state_repeats_a_transmission_and_nothing_else_does(seed):
    channel, sent = Channel(**RANDOM, seed=seed), gaussian(2, 300)
    torch.manual_seed(5)
    first = channel(sent)[0]
    with torch.random.fork_rng(devices=[]):
        forked = channel(sent)[0]
    assert torch.equal(channel(sent)[0], forked) and not torch.equal(first, forked)
    torch.manual_seed(5)
    assert torch.equal(channel(sent)[0], first)
    sounding = channel.sound(2)
    assert not torch.equal(channel(sent, sounding)[0], channel(sent, sounding)[0])


@pytest.mark.slow
def test_it_runs_inside_a_compiled_model():
    def received(wrap):
        channel = Channel(**RANDOM, seed=1)
        return wrap(lambda x: channel(2 * x, channel.sound(2))[0])(gaussian(2, 300).real)

    assert torch.equal(received(torch.compile(backend="eager")), received(lambda model: model))


def test_a_new_channel_follows_its_own_seed_or_else_torchs():
    def received(torch_seed, seed):
        torch.manual_seed(torch_seed)
        return Channel(**RANDOM, seed=seed)(gaussian(2, 300))[0]

    assert torch.equal(received(1, None), received(1, None))
    assert not torch.equal(received(1, None), received(2, None))
    assert torch.equal(received(1, 7), received(2, 7))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Channel(channel="bsc"), "no gradient"),
        (lambda: Channel(cfo_hz=100), "does not model cfo_hz"),
        (lambda: Channel(code="none"), "does not model code"),
        (lambda: Channel(channel="awgn", doppler_hz=5), "cannot be used with channel=awgn"),
        (lambda: Channel()(torch.ones(4)), r"\[batch, ...\]"),
        (lambda: Channel()(torch.full((1, 4), torch.nan)), "NaN"),
        (lambda: Channel().sound(3, [1, 2]), "one for each"),
        (lambda: Channel().sound(1, float("nan")), "snr_db"),
        (lambda: Channel()(torch.ones(2, 4), Channel().sound(1)), "batch of 1"),
    ],
)
def test_what_it_cannot_honour_is_refused(call, message):
    with pytest.raises(InvalidInputError, match=message):
        call()


def test_a_speed_is_its_doppler():
    symbols, by_speed = torch.ones(2, 500, dtype=torch.complex64), Channel(speed_kmh=60, seed=1)
    assert by_speed.spec.doppler_hz == pytest.approx(194.579)
    assert torch.equal(by_speed(symbols)[0], Channel(doppler_hz=by_speed.spec.doppler_hz, seed=1)(symbols)[0])


def test_an_interferer_is_refused():
    with pytest.raises(semlink.InvalidInputError, match="Channel does not model interference"):
        Channel(interference="tone", sir_db=3)


@pytest.mark.parametrize(
    "fields",
    [
        {"channel": "tdl-c", "num_tx": 4, "num_rx": 4},
        {"channel": "tdl-c", "num_tx": 4, "num_rx": 4, "num_streams": 4},
        {"channel": "sui5", "num_tx": 2, "num_rx": 2, "num_streams": 2, "csi": "none", "equaliser": "mmse"},
        {"channel": "sui5", "num_tx": 2, "num_rx": 2, "csi": "none", "equaliser": "mmse"},
        {"channel": "sui5", "num_tx": 4, "num_rx": 3, "num_streams": 2, "doppler_hz": 50},
        {"channel": "sui5", "num_tx": 8, "num_rx": 1, "antenna_correlation": 0.7},
        {
            "waveform": "none",
            "channel": "rayleigh",
            "num_tx": 4,
            "num_rx": 4,
            "num_streams": 3,
            "csi": "perfect",
        },
        {
            "waveform": "none",
            "channel": "rician",
            "num_tx": 2,
            "num_rx": 3,
            "num_streams": 2,
            "fading": "fast",
        },
        {"waveform": "none", "channel": "rayleigh", "num_tx": 2, "num_rx": 2, "precoding": "alamouti"},
    ],
    ids=str,
)
def test_several_antennas_follow_the_link_within_0_3_db(fields, on_the_link):
    sent = gaussian(1, 4 * COUNT)
    sent = (sent / sent.abs().square().mean().sqrt()).requires_grad_()
    fields = fields | {"snr_db": 15, "seed": 3}
    channel = Channel(**fields)
    sounding = channel.sound(1)
    received, snr = channel(sent, sounding)
    *theirs, reported_db = on_the_link(sent.detach()[0].numpy(), **fields)
    assert sounding.snr_db.item() == pytest.approx(reported_db)

    def halves_db(received, snr):
        errors = np.abs(received * snr / (1 + snr) - sent.detach()[0].numpy()) ** 2
        return 10 * np.log10([errors.reshape(2, -1).mean(1), snr.reshape(2, -1).mean(1)])

    np.testing.assert_allclose(
        halves_db(received.detach()[0].numpy(), snr[0].numpy()), halves_db(*theirs), atol=0.3
    )
    (gradient,) = torch.autograd.grad(received.real.sum(), sent)
    assert gradient.real.mean().item() == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("medium", [{}, {"waveform": "none", "csi": "perfect"}])
def test_rows_with_different_numbers_of_streams_keep_their_places_within_a_cap(medium):
    channel = Channel(channel="rayleigh", num_tx=4, num_rx=4, max_channel_uses=300, seed=1, **medium)
    sent, sounding = gaussian(3, 1200), channel.sound(3, [50, -5, 40])
    received, snr = channel(sent, sounding)
    assert sounding.num_streams[0] == sounding.num_streams[2] == 4 > sounding.num_streams[1]
    np.testing.assert_allclose(((received - sent).abs().square() * snr).mean(1), 1, atol=0.15)
    assert snr[0].mean() > snr[2].mean() > snr[1].mean()
