"""Which tools, states, arguments and result fields that the rules name occur in no run. A misspelt one never does."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from agentltl_guard.errors import LimitError
from agentltl_guard.logic import formulas
from agentltl_guard.logic.conditions import Condition, Var, glob_matcher
from agentltl_guard.logic.formulas import OUTCOMES, Call, Formula, State
from agentltl_guard.logic.matching import Matcher
from agentltl_guard.policy.checks import named_calls
from agentltl_guard.policy.rules import Policy
from agentltl_guard.traces.events import Began, Ended, Observed, Run
from agentltl_guard.values import as_arguments
from agentltl_guard.values.results import result_data

Kind = Literal["tool", "state", "result"]


class Name(NamedTuple):
    kind: Kind
    glob: str
    path: str = ""

    def __str__(self) -> str:
        if not self.path:
            return f"no run has the {self.kind} {self.glob!r}"
        holder = {"tool": "call of", "state": "state", "result": "result of"}[self.kind]
        return f"no {holder} {self.glob!r} has {self.path!r}"


def names_in(policy: Policy) -> Iterator[tuple[str, Name]]:
    """Each rule id, with something that the rule names."""
    for rule, glob, conditions in named_calls(policy):
        yield from ((rule, Name("tool", glob, path)) for path in ["", *(each.path for each in conditions)])
    for definition in policy.rules:
        for part in definition.formula.walk() if isinstance(definition.formula, Formula) else ():
            yield from ((definition.id, name) for name in _other_names(part))


def missing_names(policy: Policy, found: set[Name]) -> Iterator[tuple[str, Name]]:
    """Like `names_in`, for what was not found. The fields of a tool that never occurs go without saying."""
    for rule, name in dict.fromkeys(names_in(policy)):
        holder = Name("state" if name.kind == "state" else "tool", name.glob)
        if name not in found and (name == holder or holder in found):
            yield rule, name


def _other_names(part: Formula) -> list[Name]:
    if isinstance(part, State):
        paths = ["", *(each.path for each in part.conditions)]
        return [Name("state", glob, path) for glob in part.names if glob not in OUTCOMES for path in paths]
    if isinstance(part, formulas.Ended) and isinstance(part.call, Call):
        return [Name("result", glob, each.path) for glob in part.call.names for each in part.conditions if each.path]
    return []


class Coverage:
    """Looks only for what no earlier run had, so it soon costs next to nothing."""

    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._missing = {name for _, name in names_in(policy)}

    def newly_found(self, run: Run) -> set[Name]:
        records: dict[tuple[Kind, str], list[Any]] = defaultdict(list)
        for kind, name, data in self._records(run) if self._missing else ():
            records[kind, name].append(data)
        seen = {
            name
            for name in self._missing
            for (kind, actual), listed in records.items()
            if kind == name.kind and glob_matcher(name.glob)(actual) and _has_path(name, listed)
        }
        self._missing -= seen
        return seen

    def _records(self, run: Run) -> Iterator[tuple[Kind, str, Any]]:
        tools: dict[int, list[str]] = {}
        for event in run.events:
            if isinstance(event, Observed):
                yield "state", event.name, as_arguments(event.data)
            elif isinstance(event, Ended):
                yield from (("result", tool, event.result) for tool in tools[event.index])
            elif isinstance(event, Began):
                calls = [(event.tool, as_arguments(event.arguments))]
                argument = self._policy.shell_tools.get(event.tool)
                if argument and isinstance(line := calls[0][1].get(argument), str):
                    calls += [(each.tool, each.args) for each in self._policy.splitter.split(line).commands]
                tools[event.index] = [tool for tool, _ in calls]
                yield from (("tool", tool, arguments) for tool, arguments in calls)


def _has_path(name: Name, listed: list[Any]) -> bool:
    if not name.path:
        return True
    match = Matcher([Condition(name.path, Var("value"))]).match
    try:
        return any(True in match(result_data(data) if name.kind == "result" else data).values() for data in listed)
    except LimitError:  # too many values there to list
        return True
