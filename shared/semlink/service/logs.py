"""Structured logs, one JSON object a line, with the id that follows a request across the services."""

import logging
from contextvars import ContextVar

from pythonjsonlogger.json import JsonFormatter

REQUEST_ID_HEADER = "x-request-id"
TRIAL_PREFIX = "trial-"
"""Begins the id of each call that a trial makes."""
request_id: ContextVar[str] = ContextVar("request_id", default="")


def configure_logging(service: str, level: str) -> None:
    def add_id(record: logging.LogRecord) -> bool:
        record.request_id = request_id.get() or None
        return True

    handler = logging.StreamHandler()
    handler.addFilter(add_id)
    handler.setFormatter(
        JsonFormatter("%(levelname)s %(message)s", static_fields={"service": service}, timestamp=True)
    )
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("semlink").setLevel(level.upper())
