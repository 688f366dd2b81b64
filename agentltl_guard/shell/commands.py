"""Run simple commands in the abstract: expand their words, list their calls, and apply builtins to the shell's state."""

import os
import re
from functools import partial
from typing import Any

from agentltl_guard.shell import nodes
from agentltl_guard.shell.expansion import expand
from agentltl_guard.shell.flow import MAX_STEPS, Flow
from agentltl_guard.shell.nodes import MAX_DEPTH, Expansion, Node, Unreadable, Word
from agentltl_guard.shell.programs import Programs, program_name
from agentltl_guard.shell.shapes import ANY, has_holes
from agentltl_guard.shell.state import Ends, Shell, State, either, surely, whichever
from agentltl_guard.shell.syntax import Parser
from agentltl_guard.shell.values import Pattern, Place, Value, known_part
from agentltl_guard.shell.wrappers import ASIDE, ONCE, Launch, is_stream, launches, script_of, shell_options

MAX_CALLS = 2048
MAX_WORDS = 50_000

_DECLARES = frozenset(["export", "declare", "typeset", "local", "readonly"])
_ASSIGNS = _DECLARES | {"read", "readarray", "mapfile", "getopts", "let", "unset", "source", "printf", "wait"}
_BUILTINS = _ASSIGNS | {
    "cd", "pushd", "popd", "set", "shopt", "true", "false", "exit", "return", "break", "continue", "eval", "trap",
    "alias", "hash", "enable",
}  # fmt: skip
_SPELLINGS = {":": "true", ".": "source", "[": "test"}


class Walk(Flow):
    """`calls` gets (tool, args, text, needs, after, repeats) for each command."""

    def __init__(self, programs: Programs, line: str) -> None:
        super().__init__()
        self.programs, self.parser, self.line = programs, Parser(), line
        self.files: dict[str, list[Any]] = {}  # the redirections in force
        self.returns: list[Ends] | None = None
        self.words = 0
        self.unreadable: str | None = None
        self.trapped = False  # a trap may set the line's status
        # Once the line touches one of these, values are not what they seem.
        self.opaque = (
            "IFS" in line or "declare -" in line or "typeset -" in line or "local -" in line or "readonly" in line
        )

    def whole_line(self, place: Place) -> Ends:
        state = State(Shell(place, frozenset(), {}, {}))
        good, bad = self.run(self.parser.parse(self.line), state)
        good, bad = either((good, bad), *self.exits)
        for body in list(self.defined.values()):  # a function that is not called here may be called unseen
            if body:
                self._later(body, state)
        return (good | bad, good | bad) if self.trapped else (good, bad)

    def _later(self, body: Node, state: State) -> None:
        repeats, self.repeats, shell = self.repeats, True, state.shell
        self.detached(partial(self.run, body), state, Shell(shell.place.anywhere(), frozenset(), {}, shell.functions))
        self.repeats = repeats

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
            values += expand(word, _Variables(ends[0].shell, self), whole=whole)
        self.words += len(values) + sum(len(each) for each in values if isinstance(each, str)) // 100
        if self.words > MAX_WORDS:
            raise Unreadable(f"it has more than {MAX_WORDS:,} words")
        return values, ends

    def _substitute(self, part: Expansion, state: State) -> Ends:
        outer, self.files, shell = self.files, {}, state.shell
        inner = Shell(shell.place, shell.options - {"e"}, shell.variables, shell.functions)
        ends = state, state
        for step in (partial(self.run, script) for script in part.scripts):
            if part.kind == "process":
                self.detached(step, state, inner)
            elif part.kind == "command":
                ends = self.apart(step, state, inner)
            else:
                self.apart(step, state, inner)
        self.files = outer
        return ends if part.kind in ("command", "process") else (state.within(shell.knowing({})),) * 2

    def _redirect(self, redirects: list[tuple[str, Word]], state: State) -> State:
        self.files = dict(self.files)
        for operator, word in redirects:
            values, ends = self.expand([word], state, whole=operator.startswith("<<"))
            state = whichever(ends)
            if operator.startswith("<"):
                self.stdin = values[0] if operator.startswith("<<") else None
            for value in () if operator.startswith(("<<", "<&")) else values:
                if operator == ">&" and isinstance(value, str) and re.fullmatch(r"\d*-?", value):
                    continue
                names = ["redirect_from"] * operator.startswith("<") + ["redirect_to"] * (">" in operator)
                names += ["overwrite_to"] * (operator in (">", ">|", "&>", ">&") and not _is_device(value))
                path = state.shell.place.path(value)
                self.files |= {name: [*self.files.get(name, ()), path] for name in names}
        return state

    def redirected(self, node: nodes.Redirected, state: State) -> Ends:
        outer, first = (self.files, self.stdin), len(self.calls)
        state = self._redirect(node.redirects.redirects, state)
        good, bad = self.run(node.body, state)
        if not any(call[1].keys() >= self.files.keys() for call in self.calls[first:]):
            self._record("true", {"argv": []}, node.redirects.text, state)
        self.files, self.stdin = outer
        return good, bad | state

    def simple(self, node: nodes.Simple, state: State) -> Ends:
        words, ends = self.expand(node.words, state)
        assigned: dict[str, Value] = {}
        for name, word in node.assignments:
            subscript = [self.parser.parse(f": {name}")] if "$(" in name or "`" in name else []
            ends = self._substitute(Expansion("other", True, subscript), whichever(ends)) if "[" in name else ends
            start = whichever(ends)
            (value,), ends = self.expand(
                [word], start.within(start.shell.knowing(start.shell.variables | assigned)), whole=True
            )
            assigned[name.rstrip("+").partition("[")[0]] = value if name.isidentifier() else Pattern(name)
            ends = ends[0].within(ends[0].shell if not words else start.shell), ends[1].within(start.shell)
        outer, state = (self.files, self.stdin), whichever(ends) if ends[0] is not ends[1] else ends[0]
        state = self._redirect(node.redirects, state) if node.redirects else state
        if words:
            ends = self._readable(words, node.text, state)
        else:
            if node.redirects:
                self._record("true", {"argv": []}, node.text, state)
            shell = state.shell.knowing(state.shell.variables | assigned)
            ends = ends[0].within(shell), ends[1].within(shell)
        self.files, self.stdin = outer
        return self.checked((ends[0], ends[1] | state) if node.redirects and not ends[1].live else ends)

    def _readable(self, words: list[Value], text: str, state: State) -> Ends:
        """Read on past a command that cannot be read, so that approving the line does not waive rules on the rest."""
        before = dict(vars(self))
        try:
            return self.command(words, text, state, in_shell=True)
        except Unreadable as cause:
            if (
                self.steps > MAX_STEPS
                or self.words > MAX_WORDS
                or self.depth > MAX_DEPTH
                or len(self.calls) >= MAX_CALLS
            ):
                raise
            vars(self).update(
                before, steps=self.steps, words=self.words, trapped=True, unreadable=self.unreadable or str(cause)
            )
            state = state.within(state.shell.knowing({}))
            return state, state

    def _record(self, tool: str, args: dict[str, Any], text: str, state: State) -> int:
        bit = 1 << len(self.calls)
        if len(self.calls) >= MAX_CALLS:
            raise Unreadable(f"it has more than {MAX_CALLS:,} commands")
        after = (bit - 1) & ~(self.aside | self.around)
        self.calls.append((tool, args | self.files if self.files else args, text, state.succeeded, after, self.repeats))
        return bit

    def command(self, words: list[Value], text: str, state: State, *, in_shell: bool, functions: bool = True) -> Ends:
        if in_shell and functions and words[0] in self.defined:
            return self._call_function(str(words[0]), state)
        name = program_name(words[0])
        name, rest = _SPELLINGS.get(name, name), words[1:]
        tool, args, spec, reading = self.programs.call(name, rest, state.shell.place)
        bit = self._record(tool, args, text, state)
        good = bad = state = state.plus(bit)
        around, self.around = self.around, self.around | bit
        if in_shell and name in _BUILTINS and "/" not in known_part(words[0]):
            good, bad = self._builtin(name, rest, state)
        elif spec and "runs" in spec.traits:
            for launch in launches(spec, reading, rest, self.stdin):
                good, bad = self._launch(launch, text, state, name if in_shell else "")
        self.around = around
        return good.plus(0, bit), bad.plus(0, 0, bit)

    def _launch(self, launch: Launch, text: str, state: State, wrapper: str) -> Ends:
        def step(start: State) -> Ends:
            if not isinstance(launch.command, str):
                return self.command(launch.command, text, start, in_shell=stays, functions=wrapper == "time")
            outer, self.tested, self.returns, self.stdin = (self.tested, self.returns), False, None, None
            ends = self.run(self.parser.parse(launch.command), start)
            self.tested, self.returns = outer
            return ends

        self.depth += 2
        if self.depth > 2 * MAX_DEPTH:
            raise Unreadable("it is nested too deeply")
        stays, shell, ends = (
            wrapper in ("command", "builtin", "time"),
            Shell(launch.place, launch.options, {}, {}),
            (state, state),
        )
        if stays:
            ends = step(state)
        elif launch.how == ONCE:
            ends = self.apart(step, state, shell)
        elif launch.how == ASIDE:
            self.detached(step, state, shell)
        else:
            self.repeated(lambda start: (whichever(self.apart(step, start, shell)), start), state)
        self.depth -= 2
        return self._leave(self.exits, ends) if wrapper == "exec" else ends

    def _call_function(self, name: str, state: State) -> Ends:
        if name not in state.shell.functions:
            raise Unreadable(f"{name!r} may be an alias or a function")
        outer, self.returns, self.defined[name] = self.returns, [], None
        good, bad = either(self.run(state.shell.functions[name], state.within(state.shell.knowing({}))), *self.returns)
        self.returns = outer
        return good.within(good.shell.knowing({})), bad.within(bad.shell.knowing({}))

    def _leave(self, exits: list[Ends], ends: Ends) -> Ends:
        exits.append(ends)
        return ends[0].dead(), ends[1].dead()

    def _builtin(self, name: str, words: list[Value], state: State) -> Ends:
        shell = state.shell
        if name in ("cd", "pushd", "popd"):
            targets = [word for word in words if word not in ("-L", "-P", "-e", "--")]
            target = targets[0] if targets else _Variables(shell, self).get("HOME", ANY) if name == "cd" else "-"
            is_lost = name == "popd" or known_part(target).startswith(("-", "+")) or "CDPATH" in self.line
            place = shell.place.anywhere() if is_lost else shell.place.moved(target)
            return state.within(shell.at(place)), state.within(shell.at(shell.place.unmoved()))
        if name in ("true", "false"):
            return surely(state)[:: 1 if name == "true" else -1]
        if name in ("set", "shopt"):
            is_known = name == "set" and all(isinstance(word, str) for word in words)
            options = shell_options(words, shell.options)[0] if is_known else frozenset()
            self.trapped |= not options.isdisjoint(("n", "noexec", "t", "onecmd"))
            state = state.within(Shell(shell.place, options, shell.variables, shell.functions))
            return (
                surely(state) if is_known and options <= {*"euxvf", "pipefail", "nounset", "xtrace"} else (state, state)
            )
        if name in ("exit", "return"):
            status = int(words[0]) % 256 if words and re.fullmatch(r"[0-9]{1,9}", known_part(words[0])) else None
            ends = (state, state) if status is None else surely(state)[:: -1 if status else 1]
            exits = self.exits if name == "exit" else self.returns
            return (state, state) if exits is None else self._leave(exits, ends)
        if name in ("break", "continue"):
            for left, restarted in self.loops if words else self.loops[-1:]:
                (left if name == "break" else restarted).append(state)
            return (state.dead(), state.dead()) if self.loops else (state, state)
        if name == "eval":
            return self.run(self.parser.parse(script_of(words[words[:1] == ["--"] :])), state)
        return (self._declare(name, words, state),) * 2

    def _declare(self, name: str, words: list[Value], state: State) -> State:
        """The builtins that change what later words and commands mean."""
        shell = state.shell
        if name == "trap" and len(words := words[words[:1] == ["--"] :]) > 1 and words[0] not in ("-", "-p", "-l"):
            self.trapped |= bool(re.search(r"\bex(it|ec)\b", script := script_of(words[:1])))
            self._later(self.parser.parse(script), state)
        elif name == "alias":
            self.defined |= dict.fromkeys(script_of([word]).partition("=")[0] for word in words)
        elif (name == "hash" and "-p" in words) or (name == "enable" and words):
            raise Unreadable(f"{name} changes what commands mean")
        elif name == "source" and words and is_stream(words[0]):
            raise Unreadable("it feeds a script to a shell")
        elif name in _ASSIGNS and (name != "printf" or not words or known_part(words[0]).startswith(("-v", ANY))):
            variables: dict[str, Value] = {}
            if name == "export" and all(isinstance(word, str) and re.match(r"\w+(=|$)", word) for word in words):
                variables = shell.variables | {
                    str(w).partition("=")[0]: str(w).partition("=")[2] for w in words if "=" in str(w)
                }
            return state.within(
                Shell(shell.place, shell.options, variables, {} if name == "unset" else shell.functions)
            )
        return state


class _Variables(dict[str, Value]):
    """The variables that are known, with those that the shell sets. `IFS` and `()` say that they may have changed."""

    def __init__(self, shell: Shell, walk: Walk) -> None:
        super().__init__({"IFS": ANY} if "IFS" in walk.line else {} if walk.opaque else shell.variables)
        folders = shell.place.folders + shell.place.stayed
        if len(folders) == 1 and folders[0].startswith("/") and not has_holes(folders[0]):
            self["PWD"] = self.get("PWD", folders[0]) if "PWD=" not in walk.line else ANY
        if "HOME=" not in walk.line:
            self["HOME"] = os.path.expanduser("~")
        if walk.defined:
            self["()"] = ANY


def _is_device(value: Value) -> bool:
    return (
        known_part(value).startswith(("/dev/null", "/dev/std", "/dev/fd/", "/dev/tty"))
        and ".." not in known_part(value)
        and ANY not in known_part(value)
    )
