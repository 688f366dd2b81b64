"""What a table cannot say about a program: odd syntax to rewrite BEFORE reading, and meaning to add AFTER."""

import posixpath
import re
from collections.abc import Callable
from typing import Any

from agentltl_guard.shell.options import Reading
from agentltl_guard.shell.shapes import ANY, BELOW, NAME, ONE, VISIBLE
from agentltl_guard.shell.values import Path, Pattern, Value, from_shape, known_part, shapes_of

Args = dict[str, Any]
FIND_ACTIONS = ("-exec", "-execdir", "-ok", "-okdir")


def _dashed(words: list[Value]) -> list[Value]:
    """dd's `if=a` as `--if=a`."""
    return [from_shape(f"--{known_part(word)}", word) if "=" in known_part(word) else word for word in words]


def _old_style_tar(words: list[Value]) -> list[Value]:
    if not (words and isinstance(words[0], str) and words[0].isalpha()):
        return words
    options: list[Value] = []
    rest = words[1:]
    for letter in words[0]:
        options += [f"-{letter}", *([rest.pop(0)] if rest and letter in "bfgCFHIKLNTVX" else [])]
    return options + rest


def _mode_as_option(words: list[Value]) -> list[Value]:
    return [f"--mode={word}" if isinstance(word, str) and re.match(r"-[rwxXstugoa]", word) else word for word in words]


def _signal_as_option(words: list[Value]) -> list[Value]:
    if words and isinstance(words[0], str) and re.fullmatch(r"-(\d+|[A-Z]{2}\w*)", words[0]):
        return ["-s", words[0][1:], "--", *(word for word in words[1:] if word != "--")]
    return words


def _packed_actions(words: list[Value]) -> list[Value]:
    """Each `-exec … ;` of find with one value, and without the punctuation of its expression."""
    packed: list[Value] = []
    for word, command in find_parts(words):
        packed += [] if word in ("(", ")", "!", ",") else [word]
        packed += [" ".join(getattr(each, "text", None) or str(each) for each in command)] if command else []
    return packed


def find_parts(words: list[Value]) -> list[tuple[Value, list[Value]]]:
    """find's words, each action with its command."""
    parts: list[tuple[Value, list[Value]]] = []
    command = None
    for word in words:
        if command is None:
            parts.append((word, []))
            command = parts[-1][1] if word in FIND_ACTIONS else None
        else:
            command.append(word)
            command = None if word == ";" or command[-2:] == ["{}", "+"] else command
    return parts


def _push(args: Args, reading: Reading) -> None:
    """`+a` and `--mirror` force, and `:a` deletes. A refspec is named without its `+` and `refs/heads/`."""
    refspecs = args["refspecs"]
    for name, mark in (("force", "+"), ("delete", ":")):
        for refspec in refspecs:
            if args[name] is not True and any(
                shape[:1] in (mark, ANY, NAME, ONE, VISIBLE) for shape in shapes_of(refspec)
            ):
                args[name] = isinstance(refspec, str) or Pattern(refspec.text, "true", "false")
    settings = (known_part(each).lower() for each in args.get("config", ()))
    if args["mirror"] is True or any(re.match(r"remote\..*\.(push=\+|mirror(?!=false))", each) for each in settings):
        args["force"] = True
    args["refspecs"] = [
        re.sub(r"^\+?(refs/heads/)?|(?<=:)refs/heads/", "", each) if isinstance(each, str) else each
        for each in refspecs
    ]


def _branch(args: Args, reading: Reading) -> None:
    if args["force_delete"] is True or (args["delete"] is True and args["force"] is True):
        args["delete"] = args["force_delete"] = True


def _paths_among_targets(args: Args, reading: Reading) -> None:
    """Without `--`, git takes what is no revision as a path. Only the first operand can be a revision."""
    if reading.dashes is None and not (reading.found.keys() & {"new_branch", "reset_branch", "orphan"}):
        looks_like_a_path = re.compile(r"^[./]|/$|\.[A-Za-z]{2,}\w*$|\.[chm]$").search
        operands = enumerate(reading.operands)
        paths = [each for at, each in operands if at or isinstance(each, Pattern) or looks_like_a_path(each)]
        args |= {"paths": [reading.place.path(each, deep=True) for each in paths]} if paths else {}


def _into_folder(args: Args, reading: Reading) -> None:
    """The destination may be a folder, and then what is written is the source's name in it."""
    destination = args.get("destination_dir") if "destination_dir" in reading.found else args.get("destination")
    if isinstance(destination, Path) and args.get("no_target_directory") is not True:
        sources = (shape for source in args["sources"] for shape in shapes_of(source))
        destination.others += tuple(
            posixpath.join(destination, posixpath.basename(shape).replace(ANY, BELOW)) for shape in sources
        )


def _here_by_default(args: Args, reading: Reading) -> None:
    if not args["paths"] and args.get("recursive", True):
        args["paths"] = [reading.place.path(".", deep=bool(args.get("delete", True)))]


def _remote_name(args: Args, reading: Reading) -> None:
    for url in args["urls"] if args["remote_name"] is True else ():
        name = posixpath.basename(known_part(url).partition("?")[0])
        folder = reading.place.moved(args.get("output_dir", "."))
        args.setdefault("output", []).append(folder.path(from_shape(name, url)))


BEFORE: dict[str, Callable[[list[Value]], list[Value]]] = {
    "dd": _dashed,
    "tar": _old_style_tar,
    "chmod": _mode_as_option,
    "kill": _signal_as_option,
    "find": _packed_actions,
}
AFTER: dict[str, Callable[[Args, Reading], None]] = {
    "git push": _push,
    "git branch": _branch,
    "git checkout": _paths_among_targets,
    "curl": _remote_name,
    **dict.fromkeys(["cp", "mv", "install", "rsync", "scp"], _into_folder),
    **dict.fromkeys(["find", "grep", "rg", "git clean"], _here_by_default),
}
