"""Durations and points in time, as seconds."""

import re
from datetime import UTC, datetime, timedelta

from agentltl_guard.errors import PolicyError
from agentltl_guard.values.data import number

Duration = float | str | timedelta

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_SPAN = r"(\d{1,15}(?:\.\d{1,15})?) ?(ms|min|[smhdw]) ?"


def duration_seconds(duration: object) -> float | None:
    """Of seconds, a timedelta, or text such as `90s`, `10m` or `1h30m`. None for anything else."""
    if isinstance(duration, timedelta):
        duration = duration.total_seconds()
    elif isinstance(duration, str) and re.fullmatch(f"({_SPAN})+", duration):
        duration = sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_SPAN, duration))
    total = number(duration)
    return None if total is None or not 0 <= total < 10**18 else float(total)


def seconds(duration: Duration | None) -> float | None:
    """A duration that a user gave, which must be more than zero."""
    if duration is None:
        return None
    total = duration_seconds(duration)
    if not total:
        raise PolicyError(f"{duration!r} is no duration: write it like 90s, 10m, 1h or 2d.")
    return total


def timestamp(text: str) -> float | None:
    """Seconds since 1970 for an ISO 8601 date or time, which is in UTC unless it names a zone. None for other text."""
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
