"""The commands that change the shell itself: its folder, options and variables, and where it goes on."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from agentltl_guard.shell.context import Context, at_any_time, leave
from agentltl_guard.shell.disk import INHERITED
from agentltl_guard.shell.nodes import Unreadable
from agentltl_guard.shell.places import Path
from agentltl_guard.shell.shapes import ANY
from agentltl_guard.shell.state import UNSURE, Ends, Shell, State
from agentltl_guard.shell.tables.setups import is_known_setup
from agentltl_guard.shell.values import Value, as_texts, known_part, one_of, shapes_of, written
from agentltl_guard.shell.wrappers import is_stream, script_of, shell_options

_PUSHED = "(pushd)"  # among the variables: the folder that `popd` goes back to
_HARMLESS_OPTIONS = {*"euxvf", UNSURE, "pipefail", "nounset", "xtrace"}
_ONLY_SET_PATHS = ("/bin/activate", "/.cargo/env")  # scripts that leave the line's own variables alone
_SET_BY_THOSE = rf"PATH|VIRTUAL|CONDA|PS1|PYTHON|{re.escape(INHERITED)}"
_SKIP_COMMANDS = ("n", "noexec", "t", "onecmd")  # options


class Use(NamedTuple):
    """One use of a builtin."""

    name: str
    words: list[Value]
    state: State
    context: Context
    known_variables: Callable[[Shell], Mapping[str, Value]]
    run_script: Callable[[str, State, Context], Ends]

    @property
    def operands(self) -> list[Value]:
        return self.words[1:] if self.words[:1] == ["--"] else self.words


def _change_folder(use: Use) -> Ends:
    shell = use.state.shell
    line = use.context.listing.line
    may_go_back = "cd -" in line or "popd" in line  # few lines do, and to work out the variables is slow
    known = use.known_variables(shell) if may_go_back or not use.operands else {}
    target = _target_folder(use, known)
    place = shell.place.anywhere() if target is None else shell.place.moved(target)
    variables = {name: value for name, value in shell.variables.items() if name not in ("OLDPWD", _PUSHED)}
    if "PWD" in known and target is not None:
        variables |= dict.fromkeys(["OLDPWD", _PUSHED] if use.name == "pushd" else ["OLDPWD"], known["PWD"])
    moved = use.state.with_shell(shell.in_place(place, variables))
    if place.disk and place.folder and place.disk.is_folder(place.folder):
        return Ends.any_status(moved)
    return Ends(moved, use.state.with_shell(shell.in_place(shell.place.unmoved(), shell.variables)))


def _target_folder(use: Use, known: Mapping[str, Value]) -> Value | None:
    targets = [word for word in use.words if word not in ("-L", "-P", "-e", "--")]
    if "CDPATH" in use.context.listing.line:
        return None
    if use.name == "popd":
        return None if targets else known.get(_PUSHED)
    if use.name == "cd" and targets in ([], ["-"]):
        return known.get("OLDPWD" if targets else "HOME")
    is_from_the_stack = not targets or known_part(targets[0]).startswith(("-", "+"))
    return None if is_from_the_stack else targets[0]


def _constant(use: Use) -> Ends:
    return Ends.surely(use.state, succeeds=use.name == "true")


def _set(use: Use) -> Ends:
    named = {name: value for name, value in use.state.shell.variables.items() if not name.isdecimal()}
    use = use._replace(state=use.state.changed(variables=named))  # it may give `$1` another value
    if use.name == "shopt" or as_texts(use.words) is None:
        return Ends.any_status(use.state.changed(options=frozenset([UNSURE])))
    options, _ = shell_options(use.words, use.state.shell.options)
    use.context.listing.status_proves_nothing |= not options.isdisjoint(_SKIP_COMMANDS)
    state = use.state.changed(options=options)
    return Ends.surely(state, succeeds=True) if options <= _HARMLESS_OPTIONS else Ends.any_status(state)


def _exit(use: Use) -> Ends:
    exits = use.context.exits if use.name == "exit" else use.context.returns
    if exits is None:  # `return` outside a function is an error, and the line goes on
        return Ends.any_status(use.state)
    status = re.fullmatch(r"[0-9]{1,9}", known_part(use.words[0])) if use.words else None
    if status is None:
        return leave(exits, Ends.any_status(use.state))
    return leave(exits, Ends.surely(use.state, succeeds=int(status[0]) % 256 == 0))


def _jump(use: Use) -> Ends:
    loops = use.context.loops
    for jumps in loops if use.words else loops[-1:]:
        (jumps.breaks if use.name == "break" else jumps.continues).append(use.state)
    if loops and use.words in ([], ["1"], ["2"]):
        return Ends.any_status(use.state.unreachable())
    use.context.exits.append(Ends.any_status(use.state))  # outside a loop of its own, it may end a subshell
    return Ends.any_status(use.state)


def _eval(use: Use) -> Ends:
    if len(use.operands) == 1 and as_texts(use.operands) is None and is_known_setup(written(use.operands[0])):
        return _may_assign(use)
    return use.run_script(script_of(use.operands), use.state, use.context)


def _source(use: Use) -> Ends:
    if use.operands and is_stream(use.operands[0]) and not is_known_setup(written(use.operands[0])):
        raise Unreadable("it feeds a script to a shell")
    if use.operands and known_part(use.operands[0]).endswith(_ONLY_SET_PATHS):
        variables = use.state.shell.variables
        kept = {name: value for name, value in variables.items() if not re.search(_SET_BY_THOSE, name)}
        return Ends.any_status(use.state.changed(variables=kept))
    return _may_assign(use)


def _trap(use: Use) -> Ends:
    if len(use.operands) > 1 and use.operands[0] not in ("-", "-p", "-l"):
        script = script_of(use.operands[:1])
        use.context.listing.status_proves_nothing |= "exit" in script or "exec" in script
        line, variables = use.context.listing.line, use.state.shell.variables
        lasting = {name: value for name, value in variables.items() if _is_set_once(name, line)}
        at_any_time(partial(use.run_script, script), use.state, use.context, lasting)
    return Ends.any_status(use.state)


def _is_set_once(name: str, line: str) -> bool:
    """Every other mention only reads it, and no script is run in this shell."""
    mentions = re.findall(rf"(?<![$\w{{/.-]){re.escape(name)}\b", line)
    return len(mentions) == 1 and not re.search(r"\b(eval|source)\b|(^|[;&|\n])\s*\. ", line)


def _alias(use: Use) -> Ends:
    for word in use.operands:
        use.context.listing.defined[script_of([word]).partition("=")[0]] = None
    return Ends.any_status(use.state)


def _redefine(use: Use) -> Ends:
    if "-p" in use.words if use.name == "hash" else use.operands:
        raise Unreadable(f"{use.name} changes what commands mean")
    return Ends.any_status(use.state)


def _export(use: Use) -> Ends:
    shell = use.state.shell
    variables, exported = dict(shell.variables), set(shell.exported)
    for word in use.operands:
        name, equals, value = known_part(word).partition("=")
        if not name.isidentifier() or shapes_of(word) != (known_part(word),):
            variables.clear()
        elif equals:
            variables[name] = one_of(f"${name}", [value])
        exported.add(f"{name}={value if equals else known_part(shell.variables.get(name, ANY))}")
    return Ends.any_status(use.state.changed(variables=variables, exported=frozenset(exported)))


def _declare(use: Use) -> Ends:
    exports = any(re.fullmatch(r"-\w*x\w*", known_part(word)) for word in use.words)
    if exports:
        assignments = [word for word in use.words if not known_part(word).startswith("-")]
        use = use._replace(state=_export(use._replace(words=assignments)).merged)
    return _may_assign(use)


def _unset(use: Use) -> Ends:
    return Ends.any_status(use.state.changed(variables={}, functions={}))


def _read(use: Use) -> Ends:
    """`… | while read name` gives the name each line that the pipe brings."""
    names = [word for word in use.words if word not in ("-r", "-d", "")]
    printed = use.context.piped() if use.context.piped and len(names) == 1 else None
    if printed is None or not isinstance(names[0], str) or not names[0].isidentifier():
        return _may_assign(use)
    variables = {**use.state.shell.variables, names[0]: one_of(f"${names[0]}", printed.lines or [""])}
    return Ends(use.state.changed(variables=variables), use.state.without_variables())


def _test(use: Use) -> Ends:
    """After `[ -f a ] ||` and `[ ! -f a ] &&`, the file is not there."""
    match [word for word in use.words if word != "]"]:
        case ["-e" | "-f", str(name)]:
            return Ends(use.state, _without_file(use.state, name))
        case ["!", "-e" | "-f", str(name)]:
            return Ends(_without_file(use.state, name), use.state)
    return Ends.any_status(use.state)


def _without_file(state: State, name: str) -> State:
    path = state.shell.place.path(name)
    return state.changed(absent=state.shell.absent | {str(path)}) if isinstance(path, Path) else state


def _printf(use: Use) -> Ends:
    first = known_part(use.operands[0]) if use.operands else ""
    return _may_assign(use) if first.startswith(("-v", ANY)) else Ends.any_status(use.state)


def _may_assign(use: Use) -> Ends:
    return Ends.any_status(use.state.without_variables())


BUILTINS: dict[str, Callable[[Use], Ends]] = {
    **dict.fromkeys(["cd", "pushd", "popd"], _change_folder),
    **dict.fromkeys(["true", "false"], _constant),
    **dict.fromkeys(["set", "shopt"], _set),
    **dict.fromkeys(["exit", "return"], _exit),
    **dict.fromkeys(["break", "continue"], _jump),
    **dict.fromkeys(["hash", "enable"], _redefine),
    **dict.fromkeys(["declare", "typeset", "local"], _declare),
    **dict.fromkeys(["readonly", "let"], _may_assign),
    **dict.fromkeys(["readarray", "mapfile", "getopts", "shift", "wait"], _may_assign),
    "alias": _alias,
    "eval": _eval,
    "export": _export,
    "printf": _printf,
    "read": _read,
    "source": _source,
    "test": _test,
    "trap": _trap,
    "unset": _unset,
}
