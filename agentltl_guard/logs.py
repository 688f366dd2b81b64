"""The package's log events. Nothing is configured here, and nothing goes to stdout."""

import sys
from typing import Any, Literal

LOGGER = "agentltl_guard"


def log(level: Literal["info", "warning", "error"], event: str, **fields: Any) -> None:
    """Log through structlog if the application has set it up, and otherwise through `logging`.

    Left unconfigured, structlog prints to stdout, which a hook or an MCP server needs for its protocol.
    No field may be named like an attribute of a `LogRecord`, such as `name` or `message`: structlog's
    `render_to_log_kwargs` hands the fields to `logging`, which rejects those.
    """
    fields = {name: value for name, value in fields.items() if value is not None}
    structlog = sys.modules.get("structlog")
    if structlog is not None and structlog.is_configured():
        getattr(structlog.get_logger(LOGGER), level)(event, **fields)
    elif level != "info" or "logging" in sys.modules:  # until someone imports it, `logging` would drop an info
        import logging

        getattr(logging.getLogger(LOGGER), level)("%s %r", event, fields)
