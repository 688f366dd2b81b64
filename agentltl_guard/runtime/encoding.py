"""Arguments and results as JSON, for people and logs to read."""

import json
from decimal import Decimal
from typing import Any

from agentltl_guard.unknown import Unknown
from agentltl_guard.values import canonical, plain


def to_json(value: Any) -> str:
    """Raises ValueError or RecursionError for a value that contains itself or is nested too deeply."""
    return _ENCODER.encode(value)


def _as_data(value: Any) -> Any:
    data = plain(value)
    if isinstance(data, Unknown):
        return repr(data)
    return canonical(data) if isinstance(data, Decimal) else data


_ENCODER = json.JSONEncoder(default=_as_data, skipkeys=True)
