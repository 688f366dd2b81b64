"""Propose limits, closed sets of values, and the list of tools."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from agentltl_guard.suggestions.calls import Calls, holds_ids
from agentltl_guard.suggestions.proposals import (
    MIN_RUNS,
    MIN_RUNS_FOR_A_TOOL,
    Proposal,
    last_field,
    names,
    variable,
)
from agentltl_guard.suggestions.tools import Role
from agentltl_guard.traces.events import Began, Run

_MIN_RUNS_FOR_A_LIMIT = 3 * MIN_RUNS  # that something never happened needs more evidence than that it always did
_LEAST_PILE_UP = 0.75  # the runs at a limit, as a share of those one short of it
_MAX_CHOICES = 5
_CHOICE = re.compile(r"[^\W\d][\w -]{0,30}")  # a word or a few, so no id, amount or secret


def propose(runs: Sequence[Calls]) -> Iterator[Proposal]:
    by_tool: dict[str, dict[int, Calls]] = defaultdict(lambda: defaultdict(list))
    for number, calls in enumerate(runs):
        for call in calls:
            if call.role is Role.ACTION:
                by_tool[call.tool][number].append(call)
    open_fields = _fields_with_many_values(runs)
    for tool, by_run in sorted(by_tool.items()):
        yield from _closed_sets(tool, by_run, open_fields)
        if limit := _once_for_each_value(tool, by_run) or _limit(tool, by_run):
            yield limit


def tools_used(runs: Sequence[Run]) -> Iterator[Proposal]:
    in_each_run = ({event.tool for event in run.events if isinstance(event, Began)} for run in runs)
    runs_with = Counter(tool for tools in in_each_run for tool in tools)
    rule: dict[str, Any] = {"only": [names([tool]) for tool in sorted(runs_with)]}
    # Where some tools are rare, others are likely to be rarer still, and not to have come up yet.
    if len(runs) < _MIN_RUNS_FOR_A_LIMIT or min(runs_with.values()) < MIN_RUNS:
        rule["mode"] = "log"
    yield Proposal("known-tools", rule, "Use only the tools that the recorded runs used.", frozenset(runs_with))


def _paths_of_every_call(by_run: dict[int, Calls]) -> list[str]:
    paths = [set(call.arguments) for calls in by_run.values() for call in calls]
    return sorted(path for path in set.intersection(*paths) if "*" not in path)


def _fields_with_many_values(runs: Sequence[Calls]) -> set[str]:
    """That one tool met only two cities means nothing, if others met twenty."""
    values: dict[str, set[str]] = defaultdict(set)
    for call in (call for calls in runs for call in calls):
        for path, found in [*call.arguments.items(), *call.result.items()]:
            values[last_field(path)].update(found)
    return {name for name in values if len(values[name]) > _MAX_CHOICES}


def _closed_sets(tool: str, by_run: dict[int, Calls], open_fields: set[str]) -> Iterator[Proposal]:
    for path in (path for path in _paths_of_every_call(by_run) if last_field(path) not in open_fields):
        in_each_run = ({value for call in calls for value in call.arguments[path]} for calls in by_run.values())
        runs_with = Counter(value for values in in_each_run for value in values)
        choices = sorted(runs_with)
        is_small = 1 < len(choices) <= len(by_run) / 3 and choices != ["false", "true"]
        # A value that came only once suggests that there are more to come.
        is_complete = min(runs_with.values()) >= MIN_RUNS_FOR_A_TOOL
        if is_small and is_complete and all(map(_CHOICE.fullmatch, choices)):
            rule = {"require": {"tool": names([tool]), "with": {path: {"in": choices}}}}
            yield Proposal(f"{tool}-{path}", rule, f"{path} is one of: {', '.join(choices)}.", frozenset([tool]))


def _successes(by_run: dict[int, Calls]) -> dict[int, Calls]:
    return {number: [call for call in calls if call.succeeded] for number, calls in by_run.items()}


def _once_for_each_value(tool: str, by_run: dict[int, Calls]) -> Proposal | None:
    """Runs repeated the tool, but never for the same id. That amounts or dates differ is only chance."""
    successes = _successes(by_run)
    if sum(len(calls) > 1 for calls in successes.values()) < MIN_RUNS:
        return None
    for path in sorted(_paths_of_every_call(by_run), key=lambda path: not path.lower().endswith("id")):
        in_each_run = [[value for call in calls for value in set(call.arguments[path])] for calls in successes.values()]
        is_never_repeated = all(len(set(values)) == len(values) for values in in_each_run)
        if is_never_repeated and holds_ids(path, chain(*in_each_run)):
            call = {"tool": names([tool]), "with": {path: variable(path)}, "succeeded": True}
            why = f"Use {tool} only once for each {path}."
            return Proposal(f"{tool}-once-each", {"at_most": {"call": call, "times": 1}}, why, frozenset([tool]))
    return None


def _limit(tool: str, by_run: dict[int, Calls]) -> Proposal | None:
    """A limit shows as many runs that stop at the same number. The mere highest number is likely to be passed."""
    counts = [len(calls) for calls in _successes(by_run).values()]
    most = max(counts)
    at_the_limit = counts.count(most)
    # Most tools are used just once. Counts that thin out towards their highest show no limit either.
    needed = _MIN_RUNS_FOR_A_LIMIT if most == 1 else max(2 * MIN_RUNS, _LEAST_PILE_UP * counts.count(most - 1))
    if not most or at_the_limit < needed:
        return None
    rule = {"at_most": {"call": {"tool": names([tool]), "succeeded": True}, "times": most}}
    why = f"Use {tool} at most {'once' if most == 1 else f'{most} times'}."
    return Proposal(f"{tool}-limit", rule, why, frozenset([tool]))
