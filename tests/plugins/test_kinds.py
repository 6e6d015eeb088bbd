"""Kinds of source from outside the package: the example's point clouds, and words that share the input `text`."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import ClassVar

import httpx
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import semlink
from helpers import comparable
from semlink.plugins.loading import load_file
from semlink.session.rules import check_rules

EXAMPLE = Path(__file__).parents[2] / "examples" / "point_clouds.py"
CLOUD = np.random.default_rng(1).standard_normal((100, 3))
ARRAY = CLOUD[:, :2] @ [1, 1j]
AWGN = {"channel": "awgn", "snr_db": 15, "seed": 1}


@pytest.fixture
def clouds():
    load_file(EXAMPLE)
    yield (module := sys.modules["semlink_plugin_point_clouds"])
    del sys.modules[module.__name__]


@pytest.fixture
def scans(tmp_path):
    (folder := tmp_path / "scans").mkdir()
    for count in (40, 70, 100):
        np.savetxt(folder / f"{count}.xyz", CLOUD[:count])
    return folder


@pytest.fixture(scope="module")
def served(new_stack):
    with new_stack(plugins_dir=EXAMPLE.parent) as stack:
        yield stack


def command(*arguments):
    environment = os.environ | {"SEMLINK_PLUGINS_DIR": str(EXAMPLE.parent)}
    line = [sys.executable, "-m", "semlink_lab", *map(str, arguments)]
    return subprocess.run(line, env=environment, capture_output=True, text=True, check=True).stdout


def test_a_cloud_is_sent_under_its_own_budget_and_scored_by_its_own_metric(clouds):
    reply = semlink.transmit(cloud=CLOUD, uses_per_point=1, **AWGN)
    squares = cdist(CLOUD, reply.cloud.points, "sqeuclidean")
    assert reply.metrics["chamfer"] == pytest.approx(squares.min(0).mean() + squares.min(1).mean())
    assert reply.scheme == "coordinates" and 97 < reply.cost.channel_uses <= 100
    assert reply.cost.bandwidth_ratio == reply.cost.channel_uses / 300
    lost = semlink.transmit(cloud=CLOUD, **AWGN | {"snr_db": -40})
    assert lost.cloud.lost and lost.reason.startswith("the cloud was lost")
    assert all(verdict.holds for verdict in check_rules(clouds.Coordinates))
    with pytest.raises(semlink.InvalidInputError, match="uses_per_point cannot be used with scheme=bits"):
        semlink.transmit(text="x", uses_per_point=1)
    with pytest.raises(semlink.InvalidInputError, match="three numbers on each line"):
        semlink.transmit(cloud=b"1 2 x")


@pytest.mark.parametrize(
    ("members", "fault"),
    [
        ({"read": lambda *_: 1 / 0}, "the kind cloud failed in read"),
        (
            {"check": lambda *_: np.array([np.nan])},
            "coordinates returned .* as its cloud, which must be finite",
        ),
        ({"check": lambda *_: 1 / 0}, "the kind cloud failed in check"),
        ({"report": lambda *_: {}}, "the kind cloud gave dict from report"),
    ],
)
def test_a_faulty_kind_is_named(clouds, monkeypatch, members, fault):
    for name, member in members.items():
        monkeypatch.setattr(clouds.Clouds, name, member)
    with pytest.raises(semlink.PluginError, match=fault):
        semlink.transmit(cloud=CLOUD, **AWGN)


@pytest.mark.slow
def test_a_stack_gives_what_one_process_gives(clouds, served, scans, tmp_path):
    np.save(tmp_path / "many.npy", ARRAY.reshape(10, 10))
    with semlink.Client(served.url) as client:
        for given in ({"cloud": CLOUD, "uses_per_point": 2}, {"array": ARRAY, "record": True}):
            live, local = (send(**given, **AWGN) for send in (client.transmit, semlink.transmit))
            assert comparable(live) == comparable(local)
        assert np.array_equal(live.array.values, local.array.values)
        again = client.receive(live.recordings.received, array=ARRAY)
        assert again.metrics["nmse_db"] == pytest.approx(live.metrics["nmse_db"], abs=0.5)
        with pytest.raises(semlink.InvalidInputError, match=r"not a .npy file"):
            client.transmit(array=b"junk")
        files = {"files": ("many.npy", (tmp_path / "many.npy").read_bytes())}
        upload = client.request("POST", "/datasets", files=files).json()
    assert (upload["kind"], upload["images"]) == ("array", 10)
    keys = {"grid": {"snr_db": [0, 20]}, "seed": 1, "progress": False}
    for dataset, metric in ((scans, "chamfer"), (tmp_path / "many.npy", "nmse_db")):
        there, here = (semlink.sweep(dataset=dataset, url=url, **keys).points for url in (served.url, None))
        assert there == here and here[1].metrics[metric].mean < here[0].metrics[metric].mean
    assert semlink.sweep(dataset=upload["name"], url=served.url, **keys).points == here


@pytest.mark.slow
def test_a_client_without_the_plug_in_sends_its_file(served, scans):
    with semlink.Client(served.url) as client:
        assert len(client.transmit(cloud=scans / "40.xyz", **AWGN).cloud["points"]) == 40


@pytest.mark.slow
def test_openapi_has_each_kinds_input_and_part(served):
    api = httpx.get(f"{served.url}/openapi.json").json()
    route, schemas = api["paths"]["/transmit"]["post"], api["components"]["schemas"]
    form = route["requestBody"]["content"]["multipart/form-data"]["schema"]["properties"]
    assert form["cloud"]["format"] == form["array"]["format"] == "binary" and "uses_per_point" in form
    assert "ReceivedCloud" in str(schemas["Reply"]["properties"]["cloud"])
    assert schemas["ReceivedArray"]["properties"].keys() == {
        "lost",
        "npy_base64",
        "shape",
        "dtype",
        "nmse_db",
    }


@pytest.mark.slow
def test_the_commands_take_any_kind(served, scans, tmp_path):
    np.save(tmp_path / "x.npy", ARRAY)
    link = ["--channel=ideal", "--url", served.url]
    assert "NMSE" in command("send", tmp_path / "x.npy", "-o", tmp_path / "y.npy", *link)
    assert np.allclose(np.load(tmp_path / "y.npy"), ARRAY, atol=1e-4)
    reply = command("send", "--cloud", scans / "40.xyz", "-o", tmp_path / "y.xyz", "--json", *link)
    assert np.array_equal(np.loadtxt(tmp_path / "y.xyz"), json.loads(reply)["cloud"]["points"])
    assert command("check", EXAMPLE, "--uses-per-point=1").count("holds") == 7


class Heard(semlink.ReplyPart):
    received: str


class Words(semlink.SourceKind):
    """A sentence. A data set is a file of lines."""

    name = "note"
    inputs: ClassVar = dict.fromkeys(("note", "text"), semlink.Input("A sentence.", is_text=True))
    suffixes = (".txt",)
    budgets = frozenset({"uses_per_term"})
    Part = Heard

    class Config(semlink.Config):
        uses_per_term: float | None = None

    def read(self, data):
        return data.decode()

    @classmethod
    def holds_many(cls, name, alone):
        return name.endswith(".txt")

    @classmethod
    def item_names(cls, path, alone, allowed):
        return [f"{path.stem}-{index}.txt" for index, _ in enumerate(path.read_text().splitlines())]

    @classmethod
    def item_file(cls, path, file, index):
        return file.read().splitlines()[index]

    def size_of(self, value):
        return self.Size(shape=[len(value.split())])

    def max_channel_uses(self, size):
        return self.config.uses_per_term and self.config.uses_per_term * size.shape[0]

    def check(self, value):
        return str(value)

    def guess(self, size):
        return ""

    def report(self, sent, received, brief):
        return Heard(received=received)


class Spelled(semlink.PacketScheme):
    name = source_kind = "note"
    defaults: ClassVar = {
        "modulation": "auto",
        "code": "auto",
        "max_channel_uses": None,
        "uses_per_term": 100,
    }

    def encode(self, source, context):
        return [semlink.Packet(np.unpackbits(np.frombuffer(source.note.encode(), np.uint8)))]

    def decode(self, packets, context):
        bits, intact = packets[0]
        return semlink.Decoded(
            note=f"{context.shape[0]}: {np.packbits(bits).tobytes().decode()}" if intact else None
        )


class Intact(semlink.Metric):
    name, needs, kind = "intact", "note", "share"

    def measure(self, sent, received, reply):
        return received.partition(" ")[2] == sent


def test_the_scheme_decides_which_kind_reads_a_shared_input(tmp_path):
    for plugin in (Words, Spelled, Intact):
        semlink.register(plugin)
    as_bits = semlink.transmit(text="meet at noon", **AWGN)
    assert (as_bits.scheme, as_bits.payload.base64, as_bits.note) == ("bits", b"meet at noon", None)
    reply = semlink.transmit(text="meet at noon", scheme="note", **AWGN)
    assert (reply.note.received, reply.metrics["intact"], reply.payload) == ("3: meet at noon", 1, None)
    assert (
        "may take 6" in semlink.transmit(text="meet at noon", scheme="note", uses_per_term=2, **AWGN).reason
    )
    assert not semlink.transmit(text="a" * 300, scheme="note", max_channel_uses=2000, **AWGN).failed
    (tmp_path / "lines.txt").write_text("one\ntwo words\nthree more words")
    grid = {"uses_per_term": [2, 100]}
    points = semlink.sweep(
        dataset=tmp_path / "lines.txt", fields={"scheme": "note"}, grid=grid, seed=1
    ).points
    assert [(point.frames, point.metrics["intact"].mean) for point in points] == [(3, 0), (3, 1)]


@pytest.mark.parametrize(
    ("members", "fault"),
    [
        ({"name": "array"}, "is built in"),
        ({"name": "probe"}, "cannot have an input probe"),
        ({"name": "cost"}, "a reply or a source uses that one"),
        ({"name": "my-words"}, "without hyphens"),
        (
            {"name": "words", "inputs": dict.fromkeys(("words", "text"), semlink.Input("A file."))},
            "disagree on whether text is text",
        ),
        ({"name": "words", "Part": dict}, "semlink.ReplyPart"),
    ],
)
def test_a_kind_that_cannot_work_is_refused_when_it_is_registered(members, fault):
    with pytest.raises(semlink.PluginError, match=fault):
        semlink.register(type("Mine", (Words,), members))


def test_a_metric_needs_its_kind_registered_and_not_only_defined():
    with pytest.raises(semlink.PluginError, match="must have `needs` among array, audio, features, image"):
        semlink.register(Intact)


def test_a_source_that_is_no_array_passes_the_rules():
    class Clauses(Words):
        @classmethod
        def examples(cls):
            return [["meet"], ["at", "noon"]], [["wait"], ["till", "dusk"]]

        def size_of(self, value):
            return self.Size(shape=[sum(map(len, value))])

    class Joined(Spelled):
        def encode(self, source, context):
            return super().encode(semlink.Source(note=json.dumps(source.note)), context)

    semlink.register(Clauses)
    assert all(verdict.holds for verdict in check_rules(semlink.register(Joined)))


def test_a_scheme_needs_its_kind_and_may_not_take_an_inputs_name():
    with pytest.raises(semlink.PluginError, match="register its kind first"):
        semlink.register(Spelled)

    class Config(semlink.Config):
        array: int = 0

    with pytest.raises(semlink.PluginError, match="cannot have a field array"):
        semlink.register(type("Mine", (Spelled,), {"source_kind": "payload", "Config": Config}))
