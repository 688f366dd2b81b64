"""Propose that the latest look-up of a value must show a certain status, or a flag such as `eligible`."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from agentltl_guard.suggestions.calls import Call, Values
from agentltl_guard.suggestions.proposals import (
    MIN_RUNS,
    MIN_RUNS_FOR_A_TOOL,
    Proposal,
    Tally,
    field_of,
    identifier,
    last_field,
    names,
    runs_behind,
)

_STATUS = re.compile(r"(\w+_)?(status|state|stage|phase)|\w+(Status|State)")
_POSTAL_STATE = re.compile(r"(address|location|billing|shipping)\w*\.state$", re.IGNORECASE)
_FLAG_VALUES = {"true", "false"}
_MAX_STATUSES = 3
_MAX_CHANCE = 0.05


class Seen(NamedTuple):
    """What the latest look-up of its value had shown, when a tool was called."""

    run: int
    result: Values


def propose(look_ups: Sequence[Call], key: str, argument: str, seen: Mapping[str, list[Seen]]) -> Iterator[Proposal]:
    """`look_ups` are calls of one tool, with the value in `key`. The tools in `seen` have it in `argument`."""
    source = look_ups[0].tool
    record = identifier(source)
    remember = {record: {"from": {"tool": names([source])}, "key": field_of("args", key)}}
    for path, shown in sorted(_status_fields(look_ups).items()):
        tallies: dict[tuple[str, ...], dict[str, Tally]] = defaultdict(dict)
        for tool, calls in seen.items():
            if allowed := _fewest_statuses(calls, path, shown):
                tallies[allowed][tool] = _tally(calls, path, allowed)
        for allowed, by_tool in sorted(tallies.items()):
            runs = runs_behind(by_tool.values())
            # Results have many flags, and a few values cover most of anything, so those must not hold by chance.
            is_one_status = len(allowed) == 1 and shown.keys() != _FLAG_VALUES
            chance = (sum(shown[status] for status in allowed) / shown.total()) ** runs
            if runs >= MIN_RUNS and (is_one_status or chance <= _MAX_CHANCE):
                condition = field_of(f"{record}[{field_of('args', argument)}]", path) + _test(allowed)
                rule = {"require": {"tool": names(by_tool), "that": condition}}
                name = last_field(path) if shown.keys() == _FLAG_VALUES else "-or-".join(allowed)
                negation = "not-" if allowed == ("false",) else ""
                why = f"The latest {source} must show that {path} is {' or '.join(allowed)}."
                yield Proposal(f"only-if-{negation}{name}", rule, why, frozenset(by_tool), remember=remember)


def _status_fields(look_ups: Sequence[Call]) -> dict[str, Counter[str]]:
    """How often each value was shown, for the statuses and flags that vary."""
    shown: dict[str, Counter[str]] = defaultdict(Counter)
    for call in look_ups:
        for path, values in call.result.items():
            if len(values) == 1 and "*" not in path and not _POSTAL_STATE.search(path):
                shown[path].update(values)
    return {
        path: counts
        for path, counts in shown.items()
        if path and len(counts) > 1 and (_STATUS.fullmatch(last_field(path)) or counts.keys() == _FLAG_VALUES)
    }


def _fewest_statuses(calls: Sequence[Seen], path: str, shown: Counter[str]) -> tuple[str, ...]:
    """Those under which a tool was called, if some others are left."""
    counts = Counter(status for call in calls for status in call.result.get(path, ()))
    commonest = [status for status, _ in counts.most_common(min(_MAX_STATUSES, len(shown) - 1))]
    for size in range(1, len(commonest) + 1):
        allowed = tuple(sorted(commonest[:size]))
        if _tally(calls, path, allowed).holds(MIN_RUNS_FOR_A_TOOL):
            return allowed
    return ()


def _tally(calls: Sequence[Seen], path: str, allowed: Sequence[str]) -> Tally:
    tally = Tally()
    for call in calls:
        tally.note(call.run, held=any(call.result.get(path) == [status] for status in allowed))
    return tally


def _test(allowed: Sequence[str]) -> str:
    literals = [each if each in _FLAG_VALUES else json.dumps(each, ensure_ascii=False) for each in allowed]
    return f" == {literals[0]}" if len(literals) == 1 else f" in [{', '.join(literals)}]"
