"""A recorded run as a list of calls, with their arguments and results laid out by path."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from math import inf
from typing import Any

from agentltl_guard.policy.settings import FILE_TOOLS, SHELL_TOOLS
from agentltl_guard.shell import Splitter
from agentltl_guard.suggestions.tools import Role, role_of_command, role_of_tool
from agentltl_guard.traces.events import Began, Ended, Run
from agentltl_guard.values import canonical, plain
from agentltl_guard.values.results import failure_matcher, message_text, result_data, says_failed

Values = dict[str, list[str]]  # by dotted path, in canonical spelling

_MAX_DEPTH = 6
_MAX_LENGTH = 200  # a longer text is no name or id
_FAILURE = re.compile(r"(?i:error|exception|traceback|failed|failure|fatal)\b|[A-Z]\w+(Error|Exception)(?=:)")
_GIVE_ANY_TEXT = FILE_TOOLS.keys() | SHELL_TOOLS.keys()
_ID_NAME = re.compile(r"(^|[_.-])(ids?|key|ref|sku|path|file|url|email|account|number)$|[a-z]Ids?$")
_ID_VALUE = re.compile(r"(?=.*[A-Za-z#])(?=.*[\d@/])\S{3,}")


@dataclass
class Call:
    tool: str
    role: Role
    began: float  # places in the run
    arguments: Values
    ended: float = inf
    succeeded: bool = False
    result: Values = field(default_factory=dict)
    text: str = ""  # its result, if that is no data

    def permits(self, later: "Call") -> bool:
        return self.succeeded and self.ended < later.began


Calls = list[Call]


def calls_of(run: Run, failed_when: Sequence[str]) -> Calls:
    """In the order of their beginnings. A shell line stands for its commands."""
    has_failed = failure_matcher(failed_when)
    endings = {event.index: (place, event) for place, event in enumerate(run.events) if isinstance(event, Ended)}
    calls: Calls = []
    for place, event in enumerate(run.events):
        if not isinstance(event, Began):
            continue
        call = Call(event.tool, role_of_tool(event.tool), place, _by_path(event.arguments))
        if event.index in endings:
            call.ended, ending = endings[event.index]
            call.succeeded = ending.error is None and not says_failed(ending.result) and not has_failed(ending.result)
            data = result_data(ending.result) if call.succeeded else None
            call.result = _by_path(data)
            call.text = data if isinstance(data, str) else ""
        calls += _commands_in(call, event.arguments) if event.tool in SHELL_TOOLS else [call]
    return calls


def _commands_in(line: Call, arguments: Any) -> Iterator[Call]:
    """Those that check or ship work, each with a place between the line's and the next."""
    text = arguments.get(SHELL_TOOLS[line.tool]) if isinstance(arguments, dict) else None
    commands = _splitter().split(text).commands if isinstance(text, str) else ()
    needed = {index for command in commands for index in command.needs}
    for index, command in enumerate(commands):
        if role := role_of_command(command.tool):
            began, ended = (line.began + part / len(commands) for part in (index, index + 0.5))
            yield Call(command.tool, role, began, {}, ended, index in needed or (line.succeeded and command.proved))


@cache
def _splitter() -> Splitter:
    return Splitter()


def holds_ids(path: str, values: Iterable[str]) -> bool:
    return bool(_ID_NAME.search(path)) or all(map(_ID_VALUE.fullmatch, values))


def failure_patterns(runs: Iterable[Run]) -> list[str]:
    """Globs for the results that read as errors, although the record takes them for successes."""
    patterns = set()
    for run in runs:
        tools = {event.index: event.tool for event in run.events if isinstance(event, Began)}
        for event in run.events:
            # What a file holds, or a command prints, may begin with any word.
            if isinstance(event, Ended) and event.error is None and tools[event.index] not in _GIVE_ANY_TEXT:
                text = message_text(event.result)
                if isinstance(text, str) and (opening := _FAILURE.match(text)):
                    patterns.add(f"{opening[0]}*")
    return sorted(patterns)


def _by_path(data: Any) -> Values:
    values: Values = {}
    for path, text in _leaves(data, (), _MAX_DEPTH):
        values.setdefault(".".join(path), []).append(text)
    return values


def _leaves(value: Any, path: tuple[str, ...], depth: int) -> Iterator[tuple[tuple[str, ...], str]]:
    value = plain(value)
    if isinstance(value, dict):
        for key, item in value.items() if depth else ():
            yield from _leaves(item, (*path, _field(str(key), path)), depth - 1)
    elif isinstance(value, list):
        for item in value if depth else ():
            yield from _leaves(item, path, depth - 1)
    elif value is not None and (text := canonical(value)) and len(text) <= _MAX_LENGTH:
        yield path, text


def _field(key: str, path: tuple[str, ...]) -> str:
    """A key such as `card_4242` is data, and a rule reaches what is under it with `*`."""
    is_name = key.replace("-", "_").isidentifier() and not (path and re.search(r"\d{2}", key))
    return key if is_name else "*"
