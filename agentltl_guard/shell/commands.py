"""Run simple commands in the abstract: expand their words, open their wrappers, and list their calls."""

import re
from functools import partial
from typing import Any

from agentltl_guard.shell import nodes
from agentltl_guard.shell.builtins import BUILTINS, Builtins
from agentltl_guard.shell.expansion import expand
from agentltl_guard.shell.nodes import Expansion, TooLarge, Unreadable, Word
from agentltl_guard.shell.programs import Programs, program_name
from agentltl_guard.shell.state import Ends, Shell, State, either, whichever
from agentltl_guard.shell.values import Pattern, Place, Value, known_part
from agentltl_guard.shell.wrappers import ASIDE, ONCE, Launch, launches

MAX_CALLS = 2048
MAX_WORDS = 50_000  # a long word counts once for every 100 characters

_WRITES = ("redirect_to", "overwrite_to")
_REDIRECTS = {
    "<": ("redirect_from",),
    "<>": ("redirect_from", "redirect_to"),
    **dict.fromkeys([">>", "&>>"], _WRITES[:1]),
    **dict.fromkeys([">", ">|", "&>", ">&"], _WRITES),
}
_is_device = re.compile(r"/dev/(null|stdout|stderr|tty|fd/.)").fullmatch
_IN_THE_SHELL = ("command", "builtin", "time")


class Walk(Builtins):
    """`calls` gets (tool, args, text, needs, after, rivals, repeats) for each command."""

    def __init__(self, programs: Programs, line: str) -> None:
        super().__init__(line)
        self.programs = programs
        self.files: dict[str, list[Any]] = {}  # the redirections in force
        self.words = 0
        self.unreadable: str | None = None

    def whole_line(self, place: Place) -> Ends:
        state = State(Shell(place, frozenset(), {}, {}))
        ends = self.run(self.parser.parse(self.line), state)
        ends = either(ends, *self.exits) if self.exits else ends
        for body in list(self.defined.values()):  # a function that is not called here may be called unseen
            if body:
                self.later(body, state)
        return (whichever(ends), whichever(ends)) if self.trapped else ends

    def expand(self, words: list[Word], state: State, *, whole: bool = False) -> tuple[list[Value], Ends]:
        """The ends are those of the last substitution."""
        values: list[Value] = []
        ends = state, state
        for word in words:
            if isinstance(word, str):
                values.append(word)
                continue
            for part in word.parts:
                if isinstance(part, Expansion) and part.kind != "variable":
                    ends = self._substitute(part, whichever(ends))
            is_literal = "~" not in word.template and all(isinstance(part, str) for part in word.parts)
            expanded = expand(word, {} if is_literal else self.variables(ends[0].shell), whole=whole)
            self._count(sum(1 + len(known_part(value)) // 100 for value in expanded))
            values += expanded
        return values, ends

    def _count(self, words: int) -> None:
        self.words += words
        if self.words > MAX_WORDS:
            raise TooLarge(f"it has more than {MAX_WORDS:,} words")

    def _substitute(self, part: Expansion, state: State) -> Ends:
        outer, self.files, shell = self.files, {}, state.shell
        inner = shell._replace(options=shell.options - {"e"})
        ends = state, state
        for step in (partial(self.run, script) for script in part.scripts):
            ends = (self.detached if part.kind == "process" else self.apart)(step, state, inner)
        self.files = outer
        # The substitutions in `${x:=…}` and `$((…))` may not run, and both may assign.
        return ends if part.kind in ("command", "process") else (state.knowing({}), state.knowing({}))

    def _redirect(self, redirects: list[tuple[str, Word]], state: State) -> State:
        for operator, word in redirects:
            values, ends = self.expand([word], state, whole=operator.startswith("<<"))
            state = whichever(ends)
            if operator.startswith("<"):
                self.stdin = values[0] if operator in ("<<", "<<-", "<<<") else None
            for value in values if operator in _REDIRECTS else ():
                if operator != ">&" or known_part(value).strip("0123456789-"):
                    names = _REDIRECTS[operator][: 1 if _is_device(known_part(value)) else 2]
                    path = state.shell.place.path(value)
                    self._count(len(self.files.get(names[0], ())) // 10)
                    self.files = self.files | {name: [*self.files.get(name, ()), path] for name in names}
        return state

    def redirected(self, node: nodes.Redirected, state: State) -> Ends:
        outer, first = (self.files, self.stdin), len(self.calls)
        state = self._redirect(node.redirects.redirects, state)
        good, bad = self.run(node.body, state)
        if self.files and not any(call[1].keys() >= self.files.keys() for call in self.calls[first:]):
            self._record("true", {"argv": []}, node.redirects.text, state)
        self.files, self.stdin = outer
        return good, bad | self.checked((state, state))[1]

    def simple(self, node: nodes.Simple, state: State) -> Ends:
        self._count(len(node.words) + len(node.text) // 100)
        words, ends = self.expand(node.words, state)
        for name, word in node.assignments:
            (value,), ends = self.expand([word], whichever(ends), whole=True)
            # Before a command, the value lasts only for that command.
            assigned = {
                name.rstrip("+").partition("[")[0]: value if name.isidentifier() and not words else Pattern(name)
            }
            variables = ends[0].shell.variables | assigned
            ends = ends[0].knowing(variables), ends[1].knowing(variables)
        outer, state = (self.files, self.stdin), whichever(ends)
        state = self._redirect(node.redirects, state) if node.redirects else state
        if words:
            ends = self.command(words, node.text, state, in_shell=True)
        elif node.redirects:
            ends = state, state
            self._record("true", {"argv": []}, node.text, state)
        self.files, self.stdin = outer
        if node.redirects and words and words[0] in BUILTINS | self.defined.keys():  # a redirection can fail
            ends = ends[0], ends[1] | state
        return self.checked(ends)

    def _record(self, tool: str, args: dict[str, Any], text: str, state: State) -> int:
        bit = 1 << len(self.calls)
        if len(self.calls) >= MAX_CALLS:
            raise TooLarge(f"it has more than {MAX_CALLS:,} commands")
        after = (bit - 1) & ~(self.aside | self.around)
        args = args | self.files if self.files else args
        self.calls.append((tool, args, text, state.succeeded, after, self.rivals, self.repeats))
        return bit

    def command(self, words: list[Value], text: str, state: State, *, in_shell: bool, functions: bool = True) -> Ends:
        context = self.around, self.tested, self.returns, self.exits, self.loops, self.repeats, self.depth
        try:
            if in_shell and functions and words[0] in self.defined:
                return self.call_function(known_part(words[0]), state)
            name, rest = program_name(words[0]), words[1:]
            tool, args, spec, reading = self.programs.call(name, rest, state.shell.place)
            bit = self._record(tool, args, text, state)
            good = bad = state
            self.around |= bit
            if name in BUILTINS and in_shell and "/" not in known_part(words[0]):
                good, bad = self.builtin(name, rest, state.plus(bit))
            elif spec and "runs" in spec.traits:
                for launch in launches(spec, reading, rest, self.stdin):
                    good, bad = self._launch(launch, text, state.plus(bit), name if in_shell else "")
            return good.plus(bit, bit), bad.plus(bit, 0, bit)
        except Unreadable as cause:
            # Read on, so that a person who approves the line does not waive the rules on the rest of it.
            self.unreadable, self.trapped = self.unreadable or str(cause), True
            return state.knowing({}), state.knowing({})
        finally:
            self.around, self.tested, self.returns, self.exits, self.loops, self.repeats, self.depth = context

    def _launch(self, launch: Launch, text: str, state: State, wrapper: str) -> Ends:
        def step(start: State) -> Ends:
            if isinstance(launch.command, str):
                self.tested, self.returns, self.stdin = False, None, None
                return self.run(self.parser.parse(launch.command), start)
            self.descend()
            self._count(len(launch.command))
            in_shell = wrapper in _IN_THE_SHELL
            return self.command(launch.command, text, start, in_shell=in_shell, functions=wrapper == "time")

        shell, ends = Shell(launch.place, launch.options, {}, {}), (state, state)
        if wrapper in _IN_THE_SHELL:
            ends = step(state)
        elif launch.how in (ONCE, ASIDE):
            ends = (self.apart if launch.how == ONCE else self.detached)(step, state, shell)
        else:
            self.repeated(lambda start: (whichever(self.apart(step, start, shell)), start), state)
        return self.leave(self.exits, ends) if wrapper == "exec" else ends
