"""Which tools, states, fields and context names that the rules use occur in no run. A misspelt one never does."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from agentltl_guard.logic import formulas
from agentltl_guard.logic.formulas import OUTCOMES, Call, Formula, State
from agentltl_guard.policy.rules import Policy
from agentltl_guard.traces.events import Began, Ended, Observed, Run
from agentltl_guard.values import as_arguments
from agentltl_guard.values.data import opened
from agentltl_guard.values.patterns import glob_matcher
from agentltl_guard.values.results import result_data

Kind = Literal["tool", "state", "result", "context"]


class Name(NamedTuple):
    """A tool or state or, with a path, a field that at least one of several should have."""

    kind: Kind
    globs: tuple[str, ...]
    path: tuple[str, ...] = ()

    def __str__(self) -> str:
        field = ".".join(self.path)
        if self.kind == "context":
            return f"no run has {field!r} in its context, so it is unknown (see --context)"
        *others, last = map(repr, self.globs)
        holders = f"{', '.join(others)} or {last}" if others else last
        if not self.path:
            return f"no run has the {self.kind} {holders}"
        article = {"tool": "call of", "state": "state", "result": "result of"}[self.kind]
        return f"no {article} {holders} has {field!r}"

    def holders(self) -> list["Name"]:
        """The tools or states that the field belongs to."""
        return [Name("state" if self.kind == "state" else "tool", (glob,)) for glob in self.globs]


class _Record(NamedTuple):
    kind: Kind
    name: str
    data: Any


def names_in(policy: Policy) -> Iterator[tuple[str, Name]]:
    """Each rule id, with something that the rule names."""
    for call in policy.named_calls:
        for path in ["", *(condition.path for condition in call.conditions)]:
            yield call.rule, Name("tool", (call.tool,), _steps(path))
    for rule in policy.rules:
        for part in rule.formula.walk() if isinstance(rule.formula, Formula) else ():
            yield from ((rule.id, name) for name in _states_and_results(part))
    for field in policy.fields_read():
        name = Name(field.kind, field.names, field.path)
        if field.path and (field.names or field.kind == "context"):
            yield from ((field.rule, each) for each in [*name.holders(), name])


def _states_and_results(part: Formula) -> list[Name]:
    if isinstance(part, State):
        paths = ["", *(condition.path for condition in part.conditions)]
        return [Name("state", (glob,), _steps(path)) for glob in part.names if glob not in OUTCOMES for path in paths]
    if isinstance(part, formulas.Ended) and isinstance(part.call, Call):
        paths = [condition.path for condition in part.conditions if condition.path]
        return [Name("result", (glob,), _steps(path)) for glob in part.call.names for path in paths]
    return []


def _steps(path: str) -> tuple[str, ...]:
    return tuple(path.split(".")) if path else ()


def missing_names(policy: Policy, found: set[Name]) -> Iterator[tuple[str, Name]]:
    """Like `names_in`, for what was not found. The fields of a tool that never occurs go without saying."""
    tools: dict[str, tuple[str, ...]] = defaultdict(tuple)  # A rule may list dozens, so they are given together.
    for rule, name in dict.fromkeys(names_in(policy)):
        is_news = not name.path or name.kind == "context" or not found.isdisjoint(name.holders())
        if name in found or not is_news:
            continue
        if name.kind == "tool" and not name.path:
            tools[rule] += name.globs
        else:
            yield rule, name
    yield from ((rule, Name("tool", globs)) for rule, globs in tools.items())


class Coverage:
    """Looks only for what no earlier run had, so it soon costs next to nothing."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._missing = {name for _, name in names_in(policy)}

    def newly_found(self, run: Run) -> set[Name]:
        if not self._missing:
            return set()
        records: dict[Kind, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
        for record in self._records(run):
            records[record.kind][record.name].append(record.data)
        found = {name for name in self._missing if _occurs(name, records[name.kind])}
        self._missing -= found
        return found

    def _records(self, run: Run) -> Iterator[_Record]:
        yield _Record("context", "", run.context)
        tools: dict[int, list[str]] = {}
        for event in run.events:
            if isinstance(event, Observed):
                yield _Record("state", event.name, event.data)
            elif isinstance(event, Began):
                calls = self._calls_in(event)
                tools[event.index] = [call.name for call in calls]
                yield from calls
            elif isinstance(event, Ended):
                yield from (_Record("result", tool, event.result) for tool in tools[event.index])

    def _calls_in(self, call: Began) -> list[_Record]:
        """The call itself, and the commands of its shell line."""
        arguments = as_arguments(call.arguments)
        records = [_Record("tool", call.tool, arguments)]
        line = arguments.get(self._policy.shell_tools[call.tool]) if call.tool in self._policy.shell_tools else None
        if isinstance(line, str):
            records += [_Record("tool", each.tool, each.args) for each in self._policy.splitter.split(line).commands]
        return records


def _occurs(name: Name, records: dict[str, list[Any]]) -> bool:
    matches = glob_matcher(*name.globs or ["*"])
    candidates = (data for actual, listed in records.items() if matches(actual) for data in listed)
    if not name.path:
        return any(True for _ in candidates)
    return any(_has(result_data(data) if name.kind == "result" else data, name.path) for data in candidates)


def _has(data: Any, path: Sequence[str]) -> bool:
    """Whether the data has this field. A list stands for its elements, and "*" or an index for any one of them."""
    if not path:
        return data is not None
    data = opened(data)
    step, rest = path[0], path[1:]
    if isinstance(data, list):
        is_element = step == "*" or step.lstrip("-").isdigit()
        return any(_has(item, path) or (is_element and _has(item, rest)) for item in data)
    if not isinstance(data, dict):
        return False
    if step == "*":
        return any(_has(value, rest) for value in data.values())
    return _has(data.get(step), rest)
