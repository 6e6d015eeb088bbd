"""From a request's inputs and fields to a Setup and a Source: for Python's callers, /transmit and the commands."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from semlink.schemes.base.link_config import LinkConfig
from semlink.session.ends import open_end
from semlink.session.router import readers_of, resolve
from semlink.session.setup import Setup
from semlink.session.tokens import resumed, split_session
from semlink.sources.inputs import input_kinds, is_given
from semlink.sources.source import Source


@dataclass(frozen=True)
class Request:
    """Its fields are checked at once. Its source is read on demand, so that the sounding can go meanwhile."""

    setup: Setup
    inputs: dict[str, Any]

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> "Request":
        inputs, fields = split_inputs(given)
        session, fields = split_session(fields)
        has_seed = fields.get("seed") is not None and bool(str(fields["seed"]).strip())
        return cls(resumed(resolve(fields, *inputs), session, has_seed), inputs)

    def read(self) -> Source:
        return read_source(self.inputs, self.setup.link)


def split_inputs(given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The inputs that are given, such as `image` and `text`, and the fields."""
    kinds = input_kinds()
    inputs = {
        name: value for name, value in given.items() if name in kinds and is_given(kinds[name], name, value)
    }
    return inputs, {name: value for name, value in given.items() if name not in kinds}


def read_source(inputs: Mapping[str, Any], link: LinkConfig) -> Source:
    """Each input, as the kind that reads it under this link's scheme."""
    end = open_end(link, "tx")
    names = readers_of(type(end.scheme), inputs)
    return Source(
        **{kind.name: kind.load(name, inputs[name]) for kind in end.kinds if (name := names.get(kind.name))}
    )
