"""Keep the fields that a user has named out of the audit log, also where a message or an error quotes them."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from agentltl_guard.policy.rules import Policy, Rule

OMITTED_FIELD = {"$omitted": True}
OMITTED_TEXT = "[omitted]"
_DATA = ("args", "edited", "data", "result", "context")  # the parts of a line that hold users' and tools' fields
_PROSE = ("message", "reason", "error", "note", "violations")  # those that may quote them
_TELLING_LENGTH = 8  # a value that is quoted cut short or escaped is known by this much of its beginning


class Omissions:
    def __init__(self, names: Collection[str]) -> None:
        self._names = frozenset([names] if isinstance(names, str) else names)
        self._of_running: dict[int, list[str]] = {}  # the values left out of each call, which its ending may quote

    def concern(self, policy: Policy, rules: Collection[Rule]) -> bool:
        """Whether one of the rules reads an omitted field. Its message may then quote one from an earlier event."""
        ids = {rule.id for rule in rules}
        read = [name for field in policy.fields_read() if field.rule in ids for name in field.path]
        written = [word for rule in rules for word in re.findall(r"[\w-]+", f"{rule.formula} {rule.message}")]
        return not self._names.isdisjoint(read + written)

    def apply(self, line: dict[str, Any]) -> dict[str, Any]:
        """`line` is plain JSON data."""
        data = {name: line[name] for name in _DATA if name in line}
        prose = {name: line[name] for name in _PROSE if name in line}
        values = [*self._values_in(data), *self._of_running.pop(line.get("call", 0), ())]
        if values and line["event"] in ("begin", "revise") and line["call"]:
            self._of_running[line["call"]] = values
        cleaned: dict[str, Any] = self._cleaned(data | prose, values)
        return line | cleaned

    def _values_in(self, data: Any, is_omitted: bool = False) -> Iterator[str]:
        data = _parsed(data)
        if isinstance(data, dict):
            for name, value in data.items():
                yield from self._values_in(value, is_omitted or name in self._names)
        elif isinstance(data, list):
            for item in data:
                yield from self._values_in(item, is_omitted)
        elif is_omitted and data not in (None, ""):
            yield str(data)

    def _cleaned(self, data: Any, values: list[str]) -> Any:
        if isinstance(data, dict):
            return {name: OMITTED_FIELD if name in self._names else self._cleaned(data[name], values) for name in data}
        if isinstance(data, list):
            return [self._cleaned(item, values) for item in data]
        if not isinstance(data, str):
            return data
        parsed = _parsed(data)
        if parsed is data:
            return _without_quotes(data, values)
        cleaned = self._cleaned(parsed, values)
        return data if cleaned == parsed else json.dumps(cleaned)


def _parsed(data: Any) -> Any:
    """Tools often return their fields as JSON text."""
    if not (isinstance(data, str) and data.lstrip().startswith(("{", "["))):
        return data
    try:
        return json.loads(data)
    except ValueError:
        return data


def _without_quotes(text: str, values: list[str]) -> str:
    """Where a value is cut short or escaped, it is not known where it ends, so the whole text goes."""
    for value in values:
        if value in text:
            text = re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", OMITTED_TEXT, text)
        spellings = (value, repr(value)[1:-1], json.dumps(value)[1:-1])
        if len(value) >= _TELLING_LENGTH and any(spelling[:_TELLING_LENGTH] in text for spelling in spellings):
            return OMITTED_TEXT
    return text
