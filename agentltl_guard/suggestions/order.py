"""Propose that one tool comes before another, whatever their arguments."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import inf
from typing import Any

from agentltl_guard.suggestions.calls import Calls
from agentltl_guard.suggestions.proposals import MIN_RUNS, MIN_RUNS_FOR_A_TOOL, Proposal, Tally, names
from agentltl_guard.suggestions.tools import Role

_RESTRICTED = (Role.ACTION, Role.SHIP)


def propose(runs: Sequence[Calls], tied: Sequence[Proposal]) -> Iterator[Proposal]:
    roles = {call.tool: call.role for calls in runs for call in calls}
    earlier = {then: firsts for then, firsts in _always_earlier(runs).items() if roles[then] in _RESTRICTED}
    grouped: dict[tuple[str, tuple[str, ...]], list[str]] = defaultdict(list)
    for then, firsts in sorted(earlier.items()):
        demanded = {tool for proposal in tied if then in proposal.tools for tool in proposal.needs}
        implied = {tool for first in firsts for tool in earlier.get(first, ())}
        for first in sorted(firsts - demanded):
            if roles[first] is Role.EDIT or (roles[first] is Role.LOOK_UP and (demanded or roles[then] is Role.SHIP)):
                continue  # Such a step comes first by habit, and not because the procedure says so.
            resets = _resets(runs, first, then)
            # That the tests ran before the commit does not imply that nothing was edited between then and the push.
            if first not in implied or (resets and roles[first] is Role.CHECK):
                grouped[first, resets].append(then)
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
    # The more pairs of tools there are, the more runs it takes until none keeps its order by chance.
    least = max(MIN_RUNS, (len(set_off) ** 2).bit_length())
    earlier: dict[str, set[str]] = defaultdict(set)
    for (first, then), numbers in held.items():
        if Tally(set_off[then], set_off[then] - numbers).holds(least):
            earlier[then].add(first)
    return dict(earlier)


def _resets(runs: Sequence[Calls], first: str, then: str) -> tuple[str, ...]:
    """The tools after which `first` was always made again, where it had been made before them too, or they edit."""
    tallies: dict[str, Tally] = defaultdict(Tally)
    for number, calls in enumerate(runs):
        earliest = latest = inf  # when the first and the latest successful `first` began
        last_ended: dict[str, float] = {}  # for each tool that may undo it
        for call in calls:
            if call.tool == first:
                earliest = min(earliest, call.began)
                latest = call.began if call.succeeded else latest
            elif call.tool == then:
                for tool, ended in last_ended.items():
                    tallies[tool].note(number, held=ended < latest)
            elif call.role is Role.EDIT or (call.role is Role.ACTION and call.began > earliest):
                last_ended[call.tool] = call.ended
    return tuple(sorted(tool for tool, tally in tallies.items() if tally.holds(MIN_RUNS_FOR_A_TOOL + 1)))
