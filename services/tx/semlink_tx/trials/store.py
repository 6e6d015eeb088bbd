"""Trials in SQLite. Every change is one transaction, so a crash leaves each trial at the end of some block."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from semlink.errors import ConflictError, InvalidInputError, NotFoundError, UnavailableError
from semlink.trials.record import State, TrialSummary
from semlink.trials.results import Layout, Progress
from semlink.trials.tally import Tally

SCHEMA_VERSION = 1
"""It covers the tables, and the layout of a tally."""
SCHEMA = (
    """CREATE TABLE trials (
        number INTEGER PRIMARY KEY, id TEXT UNIQUE NOT NULL, state TEXT NOT NULL, detail TEXT,
        done INTEGER NOT NULL, total INTEGER NOT NULL, dataset TEXT, summary TEXT NOT NULL)""",
    """CREATE TABLE tallies (
        id TEXT PRIMARY KEY REFERENCES trials (id) ON DELETE CASCADE, layout TEXT NOT NULL, tally BLOB)""",
    f"PRAGMA user_version = {SCHEMA_VERSION}",
)
ACTIVE = "state IN ('queued', 'running')"
SUMMARY = "SELECT summary, state, detail, done, total FROM trials"
MAX_ACTIVE = 32


class Store:
    def __init__(self, folder: Path) -> None:
        self.path = folder / "trials.sqlite"
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UnavailableError(f"SEMLINK_STATE_DIR {folder} cannot be made: {error.strerror}") from error
        with self._transaction(write=True) as db:
            (version,) = db.execute("PRAGMA user_version").fetchone()
            if version > SCHEMA_VERSION:
                raise ConflictError(
                    f"{self.path} comes from a newer semlink (schema {version}, and this one reads "
                    f"{SCHEMA_VERSION}); upgrade, or set another SEMLINK_STATE_DIR"
                )
            for statement in SCHEMA if version == 0 else ():
                db.execute(statement)

    @contextmanager
    def _transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            with closing(sqlite3.connect(self.path, timeout=10, isolation_level=None)) as db:
                db.execute("PRAGMA foreign_keys = ON")
                db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield db
                db.execute("COMMIT")
        except sqlite3.DatabaseError as error:
            raise UnavailableError(
                f"{self.path.name} in SEMLINK_STATE_DIR cannot be used: {error}"
            ) from error

    def add(self, trial: TrialSummary, layout: Layout) -> None:
        with self._transaction(write=True) as db:
            _require_room(db)
            db.execute(
                "INSERT INTO trials VALUES (NULL, ?, 'queued', NULL, 0, ?, ?, ?)",
                (trial.id, trial.progress.total, trial.spec.dataset, trial.model_dump_json()),
            )
            db.execute("INSERT INTO tallies VALUES (?, ?, NULL)", (trial.id, layout.model_dump_json()))

    def newest(self, limit: int, offset: int) -> list[TrialSummary]:
        with self._transaction() as db:
            rows = db.execute(f"{SUMMARY} ORDER BY number DESC LIMIT ? OFFSET ?", (limit, offset)).fetchall()
        return [_summary(*row) for row in rows]

    def load(self, trial_id: str) -> tuple[TrialSummary, Layout, Tally]:
        with self._transaction() as db:
            _require_state(db, trial_id)
            row = db.execute(f"{SUMMARY} WHERE id = ?", (trial_id,)).fetchone()
            outline, saved = db.execute(
                "SELECT layout, tally FROM tallies WHERE id = ?", (trial_id,)
            ).fetchone()
        layout = Layout.model_validate_json(outline)
        return _summary(*row), layout, Tally.from_bytes(saved) if saved else layout.empty_tally()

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
        with self._transaction(write=True) as db:
            if (state := _require_state(db, trial_id)) == "done":
                raise ConflictError("this trial is done, so there is nothing to resume")
            if state in ("cancelled", "failed"):
                _require_room(db)
                db.execute("UPDATE trials SET state = 'queued', detail = NULL WHERE id = ?", (trial_id,))

    def remove(self, trial_id: str) -> None:
        with self._transaction(write=True) as db:
            _require_state(db, trial_id)
            db.execute("DELETE FROM trials WHERE id = ?", (trial_id,))


def _require_state(db: sqlite3.Connection, trial_id: str) -> str:
    if (row := db.execute("SELECT state FROM trials WHERE id = ?", (trial_id,)).fetchone()) is None:
        raise NotFoundError("there is no such trial")
    return row[0]


def _require_room(db: sqlite3.Connection) -> None:
    if db.execute(f"SELECT count(*) FROM trials WHERE {ACTIVE}").fetchone()[0] >= MAX_ACTIVE:
        raise InvalidInputError(f"{MAX_ACTIVE} trials are queued, which is the limit; wait, or cancel one")


def _summary(summary: str, state: State, detail: str | None, done: int, total: int) -> TrialSummary:
    now = {"state": state, "detail": detail, "progress": Progress(done=done, total=total)}
    return TrialSummary.model_validate_json(summary).model_copy(update=now)
