"""Gather a file's items into runs. An item is a whole run, or one line or span of a run."""

from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agentltl_guard.errors import InputError
from agentltl_guard.traces.events import BadRun
from agentltl_guard.traces.readers import audit, fields, scanner, spans
from agentltl_guard.traces.readers.documents import Item
from agentltl_guard.traces.readers.formats import SEQUENTIAL_PARTS, Part, part_kind

# Finished runs wait this long for late spans and for runs that began before them.
MAX_HELD_RUNS = 1000


class RawRun(NamedTuple):
    """One run as parsed JSON, ready to be sent to another process and given to `read_raw`."""

    source: str
    name: str
    data: Any
    line: int


@dataclass(eq=False)
class _Group:
    kind: Part
    line: int
    keys: list[Hashable]
    parts: list[Any] = field(default_factory=list)
    share: float = 0
    closed: bool = False
    problem: str | None = None

    def add(self, parts: list[Any], share: float) -> None:
        self.share += share
        if self.share > 1:
            self.problem, self.parts = f"line {self.line}: {scanner.too_large()}", []
        elif not self.problem:
            self.parts += parts


class Grouper:
    def __init__(self, source: str) -> None:
        self._source = source
        self._count = 0
        self._by_key: dict[Hashable, _Group] = {}
        self._held: dict[_Group, None] = {}
        self._closed: deque[_Group] = deque()
        self._sequence: _Group | None = None
        self._latest: _Group | None = None
        self._session: Any = None
        self._after_fault = False
        self._empty = "the file holds no runs"

    def runs(self, items: Iterable[Item]) -> Iterator[RawRun | BadRun]:
        for item in items:
            yield from self._place(item)
            # Nothing says that such a run ever ends.
            if self._latest and self._latest.share > 1:
                self._latest.problem = f"{self._latest.problem}, so the rest of the file was not read"
                break
            while len(self._closed) > MAX_HELD_RUNS:
                yield from self._release(self._closed.popleft())
        for group in list(self._held):
            yield from self._release(group)
        if not self._count:
            yield BadRun(self._source, "", self._empty)

    def _place(self, item: Item) -> Iterator[RawRun | BadRun]:
        data, sequence = item.data, self._sequence
        kind = part_kind(data)
        if isinstance(data, InputError):
            problem = str(data) if " line " in str(data) else f"line {item.line}: {data}"
            if sequence:
                sequence.problem = sequence.problem or problem  # a run with a hole in it has no sure verdict
            else:
                self._after_fault = True
                yield self._bad(problem)
        elif kind == "audit":
            self._add_audit_line(item)
        elif kind == "spans":
            try:
                self._add_spans(item)
            except InputError as error:
                bad = self._bad(f"line {item.line}: {error}")
                yield bad._replace(unknown_format=isinstance(error, fields.UnknownFormat))
        elif kind in SEQUENTIAL_PARTS or (sequence and isinstance(data, dict) and _continues(sequence, data)):
            if sequence and self._starts_transcript(data):
                yield from self._release(sequence)
            self._sequence = self._group("sequence", kind or "plain", item)
            if self._after_fault and not self._sequence.problem:
                self._sequence.problem = f"line {item.line}: the run may have begun in the unreadable part before"
            self._sequence.add([data], item.share)
            self._session = data.get("sessionId", self._session)
        else:
            if sequence:
                yield from self._release(sequence)
            # An object without any list is no run, so it may be the misspelt first entry of one.
            self._after_fault = isinstance(data, dict) and not _holds_list(data)
            yield self._raw(data, item.line)

    def _starts_transcript(self, line: fields.Record) -> bool:
        """Transcripts joined end to end. A resumed session changes its id too, but has a parent line."""
        is_root = line.get("parentUuid", "") is None and not line.get("isSidechain")
        return is_root and self._session is not None and line.get("sessionId", self._session) != self._session

    def _add_audit_line(self, item: Item) -> None:
        key = ("session", fields.label(item.data.get("session")))
        if key in self._by_key and self._by_key[key].closed and audit.reopens(item.data):
            self._by_key.pop(key).keys.clear()
        group = self._group(key, "audit", item)
        group.add([item.data], item.share)
        if audit.closes(item.data):
            self._close(group)

    def _add_spans(self, item: Item) -> None:
        self._empty = "no span has GenAI or OpenInference attributes"
        found = list(spans.spans_in(item.data))
        for span in found:
            group = self._group(("trace", span.trace), "spans", item)
            if span.conversation:
                group = self._join(group, self._group(("conversation", span.conversation), "spans", item))
            group.add([span], item.share / len(found))
            if span.parent is None:
                self._close(group)

    def _join(self, one: _Group, other: _Group) -> _Group:
        if one is other:
            return one
        if not other.parts and not other.problem:
            one, other = other, one
        other.add(one.parts, one.share)
        other.problem = other.problem or one.problem
        other.keys += one.keys
        self._by_key.update(dict.fromkeys(one.keys, other))
        del self._held[one]
        if one.closed:
            self._close(other)
        return other

    def _group(self, key: Hashable, kind: Part, item: Item) -> _Group:
        if key not in self._by_key:
            group = self._by_key[key] = _Group(kind, item.line, [key])
            self._held[group] = None
        self._latest = self._by_key[key]
        return self._latest

    def _close(self, group: _Group) -> None:
        if not group.closed:
            group.closed = True
            self._closed.append(group)

    def _release(self, group: _Group) -> Iterator[RawRun | BadRun]:
        if group not in self._held:
            return
        del self._held[group]
        for key in group.keys:
            del self._by_key[key]
        if group is self._sequence:
            self._sequence, self._after_fault = None, False
        if group.problem:
            yield self._bad(group.problem)
        elif group.kind != "spans" or any(span.attributes for span in group.parts):
            yield self._raw(group.parts, group.line)

    def _raw(self, data: Any, line: int) -> RawRun:
        self._count += 1
        return RawRun(self._source, f"run {self._count}", data, line)

    def _bad(self, problem: str) -> BadRun:
        self._count += 1
        return BadRun(self._source, f"run {self._count}", problem)


def _continues(sequence: _Group, data: fields.Record) -> bool:
    """Whether an unknown item amid a run's lines is one of them. Transcripts have many kinds of line of their own."""
    return (sequence.kind != "plain" and "type" in data) or not _holds_list(data)


def _holds_list(data: fields.Record) -> bool:
    return any(isinstance(value, list) for value in data.values())
