"""The Python API, and users' own schemes in this process."""

import doctest
import sys

import numpy as np
import pytest
import skimage.data
from PIL import ExifTags, Image

import semlink
from helpers import comparable
from semlink.media.images import to_png
from semlink.media.source import Source
from semlink.pipeline.router import resolve
from semlink.pipeline.rules import check_rules
from semlink.pipeline.transmitter import transmit_batch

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


@pytest.mark.parametrize("name", ["transmit", "Config", "ImageCodec", "ImageCompressor", "Impairment"])
def test_the_examples_in_the_docstrings_run(name):
    runner, public = doctest.DocTestRunner(), getattr(semlink, name)
    for example in doctest.DocTestFinder(recurse=False).find(public):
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


def test_a_larger_picture_is_scaled_down_and_the_reply_says_so():
    variant()
    picture = send(max_side=36).image
    assert (picture.width, picture.height, picture.scaled_from) == (36, 24, (72, 48))


def test_pictures_of_several_sizes_share_a_batch():
    variant()
    sources = [Source(Image.fromarray(pixels)) for pixels in (PHOTO, PHOTO[:20], PHOTO[::-1])]
    setup = resolve(AWGN | {"scheme": "mine"}, True, False)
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
        setup = resolve(AWGN | {"scheme": "mine", "level": level, "budget_bits": budget}, True, False)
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
