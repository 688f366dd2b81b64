"""A recorded run as a list of calls, with their arguments and results laid out by path."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from math import inf
from typing import Any

from agentltl_guard.traces.events import Began, Ended, Run
from agentltl_guard.values import canonical, plain
from agentltl_guard.values.results import message_text, result_data

Values = dict[str, list[str]]  # by dotted path, in canonical spelling

_MAX_DEPTH = 6
_MAX_LENGTH = 200  # a longer text is no name or id
_FAILURE = re.compile(r"(error|exception|traceback|failed|failure|fatal)\b", re.IGNORECASE)
_LOOK_UP_VERBS = frozenset(
    ["browse", "calculate", "check", "describe", "fetch", "find", "get", "glob", "grep", "list", "look", "lookup",
     "query", "read", "search", "show", "think", "view"]
)  # fmt: skip


@dataclass
class Call:
    tool: str
    began: int  # places in the run
    arguments: Values
    ended: float = inf
    succeeded: bool = False
    result: Values = field(default_factory=dict)

    def permits(self, later: "Call") -> bool:
        return self.succeeded and self.ended < later.began


Calls = list[Call]


def calls_of(run: Run, failed_when: Sequence[str]) -> Calls:
    calls: dict[int, Call] = {}
    for place, event in enumerate(run.events):
        if isinstance(event, Began):
            calls[event.index] = Call(event.tool, place, _by_path(event.arguments))
        elif isinstance(event, Ended):
            call = calls[event.index]
            call.ended = place
            call.succeeded = event.error is None and not _says_it_failed(event.result, failed_when)
            call.result = _by_path(result_data(event.result)) if call.succeeded else {}
    return list(calls.values())


def is_look_up(tool: str) -> bool:
    """A guess from the name. It only decides which rules are worth proposing."""
    words = re.findall(r"[A-Z]?[a-z]+", tool)
    return any(word.lower() in _LOOK_UP_VERBS for word in words)


def failure_patterns(runs: Iterable[Run]) -> list[str]:
    """Globs for the results that read as errors, although the record takes them for successes."""
    endings = (event for run in runs for event in run.events if isinstance(event, Ended) and event.error is None)
    texts = (message_text(ending.result) for ending in endings)
    openings = (_FAILURE.match(text) for text in texts if isinstance(text, str))
    return sorted({f"{opening[0]}*" for opening in openings if opening})


def _says_it_failed(result: Any, failed_when: Sequence[str]) -> bool:
    text = message_text(result)
    return isinstance(text, str) and any(fnmatchcase(text, pattern) for pattern in failed_when)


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
    is_name = key.isidentifier() and not (path and re.search(r"\d{2}", key))
    return key if is_name else "*"
