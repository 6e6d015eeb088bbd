"""Plans, data sets and the runner, in one process."""

import hashlib
import shutil
from dataclasses import replace

import numpy as np
import pytest

from semlink.errors import ConflictError, InvalidInputError
from semlink.session.router import resolve
from semlink.session.transmission import transmit_batch
from semlink.sources.datasets import Dataset, Entry, folder_names, read_folder, read_named
from semlink.sources.image import backbone, images, tasks
from semlink.sources.source import Source
from semlink.trials import blocks
from semlink.trials.grid import expand
from semlink.trials.plan import make_plan
from semlink.trials.provenance import Provenance
from semlink.trials.results import summarise
from semlink.trials.runner import run_plan, threads
from semlink.trials.spec import TrialSpec

BITS = {"payload_bits": 64}


def test_series_cross_with_the_grid_and_may_drop_a_field():
    spec = TrialSpec.model_validate(
        {
            "series": [{"name": "paper"}, {"scheme": "Analog", "allocator": None}],
            "grid": {"allocator": ["DPPO", "eam"], "snr_db": ["0", 2.5]},
        }
    )
    x, places = expand(spec)
    assert x == "snr_db"
    assert [(place.curve, place.fields) for place in places[1::2]] == [
        ("paper, allocator=dppo", {"allocator": "dppo", "snr_db": 2.5}),
        ("paper, allocator=eam", {"allocator": "eam", "snr_db": 2.5}),
        ("scheme=analog", {"scheme": "analog", "snr_db": 2.5}),
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"grid": {"snr": [0]}}, "snr: is not a known field"),
        ({"grid": {"snr_db": [5, "5.0"]}}, "repeated"),
        ({"grid": {"snr_db": list(range(30)), "num_pilots": list(range(1, 30))}}, "the limit is 512"),
        ({"fields": {"seed": 1}}, "the trial's own seed"),
        ({"fields": {"snr_db": 1}, "grid": {"snr_db": [2]}}, "both"),
        ({"series": [{"name": "a"}, {"name": "a"}]}, "two curves"),
        (
            {"grid": {"scheme": ["semantic", "analog"]}, "fields": {"allocator": "eam"}},
            "^scheme=analog: alloc",
        ),
        ({"fields": {"scheme": "carrier"}}, "needs payload_bits"),
        ({"fields": {"scheme": "bits", **BITS}}, "takes no data set"),
        ({"fields": {"profile": "paper", "payload_bits": 197}}, "holds up to 196 bits"),
        ({"fields": {"scheme": "label"}, "grid": {"max_channel_uses": [9, 1]}}, "^max_channel_uses=1: "),
        ({"stop": {"width": 1, "metric": "psnr_db"}}, "no psnr_db"),
    ],
)
def test_a_plan_refuses_what_cannot_be_honoured(pets, keys, message):
    with pytest.raises(InvalidInputError, match=message):
        make_plan(TrialSpec.model_validate(keys), read_folder(pets))


def test_every_beginning_of_a_data_set_holds_all_its_classes():
    entries = [
        Entry(f"{name}/{i}.png", "", 0)
        for name, size in zip("abc", (200, 200, 100), strict=True)
        for i in range(size)
    ]
    order = Dataset(entries, []).shuffled(seed=3)
    assert sorted(order, key=entries.index) == entries
    for length in (10, 50, 250):
        counts = [sum(entry.folder == name for entry in order[:length]) for name in "abc"]
        assert counts == pytest.approx([0.4 * length, 0.4 * length, 0.2 * length], abs=1)


def test_a_name_never_leaves_the_data_folder(pets, tmp_path):
    shutil.copytree(pets, tmp_path / "sets" / "pets")
    (tmp_path / "out").symlink_to(pets)
    (tmp_path / "sets" / "pets" / "link.png").symlink_to(pets / "Cat" / "0.png")
    (tmp_path / "sets" / "pets" / "loop").symlink_to(tmp_path / "sets" / "pets")
    assert folder_names(tmp_path) == ["sets", "sets/pets"]
    assert len(read_named(tmp_path, "sets/pets").entries) == 12
    for name in (str(pets), "..", "sets/../..", ".", "out", "nothing", "sets\0", "x" * 999):
        with pytest.raises(InvalidInputError, match="no such data set"):
            read_named(tmp_path, name)


def test_a_point_is_the_mean_of_its_transmissions(run, pets):
    (point,) = run(pets, fields={"allocator": "eam", "snr_db": -4}).points
    entries = read_folder(pets).shuffled(1)
    setup = resolve({"allocator": "eam", "snr_db": -4, "seed": 1}, "image")
    replies = [transmit_batch(setup, [Source(entry.read())], [i])[0] for i, entry in enumerate(entries)]
    hits = [r.prediction.label == entry.folder.lower() for r, entry in zip(replies, entries, strict=True)]
    assert point.metrics["accuracy"].mean == pytest.approx(sum(hits) / 12)
    assert point.metrics["distortion"].mean == pytest.approx(sum(r.features.distortion for r in replies) / 12)


def test_each_image_is_encoded_once(run, pets, monkeypatch):
    calls, encode = [], backbone.encode
    monkeypatch.setattr(backbone, "encode", lambda *given: calls.append(1) or encode(*given))
    results = run(pets, grid={"snr_db": [0, 5], "allocator": ["eam", "ram"]}, frames=140)
    assert len(calls) == 12
    assert "taken over images" in results.notes[0]


def test_lost_frames_are_scored(run, pets):
    series = [{"scheme": "separate", "profile": "paper", **BITS}, {"scheme": "bits", **BITS}]
    picture, bits = run(pets, series=series, fields={"snr_db": -30}, frames=4).points
    assert picture.frames == 4
    assert (picture.metrics["fer"].mean, picture.metrics["accuracy"].mean) == (1, 0)
    assert 5 < picture.metrics["psnr_db"].mean < 20
    assert bits.metrics["ber"].mean == pytest.approx(0.5, abs=0.1)


def test_a_perfect_picture_counts_as_100_db(run, tmp_path):
    images.Image.new("RGB", (32, 32), (128, 128, 128)).save(tmp_path / "grey.png")
    results = run(tmp_path, fields={"scheme": "separate", "profile": "paper", "channel": "ideal"}, frames=2)
    assert results.points[0].metrics["psnr_db"].mean == 100


def test_stray_and_damaged_files_are_named_and_unknown_classes_give_agreement(run, pets, tmp_path):
    shutil.copytree(pets / "Cat", tmp_path / "kittens")
    (tmp_path / "kittens" / "0.png").rename(tmp_path / "kittens" / "no suffix")
    (tmp_path / "kittens" / "1.png").write_bytes((pets / "Cat" / "1.png").read_bytes()[:200])
    for stray in ("notes.txt", ".DS_Store"):
        (tmp_path / stray).write_text("hello")
    results = run(tmp_path)
    assert (results.points[0].frames, results.metrics[0]) == (5, "agreement")
    assert [note.rpartition(" ")[2] for note in results.notes] == ["kittens.", "notes.txt.", "kittens/1.png."]


def test_a_data_set_of_damaged_files_fails(run, tmp_path):
    (tmp_path / "a.jpg").write_text("hello")
    with pytest.raises(InvalidInputError, match="none of"):
        run(tmp_path, frames=10_000_000)


def test_stopping_rules_act_on_whole_blocks_whatever_the_workers(run):
    keys = {"fields": BITS | {"channel": "bsc", "code": "none", "max_retransmissions": 0}, "frames": 400}
    keys |= {"grid": {"crossover": [0, 0.002, 0.1]}, "stop": {"errors": 45}}
    results = run(**keys)
    clean, middling, dead = (point.frames for point in results.points)
    assert (clean, dead) == (400, 128)
    assert middling in (256, 384)
    assert run(workers=3, **keys) == results
    narrow = run(**keys | {"grid": {"crossover": [0]}, "stop": {"width": 0.02, "metric": "fer"}})
    assert narrow.points[0].frames == 256


def test_a_changed_task_or_data_set_is_named(pets):
    dataset = read_folder(pets)
    began = Provenance.of(plan := make_plan(TrialSpec(), dataset), dataset)
    began.require_same(plan, read_folder(pets))
    with pytest.raises(ConflictError, match=r"^the data set changed"):
        began.require_same(plan, Dataset(dataset.entries[1:], []))
    with pytest.raises(ConflictError, match=r"^task:stl10 changed"):
        began.model_copy(update={"models": began.models | {"task:stl10": "0"}}).require_same(plan, dataset)
    with pytest.raises(ConflictError, match=r"^the trial began under semlink 0\.2\.0"):
        began.model_copy(update={"version": "0.2.0"}).require_same(plan, dataset)


def test_a_tasks_own_policy_is_in_the_provenance(pets, tmp_path, monkeypatch):
    monkeypatch.setenv("SEMLINK_TASKS_DIR", str(tmp_path))
    shutil.copytree(tasks.SHIPPED / "stl10", tmp_path / "mine")
    (tmp_path / "mine" / "dppo.onnx").write_bytes(policy := (tasks.ARTEFACTS / "dppo-str.onnx").read_bytes())
    plan = make_plan(TrialSpec(fields={"task": "mine", "allocator": "dppo"}), dataset := read_folder(pets))
    assert Provenance.of(plan, dataset).models["task:mine/dppo.onnx"] == hashlib.sha256(policy).hexdigest()


def test_a_difference_says_when_one_curve_stopped_early(run):
    fields = {"payload_bits": 64, "channel": "bsc", "code": "none", "max_retransmissions": 0}
    series = [{"crossover": crossover} for crossover in (0.2, 0.3, 0)]
    results = run(fields=fields, series=series, frames=256, stop={"errors": 20})
    assert [(pair.frames, pair.paired) for pair in results.differences] == [(128, True), (128, False)]


def test_pictures_of_different_sizes_are_noted(run, pets):
    fields = {"scheme": "separate", "profile": "paper", "channel": "ideal"}
    results = run(pets, fields=fields, grid={"tiles": [1, 4]}, frames=1)
    assert [point.picture_sizes for point in results.points] == [["224×224"], ["448×448"]]
    assert "do not compare" in results.notes[-1]


def test_a_picture_that_is_sent_smaller_than_its_file_is_marked(run, tmp_path, cat_png):
    (tmp_path / "cat.png").write_bytes(cat_png)
    fields = {"scheme": "separate", "profile": "paper", "channel": "ideal"}
    assert [point.scaled_down for point in run(tmp_path, fields=fields, grid={"tiles": [1, 4]}).points] == [
        True,
        False,
    ]


def test_a_block_is_sized_by_its_sources(tmp_path):
    rng = np.random.default_rng(1)
    for index in range(12):
        np.save(tmp_path / f"{index}.npy", rng.standard_normal((32, 32, 3)))
    dataset = read_folder(tmp_path, kind="array")

    def plan(**keys):
        return make_plan(TrialSpec(seed=1, **keys), dataset)

    assert [plan(frames=frames).block_items for frames in (10_000, 80, 12)] == [128, 8, 4]
    assert plan(frames=10_000, stop={"errors": 1}).block_items == 4
    for index in range(12):
        np.save(tmp_path / f"{index}.npy", np.ones((128, 128, 3), np.uint8))
    dataset = read_folder(tmp_path, kind="array")
    assert plan(frames=10_000).block_items == 8


def test_no_mean_or_interval_depends_on_the_size_of_a_block(tmp_path, monkeypatch):
    rng = np.random.default_rng(1)
    for index in range(24):
        np.save(tmp_path / f"{index}.npy", rng.standard_normal(64 + index))
    (tmp_path / "damaged.npy").write_bytes(b"")
    spec = TrialSpec(seed=1, fields={"channel": "rayleigh"}, grid={"snr_db": [0, 15]})
    plan = make_plan(spec, read_folder(tmp_path, kind="array"))

    def results(block_items):
        sized, tally = replace(plan, block_items=block_items), plan.outline.empty_tally()
        with threads(sized, 2) as workers:
            run_plan(sized, tally, workers)
        return summarise(plan.outline, tally)

    assert (in_spans := results(4)) == results(8) == results(128)
    monkeypatch.setattr(blocks, "HELD_VALUES", 5 * 64)
    assert results(128) == in_spans
