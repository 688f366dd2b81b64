"""What is known at one point of a line, on every path that leads there."""

from typing import Any, NamedTuple

from agentltl_guard.shell.nodes import Node
from agentltl_guard.shell.values import Place, Value

UNSURE = frozenset("?")  # among the options: others may be on too


def _common(ours: dict[str, Any], theirs: dict[str, Any]) -> dict[str, Any]:
    return ours if ours is theirs else {name: value for name, value in ours.items() if theirs.get(name) == value}


class Shell(NamedTuple):
    """The shell's own state. A variable that is not listed is unknown."""

    place: Place
    options: frozenset[str]
    variables: dict[str, Value]
    functions: dict[str, Node]

    def __or__(self, other: "Shell") -> "Shell":
        if other is self:
            return self
        variables, functions = _common(self.variables, other.variables), _common(self.functions, other.functions)
        options = self.options if self.options == other.options else self.options & other.options | UNSURE
        return Shell(self.place | other.place, options, variables, functions)


class State:
    """Sets of commands are bit masks. A state that is not `live` cannot be reached; its commands are still listed."""

    __slots__ = ("begun", "failed", "live", "shell", "succeeded")

    def __init__(self, shell: Shell, begun: int = 0, succeeded: int = 0, failed: int = 0, live: bool = True) -> None:
        self.shell, self.begun, self.succeeded, self.failed, self.live = shell, begun, succeeded, failed, live

    def within(self, shell: Shell) -> "State":
        return State(shell, self.begun, self.succeeded, self.failed, self.live)

    def knowing(self, variables: dict[str, Value]) -> "State":
        return self.changed(variables=variables)

    def changed(self, **parts: Any) -> "State":
        return self.within(self.shell._replace(**parts))

    def plus(self, begun: int, succeeded: int = 0, failed: int = 0) -> "State":
        return State(self.shell, self.begun | begun, self.succeeded | succeeded, self.failed | failed, self.live)

    def dead(self) -> "State":
        return State(self.shell, self.begun, self.succeeded, self.failed, False)

    def __or__(self, other: "State") -> "State":
        """What holds on both paths."""
        if self.live != other.live:
            return self if self.live else other
        succeeded, failed = self.succeeded & other.succeeded, self.failed & other.failed
        return State(self.shell | other.shell, self.begun & other.begun, succeeded, failed, self.live)


Ends = tuple[State, State]  # after a status of 0, and after any other


def either(*all_ends: Ends) -> Ends:
    good, bad = all_ends[0]
    for other_good, other_bad in all_ends[1:]:
        good, bad = good | other_good, bad | other_bad
    return good, bad


def exits_with(state: State, success: bool) -> Ends:
    return (state, state.dead()) if success else (state.dead(), state)


def whichever(ends: Ends) -> State:
    return ends[0] if ends[0] is ends[1] else ends[0] | ends[1]
