"""A row for each transmission, the kept files, and the figure of examples."""

import gc
import io
import shutil
import sqlite3
import tarfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas
import pytest
import skimage.data
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from prometheus_client import CollectorRegistry
from skimage.metrics import peak_signal_noise_ratio
from typer.testing import CliRunner

import semlink
from helpers import until
from semlink.api import remote, sweeping
from semlink.core.settings import Settings
from semlink.errors import ConflictError, InvalidInputError, NotFoundError
from semlink.session.route import LocalRoute
from semlink.sources.datasets import read_folder
from semlink.sources.image import images
from semlink.trials import example_figure, kept, plan, rows
from semlink.trials.examples import Example, Received
from semlink.trials.item_store import ItemStore
from semlink.trials.items import LocalItems
from semlink.trials.runner import run_plan, threads
from semlink.trials.spec import TrialSpec
from semlink_lab.cli import make_app
from semlink_tx.metrics import LinkMetrics
from semlink_tx.trials.worker import Worker

JPEG = {"scheme": "separate", "codec": "jpeg", "channel": "rayleigh", "bandwidth_ratio": "1/3"}
LOSSY = {"fields": JPEG, "grid": {"snr_db": [-2, 20]}, "frames": 14, "seed": 1, "keep": "received"}
NAMES = ["a/x.png", "b/x.png", "a/x.bmp", "a_x.png", '=1+1, "猫" [*]\n.png', "$" + "é" * 120 + "$.png"]
BSC = {"payload_bits": 8, "channel": "bsc"}
EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """Pictures of two shapes whose names collide when flattened, and a damaged one."""
    folder = tmp_path_factory.mktemp("data") / "odd"
    for number, name in enumerate(NAMES):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        photo = Image.fromarray(skimage.data.chelsea()[:, 20 * number :])
        photo.resize((48, 32) if number % 2 else (32, 48)).save(folder / name)
    (folder / "damaged.png").write_bytes(b"")
    return folder


@pytest.fixture(scope="module")
def lossy(odd):
    return semlink.sweep(dataset=odd, **LOSSY)


@pytest.fixture(autouse=True)
def no_plots(monkeypatch):
    monkeypatch.setattr("semlink.trials.plots.plot", lambda *_: b"")


def contents(folder):
    paths = [folder / "items.csv", *(folder / "kept").rglob("*.*")]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths if path.is_file()}


def texts(figure):
    return [text.get_text() for text in figure.texts]


def assert_rows_give_the_points(result):
    table, x = result.to_pandas(items=True), result.trial.results.x
    for point in result.points:
        own = table[(table.curve == point.curve) & (table[x] == point.x)]
        assert len(own) == own.item.nunique() == point.frames
        assert point.loss_rate in (None, pytest.approx(own.lost.mean()))
        for name, found in point.metrics.items():
            if name != "pooled_psnr_db":
                values = own.get(f"measured_{name}", own.get(name)).dropna()
                weights = own[f"{name}_weight"][values.index] if f"{name}_weight" in own else None
                assert np.average(values, weights=weights) == pytest.approx(found.mean), name
                assert found.arrived in (None, pytest.approx(values[~own.lost].mean()))


def test_the_rows_give_the_points_means_with_lost_pictures(lossy):
    assert 0 < lossy.points[0].loss_rate < 1
    assert_rows_give_the_points(lossy)
    assert set(lossy.to_pandas(items=True).source) == set(NAMES)


def test_the_rows_give_the_means_of_payloads_under_a_stopping_rule():
    result = semlink.sweep(
        fields={"payload_bits": 100, "channel": "rayleigh"},
        series=[{}, {"code": "none", "modulation": "qpsk", "max_retransmissions": 0}],
        grid={"snr_db": [-5, 30]},
        frames=300,
        stop={"errors": 20},
        seed=1,
    )
    assert len({point.frames for point in result.points}) > 1
    assert_rows_give_the_points(result)


def test_each_kept_pair_of_files_has_its_rows_psnr(lossy, odd, tmp_path):
    lossy.save(tmp_path)
    table, saved = lossy.to_pandas(items=True), pandas.read_csv(tmp_path / "items.csv")
    pandas.testing.assert_frame_equal(
        table.drop(columns="source"), saved.drop(columns="source"), check_dtype=False
    )
    assert '\'=1+1, "猫" [*]\\n.png' in set(saved.source)
    for point in pandas.read_csv(tmp_path / "kept" / "folders.csv").itertuples():
        own, folders = table[table.snr_db == point.snr_db], (point.sent, point.received)
        for name in folders:
            assert sorted(path.name for path in (tmp_path / "kept" / name).iterdir()) == list(own.file)
        for row in own.itertuples():
            sent, received = (np.asarray(Image.open(tmp_path / "kept" / one / row.file)) for one in folders)
            assert np.array_equal(sent, Image.open(odd / row.source))
            assert peak_signal_noise_ratio(sent, received) == pytest.approx(row.psnr_db)
            assert row.lost == (received == 128).all()
    assert (tmp_path / "examples.pdf").read_bytes().startswith(b"%PDF")
    first = contents(tmp_path)
    lossy.save(tmp_path)
    assert contents(tmp_path / "earlier-1") == contents(tmp_path) == first


def test_points_that_scored_other_sources_have_their_own_and_a_class_has_no_folder(pets):
    series = [JPEG | {"max_side": 32}, JPEG, JPEG | {"max_side": 32, "snr_db": 20}, {"scheme": "label"}]
    result = semlink.sweep(dataset=pets, series=series, frames=2, seed=1, keep="received")
    files = dict(result._items.files(result.trial))
    listing = pandas.read_csv(io.BytesIO(files.pop("kept/folders.csv")))
    assert list(listing.sent) == ["sent", "sent-2", "sent"]
    sizes = {path.split("/")[1]: Image.open(io.BytesIO(file)).size for path, file in files.items()}
    assert (sizes["sent"], sizes["sent-2"], len(sizes)) == ((32, 32), (64, 64), 5)
    figure = result.examples()
    assert len(figure.axes) == 2 * 4 * 2 and texts(figure).count("at 32×32") == 2 * 2


def test_arrays_are_kept_as_their_own_files_and_have_no_examples(tmp_path):
    np.save(tmp_path / "waves.npy", waves := np.random.default_rng(0).standard_normal((3, 40)))
    result = semlink.sweep(dataset=tmp_path / "waves.npy", seed=1, keep="received")
    result.save(out := tmp_path / "out")
    for row in result.to_pandas(items=True).itertuples():
        sent, received = (np.load(out / "kept" / folder / row.file) for folder in ("sent", "000-default"))
        assert np.array_equal(sent, waves[int(row.source[6:11])])
        assert np.sum((sent - received) ** 2) / np.sum(sent**2) == pytest.approx(row.nmse)
    with pytest.raises(InvalidInputError, match="of the kind array has none to show"):
        result.examples()


def test_without_keep_nothing_is_encoded_and_the_result_says_what_to_do(pets, monkeypatch):
    monkeypatch.setattr(images, "to_png", None)
    result = semlink.sweep(dataset=pets / "Cat", fields=JPEG, frames=2)
    assert not any("stl10" in note for note in result.notes)
    with pytest.raises(InvalidInputError, match='run it again with keep="received"'):
        result.examples()
    with pytest.raises(InvalidInputError, match="keep needs a data set"):
        semlink.sweep(fields=BSC, keep="received")
    path = result._items.store.path
    assert path.exists()
    del result
    gc.collect()
    assert not path.parent.exists()


def test_only_a_task_that_is_wanted_has_a_note_on_its_classes(pets):
    def notes(**fields):
        return " ".join(plan.make_plan(TrialSpec(fields=fields), read_folder(pets / "Cat")).outline.notes)

    assert "stl10" in notes(scheme="separate", task="stl10") and "stl10" in notes(scheme="semantic")
    assert "stl10" not in notes(scheme="separate")


def test_progress_moves_before_the_first_block_has_ended(monkeypatch):
    shown = []
    monkeypatch.setattr("tqdm.tqdm.update", lambda bar, step: shown.append(bar.n + step))
    trial = plan.make_plan(TrialSpec(fields=BSC, grid={"crossover": [0.1, 0.2, 0.3]}, frames=128), None)
    sweeping.run_locally(trial, trial.outline.empty_tally(), "")
    assert shown == [128, 256, 384, 384]


def test_tx_counts_what_it_has_sent_of_a_block_that_has_not_ended(tmp_path, monkeypatch):
    worker, seen = Worker(Settings(state_dir=tmp_path), LocalRoute()), []
    trial_id = worker.submit(TrialSpec(fields=BSC, frames=20))
    monkeypatch.setattr(ItemStore, "add", lambda *_: seen.append(worker.report(trial_id).progress))
    with worker.running(LinkMetrics(CollectorRegistry())):
        until(lambda: worker.report(trial_id).state == "done")
    assert [(one.done, one.pending) for one in (*seen, worker.report(trial_id).progress)] == [
        (0, 20),
        (20, 0),
    ]


def test_going_on_from_an_earlier_tally_in_other_blocks_doubles_nothing(lossy, odd, tmp_path, monkeypatch):
    trial = plan.make_plan(TrialSpec(**LOSSY), read_folder(odd))
    tally, store, saves = trial.outline.empty_tally(), ItemStore(tmp_path / "items.sqlite"), []
    with threads(trial, 2) as workers:
        run_plan(trial, tally, workers, lambda: saves.append(tally.to_bytes()), store)
        monkeypatch.setattr(plan, "KEEPING_BLOCK_POINTS", 1)
        resumed = tally.from_bytes(saves[0])
        run_plan(replace(trial, block_items=8), resumed, workers, items=store)
    items = LocalItems(store)
    assert resumed.to_bytes() == saves[-1]
    assert rows.to_pandas(lossy.trial, items.rows(lossy.trial)).equals(lossy.to_pandas(items=True))
    assert list(items.files(lossy.trial)) == list(lossy._items.files(lossy.trial))
    with closing(sqlite3.connect(store.path, isolation_level=None)) as db:
        db.execute("UPDATE batches SET columns = substr(columns, 1, 50) WHERE point = 1")
        with pytest.raises(ConflictError, match="damaged"):
            list(items.rows(lossy.trial))
        db.execute("DELETE FROM batches WHERE point = 1 AND start = 0")
        with pytest.raises(ConflictError, match="no row for each transmission"):
            items.rows(lossy.trial)


def test_past_the_limit_a_trial_that_keeps_files_fails_and_another_drops_its_rows(lossy, odd, tmp_path):
    def ended(limit, start):
        worker = Worker(Settings(state_dir=tmp_path, data_dir=odd.parent, max_kept_bytes=limit), LocalRoute())
        trial_id = start(worker)
        with worker.running(LinkMetrics(CollectorRegistry())):
            until(lambda: worker.report(trial_id).state in ("done", "failed"))
        return worker.report(trial_id), LocalItems(worker.store.items(trial_id))

    failed, _ = ended(120_000, lambda worker: worker.submit(TrialSpec(dataset="odd", **LOSSY)))
    assert failed.state == "failed" and failed.progress.done and "SEMLINK_MAX_KEPT_BYTES" in failed.detail
    assert sum(path.stat().st_size for path in (tmp_path / "items").iterdir()) <= 120_000
    plain, items = ended(80_000, lambda worker: worker.submit(TrialSpec(fields=BSC, frames=5)))
    assert plain.state == "done"
    with pytest.raises(ConflictError, match="SEMLINK_MAX_KEPT_BYTES"):
        items.rows(plain)
    resumed, items = ended(1 << 30, lambda worker: worker.resume(failed.id) or failed.id)
    assert list(items.files(resumed)) == list(lossy._items.files(lossy.trial))


@pytest.mark.slow
def test_a_stack_that_is_killed_gives_what_this_process_gives(new_stack, odd, tmp_path, frechet):
    keys = LOSSY | {"fields": JPEG | {"metrics": "frechet"}, "frames": 96}
    (here := semlink.sweep(dataset=odd, **keys)).save(tmp_path / "here")
    (plugins := tmp_path / "plugins").mkdir()
    shutil.copy(EXAMPLES / "frechet.py", plugins)
    with new_stack(data_dir=odd.parent, plugins_dir=plugins) as stack, semlink.Client(stack.url) as client:
        trial = remote.start(client, TrialSpec(dataset="odd", **keys))
        path = f"/trials/{trial.id}"
        assert until(lambda: client.request("GET", path).json()["progress"]["done"]) < 150
        with stack.processes["tx"] as tx:
            tx.kill()
        stack.start("tx")
        stack.wait_ready()
        there = semlink.SweepResult(remote.follow(client, trial), remote.RemoteItems(stack.url))
        there.save(tmp_path / "there")
        assert there.points == here.points and "frechet" in there.points[0].metrics
        assert contents(tmp_path / "there") == (files := contents(tmp_path / "here"))
        assert there.to_pandas(items=True).equals(here.to_pandas(items=True))
        assert texts(there.examples("b/x", x=20)) == texts(here.examples("b/x", x=20))
        assert client.request("GET", f"{path}/items.csv").content == files.pop("items.csv")
        with tarfile.open(fileobj=io.BytesIO(client.request("GET", f"{path}/kept.tar").content)) as archive:
            assert {member.name: archive.extractfile(member).read() for member in archive} == files
        query = "source=a/x.png&source=b/x&crop=1,2,8,8&crop=&x=20&metric=fer"
        assert (
            Image.open(io.BytesIO(client.request("GET", f"{path}/examples.png?{query}").content)).width > 900
        )
        with pytest.raises(InvalidInputError, match="four whole numbers"):
            client.request("GET", f"{path}/examples.pdf?crop=1,2")
        client.request("DELETE", path)
        assert not list((stack.folder / "state" / "items").iterdir())
        with pytest.raises(NotFoundError):
            there.to_pandas(items=True)
        uploaded = semlink.sweep(dataset=odd / "a", url=stack.url, **LOSSY)
        assert_rows_give_the_points(uploaded)


def test_the_command_keeps_what_arrived(pets, tmp_path):
    flags = [
        "sweep",
        f"--dataset={pets}",
        "--scheme=separate",
        "--codec=jpeg",
        "--frames=2",
        "--keep=received",
    ]
    assert "--keep needs --out" in str(CliRunner().invoke(make_app(), flags).exception)
    CliRunner().invoke(make_app(), [*flags, f"--out={tmp_path}"], catch_exceptions=False)
    assert len(contents(tmp_path)) == 2 + 2 * 2 and (tmp_path / "examples.pdf").exists()


def test_the_examples_show_the_chosen_pictures_crop_and_scores(lossy, odd):
    figure = lossy.examples([NAMES[4], "b/x"], x=20.0, crop=[(3, 5, 10, 12), None], metrics="psnr_db")
    table = lossy.to_pandas(items=True).query("snr_db == 20").drop_duplicates("source").set_index("source")
    scores = [f"{table.psnr_db[name]:.2f}" for name in (NAMES[4], "b/x.png")]
    assert texts(figure)[:6] == ["Original", "Received", '=1+1, "猫" [*]\\n', scores[0], "b/x", scores[1]]
    zoom = np.asarray(figure.axes[1].images[0].get_array())
    step = len(zoom) // 12
    assert np.array_equal(zoom[::step, ::step], np.asarray(Image.open(odd / NAMES[4]))[5:17, 3:13])
    assert figure.axes[0].patches[0].get_bbox().bounds == (3, 5, 10, 12)
    lossy.examples(NAMES, x=-2).savefig(io.BytesIO(), format="pdf")


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"sources": "damaged"}, "no source called damaged"),
        ({"x": 7}, "x must be one of -2, 20"),
        ({"curves": "mine"}, "curves must be among"),
        ({"metrics": "lpips"}, "metrics must be among psnr_db"),
        ({"crop": (40, 40, 9, 9)}, "must be left, top, width and height within"),
        ({"crop": (0, 0, 0.5)}, "four whole numbers"),
        ({"crop": [None, None]}, "one for each of the 3"),
    ],
)
def test_a_wrong_choice_of_examples_is_named(lossy, asked, message):
    with pytest.raises(InvalidInputError, match=message):
        lossy.examples(**asked)


@given(st.integers(1, 150), st.integers(1, 150), st.floats(0, 0.999), st.floats(0, 0.999))
def test_the_crop_lies_within_the_picture_and_holds_what_differs(width, height, across, down):
    sent, x, y = np.zeros((height, width, 3), np.uint8), int(across * width), int(down * height)
    arrived, lost = sent.copy(), np.random.default_rng(0).integers(0, 256, sent.shape, np.uint8)
    arrived[y, x] = 9
    cells = [Received(png_base64=images.to_png(one), lost=one is lost, metrics={}) for one in (arrived, lost)]
    crop = example_figure.choose_crop(
        Example(source="", item=0, png_base64=images.to_png(sent), received=cells)
    )
    assert 0 <= crop.left <= x < crop.left + crop.width <= width
    assert 0 <= crop.top <= y < crop.top + crop.height <= height


@given(st.lists(st.tuples(st.text(max_size=300), st.binary(max_size=1100)), max_size=4))
def test_any_name_becomes_one_file_and_survives_the_archive(named):
    files = [(f"kept/0-{rows.safe_name(name)}.png", content) for name, content in named]
    assert all(path.count("/") == 1 and len(path.encode()) < 240 and path.isprintable() for path, _ in files)
    assert list(kept.from_tar(io.BytesIO(b"".join(kept.to_tar(files))))) == files
