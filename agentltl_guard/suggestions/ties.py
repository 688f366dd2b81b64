"""Propose rules that tie calls together by a value: an earlier call with it, a result that gave it, and its status."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from agentltl_guard.suggestions import statuses
from agentltl_guard.suggestions.calls import Call, Calls, holds_ids
from agentltl_guard.suggestions.proposals import (
    MIN_RUNS,
    MIN_RUNS_FOR_A_TOOL,
    Proposal,
    Tally,
    last_field,
    names,
    runs_behind,
    variable,
)
from agentltl_guard.suggestions.tools import Role, role_of_tool

_MIN_VALUES = 3  # with fewer, that two calls agree is no surprise
_MAX_SOURCES = 3


class Place(NamedTuple):
    """Where a value stands: in a tool's arguments, or in its result."""

    tool: str
    path: str
    in_result: bool = False

    def target(self, name: str) -> dict[str, Any]:
        tie = {self.path: name} if self.path else name
        return {"tool": names([self.tool]), "result" if self.in_result else "with": tie}


class Use(NamedTuple):
    """One value of one argument of one call."""

    run: int
    value: str
    earlier: dict[Place, Call]  # the latest success that had the value, for each place


@dataclass
class Argument:
    uses: list[Use] = field(default_factory=list)
    calls: int = 0

    def tally(self, sources: Sequence[Place]) -> Tally:
        tally = Tally()
        for use in self.uses:
            tally.note(use.run, held=any(source in use.earlier for source in sources))
        return tally

    def sources(self, in_result: bool) -> list[Place]:
        """Commonest first."""
        counts = Counter(place for use in self.uses for place in use.earlier if place.in_result == in_result)
        return sorted(counts, key=lambda place: (-counts[place], len(place.path), place))


def propose(runs: Sequence[Calls]) -> list[Proposal]:
    return _Ties(runs).proposals()


class _Ties:
    def __init__(self, runs: Sequence[Calls]) -> None:
        self.runs = runs
        self.calls_of_tool = Counter(call.tool for calls in runs for call in calls)
        self.arguments: dict[Place, Argument] = defaultdict(Argument)
        for number, calls in enumerate(runs):
            self._read(number, calls)
        values_by_path: dict[str, set[str]] = defaultdict(set)
        for place, argument in self.arguments.items():
            values_by_path[place.path].update(use.value for use in argument.uses)
        self.varied = {path for path, values in values_by_path.items() if len(values) >= _MIN_VALUES}

    def _read(self, number: int, calls: Calls) -> None:
        waiting = sorted((call for call in calls if call.succeeded), key=lambda call: -call.ended)
        known: dict[str, dict[Place, Call]] = defaultdict(dict)
        for call in calls:
            while waiting and waiting[-1].permits(call):
                ended = waiting.pop()
                for place, value in _values_of(ended):
                    known[value][place] = ended
            if call.role is Role.LOOK_UP:
                continue
            for path, values in call.arguments.items():
                argument = self.arguments[Place(call.tool, path)]
                argument.calls += 1
                argument.uses += [Use(number, value, dict(known[value])) for value in values]

    def proposals(self) -> list[Proposal]:
        prerequisites: dict[tuple[Place, str], dict[str, Tally]] = defaultdict(dict)
        origins: dict[str, dict[str, Tally]] = defaultdict(dict)
        sources_of: dict[str, set[Place]] = defaultdict(set)  # tools that take the same argument share one rule
        for place, argument in sorted(self.arguments.items()):
            if place.path not in self.varied or "*" in place.path:
                continue
            if first := _prerequisite(place, argument):
                prerequisites[first, place.path][place.tool] = argument.tally([first])
            elif sources := _origin(place, argument):
                origins[place.path][place.tool] = argument.tally(sources)
                sources_of[place.path].update(sources)
        found = []
        for (first, path), tallies in prerequisites.items():
            if runs_behind(tallies.values()) >= MIN_RUNS:
                why = f"Call {first.tool} with the same {path} first."
                found.append(self._tie(f"{first.tool}-first", [first], path, list(tallies), why))
                found += self._statuses(first, path, list(tallies))
        for path, tallies in origins.items():
            if runs_behind(tallies.values()) >= MIN_RUNS:
                sources = sorted(sources_of[path])
                givers = " or ".join(dict.fromkeys(source.tool for source in sources))
                why = f"Use only a value of {path} that {givers} has returned."
                found.append(self._tie(f"known-{path}", sources, path, list(tallies), why))
        return found

    def _tie(self, id: str, sources: Sequence[Place], path: str, tools: list[str], why: str) -> Proposal:
        firsts = [source.target(variable(path)) for source in sources]
        then: dict[str, Any] = {"tool": names(tools), "with": {path: variable(path)}}
        if any(self.arguments[Place(tool, path)].calls < self.calls_of_tool[tool] for tool in tools):
            then["optional"] = [path]
        rule = {"before": {"first": firsts if len(firsts) > 1 else firsts[0], "then": then}}
        needs = {source.tool for source in sources}
        return Proposal(id, rule, why, frozenset(tools), frozenset(needs if len(needs) == 1 else ()))

    def _statuses(self, first: Place, path: str, tools: list[str]) -> Iterator[Proposal]:
        look_ups = [call for calls in self.runs for call in calls if call.tool == first.tool]
        seen = {
            tool: [
                statuses.Seen(use.run, use.earlier[first].result if first in use.earlier else {})
                for use in self.arguments[Place(tool, path)].uses
            ]
            for tool in tools
        }
        return statuses.propose(look_ups, first.path, path, seen)


def _values_of(call: Call) -> Iterator[tuple[Place, str]]:
    for in_result, by_path in ((False, call.arguments), (True, call.result)):
        for path, values in by_path.items():
            place = Place(call.tool, path, in_result)
            yield from ((place, value) for value in values)


def _prerequisite(place: Place, argument: Argument) -> Place | None:
    """Another tool that was always called with the same value before."""
    others = [source for source in argument.sources(in_result=False) if source.tool != place.tool]
    related = [source for source in others if source.path == place.path or _holds_ids(place, argument)]
    return next((source for source in related if argument.tally([source]).holds(MIN_RUNS_FOR_A_TOOL)), None)


def _origin(place: Place, argument: Argument) -> list[Place]:
    """The fewest places in results that between them gave every value of an id."""
    if not _holds_ids(place, argument):
        return []
    chosen: list[Place] = []
    while len(chosen) < _MAX_SOURCES:
        left = Argument([use for use in argument.uses if not any(source in use.earlier for source in chosen)])
        best = next((source for source in left.sources(in_result=True) if source.tool != place.tool), None)
        if best is None:
            break
        chosen.append(best)
        if argument.tally(chosen).holds(MIN_RUNS_FOR_A_TOOL):
            return [*chosen, *_namesakes(place, argument)]
    return []


def _namesakes(place: Place, argument: Argument) -> list[Place]:
    """Look-ups that gave some of the values under the argument's own name. Another run may have only those."""
    look_ups = [each for each in argument.sources(in_result=True) if role_of_tool(each.tool) is Role.LOOK_UP]
    return [each for each in look_ups if last_field(each.path) == last_field(place.path)]


def _holds_ids(place: Place, argument: Argument) -> bool:
    return holds_ids(place.path, (use.value for use in argument.uses))
