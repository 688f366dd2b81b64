"""Propose that an id must come from the text of an earlier result, for tools that answer in prose."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from agentltl_guard.suggestions.calls import Calls, holds_ids
from agentltl_guard.suggestions.proposals import MIN_RUNS, Proposal, Tally, field_of, identifier, names
from agentltl_guard.suggestions.tools import Role


def propose(runs: Sequence[Calls], tied: Sequence[Proposal]) -> Iterator[Proposal]:
    """Only for the tools that no other rule ties to a value."""
    covered = {tool for proposal in tied for tool in proposal.tools}
    values: dict[tuple[str, str], set[str]] = defaultdict(set)  # by tool and argument
    set_off: dict[tuple[str, str], set[int]] = defaultdict(set)
    always_gave: dict[tuple[str, str, int], set[str]] = {}  # the tools that gave each of its values in a run
    for number, calls in enumerate(runs):
        with_text = [call for call in calls if call.text]
        for call in (call for call in calls if call.role is Role.ACTION and call.tool not in covered):
            for path, (value, *others) in call.arguments.items():
                if others or "*" in path or not holds_ids(path, [value]):
                    continue
                givers = {each.tool for each in with_text if each.permits(call) and value in each.text} - {call.tool}
                values[call.tool, path].add(value)
                set_off[call.tool, path].add(number)
                always_gave[call.tool, path, number] = always_gave.get((call.tool, path, number), givers) & givers
    for (tool, path), numbers in sorted(set_off.items()):
        for source in sorted({giver for number in numbers for giver in always_gave[tool, path, number]}):
            broken = {number for number in numbers if source not in always_gave[tool, path, number]}
            if len(values[tool, path]) >= MIN_RUNS and Tally(numbers, broken).holds():
                yield _proposal(tool, path, source)
                break


def _proposal(tool: str, path: str, source: str) -> Proposal:
    texts = f"{identifier(source)}_said"
    return Proposal(
        id=f"known-{path}",
        rule={"require": {"tool": names([tool]), "that": f"{field_of('args', path)} in {texts}"}},
        why=f"Use only a value of {path} that {source} has returned.",
        tools=frozenset([tool]),
        needs=frozenset([source]),
        remember={texts: {"from": {"tool": names([source])}, "text": "result"}},
    )
