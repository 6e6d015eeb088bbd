"""The kind `array`: its reader, its default scheme against theory, users' own codecs, recordings and sweeps."""

import io
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.lib import format as npy_format

import semlink
from helpers import comparable
from semlink.errors import TooLargeError
from semlink.session.rules import check_rules
from semlink.sources.array import npy
from semlink.sources.datasets import read_folder

RNG = np.random.default_rng(1)
REAL = RNG.standard_normal((6, 7))
COMPLEX = RNG.standard_normal((3, 4, 5, 2)) @ [1, 1j]
IDEAL = {"channel": "ideal", "seed": 1}
KNOWN = {"channel": "awgn", "csi": "perfect", "sync": "ideal", "seed": 1}


def saved(values, **options):
    np.save(file := io.BytesIO(), values, **options)
    return file.getvalue()


def header(shape, descr="<f8"):
    npy_format.write_array_header_1_0(
        file := io.BytesIO(), {"shape": shape, "descr": descr, "fortran_order": False}
    )
    return file.getvalue()


def codec(**members):
    defaults = {
        "encode": lambda _, source, __: source.ravel(),
        "decode": lambda *given: np.zeros(given[3].shape),
    }
    return semlink.register(type("Mine", (semlink.ArrayCodec,), {"name": "mine"} | defaults | members))


@pytest.mark.parametrize(
    ("sent", "dtype"),
    [
        (REAL, "float64"),
        (COMPLEX, "complex128"),
        (COMPLEX.astype(">c8"), "complex64"),
        (REAL.astype(">f4"), "float32"),
        (REAL.astype(np.float16), "float32"),
        (REAL.astype(np.longdouble), "float64"),
        (np.asfortranarray(COMPLEX), "complex128"),
        (REAL[::-2, ::3], "float64"),
        (REAL > 0, "float32"),
        (np.array([2**63, 5], np.uint64), "float64"),
        (np.array([-128, 127, 3], np.int8), "float32"),
        (np.array(2.5), "float64"),
        (np.array(1j), "complex128"),
        (REAL * 1e-29, "float64"),
        ((REAL * 1e29).astype(np.float32), "float32"),
    ],
    ids=lambda value: getattr(value, "dtype", value) and str(getattr(value, "dtype", value)),
)
def test_any_array_of_numbers_arrives_from_python_and_from_a_file(sent, dtype):
    reply = semlink.transmit(array=sent, **IDEAL)
    values = reply.array.values
    assert (reply.scheme, values.shape, values.dtype) == ("array", sent.shape, dtype)
    assert np.abs(values - sent).max() < 1e-4 * np.abs(sent.astype(complex)).max()
    assert comparable(semlink.transmit(array=saved(sent), **IDEAL)) == comparable(reply)


def test_a_list_and_a_path_are_arrays_too(tmp_path):
    np.save(path := tmp_path / "x.npy", REAL)
    first, *others = (semlink.transmit(array=form, seed=1) for form in (REAL, REAL.tolist(), path, str(path)))
    assert all(comparable(other) == comparable(first) for other in others)
    assert comparable(pickle.loads(pickle.dumps(first))) == comparable(first)
    assert first.image is None and semlink.transmit(text="x").array is None


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_a_pickle_is_never_loaded(tmp_path):
    harmful = Touches(tmp_path / "ran")
    for file in (saved(np.array([harmful]), allow_pickle=True), pickle.dumps(harmful)):
        with pytest.raises(semlink.InvalidInputError, match=r"Python objects|not a .npy file"):
            semlink.transmit(array=file)
    assert not harmful.path.exists()


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        ([1, np.nan], "NaN or infinity"),
        (saved(np.array([1j, np.inf])), "NaN or infinity"),
        ([], "none of them empty"),
        (saved(np.zeros((3, 0))), "none of them empty"),
        (header((-2, -2)) + bytes(32), "none of them empty"),
        (header((10**12, 10**12)), "cut short"),
        (saved(REAL)[:-1], "cut short"),
        (saved(REAL)[:20], "not a .npy file"),
        (header((2,), "nonsense"), "not a .npy file"),
        (b"", "not a .npy file"),
        (["a"], "numbers, not str"),
        (saved(np.zeros(2, "f4,f4")), "numbers, not records"),
        (np.array(["2026"], "datetime64[D]"), "numbers, not datetime"),
        ([[1, 2], [3]], "cannot be read as numbers"),
        ({"a": 1}, "Python objects"),
        (np.ma.masked_less(REAL, 0), "masked"),
        (REAL * 1e200, "scale it"),
        (REAL * 1e-200, "scale it"),
        ("absent.npy", "cannot be opened"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_array_of_numbers_gets_a_clear_error(given, fault):
    with pytest.raises(semlink.InvalidInputError, match=fault):
        semlink.transmit(array=given)


def test_the_limit_counts_real_values():
    npy.convert(np.broadcast_to(np.float32(1), 2**21))
    for shape, value in ((2**21 + 1, 1.0), (2**20 + 1, 1j), ((10**6, 10**6), 1.0)):
        with pytest.raises(TooLargeError, match="2,097,152 real values"):
            semlink.transmit(array=np.broadcast_to(value, shape))


def test_an_array_of_zeros_arrives_and_has_no_nmse():
    reply = semlink.transmit(array=np.zeros(5, np.float32), channel="awgn", seed=1)
    assert np.abs(reply.array.values).max() < 1e-30 and not reply.failed and "nmse_db" not in reply.metrics


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"text": "x"}, "no scheme is the default for text and array"),
        ({"scheme": "picture"}, "takes no array; use one of array"),
        ({"max_side": 8}, "max_side cannot be used"),
        ({"channel": "bsc"}, "needs a waveform"),
        ({"metrics": "psnr_db"}, "needs a reply with `image`"),
    ],
)
def test_a_field_that_an_array_cannot_honour_is_refused(fields, fault):
    with pytest.raises(semlink.InvalidInputError, match=fault):
        semlink.transmit(array=REAL, **fields)


@pytest.mark.parametrize("snr_db", [0, 15])
@pytest.mark.parametrize("ratio", [1 / 4, 1 / 2, 3 / 2])
@pytest.mark.parametrize("is_complex", [False, True])
def test_the_default_scheme_has_the_mmse_of_a_gaussian_source(snr_db, ratio, is_complex):
    """A share of the symbols is sent r times, with the error 1 / (1 + rγ), and the rest once more."""
    sent = np.random.default_rng(2).standard_normal((200, 200))
    sent = sent.view(complex) if is_complex else sent
    reply = semlink.transmit(array=sent, bandwidth_ratio=ratio, snr_db=snr_db, **KNOWN)
    assert (reply.cost.channel_uses, reply.cost.bandwidth_ratio) == (ratio * 40_000, ratio)
    header_uses = semlink.transmit(array=sent, snr_db=snr_db, **KNOWN).cost.channel_uses - 20_000
    copies, more = divmod((ratio * 40_000 - header_uses) / 20_000, 1)
    snr = 10 ** (snr_db / 10)
    theory = (1 - more) / (1 + copies * snr) + more / (1 + (copies + 1) * snr)
    assert reply.metrics["nmse_db"] == pytest.approx(10 * np.log10(theory), abs=0.2)
    error = np.sum(np.abs(reply.array.values - sent) ** 2) / np.sum(np.abs(sent) ** 2)
    assert reply.metrics["nmse"] == pytest.approx(error)


def test_the_default_scheme_keeps_a_smooth_array_under_a_small_budget():
    wave = np.outer(np.sin(np.linspace(0, 6, 64)), np.hanning(64))
    assert semlink.transmit(array=wave, bandwidth_ratio="1/32", **IDEAL).metrics["nmse_db"] < -30


@pytest.mark.parametrize(
    ("fields", "cause"), [({"snr_db": -40}, "noise"), ({"max_channel_uses": 3}, "header")]
)
def test_a_lost_array_is_scored_as_zeros(fields, cause):
    reply = semlink.transmit(array=COMPLEX, channel="awgn", seed=1, **fields)
    assert reply.failed and reply.array.lost and not reply.array.values.any()
    assert reply.metrics["nmse_db"] == 0 and "the array was lost" in reply.reason and cause in reply.reason


def test_a_codec_gets_a_copy_and_both_ends_know_the_size():
    seen = []

    def encode(self, source, context):
        seen.append((context.shape, context.size.dtype, context.channel_uses))
        source[:] = 1
        return source.ravel()

    def decode(self, symbols, snr, context):
        seen.append((context.shape, context.size.dtype, context.channel_uses))
        return symbols.reshape(context.shape).tolist()

    codec(encode=encode, decode=decode)
    reply = semlink.transmit(array=COMPLEX, scheme="mine", **IDEAL)
    assert seen == [((3, 4, 5), "complex128", 60)] * 2
    assert reply.metrics["nmse"] == pytest.approx(
        np.sum(np.abs(COMPLEX - 1) ** 2) / np.sum(np.abs(COMPLEX) ** 2)
    )


def test_a_codec_at_unit_energy_needs_no_header():
    codec(
        unit_energy=True,
        encode=lambda _, source, context: np.exp(1j * source.ravel()[: context.channel_uses]),
    )
    assert semlink.transmit(array=REAL, scheme="mine", **IDEAL).cost.channel_uses == 21


@pytest.mark.parametrize(
    ("result", "fault"),
    [
        (REAL.T, r"float64 \[7, 6\] as its array, which must have the shape \[6, 7\]"),
        (REAL + 1j, "must be real numbers"),
        (REAL * np.nan, "must be finite"),
        (REAL.astype(str), "must be real numbers"),
        (None, "NoneType"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_decoder_that_returns_no_such_array_is_named(result, fault):
    codec(decode=lambda *_: result)
    with pytest.raises(semlink.PluginError, match=f"the scheme mine .*{fault}"):
        semlink.transmit(array=REAL, scheme="mine", max_channel_uses=200, **IDEAL)


def test_a_recording_holds_the_arrays_size():
    live = semlink.transmit(array=COMPLEX, channel="awgn", snr_db=20, seed=1, record=True)
    scored, blind = (semlink.receive(live.recordings.received, array=given) for given in (COMPLEX, None))
    assert scored.metrics["nmse_db"] == pytest.approx(live.metrics["nmse_db"], abs=0.5)
    assert np.array_equal(blind.array.values, scored.array.values) and not blind.metrics
    with pytest.raises(
        semlink.InvalidInputError, match=r"of a complex128 \[3, 4, 5\] array, and the array is float"
    ):
        semlink.receive(live.recordings.received, array=REAL)


def test_check_finds_a_leak_and_takes_a_data_set_for_a_codec_of_one_shape(tmp_path):
    shared = {}

    def encode(self, source, context):
        shared["source"] = source.reshape(6, 7)
        return np.ones(4)

    np.save(tmp_path / "many.npy", [REAL, -REAL])
    dataset = read_folder(tmp_path / "many.npy", kind="array")
    verdicts = check_rules(codec(encode=encode, decode=lambda *_: shared["source"]), dataset=dataset)
    assert [verdict.number for verdict in verdicts if not verdict.holds] == [1]
    verdicts = check_rules(codec(encode=lambda _, source, __: source[0]))
    assert all(verdict.holds for verdict in verdicts) and "nmse_db is 0, and array's -" in verdicts[6].detail


def swept(dataset, **keys):
    return semlink.sweep(dataset=dataset, **{"seed": 1, "progress": False} | keys)


def test_a_folder_of_arrays_and_one_file_of_them_give_the_same_curve(tmp_path):
    stack = np.random.default_rng(3).standard_normal((40, 16, 16)).astype(">f4")
    np.save(tmp_path / "x.npy", np.asfortranarray(stack))
    (folder := tmp_path / "folder").mkdir()
    for index, item in enumerate(stack):
        np.save(folder / f"x-{index:05}.npy", item)
    fields = {name: value for name, value in KNOWN.items() if name != "seed"}
    one, many = (
        swept(path, fields=fields, grid={"snr_db": [0, 10]}) for path in (tmp_path / "x.npy", folder)
    )
    assert one.points == many.points and one.trial.provenance.dataset == many.trial.provenance.dataset
    assert one.trial.results.metrics[0] == "nmse_db"
    for point in one.points:
        assert point.metrics["nmse"].mean == pytest.approx(1 / (1 + 10 ** (point.x / 10)), rel=0.06)


def test_a_sweep_names_what_it_leaves_out_and_takes_arrays_of_any_size(tmp_path):
    for name, content in {
        "a.npy": saved(REAL),
        "b.npy": saved(COMPLEX),
        "c.npy": saved([np.nan]),
        "d.txt": b"",
    }.items():
        (tmp_path / name).write_bytes(content)
    result = swept(tmp_path)
    assert result.points[0].frames == 2
    assert "no arrays to send: d.txt" in result.notes[0] and "damaged or too large: c.npy" in result.notes[1]


def test_the_scheme_chooses_the_kind_in_a_mixed_folder(tmp_path, cat_png):
    (tmp_path / "cat.png").write_bytes(cat_png)
    np.save(tmp_path / "labels.npy", REAL)
    assert swept(tmp_path).points[0].scheme == "semantic"
    assert "nmse_db" in swept(tmp_path, fields={"scheme": "array"}).points[0].metrics
    with pytest.raises(semlink.InvalidInputError, match="scheme=label takes no array"):
        swept(tmp_path, series=[{"scheme": "array"}, {"scheme": "label"}])


@pytest.mark.parametrize(
    ("content", "fault"),
    [
        (saved(np.ones(5)), r"needs \[items, ...\]"),
        (header((10**12, 4)), "cut short"),
        (saved(np.ones((200_001, 1), np.uint8)), "more than 200,000"),
        (b"junk", "not a .npy file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_data_set_gets_a_clear_error(tmp_path, content, fault):
    (tmp_path / "x.npy").write_bytes(content)
    with pytest.raises(semlink.InvalidInputError, match=fault):
        swept(tmp_path / "x.npy")


def test_an_interval_allows_for_a_lost_array_only_where_one_can_be_lost(tmp_path):
    np.save(tmp_path / "x.npy", np.random.default_rng(4).standard_normal((12, 50)))
    series = [{"channel": "ideal"}, {"channel": "awgn", "snr_db": 40, "adc_bits": 12}]
    safe, risky = swept(tmp_path / "x.npy", series=series).points
    assert safe.loss_rate == risky.loss_rate == 0 and safe.metrics["nmse"].high < 1e-6
    assert risky.metrics["nmse"].high == pytest.approx(1 - 0.025 ** (1 / 12), rel=0.05)


def test_an_array_in_a_pictures_place_is_pointed_to_its_own_input():
    with pytest.raises(semlink.InvalidInputError, match="give any other as array="):
        semlink.transmit(np.ones((4, 4)))
