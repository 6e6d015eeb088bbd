"""Stored state that is old, damaged or gone."""

import io
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from semlink.api import remote
from semlink.client import Client
from semlink.errors import ConflictError, InvalidInputError, UnavailableError
from semlink.trials.record import Trial
from semlink.trials.results import summarise
from semlink.trials.spec import TrialSpec
from semlink.trials.tally import DamagedTallyError, Tally
from semlink_tx.trials.store import SCHEMA_VERSION, Store

STORED = Path(__file__).parents[1] / "services" / "stored-v1"
FORMAT_2 = Path(__file__).parent / "stored-0.2.1"
"""Written by that release. Never regenerate it: it stands for users' files."""
SMALL = TrialSpec(fields={"payload_bits": 8, "channel": "bsc"}, frames=20, seed=1)


def sql(folder, statement, *values):
    with closing(sqlite3.connect(folder / "trials.sqlite")) as db, db:
        return db.execute(statement, values).fetchall()


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    store = Store(shutil.copytree(STORED / "state", tmp_path_factory.mktemp("saved") / "state"))
    return store.load(store.newest(1, 0)[0].id)[2].to_bytes()


@pytest.mark.parametrize("name", ["state", "state-pictures"])
def test_a_database_of_format_1_keeps_every_sum_under_its_name(tmp_path, name):
    folder = shutil.copytree(STORED / name, tmp_path / "state")
    ((trial_id, old),) = sql(folder, "SELECT id, tally FROM tallies")
    Store(folder)
    _, outline, tally = Store(folder).load(trial_id)
    assert sql(folder, "PRAGMA user_version") == [(SCHEMA_VERSION,)]
    sums = np.stack([metric.sums for metric in tally.metrics.values()], axis=1)
    assert np.array_equal(sums, np.load(io.BytesIO(old))["sums"])
    released = Trial.model_validate_json((STORED / f"trial{name[5:]}.json").read_bytes()).results
    results = summarise(outline, tally)
    for before, now in zip(
        released.points + released.differences, results.points + results.differences, strict=True
    ):
        assert {n: found.mean for n, found in now.metrics.items()} == pytest.approx(
            {n: found.mean for n, found in before.metrics.items()}
        )
        assert all(found.low <= found.mean <= found.high for found in now.metrics.values())


def test_a_database_of_format_2_opens_whole(tmp_path):
    released = Trial.model_validate_json((FORMAT_2 / "trial.json").read_bytes())
    folder = shutil.copytree(FORMAT_2, tmp_path / "state")
    ((old,),) = sql(folder, "SELECT tally FROM tallies WHERE id = ?", released.id)
    store = Store(folder)
    trial, outline, tally = store.load(released.id)
    assert sql(folder, "PRAGMA user_version") == [(SCHEMA_VERSION,)]
    assert (trial.state, trial.spec, trial.provenance) == ("done", released.spec, released.provenance)
    assert np.array_equal(
        [metric.sums for metric in tally.metrics.values()], np.load(io.BytesIO(old))["sums"]
    )
    results, added = summarise(outline, tally), {"metrics", "loss_rate"}
    for before, now in zip(
        released.results.points + released.results.differences,
        results.points + results.differences,
        strict=True,
    ):
        assert now.model_dump(exclude=added) == before.model_dump(exclude=added)
        assert {n: found.mean for n, found in now.metrics.items()} == pytest.approx(
            {n: found.mean for n, found in before.metrics.items()}
        )
    lossy, clean = results.points[:2]
    assert (lossy.loss_rate, lossy.metrics["psnr_db"].arrived, lossy.max_loss_rate) == (None, None, None)
    assert (clean.loss_rate, clean.metrics["psnr_db"].arrived) == (0, clean.metrics["psnr_db"].mean)
    assert [pair.metrics["psnr_db"].high == 0 for pair in results.differences] == [True, True, False, False]
    (queued,) = store.active()
    assert store.load(queued)[0].name == "queued"


@pytest.mark.parametrize("stored", [STORED / "state", FORMAT_2])
def test_a_damaged_tally_of_an_earlier_format_stays_as_it_is(tmp_path, stored):
    folder = shutil.copytree(stored, tmp_path / "state")
    sql(folder, "UPDATE tallies SET tally = substr(tally, 1, 500)")
    ((trial_id, cut),) = sql(folder, "SELECT id, tally FROM tallies WHERE tally IS NOT NULL")
    assert "damaged" in Store(folder).load(trial_id)[0].detail
    assert sql(folder, "SELECT tally FROM tallies WHERE id = ?", trial_id) == [(cut,)]


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255), st.booleans())
def test_damage_anywhere_in_a_tally_is_found_or_changes_nothing(saved, place, flip, cut):
    at = int(place * len(saved))
    damaged = saved[:at] + (b"" if cut else bytes([saved[at] ^ flip]) + saved[at + 1 :])
    try:
        assert Tally.from_bytes(damaged).to_bytes() == saved
    except DamagedTallyError as error:
        assert "damaged" in str(error)


@pytest.mark.slow
def test_tx_outlives_damage_to_its_state(new_stack, tmp_path, cat_png):
    (state := tmp_path / "state").mkdir()
    (state / "trials.sqlite").write_bytes(rubbish := b"not a database" * 500)
    with new_stack(state_dir=state) as stack, Client(stack.url) as client:

        def get(path):
            return client.request("GET", path).json()

        def upload(**form):
            return client.request(
                "POST", "/datasets", data=form, files={"files": ("cats/a.png", cat_png)}
            ).json()

        assert client.transmit(text="hi", channel="ideal").payload.ok
        with pytest.raises(
            UnavailableError, match=r"trials.sqlite .* is damaged; restore it .* or move it away"
        ):
            remote.start(client, SMALL)
        assert (state / "trials.sqlite").rename(tmp_path / "kept").read_bytes() == rubbish
        first, second = (remote.follow(client, remote.start(client, SMALL)) for _ in range(2))

        sql(state, "UPDATE tallies SET tally = x'504b0304' WHERE id = ?", first.id)
        damaged = get(path := f"/trials/{first.id}")
        assert (damaged["state"], "resume it" in damaged["detail"]) == ("failed", True)
        with pytest.raises(ConflictError, match="resume it"):
            get(f"{path}/points.csv")
        client.request("POST", f"{path}/resume")
        assert remote.follow(client, first) == first
        assert (state / f"damaged-{first.id}.npz").read_bytes() == b"PK\x03\x04"

        sql(state, "UPDATE trials SET summary = '{' WHERE id = ?", second.id)
        assert [trial["state"] for trial in get("/trials")] == ["failed", "done"]
        with pytest.raises(ConflictError, match="delete this trial"):
            get(f"/trials/{second.id}")
        client.request("DELETE", f"/trials/{second.id}")

        name = upload()["name"]
        (state / "datasets" / name / "index.json").write_text("{")
        assert get("/datasets")[-1]["title"].endswith("(damaged)")
        with pytest.raises(InvalidInputError, match="damaged; upload it again"):
            remote.start(client, TrialSpec(dataset=name))
        assert upload(title="<Cats>")["name"] == name
        assert get("/datasets")[-1]["title"] == "<Cats>"

        state.rename(tmp_path / "moved")
        time.sleep(1.5)  # the worker looks for trials meanwhile
        for call in (lambda: get("/trials"), lambda: remote.start(client, SMALL), upload):
            with pytest.raises(UnavailableError, match="has been removed; put it back, or restart tx"):
                call()
        assert client.transmit(text="hi", channel="ideal").payload.ok
        (tmp_path / "moved").rename(state)
        assert remote.follow(client, remote.start(client, SMALL)).results == first.results
