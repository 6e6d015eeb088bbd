"""The `semlink` command. Each command imports what it needs when it runs, so that all of them start quickly."""

import sys

import typer
from pydantic import ValidationError

from semlink.errors import SemlinkError, explain
from semlink_lab.cli import link, reproduce, services, sweep, train

app = typer.Typer(
    help="A testbed for semantic communication.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(services.up)
app.command()(services.serve)
app.command()(link.demo)
app.command()(link.send)
app.command()(link.receive)
app.command()(sweep.sweep)
app.command()(reproduce.reproduce)
app.add_typer(services.models, name="models")
app.add_typer(train.app, name="train")


def main() -> None:
    try:
        app(prog_name="semlink")
    except (SemlinkError, OSError) as error:
        sys.exit(f"semlink: {error}")
    except ValidationError as error:
        sys.exit(
            f"semlink: {'a SEMLINK_* setting is wrong: ' * (error.title == 'Settings')}{explain(error.errors())}"
        )
