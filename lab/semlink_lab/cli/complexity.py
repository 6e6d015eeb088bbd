"""`semlink models complexity`."""

import re
from typing import Annotated, Any

import typer

from semlink.core.config import plain
from semlink.errors import InvalidInputError
from semlink.escapes import escape_lines
from semlink_lab.cli.fields import with_inputs, with_transmit_fields

KODAK_SIZE = "768x512"


@with_transmit_fields
@with_inputs
def complexity(
    models: Annotated[
        list[str] | None,
        typer.Argument(
            help="Models of scheme=jscc.", show_default="all, unless --scheme or --model is given"
        ),
    ] = None,
    size: Annotated[
        str | None,
        typer.Option(
            help="Send a sample photo of this WIDTHxHEIGHT.", show_default=f"{KODAK_SIZE}, with no source"
        ),
    ] = None,
    repeats: Annotated[int, typer.Option(help="Each time is the median of so many transmissions.")] = 5,
    latex: Annotated[bool, typer.Option("--latex", help="Print a table for one column of a paper.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print every figure in full.")] = False,
    **fields: Any,
) -> None:
    """Count the parameters and multiply-adds of learned models or any scheme, and time its encoding and decoding."""
    from semlink.models.bundles import bundle_folders
    from semlink.schemes.base.scheme import SCHEMES
    from semlink.trials.complexity import measure_complexity

    given = {name: value for name, value in fields.items() if value is not None}
    if size and "image" in given:
        raise InvalidInputError("give --image or --size, not both; --max-side scales a picture down")
    scheme = plain(given.setdefault("scheme", "jscc"))
    kinds = {each.source_kind for each in SCHEMES.all().values() if plain(each.name) == scheme}
    if size or ("image" in kinds and "image" not in given):
        given["image"] = _sample_photo(size or KODAK_SIZE)
    names = [*(models or ()), *([given["model"]] if "model" in given else ())]
    if not names and scheme != "jscc":
        methods = {given["scheme"]: given}
    else:
        methods = {name: given | {"model": name} for name in names or sorted(bundle_folders())}
    found = measure_complexity(methods, repeats)
    print(escape_lines(found.model_dump_json(indent=1)) if as_json else found.to_latex() if latex else found)


def _sample_photo(size: str) -> bytes:
    """As a PNG file."""
    import numpy as np
    import skimage.data
    from PIL import Image

    from semlink.sources.image import images
    from semlink.sources.image.fields import MAX_PICTURE_SIDE

    found = re.fullmatch(r"(\d{1,5})[x×](\d{1,5})", size.strip().lower())
    width, height = map(int, found.groups()) if found else (0, 0)
    if min(width, height) < 1 or max(width, height) > MAX_PICTURE_SIDE:
        raise InvalidInputError(
            f"--size must be like {KODAK_SIZE}, with sides from 1 to {MAX_PICTURE_SIDE:,}, not {size}"
        )
    return images.to_png(np.asarray(Image.fromarray(skimage.data.chelsea()).resize((width, height))))
