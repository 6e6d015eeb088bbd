"""`semlink check`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from semlink.errors import InvalidInputError, SemlinkError
from semlink.escapes import escape_controls
from semlink_lab.cli.fields import with_transmit_fields

WORDS = {True: "holds", False: "BROKEN", None: "not tried"}


@with_transmit_fields
def check(
    file: Annotated[Path, typer.Argument(help="A plug-in.", exists=True, dir_okay=False)],
    dataset: Annotated[
        Path | None,
        typer.Option(help="Send two sources of one size from here, in place of the built-in ones."),
    ] = None,
    **fields: Any,
) -> None:
    """Try the seven rules that make a result true on each scheme in a file, and say which it breaks."""
    from semlink.plugins.fingerprints import source_file
    from semlink.plugins.loading import load_file
    from semlink.schemes.base.scheme import SCHEMES
    from semlink.session.rules import check_rules
    from semlink.sources.datasets import read_folder

    load_file(file)
    schemes = [scheme for scheme in SCHEMES.all().values() if source_file(scheme) == file.resolve()]
    if not schemes:
        raise InvalidInputError(f"{file} registers no scheme; put @semlink.register above its class")
    given, broken = {name: value for name, value in fields.items() if value is not None}, []
    for scheme in schemes:
        print(scheme.name)
        sources = read_folder(dataset, kind=scheme.source_kind) if dataset else None
        for verdict in check_rules(scheme, given, sources):
            detail = f": {escape_controls(verdict.detail)}" if verdict.detail else ""
            print(f"  {verdict.number} {WORDS[verdict.holds]:<10}{verdict.rule}{detail}", flush=True)
            broken += [f"{scheme.name} breaks rule {verdict.number}"] * (verdict.holds is False)
    if broken:
        raise SemlinkError("; ".join(broken))
