"""What encloses a command, and the ways to run a step in another context: in a process of its own, or in a loop."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from agentltl_guard.shell.listing import Listing
from agentltl_guard.shell.nodes import MAX_DEPTH, Node, TooLarge
from agentltl_guard.shell.places import AnyPath
from agentltl_guard.shell.state import UNSURE, Ends, Output, Shell, State, either
from agentltl_guard.shell.values import Value


class Jumps(NamedTuple):
    """The states in which the body of a loop is left early."""

    breaks: list[State]
    continues: list[State]


class Context(NamedTuple):
    listing: Listing
    exits: list[Ends]  # collects where this process ends early
    returns: list[Ends] | None = None  # the same for a function, inside one
    loops: tuple[Jumps, ...] = ()
    in_condition: bool | None = False  # there `set -e` does nothing. None: it may do nothing
    repeats: bool = False
    running: int = 0  # the calls that have not ended: earlier stages of a pipe, and wrappers
    rivals: int = 0  # the calls in the other branches of the choices that lead here
    here_text: Value | None = None  # the input, if it is a here-document
    piped: Output | None = None  # the input, if it is a pipe from a command whose output can be known
    redirects: Mapping[str, list[AnyPath]] = {}  # as the arguments that they give to a call
    assignments: tuple[Value, ...] = ()  # those written before the command
    depth: int = 0

    def deeper(self) -> "Context":
        """Inside a function, a wrapper or a script, any of which may go on to call itself."""
        self.listing.count_step()
        if self.depth >= MAX_DEPTH:
            raise TooLarge("it is nested too deeply or has too many commands")
        return self._replace(depth=self.depth + 1)


Step = Callable[[State, Context], Ends]
Run = Callable[[Node, State, Context], Ends]


class Turn(NamedTuple):
    """The states in which a loop goes round again, and in which it ends."""

    again: State
    done: State


def under_errexit(ends: Ends, context: Context) -> Ends:
    """Under `set -e`, a failure ends the shell."""
    options = ends.failure.shell.options
    if context.in_condition or not ("e" in options or UNSURE in options):
        return ends
    context.exits.append(Ends.surely(ends.failure, succeeds=False))
    surely_ends = "e" in options and context.in_condition is False
    return Ends(ends.success, ends.failure.unreachable(), ends.output) if surely_ends else ends


def in_subprocess(step: Step, state: State, context: Context, shell: Shell | None = None) -> Ends:
    """Its `exit` and its changes to the shell stay in that process. A change of git branch does not."""

    def back_outside(end: State) -> State:
        has_switched = end.shell.branches is not state.shell.branches
        return end.with_shell(state.shell._replace(branches=end.shell.branches) if has_switched else state.shell)

    exits: list[Ends] = []
    inner = context._replace(exits=exits, returns=None if context.returns is None else exits, loops=())
    ends = step(state.with_shell(shell) if shell else state, inner)
    return (either(ends, *exits) if exits else ends).each(back_outside)


def in_background(step: Step, state: State, context: Context, shell: Shell | None = None) -> Ends:
    """Nothing waits for it, so it may be at any point when the next command starts."""
    first = len(context.listing.calls)
    ends = in_subprocess(step, state, context, shell)
    context.listing.in_background |= context.listing.since(first)
    after = state.with_shell(state.shell | ends.merged.shell)
    return Ends(after, after, ends.output)


def in_loop(turn: Callable[[State, Context], Turn], state: State, context: Context) -> Ends:
    """Any number of turns. Whatever one turn changes is forgotten, and the turn is listed again without it."""
    first_call, first_exit = len(context.listing.calls), len(context.exits)
    while True:
        jumps = Jumps([], [])
        again, done = turn(state, context._replace(repeats=True, loops=(*context.loops, jumps)))
        shell = state.shell
        for each in (again, *jumps.continues):
            shell |= each.shell
        if shell == state.shell:
            return either(*map(Ends.any_status, [done, *jumps.breaks]))
        if shell.place != state.shell.place:
            shell = shell._replace(place=shell.place.anywhere())
        state = state.with_shell(shell)
        context.listing.forget_since(first_call)
        del context.exits[first_exit:]


def at_any_time(step: Step, state: State, context: Context, lasting: Mapping[str, Value] | None = None) -> None:
    """List commands that may run whenever and wherever, such as those of a trap. `lasting` variables never change."""
    shell = state.shell.child(state.shell.place.anywhere())
    shell = shell._replace(functions=state.shell.functions, variables=lasting or {})
    in_background(step, state, context._replace(repeats=True).deeper(), shell)


def leave(exits: list[Ends], ends: Ends) -> Ends:
    """The line goes on where `exits` are collected, and not here."""
    exits.append(ends)
    return ends.each(State.unreachable)
