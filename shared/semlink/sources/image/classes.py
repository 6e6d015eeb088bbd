"""Which of a task's classes a data set's folder is named after."""

import re
from functools import cache
from pathlib import Path


def match_classes(folders: list[str], classes: list[str]) -> dict[str, str | None]:
    """For each folder, the class that it or its nearest ancestor is named after, in words or by WordNet id."""
    known = {_plain(name): name for name in classes} | {name: name for name in classes}

    def match(folder: str) -> str | None:
        parts = reversed(folder.split("/"))
        spellings = (name for part in parts for name in (part, _plain(part), _imagenet_class(part)))
        return next((known[name] for name in spellings if name in known), None)

    return {folder: match(folder) for folder in folders}


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", name).strip().casefold()


def _imagenet_class(folder: str) -> str | None:
    """The class of a folder named like n01440764, or like n01440764_tench."""
    wordnet_id = re.match(r"n\d{8}(?!\d)", folder)
    return _imagenet_classes().get(wordnet_id[0]) if wordnet_id else None


@cache
def _imagenet_classes() -> dict[str, str]:
    _, *lines = Path(__file__).with_name("imagenet_folders.txt").read_text("utf-8").splitlines()
    return dict(line.split(" ", 1) for line in lines)
