"""Trials in SQLite. Every change is one transaction, so a crash leaves each trial at the end of some block."""

import logging
import math
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from semlink.errors import ConflictError, InvalidInputError, NotFoundError, UnavailableError
from semlink.legacy.trials import upgrade_results
from semlink.trials.item_store import ItemStore
from semlink.trials.provenance import Provenance
from semlink.trials.record import State, TrialSummary
from semlink.trials.results import Outline, Progress
from semlink.trials.spec import TrialSpec
from semlink.trials.tally import DamagedTallyError, Tally

SCHEMA_VERSION = 4
"""It covers the tables, and the format of the outlines and tallies in them. Since 4, `items/` lies beside it."""
SCHEMA = (
    """CREATE TABLE trials (
        number INTEGER PRIMARY KEY, id TEXT UNIQUE NOT NULL, state TEXT NOT NULL, detail TEXT,
        done INTEGER NOT NULL, total INTEGER NOT NULL, dataset TEXT, summary TEXT NOT NULL)""",
    """CREATE TABLE tallies (
        id TEXT PRIMARY KEY REFERENCES trials (id) ON DELETE CASCADE, layout TEXT NOT NULL, tally BLOB)""",
)
ACTIVE = "state IN ('queued', 'running')"
SUMMARY = "SELECT id, summary, state, detail, done, total FROM trials"
MAX_ACTIVE = 32
DAMAGED_FILE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
DAMAGED_TALLY = "its stored results are damaged; resume it to measure them again from its seed, or delete it"
DAMAGED_RECORD = "its stored record is damaged; restore trials.sqlite from a backup, or delete this trial"
log = logging.getLogger("semlink")


class NewerSchemaError(UnavailableError):
    """The database was written by a later release."""


class Store:
    """A database that cannot be used stops only trials: each call says why, until the file is mended."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / "trials.sqlite"
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UnavailableError(f"SEMLINK_STATE_DIR {folder} cannot be made: {error.strerror}") from error
        try:
            self.count()
        except NewerSchemaError as error:
            raise ConflictError(str(error)) from error
        except UnavailableError as error:
            log.error("%s", error)

    @contextmanager
    def _transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        require_state_folder(self.path.parent)
        try:
            with closing(sqlite3.connect(self.path, timeout=10, isolation_level=None)) as db:
                db.execute("PRAGMA foreign_keys = ON")
                if _version(db) != SCHEMA_VERSION:
                    _upgrade(db)
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield db
                db.execute("COMMIT")
        except sqlite3.DatabaseError as error:
            name = f"{self.path.name} in SEMLINK_STATE_DIR"
            if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in DAMAGED_FILE:
                raise UnavailableError(
                    f"{name} is damaged; restore it from a backup, or move it away to begin with no trials"
                ) from error
            raise UnavailableError(f"{name} cannot be used: {error}") from error

    def add(self, trial: TrialSummary, outline: Outline) -> None:
        with self._transaction(write=True) as db:
            _require_room(db)
            db.execute(
                "INSERT INTO trials VALUES (NULL, ?, 'queued', NULL, 0, ?, ?, ?)",
                (trial.id, trial.progress.total, trial.spec.dataset, trial.model_dump_json()),
            )
            db.execute("INSERT INTO tallies VALUES (?, ?, NULL)", (trial.id, outline.model_dump_json()))

    def newest(self, limit: int, offset: int) -> list[TrialSummary]:
        with self._transaction() as db:
            rows = db.execute(f"{SUMMARY} ORDER BY number DESC LIMIT ? OFFSET ?", (limit, offset)).fetchall()
        return [_summary(*row) for row in rows]

    def count(self) -> int:
        with self._transaction() as db:
            return db.execute("SELECT count(*) FROM trials").fetchone()[0]

    def load(self, trial_id: str) -> tuple[TrialSummary, Outline, Tally]:
        """A trial whose tally is damaged has failed, and has no points until it is resumed."""
        with self._transaction() as db:
            _require_state(db, trial_id)
            trial = _summary(*db.execute(f"{SUMMARY} WHERE id = ?", (trial_id,)).fetchone())
            outline, saved = _stored_results(db, trial_id)
        if trial.detail == DAMAGED_RECORD:
            raise ConflictError(f"trial {trial_id}: {DAMAGED_RECORD}")
        try:
            return trial, outline, _tally(outline, saved)
        except DamagedTallyError:
            trial.state, trial.detail, trial.progress.done = "failed", DAMAGED_TALLY, 0
        with suppress(UnavailableError), self._transaction(write=True) as db:
            db.execute(
                "UPDATE trials SET state = 'failed', detail = ?, done = 0 "
                "WHERE id = (SELECT id FROM tallies WHERE id = ? AND tally = ?)",
                (DAMAGED_TALLY, trial_id, saved),
            )
        return trial, outline, outline.empty_tally()

    def active(self) -> dict[str, str | None]:
        """The id and data set of each trial that has work left, oldest first."""
        with self._transaction() as db:
            return dict(db.execute(f"SELECT id, dataset FROM trials WHERE {ACTIVE} ORDER BY number"))

    def mark(self, trial_id: str, state: State, detail: str | None = None) -> None:
        """A trial that has ended stays as it is."""
        with self._transaction(write=True) as db:
            db.execute(
                f"UPDATE trials SET state = ?, detail = ? WHERE id = ? AND {ACTIVE}",
                (state, detail, trial_id),
            )

    def save(self, trial_id: str, tally: Tally, progress: Progress) -> None:
        """The last save also marks the trial done. A trial that was cancelled takes no more."""
        state, saved = "done" if all(tally.finished) else "running", tally.to_bytes()
        with self._transaction(write=True) as db:
            update = f"UPDATE trials SET state = ?, done = ?, total = ? WHERE id = ? AND {ACTIVE}"
            if db.execute(update, (state, progress.done, progress.total, trial_id)).rowcount:
                db.execute("UPDATE tallies SET tally = ? WHERE id = ?", (saved, trial_id))

    def requeue(self, trial_id: str) -> None:
        """A damaged tally is moved to a file beside the database, and its trial begins again."""
        damaged = self.load(trial_id)[0].detail == DAMAGED_TALLY
        with self._transaction(write=True) as db:
            if (state := _require_state(db, trial_id)) == "done":
                raise ConflictError("this trial is done, so there is nothing to resume")
            if state in ("cancelled", "failed"):
                _require_room(db)
                db.execute("UPDATE trials SET state = 'queued', detail = NULL WHERE id = ?", (trial_id,))
                if damaged:
                    self.path.with_name(f"damaged-{trial_id}.npz").write_bytes(
                        db.execute(
                            "SELECT CAST(tally AS BLOB) FROM tallies WHERE id = ?", (trial_id,)
                        ).fetchone()[0]
                    )
                    db.execute("UPDATE tallies SET tally = NULL WHERE id = ?", (trial_id,))

    def remove(self, trial_id: str) -> None:
        with self._transaction(write=True) as db:
            _require_state(db, trial_id)
            db.execute("DELETE FROM trials WHERE id = ?", (trial_id,))
        self.items(trial_id).remove()

    def items(self, trial_id: str, max_bytes: float = math.inf) -> ItemStore:
        """The transmissions of a trial that exists. `max_bytes` is for those of all trials together."""
        path, others = self.path.with_name("items") / f"{trial_id}.sqlite", 0
        for other in path.parent.glob("*.sqlite") if max_bytes < math.inf else ():
            with suppress(FileNotFoundError):  # its trial has just been deleted
                others += other.stat().st_size * (other != path)
        return ItemStore(path, max_bytes - others)

    def tidy(self, trial_id: str) -> None:
        """Remove what a trial still wrote after it was deleted."""
        with suppress(UnavailableError, OSError), self._transaction() as db:
            if not db.execute("SELECT 1 FROM trials WHERE id = ?", (trial_id,)).fetchone():
                self.items(trial_id).remove()


def require_state_folder(folder: Path) -> None:
    """It is not made again, as a folder that was only moved or unmounted would then seem empty."""
    if not folder.is_dir():
        raise UnavailableError(
            "the folder SEMLINK_STATE_DIR has been removed; put it back, or restart tx to begin with an empty one"
        )


def _version(db: sqlite3.Connection) -> int:
    return db.execute("PRAGMA user_version").fetchone()[0]


def _upgrade(db: sqlite3.Connection) -> None:
    """Make the tables, or migrate the trials, in one transaction. What cannot be read stays as it is."""
    db.execute("BEGIN IMMEDIATE")
    if (version := _version(db)) > SCHEMA_VERSION:
        raise NewerSchemaError(
            f"trials.sqlite comes from a newer semlink (schema {version}, and this one reads "
            f"{SCHEMA_VERSION}); upgrade, or set another SEMLINK_STATE_DIR"
        )
    for statement in SCHEMA if version == 0 else ():
        db.execute(statement)
    if 0 < version < SCHEMA_VERSION:
        for (trial_id,) in db.execute("SELECT id FROM tallies").fetchall():
            with suppress(ValidationError, DamagedTallyError):
                _migrate(db, trial_id, version)
    db.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
    db.execute("COMMIT")


def _migrate(db: sqlite3.Connection, trial_id: str, version: int) -> None:
    row = db.execute("SELECT layout, tally FROM tallies WHERE id = ?", (trial_id,)).fetchone()
    layout, saved = upgrade_results(version, *row)
    outline = Outline.model_validate_json(layout)
    db.execute("UPDATE tallies SET layout = ? WHERE id = ?", (layout, trial_id))
    _tally(outline, saved)  # raises if it is damaged
    db.execute("UPDATE tallies SET tally = ? WHERE id = ?", (saved, trial_id))


def _stored_results(db: sqlite3.Connection, trial_id: str) -> tuple[Outline, Any]:
    row = db.execute("SELECT layout, tally FROM tallies WHERE id = ?", (trial_id,)).fetchone() or ("", None)
    try:
        return Outline.model_validate_json(row[0]), row[1]
    except ValidationError as error:
        raise ConflictError(f"trial {trial_id}: {DAMAGED_RECORD}") from error


def _tally(outline: Outline, saved: Any) -> Tally:
    if saved is None:
        return outline.empty_tally()
    if len((tally := Tally.from_bytes(saved)).finished) != len(outline.points):
        raise DamagedTallyError("the stored results are another trial's")
    return tally


def _require_state(db: sqlite3.Connection, trial_id: str) -> str:
    if (row := db.execute("SELECT state FROM trials WHERE id = ?", (trial_id,)).fetchone()) is None:
        raise NotFoundError("there is no such trial")
    return row[0]


def _require_room(db: sqlite3.Connection) -> None:
    if db.execute(f"SELECT count(*) FROM trials WHERE {ACTIVE}").fetchone()[0] >= MAX_ACTIVE:
        raise InvalidInputError(f"{MAX_ACTIVE} trials are queued, which is the limit; wait, or cancel one")


def _summary(
    trial_id: str, summary: str, state: State, detail: str | None, done: int, total: int
) -> TrialSummary:
    """A damaged record is listed as failed, so that it can be found and deleted."""
    progress = Progress(done=done, total=total)
    try:
        trial = TrialSummary.model_validate_json(summary)
    except ValidationError:
        return TrialSummary(
            id=trial_id,
            name="",
            created=datetime.fromtimestamp(0, UTC),
            state="failed",
            detail=DAMAGED_RECORD,
            progress=progress,
            spec=TrialSpec(),
            provenance=Provenance(version="", models={}, dataset=None),
        )
    return trial.model_copy(update={"state": state, "detail": detail, "progress": progress})
