"""The Python API, and users' own schemes in this process."""

import doctest
import sys

import numpy as np
import pytest
import scipy.stats
import skimage.data
import skimage.metrics
from PIL import ExifTags, Image

import semlink
from helpers import comparable
from semlink.service.frames import from_json, to_json
from semlink.session.messages import Outcome
from semlink.session.route import LocalRoute
from semlink.session.router import resolve
from semlink.session.rules import check_rules
from semlink.session.transmission import transmit_batch
from semlink.sources.image.images import to_png
from semlink.sources.source import Source

PHOTO = skimage.data.chelsea()[100:148, 150:222]
AWGN = {"channel": "awgn", "snr_db": 10, "seed": 1}


class Grey(semlink.ImageCodec):
    """The mean of the colours, two pixels a symbol."""

    name = "grey"
    defaults = semlink.ImageCodec.defaults | {"bandwidth_ratio": 1}

    class Config(semlink.Config):
        gain: float = 1

    def encode(self, image, context):
        values = np.resize(image.mean(axis=2) - 127.5, 2 * self.count(context))
        return self.config.gain * values.view(complex)

    def decode(self, symbols, snr, context):
        values = symbols.astype(complex).view(float) / self.config.gain + 127.5
        plane = np.resize(values, (context.height, context.width, 1))
        return plane.round().clip(0, 255).astype(np.uint8).repeat(3, axis=2)

    def count(self, context):
        return min(context.channel_uses, -(-context.height * context.width // 2))


def variant(base=Grey, **members):
    return semlink.register(type("Mine", (base,), {"name": "mine", "__module__": __name__} | members))


def send(image=PHOTO, **fields):
    return semlink.transmit(image, **{"scheme": "mine"} | AWGN | fields)


@pytest.mark.parametrize(
    "name",
    [
        "transmit",
        "Config",
        "ImageCodec",
        "ArrayCodec",
        "AudioCodec",
        "TextCodec",
        "ImageCompressor",
        "Impairment",
    ],
)
def test_the_examples_in_the_docstrings_run(name):
    """In a module of the user's. In the library's own, their classes would count as built in, and stay registered."""
    runner, public = doctest.DocTestRunner(), getattr(semlink, name)
    for example in doctest.DocTestFinder(recurse=False).find(public, extraglobs={"__name__": __name__}):
        runner.run(example)
    assert runner.tries and not runner.failures


def test_every_form_of_a_picture_gives_the_same_reply(tmp_path):
    variant()
    (path := tmp_path / "a photo.png").write_bytes(to_png(PHOTO))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(PHOTO)).save(tmp_path / "turned.png", exif=exif)
    with Image.open(tmp_path / "turned.png") as turned:
        forms = [path, str(path), path.read_bytes(), Image.fromarray(PHOTO), turned]
        assert all(comparable(send(form)) == comparable(send()) for form in forms)
        assert turned.size == (48, 72), "the caller's image stays as it was"


@pytest.mark.parametrize(
    ("image", "fields", "cause"),
    [
        (PHOTO / 255, {}, "uint8"),
        (PHOTO.transpose(2, 0, 1), {}, "colours last"),
        ("no such file.png", {}, "cannot be opened"),
        ([[0]], {}, "not list"),
        (PHOTO, {"snr_db": float("nan")}, "snr_db"),
        (PHOTO, {"gain": "loud"}, "gain"),
        (PHOTO, {"scheme": "label", "gain": 2}, "gain cannot be used with scheme=label"),
        (PHOTO, {"bandwidth_ratio": "1/0"}, "fraction"),
        (PHOTO, {"channel": "sui5", "feedback_delay_ms": 5}, "needs doppler_hz"),
    ],
)
def test_a_wrong_call_raises_semlinks_own_error(image, fields, cause):
    variant()
    with pytest.raises(semlink.InvalidInputError, match=cause):
        send(image, **fields)


def test_a_number_may_have_a_real_minus_sign():
    variant()
    assert comparable(send(snr_db="\N{MINUS SIGN}2")) == comparable(send(snr_db=-2))


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (33, 7)])
def test_a_picture_goes_whole_at_its_own_size(shape):
    variant()
    image = np.random.default_rng(0).integers(0, 256, (*shape, 1), np.uint8).repeat(3, axis=2)
    reply = semlink.transmit(image, scheme="mine", channel="ideal", max_channel_uses=400)
    assert np.array_equal(reply.image.pixels, image) and reply.prediction is None
    assert reply.cost.bandwidth_ratio == reply.cost.channel_uses / image.size


@pytest.mark.parametrize("scheme", ["picture", "separate", "jscc"])
def test_a_32_by_32_picture_is_scored_at_32_by_32(scheme):
    image = PHOTO[:32, :32]
    picture = send(image, scheme=scheme).image
    assert picture.pixels.shape == image.shape and not picture.lost
    assert picture.psnr_db == pytest.approx(skimage.metrics.peak_signal_noise_ratio(image, picture.pixels))


def test_a_larger_picture_is_scaled_down_and_the_reply_says_so():
    variant()
    picture = send(max_side=36).image
    assert (picture.width, picture.height, picture.scaled_from) == (36, 24, (72, 48))


def test_pictures_of_several_sizes_share_a_batch():
    variant()
    sources = [Source(Image.fromarray(pixels)) for pixels in (PHOTO, PHOTO[:20], PHOTO[::-1])]
    setup = resolve(AWGN | {"scheme": "mine"}, "image")
    alone = [transmit_batch(setup, [source], [item])[0] for item, source in enumerate(sources)]
    assert list(map(comparable, transmit_batch(setup, sources, range(3)))) == list(map(comparable, alone))


def test_sending_louder_gains_nothing_and_the_noise_is_that_of_the_snr():
    variant()
    image = np.random.default_rng(0).integers(108, 148, (96, 96, 1), np.uint8).repeat(3, axis=2)
    expected = 10 * np.log10(255**2 / (np.mean((image - 127.5) ** 2) / 10 + 1 / 12))
    for gain in (1e-4, 1, 1e5):
        assert send(image, gain=gain, csi="perfect").image.psnr_db == pytest.approx(expected, abs=0.2)


def test_the_header_is_counted_within_the_bandwidth_ratio_unless_the_codec_keeps_unit_energy():
    seen = []

    def encode(self, image, context):
        seen.append(context.channel_uses)
        return np.ones(context.channel_uses, complex)

    for unit_energy in (False, True):
        variant(encode=encode, unit_energy=unit_energy)
        cost = send(bandwidth_ratio="1/12").cost
        assert cost.channel_uses == PHOTO.size // 12
        assert (seen[-1] == cost.channel_uses) == (cost.side_bits == 0) == unit_energy
    variant()
    assert "header alone takes" in send(max_channel_uses=5).reason


def test_a_task_adds_the_class_of_what_arrived():
    variant()
    assert send(skimage.data.chelsea(), task="stl10", snr_db=40).prediction.label == "cat"


def test_rx_has_an_object_of_its_own_and_encode_cannot_change_the_reference():
    def encode(self, image, context):
        self.secret = image.copy()
        image[:] = 0
        return np.ones(1, complex)

    def decode(self, symbols, snr, context):
        return getattr(self, "secret", np.zeros((context.height, context.width, 3), np.uint8))

    variant(encode=encode, decode=decode)
    assert send().image.psnr_db < 10


def test_a_new_field_never_meets_stale_packets():
    class Flat(semlink.ImageCompressor):
        class Config(semlink.Config):
            level: int = 0

        def compress(self, image, max_bytes, context):
            return bytes([self.config.level]) * min(max_bytes, 9000)

        def decompress(self, data, context):
            return np.full((context.height, context.width, 3), data[-1], np.uint8)

    variant(Flat)
    source = Source(Image.fromarray(PHOTO))
    for level, budget in ((3, 1000), (200, 1000), (7, 100_000)):
        setup = resolve(AWGN | {"scheme": "mine", "level": level, "budget_bits": budget}, "image")
        (reply,) = transmit_batch(setup, [source], [0])
        assert (reply.image.pixels == level).all() and reply.cost.source_bits + reply.cost.side_bits <= budget


@pytest.mark.parametrize(
    ("members", "fault"),
    [
        ({"encode": lambda *_: 1 / 0}, r"failed in encode \(test_api.py, line \d+\): ZeroDivisionError"),
        ({"decode": lambda *_: sys.exit(3)}, "failed in decode .*SystemExit"),
        ({"__init__": lambda _: {}["weights"]}, "failed in __init__ .*weights"),
        ({"encode": lambda *_: np.array([np.nan])}, "NaN"),
        ({"encode": lambda *_: np.ones(10**5)}, "gave 100,000 symbols"),
        ({"encode": lambda *_: np.ones((2, 2))}, "flat complex array"),
        ({"encode": lambda *_: np.full(9, 2.0), "unit_energy": True}, "mean energy 4"),
        ({"decode": lambda *_: np.zeros((72, 48, 3), np.uint8)}, r"must be uint8 \[48, 72, 3\]"),
        ({"decode": lambda *_: np.zeros((48, 72, 3))}, "float64"),
        ({"decode": lambda *_: None}, "NoneType"),
    ],
)
def test_a_faulty_scheme_gets_an_error_that_names_it_and_the_fault(members, fault):
    variant(**members)
    with pytest.raises(semlink.PluginError, match=f"the scheme mine .*{fault}"):
        send()


def config(**fields):
    return type("Config", (semlink.Config,), {"__annotations__": dict.fromkeys(fields, float)} | fields)


@pytest.mark.parametrize(
    ("members", "fault"),
    [
        ({"name": "Label"}, "needs a name"),
        ({"name": "label"}, "is built in"),
        ({"Config": config(snr_db=1)}, "field snr_db"),
        ({"Config": config(cfo_hz=1)}, "field cfo_hz"),
        ({"base": semlink.ImageCodec}, "lacks decode and encode"),
        ({"weights": ("absent.onnx",)}, "absent.onnx"),
    ],
)
def test_a_scheme_that_cannot_work_is_refused_when_it_is_registered(members, fault):
    with pytest.raises(semlink.PluginError, match=fault):
        variant(**members)


SHARED = {}


def remembering(self, image, context):
    SHARED["image"] = image
    return np.ones(4, complex)


def fails_in_noise(self, symbols, snr, context):
    assert snr.mean() > 1
    return Grey.decode(self, symbols, snr, context)


class Idealised(Grey.Config):
    def idealisations(self):
        return ["oracle=on"]


@pytest.mark.parametrize(
    ("members", "broken"),
    [
        ({}, []),
        ({"encode": remembering, "decode": lambda *_: SHARED["image"]}, [1]),
        ({"encode": lambda _, image, __: np.ones(int(image.mean())), "unit_energy": True}, [1]),
        ({"encode": lambda *_: np.full(9, 1.8), "unit_energy": True}, [2]),
        ({"encode": lambda _, __, context: np.ones(context.channel_uses + 1)}, [3]),
        ({"encode": lambda *_: np.random.default_rng().random(9)}, [4]),
        ({"encode": lambda *_: np.ones(1), "decode": fails_in_noise, "unit_energy": True}, [5]),
        ({"Config": Idealised}, [6]),
        ({"reference": lambda _, source: source.pixels // 2}, [7]),
    ],
)
def test_the_check_says_which_rule_is_broken(members, broken):
    assert [verdict.number for verdict in check_rules(variant(**members)) if verdict.holds is False] == broken


class Uncoded(semlink.SymbolScheme):
    """100 bits in BPSK, for which one attribute says that there is no picture."""

    needs_image = False

    def encode(self, source, context):
        return semlink.Encoded([semlink.Analog(2.0 * source.payload - 1 + 0j)], source_bits=100, notes=7)

    def decode(self, observation, context):
        return semlink.Decoded(payload=observation.symbols[:100].real > 0)


class OnePacket(semlink.PacketScheme):
    needs_image = False

    def encode(self, source, context):
        return [semlink.Packet(source.payload)]

    def decode(self, packets, context):
        return semlink.Decoded(payload=packets[0][0], payload_ok=packets[0][1])


@pytest.mark.parametrize(
    "members",
    [{}, {"takes_payload": True}, {"needs_payload": True}, {"defaults": semlink.PacketScheme.defaults}],
    ids=lambda members: "".join(members),
)
@pytest.mark.parametrize("base", [Uncoded, OnePacket])
def test_a_scheme_that_needs_no_image_sends_a_payload(base, members):
    scheme = variant(base.__base__, needs_image=False, encode=base.encode, decode=base.decode, **members)
    reply = send(None, bits="0110" * 25)
    assert (reply.payload.bit_errors, reply.image, reply.cost.bandwidth_ratio) == (0, None, None)
    for image, fields, cause in [
        (PHOTO, {"bits": "1"}, "takes no image"),
        (None, {}, "needs one of payload"),
        (None, {"bits": "1", "bandwidth_ratio": 1}, "bandwidth_ratio cannot be used"),
    ]:
        with pytest.raises(semlink.InvalidInputError, match=cause):
            send(image, **fields)
    assert scheme.returns == ()


def test_a_scheme_that_needs_no_image_is_checked_and_sweeps_to_bpsks_error_rate():
    def decode(self, observation, context):
        bits = observation.symbols[:100].real > 0
        return semlink.Decoded(payload=bits, payload_ok=observation.snr.mean() > 10)

    scheme = variant(Uncoded, decode=decode, reply_parts=lambda _, __, ___, notes, ____: {"more": notes + 1})
    assert all(verdict.holds for verdict in check_rules(scheme))
    fields = {"scheme": "mine", "payload_bits": 100, "channel": "awgn", "snr_db": 0, "csi": "perfect"}
    (point,) = semlink.sweep(fields=fields, frames=200, seed=1).trial.results.points
    assert point.metrics["ber"].mean == pytest.approx(scipy.stats.norm.sf(2**0.5), rel=0.1)


class JsonRoute(LocalRoute):
    """rx's answers as they come over HTTP."""

    def propagate(self, request):
        return from_json(to_json(super().propagate(request), list[Outcome]), list[Outcome])


def on_both_routes(parts=None, reply_parts=None):
    """The reply of a scheme that returns these. It is the same in this process and after JSON at each hop."""

    def tell_features(self, source, decoded, notes, context):
        features = decoded.features
        return {"seen": None if features is None else [features.dtype.name, features]}

    variant(
        semlink.SymbolScheme,
        takes_payload=True,
        encode=lambda *_: semlink.Encoded([semlink.Analog(np.ones(1, complex))]),
        decode=lambda *_: semlink.Decoded(**{"image": PHOTO} | (parts or {})),
        reply_parts=tell_features if reply_parts is None else lambda *_: reply_parts,
    )
    setup = resolve(AWGN | {"scheme": "mine", "task": "stl10"}, "image", "payload")
    source, outcomes = Source(Image.fromarray(PHOTO), np.array(BITS, np.uint8)), []
    for route in (LocalRoute(), JsonRoute()):
        try:
            outcomes.append(transmit_batch(setup, [source], [0], route, brief=False)[0])
        except semlink.PluginError as error:
            outcomes.append(str(error))
    local, remote = outcomes
    if isinstance(local, str):
        assert local == remote
        raise semlink.PluginError(local)
    assert comparable(local) == comparable(semlink.Reply.model_validate_json(remote.model_dump_json()))
    return local


BITS, VALUES, MASK = [0, 1, 1, 0, 0, 0, 0, 1], np.array([0.5, -2, 3]), np.eye(4, 6)
FORMS = {
    "features": [VALUES.astype("f4"), VALUES, VALUES.tolist(), VALUES.astype(">f2"), VALUES.repeat(2)[::2]],
    "image": [PHOTO, PHOTO.astype(int), PHOTO.tolist(), Image.fromarray(PHOTO), np.asfortranarray(PHOTO)],
    "mask": [MASK.astype("u1"), MASK, MASK > 0, MASK.tolist(), 255 * MASK.astype("u1")],
    "payload": [np.array(BITS, "u1"), BITS, b"a", np.array(BITS, float), np.array([BITS], bool)],
    "top": [[{"label": "cat", "probability": 0.5}], [(np.str_("cat"), np.float32(0.5))]],
}


@pytest.mark.parametrize("part", FORMS)
def test_every_form_of_a_decoded_part_gives_the_same_reply_on_both_routes(part):
    base = {"payload": BITS, "payload_ok": np.True_}
    first, *others = (on_both_routes(base | {part: form}) for form in FORMS[part])
    assert all(comparable(other) == comparable(first) for other in others)
    assert first.payload.base64 == b"a" and first.image.psnr_db is None


@pytest.mark.parametrize(
    "features", [np.arange(6).reshape(1, 1, 2, 3), np.float64(3), [True, False]], ids=str
)
def test_features_arrive_as_float32_in_their_own_shape(features):
    assert on_both_routes({"features": features}).seen == ["float32", np.asarray(features).tolist()]


@pytest.mark.parametrize(
    ("parts", "fault"),
    [
        ({"features": VALUES + 1j}, "features of complex128"),
        ({"features": []}, "one or more real numbers"),
        ({"features": ["a"]}, "real numbers"),
        ({"features": [np.nan]}, "NaN"),
        ({"features": [1e300]}, "larger than 1e"),
        ({"image": PHOTO / 255}, r"float64 .* must be uint8 \[48, 72, 3\]"),
        ({"image": PHOTO[None]}, r"must be uint8 \[48, 72, 3\]"),
        ({"image": PHOTO.astype(int) + 200}, "must lie in 0 to 255"),
        ({"mask": MASK[None]}, r"mask of float64 \[1, 4, 6\]"),
        ({"mask": MASK / 2}, "other values than 0"),
        ({"payload": [0, 2]}, "an array of 0 and 1"),
        ({"payload": "0110"}, "an array of 0 and 1"),
        ({"payload_ok": True}, "with no payload"),
        ({"top": [("cat", np.nan)]}, "finite"),
        ({"reason": "\ud800"}, "reason"),
    ],
)
def test_a_decoded_part_that_cannot_be_converted_gets_one_error_on_both_routes(parts, fault):
    with pytest.raises(semlink.PluginError, match=f"(?s)the scheme mine .*{fault}"):
        on_both_routes(parts)


def test_a_schemes_own_parts_reach_the_reply_on_both_routes():
    features = {"distortion": np.float32(2), "importance": VALUES, "allocation": None}
    parts = {"rate": np.float32(0.5), "layers": {1: (VALUES, np.nan)}, "features": features}
    reply = on_both_routes(reply_parts=parts)
    assert (reply.rate, reply.layers) == (0.5, {"1": [[0.5, -2, 3], None]})
    assert reply.features.importance == [0.5, -2, 3]


@pytest.mark.parametrize(
    ("parts", "fault"),
    [
        ({"metrics": {"a": 1}}, "'metrics' .* uses that name"),
        ({"copy": 1}, "'copy' .* uses that name"),
        ({"my rate": 1}, "'my rate' .* letters, digits"),
        ({"model": object()}, "'model' .* JSON"),
        ({"features": VALUES}, "'features' .* is not the reply's features"),
        ([1], "list .* must return a dict"),
    ],
)
def test_a_part_that_the_reply_cannot_hold_is_refused_by_name(parts, fault):
    with pytest.raises(semlink.PluginError, match=f"the scheme mine .*{fault}"):
        on_both_routes(reply_parts=parts)
