"""The fields and the inputs of /transmit as command-line options."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from semlink.session.fields import schemas
from semlink.sources.inputs import input_kinds

Command = Callable[..., None]


def with_transmit_fields(command: Command) -> Command:
    """Give a command that takes `**fields` one option for each field. A field is a string, or None."""
    options = {}
    for name, schema in schemas().items():
        text, choices = schema.get("description", ""), schema.get("enum", [])
        if not all(choice in text for choice in choices):
            text = f"{text} {', '.join(choices)}".strip()
        options[name] = Annotated[str | None, typer.Option(help=text, rich_help_panel="Fields of /transmit")]
    return _with_options(command, options)


def with_inputs(command: Command) -> Command:
    """The same for the inputs of every kind of source. An input is text or a Path, or None."""
    options: dict[str, Any] = {}
    for name, kind in input_kinds().items():
        option = typer.Option(help=kind.inputs[name].description, rich_help_panel="Sources")
        options[name] = (
            Annotated[str | None, option] if kind.inputs[name].is_text else Annotated[Path | None, option]
        )
    return _with_options(command, options)


def _with_options(command: Command, options: dict[str, Any]) -> Command:
    signature = inspect.signature(command)
    parameters = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    parameters += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in options.items()
        if name not in signature.parameters
    ]
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command
