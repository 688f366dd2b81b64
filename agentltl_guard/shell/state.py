"""What is known at one point of a line, on every path that leads there."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from agentltl_guard.shell.nodes import Node
from agentltl_guard.shell.places import Place
from agentltl_guard.shell.values import Printed, Value

T = TypeVar("T")
Output = Callable[[], Printed | None]  # what a command prints, worked out only if the line uses it
Branches = Mapping[str, frozenset[str]]  # by the top folder of a checkout, the branches that it may be on

UNSURE = "?"  # among the options: others may be on too
AS_ON_DISK = ""  # among the branches: the line has not switched


class Shell(NamedTuple):
    """What a command finds when it starts. A variable that is not listed is unknown."""

    place: Place
    options: frozenset[str] = frozenset()
    variables: Mapping[str, Value] = {}
    functions: Mapping[str, Node] = {}
    exported: frozenset[str] = frozenset()  # the shapes of the assignments that may have been exported
    branches: Mapping[str, frozenset[str]] = {}
    absent: frozenset[str] = frozenset()  # the files that a test, such as `[ -f a ]`, has found not to exist

    def __or__(self, other: "Shell") -> "Shell":
        """What holds on both paths."""
        if other is self:
            return self
        return Shell(
            self.place | other.place,
            self.options if self.options == other.options else (self.options & other.options) | {UNSURE},
            _common(self.variables, other.variables),
            _common(self.functions, other.functions),
            self.exported | other.exported,
            _either_branch(self.branches, other.branches) if self.branches or other.branches else self.branches,
            self.absent & other.absent,
        )

    def in_place(self, place: Place, variables: Mapping[str, Value]) -> "Shell":
        return Shell(place, self.options, variables, self.functions, self.exported, self.branches)

    def child(self, place: Place, options: frozenset[str] = frozenset()) -> "Shell":
        """Of a program that this shell starts."""
        return Shell(place, options, exported=self.exported, branches=self.branches)


def _common(ours: Mapping[str, T], theirs: Mapping[str, T]) -> Mapping[str, T]:
    return (
        ours
        if ours is theirs or not ours
        else {name: value for name, value in ours.items() if theirs.get(name) == value}
    )


def _either_branch(ours: Branches, theirs: Branches) -> Branches:
    unswitched = frozenset([AS_ON_DISK])
    return {top: ours.get(top, unswitched) | theirs.get(top, unswitched) for top in {*ours, *theirs}}


class State:
    """The shell, and the commands that have surely begun, succeeded and failed, as bit masks.

    A state that is not `reachable` is still followed, so that the commands after it are listed.
    """

    __slots__ = ("begun", "failed", "reachable", "shell", "succeeded")

    def __init__(
        self, shell: Shell, begun: int = 0, succeeded: int = 0, failed: int = 0, reachable: bool = True
    ) -> None:
        self.shell = shell
        self.begun = begun
        self.succeeded = succeeded
        self.failed = failed
        self.reachable = reachable

    def with_shell(self, shell: Shell) -> "State":
        return State(shell, self.begun, self.succeeded, self.failed, self.reachable)

    def changed(self, **parts: Any) -> "State":
        """With these parts of the shell replaced."""
        return self.with_shell(self.shell._replace(**parts))

    def without_variables(self) -> "State":
        """After something that may have assigned to any."""
        return self.changed(variables={})

    def plus(self, begun: int, succeeded: int = 0, failed: int = 0) -> "State":
        return State(self.shell, self.begun | begun, self.succeeded | succeeded, self.failed | failed, self.reachable)

    def unreachable(self) -> "State":
        return State(self.shell, self.begun, self.succeeded, self.failed, False)

    def __or__(self, other: "State") -> "State":
        """What holds on both paths."""
        if other is self:
            return self
        if self.reachable != other.reachable:
            return self if self.reachable else other
        return State(
            self.shell if self.shell is other.shell else self.shell | other.shell,
            self.begun & other.begun,
            self.succeeded & other.succeeded,
            self.failed & other.failed,
            self.reachable,
        )


class Ends:
    """The states after a status of 0 and after any other."""

    __slots__ = ("failure", "output", "success")

    def __init__(self, success: State, failure: State, output: Output | None = None) -> None:
        self.success = success
        self.failure = failure
        self.output = output

    @staticmethod
    def any_status(state: State) -> "Ends":
        return Ends(state, state)

    @staticmethod
    def surely(state: State, *, succeeds: bool) -> "Ends":
        return Ends(state, state.unreachable()) if succeeds else Ends(state.unreachable(), state)

    @property
    def merged(self) -> State:
        """For a command that follows whatever the status was."""
        return self.success if self.success is self.failure else self.success | self.failure

    def without_output(self) -> "Ends":
        return Ends(self.success, self.failure)

    def each(self, change: Callable[[State], State]) -> "Ends":
        return Ends(change(self.success), change(self.failure), self.output)


def either(first: Ends, *others: Ends) -> Ends:
    for other in others:
        first = Ends(first.success | other.success, first.failure | other.failure)
    return first
