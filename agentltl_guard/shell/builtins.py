"""The commands that change the shell itself: its folder, options, variables and functions, and where it goes on."""

import os
import re
from functools import cached_property, partial

from agentltl_guard.shell.flow import Flow
from agentltl_guard.shell.nodes import Node, Unreadable
from agentltl_guard.shell.shapes import ANY, has_holes
from agentltl_guard.shell.state import UNSURE, Ends, Shell, State, either, exits_with
from agentltl_guard.shell.syntax import Parser
from agentltl_guard.shell.values import Value, known_part
from agentltl_guard.shell.wrappers import is_stream, script_of, shell_options

_ASSIGN = {"export", "declare", "typeset", "local", "readonly", "read", "readarray", "mapfile", "getopts", "let",
           "unset", "source", "printf", "wait"}  # fmt: skip
BUILTINS = _ASSIGN | {"cd", "pushd", "popd", "set", "shopt", "true", "false", "exit", "return", "break", "continue",
                      "eval", "trap", "alias", "hash", "enable"}  # fmt: skip
_PUSHED = "(pushd)"  # among the variables: the folder that `popd` goes back to
_HARMLESS_OPTIONS = {*"euxvf?", "pipefail", "nounset", "xtrace"}
_SHELLS_OWN = (
    r"(?<![$\w])(?<!\$\{)(?:IFS|HOME|PWD|CDPATH|DIRSTACK)\b|(?:declare|typeset|local) -|readonly|\b(?:_|OLDPWD)="
)
_HINTS = (
    "IFS",
    "HOME",
    "PWD",
    "CDPATH",
    "DIRSTACK",
    "declare",
    "typeset",
    "local -",
    "readonly",
    "_=",
)  # quick to find


class Builtins(Flow):
    def __init__(self, line: str) -> None:
        super().__init__()
        self.line, self.parser = line, Parser()
        self.trapped = False  # the line's status proves nothing

    @cached_property
    def tampered(self) -> set[str]:
        """Once a line sets the shell's own variables or gives variables attributes, values are not what they seem."""
        bare = self.line.replace("'", "").replace('"', "").replace("\\", "")
        return set(re.findall(_SHELLS_OWN, bare)) if any(map(bare.__contains__, _HINTS)) else set()

    def variables(self, shell: Shell) -> dict[str, Value]:
        """Those that are known. `IFS` says that words may split anywhere, and `()` that there are functions."""
        known: dict[str, Value] = {"()": ANY} if self.defined else {}
        if self.tampered:
            return known | dict.fromkeys(self.tampered & {"IFS"}, ANY)
        folder, *others = shell.place.folders + shell.place.stayed
        known |= {"PWD": folder} if folder.startswith("/") and not others and not has_holes(folder) else {}
        return known | {"HOME": os.path.expanduser("~")} | shell.variables

    def later(self, body: Node, state: State) -> None:
        """List commands that may run at any time, anywhere."""
        repeats, self.repeats, shell = self.repeats, True, state.shell
        self.detached(partial(self.run, body), state, Shell(shell.place.anywhere(), frozenset(), {}, shell.functions))
        self.repeats = repeats

    def call_function(self, name: str, state: State) -> Ends:
        if name not in state.shell.functions:
            raise Unreadable(f"{name!r} may be an alias or a function")
        outer, self.returns, self.loops, self.defined[name] = (self.returns, self.loops), [], [], None
        good, bad = either(self.run(state.shell.functions[name], state.knowing({})), *self.returns)
        self.returns, self.loops = outer
        return good.knowing({}), bad.knowing({})

    def leave(self, exits: list[Ends], ends: Ends) -> Ends:
        exits.append(ends)
        return ends[0].dead(), ends[1].dead()

    def builtin(self, name: str, words: list[Value], state: State) -> Ends:
        if name in ("cd", "pushd", "popd"):
            return self._move(name, [word for word in words if word not in ("-L", "-P", "-e", "--")], state)
        if name in ("true", "false"):
            return exits_with(state, name == "true")
        if name in ("set", "shopt"):
            return self._set(words if name == "set" and all(isinstance(word, str) for word in words) else None, state)
        if name in ("exit", "return"):
            status = re.fullmatch(r"[0-9]{1,9}", known_part(words[0])) if words else None
            ends = exits_with(state, int(status[0]) % 256 == 0) if status else (state, state)
            exits = self.exits if name == "exit" else self.returns
            return (state, state) if exits is None else self.leave(exits, ends)
        if name in ("break", "continue"):
            for left, restarted in self.loops if words else self.loops[-1:]:
                (left if name == "break" else restarted).append(state)
            if self.loops and words in ([], ["1"], ["2"]):
                return state.dead(), state.dead()
            self.exits.append((state, state))  # outside a loop of its own, it may end a subshell
            return state, state
        words = words[words[:1] == ["--"] :]
        if name == "eval":
            return self.run(self.parser.parse(script_of(words)), state)
        state = self._declare(name, words, state)
        return state, state

    def _move(self, name: str, targets: list[Value], state: State) -> Ends:
        shell = state.shell
        # Working out the variables is slow, and most lines never go back.
        known = self.variables(shell) if not targets or "cd -" in self.line or "popd" in self.line else {}
        target = targets[0] if targets else known.get("HOME", ANY) if name == "cd" else "-"
        if (name, targets) in (("cd", ["-"]), ("popd", [])):
            target = known.get("OLDPWD" if targets else _PUSHED, "-")
        is_lost = (name == "popd" and targets) or known_part(target).startswith(("-", "+")) or "CDPATH" in self.line
        place = shell.place.anywhere() if is_lost else shell.place.moved(target)
        left = ("OLDPWD", _PUSHED) if name == "pushd" else ("OLDPWD",)
        variables = {key: value for key, value in shell.variables.items() if key not in ("OLDPWD", _PUSHED)}
        variables |= dict.fromkeys(left, known["PWD"]) if "PWD" in known and not is_lost else {}
        moved = Shell(place, shell.options, variables, shell.functions)
        return state.within(moved), state.within(Shell(shell.place.unmoved(), *shell[1:]))

    def _set(self, words: list[Value] | None, state: State) -> Ends:
        options = UNSURE if words is None else shell_options(words, state.shell.options)[0]
        self.trapped |= not options.isdisjoint(("n", "noexec", "t", "onecmd"))
        state = state.changed(options=options)
        return exits_with(state, True) if words is not None and options <= _HARMLESS_OPTIONS else (state, state)

    def _declare(self, name: str, words: list[Value], state: State) -> State:
        shell, texts = state.shell, [known_part(word) for word in words]
        if name == "trap" and words[1:] and words[0] not in ("-", "-p", "-l"):
            self.trapped |= "exit" in texts[0] or "exec" in texts[0]
            self.later(self.parser.parse(script_of(words[:1])), state)
        elif name == "alias":
            self.defined |= dict.fromkeys(script_of([word]).partition("=")[0] for word in words)
        elif (name == "hash" and "-p" in words) or (name == "enable" and words):
            raise Unreadable(f"{name} changes what commands mean")
        elif name == "source" and words and is_stream(words[0]):
            raise Unreadable("it feeds a script to a shell")
        elif name == "export" and all(re.match(r"\w+(=|$)", text) and not has_holes(text) for text in texts):
            return state.knowing(shell.variables | dict(text.split("=", 1) for text in texts if "=" in text))
        elif name == "unset":
            return state.changed(variables={}, functions={})
        elif name in _ASSIGN and (name != "printf" or "".join(texts[:1]).startswith(("-v", ANY))):
            return state.knowing({})
        return state
