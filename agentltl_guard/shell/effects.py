"""The arguments that say what a command does, where its words only say so indirectly.

What only a few commands need is imported when one comes, since a hook pays for each module on every call.
"""

import os
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from agentltl_guard.shell import find
from agentltl_guard.shell.branches import committed_branch, pushed_branches
from agentltl_guard.shell.context import Context
from agentltl_guard.shell.disk import Disk
from agentltl_guard.shell.options import Args
from agentltl_guard.shell.places import AnyPath, Globs, Path, PathPattern
from agentltl_guard.shell.programs import Invocation
from agentltl_guard.shell.searches import SEARCH_TOOLS, Search, printed_from, prints_lines
from agentltl_guard.shell.shapes import Verdict, has_holes
from agentltl_guard.shell.state import Shell
from agentltl_guard.shell.tables.testing import runs_tests
from agentltl_guard.shell.values import Implicit, Pattern, Value, known_part, piece_of, shapes_of

_ON_ANY_COMMAND = ["redirect_to", "overwrite_to", "redirect_from", "extra_args", "assignments", "edits", "runs_tests"]
_MOVE_THE_BRANCH = ("git_commit", "git_merge", "git_cherry_pick", "git_revert", "git_am", "git_pull", "git_reset")
_SHOW_VERSIONS = ("git_cat_file", "git_diff", "git_log", "git_show")
_ON_SOME_COMMANDS = {
    "branch": (*_MOVE_THE_BRANCH, "git_push"),
    "prints": (*SEARCH_TOOLS, *_SHOW_VERSIONS),
    "files": ("curl", "tar", "zip"),
    "replaces": ("cp", "install", "mv"),
    "stages": ("git_add",),
    "runs_rm": ("find",),
    "disposable": ("rm", "find"),
}
_ONLY_READ_THE_REPOSITORY = ("git_status", "git_diff", "git_log", "git_show", "git_fetch", "git_rev_parse")
_IN_A_CONTAINER = ("docker_run", "docker_exec", "docker_compose_run", "docker_compose_exec")
_CURL_TEXTS = ("data", "data_binary", "data_urlencode", "json", "form", "header", "urls")
_CURL_FILE = r"(?:[\w.\[\]-]*(?:=?@|=<)|file://)([^;]+)(?:;.*)?"  # `@a`, `name=@a;type=b`, `name=<a` or a URL

# For the commands whose purpose is to edit files, the argument that names those.
_EDITED_BY = {
    **dict.fromkeys(["cat", "echo", "printf"], "redirect_to"),
    **dict.fromkeys(["cp", "mv"], "overwrite_to"),
    **dict.fromkeys(["sed", "perl", "patch", "git_apply", "git_mv", "git_rm"], "paths"),
}
_PATCHERS = ("patch", "git_apply")
_ONLY_IN_PLACE = ("sed", "perl")


def effect_names(tool: str) -> list[str]:
    return [*_ON_ANY_COMMAND, *(name for name, tools in _ON_SOME_COMMANDS.items() if tool in tools)]


def add_effects(args: Args, invocation: Invocation, shell: Shell, context: Context) -> None:
    tool, place, assignments = invocation.tool, invocation.reading.place, context.assignments
    if assignments or shell.exported:
        exported = [Pattern(_without_holes(shape), shape) for shape in sorted(shell.exported)]
        args["assignments"] = [*args.get("assignments", ()), *map(_implicit, [*exported, *assignments])]
    if runs_tests(invocation.program, invocation.words) or _runs_tests_in_container(invocation):
        args["runs_tests"] = True
    if invocation.spec is not None and invocation.spec.is_built_in and (effect := _EFFECTS.get(tool)):
        effect(args, invocation, shell)
    if tool in _PATCHERS:
        _patch(args, invocation, context)
    is_editor = tool in _EDITED_BY and (tool not in _ONLY_IN_PLACE or args.get("in_place"))
    if is_editor and (edited := list(edits_among(args.get(_EDITED_BY[tool], ())))):
        args["edits"] = edited
    if place.disk is not None:
        _note_changes(place.disk, tool, args)


def _runs_tests_in_container(invocation: Invocation) -> bool:
    reading = invocation.reading
    if invocation.tool not in _IN_A_CONTAINER or reading.has_any("detach", "entrypoint", "dry_run"):
        return False
    command = reading.operands[1:]
    if command[1:2] == ["-m"] and known_part(command[0]).startswith("python"):
        command = command[2:]
    return bool(command) and runs_tests(os.path.basename(known_part(command[0])), command[1:])


def _without_holes(shape: str) -> str:
    return "".join("…" if has_holes(character) else character for character in shape)


def _implicit(value: Value) -> Value:
    shapes = shapes_of(value)
    is_known = len(shapes) == 1 and not has_holes(shapes[0])
    return shapes[0] if is_known else Implicit(value if isinstance(value, str) else value.text, *shapes)


def _commit(args: Args, invocation: Invocation, shell: Shell) -> None:
    args["branch"] = committed_branch(invocation, shell)


def _push(args: Args, invocation: Invocation, shell: Shell) -> None:
    args["branch"] = pushed_branches(invocation, shell)


def _search(args: Args, invocation: Invocation, shell: Shell) -> None:
    if prints_lines(args):
        search = partial(Search.of_command, invocation.tool, invocation.program, args)
        args["prints"] = list(printed_from(search, args["paths"]))


def _show(args: Args, invocation: Invocation, shell: Shell) -> None:
    """The files, named as `a` or `HEAD:a`, whose content git is told to show."""
    reading = invocation.reading
    is_summary = invocation.tool == "git_log" or reading.has_any("stat", "name_only", "name_status")
    if reading.has_any("patch") or not is_summary:
        # An unknown operand is far more often a revision than a file, and any diff may show a tracked secret.
        names = [word.rpartition(":")[2] for word in reading.operands if isinstance(word, str)]
        args["prints"] = [reading.place.path(name) for name in names if name]


def _add(args: Args, invocation: Invocation, shell: Shell) -> None:
    """Of a folder, only the files that git does not track yet count."""
    new_files = partial(Search, "", skips_ignored=args["force"] is False, skips_tracked=True)
    paths = args["paths"] or ([invocation.reading.place.path(".")] if args["all"] else [])
    args["stages"] = [] if args["dry_run"] is True or args["update"] is True else list(printed_from(new_files, paths))


def _transfer(args: Args, invocation: Invocation, shell: Shell) -> None:
    """The local files that curl is told to send or to write."""
    reading = invocation.reading
    texts = [word for option in _CURL_TEXTS for word in reading.found.get(option, ())]
    marked = ((word, re.fullmatch(_CURL_FILE, known_part(word))) for word in [*texts, *reading.operands])
    names = [piece_of(word, found[1]) for word, found in marked if found]
    names += [reading.found[option] for option in ("upload_file", "config") if option in reading.found]
    args["files"] = [*map(reading.place.path, names), *reading.found.get("output", ())]


def _pack(args: Args, invocation: Invocation, shell: Shell) -> None:
    """What is put into an archive by name, without all that a folder holds."""
    reading = invocation.reading
    if invocation.tool == "zip" or args["create"] is True:
        args["files"] = list(map(reading.place.path, reading.operands))


def _patch(args: Args, invocation: Invocation, context: Context) -> None:
    from agentltl_guard.shell.diffs import patched_names

    if names := patched_names(invocation, args, context.here_text):
        args["paths"] = list(map(invocation.reading.place.path, names))


def _copy(args: Args, invocation: Invocation, shell: Shell) -> None:
    from agentltl_guard.shell.copies import overwritten

    # In `[ -f a ] || cp b a`, the copy is not made where there is a file to write over.
    if written := [path for path in overwritten(invocation) if _is_absent(path) or str(path) not in shell.absent]:
        args["overwrite_to"] = [*args.get("overwrite_to", ()), *written]
        args["replaces"] = [path for path in written if not _is_absent(path)]


def _force_onto(args: Args, invocation: Invocation, shell: Shell) -> None:
    """With `--force`, the second of two files is replaced."""
    paths = args["paths"]
    is_replacing = args["force"] is True and args.get("dry_run") is not True and len(paths) == 2
    if is_replacing and isinstance(paths[1], Path) and paths[1].project.disk and os.path.isfile(paths[1]):
        args["overwrite_to"] = [*args.get("overwrite_to", ()), paths[1]]


def _is_absent(path: AnyPath) -> bool:
    return isinstance(path, Path) and path.project.disk is not None and not path.others and not os.path.lexists(path)


def _remove(args: Args, invocation: Invocation, shell: Shell) -> None:
    from agentltl_guard.shell.deletion import is_disposable

    is_worth_a_look = args["recursive"] is not False
    args["disposable"] = is_worth_a_look and is_disposable(args["paths"], invocation.reading.place)


def _find(args: Args, invocation: Invocation, shell: Shell) -> None:
    from agentltl_guard.shell.deletion import is_disposable

    reading = invocation.reading
    args["disposable"] = False
    terms = find.terms_of(invocation.words)
    removals = [at for at, term in enumerate(terms) if term.command[:1] == ["rm"]]
    args["runs_rm"] = bool(removals)
    if (args["delete"] is True or removals) and reading.place.disk:
        files = find.found_files(terms, len(terms) if args["delete"] is True else removals[-1], reading)
        args["disposable"] = files.exact and is_disposable(list(map(reading.place.path, files.lines)), reading.place)


_EFFECTS = {
    **dict.fromkeys(_MOVE_THE_BRANCH, _commit),
    **dict.fromkeys(SEARCH_TOOLS, _search),
    **dict.fromkeys(["cp", "install", "mv"], _copy),
    **dict.fromkeys(_SHOW_VERSIONS, _show),
    **dict.fromkeys(["tar", "zip"], _pack),
    **dict.fromkeys(["ln", "git_mv"], _force_onto),
    "curl": _transfer,
    "git_add": _add,
    "git_push": _push,
    "rm": _remove,
    "find": _find,
}


class _Edited(Path):
    """A file of the project that a call edits. git is asked only once a rule would match it."""

    def selected_by(self, globs: Globs, exceptions: Globs) -> Verdict:
        verdict = super().selected_by(globs, exceptions)
        disk = self.project.disk
        return False if verdict is not False and disk and disk.is_ignored(self) else verdict


def edits_among(paths: Sequence[Any]) -> Iterator[AnyPath]:
    """Of the files that a call writes, those that are, or may be, work on the project."""
    for path in paths:
        if isinstance(path, PathPattern) or (isinstance(path, Path) and path.others):
            yield path
        elif isinstance(path, Path) and (path.project.root is None or path.project.holds(path)):
            yield _Edited.in_project(path, path.project)


def _note_changes(disk: Disk, tool: str, args: Args) -> None:
    """Later commands of the line will find the disk changed."""

    def known(*names: str) -> Iterator[str]:
        return (str(path) for name in names for path in args.get(name, ()) if isinstance(path, Path))

    disk.made.update(path for path in known("redirect_to", "overwrite_to") if not path.startswith("/dev/"))
    if tool in ("touch", "tee"):
        disk.made.update(known("paths"))
    if tool == "mv":
        disk.moved_in.update(known("overwrite_to"))
    if tool in ("rm", "rmdir", "mv"):
        disk.removed.update(known("paths", "sources"))
    disk.repository_changed |= tool.startswith("git_") and tool not in _ONLY_READ_THE_REPOSITORY
