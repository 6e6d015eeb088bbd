"""The semlink library: schemas, client, models, physical layer and schemes."""

from importlib.metadata import version

__version__ = version("semlink")
