"""Which process runs which trial, when several stacks share one state folder."""

import fcntl
from pathlib import Path


class Claims:
    """A claim is a lock on one byte of a file, so the system lifts it when its process ends, however it ends."""

    def __init__(self, folder: Path) -> None:
        self._file = (folder / "trials.lock").open("ab")
        self._held: set[str] = set()

    def take(self, trial_id: str) -> bool:
        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, int(trial_id, 16))
        except (BlockingIOError, PermissionError):
            return False
        self._held.add(trial_id)
        return True

    def keep_only(self, trial_ids: set[str]) -> None:
        for trial_id in self._held - trial_ids:
            fcntl.lockf(self._file, fcntl.LOCK_UN, 1, int(trial_id, 16))
        self._held &= trial_ids
