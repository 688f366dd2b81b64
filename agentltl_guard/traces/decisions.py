"""The decisions that a guard wrote to its audit log, line by line, and what they add up to."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple, get_args

from agentltl_guard.errors import InputError
from agentltl_guard.traces.events import BadRun
from agentltl_guard.traces.readers import audit, fields
from agentltl_guard.traces.readers.documents import Item
from agentltl_guard.traces.readers.fields import Record, first, label
from agentltl_guard.traces.readers.formats import part_kind
from agentltl_guard.traces.tables import counted, share

LoggedVerdict = Literal["refused", "asked", "approved", "declined", "would refuse", "would ask", "let through"]
_QUESTIONS = ("ask", "confirm")
_NO_RULE = "(no rule)"


class Logged(NamedTuple):
    """One line of an audit log."""

    source: str
    session: str
    time: float | None
    event: str
    verdict: LoggedVerdict | None  # None for an event that broke nothing
    name: str  # of the tool, state or outcome
    arguments: Any
    rules: tuple[str, ...]
    message: str
    by: str | None  # the person who answered


class _Questions:
    """What the lines so far say of approvals, by their id."""

    def __init__(self) -> None:
        self.rules: dict[str | None, tuple[str, ...]] = {}
        self.declined: set[str | None] = set()


def logged_in(source: str, items: Iterable[Item]) -> Iterator[Logged | BadRun]:
    """The lines of one log, which may begin in the middle of a session."""
    questions = _Questions()
    for item in items:
        if isinstance(item.data, InputError):
            yield BadRun(source, "", item.problem)
        elif part_kind(item.data) != "audit":
            yield BadRun(source, "", f"line {item.line}: this is no audit log. For other runs, use `check` or `replay`")
            return
        else:
            try:
                yield _logged(source, item.data, questions)
            except InputError as error:
                yield BadRun(source, "", f"line {item.line}: {error}")


def _logged(source: str, line: Record, questions: _Questions) -> Logged:
    audit.check_line(line)
    verdict = _verdict(line)
    rules = audit.broken_rules(line)
    approval = label(line.get("approval"))
    if verdict == "asked":
        questions.rules[approval] = rules
    elif verdict == "declined":
        # A decline shows on a line of its own, on the call's next attempt, or on both. It counts once.
        verdict = None if approval in questions.declined else verdict
        questions.declined.add(approval)
        rules = rules or questions.rules.get(approval, ())
    return Logged(
        source=source,
        session=label(line.get("session")) or "",
        time=fields.time_of(line.get("time")),
        event=label(line.get("event")) or "",
        verdict=verdict,
        name=label(first(line, "tool", "name", "outcome", "event")) or "",
        arguments=fields.arguments_of(audit.with_unknowns(first(line, "args", "data"))),
        rules=rules,
        message=label(first(line, "message", "reason", "note")) or "",
        by=label(line.get("by")),
    )


def _verdict(line: Record) -> LoggedVerdict | None:
    if line.get("event") == "decline" or line.get("obstacle") == "declined":
        return "declined"
    if line.get("allowed") is False:
        return "asked" if line.get("action") in _QUESTIONS else "refused"
    if line.get("would") not in (None, "allow"):
        return "would ask" if line["would"] in _QUESTIONS else "would refuse"
    if line.get("approved"):
        return "approved"
    return "let through" if audit.broken_rules(line) else None


class DecisionSummary:
    def __init__(self) -> None:
        self._calls = 0
        self._sessions: set[str] = set()
        self._held_up: set[str] = set()
        self._verdicts: dict[str, Counter[str]] = defaultdict(Counter)  # by rule
        self._sessions_by_rule: dict[str, set[str]] = defaultdict(set)

    def add(self, line: Logged) -> None:
        self._calls += line.event == "begin"
        self._sessions.add(line.session)
        if line.verdict is None:
            return
        if line.verdict not in ("approved", "let through"):
            self._held_up.add(line.session)
        for rule in line.rules or [_NO_RULE]:
            self._verdicts[rule][line.verdict] += 1
            self._sessions_by_rule[rule].add(line.session)

    def table(self) -> list[list[str]]:
        """The busiest rule comes first. A verdict that never occurs gets no column."""
        occurring = sum(self._verdicts.values(), Counter[str]())
        verdicts = [verdict for verdict in get_args(LoggedVerdict) if verdict in occurring]
        rows = []
        for rule in sorted(self._verdicts, key=lambda rule: (-self._verdicts[rule].total(), rule)):
            counts = [*(self._verdicts[rule][verdict] for verdict in verdicts), len(self._sessions_by_rule[rule])]
            rows.append([rule, *(f"{count:,}" for count in counts)])
        return [["rule", *verdicts, "sessions"], *rows] if rows else []

    def totals(self) -> str:
        sessions = share(len(self._held_up), len(self._sessions))
        return f"{counted(self._calls, 'call')}. Held up, or would have been: {sessions} sessions."
