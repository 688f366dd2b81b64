"""Follow a line's control flow, to find what is surely so when each command starts and when the line ends."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

from agentltl_guard.shell import nodes
from agentltl_guard.shell.nodes import MAX_DEPTH, Node, TooLarge, Word
from agentltl_guard.shell.state import Ends, Shell, State, either, exits_with, whichever
from agentltl_guard.shell.values import Pattern, Value

MAX_STEPS = 10_000
MAX_UNROLLED = 64  # a `for` over more words than this counts as a loop of unknown length

Step = Callable[[State], Ends]


class Flow(ABC):
    def __init__(self) -> None:
        self.calls: list[Any] = []
        self.aside = 0  # the commands that nothing waits for
        self.around = 0  # the commands that are still running: earlier stages of a pipe, and wrappers
        self.repeats = False
        self.stdin: Value | None = None  # the text of a here-document
        self.tested: bool | None = False  # in a condition, where `set -e` does nothing; None: it may do nothing
        self.rivals = 0  # the commands in the other branches of the choices that lead here
        self.hides_status = False
        self.exits: list[Ends] = []
        self.returns: list[Ends] | None = None
        self.loops: list[tuple[list[State], list[State]]] = []  # where each one is left, and where it starts again
        self.defined: dict[str, Node | None] = {}  # functions and aliases, on any path; None once called
        self.steps = self.depth = 0

    @abstractmethod
    def simple(self, node: nodes.Simple, state: State) -> Ends: ...

    @abstractmethod
    def redirected(self, node: nodes.Redirected, state: State) -> Ends: ...

    @abstractmethod
    def expand(self, words: list[Word], state: State, *, whole: bool = False) -> tuple[list[Value], Ends]: ...

    def run(self, node: Node, state: State) -> Ends:
        self.descend()
        ends: Ends = getattr(self, type(node).__name__.lower())(node, state)
        self.depth -= 1
        return ends

    def descend(self) -> None:
        self.steps, self.depth = self.steps + 1, self.depth + 1
        if self.steps > MAX_STEPS or self.depth > 2 * MAX_DEPTH:
            raise TooLarge("it is nested too deeply or has too many commands")

    def since(self, first: int) -> int:
        """The mask of the commands from this index on."""
        return (1 << len(self.calls)) - (1 << first)

    def checked(self, ends: Ends) -> Ends:
        """Under `set -e`, a failure ends the shell."""
        good, bad = ends
        if self.tested or bad.shell.options.isdisjoint("e?"):
            return ends
        self.exits.append((bad.dead(), bad))
        return good, bad.dead() if "e" in bad.shell.options and self.tested is False else bad

    def condition(self, node: Node, state: State, surely: bool = True) -> Ends:
        tested, self.tested = self.tested, surely or self.tested or None
        ends = self.run(node, state)
        self.tested = tested
        return ends

    def apart(self, step: Step, state: State, shell: Shell | None = None) -> Ends:
        """In another process, whose changes to the shell and whose `exit` stay there."""
        outer, self.exits, self.loops = (self.exits, self.loops, self.returns), [], []
        self.returns = None if self.returns is None else self.exits
        good, bad = either(step(state.within(shell) if shell else state), *self.exits)
        self.exits, self.loops, self.returns = outer
        return good.within(state.shell), bad.within(state.shell)

    def detached(self, step: Step, state: State, shell: Shell | None = None) -> Ends:
        first = len(self.calls)
        self.apart(step, state, shell)
        self.aside |= self.since(first)
        return state, state

    def sequence(self, node: nodes.Sequence, state: State) -> Ends:
        ends = exits_with(state, True)
        for step in node.steps:
            ends = self.run(step, whichever(ends))
        return ends

    def chain(self, node: nodes.Chain, state: State) -> Ends:
        good, bad = self.condition(node.links[0][1], state)
        for at, (joiner, link) in enumerate(node.links[1:], 2):
            ends = (self.condition if at < len(node.links) else self.run)(link, good if joiner == "&&" else bad)
            good, bad = (ends[0], bad | ends[1]) if joiner == "&&" else (good | ends[0], ends[1])
        return good, bad

    def pipeline(self, node: nodes.Pipeline, state: State) -> Ends:
        if node.negated:
            # Under `!`, bash suspends `set -e` only if it is on already.
            inner = nodes.Pipeline(node.stages, False) if node.stages[1:] else node.stages[0]
            good, bad = self.condition(inner, state, surely="e" in state.shell.options)
            return bad, good
        around, first, pipefail = self.around, len(self.calls), "pipefail" in state.shell.options
        self.hides_status |= not pipefail
        begun = succeeded = 0
        for stage in node.stages:
            good, bad = self.apart(partial(self.run, stage), state)
            self.stdin = None
            begun, succeeded = begun | (good | bad).begun, succeeded | good.succeeded
            self.around |= self.since(first)
        self.around = around
        bad = state if pipefail or "?" in state.shell.options else bad
        return self.checked((good.plus(begun, succeeded if pipefail else 0), bad.plus(begun)))

    def subshell(self, node: nodes.Subshell, state: State) -> Ends:
        if node.background:
            self.detached(partial(self.run, node.body), state)
            return exits_with(state, True)
        return self.checked(self.apart(partial(self.run, node.body), state))

    def test(self, node: nodes.Test, state: State) -> Ends:
        state = whichever(self.expand([node.word], state, whole=True)[1])
        state = state if getattr(node.word, "text", "").startswith("[[") else state.knowing({})
        return self.checked((state, state))

    def function(self, node: nodes.Function, state: State) -> Ends:
        self.defined[node.name] = node.body
        return exits_with(state.changed(functions=state.shell.functions | {node.name: node.body}), True)

    def conditional(self, node: nodes.Conditional, state: State) -> Ends:
        good, bad = self.condition(node.test, state)
        first = len(self.calls)
        return either(self.run(node.then, good), self.instead(first, node.otherwise, bad))

    def instead(self, first: int, node: Node, state: State) -> Ends:
        """A branch that runs only if the commands from `first` on did not. In a loop, both may."""
        rivals = self.rivals
        self.rivals |= 0 if self.repeats else self.since(first)
        try:
            return self.run(node, state)
        finally:
            self.rivals = rivals

    def case(self, node: nodes.Case, state: State) -> Ends:
        state = whichever(self.expand(node.words, state, whole=True)[1])
        ends, first = exits_with(state, True), len(self.calls)
        for branch in node.branches:
            taken = self.run(branch, whichever(ends)) if node.falls_through else self.instead(first, branch, state)
            ends = either(ends, taken)
        return ends

    def loop(self, node: nodes.Loop, state: State) -> Ends:
        def turn(start: State) -> tuple[State, State]:
            enters, leaves = self.condition(node.test, start)[:: -1 if node.until else 1]
            return whichever(self.run(node.body, enters)), leaves

        return self.repeated(turn, state)

    def foreach(self, node: nodes.ForEach, state: State) -> Ends:
        values, ends = self.expand(node.words or [], state)
        state = whichever(ends)

        def turn(start: State, value: Value | None) -> Ends:
            variables = {name: each for name, each in start.shell.variables.items() if name != node.name}
            variables |= {} if value is None else {node.name: value}
            return self.run(node.body, start.knowing(variables))

        if (
            node.words is None
            or not 0 < len(values) <= MAX_UNROLLED
            or any(getattr(each, "many", False) for each in values)
        ):
            only = values[0] if len(values) == 1 and isinstance(values[0], Pattern) and not values[0].splits else None
            return self.repeated(lambda start: (whichever(turn(start, only)), start), state)
        ends, left = exits_with(state, True), list[State]()
        for value in values:
            self.loops.append((left, []))
            ends = turn(whichever(ends), value)
            ends = either(ends, *((each, each) for each in self.loops.pop()[1]))
        return either(ends, *((each, each) for each in left))

    def repeated(self, turn: Callable[[State], tuple[State, State]], state: State) -> Ends:
        """`turn` gives the states in which it goes round and in which it leaves. Forget what changes in it."""
        first, exits, repeats, self.repeats = len(self.calls), len(self.exits), self.repeats, True
        while True:
            self.loops.append(([], []))
            again, leaves = turn(state)
            left, restarted = self.loops.pop()
            shell = state.shell
            for each in (again, *restarted):
                shell |= each.shell
            if shell == state.shell:
                break
            place = shell.place if shell.place == state.shell.place else shell.place.anywhere()
            state = state.within(shell).changed(place=place)
            del self.calls[first:], self.exits[exits:]
            self.aside &= (1 << first) - 1
        self.repeats = repeats
        return either((leaves, leaves), *((each, each) for each in left))
