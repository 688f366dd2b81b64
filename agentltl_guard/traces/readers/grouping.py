"""Gather a file's items into runs. An item is a whole run, or one line or span of a run."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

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


class _Key(NamedTuple):
    """What ties the parts of a run together."""

    kind: Literal["sequence", "session", "trace", "conversation"]
    id: str | None = None


class _Released(NamedTuple):
    """Enough of a run that has been handed on to notice if more of it turns up."""

    source: str
    start: object  # when its first part was recorded, which a mere copy of the run shares
    is_whole: bool


@dataclass(eq=False)
class _Group:
    kind: Part
    line: int
    keys: list[_Key]
    parts: list[Any] = field(default_factory=list)
    share: float = 0  # of what one run may hold
    closed: bool = False
    problem: str | None = None

    def add(self, parts: list[Any], share: float) -> None:
        self.share += share
        if self.share > 1:
            self.problem = f"line {self.line}: {scanner.too_large()}"
            self.parts = []
        elif not self.problem:
            self.parts += parts

    @property
    def is_conversation(self) -> bool:
        """Nothing marks the end of a conversation, since another trace may always follow."""
        return any(key.kind == "conversation" for key in self.keys)


class Grouper:
    """Splits files into runs, one file after another."""

    def __init__(self) -> None:
        self._released: dict[_Key, _Released] = {}

    def runs(self, source: str, items: Iterable[Item]) -> Iterator[RawRun | BadRun]:
        return _File(source, self._released).runs(items)


class _File:
    def __init__(self, source: str, released: dict[_Key, _Released]) -> None:
        self._source = source
        self._released = released
        self._count = 0
        self._by_key: dict[_Key, _Group] = {}
        self._held: dict[_Group, None] = {}  # in the order in which they began
        self._closed: deque[_Group] = deque()
        self._sequence: _Group | None = None  # the run whose lines simply follow one another
        self._latest: _Group | None = None
        self._transcript_id: Any = None
        self._after_fault = False
        self._problem_if_empty = "the file holds no runs"

    def runs(self, items: Iterable[Item]) -> Iterator[RawRun | BadRun]:
        for item in items:
            yield from self._place(item)
            if self._latest and self._latest.share > 1:
                # Nothing says that such a run ever ends.
                self._latest.problem = f"{self._latest.problem}, so the rest of the file was not read"
                break
            while len(self._closed) > MAX_HELD_RUNS:
                group = self._closed.popleft()
                if not group.is_conversation:
                    yield from self._release(group)
        for group in list(self._held):
            yield from self._release(group)
        if not self._count:
            yield BadRun(self._source, "", self._problem_if_empty)

    def _place(self, item: Item) -> Iterator[RawRun | BadRun]:
        kind = part_kind(item.data)
        if isinstance(item.data, InputError):
            yield from self._add_fault(item)
        elif kind == "audit":
            self._add_audit_line(item)
        elif kind == "spans":
            yield from self._add_spans(item)
        elif kind in SEQUENTIAL_PARTS or self._continues_sequence(item.data):
            yield from self._add_to_sequence(item, kind or "plain")
        else:
            if self._sequence:
                yield from self._release(self._sequence)
            # An object without any list is no run, so it may be the misspelt first entry of one.
            self._after_fault = isinstance(item.data, dict) and not _holds_list(item.data)
            yield self._raw(item.data, item.line)

    def _add_fault(self, item: Item) -> Iterator[BadRun]:
        if self._sequence:
            # A run with a hole in it has no sure verdict.
            self._sequence.problem = self._sequence.problem or item.problem
        else:
            self._after_fault = True
            yield self._bad(item.problem)

    def _continues_sequence(self, data: Any) -> bool:
        """Whether an unknown item amid a run's lines is one of them. Agents' logs have many kinds of line."""
        if self._sequence is None or not isinstance(data, dict):
            return False
        return (self._sequence.kind != "plain" and "type" in data) or not _holds_list(data)

    def _add_to_sequence(self, item: Item, kind: Part) -> Iterator[RawRun | BadRun]:
        if self._sequence and self._starts_transcript(item.data):
            yield from self._release(self._sequence)
        self._sequence = self._group(_Key("sequence"), kind, item)
        if self._after_fault and not self._sequence.problem:
            self._sequence.problem = f"line {item.line}: the run may have begun in the unreadable part before"
        self._sequence.add([item.data], item.share)
        self._transcript_id = item.data.get("sessionId", self._transcript_id)

    def _starts_transcript(self, line: fields.Record) -> bool:
        """Transcripts joined end to end. A resumed session changes its id too, but has a parent line."""
        is_root = line.get("parentUuid", "") is None and not line.get("isSidechain")
        has_new_id = self._transcript_id not in (None, line.get("sessionId", self._transcript_id))
        return is_root and has_new_id

    def _add_audit_line(self, item: Item) -> None:
        key = _Key("session", fields.label(item.data.get("session")))
        if key in self._by_key and self._by_key[key].closed and audit.reopens(item.data):
            self._by_key.pop(key).keys.clear()
        group = self._group(key, "audit", item)
        group.add([item.data], item.share)
        if audit.closes(item.data):
            self._close(group)

    def _add_spans(self, item: Item) -> Iterator[BadRun]:
        self._problem_if_empty = "no span has GenAI or OpenInference attributes"
        try:
            found = list(spans.spans_in(item.data))
        except InputError as error:
            bad = self._bad(f"line {item.line}: {error}")
            yield bad._replace(unknown_format=isinstance(error, fields.UnknownFormat))
            return
        for span in found:
            group = self._group(_Key("trace", span.trace), "spans", item)
            if span.conversation:
                group = self._join(group, self._group(_Key("conversation", span.conversation), "spans", item))
            group.add([span], item.share / len(found))
            if span.parent is None:
                self._close(group)

    def _join(self, trace: _Group, conversation: _Group) -> _Group:
        if trace is conversation:
            return trace
        # The older of the two is kept, so that the run keeps its place in the file.
        is_new = not conversation.parts and not conversation.problem
        kept, merged = (trace, conversation) if is_new else (conversation, trace)
        kept.add(merged.parts, merged.share)
        kept.problem = kept.problem or merged.problem
        kept.keys += merged.keys
        self._by_key.update(dict.fromkeys(merged.keys, kept))
        del self._held[merged]
        return kept

    def _group(self, key: _Key, kind: Part, item: Item) -> _Group:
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
            self._sequence = None
            self._after_fault = False
        if group.problem:
            yield self._bad(group.problem)
        elif group.kind != "spans" or any(span.attributes for span in group.parts):
            problem = self._scored_in_part(group) if group.kind in ("audit", "spans") else None
            yield self._bad(problem) if problem else self._raw(group.parts, group.line)

    def _scored_in_part(self, group: _Group) -> str | None:
        """Two parts of one run, scored apart, could each keep a limit that the run breaks. Log rotation makes those."""
        first = group.parts[0]
        if group.kind == "audit":
            this = _Released(self._source, first.get("time"), audit.has_beginning(group.parts))
        else:
            this = _Released(self._source, first.start, group.closed and not group.is_conversation)
        for key in group.keys:
            earlier = self._released.setdefault(key, this)
            if earlier.start != this.start and not (earlier.is_whole and this.is_whole):
                return (
                    f"line {group.line}: part of the {key.kind} {key.id!r:.60} was read apart, in {earlier.source}, so "
                    "neither verdict is sure. Put its lines together in one file, oldest first"
                )
        return None

    def _raw(self, data: Any, line: int) -> RawRun:
        self._count += 1
        return RawRun(self._source, f"run {self._count}", data, line)

    def _bad(self, problem: str) -> BadRun:
        self._count += 1
        return BadRun(self._source, f"run {self._count}", problem)


def _holds_list(data: fields.Record) -> bool:
    return any(isinstance(value, list) for value in data.values())
