"""Follow a simple command: expand its words, list its call, and go on into whatever it runs in its turn."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import takewhile

from agentltl_guard.shell import nodes
from agentltl_guard.shell.branches import after_switching, surely_switches
from agentltl_guard.shell.builtins import BUILTINS, Use
from agentltl_guard.shell.context import (
    Context,
    Run,
    Turn,
    in_background,
    in_loop,
    in_subprocess,
    leave,
    under_errexit,
)
from agentltl_guard.shell.effects import add_effects
from agentltl_guard.shell.listing import ListedCall
from agentltl_guard.shell.nodes import Redirect, Unreadable
from agentltl_guard.shell.parser import Parser
from agentltl_guard.shell.programs import Invocation, Programs, program_name
from agentltl_guard.shell.state import Ends, Shell, State, either
from agentltl_guard.shell.substitution import Expander
from agentltl_guard.shell.values import Pattern, Printed, Value, is_many, known_part, one_of, shapes_of, written
from agentltl_guard.shell.wrappers import Launch, launches

_ARGUMENTS_OF_REDIRECT = {
    "<": ["redirect_from"],
    "<>": ["redirect_from", "redirect_to"],
    **{operator: ["redirect_to"] for operator in (">>", "&>>")},
    **{operator: ["redirect_to", "overwrite_to"] for operator in (">", ">|", "&>", ">&")},
}
_is_device = re.compile(r"/dev/(null|stdout|stderr|tty|fd/.)").fullmatch
_STAY_IN_THE_SHELL = ("command", "builtin", "time")  # wrappers that start no process


class Commands:
    """`run` follows a compound command, such as the body of a function."""

    def __init__(self, programs: Programs, parser: Parser, expander: Expander, run: Run) -> None:
        self.programs = programs
        self.parser = parser
        self.expander = expander
        self.listing = expander.listing
        self.run = run

    def simple(self, node: nodes.Simple, state: State, context: Context) -> Ends:
        self.listing.count_words(len(node.words) + len(node.text) // 100)
        words, ends = self.expander.expand(node.words, state, context)
        inner = context
        for name, word in node.assignments:
            [value], ends = self.expander.expand([word], ends.merged, context, whole=True)
            ends = ends.each(partial(_assigned, name, value, lasts=not words))
            assignment = one_of(f"{name}={written(value)}", [f"{name}={shape}" for shape in shapes_of(value)])
            inner = inner._replace(assignments=(*inner.assignments, assignment))
        state = ends.merged
        if node.redirects:
            state, inner = self._redirect(node.redirects, state, inner)
        if words:
            ends = self._command(words, node.text, state, inner)
        elif node.redirects:
            self._list_redirects(node.text, state, inner)
            ends = Ends.any_status(state)
        if node.redirects and words:
            ends = self._after_redirects(node.redirects, words[0], ends, state)
        return under_errexit(ends, context)

    def _after_redirects(self, redirects: list[Redirect], program: Value, ends: Ends, before: State) -> Ends:
        if program in BUILTINS or program in self.listing.defined:  # these do nothing if a redirection fails
            ends = Ends(ends.success, ends.failure | before, ends.output)
        diverts_output = any(">" in each.operator and each.descriptor != "2" for each in redirects)
        return ends.without_output() if diverts_output else ends

    def redirected(self, node: nodes.Redirected, state: State, context: Context) -> Ends:
        first = len(self.listing.calls)
        state, inner = self._redirect(node.redirects, state, context)
        ends = self.run(node.body, state, inner)
        is_listed = any(call.args.keys() >= inner.redirects.keys() for call in self.listing.calls[first:])
        if inner.redirects and not is_listed:
            self._list_redirects(node.text, state, inner)
        failed_to_open = under_errexit(Ends.any_status(state), context).failure
        return Ends(ends.success, ends.failure | failed_to_open)

    def _redirect(self, redirects: list[Redirect], state: State, context: Context) -> tuple[State, Context]:
        arguments = dict(context.redirects)
        for redirect in redirects:
            is_text = redirect.operator.startswith("<<")
            values, ends = self.expander.expand([redirect.target], state, context, whole=is_text)
            state = ends.merged
            if redirect.operator.startswith("<"):
                is_input = redirect.descriptor in ("", "0")
                here_text = values[0] if is_input and is_text else None
                piped = ends.output if is_input and not is_text else None  # of `< <(command)`
                context = context._replace(here_text=here_text, piped=piped)
            for value in values:
                for name in _arguments_of(redirect.operator, known_part(value)):
                    earlier = arguments.get(name, [])
                    self.listing.count_words(len(earlier) // 10)
                    arguments[name] = [*earlier, state.shell.place.path(value)]
        return state, context._replace(redirects=arguments)

    def _list_redirects(self, text: str, state: State, context: Context) -> None:
        """Redirections that no command carries still open their files."""
        self._list(self.programs.invocation("true", [], state.shell.place), text, state, context)

    def _list(self, invocation: Invocation, text: str, state: State, context: Context) -> int:
        args = {**invocation.args, **context.redirects} if context.redirects else invocation.args
        add_effects(args, invocation, state.shell, context)
        ended = self.listing.since(0) & ~(self.listing.in_background | context.running)
        call = ListedCall(invocation.tool, args, text, state.succeeded, ended, context.rivals, context.repeats)
        return self.listing.add(call)

    def _command(self, words: list[Value], text: str, state: State, context: Context, wrapper: str = "") -> Ends:
        """`wrapper` is the program that runs it, if the shell itself does not."""
        try:
            if wrapper in ("", "time") and words[0] in self.listing.defined:
                return self._call_function(words, state, context)
            invocation = self.programs.invocation(program_name(words[0]), words[1:], state.shell.place)
            bit = self._list(invocation, text, state, context)
            in_shell = wrapper in ("", *_STAY_IN_THE_SHELL) and "/" not in known_part(words[0])
            ends = self._follow(invocation, text, state.plus(bit), context, bit, in_shell)
            return Ends(ends.success.plus(bit, succeeded=bit), ends.failure.plus(bit, failed=bit), ends.output)
        except Unreadable as cause:
            # Read on, so that a person who approves the line does not waive the rules on the rest of it.
            self.listing.unreadable = self.listing.unreadable or str(cause)
            self.listing.status_proves_nothing = True
            return Ends.any_status(state.without_variables())

    def _follow(
        self, invocation: Invocation, text: str, state: State, context: Context, bit: int, in_shell: bool
    ) -> Ends:
        """What a command does besides being a call."""
        name = invocation.program
        if in_shell and name in BUILTINS:
            run_script = partial(self._script_within, bit)
            return BUILTINS[name](Use(name, invocation.words, state, context, self.expander.variables, run_script))
        switched = after_switching(invocation, state)
        is_sure = switched is not state and not state.shell.branches and surely_switches(invocation)
        ends = Ends(switched, switched if is_sure else state, partial(_output, invocation, state.shell, context))
        for launch in launches(invocation, context):
            assignments = (*context.assignments, *launch.assignments)
            inner = context._replace(running=context.running | bit, assignments=assignments).deeper()
            launched = self._launch(launch, text, state, inner, name if in_shell else "a program")
            ends = launched if launch.how == "once" else launched.without_output()
        return ends

    def _launch(self, launch: Launch, text: str, state: State, context: Context, wrapper: str) -> Ends:
        def step(start: State, inner: Context) -> Ends:
            if isinstance(launch.command, str):
                new_shell = inner._replace(in_condition=False, returns=None, here_text=None)
                start = start.changed(variables=_numbered(launch.arguments, first=0))
                return self._script(launch.command, start, new_shell)
            self.listing.count_words(len(launch.command))
            return self._command(launch.command, text, start, inner, wrapper)

        def turn(start: State, inner: Context) -> Turn:
            child = start.shell.child(launch.place, launch.options)
            return Turn(again=in_subprocess(step, start, inner._replace(piped=None), child).merged, done=start)

        if wrapper in _STAY_IN_THE_SHELL:
            return step(state, context)
        shell = state.shell.child(launch.place, launch.options)
        if launch.how == "once":
            ends = in_subprocess(step, state, context, shell)
        elif launch.how == "aside":
            ends = in_background(step, state, context, shell)
        else:
            ends = in_loop(turn, state, context)
        return leave(context.exits, ends) if wrapper == "exec" else ends

    def _script(self, script: str, state: State, context: Context) -> Ends:
        return self.run(self.parser.parse(script), state, context.deeper())

    def _script_within(self, bit: int, script: str, state: State, context: Context) -> Ends:
        """While the call with this bit is running."""
        return self._script(script, state, context._replace(running=context.running | bit))

    def _call_function(self, words: list[Value], state: State, context: Context) -> Ends:
        name = known_part(words[0])
        if name not in state.shell.functions:
            raise Unreadable(f"{name!r} may be an alias or a function")
        self.listing.defined[name] = None
        returns: list[Ends] = []
        inner = context._replace(returns=returns, loops=()).deeper()
        ends = self.run(state.shell.functions[name], state.changed(variables=_numbered(words[1:], first=1)), inner)
        return either(ends, *returns).each(State.without_variables)


def _output(invocation: Invocation, shell: Shell, context: Context) -> Printed | None:
    from agentltl_guard.shell.outputs import output_of  # few lines use what a command prints

    return output_of(invocation, shell, context)


def _numbered(arguments: Sequence[Value], first: int) -> dict[str, Value]:
    """`$1` and so on, up to the first word that may be several."""
    single = takewhile(lambda word: not is_many(word), arguments)
    return {str(number): word for number, word in enumerate(single, first)}


def _assigned(target: str, value: Value, state: State, *, lasts: bool) -> State:
    """An assignment before a command lasts only for that command. One to `a[0]` or by `+=` is not followed."""
    name = target.rstrip("+").partition("[")[0]
    known = value if lasts and target.isidentifier() else Pattern(f"${name}")
    return state.changed(variables={**state.shell.variables, name: known})


def _arguments_of(operator: str, target: str) -> list[str]:
    """The arguments under which a redirection's file is given to a call."""
    is_descriptor = operator == ">&" and not target.strip("0123456789-")
    names = [] if is_descriptor else _ARGUMENTS_OF_REDIRECT.get(operator, [])
    return names[:1] if _is_device(target) else names
