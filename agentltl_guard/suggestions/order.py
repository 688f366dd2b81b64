"""Propose that one tool comes before another, whatever their arguments."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf
from typing import Any

from agentltl_guard.suggestions.calls import Calls, is_look_up
from agentltl_guard.suggestions.proposals import MIN_RUNS_FOR_A_TOOL, Proposal, Tally, names


def propose(runs: Sequence[Calls], tied: Sequence[Proposal]) -> Iterator[Proposal]:
    """Only the last step before a tool is proposed, and none where a rule that ties values has already named one."""
    earlier = _always_earlier(runs)
    covered = {tool for proposal in tied if proposal.needs for tool in proposal.tools}
    grouped: dict[tuple[str, tuple[str, ...]], list[str]] = defaultdict(list)
    for then in sorted(earlier.keys() - covered):
        if is_look_up(then):
            continue
        implied = {tool for first in earlier[then] for tool in earlier.get(first, ())}
        for first in sorted(earlier[then] - implied):
            grouped[first, _resets(runs, first, then)].append(then)
    for (first, resets), tools in grouped.items():
        rule: dict[str, Any] = {"first": {"tool": names([first])}, "then": {"tool": names(tools)}}
        why = f"Call {first} first."
        if resets:
            rule["since"] = {"tool": names(resets)}
            why = f"Call {first} first, and again after each {' or '.join(resets)}."
        yield Proposal(f"{first}-first", {"before": rule}, why, frozenset(tools), frozenset([first]))


def _always_earlier(runs: Sequence[Calls]) -> dict[str, set[str]]:
    """For each tool, those that had succeeded before its first call."""
    set_off: dict[str, set[int]] = defaultdict(set)
    held: dict[tuple[str, str], set[int]] = defaultdict(set)
    for number, calls in enumerate(runs):
        first_call = {call.tool: call for call in reversed(calls)}
        first_success = {call.tool: call for call in reversed(calls) if call.succeeded}
        for then, call in first_call.items():
            set_off[then].add(number)
            for first in (tool for tool, success in first_success.items() if success.permits(call)):
                held[first, then].add(number)
    earlier: dict[str, set[str]] = defaultdict(set)
    for (first, then), numbers in held.items():
        if Tally(set_off[then], set_off[then] - numbers).holds():
            earlier[then].add(first)
    return dict(earlier)


def _resets(runs: Sequence[Calls], first: str, then: str) -> tuple[str, ...]:
    """The tools after which `first` was always made again, where it had been made before them too."""
    tallies: dict[str, Tally] = defaultdict(Tally)
    for number, calls in enumerate(runs):
        earliest = latest = inf  # when the first and the latest successful `first` began
        last_ended: dict[str, float] = {}  # for each tool that came after the earliest
        for call in calls:
            if call.tool == first:
                earliest = min(earliest, call.began)
                latest = call.began if call.succeeded else latest
            elif call.tool == then:
                for tool, ended in last_ended.items():
                    tallies[tool].note(number, held=ended < latest)
            elif call.began > earliest and not is_look_up(call.tool):
                last_ended[call.tool] = call.ended
    return tuple(sorted(tool for tool, tally in tallies.items() if tally.holds(MIN_RUNS_FOR_A_TOOL + 1)))
