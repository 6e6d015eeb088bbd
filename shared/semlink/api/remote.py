"""Trials on a running stack."""

import tempfile
import time
import zipfile
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from semlink.client import Client
from semlink.errors import PeerError, UnavailableError
from semlink.sources.datasets import Dataset, printable
from semlink.sources.kind import read_start
from semlink.trials import kept
from semlink.trials.examples import Choice, Examples
from semlink.trials.record import FINAL_STATES, Trial
from semlink.trials.rows import Rows
from semlink.trials.spec import TrialSpec

POLL_S = 0.25


def upload(client: Client, dataset: Dataset, title: str = "sources") -> str:
    """Its name on the stack."""
    with tempfile.TemporaryFile() as file:
        with zipfile.ZipFile(file, "w") as archive:
            files_of_many = {}
            for entry in dataset.entries:
                # tx would split and rename a sentence's own .txt file, so it gets the file that holds them all.
                if dataset.kind.holds_many(entry.name, False):
                    files_of_many[entry.path] = entry.folder
                else:
                    archive.writestr(entry.name, entry.content())
            for path, folder in files_of_many.items():
                name = PurePosixPath(folder, printable(Path(path).name))
                archive.writestr(str(name), read_start(path, "data set's file"))
        file.seek(0)
        form, files = {"title": title, "kind": dataset.kind.name}, {"files": ("sources.zip", file)}
        return client.request("POST", "/datasets", data=form, files=files).json()["name"]


def start(client: Client, spec: TrialSpec) -> Trial:
    return Trial.model_validate_json(client.request("POST", "/trials", json=spec.model_dump()).content)


def watch(client: Client, trial: Trial, baseline: str | None = None) -> Iterator[Trial]:
    """The trial, again and again until it has ended. It outlives a restart of tx, and so does this wait."""
    query = {"baseline": baseline} if baseline else {}
    while True:
        asked = time.monotonic()
        try:
            trial = Trial.model_validate_json(
                client.request("GET", f"/trials/{trial.id}", params=query).content
            )
        except (PeerError, UnavailableError) as error:
            trial = trial.model_copy(update={"state": "waiting", "detail": str(error)})
        yield trial
        if trial.state in FINAL_STATES:
            return
        time.sleep(min(POLL_S + 10 * (time.monotonic() - asked), 5))  # a large trial is dear to report


def follow(client: Client, trial: Trial, baseline: str | None = None) -> Trial:
    """The trial once it has ended."""
    return deque(watch(client, trial, baseline), maxlen=1)[0]


@dataclass(frozen=True)
class RemoteItems:
    """A trial's transmissions, which stay on the stack until they are asked for."""

    url: str

    def rows(self, trial: Trial) -> Iterator[Rows]:
        with self._downloaded(trial, "items.jsonl") as file:
            yield from map(Rows.from_line, file)

    def files(self, trial: Trial) -> Iterator[kept.File]:
        with self._downloaded(trial, "kept.tar") as file:
            yield from kept.from_tar(file)

    def examples(self, trial: Trial, choice: Choice) -> Examples:
        query = {
            "source": choice.sources,
            "curve": choice.curves,
            "x": [] if choice.x is None else [choice.x],
        }
        with Client(self.url) as client:
            answer = client.request("GET", f"/trials/{trial.id}/examples", params=query)
        return Examples.model_validate_json(answer.content)

    @contextmanager
    def _downloaded(self, trial: Trial, name: str) -> Iterator[IO[bytes]]:
        with tempfile.TemporaryFile() as file:
            with Client(self.url) as client:
                client.download(f"/trials/{trial.id}/{name}", file)
            file.seek(0)
            yield file
