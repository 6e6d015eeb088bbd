"""The job that runs before the services: it fetches the weights, and compiles the kernels once for all of them."""

import os
import shutil
import sys
from pathlib import Path

from semlink.core.settings import Settings
from semlink.errors import InvalidInputError, SemlinkError
from semlink.models.checkpoints import Checkpoint, download, in_groups


def compile_kernels(folder: Path) -> None:
    """Fill the folder of this version's kernels, and remove those of other versions beside it."""
    for other in set(folder.parent.iterdir()) - {folder}:
        shutil.rmtree(other)
    if (compiled := folder / "compiled").exists():
        return
    print("compiling the kernels, which takes a minute or two")
    folder.mkdir(exist_ok=True)
    from semlink.session.warmup import warm_schemes  # numba looks for its folder on import

    warm_schemes(receiving=False)
    warm_schemes(receiving=True)
    compiled.touch()


def wanted() -> list[Checkpoint]:
    """SEMLINK_PULL names further groups of models, as in `text,speech`."""
    try:
        return in_groups(os.environ.get("SEMLINK_PULL", "").lower().replace(",", " ").split())
    except InvalidInputError as error:
        raise InvalidInputError(f"SEMLINK_PULL is wrong: {error}") from error


def main() -> None:
    for checkpoint in wanted():
        print(f"{checkpoint.repo}: {download(checkpoint, Settings().models_dir)}")
    compile_kernels(Path(os.environ["NUMBA_CACHE_DIR"]).resolve())


if __name__ == "__main__":
    try:
        main()
    except SemlinkError as error:
        sys.exit(f"semlink: {error}")
