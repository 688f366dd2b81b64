"""Arguments and results as JSON, for people and logs to read."""

import json
from decimal import Decimal
from functools import lru_cache
from typing import Any

from agentltl_guard.unknown import Unknown
from agentltl_guard.values import canonical, plain
from agentltl_guard.values.records import Record


def to_json(value: Any, also: tuple[str, ...] = ()) -> str:
    """An object is written as its fields, and those of its aliases and properties that are named in `also`.

    Raises ValueError or RecursionError for a value that contains itself or is nested too deeply.
    """
    return _encoder(also).encode(value)


@lru_cache(maxsize=8)
def _encoder(also: tuple[str, ...]) -> json.JSONEncoder:
    def as_data(value: Any) -> Any:
        data = plain(value)
        if isinstance(data, Unknown):
            return repr(data)
        if isinstance(data, Record):
            return data | {name: found for name in also if (found := data.get(name)) is not None}
        return canonical(data) if isinstance(data, Decimal) else data

    return json.JSONEncoder(default=as_data, skipkeys=True)
