"""What a table cannot say about a program: odd syntax to rewrite BEFORE reading, and meaning to add AFTER."""

import os
import posixpath
import re
from collections.abc import Callable

from agentltl_guard.shell import find, git
from agentltl_guard.shell.options import Args, Reading
from agentltl_guard.shell.places import Path, PathPattern
from agentltl_guard.shell.shapes import ANY, BELOW, NAME, ONE, VISIBLE, glob_shape
from agentltl_guard.shell.values import Pattern, Value, either_boolean, known_part, piece_of, shapes_of

_TAR_OPTIONS_WITH_VALUES = "bfgCFHIKLNTVX"
_FORCING_SETTING = r"(?m)^remote\..*\.(push=\+|mirror(?!=false))"
_LOOKS_LIKE_A_PATH = r"^[./]|/$|\.[A-Za-z]{2,}\w*$|\.[chm]$"


def _dashed(words: list[Value]) -> list[Value]:
    """dd's `if=a` as `--if=a`."""
    return [piece_of(word, f"--{known_part(word)}") if "=" in known_part(word) else word for word in words]


def _old_style_tar(words: list[Value]) -> list[Value]:
    """`tar cf a` as `tar -c -f a`."""
    if not (words and isinstance(words[0], str) and words[0].isalpha()):
        return words
    options: list[Value] = []
    rest = words[1:]
    for letter in words[0]:
        options.append(f"-{letter}")
        if rest and letter in _TAR_OPTIONS_WITH_VALUES:
            options.append(rest.pop(0))
    return options + rest


def _mode_as_option(words: list[Value]) -> list[Value]:
    return [f"--mode={word}" if isinstance(word, str) and re.match(r"-[rwxXstugoa]", word) else word for word in words]


def _signal_as_option(words: list[Value]) -> list[Value]:
    if words and isinstance(words[0], str) and re.fullmatch(r"-(\d+|[A-Z]{2}\w*)", words[0]):
        return ["-s", words[0][1:], "--", *(word for word in words[1:] if word != "--")]
    return words


def _only_leading_flags(words: list[Value]) -> list[Value]:
    at = next((at for at, word in enumerate(words) if not re.fullmatch("-[neE]+", known_part(word))), len(words))
    return [*words[:at], "--", *words[at:]]


def _push(args: Args, reading: Reading) -> None:
    """`+a` and `--mirror` force, and `:a` deletes. A refspec is named without its `+` and `refs/heads/`."""
    refspecs = args.get("refspecs", [])
    for refspec in refspecs:
        for flag, mark in (("force", "+"), ("delete", ":")):
            may_have_mark = any(shape.startswith((mark, ANY, NAME, ONE, VISIBLE)) for shape in shapes_of(refspec))
            if may_have_mark and args.get(flag) is not True:
                args[flag] = True if isinstance(refspec, str) else either_boolean(refspec)
    settings = "\n".join(known_part(each).lower() for each in reading.found.get("config", ()))
    if args.get("mirror") is True or re.search(_FORCING_SETTING, settings):
        args["force"] = True
    decoration = re.compile(r"^\+?(refs/heads/)?|(?<=:)refs/heads/")
    args["refspecs"] = [decoration.sub("", each) if isinstance(each, str) else each for each in refspecs]


def _branch(args: Args, reading: Reading) -> None:
    if "force_delete" in reading.found or reading.found.keys() >= {"delete", "force"}:
        args["delete"] = args["force_delete"] = True


def _paths_among_targets(args: Args, reading: Reading) -> None:
    """Without `--`, git takes what is no revision as a path. Only the first operand can be a revision."""
    targets = args.get("targets")
    if not targets or reading.dashes is not None or reading.has_any("new_branch", "reset_branch", "orphan"):
        return
    paths = targets if _is_path(targets[0], reading) else targets[1:]
    if paths:
        args["paths"] = [reading.place.path(each, deep=True) for each in paths]


def _is_path(word: Value, reading: Reading) -> bool:
    if not isinstance(word, str):
        return True
    folder = reading.place.folder if reading.place.disk else None
    may_be_path = re.search(_LOOKS_LIKE_A_PATH, word) or (folder and os.path.lexists(os.path.join(folder, word)))
    return bool(may_be_path) and not (folder and git.is_revision(folder, word))


def _into_folder(args: Args, reading: Reading) -> None:
    """The destination may be a folder, and then what is written is each source's name in it."""
    is_named_folder = "destination_dir" in reading.found
    destination = args.get("destination_dir" if is_named_folder else "destination")
    if not isinstance(destination, Path):
        return
    destination.receives = True
    sources = reading.operands if is_named_folder else reading.operands[:-1]
    names = [posixpath.basename(shape).replace(ANY, NAME) for source in sources for shape in shapes_of(source)]
    if all(name.strip(".") for name in names) and not args.get("no_target_directory"):
        destination.inside = tuple(posixpath.join(destination, name) for name in names)


def _here_by_default(args: Args, reading: Reading) -> None:
    if not args.get("paths") and args.get("recursive", True):
        args["paths"] = [reading.place.path(".", deep=bool(args.get("delete", True)))]
    if "include" in args and not reading.any_option:
        for path in args.get("paths", ()):
            if isinstance(path, Path) and path.deep:
                path.inside = tuple(glob_shape(known_part(each), hidden=True) for each in args["include"])


def _archive(args: Args, reading: Reading) -> None:
    """Members are under `-C`, and the archive itself is not."""
    directory = reading.found.get("directory")
    if isinstance(directory, Path | PathPattern):
        directory.deep = bool(args.get("extract"))
        args["paths"] = [reading.place.moved(directory).path(each, deep=True) for each in reading.operands]
    for path in [directory, *args["paths"]]:
        if isinstance(path, Path):
            path.receives = bool(args.get("extract"))


def _patched(args: Args, reading: Reading) -> None:
    """The files that a patch changes are named only inside it."""
    if reading.has_any("check", "stat", "dry_run"):
        return
    args["paths"] = [args.get("file") or reading.place.path(Pattern("the files in the patch", BELOW))]


def _remote_name(args: Args, reading: Reading) -> None:
    if "remote_name" in reading.found:
        folder = reading.place.moved(args.get("output_dir", "."))
        names = (piece_of(url, posixpath.basename(known_part(url).partition("?")[0])) for url in reading.operands)
        args["output"] = [*args.get("output", ()), *map(folder.path, names)]


BEFORE: dict[str, Callable[[list[Value]], list[Value]]] = {
    "dd": _dashed,
    "tar": _old_style_tar,
    "chmod": _mode_as_option,
    "kill": _signal_as_option,
    "find": find.as_options,
    "echo": _only_leading_flags,
}
AFTER: dict[str, Callable[[Args, Reading], None]] = {
    "git push": _push,
    "git branch": _branch,
    "git checkout": _paths_among_targets,
    "curl": _remote_name,
    "tar": _archive,
    **dict.fromkeys(["patch", "git apply"], _patched),
    **dict.fromkeys(["cp", "mv", "install", "rsync", "scp"], _into_folder),
    **dict.fromkeys(["find", "grep", "rg", "git grep", "git clean"], _here_by_default),
}
