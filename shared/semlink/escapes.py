"""Users' text, made safe to show. A file's name can hold anything, a terminal's escape sequences included."""

import json
import re

CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
"""C0 and C1, line separators, overrides of the text's direction, and what UTF-8 or XML cannot hold."""


def escape_controls(text: str) -> str:
    r"""Each control character as its JSON escape, so that the text is one inert line and names stay distinct.

    >>> print(escape_controls("猫\x1b[2J\n.png"))
    猫\u001b[2J\n.png
    """
    return CONTROLS.sub(lambda found: _escape(found[0]), text)


def escape_lines(document: str) -> str:
    """The same within each line. A JSON document keeps its meaning."""
    return "\n".join(map(escape_controls, document.split("\n")))


def _escape(character: str) -> str:
    return json.dumps(character)[1:-1]
