"""The `semlink` command. Each command imports what it needs when it runs, so that all of them start quickly."""

import codecs
import json
import sys
from io import TextIOWrapper
from typing import Annotated, Any, cast

import typer
from pydantic import ValidationError
from typer.core import TyperGroup

from semlink import __version__
from semlink.core.settings import settings_scope
from semlink.errors import SemlinkError, explain
from semlink.escapes import escape_controls, escape_lines
from semlink_lab.cli import services


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """A usage error quotes its arguments, which a shell's wildcard takes from the names of files."""
        try:
            return super().invoke(ctx)
        except Exception as error:
            if isinstance(message := vars(error).get("message"), str):
                vars(error)["message"] = escape_lines(message)
            raise


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"semlink {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """The options that go before any command."""


def make_app(services_only: bool = False) -> typer.Typer:
    """The other commands' options come from the schemas, whose import `semlink up` should not wait for."""
    app = typer.Typer(
        cls=_Commands,
        help="A testbed for semantic communication.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    app.callback()(_options)
    app.command()(services.up)
    app.command()(services.serve)
    if services_only:
        return app
    from semlink_lab.cli import ber, check, complexity, demo, learned, link, reproduce, sweep, train

    for command in (
        demo.demo,
        link.send,
        link.receive,
        check.check,
        sweep.sweep,
        ber.ber,
        reproduce.reproduce,
    ):
        app.command()(command)
    train.app.command()(learned.jscc)
    services.models.command("import")(learned.import_model)
    services.models.command()(complexity.complexity)
    app.add_typer(services.models, name="models")
    app.add_typer(train.app, name="train")
    return app


def _json_escape(error: UnicodeError) -> tuple[str, int]:
    """Write a character that the output's encoding lacks as JSON does, so that `--json` stays valid."""
    fault = cast(UnicodeEncodeError, error)
    return json.dumps(fault.object[fault.start : fault.end])[1:-1], fault.end


@settings_scope()
def main() -> None:
    codecs.register_error("json_escape", _json_escape)
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="json_escape")
    try:
        make_app(services_only=sys.argv[1:2] in (["up"], ["serve"], ["--version"]))(prog_name="semlink")
    except (SemlinkError, OSError) as error:
        sys.exit(escape_controls(f"semlink: {error}"))
    except ValidationError as error:
        subject = "a SEMLINK_* setting is wrong: " * (error.title == "Settings")
        sys.exit(escape_controls(f"semlink: {subject}{explain(error.errors())}"))
