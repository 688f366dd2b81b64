"""What a program runs in its turn: `sudo rm x` runs `rm x`."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from agentltl_guard.shell.expansion import glob_shape
from agentltl_guard.shell.nodes import Unreadable
from agentltl_guard.shell.options import Reading, Spec
from agentltl_guard.shell.quirks import find_parts
from agentltl_guard.shell.shapes import ANY, BELOW
from agentltl_guard.shell.values import MAX_PATH, Pattern, Place, Value, known_part, shapes_of

# How the inner command runs. ONCE: the wrapper ends with its status. ASIDE: nobody waits for it.
ONCE, REPEATEDLY, ASIDE = "once", "repeatedly", "aside"


class Launch:
    """`command` is words, or a script for a new shell that starts with `options`."""

    def __init__(
        self, command: list[Value] | str, place: Place, how: str = ONCE, options: frozenset[str] = frozenset()
    ) -> None:
        self.command, self.place, self.how, self.options = command, place, how, options


def script_of(words: list[Value]) -> str:
    texts = [word for word in words if isinstance(word, str)]
    if len(texts) < len(words):
        raise Unreadable("it runs a script that is not known until the line runs")
    return " ".join(texts)


def shell_options(words: list[Value], options: frozenset[str]) -> tuple[frozenset[str], list[Value]]:
    """Apply `-e`, `+o pipefail` and the like, as `set` and a shell read them. Also return the operands."""
    rest = list(words)
    while rest and isinstance(word := rest[0], str) and word.startswith(("-", "+")):
        del rest[0]
        if word in ("-", "--"):
            break
        names = {"e" if name == "errexit" else name for name in _option_names(word, rest)}
        options = options | names if word[0] == "-" else options - names
    return options, rest


def _option_names(word: str, rest: list[Value]) -> Iterator[str]:
    for name in [word] if word.startswith("--") else word[1:]:
        yield script_of([rest.pop(0)]) if rest and name in ("o", "O", "--rcfile", "--init-file") else name


def launches(spec: Spec, reading: Reading, words: list[Value], stdin: Value | None) -> list[Launch]:
    kind, found = spec.traits["runs"], reading.found
    if kind in _SPECIAL:
        return list(_SPECIAL[kind](reading, words, stdin))
    if unknown := [word for word in reading.strange if "=" not in known_part(word)]:
        raise Unreadable(f"{spec.tool} has an unknown option, {getattr(unknown[0], 'text', unknown[0])!r:.40}")
    if found.get("idle"):
        return []
    command, how = reading.operands[int(spec.traits.get("skip", 0)) :], spec.traits.get("how", ONCE)
    how = ASIDE if found.get("aside") else how
    if command[:1] in (["-c"], ["--command"]):  # flock, after its file
        found, command = {"script": command[1]} if command[1:] else {}, []
    if "split" in found:
        return [
            Launch(f"env {script_of([found['split']])} {' '.join(_quoted(each) for each in command)}", reading.place)
        ]
    while command and (
        command[0] in ("-", "--") or ("assigns" in spec.traits and re.match(r"[\w.-]+=", known_part(command[0])))
    ):
        command = command[1:]
    if "script" in found or (command and (kind == "script" or found.get("as_script"))):
        return [Launch(script_of([found["script"]] if "script" in found else command), reading.place, how)]
    if not command and (found.get("shell") or "shell" in spec.traits):
        return list(_shell(reading, [], stdin))
    if kind == "package" and command and isinstance(command[0], str):
        command = [re.sub(r"(?<=.)(@|==).*", "", command[0]), *command[1:]]
    if kind == "xargs":
        command = _with_input(command or ["echo"], found.get("replace"))
    return [Launch(command, reading.place, how)] if command else []


def _quoted(word: Value) -> str:
    return "'" + script_of([word]).replace("'", "'\\''") + "'"


def _with_input(command: list[Value], mark: Any) -> list[Value]:
    if mark is None:
        return [*command, Pattern("the input of xargs", splits=True)]
    return _filled(command, "{}" if mark is True else script_of([mark]), (ANY,), many=False)


def _filled(command: list[Value], mark: str, shapes: tuple[str, ...], *, many: bool) -> list[Value]:
    def filled(word: Value) -> Value:
        is_simple = isinstance(word, str) and word.count(mark) < 4 and len(word) + sum(map(len, shapes)) < MAX_PATH
        text = word if isinstance(word, str) else word.text
        return Pattern(text, *([text.replace(mark, shape) for shape in shapes] if is_simple else ()), many=many)

    return [filled(word) if mark in known_part(word) else word for word in command]


def _shell(reading: Reading, words: list[Value], stdin: Value | None) -> Iterator[Launch]:
    options, operands = shell_options(words, frozenset())
    if options & {"--version", "--help"}:
        return
    if "c" in options:
        script = operands[:1]
    elif operands and "s" not in options and not is_stream(operands[0]):
        if known_part(operands[0]) == ANY and (operands[1:] or getattr(operands[0], "splits", False)):
            script_of(operands[:1])  # it may be -c
        return  # a file, which we cannot see into
    elif stdin is None or (operands and isinstance(operands[0], Pattern)):
        raise Unreadable("it feeds a script to a shell")
    else:
        script = [stdin]
    yield Launch(script_of(script), reading.place, ASIDE if options & {"n", "noexec"} else ONCE, options)


def is_stream(word: Value) -> bool:
    return known_part(word).startswith(("/dev/", "/proc/"))


def _module(reading: Reading, words: list[Value], stdin: Value | None) -> Iterator[Launch]:
    if "module" in reading.found:
        yield Launch([reading.found["module"], *reading.operands], reading.place)


def _find(reading: Reading, words: list[Value], stdin: Value | None) -> Iterator[Launch]:
    parts, name = find_parts(words), BELOW
    narrows = not any(word in ("-o", "-or", "-not", "!", ",") or isinstance(word, Pattern) for word, _ in parts)
    roots = [shape for root in reading.operands or ["."] for shape in shapes_of(root)]
    for (before, _), (word, command) in zip([("", []), *parts], parts, strict=False):
        if before == "-name" and narrows and "\\" not in str(word):
            name = BELOW + glob_shape(str(word), hidden=True)
        command = ["rm", "{}", "+"] if word == "-delete" else command
        if command[1:]:
            # "." has no name, so a test of the name rules it out.
            shapes = (*(root for root in roots if name == BELOW or root != "."), *(f"{root}/{name}" for root in roots))
            place = reading.place.anywhere() if str(word).endswith("dir") else reading.place
            yield Launch(_filled(command[:-1], "{}", shapes, many=command[-1] == "+"), place, REPEATEDLY)


def _rebase(reading: Reading, words: list[Value], stdin: Value | None) -> Iterator[Launch]:
    return (Launch(script_of([script]), reading.place, REPEATEDLY) for script in reading.found.get("exec", ()))


def _uv_pip(reading: Reading, words: list[Value], stdin: Value | None) -> Iterator[Launch]:
    yield Launch(words[words.index("pip") :], reading.place)


def _hidden(reading: Reading, words: list[Value], stdin: Value | None) -> Iterator[Launch]:
    raise Unreadable("it builds commands from its input")


_SPECIAL: dict[str, Callable[[Reading, list[Value], Value | None], Iterator[Launch]]] = {
    "shell": _shell,
    "module": _module,
    "find": _find,
    "rebase": _rebase,
    "pip": _uv_pip,
    "hidden": _hidden,
}
