"""Which process runs which trial, when several stacks share one state folder."""

from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from semlink.errors import UnavailableError
from semlink_tx.trials.store import require_state_folder


class Claims:
    """A claim is a lock on a file, so the system lifts it when its process ends, however it ends."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / "claims"
        self._held: dict[str, BaseFileLock] = {}

    def take(self, trial_id: str) -> bool:
        if trial_id not in self._held:
            require_state_folder(self._folder.parent)
            lock = FileLock(self._folder / f"{trial_id}.lock", thread_local=False)
            try:
                lock.acquire(blocking=False)
            except Timeout:
                return False
            except OSError as error:
                raise UnavailableError(f"SEMLINK_STATE_DIR cannot be written: {error.strerror}") from error
            self._held[trial_id] = lock
        return True

    def keep_only(self, trial_ids: set[str]) -> None:
        for trial_id in self._held.keys() - trial_ids:
            lock = self._held.pop(trial_id)
            with suppress(OSError):  # Windows keeps an open file, and there filelock removes it on release
                Path(lock.lock_file).unlink()
            lock.release()
