"""Both profiles of the carrier scheme, from source to score."""

import io
from types import SimpleNamespace

import numpy as np
import pytest
import skimage.data
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from semlink.core.arrays import pack
from semlink.errors import InvalidInputError
from semlink.link.framing.packets import PACKET_OVERHEAD_BITS
from semlink.link.framing.readout import MAX_PACKET_BITS
from semlink.schemes.carrier import grid, mae, paper, tiled, visible, whole
from semlink.session import transmission
from semlink.session.ends import open_end
from semlink.session.router import resolve
from semlink.sources.image import images
from semlink.sources.image.fields import PictureSize
from semlink.sources.source import Source

CAT = images.render(Image.fromarray(skimage.data.chelsea()[:, 75:375]))
NOISE = np.random.default_rng(0).integers(0, 256, (224, 224, 3), np.uint8)
PICTURES = {
    "cat": CAT,
    "white": np.full((224, 224, 3), 255, np.uint8),
    "noise": NOISE,
    "one noisy corner": np.pad(NOISE[:48, :48], ((0, 176), (0, 176), (0, 0))),
    "one pixel": NOISE[:1, :1],
}
PROFILES = ["paper", "tuned"]


def random_bits(count, seed=0):
    return np.random.default_rng(seed).integers(0, 2, count, np.uint8)


def source_of(pixels=CAT, payload=None):
    return Source(Image.fromarray(pixels), random_bits(100) if payload is None else payload)


def scheme_of(size=(224, 224), **fields):
    """The scheme's encode for a budget, and its decode, with no link between them."""
    link = resolve(fields | {"show_mask": True}, "image", "payload").link
    end = open_end(link.for_size(PictureSize(height=size[0], width=size[1]), bool(link.max_side)), "tx")
    return SimpleNamespace(
        encode=lambda source, budget: end.scheme.encode(source, end.context(budget_bits=budget)),
        decode=lambda packets: end.scheme.decode(packets, end.context()),
    )


def send(source, **fields):
    return transmission.transmit(source, **{"channel": "ideal", "seed": 0} | fields)


def heard(packets):
    return {index: (packet.bits.copy(), True) for index, packet in enumerate(packets)}


def patches_of(decoded):
    return grid.split(decoded.image)


@pytest.fixture
def no_decoder(monkeypatch):
    """MAE as a flat fill, for tests of the packets that would otherwise run it hundreds of times."""

    def decode(latents, places):
        assert len(latents) == 1 + len(places) > 1 and np.isfinite(latents).all()
        return np.full((196, 16, 16, 3), 128, np.float32)

    monkeypatch.setattr(mae, "encode", lambda patches, places: np.zeros((1 + len(places), 768), np.float32))
    monkeypatch.setattr(mae, "decode", decode)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fields", "target_db"),
    [
        ({"profile": "paper", "decoder": "readout"}, 25.3),
        ({"tiles": 1}, 36.7),
        ({}, 36.9),
        ({"budget_bits": 75_000}, 34.8),
        ({"packet_loss": 0.1}, 32),
    ],
    ids=str,
)
def test_quality_on_the_kodak_pictures(data_dir, fields, target_db):
    """The first two bounds are the published figures. These copies, scaled beforehand, give 0.2 dB more."""
    scores = []
    for seed, path in enumerate(sorted((data_dir / "kodak224").glob("*.png"))):
        source = Source(images.read(path.read_bytes()), random_bits(100, seed))
        reply = send(source, seed=seed, **fields)
        assert reply.payload.ok and reply.payload.base64 == pack(source.payload)
        assert reply.cost.source_bits + reply.cost.side_bits <= fields.get("budget_bits", 150_000)
        scores.append(reply.image.psnr_db)
    assert np.mean(scores) >= target_db


@pytest.mark.parametrize("profile", PROFILES)
def test_the_same_request_gets_the_same_reply(profile):
    first, second = (send(source_of(), profile=profile, channel="sui5", show_mask=True) for _ in range(2))
    assert first.model_dump(exclude={"id", "timing_ms"}) == second.model_dump(exclude={"id", "timing_ms"})
    assert first.payload.ok and first.image.psnr_db > 25
    assert Image.open(io.BytesIO(first.image.mask_png_base64)).size == (224, 224)


def test_the_decoders_rank_as_documented():
    source = source_of()
    stock, readout, gan = (
        send(source, profile="paper", decoder=name).image.psnr_db for name in ("stock", "readout", "gan")
    )
    assert readout > stock + 3 and gan > stock + 3 and gan != readout


@pytest.mark.slow
def test_the_gan_looks_better_than_the_read_out_for_a_little_psnr():
    readout, gan = (
        send(source_of(), profile="paper", decoder=name, metrics="lpips,dists") for name in ("readout", "gan")
    )
    assert all(gan.metrics[name] < 0.9 * readout.metrics[name] for name in ("lpips", "dists"))
    assert gan.image.psnr_db > readout.image.psnr_db - 1


def test_paper_sends_nothing_of_what_lies_under_the_mask():
    patches = grid.split(CAT).copy()
    patches[paper.mask_of(random_bits(100))] = 7
    scheme = scheme_of(profile="paper")
    first, second = (scheme.encode(source_of(pixels), 150_000) for pixels in (CAT, grid.join(patches)))
    assert all(np.array_equal(a.bits, b.bits) for a, b in zip(first, second, strict=True))


def test_tuned_sends_nothing_of_what_lies_under_the_mask():
    patches = grid.split(CAT).copy()
    mask = random_bits(196) == 1
    step, first = visible.write(patches, mask, 50_000)
    patches[mask] = 7
    same_step, second = visible.write(patches, mask, 50_000)
    assert step == same_step and all(np.array_equal(a, b) for a, b in zip(first, second, strict=True))


@pytest.mark.slow
@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize(("bit", "length"), [(0, 128), (1, 128), (1, 1)])
def test_payloads_of_one_repeated_bit_arrive(profile, bit, length):
    reply = send(source_of(payload=np.full(length, bit, np.uint8)), profile=profile, budget_bits=30_000)
    assert reply.payload.ok and reply.payload.bit_errors == 0 and not reply.failed


def test_paper_works_from_one_visible_patch():
    reply = send(source_of(payload=np.ones(195, np.uint8)), profile="paper")
    assert reply.payload.ok and not reply.failed


@pytest.mark.parametrize(
    ("payload", "fields", "message"),
    [
        (np.ones(196, np.uint8), {"profile": "paper"}, "profile=tuned"),
        (random_bits(197), {"profile": "paper"}, "up to 196 bits"),
        (random_bits(2049), {}, r"256 bytes.*scheme=bits"),
        (random_bits(2049), {"tiles": 16}, "leave tiles out"),
        (random_bits(8), {"tiles": 1, "max_side": 100}, "max_side cannot be used with tiles"),
        (random_bits(8), {"budget_bits": 1}, "budget_bits is too small"),
        (random_bits(8), {"budget_bits": 1500, "tiles": 1}, "budget_bits is too small"),
        (random_bits(8), {"budget_bits": 1500, "profile": "paper"}, "budget_bits is too small"),
        (random_bits(8), {"decoder": "gan"}, "decoder cannot be used"),
        (random_bits(8), {"tiles": 4, "profile": "paper"}, "tiles cannot be used"),
    ],
)
def test_what_cannot_be_sent_is_refused(payload, fields, message):
    with pytest.raises(InvalidInputError, match=message):
        send(source_of(payload=payload), **fields)


@pytest.mark.slow
def test_each_tile_has_the_budget():
    reply = send(source_of(payload=np.ones(129, np.uint8)), tiles=4, budget_bits=20_000)
    assert reply.payload.ok and reply.image.width == 448 and reply.image.psnr_db > 33
    assert 75_000 < reply.cost.source_bits + reply.cost.side_bits <= 80_000


@pytest.mark.parametrize(("length", "tiles", "side"), [(128, 1, 224), (8, 5, 672), (2048, 16, 896)])
def test_tiles_and_capacity(no_decoder, length, tiles, side):
    reply = send(source_of(payload=random_bits(length)), tiles=tiles, budget_bits=10_000)
    assert reply.payload.ok and reply.payload.bit_errors == 0 and reply.image.width == side


@pytest.mark.slow
@pytest.mark.parametrize("fields", [{"profile": "paper"}, {"tiles": 1}, {}])
@pytest.mark.parametrize("name", PICTURES)
def test_the_budget_holds_for_any_picture(no_decoder, fields, name):
    scheme, source = scheme_of(PICTURES[name].shape[:2], **fields), source_of(PICTURES[name])
    for budget in (4000, 4700, 75_000, 1_200_000):
        packets = scheme.encode(source, budget)
        assert sum(len(packet.bits) + PACKET_OVERHEAD_BITS for packet in packets) <= budget
        assert all(0 < len(packet.bits) <= MAX_PACKET_BITS for packet in packets)
        assert scheme.decode(heard(packets)).payload_ok


@pytest.mark.parametrize("profile", PROFILES)
def test_the_cap_on_channel_uses_holds(no_decoder, profile):
    reply = send(source_of(), profile=profile, max_channel_uses=5000)
    assert reply.payload.ok and 4500 < reply.cost.channel_uses <= 5000
    assert send(source_of(), profile=profile, max_channel_uses=10).failed


@pytest.mark.parametrize("profile", PROFILES)
def test_the_payload_outlives_every_picture_packet(no_decoder, profile):
    reply = send(source_of(), profile=profile, packet_loss=1)
    assert reply.payload.ok and reply.failed


def test_tuned_inpaints_a_damaged_packet_and_keeps_the_others():
    scheme = scheme_of(tiles=1)
    packets = heard(scheme.encode(source_of(), 60_000))
    clean = scheme.decode(packets)
    damaged = scheme.decode(packets | {3: (1 - packets[3][0], False)})
    sent = np.flatnonzero(clean.mask[::16, ::16] == 0)
    lost = grid.deal(sent, len(packets) - 1)[2]
    kept = np.setdiff1d(sent, lost)
    assert (patches_of(damaged)[kept] == patches_of(clean)[kept]).all()
    assert np.abs(patches_of(damaged)[lost].astype(int) - grid.split(CAT)[lost]).mean() < 15


def test_paper_uses_a_damaged_packet_and_the_error_stays_local(no_decoder):
    scheme = scheme_of(profile="paper")
    packets = heard(scheme.encode(source_of(), 150_000))
    clean = scheme.decode(packets)
    packets[0][0][3] ^= 1
    packets[5][0][0] ^= 1
    damaged = scheme.decode({index: (bits, False) for index, (bits, _) in packets.items()})
    assert damaged.payload_ok and (patches_of(damaged) != patches_of(clean)).any(axis=(1, 2, 3)).sum() == 1


@pytest.mark.parametrize(("fields", "widths"), [({"tiles": 1}, tiled.FIELDS), ({}, whole.FIELDS)])
def test_tuned_reads_the_payload_from_the_mask_and_notices_any_wrong_bit(fields, widths):
    scheme, payload = scheme_of(**fields), np.zeros(100, np.uint8)
    first = scheme.encode(source_of(payload=payload), 10_000)[0].bits
    mask = scheme.decode({0: (first, True)}).mask
    for position in [*range(widths[0]), *range(sum(widths), len(first))]:
        damaged = first.copy()
        damaged[position] ^= 1
        decoded = scheme.decode({0: (damaged, False)})
        in_ans_stream = not fields and position >= whole.HEADER_BITS  # a few of its bits are spare
        assert not decoded.payload_ok or (in_ans_stream and np.array_equal(decoded.mask, mask))


@pytest.mark.slow
@pytest.mark.parametrize(
    "fields", [{}, {"tiles": 1}, {"profile": "paper"}, {"profile": "paper", "mask_coding": "tokens"}]
)
def test_rx_survives_any_bits_and_never_passes_a_wrong_payload(no_decoder, fields):
    scheme, source = scheme_of(**fields), source_of()
    sent = scheme.encode(source, 20_000)

    @settings(max_examples=60)
    @given(st.integers(0, 2**32), st.sampled_from([0.002, 0.02, 0.2, 0.5]), st.sampled_from([0, 0.3]))
    def check(seed, flipped, mangled):
        rng, packets = np.random.default_rng(seed), {}
        for index, packet in enumerate(sent):
            bits = packet.bits ^ (rng.random(len(packet.bits)) < flipped)
            if rng.random() < mangled:
                index, bits = rng.choice([index, rng.integers(4096)]), np.resize(bits, rng.integers(2000))
            packets[int(index)] = bits, rng.random() < 0.8
        decoded = scheme.decode(packets)
        assert not decoded.payload_ok or np.array_equal(decoded.payload, source.payload)

    check()
