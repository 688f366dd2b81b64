"""Which files of a checkout have changed since the last look, whatever changed them.

A look costs one `git status`. It keeps a digest only of the files that differ from HEAD.
"""

import os
import time
from collections.abc import Iterator
from hashlib import blake2b
from typing import NamedTuple

from agentltl_guard.errors import LimitError
from agentltl_guard.shell import git
from agentltl_guard.shell.deletion import is_build_output

MAX_UNVERSIONED = 100_000  # files, outside git
MAX_HASHED = 4_000_000  # bytes; a larger file goes by its size and time

_SECOND = 1_000_000_000
_FIELDS_BEFORE_PATH = {"1": 8, "u": 10, "?": 1}  # by the kind of an entry of `git status --porcelain=v2`
_ABSENT = ""  # as a digest


class Look(NamedTuple):
    time: int  # in nanoseconds
    head: str | None  # the commit
    digests: dict[str, str]  # by absolute path


class Change(NamedTuple):
    path: str
    is_new: bool


class _Status(NamedTuple):
    head: str | None
    differing: list[str]  # from HEAD
    untracked: set[str]


def look(folder: str, last: Look | None) -> tuple[Look, list[Change]]:
    """The first look finds no change."""
    now, top = time.time_ns(), git.top_of(folder)
    status = (_git_status(top, folder) if top else None) or _without_git(folder)
    if last is None:
        return Look(now, status.head, {path: _digest(path) for path in status.differing}), []
    committed = _between(top, folder, last.head, status.head) if top and last.head != status.head else []
    digests: dict[str, str] = {}
    changes = []
    for path in dict.fromkeys([*status.differing, *last.digests, *committed]):
        before, is_touched = last.digests.get(path), _is_touched(path, last.time)
        digests[path] = _digest(path) if is_touched or before is None else before
        # A file that was as in HEAD can come to differ from it without being touched, as by `git reset --soft`.
        if is_touched and digests[path] != before:
            changes.append(Change(path, is_new=not before and path in status.untracked))
    return Look(now, status.head, {path: digests[path] for path in status.differing}), changes


def _git_status(top: str, folder: str) -> _Status | None:
    options = ["--porcelain=v2", "-z", "--branch", "--no-ahead-behind", "--no-renames", "--untracked-files=all"]
    output = git.ask(top, "status", *options, "--ignore-submodules=dirty", "--", _pathspec(top, folder))
    if output is None:
        return None
    head, differing, untracked = None, [], set()
    for entry in git.entries(output):
        kind = entry[0]
        if entry.startswith("# branch.oid ") and not entry.endswith("(initial)"):
            head = entry.rpartition(" ")[2]
        elif kind in _FIELDS_BEFORE_PATH and not entry.endswith("/"):  # the second is a checkout of its own
            path = os.path.join(top, entry.split(" ", _FIELDS_BEFORE_PATH[kind])[-1])
            differing.append(path)
            if kind == "?":
                untracked.add(path)
    return _Status(head, differing, untracked)


def _between(top: str, folder: str, old: str | None, new: str | None) -> list[str]:
    """The files that differ between two commits, of which one may not exist."""
    commits = [commit for commit in (old, new) if commit]
    subcommand = "diff-tree" if len(commits) == 2 else "ls-tree"
    output = git.ask(top, subcommand, "-r", "-z", "--name-only", *commits, "--", os.path.relpath(folder, top))
    return [os.path.join(top, name) for name in git.entries(output)]


def _pathspec(top: str, folder: str) -> str:
    return f":(literal){os.path.relpath(folder, top)}"


def _without_git(folder: str) -> _Status:
    files = []
    for path in _files_but_build_output(folder):
        files.append(path)
        if len(files) > MAX_UNVERSIONED:
            raise LimitError(
                f"{folder} has more than {MAX_UNVERSIONED:,} files, and no git to tell which have changed."
            )
    return _Status(None, files, set(files))


def _files_but_build_output(top: str) -> Iterator[str]:
    for folder, subfolders, names in os.walk(top):
        subfolders[:] = [name for name in subfolders if not (name.startswith(".") or is_build_output(name))]
        yield from (os.path.join(folder, name) for name in names if not is_build_output(name))


def _is_touched(path: str, since: int) -> bool:
    try:
        touched = os.lstat(path).st_ctime_ns
    except OSError:
        return True
    # A file's time lags behind the clock, and some file systems keep only whole seconds.
    lag = 2 * _SECOND if touched % _SECOND == 0 else _SECOND // 50
    return touched >= since - lag


def _digest(path: str) -> str:
    try:
        status = os.lstat(path)
        if status.st_size > MAX_HASHED or os.path.islink(path) or not os.path.isfile(path):
            return f"{status.st_size}@{status.st_mtime_ns}"
        with open(path, "rb") as file:
            return blake2b(file.read(), digest_size=8).hexdigest()
    except OSError:
        return _ABSENT
