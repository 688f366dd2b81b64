"""A proposed rule, and how much evidence one needs."""

import glob
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from keyword import iskeyword
from typing import Any

MIN_RUNS = 5  # that set a rule off
MIN_RUNS_FOR_A_TOOL = 2  # for one tool to join a rule that others support
TOLERANCE = 0.05  # the share of good runs that may break the rules, since even those make mistakes


@dataclass
class Proposal:
    id: str
    rule: dict[str, Any]  # its kind, as in a policy file
    why: str
    tools: frozenset[str]  # a call of one of these sets it off
    needs: frozenset[str] = frozenset()  # a tool that it demands before them
    remember: dict[str, Any] = field(default_factory=dict)


@dataclass
class Tally:
    """The runs, by their number, that set a guess off, and those that broke it."""

    set_off: set[int] = field(default_factory=set)
    broken: set[int] = field(default_factory=set)

    def note(self, run: int, held: bool) -> None:
        self.set_off.add(run)
        if not held:
            self.broken.add(run)

    def holds(self, least: int = MIN_RUNS) -> bool:
        return len(self.set_off) >= least and len(self.broken) <= TOLERANCE * len(self.set_off)


def runs_behind(tallies: Iterable[Tally]) -> int:
    return len({run for tally in tallies for run in tally.set_off})


def names(tools: Iterable[str]) -> str | list[str]:
    """Tools as a target's `tool`."""
    escaped = [glob.escape(tool) for tool in sorted(tools)]
    return escaped[0] if len(escaped) == 1 else escaped


def identifier(text: str) -> str:
    return re.sub(r"\W+", "_", text, flags=re.ASCII).strip("_0123456789") or "value"


def last_field(path: str) -> str:
    return path.rpartition(".")[2]


def field_of(name: str, path: str) -> str:
    """An expression for a dotted path, whose fields need not be names in Python."""
    is_name = {part: part.isidentifier() and not iskeyword(part) for part in path.split(".")}
    return name + "".join(f".{part}" if is_name[part] else f"[{json.dumps(part)}]" for part in path.split("."))


def variable(path: str) -> str:
    return "$" + identifier(last_field(path))
