"""What a table cannot say about a program: odd syntax to rewrite BEFORE reading, and meaning to add AFTER."""

import posixpath
import re
from collections.abc import Callable
from typing import Any

from agentltl_guard.shell.expansion import glob_shape
from agentltl_guard.shell.options import Reading
from agentltl_guard.shell.shapes import ANY, BELOW, NAME, ONE, VISIBLE
from agentltl_guard.shell.values import Path, PathPattern, Pattern, Value, from_shape, known_part, shapes_of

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


def _only_leading_flags(words: list[Value]) -> list[Value]:
    at = next((at for at, word in enumerate(words) if not re.fullmatch("-[neE]+", known_part(word))), len(words))
    return [*words[:at], "--", *words[at:]]


def _push(args: Args, reading: Reading) -> None:
    """`+a` and `--mirror` force, and `:a` deletes. A refspec is named without its `+` and `refs/heads/`."""
    refspecs = args.get("refspecs", [])
    for refspec in refspecs:
        for name, mark in (("force", "+"), ("delete", ":")):
            if args.get(name) is not True and any(
                shape[:1] in (mark, ANY, NAME, ONE, VISIBLE) for shape in shapes_of(refspec)
            ):
                args[name] = isinstance(refspec, str) or Pattern(refspec.text, "true", "false")
    settings = "\n".join(known_part(each).lower() for each in reading.found.get("config", ()))
    if args.get("mirror") is True or re.search(r"(?m)^remote\..*\.(push=\+|mirror(?!=false))", settings):
        args["force"] = True
    plain = re.compile(r"^\+?(refs/heads/)?|(?<=:)refs/heads/")
    args["refspecs"] = [plain.sub("", each) if isinstance(each, str) else each for each in refspecs]


def _branch(args: Args, reading: Reading) -> None:
    if "force_delete" in reading.found or reading.found.keys() >= {"delete", "force"}:
        args["delete"] = args["force_delete"] = True


def _paths_among_targets(args: Args, reading: Reading) -> None:
    """Without `--`, git takes what is no revision as a path. Only the first operand can be a revision."""
    if reading.dashes is None and reading.found.keys().isdisjoint(("new_branch", "reset_branch", "orphan")):
        looks_like_a_path = re.compile(r"^[./]|/$|\.[A-Za-z]{2,}\w*$|\.[chm]$").search
        targets = enumerate(args.get("targets", ()))
        paths = [each for at, each in targets if at or isinstance(each, Pattern) or looks_like_a_path(each)]
        args |= {"paths": [reading.place.path(each, deep=True) for each in paths]} if paths else {}


def _into_folder(args: Args, reading: Reading) -> None:
    """The destination may be a folder, and then what is written is each source's name in it."""
    destination = args.get("destination_dir" if "destination_dir" in reading.found else "destination")
    sources = reading.operands if "destination_dir" in reading.found else reading.operands[:-1]
    names = [posixpath.basename(shape).replace(ANY, NAME) for source in sources for shape in shapes_of(source)]
    if isinstance(destination, Path) and all(name.strip(".") for name in names) and not args.get("no_target_directory"):
        destination.inside = tuple(posixpath.join(destination, name) for name in names)


def _here_by_default(args: Args, reading: Reading) -> None:
    if not args.get("paths") and args.get("recursive", True):
        args["paths"] = [reading.place.path(".", deep=bool(args.get("delete", True)))]
    for path in args.get("paths", ()) if "include" in args and not reading.doubt else ():
        if isinstance(path, Path) and path.deep:
            path.inside = tuple(glob_shape(known_part(each), hidden=True) for each in args["include"])


def _archive(args: Args, reading: Reading) -> None:
    """Members are under `-C`, and the archive itself is not."""
    if isinstance(directory := reading.found.get("directory"), Path | PathPattern):
        directory.deep = bool(args.get("extract"))
        args["paths"] = [reading.place.moved(directory).path(each, deep=True) for each in reading.operands]


def _patched(args: Args, reading: Reading) -> None:
    """The files that a patch changes are named only inside it."""
    if reading.found.keys().isdisjoint(("check", "stat", "dry_run")):
        args["paths"] = [args.get("file") or reading.place.path(Pattern("the files in the patch", BELOW))]


def _remote_name(args: Args, reading: Reading) -> None:
    folder = reading.place.moved(args.get("output_dir", "."))
    for url in reading.operands if "remote_name" in reading.found else ():
        name = posixpath.basename(known_part(url).partition("?")[0])
        args["output"] = [*args.get("output", ()), folder.path(from_shape(name, url))]


BEFORE: dict[str, Callable[[list[Value]], list[Value]]] = {
    "dd": _dashed,
    "tar": _old_style_tar,
    "chmod": _mode_as_option,
    "kill": _signal_as_option,
    "find": _packed_actions,
    "echo": _only_leading_flags,
}
AFTER: dict[str, Callable[[Args, Reading], None]] = {
    "git push": _push,
    "git branch": _branch,
    "git checkout": _paths_among_targets,
    "curl": _remote_name,
    "tar": _archive,
    "patch": _patched,
    "git apply": _patched,
    **dict.fromkeys(["cp", "mv", "install", "rsync", "scp"], _into_folder),
    **dict.fromkeys(["find", "grep", "rg", "git clean"], _here_by_default),
}
