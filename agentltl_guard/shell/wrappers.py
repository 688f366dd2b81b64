"""What a program runs in its turn: `sudo rm x` runs `rm x`."""

import re
import shlex
from collections.abc import Callable, Iterator
from itertools import takewhile
from typing import NamedTuple

from agentltl_guard.shell import find
from agentltl_guard.shell.context import Context
from agentltl_guard.shell.nodes import Unreadable
from agentltl_guard.shell.places import MAX_PATH, Place
from agentltl_guard.shell.programs import Invocation
from agentltl_guard.shell.shapes import ANY
from agentltl_guard.shell.specs import Spec
from agentltl_guard.shell.values import Found, Pattern, Printed, Value, known_part, one_of, written

MAX_SEPARATE = 16  # a command that runs once for each of more files than this is listed once, for any of them

_OPTIONS_WITH_A_NAME = ("o", "O", "--rcfile", "--init-file")  # of a shell


class Launch(NamedTuple):
    command: list[Value] | str  # words, or a script for a new shell
    place: Place
    how: str = "once"  # "once": the wrapper ends with its status. "repeatedly". "aside": nobody waits for it
    options: frozenset[str] = frozenset()  # of the new shell
    assignments: tuple[Value, ...] = ()
    arguments: tuple[Value, ...] = ()  # of the script, from `$0` on


def launches(invocation: Invocation, context: Context) -> list[Launch]:
    spec = invocation.spec
    if spec is None or "runs" not in spec.traits:
        return []
    special = _SPECIAL.get(spec.traits["runs"])
    return list(special(invocation, context) if special else _after_options(invocation, spec, context))


def script_of(words: list[Value]) -> str:
    for word in words:
        if isinstance(word, Pattern):
            raise Unreadable(f"it runs a script, {word.text[:60]!r}, that is not known until the line runs")
    return " ".join(map(str, words))


def is_stream(word: Value) -> bool:
    return known_part(word).startswith(("/dev/", "/proc/"))


def shell_options(words: list[Value], options: frozenset[str]) -> tuple[frozenset[str], list[Value]]:
    """Apply `-e`, `+o pipefail` and the like, as `set` and a shell read them. Also return the operands."""
    rest = list(words)
    while rest and isinstance(word := rest[0], str) and word.startswith(("-", "+")):
        del rest[0]
        if word in ("-", "--"):
            break
        names = set()
        for flag in [word] if word.startswith("--") else word[1:]:
            name = script_of([rest.pop(0)]) if rest and flag in _OPTIONS_WITH_A_NAME else flag
            names.add("e" if name == "errexit" else "O" if flag == "O" else name)
        options = options | names if word.startswith("-") else options - names
    return options, rest


def _after_options(invocation: Invocation, spec: Spec, context: Context) -> Iterator[Launch]:
    """The usual wrapper, whose command follows its options. tables/runners.py says what those mean."""
    reading, kind = invocation.reading, spec.traits["runs"]
    found, place = reading.found, reading.place
    for word in reading.unlisted:
        if "=" not in known_part(word) and not known_part(word).startswith(
            "--no-"
        ):  # it may take the next word as its value
            raise Unreadable(f"{spec.tool} has an unknown option, {written(word)!r:.40}")
    if found.get("idle"):
        return
    how = "aside" if found.get("aside") else spec.traits.get("how", "once")
    operands = reading.operands[int(spec.traits.get("skip", 0)) :]
    leading = list(takewhile(lambda word: _is_before_command(word, spec), operands))
    command = operands[len(leading) :]
    if "split" in found:
        quoted = shlex.join(script_of([word]) for word in operands)
        yield Launch(f"env {script_of([found['split']])} {quoted}", place)
    elif "script" in found:
        yield Launch(script_of([found["script"]]), place, how)
    elif command[:1] in (["-c"], ["--command"]):  # flock, after its file
        yield Launch(script_of(command[1:2]), place, how)
    elif kind == "xargs":
        yield from _xargs(invocation, [*command] if command else ["echo"], context)
    elif command and (kind == "script" or found.get("as_script")):
        yield Launch(script_of(command), place, how)
    elif command:
        if kind == "package" and isinstance(command[0], str):
            command[0] = re.sub(r"(?<=.)(@|==).*", "", command[0])  # without its version
        yield Launch(command, place, how, assignments=tuple(word for word in leading if "=" in known_part(word)))
    elif found.get("shell") or "shell" in spec.traits:
        yield from _shell(invocation._replace(words=[]), context)


def _is_before_command(word: Value, spec: Spec) -> bool:
    return word in ("-", "--") or ("assigns" in spec.traits and bool(re.match(r"[\w.-]+=", known_part(word))))


def _xargs(invocation: Invocation, command: list[Value], context: Context) -> Iterator[Launch]:
    reading, name = invocation.reading, "the input of xargs"
    printed = context.piped() if context.piped and not reading.has_any("arg_file", "delimiter") else None
    mark = reading.found.get("replace")
    if printed and not reading.has_any("null") and any(re.search("['\"\\\\]", line) for line in printed.lines):
        printed = None  # xargs reads quotes in its input
    if mark is not None:
        mark = "{}" if mark is True else script_of([mark])
        yield from _for_each(command, mark, printed or Printed([ANY], exact=False), reading.place)
    elif printed is None:
        yield Launch([*command, Pattern(name, splits=True)], reading.place, "repeatedly")
    else:
        if not reading.has_any("null"):
            printed = printed._replace(lines=[word for line in printed.lines for word in line.split()])
        if reading.has_any("max_args", "max_lines", "L"):  # any of the words may then come last
            printed = printed._replace(exact=False)
        yield Launch([*command, *printed.words(name)], reading.place, "repeatedly")


def _for_each(command: list[Value], mark: str, files: Printed, place: Place) -> Iterator[Launch]:
    """The command with each file in place of the mark."""

    def filled(word: Value, shapes: list[str]) -> Value:
        if mark not in known_part(word):
            return word
        if not isinstance(word, str) or word.count(mark) > 3 or len(word) > MAX_PATH:
            return Pattern(written(word))
        value = one_of(word, (word.replace(mark, shape) for shape in shapes))
        return Found(value) if isinstance(value, str) else value

    if not files.lines:  # still listed, since an earlier command may make some
        yield Launch([word for word in command if word != mark] or command, place, "repeatedly")
        return
    is_separate = files.exact and len(files.lines) <= MAX_SEPARATE
    for shapes in [[line] for line in files.lines] if is_separate else [list(files.lines)]:
        yield Launch([filled(word, shapes) for word in command], place, "repeatedly")


def _find(invocation: Invocation, context: Context) -> Iterator[Launch]:
    reading, terms = invocation.reading, find.terms_of(invocation.words)
    for at, term in enumerate(terms):
        action: list[Value] = ["rm", "{}", "+"] if term.word == "-delete" else term.command
        if len(action) < 2:
            continue
        *command, closer = action
        files = find.found_files(terms, at, reading)
        place = reading.place
        if term.word in ("-execdir", "-okdir"):
            place, files = place.anywhere(), files._replace(exact=False)
        if closer == "+" and len(command) > 1:
            yield Launch([*command[:-1], *files.words("{}")], place, "repeatedly")
        else:
            yield from _for_each(command, "{}", files, place)


def _shell(invocation: Invocation, context: Context) -> Iterator[Launch]:
    options, operands = shell_options(invocation.words, frozenset())
    if options & {"--version", "--help"}:
        return
    if "c" in options:
        script = operands[:1]
    elif operands and "s" not in options and not is_stream(operands[0]):
        first = operands[0]
        may_be_dash_c = isinstance(first, Pattern) and known_part(first) == ANY and (operands[1:] or first.splits)
        if not may_be_dash_c:
            return  # a file, which we cannot see into
        script = [first]
    elif context.here_text is None or (operands and isinstance(operands[0], Pattern)):
        raise Unreadable("it feeds a script to a shell")
    else:
        script = [context.here_text]
    only_checks = options & {"n", "noexec"}
    arguments = tuple(operands[1:]) if "c" in options else ()
    how = "aside" if only_checks else "once"
    yield Launch(script_of(script), invocation.reading.place, how, options, arguments=arguments)


def _module(invocation: Invocation, context: Context) -> Iterator[Launch]:
    reading = invocation.reading
    if "module" in reading.found:
        yield Launch([reading.found["module"], *reading.operands], reading.place)


def _rebase(invocation: Invocation, context: Context) -> Iterator[Launch]:
    for script in invocation.reading.found.get("exec", ()):
        yield Launch(script_of([script]), invocation.reading.place, "repeatedly")


def _uv_pip(invocation: Invocation, context: Context) -> Iterator[Launch]:
    yield Launch(invocation.words[invocation.words.index("pip") :], invocation.reading.place)


def _subtree(invocation: Invocation, context: Context) -> Iterator[Launch]:
    operands = invocation.reading.operands
    if operands[:1] == ["push"]:
        yield Launch(["git", *operands], invocation.reading.place)


def _rimraf(invocation: Invocation, context: Context) -> Iterator[Launch]:
    yield Launch(["rm", "-rf", "--", *invocation.reading.operands], invocation.reading.place)


def _hidden(invocation: Invocation, context: Context) -> Iterator[Launch]:
    raise Unreadable("it builds commands from its input")


_SPECIAL: dict[str, Callable[[Invocation, Context], Iterator[Launch]]] = {
    "shell": _shell,
    "module": _module,
    "find": _find,
    "rebase": _rebase,
    "pip": _uv_pip,
    "subtree": _subtree,
    "rimraf": _rimraf,
    "hidden": _hidden,
}
