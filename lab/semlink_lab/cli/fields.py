"""The fields of /transmit as command-line options."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from semlink.session.fields import schemas


def with_transmit_fields(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command that takes `**fields` one option for each field. A field is a string, or None."""
    signature = inspect.signature(command)
    parameters = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
    for name, schema in schemas().items():
        if name in signature.parameters:
            continue
        choices = schema.get("enum", [])
        text = f"{schema.get('description', '')} {', '.join(choices)}".strip()
        option = typer.Option(help=text, rich_help_panel="Fields of /transmit")
        annotation: Any = Annotated[str | None, option]
        parameters.append(
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        )
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command
