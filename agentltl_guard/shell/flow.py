"""Follow a line's control flow, to find what is surely so when each command starts and when the line ends."""

from functools import partial

from agentltl_guard.shell import nodes
from agentltl_guard.shell.commands import Commands
from agentltl_guard.shell.context import (
    Context,
    Jumps,
    Turn,
    at_any_time,
    in_background,
    in_loop,
    in_subprocess,
    under_errexit,
)
from agentltl_guard.shell.listing import Listing
from agentltl_guard.shell.nodes import Node
from agentltl_guard.shell.parser import Parser
from agentltl_guard.shell.programs import Programs
from agentltl_guard.shell.shapes import ANY
from agentltl_guard.shell.state import UNSURE, Ends, Shell, State, either
from agentltl_guard.shell.substitution import Expander
from agentltl_guard.shell.values import Value, is_many, one_of, shapes_of

MAX_UNROLLED = 64  # a `for` over more words than this counts as a loop of unknown length


class Flow:
    """Walks the compound commands of one line. Its simple commands are left to `Commands`, which lists them."""

    def __init__(self, programs: Programs, listing: Listing) -> None:
        self.listing = listing
        self.parser = Parser()
        self.expander = Expander(listing, self.run)
        self.commands = Commands(programs, self.parser, self.expander, self.run)

    def lines(self, texts: list[str], shell: Shell) -> Ends:
        """Of several lines it is not known whether they share a shell, so each is read both ways."""
        start = State(shell)
        ends = Ends.any_status(start)
        for text in texts:
            state = ends.merged
            context = Context(self.listing, exits=[])
            ends = self.run(self.parser.parse(text), state.with_shell(shell | state.shell), context)
            ends = either(ends, *context.exits)
        for body in list(self.listing.defined.values()):
            if body is not None:  # a function that is not called here may be called unseen
                at_any_time(partial(self.run, body), start, Context(self.listing, exits=[]))
        return Ends.any_status(ends.merged) if self.listing.status_proves_nothing else ends

    def run(self, node: Node, state: State, context: Context) -> Ends:
        self.listing.count_step()
        match node:
            case nodes.Simple():
                return self.commands.simple(node, state, context)
            case nodes.Chain():
                return self._chain(node, state, context)
            case nodes.Sequence():
                return self._sequence(node, state, context)
            case nodes.Pipeline():
                return self._pipeline(node, state, context)
            case nodes.Negation():
                return self._negation(node, state, context)
            case nodes.Subshell():
                return under_errexit(in_subprocess(partial(self.run, node.body), state, context), context)
            case nodes.Background():
                started = in_background(partial(self.run, node.body), state, context)
                return Ends.surely(started.merged, succeeds=True)
            case nodes.Redirected():
                return self.commands.redirected(node, state, context)
            case nodes.Conditional():
                return self._conditional(node, state, context)
            case nodes.Case():
                return self._case(node, state, context)
            case nodes.Loop():
                return self._loop(node, state, context)
            case nodes.ForEach():
                return self._for_each(node, state, context)
            case nodes.Function():
                return self._function(node, state)
            case nodes.Test():
                return self._test(node, state, context)

    def _sequence(self, node: nodes.Sequence, state: State, context: Context) -> Ends:
        ends = Ends.surely(state, succeeds=True)
        for step in node.steps:
            ends = self.run(step, ends.merged, context)
        return ends.without_output()

    def _chain(self, node: nodes.Chain, state: State, context: Context) -> Ends:
        as_condition = context if context.in_condition else context._replace(in_condition=True)
        ends = self.run(node.first, state, as_condition)
        success, failure = ends.success, ends.failure
        for number, (operator, link) in enumerate(node.links, 1):
            link_context = context if number == len(node.links) else as_condition
            if operator == "&&":
                ends = self.run(link, success, link_context)
                success, failure = ends.success, failure | ends.failure
            else:
                ends = self.run(link, failure, link_context)
                success, failure = success | ends.success, ends.failure
        return Ends(success, failure)

    def _negation(self, node: nodes.Negation, state: State, context: Context) -> Ends:
        # Under `!`, bash suspends `set -e` only if it is on already.
        is_suspended = "e" in state.shell.options or context.in_condition
        ends = self.run(node.body, state, context._replace(in_condition=True if is_suspended else None))
        return Ends(success=ends.failure, failure=ends.success)

    def _pipeline(self, node: nodes.Pipeline, state: State, context: Context) -> Ends:
        has_pipefail = "pipefail" in state.shell.options
        self.listing.pipe_hides_status |= not has_pipefail
        first = len(self.listing.calls)
        stage_context = context
        shell = state.shell
        begun = succeeded = 0
        for stage in node.stages:
            last = in_subprocess(partial(self.run, stage), state.with_shell(shell), stage_context)
            ended = last.merged
            shell = ended.shell
            begun |= ended.begun
            succeeded |= last.success.succeeded
            if stage is not node.stages[-1]:
                running = context.running | self.listing.since(first)
                stage_context = context._replace(running=running, here_text=None, piped=last.output)
        any_may_have_failed = has_pipefail or UNSURE in state.shell.options
        failure = state.with_shell(shell) if any_may_have_failed else last.failure
        ends = Ends(last.success.plus(begun, succeeded if has_pipefail else 0), failure.plus(begun), last.output)
        return under_errexit(ends, context)

    def _test(self, node: nodes.Test, state: State, context: Context) -> Ends:
        _, expanded = self.expander.expand([node.word], state, context, whole=True)
        state = expanded.merged
        return under_errexit(Ends.any_status(state.without_variables() if node.assigns else state), context)

    def _function(self, node: nodes.Function, state: State) -> Ends:
        self.listing.defined[node.name] = node.body
        return Ends.surely(state.changed(functions={**state.shell.functions, node.name: node.body}), succeeds=True)

    def _conditional(self, node: nodes.Conditional, state: State, context: Context) -> Ends:
        test = self.run(node.test, state, context._replace(in_condition=True))
        first = len(self.listing.calls)
        then = self.run(node.then, test.success, context)
        return either(then, self.run(node.otherwise, test.failure, self._instead_of(first, context)))

    def _instead_of(self, first: int, context: Context) -> Context:
        """For a branch that runs only if the calls from `first` on did not. In a loop, both may."""
        return context if context.repeats else context._replace(rivals=context.rivals | self.listing.since(first))

    def _case(self, node: nodes.Case, state: State, context: Context) -> Ends:
        _, expanded = self.expander.expand(node.words, state, context, whole=True)
        state = expanded.merged
        ends = Ends.surely(state, succeeds=True)
        first = len(self.listing.calls)
        for branch in node.branches:
            if node.falls_through:
                ends = either(ends, self.run(branch, ends.merged, context))
            else:
                ends = either(ends, self.run(branch, state, self._instead_of(first, context)))
        return ends

    def _loop(self, node: nodes.Loop, state: State, context: Context) -> Ends:
        def turn(start: State, inner: Context) -> Turn:
            test = self.run(node.test, start, inner._replace(in_condition=True))
            enters, done = (test.failure, test.success) if node.until else (test.success, test.failure)
            return Turn(again=self.run(node.body, enters, inner).merged, done=done)

        return in_loop(turn, state, context)

    def _for_each(self, node: nodes.ForEach, state: State, context: Context) -> Ends:
        values, expanded = self.expander.expand(node.words or [], state, context)
        state = expanded.merged
        if not 0 < len(values) <= MAX_UNROLLED or any(map(is_many, values)):
            # The body of a loop over nothing is still listed, with a name that is no file's.
            value = f"(no {node.name})" if node.words and not values else _any_of(node.name, values)

            def turn(start: State, inner: Context) -> Turn:
                return Turn(again=self._body(node, value, start, inner).merged, done=start)

            return in_loop(turn, state, context)
        ends = Ends.surely(state, succeeds=True)
        breaks: list[State] = []
        for value in values:
            jumps = Jumps(breaks, continues=[])
            ends = self._body(node, value, ends.merged, context._replace(loops=(*context.loops, jumps)))
            ends = either(ends, *map(Ends.any_status, jumps.continues))
        return either(ends.without_output(), *map(Ends.any_status, breaks))

    def _body(self, node: nodes.ForEach, value: Value, state: State, context: Context) -> Ends:
        return self.run(node.body, state.changed(variables={**state.shell.variables, node.name: value}), context)


def _any_of(name: str, values: list[Value]) -> Value:
    """The variable of a loop over these."""
    shapes = [shape for value in values for shape in shapes_of(value)]
    return one_of(f"${name}", shapes or [ANY])
