"""An opt-in log of events and decisions, with arguments and results, for `check` and `replay` to read."""

import json
import os
import weakref
from decimal import Decimal
from typing import Any

from agentltl_guard.errors import StoreError
from agentltl_guard.logic.values import canonical, message_text, plain, result_data
from agentltl_guard.runtime.telemetry import log
from agentltl_guard.unknown import Unknown

VERSION = 1


class AuditLog:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        try:
            self._file = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
        except OSError as error:
            raise StoreError(f"The audit log {os.fspath(path)!r} cannot be opened: {error.strerror}.") from None
        weakref.finalize(self, os.close, self._file)

    @staticmethod
    def new_name() -> str:
        return os.urandom(8).hex()

    def write(self, session: str | None, time: float, event: str, details: dict[str, Any]) -> None:
        """One append for each line, so that the lines of several processes do not mix."""
        entry = {"agentltl_guard": VERSION, "session": session, "time": time, "event": event, **details}
        if "result" in entry:
            entry["result"] = _recorded(entry["result"])
        try:
            os.write(self._file, f"{json.dumps(entry, default=_as_json, skipkeys=True)}\n".encode())
        except (OSError, ValueError, RecursionError) as error:
            log("error", "audit line lost", error=str(error), session=session, lost=event)


def _recorded(result: Any) -> Any:
    """What rules read of a result. Text stays text, since `failed_when` reads that."""
    return message_text(result) if getattr(result, "structured_content", None) is None else result_data(result)


def _as_json(value: Any) -> Any:
    value = plain(value)
    return repr(value) if isinstance(value, Unknown) else canonical(value) if isinstance(value, Decimal) else value
